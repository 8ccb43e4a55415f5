"""The fixed priors that users write.

A location, scale, df or shape is one number, a sequence with one number a column, or a dict by
term or column, in which those left out get location 0 and an autoscaled 2.5.
Values are in the data's raw units. With `autoscale=True` a slope's scale is divided by its column's
SD, and in a Gaussian model every scale is multiplied by the response's SD.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bvs_stan.arguments import flag
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.formula.names import find_name
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.resolved import Correlated, Independent, Prior
from bvs_stan.model.priors.values import Values, by_column, checked_values, positive

DEFAULT_SCALE = 2.5
_DEFAULTS: dict[str, float | FloatArray] = {
    "location": 0.0,
    "scale": DEFAULT_SCALE,
    "df": 1.0,
    "shape": 0.0,
}


def normal(
    location: Values = 0, scale: Values = DEFAULT_SCALE, autoscale: bool = False
) -> "Distribution":
    """A normal prior. `scale` is the standard deviation, not the variance."""
    return Distribution("normal", location, scale, autoscale=autoscale)


def student_t(
    df: Values = 1, location: Values = 0, scale: Values = DEFAULT_SCALE, autoscale: bool = False
) -> "Distribution":
    """A Student t prior with `df` degrees of freedom."""
    return Distribution("student_t", location, scale, df=df, autoscale=autoscale)


def cauchy(
    location: Values = 0, scale: Values = DEFAULT_SCALE, autoscale: bool = False
) -> "Distribution":
    """A Cauchy prior, which is Student t with one degree of freedom."""
    return student_t(1, location, scale, autoscale)


def laplace(
    location: Values = 0, scale: Values = DEFAULT_SCALE, autoscale: bool = False
) -> "Distribution":
    """A double exponential prior with a fixed scale; `lasso` learns the scale instead."""
    return Distribution("laplace", location, scale, autoscale=autoscale)


def skew_normal(
    shape: Values, location: Values = 0, scale: Values = DEFAULT_SCALE, autoscale: bool = False
) -> "Distribution":
    """A skew-normal prior, which leans to the right when `shape` is positive."""
    return Distribution("skew_normal", location, scale, shape=shape, autoscale=autoscale)


def flat() -> "Distribution":
    """The improper uniform prior. A model that has one has no evidence, and no Bayes factor."""
    return Distribution("flat")


def multi_normal(mean: ArrayLike | Mapping[str, float], cov: ArrayLike) -> "MultiNormal":
    """A multivariate normal prior on the slopes, in raw units.

    `cov` is in the order of the model matrix's columns without the intercept, unless it is a
    DataFrame labelled by them.
    """
    labels = tuple(getattr(cov, "columns", ()))
    try:
        matrix = np.array(cov, float, ndmin=2)
        cholesky = np.linalg.cholesky(matrix)
    except (TypeError, ValueError, np.linalg.LinAlgError):
        raise PriorError("multi_normal's cov must be a square, positive definite matrix.") from None
    sd = np.linalg.norm(cholesky, axis=-1)
    if matrix.ndim != 2 or not (np.abs(matrix - matrix.T) <= 1e-8 * np.outer(sd, sd)).all():
        raise PriorError("multi_normal's cov must be a finite, symmetric matrix.")
    named = labels if all(isinstance(label, str) for label in labels) else ()
    return MultiNormal(checked_values("mean", mean), tuple(map(tuple, matrix.tolist())), named)


def exponential(rate: float = 1, autoscale: bool = False) -> "OnPositive":
    """An exponential prior on sigma or another positive parameter, with mean 1 / `rate`."""
    return OnPositive(AuxiliaryPrior("exponential", scale=1 / positive("rate", rate)), autoscale)


def gamma(shape: float, rate: float, autoscale: bool = False) -> "OnPositive":
    """A gamma prior on a positive parameter, such as `nu`, with mean `shape` / `rate`."""
    shape, scale = positive("shape", shape), 1 / positive("rate", rate)
    return OnPositive(AuxiliaryPrior("gamma", shape=shape, scale=scale), autoscale)


def inv_gamma(shape: float, scale: float, autoscale: bool = False) -> "OnPositive":
    """An inverse gamma prior on sigma squared."""
    prior = AuxiliaryPrior(
        "inv_gamma", shape=positive("shape", shape), scale=positive("scale", scale)
    )
    return OnPositive(prior, autoscale)


@dataclass(frozen=True, repr=False)
class Distribution(Prior):
    """An independent prior for each coefficient."""

    kind: str
    location: Values = 0.0
    scale: Values = 1.0
    df: Values = 1.0
    shape: Values = 0.0
    autoscale: bool = False

    def __post_init__(self) -> None:
        for name in _DEFAULTS:
            above = 0 if name in ("scale", "df") else -math.inf
            object.__setattr__(self, name, checked_values(name, getattr(self, name), above))
        flag("autoscale", self.autoscale, PriorError)

    def __repr__(self) -> str:
        names = list(Independent.of(self.kind, 1).table())[1:] + ["autoscale"] * self.autoscale
        return f"{self.kind}({', '.join(f'{name}={getattr(self, name)}' for name in names)})"

    def resolve(self, observations: Observations) -> Independent:
        per_sd = observations.slope_unit / observations.spread
        unit = per_sd if self.autoscale else 1.0
        # A scale that a dict leaves out is rstanarm's default, which no choice of units upsets.
        defaults = _DEFAULTS | {"scale": DEFAULT_SCALE * per_sd / unit}
        values = {
            name: by_column(name, getattr(self, name), observations.design, default)
            for name, default in defaults.items()
        }
        values["scale"] *= unit
        return Independent(self.kind, **values)

    def scalars(self, role: str, unit: float) -> dict[str, float]:
        """The values for a single parameter whose natural unit is `unit`."""
        values = {name: getattr(self, name) for name in _DEFAULTS}
        if not all(isinstance(value, float) for value in values.values()):
            raise PriorError(f"{role} is for one parameter, so it takes single numbers: {self!r}.")
        return values | {"scale": values["scale"] * (unit if self.autoscale else 1)}


@dataclass(frozen=True)
class MultiNormal(Prior):
    """A joint normal prior on the slopes. `labels` name the rows of `cov`, if they were named."""

    mean: Values
    cov: tuple[tuple[float, ...], ...]
    labels: tuple[str, ...] = ()

    def resolve(self, observations: Observations) -> Correlated:
        columns = observations.design.columns
        labels = tuple(
            find_name("cov", label, columns, PriorError, "not a slope") for label in self.labels
        )
        if len(self.cov) != len(columns) or (labels and set(labels) != set(columns)):
            raise PriorError(
                f"multi_normal's cov is {len(self.cov)} x {len(self.cov)}"
                f"{f' for {list(self.labels)}' if self.labels else ''}, but the model's "
                f"{len(columns)} slopes are {list(columns)}. The intercept has its own prior."
            )
        order = [(labels or columns).index(column) for column in columns]
        mean = self.mean
        if self.labels and isinstance(mean, tuple) and len(mean) == len(columns):
            mean = dict(zip(self.labels, mean, strict=True))
        cholesky = np.linalg.cholesky(np.array(self.cov)[np.ix_(order, order)])
        return Correlated(by_column("mean", mean, observations.design, 0.0), cholesky)


@dataclass(frozen=True, repr=False)
class OnPositive(Prior):
    """A prior that only a positive parameter, such as sigma, can have."""

    prior: AuxiliaryPrior
    autoscale: bool = False

    def __post_init__(self) -> None:
        flag("autoscale", self.autoscale, PriorError)

    def __repr__(self) -> str:
        return self.prior.describe() + ", autoscaled" * self.autoscale
