"""What the Lasso and the horseshoe share: a pilot fit, and the coordinates built on it.

Both programs draw the scales first, then the slopes given the scales, then the intercept given
the slopes. The pilot only shapes those coordinates: a poor one costs time, and never exactness.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.shear import Shear
from bvs_stan.model.priors.shrinkage import Shrinkage
from bvs_stan.posterior import Posterior
from bvs_stan.programs.modes import leading_modes
from bvs_stan.programs.pilot import Pilot, Quadratic
from bvs_stan.programs.rivalry import ROWS_DISAGREE, SHRINKAGE_DISAGREES, Rivalry
from bvs_stan.programs.shared_data import common_data
from bvs_stan.programs.split_density import SplitDensity
from bvs_stan.programs.target import Target, once_per_model
from bvs_stan.programs.walls import wall_rows

# The hyperbola that gives a scale's log turns from one slope to the other over this much of z.
TURN = 2.5
MOST_BEND = 0.7
_MOST_ROUNDS = 25
_SETTLED = 0.1
# Prior variances from which to look for the mode where the data wins, and where the prior does.
_LOOSE, _TIGHT = 1e10, 1e-10
# The data contradicts the prior if a slope that it is sure of is this many prior SDs from zero.
_SURE_T, _CONFLICT = 3.0, 10.0
# Searches that settle within this many SDs of each other have found the same mode.
_SAME_MODE = 1.0
# HMC does not warp these programs' walls, so only beside a sharp one does it beat NUTS.
_SHARP_WALL = 10.0


class Pilots(NamedTuple):
    """The fit from which the search for a mode set out, and that at which it settled."""

    first: Pilot
    last: Pilot


@dataclass(frozen=True, eq=False)
class ShrinkageTarget(Target):
    """z holds the intercept, the slopes, the prior's scales, and the auxiliaries.

    `source` is the user's model; `model` has its columns sheared, if the prior has a shear.
    """

    source: Model

    @classmethod
    def of(cls, model: Model) -> Self:
        prior = model.priors.slopes
        assert isinstance(prior, Shrinkage)
        if prior.shear is None:
            return cls(model, model)
        sheared = prior.shear.observations(model.observations, 1 / prior.unit)
        return cls(replace(model, observations=sheared), model)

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
    def modes(self) -> list[Pilots]:
        return [self.given] if self.given else once_per_model(self.source, self._find_modes)

    @property
    def pilot(self) -> Pilot:
        return self.modes[0].last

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
    def quadratic(self) -> Quadratic:
        return Quadratic.of(self.model, self.unit, self.pilot)

    @cached_property
    def data(self) -> dict[str, Any]:
        settings = self.scale_settings()
        shear = self.shear or Shear(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return {
            **common_data(self.model),
            **self.pilot.auxiliaries.stan_data(),
            "centre": self.source.observations.centre,
            "unit": self.unit,
            "T": len(shear.shares),
            "shear_lower": shear.lower + 1,
            "shear_upper": shear.upper + 1,
            "shear_shares": shear.shares,
            "intercept_guide": self.quadratic.intercept_guide,
            "intercept_tilt": self.quadratic.intercept_tilt,
            "S": len(settings),
            "scale_settings": settings,
            "tilted": 0,
            **self.own_data(),
        }

    @property
    def intercept_axis(self) -> FloatArray | None:
        return np.ones(1) if self.model.design.intercept else None

    @property
    def suits_fixed_paths(self) -> bool:
        return super().suits_fixed_paths and self.pilot.modes[0].basis.dense

    @property
    def walled(self) -> bool:
        rows = wall_rows(self.model.family, self.model.conditioning_data, self.pilot.modes[0])
        return bool((rows.sd > _SHARP_WALL).any())

    @cached_property
    def sheer(self) -> bool:
        """Classes that part wholly leave the slopes' size to the long tail of the prior's scale."""
        data = self.model.conditioning_data
        side = self.model.family.open_side(data.y)[data.weights > 0]
        if not (len(side) and side.all()):
            return False
        eta = data.offset + data.x @ self.fit_at(1e4).theta
        return bool((side * eta[data.weights > 0] > 0).all())

    def stan_log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        return self._split.log_densities(z, cores)

    def gradients(self, z: FloatArray) -> FloatArray:
        return self._split.gradients(z) if self._split.has_gradients else super().gradients(z)

    def log_densities_and_gradients(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self._split.has_gradients:
            return self._split.log_densities_and_gradients(z)
        return super().log_densities_and_gradients(z)

    def variables_at(self, z: FloatArray) -> dict[str, FloatArray]:
        _, theta, scales, aux = self._split.parameters(z)
        return {"theta": theta, "aux": aux, **self.named_scales(scales)}

    @cached_property
    def _split(self) -> SplitDensity:
        return SplitDensity(self, self.pilot.modes[0])

    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        size = len(self.pilot.theta) + self.data["S"] + self.data["A"]
        starts = rng.uniform(-2, 2, (chains, size))
        for rival in self.by_mode[1:]:
            at_peak = rival.posterior_at(rival.peak[1][None, None], algorithm="")
            starts[1::2] = self.coordinates(at_peak)[0]
        return starts

    @property
    def rivalry(self) -> Rivalry | None:
        if len(self.modes) == 1:
            return None
        return SHRINKAGE_DISAGREES if self.model.family.log_concave else ROWS_DISAGREE

    def posterior(self, variables: Mapping[str, FloatArray], **details: Any) -> Posterior:
        if self.shear:
            variables = {
                **variables,
                "theta": self.shear.to_raw(variables["theta"], len(self.unit)),
            }
        return replace(super().posterior(variables, **details), layout=self.source.layout)

    def coordinates(self, posterior: Posterior) -> FloatArray:
        theta, logs = posterior.pooled["theta"], self.log_scale.logs(posterior.pooled)
        if self.shear:
            theta = self.shear.from_raw(theta, len(self.unit))
        scales = {name: posterior.blocks[name].reshape(len(theta), -1) for name in self.extras}
        noise = np.exp(logs[:, :1]) if self.model.family.has_sigma else np.ones((len(theta), 1))
        b = theta[:, -len(self.unit) :] / self.unit
        parts = [
            self.whiten_slopes(b, noise, scales),
            unbend(self.log_scales(noise, scales), self.data["scale_settings"]),
            self.pilot.auxiliaries.whiten(logs - self.auxiliaries_shift(scales)),
        ]
        if self.model.design.intercept:
            blur = self.intercept_noise(noise, scales)
            parts.insert(0, self._whiten_intercept(theta[:, :1], b, blur))
        return np.hstack(parts).reshape(*posterior.shape, -1)

    # What each prior provides. `scales` holds the draws of its `extras`, a row each, like `noise`.

    @property
    @abstractmethod
    def large_slope(self) -> float:
        """A size of b that the prior finds large, but not surprising."""

    @abstractmethod
    def next_variance(self, pilot: Pilot) -> FloatArray:
        """The slopes' prior variances that this fit suggests."""

    @abstractmethod
    def scale_settings(self) -> FloatArray:
        """A row of location, width, bend and turn for each of the prior's scales."""

    @abstractmethod
    def own_data(self) -> dict[str, Any]:
        """The part of the data block that the other program lacks."""

    @abstractmethod
    def named_scales(self, scales: FloatArray) -> Blocks:
        """The `extras`, from the columns in which the program's `tilt` has them."""

    @abstractmethod
    def whiten_slopes(self, b: FloatArray, noise: FloatArray, scales: Blocks) -> FloatArray:
        """The slopes' part of z."""

    @abstractmethod
    def log_scales(self, noise: FloatArray, scales: Blocks) -> FloatArray:
        """What the hyperbola makes of the scales' part of z."""

    def auxiliaries_shift(self, scales: Blocks) -> FloatArray | float:
        """How far the scales move the centre of the auxiliaries' logs."""
        return 0.0

    def intercept_noise(self, noise: FloatArray, scales: Blocks) -> FloatArray:
        """The noise that the intercept follows."""
        return noise

    def _find_modes(self) -> list[Pilots]:
        found: list[Pilots] = []
        for pilots in map(self._settle, self._first_fits()):
            if all(self._distance(known, pilots) >= _SAME_MODE for known in found):
                found.append(pilots)
        if len(found) == 1:
            return found
        peaks = [(pilots, replace(self, given=pilots).peak[0]) for pilots in found]
        return leading_modes(peaks, self._distance)

    def _first_fits(self) -> list[Pilot]:
        """When the data wants slopes far beyond the prior's, each can win in a mode of its own.

        Under heavy tails, so can each choice of outliers. A normal prior would rule out some that
        this one allows, so those of the loose fit are tried too.
        """
        rows, columns = self.model.conditioning_data.x.shape
        loose = self.fit_at(_LOOSE) if rows >= columns else None
        far = _CONFLICT * self.large_slope
        if not loose or all(abs(loose.b) < np.maximum(_SURE_T * loose.sd, far)):
            fits = [self.fit_at(1.0)]
        else:
            fits = [loose, self.fit_at(_TIGHT)]
        if self.model.family.log_concave:
            return fits
        tied = [one for one in dict.fromkeys([*fits, loose]) if one and len(one.modes) > 1]
        rivals = [replace(one, modes=[mode]) for one in tied for mode in one.modes]
        return fits + [Pilot.of(self.model, self.unit, one.variance, near=one) for one in rivals]

    def _distance(self, one: Pilots, other: Pilots) -> float:
        """In SDs. Under heavy tails, two modes can have the same slopes."""
        if self.model.family.log_concave:
            return float((np.abs(one.last.b - other.last.b) / other.last.sd).max())
        return one.last.modes[0].distance_to(other.last.modes[0])

    def _settle(self, first: Pilot) -> Pilots:
        """On to the fit whose variances are near the posterior's, by MacKay's (1992) iteration."""
        pilot = first
        for _ in range(_MOST_ROUNDS):
            variance = self.next_variance(pilot)
            if np.abs(np.log(variance / pilot.variance)).max() < _SETTLED:
                break
            pilot = Pilot.of(self.model, self.unit, variance, near=pilot)
        return Pilots(first, pilot)

    def _whiten_intercept(self, value: FloatArray, b: FloatArray, noise: FloatArray) -> FloatArray:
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
    bend = min(TURN * width / 3, MOST_BEND)
    median = mode - power * min(width**2 / 3, 1)
    return [median, abs(power) * width * (1 + bend**2 / 2), -math.copysign(bend, power), TURN]


def unbend(values: FloatArray, settings: FloatArray) -> FloatArray:
    """The z that Stan's `log_scales` turns into these values."""
    location, width, bend, turn = settings.T
    height = (values - location) / width + bend * turn
    return (height - bend * np.sqrt(height**2 + (1 - bend**2) * turn**2)) / (1 - bend**2)
