"""A log posterior under fixed priors, and the climb to its nearest peak."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families import AuxiliaryPrior, Family, Reduced
from bvs_stan.programs.penalties import Penalty, log_sigma_prior
from bvs_stan.programs.whitening import Basis, Whitening

_MOST_STEPS = 100
# A step of this squared length, in posterior SDs, no longer matters to the whitening.
_SETTLED = 1e-3
# Changes of log sigma to try: fine near zero, for large samples, and reaching a factor of 400.
_LOG_SIGMA_STEPS = 1e-4 * np.sinh(np.linspace(-11.7, 11.7, 161))


class Peak(NamedTuple):
    """A mode's whitening, and the log of the mass around it, up to a constant."""

    whitening: Whitening
    log_mass: float


@dataclass(frozen=True, eq=False)
class Surface:
    """The log posterior. A family without sigma ignores the sigma that its methods are given."""

    family: Family
    data: Reduced
    penalty: Penalty
    sigma_prior: AuxiliaryPrior | None

    def climb(self, theta: FloatArray, sigma: float) -> Peak:
        """The nearest mode, with the coefficients integrated out for sigma."""
        for _ in range(_MOST_STEPS):
            whitening, step, length = self._expand(theta, sigma)
            if length > _SETTLED and (moved := self._ascend(theta, sigma, step)) is not theta:
                theta = moved
                # Sigma's marginal is only right at the coefficients' conditional mode.
                if length > 1 or self.sigma_prior is None:
                    continue
            if self.sigma_prior is None:
                break
            change, sd, _ = self._log_sigma_marginal(whitening)
            if abs(change) < 0.1 * sd:
                break
            sigma *= math.exp(change)
        mass = self._height(whitening.mode, whitening.sigma_mode) + whitening.basis.log_determinant
        if self.sigma_prior is None:
            return Peak(whitening, mass)
        _, sd, log_integral = self._log_sigma_marginal(whitening)
        return Peak(replace(whitening, log_sigma_sd=sd), mass + log_integral)

    def step(self, theta: FloatArray, sigma: float, count: int) -> FloatArray:
        """The coefficients after some Newton steps."""
        for _ in range(count):
            _, step, length = self._expand(theta, sigma)
            if length < 1:
                break
            theta = self._ascend(theta, sigma, step)
        return theta

    def _expand(self, theta: FloatArray, sigma: float) -> tuple[Whitening, FloatArray, float]:
        """The whitening at a point, the Newton step from it, and that step's squared length."""
        data, sigma = self.data, sigma if self.sigma_prior else 1.0
        score, weight = self.family.score_and_curvature(
            data.y, data.weights, data.offset + data.x @ theta, self.family.nominal
        )
        _, prior_gradient, prior_root = self.penalty.at(theta)
        basis = Basis.of(data.x, np.maximum(weight, 1e-12 * data.weights) / sigma**2, prior_root)
        data_gradient = score @ data.x / sigma**2
        step = basis.newton_step(data_gradient + prior_gradient)
        whitening = Whitening(theta, basis, basis.along(data_gradient), sigma)
        return whitening, step, float(step @ (data_gradient + prior_gradient))

    def _ascend(self, theta: FloatArray, sigma: float, step: FloatArray) -> FloatArray:
        """The point after the longest halving of the step that gains; `theta` if none does."""
        before = self._height(theta, sigma)
        for halvings in range(50):
            if self._height(moved := theta + step / 2**halvings, sigma) > before:
                return moved
        return theta

    def _height(self, theta: FloatArray, sigma: float) -> float:
        point = {"theta": theta[None], "sigma": np.array([sigma])}
        return self.family.total_log_lik(self.data, point)[0] + self.penalty.at(theta)[0]

    def _log_sigma_marginal(self, at: Whitening) -> tuple[float, float, float]:
        """The distance to log sigma's nearest marginal peak, that peak's SD, and its log mass."""
        assert self.sigma_prior is not None
        steps = _LOG_SIGMA_STEPS
        sigma = at.sigma_mode * np.exp(steps)
        mean, precision = at.given_sigma(sigma)
        log_density = (
            log_sigma_prior(self.sigma_prior, sigma)
            - (len(self.data.y) + self.data.removed_rows) * steps
            - 0.5 * self.data.rss(at.mode) / at.sigma_mode**2 * np.expm1(-2 * steps)
            + 0.5 * (mean**2 * precision - np.log(precision)).sum(axis=1)
        )
        hill = _hill(log_density)
        steps, log_density = steps[hill], log_density[hill]
        mass = np.exp(log_density - log_density.max()) * np.gradient(steps)
        variance = np.average((steps - np.average(steps, weights=mass)) ** 2, weights=mass)
        log_integral = log_density.max() + math.log(mass.sum())
        return float(steps[log_density.argmax()]), max(math.sqrt(variance), 1e-8), log_integral


def _hill(heights: FloatArray) -> slice:
    """The stretch, from valley to valley, that holds the middle point."""
    middle, rising = len(heights) // 2, np.diff(heights) > 1e-6
    valleys = 1 + np.flatnonzero(~rising[:-1] & rising[1:])
    start = max(valleys[valleys <= middle], default=0)
    return slice(start, min(valleys[valleys > middle], default=len(heights)) + 1)
