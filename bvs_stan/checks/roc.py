"""How well scores rank events above non-events: the ROC curve and the area under it.

Ranking leave-one-out predictions against each other is biased. Leaving out an event lowers its own
prediction and leaving out a non-event raises it, so rows that should tie are ranked the wrong way
round, and a model with no predictors scores 0. Each pair of rows is therefore ranked by a posterior
that has seen neither.

That is right on average, but where a coefficient happens to be near zero, leaving out any pair
turns it against that pair. So a lead that is small beside its own posterior SD wins only part of
the pair.

References
----------
Airola, Pahikkala, Waegeman, De Baets and Salakoski (2011), Computational Statistics and Data
Analysis 55, 1828-1844. Montoya Perez, Airola, Boström, Jambor and Pahikkala (2019), Statistical
Methods in Medical Research 28, 2975-2991. DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44,
837-845.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from bvs_stan.arrays import FloatArray, distinct_rows
from bvs_stan.model.blocks import Blocks
from bvs_stan.posterior.prediction import Cases, all_etas

AUC_PROB = 0.95
RATES = ("false_positive_rate", "true_positive_rate")
# More rows are dealt into groups of this size, and the effect of leaving out is measured in each.
MOST_ROWS_PAIRED = 2000
# Linear predictors this close are equal but for rounding.
_TIED = 1e-8
_DRAWS_FOR_SD = 200


def roc_curve(score: FloatArray, events: FloatArray, others: FloatArray) -> pd.DataFrame:
    """The curve from (0, 0) to (1, 1), with a point for each distinct score."""
    place = np.unique(-score, return_inverse=True)[1]
    called = np.array([np.append(0, np.bincount(place, n).cumsum()) for n in (others, events)]).T
    return pd.DataFrame(called / called[-1], columns=RATES)


def area_under(curve: pd.DataFrame) -> float:
    """The chance that an event outranks a non-event, a tie counting as half."""
    return float(np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"]))


class WithoutEach(NamedTuple):
    """The posterior means, without each row in turn, of the coefficients and of its own eta."""

    theta: FloatArray
    eta: FloatArray


def auc_interval(
    auc: float, score: FloatArray, events: FloatArray, others: FloatArray, noise: float = 0.0
) -> tuple[float, float]:
    """From DeLong's variance, on the logit scale; NaN if no pair, or every pair, is won.

    `noise` is the share of the scores' variance that chance in these same rows has made. Through it
    each of two rows moves the other's score, so that share of the variance counts twice.
    """
    if not (0 < auc < 1 and min(events.sum(), others.sum()) > 1):
        return math.nan, math.nan
    place, variance = np.unique(score, return_inverse=True)[1], 0.0
    for own, rivals in ((events, others), (others, events)):
        tied = np.bincount(place, rivals) / rivals.sum()
        beaten = (tied.cumsum() - tied / 2)[place]
        squares = own @ (beaten - np.average(beaten, weights=own)) ** 2
        variance += squares / (own.sum() - 1) / own.sum()
    reach = ndtri((1 + AUC_PROB) / 2) * math.sqrt(variance * (1 + noise)) / (auc * (1 - auc))
    return float(expit(logit(auc) - reach)), float(expit(logit(auc) + reach))


def noise_share(cases: Cases, parameters: Blocks) -> float:
    """How far the linear predictor's pattern over the rows varies between draws, up to 1."""
    assert cases.trials is not None
    weights, eta = cases.trials / cases.trials.sum(), all_etas(cases, parameters)
    eta -= weights @ eta
    noise, whole = weights @ eta.var(axis=1), weights @ eta.mean(axis=1) ** 2
    return float(noise / max(noise, whole, _TIED**2))


def leave_pairs_out(
    cases: Cases, draws: FloatArray, without: WithoutEach
) -> tuple[float, FloatArray]:
    """The leave-pair-out AUC, and each row's standing: the share of its pairs that it wins.

    `draws` are those of the coefficients. Leaving out two rows is taken to move their mean by the
    sum of the two rows' moves. Group terms count as an offset, found without the row itself.
    """
    given, cell = cases.offset, None
    if cases.groups:
        cell = distinct_rows(*(part for one in cases.groups for part in (one.level, one.x)))[1]
        offset = without.eta - np.einsum("ij,ij->i", cases.x[:], without.theta)
        cases = replace(cases, offset=offset, groups=())
    assert cases.y is not None and cases.trials is not None
    events, others, n = cases.y, cases.trials - cases.y, len(cases)
    theta, (first, alike) = draws.mean(axis=0), cases.distinct
    deviations = draws[:: math.ceil(len(draws) / _DRAWS_FOR_SD)] - theta
    score = (cases.x[first] @ theta + cases.offset[first])[alike]
    standing = pd.Series(score).rank().to_numpy() / n
    change = pairs = 0.0
    for rows in _groups(events, others):
        x = cases.x[rows]
        margin = _margins(x, deviations)
        leads = _leads(x, cases.offset[rows], without.theta[rows] - theta / 2)
        if cell is not None:
            # Two rows of one group, left out together, share its effects.
            effects = (cases.offset - given)[rows]
            leads -= (cell[rows, None] == cell[rows]) * (effects[:, None] - effects)
        gained = _won(leads, margin)
        gained -= _won(score[rows, None] - score[rows], margin)
        standing[rows] += gained.mean(axis=1) / 2
        change += events[rows] @ gained @ others[rows] / 2
        pairs += events[rows].sum() * others[rows].sum()
    auc = area_under(roc_curve(score, events, others)) + change / pairs
    # No model can tell apart rows with the same predictors.
    return float(np.clip(auc, 0, 1)), (np.bincount(alike, standing) / np.bincount(alike))[alike]


def _groups(events: FloatArray, others: FloatArray) -> list[np.ndarray]:
    """The rows, dealt at random but with a like share of events in each group."""
    count = math.ceil(len(events) / MOST_ROWS_PAIRED)
    order = np.lexsort((np.random.default_rng(0).random(len(events)), others > 0, events > 0))
    return [order[start::count] for start in range(count)]


def _leads(x: FloatArray, offset: FloatArray, halves: FloatArray) -> FloatArray:
    """How far row i leads row j under the coefficients `halves[i] + halves[j]`."""
    eta = x @ halves.T
    eta += (eta.diagonal() + offset)[:, None]
    return eta - eta.T


def _margins(x: FloatArray, deviations: FloatArray) -> FloatArray:
    """The lead that wins each pair outright: its posterior SD, over the root of the slopes' number.

    Many slopes are seldom all near zero, and need the whole correction for overfitting.
    """
    slopes = max(1, int(np.count_nonzero(np.ptp(x, axis=0))))
    root = np.asarray(np.linalg.qr(deviations, mode="r"))
    spread = x @ root.T / math.sqrt(len(deviations) * slopes)
    own, one = (spread**2).sum(axis=1), np.ones(len(x))
    # Every squared distance between two rows of `spread`, as one product.
    squares = np.column_stack([own, one, spread]) @ np.column_stack([one, own, -2 * spread]).T
    return np.sqrt(np.maximum(squares, _TIED**2, out=squares), out=squares)


def _won(lead: FloatArray, margin: FloatArray) -> FloatArray:
    """From -1 for a pair that is lost outright, to 1 for one that is won. `lead` is overwritten."""
    lead /= margin
    return np.clip(lead, -1, 1, out=lead)
