"""The observations of one model, and the summaries of them that methods share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bvs_stan.arrays import CentredRows, FloatArray, IntArray, distinct_rows
from bvs_stan.errors import FormulaError, UnavailableError
from bvs_stan.formula import INTERCEPT, Design, GroupRows, build_designs
from bvs_stan.model.families import Family, Reduced, choose_family, per_trial
from bvs_stan.model.observations.grouped import check_replicated, reduce_grouped
from bvs_stan.model.observations.response_checks import (
    check_counts_with_exposure,
    check_lost_classes,
    check_stray_codes,
)
from bvs_stan.model.observations.separation import aliased_columns, separating_columns
from bvs_stan.model.observations.variation import Variation, column_moments

# The name of the stand-in that a prior-only model holds, where the data has no response.
NO_RESPONSE = "(no response)"


def observe(formula: str, data: pd.DataFrame, **options: Any) -> "Observations":
    """Build the design, choose the family and code the response. See `observe_together`."""
    return observe_together([formula], data, **options)[0]


def observe_together(
    formulas: Sequence[str],
    data: pd.DataFrame,
    *,
    family: str | None = None,
    link: str | None = None,
    event: object = None,
    missing: str | None = None,
    **rows: str | None,
) -> list["Observations"]:
    """The observations of each formula, on the rows that all of them can use.

    The other options are those of `build_designs`.
    """
    found = []
    for design in build_designs(formulas, data, missing=missing, **rows):
        chosen = choose_family(family, design.response, design.trials is not None, event, link)
        observations = Observations.of(design, chosen)
        chosen.check_variation(str(design.response.name), observations.rate, observations.frequency)
        check_replicated(design, chosen)
        if family is None and not chosen.has_events:
            check_counts_with_exposure(design, observations.y)
            check_stray_codes(design.response, observations.y)
        if missing is None:
            check_lost_classes(chosen, observations.rate, observations.frequency, design.dropped)
        found.append(observations)
    return found


@dataclass(frozen=True, eq=False)
class Observations:
    """A design, a family, and the response as numbers.

    Coefficients are held as `theta`: the intercept with the predictors at `centre`, if there is
    an intercept, and then the slopes in raw units. `centre` is the columns' means, unless a default
    prior has moved it away from wild values; without an intercept it is zero. It and `spread` (each
    column's SD, or 1 if it is constant) stay as they are when rows are taken.
    """

    design: Design
    family: Family
    y: FloatArray
    centre: FloatArray
    spread: FloatArray

    @classmethod
    def of(cls, design: Design, family: Family) -> Self:
        y = family.encode(design.response, design.trials)
        mean, sd = column_moments(design.x, design.frequency)
        return cls(design, family, y, mean * design.intercept, np.where(sd > 0, sd, 1.0))

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @property
    def has_response(self) -> bool:
        """Whether `y` is data. If not, nothing that is reported may depend on it."""
        return self.design.response.name != NO_RESPONSE

    def check_response(self, wanted: str) -> None:
        """Refuse what cannot be had without a response."""
        if not self.has_response:
            raise UnavailableError(f"{wanted} needs a response, and this prior_only fit has none.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The coefficients' names, in the order of `theta`."""
        return (INTERCEPT,) * self.design.intercept + self.design.columns

    @cached_property
    def trials(self) -> FloatArray:
        """Each row's trials: ones, unless the response is counts."""
        return np.ones(self.n) if self.design.trials is None else self.design.trials

    @cached_property
    def weights(self) -> FloatArray:
        """What each row's log likelihood is multiplied by: ones, unless weights were given."""
        return np.ones(self.n) if self.design.weights is None else self.design.weights

    @cached_property
    def pseudo(self) -> bool:
        """Whether some weight is not whole, so that the likelihood is that of no data."""
        return self.design.weights is not None and bool((self.weights % 1).any())

    @cached_property
    def copies(self) -> FloatArray:
        """How many rows each stands for: its weight if all are whole, and else just itself."""
        return np.ones(self.n) if self.pseudo else self.weights

    @property
    def frequency(self) -> FloatArray:
        """How many single observations each row stands for: its trials times its weight."""
        return self.design.frequency

    @cached_property
    def count(self) -> float:
        """The number of single observations."""
        return float(self.frequency.sum())

    @cached_property
    def rate(self) -> FloatArray:
        """The response per trial."""
        return self.y if self.design.trials is None else per_trial(self.y, self.trials)

    @cached_property
    def offset(self) -> FloatArray:
        """Each row's offset: zeros, unless one was named."""
        return np.zeros(self.n) if self.design.offset is None else self.design.offset

    @property
    def groups(self) -> tuple[GroupRows, ...]:
        """Each grouping factor's part of the rows."""
        return self.design.groups

    @cached_property
    def group_moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean of each column whose coefficient varies by group, and its SD or else 1."""
        mean, sd = column_moments(np.hstack([one.x for one in self.groups]), self.frequency)
        return mean, np.where(sd > 0, sd, 1.0)

    @property
    def x(self) -> CentredRows:
        """The matrix that multiplies `theta`; `x[:]` is all of it."""
        return CentredRows(self.design.x, self.centre, self.design.intercept)

    @cached_property
    def reduced(self) -> Reduced:
        """The data in the fewest rows that give the same likelihood."""
        constant = float((self.weights * self.family.log_constant(self.y, self.trials)).sum())
        rest = self.rate, self.frequency, self.offset, constant
        if self.groups:
            return reduce_grouped(self.family, self.x, self.groups, *rest)
        return self.family.reduce(self.x, *rest)

    @cached_property
    def distinct(self) -> tuple[IntArray, IntArray]:
        """Rows that are equal, response included: each group's first row, and each row's group."""
        grouped = (part for one in self.groups for part in (one.level, one.x))
        return distinct_rows(
            self.design.x, *grouped, self.y, self.trials, self.offset, self.weights
        )

    @cached_property
    def prior_scale(self) -> tuple[float, float]:
        """The linear predictor's origin and unit: mean(y) and sd(y) if Gaussian, else 0 and 1."""
        return self.family.prior_scale(self.rate, self.frequency, self.offset)

    @property
    def slope_unit(self) -> float:
        """The unit of default priors on slopes, which must reach the mean if no intercept does."""
        origin, unit = self.prior_scale
        return unit if self.design.intercept else max(unit, abs(origin))

    @cached_property
    def plain_variation(self) -> Variation:
        """How the predictors vary as they are, wild values and all."""
        data = self.reduced  # which is centred already
        x = data.x[:, int(self.design.intercept) :]
        return Variation(x, data.weights, np.zeros(x.shape[1]), max(self.count - 1, 1))

    @cached_property
    def variation(self) -> Variation:
        """How they vary, as default priors measure it."""
        if self.family.linear:
            return self.plain_variation
        return Variation.robust(self.design, self.family.discrete)

    @property
    def default_origin(self) -> float:
        """The intercept at which the average prediction is neutral, whatever the offset's units."""
        if self.family.has_events:
            return 0.0 - float(np.average(self.offset, weights=self.frequency))
        return self.prior_scale[0]

    @property
    def default_centre(self) -> FloatArray:
        """`centre`, as default priors measure it."""
        return self.centre if self.family.linear else self.variation.centre

    @cached_property
    def default_spread(self) -> FloatArray:
        """`spread`, as default priors measure it."""
        if self.family.linear:
            return self.spread
        variation = self.variation
        if not self.design.intercept:
            variation = replace(variation, centre=column_moments(variation.x, self.frequency)[0])
        return np.where(variation.sizes > 0, variation.sizes, 1.0)

    def centred_at(self, centre: FloatArray) -> Self:
        """With the intercept at these predictors. A move by mere rounding keeps the summaries."""
        rounding = 1e-14 * np.abs(centre) + 1e-12 * self.spread
        near = (np.abs(centre - self.centre) <= rounding).all()
        return self if near else replace(self, centre=centre)

    @cached_property
    def aliased(self) -> list[str]:
        """The coefficients whose columns other columns determine, but for columns of zeros."""
        x = self.reduced.x
        return [self.labels[j] for j in aliased_columns(x) if x[:, j].any()]

    @cached_property
    def separating(self) -> tuple[str, ...]:
        """The coefficients along which the likelihood rises for ever; none without separation."""
        every = np.arange(len(self.labels))
        return tuple(self.labels[j] for j in separating_columns(self.family, self.reduced, every))

    def take(self, rows: IntArray, copies: FloatArray | None = None) -> Self:
        """These rows, by position; with only so many of their `copies`, if that is given."""
        design = self.design.take(rows)
        if copies is not None and (copies != self.copies[rows]).any():
            design = replace(design, weights=copies.astype(float))
        return replace(self, design=design, y=self.y[rows])

    def without_groups(self) -> Self:
        """The submodel with no group terms."""
        return replace(self, design=self.design.without_groups()) if self.groups else self

    def refuse_groups(self, method: str) -> None:
        """For a method that would have to ignore group terms."""
        if groupings := self.design.coding.groups:
            raise FormulaError(
                f"{method} does not take group terms such as {groupings[0].describe()}. Use "
                f"stan_glm, or give each level its own coefficient with C({groupings[0].name})."
            )

    def keep_columns(self, columns: IntArray) -> Self:
        """The submodel with these columns of the design."""
        design = self.design.keep_columns(columns)
        return replace(
            self, design=design, centre=self.centre[columns], spread=self.spread[columns]
        )
