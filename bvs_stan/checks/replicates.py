"""Data sets that a fit simulates, and a statistic of them beside that of the observed one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arguments import one_of
from bvs_stan.arrays import FloatArray, IntArray, blocks, weighted_median
from bvs_stan.errors import LimitError, OptionError, with_warnings
from bvs_stan.model.blocks import some_draws
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import all_etas, cases_of

Statistic = str | Callable[[FloatArray], Any]

MOST_REPLICATES, FEWEST_REPLICATES = 1000, 100
MOST_OBSERVATIONS = 10_000_000
# Fewer data sets are simulated where all of them would hold more values than this.
_VALUES = 50_000_000
_VALUES_AT_ONCE = 2**20
_EXTREME = 0.01
_UNWEIGHTED = "The weights are not whole numbers, and a function is given the rows without them."


def _sd(y: FloatArray, weights: FloatArray) -> float:
    return float(np.sqrt(np.cov(y, aweights=weights)))


def _median(y: FloatArray, weights: FloatArray) -> float:
    if (weights == 1).all():
        return float(np.median(y))
    return weighted_median(y, weights)


STATISTICS: dict[str, Callable[..., Any]] = {
    "mean": np.average,
    "sd": _sd,
    "median": _median,
    "min": lambda y, weights: y.min(),
    "max": lambda y, weights: y.max(),
    "zeros": lambda y, weights: np.average(y == 0, weights=weights),
}


@dataclass(frozen=True, eq=False, repr=False)
class StatisticCheck:
    """A statistic of the `observed` response, NaN if there is none, and of `simulated` ones."""

    name: str
    observed: float
    simulated: pd.Series
    prior_only: bool
    problems: tuple[str, ...]

    @property
    def p_value(self) -> float:
        """The share of simulated values above the observed one, a tie counting as half."""
        return float(np.mean(np.sign(self.simulated.to_numpy() - self.observed) + 1) / 2)

    @property
    def title(self) -> str:
        subject = "share of zeros" if self.name == "zeros" else self.name
        return f"{'Prior' if self.prior_only else 'Posterior'} predictive check: {subject}"

    def sentences(self) -> list[str]:
        """What was simulated, and how the observed value compares."""
        low, middle, high = np.quantile(self.simulated, [0.025, 0.5, 0.975])
        simulated = (
            f"In {len(self.simulated)} simulated data sets its median is {middle:.4g}, and 95% lie "
            f"from {low:.4g} to {high:.4g}."
        )
        if np.isnan(self.observed):
            return [simulated]
        extreme = min(self.p_value, 1 - self.p_value) < _EXTREME
        verdict = ": the model hardly ever gives such data" * extreme
        return [simulated, f"Observed: {self.observed:.4g}, with p = {self.p_value:.3f}{verdict}."]

    def __repr__(self) -> str:
        return with_warnings([self.title, *self.sentences()], self.problems)


def check_statistic(fit: Fitted, statistic: Statistic) -> StatisticCheck:
    """The statistic of the observations, and of data sets simulated for the same rows."""
    observations, problems = fit.model.observations, tuple(fit.posterior.problems)
    if observations.copies.sum() > MOST_OBSERVATIONS:
        raise LimitError(f"A predictive check simulates at most {MOST_OBSERVATIONS:,} responses.")
    rows, weights = single_rows(fit, MOST_OBSERVATIONS)
    if callable(statistic):
        name, function = getattr(statistic, "__name__", "<lambda>"), statistic
        problems += (_UNWEIGHTED,) * observations.pseudo
    else:
        name = one_of("statistic", statistic, STATISTICS)
        function = partial(STATISTICS[name], weights=weights)
    observed = _value(function, observations.y[rows]) if observations.has_response else np.nan
    count = int(np.clip(_VALUES // len(rows), FEWEST_REPLICATES, MOST_REPLICATES))
    draws, rng = fit.posterior.spaced(count), fit.settings.rng("predict")
    values = [
        _value(function, y)
        for part in blocks(len(draws), len(rows), _VALUES_AT_ONCE)
        for y in replicates(fit, rows, draws[part], rng)
    ]
    simulated = pd.Series(values, pd.Index(draws, name="draw"))
    name = name.replace("<lambda>", "your statistic")
    return StatisticCheck(name, observed, simulated, fit.model.prior_only, problems)


def single_rows(fit: Fitted, most: int) -> tuple[IntArray, FloatArray]:
    """Each row's position once for each of its copies, or a sample of those; and their weights."""
    observations = fit.model.observations
    ends = np.cumsum(observations.copies).astype(np.int64)
    if ends[-1] <= most:
        copies = np.arange(ends[-1])
    else:
        copies = np.sort(fit.settings.rng("plot rows").choice(ends[-1], most, replace=False))
    rows = np.searchsorted(ends, copies, side="right")
    return rows, (observations.weights / observations.copies)[rows]


def replicates(
    fit: Fitted, rows: IntArray, draws: IntArray, rng: np.random.Generator
) -> FloatArray:
    """Responses simulated for these rows from these draws, one data set a row."""
    observations, parameters = fit.model.observations, some_draws(fit.posterior.pooled, draws)
    distinct, which = np.unique(rows, return_inverse=True)
    eta = all_etas(cases_of(observations).take(distinct), parameters)
    return observations.family.simulate(
        rng, observations.trials[rows, None], eta[which], parameters
    ).T


def _value(function: Callable[[FloatArray], Any], y: FloatArray) -> float:
    value = np.asarray(function(y))
    if value.size != 1 or value.dtype.kind not in "biuf" or not np.isfinite(value):
        raise OptionError(
            "The statistic must give one finite number for an array of responses, but it gave "
            f"{np.array2string(value, threshold=5)}."
        )
    return float(value.item())
