"""Priors that shrink the slopes by an amount that they learn from the data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bvs_stan.arguments import flag
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.fixed import DEFAULT_SCALE
from bvs_stan.model.priors.resolved import CoefficientPrior, Independent, Prior
from bvs_stan.model.priors.selection.scales import standard_error
from bvs_stan.model.priors.values import positive

MOST_EXPECTED_BY_DEFAULT = 5.0
SLAB_DF = 4.0
# The ratio of signal to noise, in variance, at the default Lasso's prior mean of lambda.
TYPICAL_SIGNAL = 0.25


def lasso(shape: float = 1, rate: float | None = None, autoscale: bool = True) -> "LassoPrior":
    """The Bayesian Lasso (Park and Casella 2008).

    Each slope is Laplace with scale 1 / sqrt(2 lambda), times sigma in a Gaussian model.

    Parameters
    ----------
    shape, rate : float
        Those of the gamma prior on the penalty `lambda`. The default rate is shape / (4 p) for
        p slopes, so that the share of the response that they are expected to explain does not
        grow with their number.
    autoscale : bool
        Whether the prior is on the slopes per SD of their columns, or else in raw units.
    """
    given = None if rate is None else positive("rate", rate)
    return LassoPrior(positive("shape", shape), given, flag("autoscale", autoscale, PriorError))


def horseshoe(expected: float | None = None, autoscale: bool = True) -> "HorseshoePrior":
    """The regularised horseshoe (Piironen and Vehtari 2017).

    It pulls small slopes nearly to zero, and leaves large ones to a t(4, 0, 2.5) slab.

    Parameters
    ----------
    expected : float, optional
        A guess at how many slopes are far from zero. By default 5, or half of them if fewer.
    autoscale : bool
        Whether the prior is on the slopes per SD of their columns, with a Gaussian model's slab
        in SDs of the response, or else in raw units.
    """
    guess = None if expected is None else positive("expected", expected)
    return HorseshoePrior(guess, flag("autoscale", autoscale, PriorError))


@dataclass(frozen=True, eq=False)
class Shrinkage(CoefficientPrior):
    """A prior on the slopes divided by `unit`. `units` says in words what those are."""

    unit: FloatArray
    units: str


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


@dataclass(frozen=True, repr=False)
class LassoPrior(Prior):
    shape: float
    rate: float | None
    autoscale: bool

    def __repr__(self) -> str:
        return f"lasso(shape={self.shape}, rate={self.rate}, autoscale={self.autoscale})"

    def resolve(self, observations: Observations) -> CoefficientPrior:
        if not observations.design.columns:
            return Independent.of("normal", 0)
        unit, units = _units(observations, self.autoscale)
        # The linear predictor's prior variance is this over lambda, in units of the noise's.
        variance = float(np.sum((unit * observations.spread) ** 2))
        return Lasso(unit, units, self.shape, self.rate or self.shape * TYPICAL_SIGNAL / variance)


@dataclass(frozen=True, repr=False)
class HorseshoePrior(Prior):
    expected: float | None
    autoscale: bool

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
        linear = observations.family.linear
        error = 1 / math.sqrt(observations.n) if linear else standard_error(observations)
        slab = DEFAULT_SCALE * (observations.slope_unit if self.autoscale else 1)
        odds = expected / (slopes - expected)
        return Horseshoe(*_units(observations, self.autoscale), expected, odds * error, slab)


def _units(observations: Observations, autoscale: bool) -> tuple[FloatArray, str]:
    if autoscale:
        return 1 / observations.spread, "per SD of each column"
    return np.ones_like(observations.spread), "in raw units"
