"""Priors that shrink the slopes by an amount that they learn from the data."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bvs_stan.arguments import flag
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.fixed import DEFAULT_SCALE
from bvs_stan.model.priors.resolved import CoefficientPrior, Independent, Prior
from bvs_stan.model.priors.selection.scales import standard_error
from bvs_stan.model.priors.shear import Shear
from bvs_stan.model.priors.values import positive

MOST_EXPECTED_BY_DEFAULT = 5.0
SLAB_DF = 4.0
# The ratio of signal to noise, in variance, at the default Lasso's prior mean of lambda.
TYPICAL_SIGNAL = 0.25

Scale = TypeVar("Scale", float, FloatArray)


def lasso(
    shape: float = 1, rate: float | None = None, autoscale: bool | None = None
) -> "LassoPrior":
    """The Bayesian Lasso (Park and Casella 2008).

    Each slope is Laplace with scale 1 / sqrt(2 lambda), times sigma in a family that has one.

    Parameters
    ----------
    shape, rate : float
        Those of the gamma prior on the penalty `lambda`. The default rate is shape / (4 p) for
        p slopes, so that the share of the response that they are expected to explain does not
        grow with their number.
    autoscale : bool, optional
        True puts the prior on the slopes per SD of their columns, and False in raw units. With
        neither this nor `rate` given, the SDs are those that origins, wild values and rare levels
        do not sway.
    """
    given = None if rate is None else positive("rate", rate)
    if autoscale is None and given:
        autoscale = True
    return LassoPrior(positive("shape", shape), given, _checked(autoscale))


def horseshoe(expected: float | None = None, autoscale: bool | None = None) -> "HorseshoePrior":
    """The regularised horseshoe (Piironen and Vehtari 2017).

    It pulls small slopes nearly to zero, and leaves large ones to a t(4, 0, 2.5) slab.

    Parameters
    ----------
    expected : float, optional
        A guess at how many slopes are far from zero. By default 5, or half of them if fewer.
    autoscale : bool, optional
        True puts the prior on the slopes per SD of their columns, with a Gaussian model's slab in
        SDs of the response, and False in raw units. The default is like True, with SDs that
        origins, wild values and rare levels do not sway.
    """
    guess = None if expected is None else positive("expected", expected)
    return HorseshoePrior(guess, _checked(autoscale))


@dataclass(frozen=True, eq=False)
class Shrinkage(CoefficientPrior):
    """A prior on the slopes divided by `unit`. `units` says in words what those are.

    With a `shear`, they are the slopes of its columns.
    """

    unit: FloatArray
    units: str
    shear: Shear | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class Lasso(Shrinkage):
    """The penalty is gamma with this `shape` and `rate`."""

    shape: float
    rate: float

    structure = "lasso"

    def describe(self) -> str:
        return f"lasso(shape {self.shape:.4g}, rate {self.rate:.4g}) {self.units}"

    def table(self) -> dict[str, Any]:
        return {"distribution": "lasso", "shape": self.shape, "rate": self.rate, "unit": self.unit}


@dataclass(frozen=True, eq=False)
class Horseshoe(Shrinkage):
    """The global scale is half-Cauchy with scale `global_scale`, times sigma if there is one."""

    expected: float
    global_scale: float
    slab_scale: float
    slab_df: float = SLAB_DF

    structure = "horseshoe"

    @staticmethod
    def slope_sd(scales: FloatArray, slab: FloatArray | float) -> FloatArray:
        """Under the prior, where `scales` are tau times the local ones."""
        return 1 / np.sqrt(1 / scales**2 + 1 / slab**2)

    def log_prior_of_logs(self, tau: Scale, slab: Scale, noise: Scale) -> Scale:
        """The log density of log tau and log slab, up to a constant. `noise` is sigma, or 1."""
        ratio = tau / (self.global_scale * noise)
        of_slab = self.slab_df * (np.log(slab) + (self.slab_scale / slab) ** 2 / 2)
        return -np.log(ratio + 1 / ratio) - of_slab

    def describe(self) -> str:
        return (
            f"horseshoe(expected {self.expected:.4g}, global scale {self.global_scale:.4g}, "
            f"slab t({self.slab_df:g}, 0, {self.slab_scale:.4g})) {self.units}"
        )

    def table(self) -> dict[str, Any]:
        return {
            "distribution": "horseshoe",
            "df": self.slab_df,
            "scale": self.slab_scale * self.unit,
            "global_scale": self.global_scale * self.unit,
        }


class _Shrinking(Prior):
    """What the two written priors share: the units of the slopes."""

    autoscale: bool | None

    @property
    def default_scales(self) -> bool:
        return self.autoscale is None

    def units(self, observations: Observations) -> tuple[FloatArray, str, Shear | None]:
        """The fields of a `Shrinkage`."""
        if self.default_scales:
            shear, sizes = Shear.of(observations)
            beyond = " beyond its lower terms" * (shear is not None)
            robust = "robust " * (not observations.family.linear)
            return 1 / sizes, f"per {robust}SD of each column{beyond}", shear
        if self.autoscale:
            return 1 / observations.spread, "per SD of each column", None
        return np.ones_like(observations.spread), "in raw units", None


@dataclass(frozen=True, repr=False)
class LassoPrior(_Shrinking):
    shape: float
    rate: float | None
    autoscale: bool | None

    def __repr__(self) -> str:
        return f"lasso(shape={self.shape}, rate={self.rate}, autoscale={self.autoscale})"

    def resolve(self, observations: Observations) -> CoefficientPrior:
        if not observations.design.columns:
            return Independent.of("normal", 0)
        unit, units, shear = self.units(observations)
        # The linear predictor's prior variance is this over lambda, in units of the noise's.
        variance = np.sum(observations.spread**2) if self.autoscale is False else len(unit)
        rate = self.rate or self.shape * TYPICAL_SIGNAL / float(variance)
        return Lasso(unit, units, self.shape, rate, shear=shear)


@dataclass(frozen=True, repr=False)
class HorseshoePrior(_Shrinking):
    expected: float | None
    autoscale: bool | None

    def __repr__(self) -> str:
        return f"horseshoe(expected={self.expected}, autoscale={self.autoscale})"

    def resolve(self, observations: Observations) -> CoefficientPrior:
        if not (slopes := len(observations.design.columns)):
            return Independent.of("normal", 0)
        expected = self.expected or min(MOST_EXPECTED_BY_DEFAULT, slopes / 2)
        if expected >= slopes:
            raise PriorError(
                f"horseshoe's expected={expected:g} must be below the number of slopes, which is "
                f"{slopes}. Lower it, or leave it out."
            )
        in_sigmas = observations.family.has_sigma
        error = 1 / math.sqrt(observations.count) if in_sigmas else standard_error(observations)
        slab = DEFAULT_SCALE * (1 if self.autoscale is False else observations.slope_unit)
        odds = expected / (slopes - expected)
        unit, units, shear = self.units(observations)
        return Horseshoe(unit, units, expected, odds * error, slab, shear=shear)


def _checked(autoscale: bool | None) -> bool | None:
    return None if autoscale is None else flag("autoscale", autoscale, PriorError)
