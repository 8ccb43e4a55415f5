"""What the Lasso and the horseshoe share: a pilot fit, and the coordinates built on it.

Both programs draw the scales first, then the slopes given the scales, then the intercept given
the slopes. The pilot only shapes those coordinates: a poor one costs time, and never exactness.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Layout, Model
from bvs_stan.model.priors.shear import Shear
from bvs_stan.model.priors.shrinkage import Shrinkage
from bvs_stan.posterior import Posterior
from bvs_stan.programs.pilot import Pilot, Quadratic
from bvs_stan.programs.shared_data import common_data
from bvs_stan.programs.target import Target

# `bent` in shrinkage.stanfunctions turns from one slope to the other over about this much of z.
_TURN = 2.5
MOST_BEND = 0.7
_MOST_ROUNDS = 25
_SETTLED = 0.1
# Prior variances from which to look for the mode where the data wins, and where the prior does.
_LOOSE, _TIGHT = 1e10, 1e-10
# The data contradicts the prior if a slope that it is sure of is this many prior SDs from zero.
_SURE_T, _CONFLICT = 3.0, 10.0
# A second mode counts if it is this many SDs away, and its log density is this near the first's.
_APART, _RIVAL_GAP = 5.0, 5.0


@dataclass(frozen=True, eq=False)
class ShrinkageTarget(Target):
    """z holds the intercept, the slopes, the prior's scales, and sigma.

    `looseness` says where the search for the pilot starts: see `fit_at`. By default it is chosen.
    If the prior has a shear, `model` has the sheared columns, and `layout` is that of the user's.
    """

    layout: Layout
    looseness: float | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        prior = model.priors.slopes
        assert isinstance(prior, Shrinkage)
        if prior.shear is None:
            return cls(model, model.layout)
        sheared = prior.shear.observations(model.observations, 1 / prior.unit)
        return cls(replace(model, observations=sheared), model.layout)

    @property
    def unit(self) -> FloatArray:
        assert isinstance(self.model.priors.slopes, Shrinkage)
        return self.model.priors.slopes.unit

    @property
    def shear(self) -> Shear | None:
        assert isinstance(self.model.priors.slopes, Shrinkage)
        return self.model.priors.slopes.shear

    def fit_at(self, looseness: float) -> Pilot:
        """The fit under this many times the variance at which one column explains the response."""
        observations = self.model.observations
        sd = observations.prior_scale[1] / observations.spread / self.unit
        return Pilot.of(self.model, self.unit, looseness * sd**2)

    @cached_property
    def modes(self) -> list[Self]:
        """This target as started towards its highest mode, and towards a rival if there is one.

        When the data wants slopes far beyond the prior's, there can be one mode in which the data
        wins and one in which the prior does. Chains in the lesser would agree on a wrong answer.
        """
        rows, columns = self.model.conditioning_data.x.shape
        loose = self.fit_at(_LOOSE) if rows >= columns else None
        if not loose or all(abs(loose.b) < np.maximum(_SURE_T * loose.sd, _CONFLICT * self.ample)):
            return [replace(self, looseness=1.0)]
        both = (replace(self, looseness=end) for end in (_LOOSE, _TIGHT))
        best, rival = sorted(both, key=lambda mode: -mode.peak[0])
        apart = np.abs(best.pilot.b - rival.pilot.b) > _APART * rival.pilot.sd
        close = rival.peak[0] > best.peak[0] - _RIVAL_GAP
        return [best, rival] if close and apart.any() else [best]

    @cached_property
    def peak(self) -> tuple[float, FloatArray]:
        """The highest log density near the pilot, and its z. As z is whitened, it gauges mass."""
        from scipy.optimize import minimize

        def depth(z: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = self.density.log_density_gradient(z)
            return -value, -gradient

        found = minimize(depth, np.zeros(self.density.dimension), jac=True, method="L-BFGS-B")
        return -found.fun, found.x

    @cached_property
    def first_pilot(self) -> Pilot:
        return self.fit_at(self.looseness) if self.looseness else self.modes[0].first_pilot

    @cached_property
    def pilot(self) -> Pilot:
        """The fit whose variances are near the posterior's, by MacKay's (1992) iteration."""
        if not self.looseness:
            return self.modes[0].pilot
        pilot = self.first_pilot
        for _ in range(_MOST_ROUNDS):
            variance = self.next_variance(pilot)
            if np.abs(np.log(variance / pilot.variance)).max() < _SETTLED:
                break
            pilot = Pilot.of(self.model, self.unit, variance)
        return pilot

    @cached_property
    def quadratic(self) -> Quadratic:
        return Quadratic.of(self.model, self.unit, self.pilot)

    @cached_property
    def data(self) -> dict[str, Any]:
        settings = self.scale_settings()
        shear = self.shear or Shear(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return {
            **common_data(self.model),
            "centre": self.layout.centre,
            "unit": self.unit,
            "T": len(shear.shares),
            "shear_lower": shear.lower + 1,
            "shear_upper": shear.upper + 1,
            "shear_shares": shear.shares,
            "intercept_guide": self.quadratic.intercept_guide,
            "intercept_tilt": self.quadratic.intercept_tilt,
            "scale_settings": settings if self.model.family.linear else settings[:-1],
            **self.own_data(),
        }

    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        size = len(self.pilot.theta) + len(self.data["scale_settings"])
        starts = rng.uniform(-2, 2, (chains, size))
        for rival in self.modes[1:]:
            at_peak = rival.posterior_at(rival.peak[1][None, None], algorithm="")
            starts[1::2] = self.coordinates(at_peak)[0]
        return starts

    @property
    def cautions(self) -> tuple[str, ...]:
        if len(self.modes) == 1:
            return ()
        return (
            "The data asks for slopes far larger than the prior allows for, so the posterior has "
            "two modes, and the chains may weigh them wrongly. Look for nearly equal columns whose "
            "difference matters, or for autoscale=False on unsuitable units.",
        )

    def posterior(self, variables: Mapping[str, FloatArray], **details: Any) -> Posterior:
        if self.shear:
            variables = {
                **variables,
                "theta": self.shear.to_raw(variables["theta"], len(self.unit)),
            }
        return replace(super().posterior(variables, **details), layout=self.layout)

    def coordinates(self, posterior: Posterior) -> FloatArray:
        theta, sigma = posterior.pooled["theta"], posterior.pooled.get("sigma")
        if self.shear:
            theta = self.shear.from_raw(theta, len(self.unit))
        extras = {name: draws.reshape(len(theta), -1) for name, draws in posterior.extras.items()}
        noise = np.ones((len(theta), 1)) if sigma is None else sigma[:, None]
        b = theta[:, -len(self.unit) :] / self.unit
        free, logs = self.undo(b, noise, extras)
        settings = self.data["scale_settings"]
        parts = [free, _unbend(logs[:, : len(settings)], settings)]
        if self.model.design.intercept:
            blur = self.intercept_noise(noise, extras)
            parts.insert(0, self._free_intercept(theta[:, :1], b, blur))
        return np.hstack(parts).reshape(*posterior.shape, -1)

    @property
    @abstractmethod
    def ample(self) -> float:
        """A size of b that the prior finds large, but not surprising."""

    @abstractmethod
    def next_variance(self, pilot: Pilot) -> FloatArray:
        """The slopes' prior variances that this fit suggests."""

    @abstractmethod
    def scale_settings(self) -> FloatArray:
        """A row of location, width and bend for each of the prior's scales, and last the noise."""

    @abstractmethod
    def own_data(self) -> dict[str, Any]:
        """The part of the data block that the other program lacks."""

    @abstractmethod
    def undo(
        self, b: FloatArray, noise: FloatArray, extras: dict[str, FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """The slopes' part of z, and what `bent` makes of the scales' part. Rows are draws."""

    def intercept_noise(self, noise: FloatArray, extras: dict[str, FloatArray]) -> FloatArray:
        """The noise that the intercept follows."""
        return noise

    def _free_intercept(self, value: FloatArray, b: FloatArray, noise: FloatArray) -> FloatArray:
        estimate, information, location, prior_precision = self.quadratic.intercept_guide
        shift = b @ self.quadratic.intercept_tilt[:, None]
        precision = information / noise**2 + prior_precision
        move = shift + prior_precision / precision * (location - estimate - shift)
        return (value - estimate - move) * np.sqrt(precision)


def log_gamma_settings(mode: float, shape: float, power: float = 1.0) -> list[float]:
    """The settings that make log x near a normal, if x**(1 / power) is gamma with this shape.

    `mode` is where log x peaks. The bend matches the cube root of Wilson and Hilferty (1931).
    """
    width = 1 / math.sqrt(shape)
    bend = min(_TURN * width / 3, MOST_BEND)
    median = mode - power * min(width**2 / 3, 1)
    return [median, abs(power) * width * (1 + bend**2 / 2), -math.copysign(bend, power)]


def _unbend(values: FloatArray, settings: FloatArray) -> FloatArray:
    location, width, bend = settings.T
    height = (values - location) / width + bend * _TURN
    return (height - bend * np.sqrt(height**2 + (1 - bend**2) * _TURN**2)) / (1 - bend**2)
