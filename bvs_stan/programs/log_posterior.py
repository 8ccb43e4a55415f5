"""A log posterior under fixed priors, and the climb to its nearest peak."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import linear_predictors
from bvs_stan.model.families import Family, LogScale, Reduced
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.newton import Maximum, Step, maximise, maximise_by_differences
from bvs_stan.programs.curvature import Curvature
from bvs_stan.programs.exact_rows import refuse_exact_rows
from bvs_stan.programs.whitening import AuxiliaryWhitening, Whitening

_MOST_ROUNDS = 30
# Under this share of the response's SD, sigma may be on its way to zero.
_SMALL_SIGMA = 0.03
# Steps of these squared lengths, in posterior SDs, no longer matter to the whitening.
_SETTLED, _AUXILIARIES_SETTLED = 1e-3, 1e-2


class Peak(NamedTuple):
    """A mode's whitening, and the log of the mass around it, up to a constant."""

    whitening: Whitening
    log_mass: float


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """That of the coefficients `theta`, and of the auxiliaries' `logs` on their `scale`."""

    data: Reduced
    prior: SmoothPrior
    scale: LogScale

    @property
    def family(self) -> Family:
        return self.scale.family

    def climb(self, theta: FloatArray, logs: FloatArray) -> Peak:
        """The nearest mode of the auxiliaries' marginal, and the coefficients' mode given that.

        The joint mode would not do: with more columns than rows, it has a sigma of zero.
        """
        for _ in range(_MOST_ROUNDS):
            theta, height, (_, _, whitening_there) = self.best_coefficients(theta, logs)
            if len(self.data.y) and self.scale.noise(logs) < _SMALL_SIGMA * self.data.y.std():
                refuse_exact_rows(self.scale, self.data, theta)
            at = whitening_there()
            if not len(logs):
                return Peak(at, height + at.basis.log_determinant)
            top = maximise_by_differences(partial(self._marginal, at), logs, _AUXILIARIES_SETTLED)
            if (top.point == logs).all():
                break
            logs = top.point
        root = np.linalg.cholesky(top.step.details @ top.step.details.T)
        volume = at.basis.log_determinant + np.log(root.diagonal()).sum()
        whitening = replace(at, auxiliaries=at.auxiliaries._replace(root=root))
        return Peak(whitening, top.height + self.prior.at(theta)[0] + volume)

    def climb_from(self, theta: FloatArray, logs: FloatArray) -> Peak:
        """The same, once the auxiliaries have had the chance to make the best of `theta`."""
        if len(logs):
            height = partial(self._given_coefficients, theta)
            logs = maximise_by_differences(height, logs, _AUXILIARIES_SETTLED).point
        return self.climb(theta, logs)

    def best_coefficients(
        self, theta: FloatArray, logs: FloatArray, settled: float = _SETTLED
    ) -> Maximum:
        """Their mode at these auxiliaries. Its step's details work out the whitening there."""
        data, aux = self.data, self.scale.blocks(logs)

        def height(point: FloatArray) -> float:
            eta = (data.offset + data.x @ point)[:, None]
            log_lik = self.family.summed_in_eta(data.y, data.weights, eta, aux)
            return log_lik[0] + self.prior.at(point)[0]

        return maximise(height, partial(self._step, logs=logs), theta, settled)

    def gradients(self, theta: FloatArray, logs: FloatArray) -> FloatArray:
        """The exact gradient in the coefficients, at each row of `theta` and `logs`."""
        data, aux, total = self.data, self.scale.blocks(logs), self.prior.gradients(theta)
        for rows, eta in linear_predictors(data, {"theta": theta}):
            score = self.family.score(data.y[rows, None], data.weights[rows, None], eta, aux)
            total += score.T @ data.x[rows]
        return total

    def given_auxiliaries(self, at: Whitening, logs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """About the coefficients' mean and SD along a dense basis, at each row of `logs`."""
        data, aux, basis = self.data, self.scale.blocks(logs), at.basis
        pull, precision = basis.along(self.prior.at(at.mode)[1]), 1 - basis.data_share
        for rows, eta in linear_predictors(data, {"theta": np.tile(at.mode, (len(logs), 1))}):
            score, weight = self.family.score_and_curvature(
                data.y[rows, None], data.weights[rows, None], eta, aux
            )
            x = data.x[rows] @ basis.vectors
            pull, precision = pull + score.T @ x, precision + weight.T @ x**2
        return pull / precision, precision**-0.5

    def _step(self, theta: FloatArray, logs: FloatArray) -> Step:
        data, aux = self.data, self.scale.blocks(logs)
        eta = data.offset + data.x @ theta
        score, weight = self.family.score_and_curvature(data.y, data.weights, eta, aux)
        least_weight = 1e-12 * data.weights / self.scale.noise(logs) ** 2
        _, prior_gradient, prior_root = self.prior.at(theta)
        curvature = Curvature(data.x, np.maximum(weight, least_weight), prior_root)
        data_gradient = score @ data.x
        move = curvature.newton_step(data_gradient + prior_gradient)

        def whitening() -> Whitening:
            basis, auxiliaries = curvature.basis, AuxiliaryWhitening(logs, np.eye(len(logs)))
            pull = basis.along(data_gradient)
            return Whitening(theta, basis, pull, auxiliaries, self.family.has_sigma)

        return Step(move, float(move @ (data_gradient + prior_gradient)), whitening)

    def _given_coefficients(self, theta: FloatArray, logs: FloatArray) -> FloatArray:
        """The log density of each row of `logs`, with the coefficients held at `theta`."""
        return self.scale.log_lik(self.data, theta, logs) + self.scale.log_prior(logs)

    def _marginal(self, at: Whitening, logs: FloatArray) -> FloatArray:
        """The same with the coefficients integrated out, by Laplace's approximation at `at`.

        Other auxiliaries are taken to scale the data's curvature as a whole. For a Gaussian model
        under a normal prior, all of that is exact.
        """
        data, basis, points = self.data, at.basis, np.vstack([at.auxiliaries.mode, logs])
        eta = np.tile((data.offset + data.x @ at.mode)[:, None], len(points))
        score, weight = self.family.score_and_curvature(
            data.y[:, None], data.weights[:, None], eta, self.scale.blocks(points)
        )
        information = weight.sum(axis=0)[:, None] + np.finfo(float).tiny
        precision = (1 - basis.data_share) + information[1:] / information[0] * basis.data_share
        pull = basis.along(score[:, 1:].T @ data.x + self.prior.at(at.mode)[1])
        integral = (pull**2 / precision - np.log(precision)).sum(axis=1) / 2
        return self._given_coefficients(at.mode, logs) + integral
