"""A quick fit under a normal prior, and the normal approximation to the likelihood there."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.programs.modes import find_modes, log_posterior_of
from bvs_stan.programs.whitening import AuxiliaryWhitening, Whitening


@dataclass(frozen=True, eq=False)
class Pilot:
    """The fit under a normal prior of this `variance` on b, the slopes in the prior's units."""

    variance: FloatArray
    modes: list[Whitening]
    b: FloatArray
    sd: FloatArray

    @classmethod
    def of(
        cls, model: Model, unit: FloatArray, variance: FloatArray, near: Self | None = None
    ) -> Self:
        """At the highest mode, or else at the one that an earlier pilot leads to."""
        prior = Independent.of("normal", len(unit), 0, unit * np.sqrt(variance))
        model = model.with_priors(slopes=prior)
        if near is None:
            modes = find_modes(model)
        else:
            modes = [log_posterior_of(model).climb(near.theta, near.auxiliaries.mode).whitening]
        mode = modes[0]
        basis, slopes = mode.basis, slice(-len(unit), None)
        squares = basis.vectors[slopes] ** 2
        if basis.dense:
            sd = np.sqrt(squares.sum(axis=1)) / unit
        else:
            sd = np.sqrt(variance * np.maximum(1 - squares @ basis.data_share, 1e-16))
        return cls(variance, modes, mode.mode[slopes] / unit, sd)

    @property
    def theta(self) -> FloatArray:
        return self.modes[0].mode

    @property
    def auxiliaries(self) -> AuxiliaryWhitening:
        return self.modes[0].auxiliaries

    @property
    def noise(self) -> float:
        """Sigma, or 1 in a family without it."""
        return self.modes[0].noise

    @property
    def share(self) -> FloatArray:
        """The part of each slope's prior variance that the data removes."""
        return np.maximum(1 - self.sd**2 / self.variance, 0)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The normal that matches the likelihood at the pilot, with the intercept integrated out.

    Its log density in b is minus half the square of `(response - root @ b) / noise`.
    """

    root: FloatArray
    response: FloatArray
    intercept_guide: FloatArray
    intercept_tilt: FloatArray

    @classmethod
    def of(cls, model: Model, unit: FloatArray, pilot: Pilot) -> Self:
        data, first = model.conditioning_data, int(model.design.intercept)
        eta = data.offset + data.x @ pilot.theta
        aux = model.log_scale.blocks(pilot.auxiliaries.mode)
        score, weight = model.family.score_and_curvature(data.y, data.weights, eta, aux)
        scale = np.sqrt(np.maximum(weight * pilot.noise**2, 1e-12))
        root = scale[:, None] * data.x[:, first:] * unit
        response = score * pilot.noise**2 / scale + root @ pilot.b
        if not first:
            return cls(root, response, np.ones(4), np.zeros(len(unit)))
        prior = SmoothPrior(model.priors.intercept, Independent.of("normal", 0))
        _, (gradient,), (prior_root,) = prior.at(pilot.theta[:1])
        ones, prior_precision = scale * data.x[:, 0], prior_root**2
        precision = ones @ ones
        pull = gradient / prior_precision if prior_precision else 0.0
        estimate, tilt = ones @ response / (precision or 1), -ones @ root / (precision or 1)
        guide = [pilot.theta[0] + estimate, precision, pilot.theta[0] + pull, prior_precision]
        # What the data says of the intercept bears on the slopes as far as its prior holds it.
        held = prior_precision * pilot.noise**2
        tie = math.sqrt(precision * held / (precision + held))
        root += np.outer(ones, tilt)
        response -= ones * estimate
        root, response = np.vstack([root, tie * tilt]), np.append(response, tie * (pull - estimate))
        return cls(root, response, np.array(guide), tilt)
