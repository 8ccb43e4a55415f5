"""The expected response averaged over rows, draw by draw, under changes to their predictors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bvs_stan.arrays import BATCH, BoolArray, FloatArray, IntArray, blocks, in_threads
from bvs_stan.errors import DataError
from bvs_stan.formula import NewRows
from bvs_stan.formula.counterfactuals import Part
from bvs_stan.formula.predictors import patterns
from bvs_stan.formula.subset import checked_weights
from bvs_stan.model.blocks import Blocks, linear_predictors, some_draws
from bvs_stan.model.families.links import LINKS
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, cases_for

# Within this, a shift's exponential can multiply any row's odds without overflow.
_MODEST_SHIFT = 50.0


@dataclass(frozen=True, eq=False)
class Population:
    """The different rows that are averaged over, as data and as coded, and each one's weight."""

    frame: pd.DataFrame
    cases: Cases
    weights: FloatArray

    def take(self, rows: IntArray, weights: FloatArray) -> "Population":
        return Population(self.frame.take(rows), self.cases.take(rows), weights)


def population_of(fit: Fitted, new: NewRows | None = None) -> Population:
    """The fitted rows or the complete ones of `new`, each counted by its weight and trials."""
    design, cases = fit.model.design, cases_for(fit, new)
    frame, weights = design.data, fit.model.observations.frequency
    if new is not None:
        frame = design.read(new)
        weights = np.ones(len(cases)) if cases.trials is None else cases.trials
        if np.isnan(weights).all():
            weights = np.ones(len(cases))
        if design.coding.weights in frame.columns:
            weights = weights * checked_weights(frame[design.coding.weights])
    used = np.flatnonzero((weights > 0) & ~np.isnan(cases.offset))
    if not len(used):
        raise DataError("The new data has no complete row to average over.")
    names = design.coding.inputs(response=False, trials=False)
    first, pattern = patterns((frame[name].take(used) for name in names), len(used))
    every = Population(frame, cases, weights)
    if len(first) == len(frame):
        return every
    return every.take(used[first], np.bincount(pattern, weights[used]).astype(float))


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Linear predictors: the rows' own, less `removed`, plus each of `added` in turn.

    With `slope`, each of `added` is instead a derivative, and the mean's derivative is averaged.
    `shares` replaces the population's, and adds up to 1. `draws` marks those that are wanted.
    """

    added: Sequence[Part]
    removed: Part | None = None
    slope: bool = False
    shares: FloatArray | None = None
    draws: BoolArray | None = None


def averages(
    population: Population,
    link: str,
    parameters: Blocks,
    wanted: Sequence[Scenarios],
    cores: int = 1,
) -> list[FloatArray]:
    """For each of `wanted`, the averages by scenario and draw; NaN in draws not wanted."""
    shares = population.weights / population.weights.sum()

    def of_draws(draws: slice) -> list[FloatArray]:
        own = some_draws(parameters, draws)
        sums = [_Sum(one, own, draws, population.cases.x.intercept) for one in wanted]
        if link == "identity":
            level = linear_average(population.cases, own, shares)
            return [one.linear(population.cases, shares, level) for one in sums]
        for rows, eta in linear_predictors(population.cases, own):
            block = _Block(link, eta, shares[rows])
            for one in sums:
                one.add(block, rows)
        return [one.result() for one in sums]

    size = len(parameters["theta"])
    batches = [slice(0, size)] if link == "identity" else [*blocks(size, 1, 2 * BATCH)]
    return [np.hstack(parts) for parts in zip(*in_threads(of_draws, batches, cores), strict=True)]


def linear_average(rows: Cases | Part, parameters: Blocks, shares: FloatArray) -> FloatArray:
    """The average of a linear predictor, which is that of the average row but for group terms."""
    if isinstance(rows, Part):
        if rows.pattern is None:
            return _whole(rows, parameters)[0]
        shares = np.bincount(rows.pattern, shares, len(rows.x)).astype(float)
    if rows.groups:
        return np.sum([shares[part] @ eta for part, eta in linear_predictors(rows, parameters)], 0)
    theta = parameters["theta"]
    x = np.sum([shares[part] @ rows.x[part] for part in blocks(len(shares), theta.shape[1])], 0)
    return theta @ x + shares @ rows.offset


def _whole(part: Part, parameters: Blocks) -> FloatArray:
    """A part's predictor by row and draw, given its own coefficients."""
    size = len(part.x) * max(parameters["theta"].shape)
    return next(linear_predictors(part, parameters, size))[1]


@dataclass(frozen=True, eq=False)
class _Block:
    """Some rows' linear predictor by draw, and what several scenarios share of it."""

    link: str
    eta: FloatArray
    shares: FloatArray

    @cached_property
    def slopes(self) -> FloatArray:
        return LINKS[self.link].slope(self.eta)

    @cached_property
    def slope(self) -> FloatArray:
        return self.shares @ self.slopes

    @cached_property
    def odds_against(self) -> FloatArray:
        return np.exp(np.minimum(-self.eta, 600))

    @cached_property
    def mean(self) -> FloatArray:
        return self.shares @ LINKS[self.link].inverse(self.eta)

    def shifted_mean(self, shift: FloatArray) -> FloatArray:
        """A shift that all rows share needs no new exponential of the block, under two links."""
        if len(shift) == 1 and np.abs(shift).max() < _MODEST_SHIFT:
            if self.link == "log" or not shift.any():
                return self.mean * np.exp(shift[0])
            if self.link == "logit":
                odds = np.exp(shift[0])
                total = self.odds_against + odds
                return odds * (self.shares @ np.reciprocal(total, out=total))
        return self.shares @ LINKS[self.link].inverse(self.eta + shift)


class _Sum:
    """The running totals of one set of scenarios, over one batch of draws."""

    def __init__(self, wanted: Scenarios, parameters: Blocks, batch: slice, first: bool) -> None:
        self.wanted, self.size = wanted, len(parameters["theta"])
        marked = np.ones(self.size, bool) if wanted.draws is None else wanted.draws[batch]
        self.draws = None if marked.all() else np.flatnonzero(marked)
        self.parameters, self.first = parameters, int(first)
        self.added = [self._values_of(part) for part in wanted.added]
        self.removed = wanted.removed and self._values_of(wanted.removed)
        self.totals = np.zeros((len(self.added), marked.sum()))

    def _own(self, part: Part) -> Blocks:
        theta = self.parameters["theta"][:, part.columns + self.first]
        own = {**(self.parameters if part.groups else {}), "theta": theta}
        return own if self.draws is None else some_draws(own, self.draws)

    def _values_of(self, part: Part) -> Callable[[slice], FloatArray]:
        own = self._own(part)
        if part.pattern is None and len(own["theta"]):
            constant = _whole(part, own)
            return lambda _: constant
        return lambda rows: _whole(part.take(rows), own)

    def add(self, block: _Block, rows: slice) -> None:
        if not self.totals.size:
            return
        if self.wanted.shares is not None:
            block = replace(block, shares=self.wanted.shares[rows])
        if self.draws is not None:
            block = replace(block, eta=block.eta[:, self.draws])
        if self.removed:
            block = replace(block, eta=block.eta - self.removed(rows))
        for total, added in zip(self.totals, self.added, strict=True):
            values = added(rows)
            if not self.wanted.slope:
                total += block.shifted_mean(values)
            elif len(values) == 1:
                total += block.slope * values[0]
            else:
                total += block.shares @ (block.slopes * values)

    def linear(self, cases: Cases, shares: FloatArray, level: FloatArray) -> FloatArray:
        wanted = self.wanted
        if not self.totals.size:
            return self.result()
        if wanted.shares is not None:
            shares, level = wanted.shares, linear_average(cases, self.parameters, wanted.shares)
        level = level if self.draws is None else level[self.draws]
        if wanted.removed:
            level = level - linear_average(wanted.removed, self._own(wanted.removed), shares)
        for total, part in zip(self.totals, wanted.added, strict=True):
            total += linear_average(part, self._own(part), shares) + (0 if wanted.slope else level)
        return self.result()

    def result(self) -> FloatArray:
        if self.draws is None:
            return self.totals
        full = np.full((len(self.totals), self.size), np.nan)
        full[:, self.draws] = self.totals
        return full
