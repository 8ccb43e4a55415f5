"""Intervals for a new response at narrow rows, from its distribution and not by simulation.

In a fit of many rows, what is unknown of the parameters adds little to a response's own noise. The
grid's few points then give the chance of each response, and rows that are alike share an answer.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, distinct_rows
from bvs_stan.errors import UnavailableError
from bvs_stan.model.blocks import mean_draw
from bvs_stan.model.families import Family
from bvs_stan.posterior.narrow_rows import REACH, StandardDraws, is_large
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.prediction import Cases

# The variance of a response's noise may differ by this factor over the auxiliaries' grid.
MOST_UNEVEN = 2.0
# A row's mean and SD are rounded to at most this share of its noise. Simulating 4000 responses has
# an error of 1/30.
_GRAIN = 1 / 128
# A continuous end is found to this share of sigma.
_TICK = 2.0**-16
# The binary digits of a double, past which whole numbers cannot be searched.
_DIGITS = 53


def response_ends(fit: Fitted, cases: Cases, trials: FloatArray, prob: float) -> FloatArray:
    """The ends of each row's central interval; NaN for a row that must be simulated."""
    family, ends = fit.model.family, np.full((len(cases), 2), np.nan)
    suited = is_large(fit) and (family.discrete or family.has_sigma)
    draws = StandardDraws.of(fit, fit.model.observations.n, family.auxiliaries) if suited else None
    if draws is None:
        return ends
    mean, sd, reach = np.full((3, len(cases)), np.nan)
    for narrow in draws.narrow(cases, np.arange(len(cases))):
        mean[narrow.places], sd[narrow.places] = narrow.mean, narrow.sd
        reach[narrow.places] = narrow.reach
    information = trials * family.information(mean, mean_draw(fit.posterior.pooled))
    rows = np.flatnonzero((trials > 0) & (reach * np.sqrt(information) < REACH))
    mean, sd, trials, information = mean[rows], sd[rows], trials[rows], information[rows]
    # An error that is added to the mean is the same wherever that is.
    shift = mean * family.has_sigma
    grain = _GRAIN / 2 ** np.ceil(np.log2(np.maximum(information, draws.unit**-2)) / 2)
    mean, sd = (np.round(values / grain) * grain for values in (mean - shift, sd))
    first, kind = distinct_rows(mean, sd, trials)
    # A family need not have a `cdf`.
    with suppress(UnavailableError):
        found = _ends(family, draws, mean[first], sd[first], trials[first], prob)
        ends[rows] = shift[:, None] + found[kind]
    return ends


def _ends(
    family: Family,
    draws: StandardDraws,
    mean: FloatArray,
    sd: FloatArray,
    trials: FloatArray,
    prob: float,
) -> FloatArray:
    """For linear predictors with these means and SDs; NaN where the grid is too coarse."""
    # So slight an uncertainty leaves no trace of its correlation with the auxiliaries.
    loadings = np.pad(sd[:, None], ((0, 0), (len(draws.auxiliaries), 0)))
    eta, aux = draws.on_grid(mean, loadings)
    information = trials[:, None] * family.information(mean[:, None], aux)
    least, most = information.min(axis=1), information.max(axis=1)
    tick = 1 if family.discrete else _TICK * draws.unit
    centre = np.round(trials * family.mean(mean) / tick)
    kept = np.flatnonzero(most <= MOST_UNEVEN * least)

    def below(ticks: FloatArray, which: IntArray) -> FloatArray:
        rows = kept[which]
        chances = family.cdf(tick * ticks[:, None], trials[rows, None], eta[rows], aux)
        return chances @ draws.grid[1]

    ends = np.full((len(mean), 2), np.nan)
    for side, chance in enumerate([(1 - prob) / 2, (1 + prob) / 2]):
        ends[kept, side] = tick * _first_reaching(below, chance, centre[kept])
    return np.where(np.isnan(ends.sum(axis=1, keepdims=True)), np.nan, ends)


def _first_reaching(
    rising: Callable[[FloatArray, IntArray], FloatArray], level: float, starts: FloatArray
) -> FloatArray:
    """The least whole number at which each of some rising functions reaches the level, or NaN.

    Steps from the start double until they pass it, and the gap is then halved.
    """
    low, high = np.full((2, len(starts)), [[-np.inf], [np.inf]])
    tried, which = starts, np.arange(len(starts))
    for step in 2.0 ** np.arange(2 * _DIGITS):
        reached = rising(tried, which) >= level
        high[which[reached]], low[which[~reached]] = tried[reached], tried[~reached]
        which = which[high[which] - low[which] > 1]
        if not len(which):
            break
        under, over = low[which], high[which]
        halfway = np.floor((under + over) / 2)
        tried = np.select([np.isinf(under), np.isinf(over)], [over - step, under + step], halfway)
    return np.where(high - low == 1, high, np.nan)
