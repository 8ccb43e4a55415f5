"""The Bayesian Lasso, as lasso.stan sees it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.shrinkage import Lasso
from bvs_stan.programs.pilot import Pilot
from bvs_stan.programs.shrinkage import ShrinkageTarget, log_gamma_settings

# How far lasso.stan slows a slope at zero. Slowing curves the directions that the data fixes, so
# it fades once they have this many times the prior's precision.
_MOST_SLOWING, _FADING_RATIO = 0.45, 15.0
# More slowing takes z further from a normal, but lets HMC take longer steps.
_MOST_SLOWING_IN_STEP = 0.65
# The prior variance of the linear predictor past which one 0/1 row cuts the prior in half and no
# more, and how much sooner the posterior's mean feels that than its variance does.
_SATURATED_VARIANCE, _GROWTH = 7.0, 2.4
# With every slope mostly the data's, and this few of them, the prior's kinks hardly show.
_NEAR_NORMAL_SHARE, _NEAR_NORMAL_SLOPES = 0.5, 30
# With more slopes than this, their kinks add up to more than any proposal follows.
_MOST_PROPOSED_SLOPES = 60
# The penalty's tail is looked up at these SDs. It is a shelf if it holds this much past that many.
_PENALTY_SDS, _SHELF_MASS, _SHELF_SDS = np.arange(-4.0, 30), 1e-5, 10


class LassoTarget(ShrinkageTarget):
    name = "lasso"
    extras = ("lambda",)

    @property
    def prior(self) -> Lasso:
        assert isinstance(self.model.priors.slopes, Lasso)
        return self.model.priors.slopes

    @property
    def near_normal(self) -> bool:
        informed = bool(self.pilot.share.min() > _NEAR_NORMAL_SHARE)
        return informed and len(self.unit) <= _NEAR_NORMAL_SLOPES and self._one_bounded_mode

    @property
    def suits_independent_draws(self) -> bool:
        few = len(self.unit) <= _MOST_PROPOSED_SLOPES
        return few and self._one_bounded_mode and not self._has_shelf

    @property
    def large_slope(self) -> float:
        noise = self.model.observations.prior_scale[1]
        return noise * math.sqrt(self.prior.rate / self.prior.shape)

    def next_variance(self, pilot: Pilot) -> FloatArray:
        return np.full(len(pilot.b), pilot.noise**2 / self._penalty(pilot))

    def scale_settings(self) -> FloatArray:
        shape = self.prior.shape + (self.pilot.share**2).sum() / 3
        return np.array([log_gamma_settings(math.log(self._penalty(self.pilot)), shape)])

    def own_data(self) -> dict[str, Any]:
        directions, information, response = self._spectrum
        return {
            "penalty_shape": self.prior.shape,
            "penalty_rate": self.prior.rate,
            "R": len(response),
            "directions": directions,
            "information": information,
            "response": response,
            "least_rss": self._least_rss,
            "pilot_penalty": self._penalty(self.pilot),
            "saturating_penalty": self._saturating_penalty,
            "growing_penalty": _GROWTH * self._saturating_penalty,
            "most_slowing": self._most_slowing,
            "rounding_penalty": self._rounding_penalty,
        }

    def named_scales(self, scales: FloatArray) -> Blocks:
        return {"lambda": scales[:, 0]}

    def whiten_slopes(self, b: FloatArray, noise: FloatArray, scales: Blocks) -> FloatArray:
        directions, information, response = self._spectrum
        penalty = scales["lambda"]
        slowing = self._most_slowing / np.sqrt(1 + self._rounding_penalty / penalty)
        b = _before_slowing(b, slowing, noise / np.sqrt(2 * penalty))
        fading, growth = self._saturation(penalty), self._saturation(penalty, _GROWTH)
        along, precision = b @ directions, information / fading + penalty
        ridge = np.sqrt(growth * information) / fading * response / precision
        free = (along - ridge) * np.sqrt(precision)
        if len(response) < len(directions):
            free = np.sqrt(penalty) * b + (free - np.sqrt(penalty) * along) @ directions.T
        return free / noise

    def log_scales(self, noise: FloatArray, scales: Blocks) -> FloatArray:
        return np.log(scales["lambda"])

    def auxiliaries_shift(self, scales: Blocks) -> FloatArray:
        family, at_pilot = self.model.family, np.array([[self._penalty(self.pilot)]])
        is_sigma = family.has_sigma * np.eye(1, len(family.auxiliaries))
        ratio = self._unexplained(scales["lambda"]) / self._unexplained(at_pilot)
        return is_sigma * np.log(ratio) / 2

    def intercept_noise(self, noise: FloatArray, scales: Blocks) -> FloatArray:
        return noise * np.sqrt(self._saturation(scales["lambda"]))

    def _penalty(self, pilot: Pilot) -> float:
        squares = pilot.b @ pilot.b / pilot.noise**2
        return float((self.prior.shape + pilot.share.sum() / 2) / (self.prior.rate + squares / 2))

    def _unexplained(self, penalty: FloatArray) -> FloatArray:
        """The penalised residual sum of squares of a ridge fit, for a column of penalties."""
        _, information, response = self._spectrum
        left_over = (response**2 / (information + penalty)).sum(axis=1, keepdims=True)
        return self._least_rss + penalty * left_over

    def _saturation(self, penalty: FloatArray, sooner: float = 1.0) -> FloatArray:
        onset = sooner * self._saturating_penalty
        return (1 + onset / penalty) / (1 + onset / self._penalty(self.pilot))

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Orthonormal directions that the likelihood informs apart, how well, and its response."""
        left, strength, right = np.linalg.svd(self.quadratic.root, full_matrices=False)
        return right.T, strength**2, self.quadratic.response @ left

    @property
    def _saturating_penalty(self) -> float:
        """The penalty below which the slopes grow with their prior: 0 unless the classes part."""
        variance = float(np.sum((self.unit * self.model.observations.spread) ** 2))
        return self.sheer * variance / _SATURATED_VARIANCE

    @property
    def _least_rss(self) -> float:
        data, squared = self.model.conditioning_data, self.pilot.noise**2
        left_over = max(data.weights.sum() - len(self.pilot.theta), 0) * squared
        # One row's worth of noise keeps this above zero when no row is left over.
        return (data.removed_rss if self.model.family.linear else left_over) + squared

    @property
    def _one_bounded_mode(self) -> bool:
        return len(self.modes) == 1 and not self.model.separated

    @property
    def _has_shelf(self) -> bool:
        """A vague prior leaves a long, low shelf at penalties that flatten every slope."""
        place = len(self.pilot.theta)
        heights = self.log_densities(
            np.outer(_PENALTY_SDS, np.eye(1, place + 1 + self.data["A"], place))
        )
        return bool(softmax(heights)[_PENALTY_SDS > _SHELF_SDS].sum() > _SHELF_MASS)

    @property
    def _most_slowing(self) -> float:
        return _MOST_SLOWING_IN_STEP if self.in_step else _MOST_SLOWING

    @property
    def _rounding_penalty(self) -> float:
        information = self._spectrum[1]
        return float(information.sum() / max(len(information), 1) / _FADING_RATIO)


def _before_slowing(b: FloatArray, slowing: FloatArray, laplace_scale: FloatArray) -> FloatArray:
    reach = 2 * slowing / (1 - slowing) ** 2 * laplace_scale
    half = (np.abs(b) - reach * (1 - slowing)) / 2
    return np.sign(b) * (half + np.sqrt(half**2 + reach * np.abs(b)))
