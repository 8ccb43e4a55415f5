"""A quick fit under a normal prior, and the normal approximation to the likelihood there."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.priors import Independent
from bvs_stan.programs.modes import find_modes
from bvs_stan.programs.penalties import Penalty


@dataclass(frozen=True, eq=False)
class Pilot:
    """The fit under a normal prior of this `variance` on b, the slopes in the prior's units.

    `noise` is sigma, or 1 in a family without one.
    """

    variance: FloatArray
    theta: FloatArray
    b: FloatArray
    sd: FloatArray
    noise: float
    log_noise_sd: float

    @classmethod
    def of(cls, model: Model, unit: FloatArray, variance: FloatArray) -> Self:
        prior = Independent.of("normal", len(unit), 0, unit * np.sqrt(variance))
        mode = find_modes(model.with_priors(slopes=prior))[0]
        basis, slopes = mode.basis, slice(-len(unit), None)
        squares = basis.vectors[slopes] ** 2
        if basis.dense:
            sd = np.sqrt(squares.sum(axis=1)) / unit
        else:
            sd = np.sqrt(variance * np.maximum(1 - squares @ basis.data_share, 1e-16))
        b = mode.mode[slopes] / unit
        return cls(variance, mode.mode, b, sd, mode.sigma_mode, mode.log_sigma_sd)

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
        score, weight = model.family.score_and_curvature(
            data.y, data.weights, eta, model.family.nominal
        )
        scale = np.sqrt(np.maximum(weight, 1e-12))
        root = scale[:, None] * data.x[:, first:] * unit
        response = score / scale + root @ pilot.b
        if not first:
            return cls(root, response, np.ones(4), np.zeros(len(unit)))
        penalty = Penalty(model.priors.intercept, Independent.of("normal", 0))
        _, (gradient,), (prior_root,) = penalty.at(pilot.theta[:1])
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
