"""Moments, quantiles and intervals of draws."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import number, one_of
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.posterior.posterior import Posterior

# An interval from fewer draws than this would be noise.
FEWEST_INCLUDED_DRAWS = 200


def moments_and_quantiles(posterior: Posterior, probs: dict[str, float]) -> pd.DataFrame:
    """Each parameter's `mean` and `sd`, and a column for each of the named probabilities."""
    pooled = posterior.parameters().reshape(posterior.size, -1)
    quantiles = np.quantile(pooled, list(probs.values()), axis=0)
    moments = {"mean": pooled.mean(axis=0), "sd": pooled.std(axis=0, ddof=1)}
    return pd.DataFrame(moments | dict(zip(probs, quantiles, strict=True)), posterior.labels)


def interval_ends(pooled: FloatArray, prob: float, kind: str) -> FloatArray:
    """The central or highest-density interval of each column of draws, one a row."""
    prob = number("prob", prob, 0, 1)
    if one_of("kind", kind, ("central", "hpd")) == "central":
        return np.quantile(pooled, [(1 - prob) / 2, (1 + prob) / 2], axis=0).T
    # The same as ArviZ's, whose import alone takes longer than most fits.
    ordered, span = np.sort(pooled, axis=0), int(prob * len(pooled))
    shortest = (ordered[span:] - ordered[: len(pooled) - span]).argmin(axis=0)
    return np.take_along_axis(ordered.T, shortest[:, None] + [0, span], axis=1)


def central_ends(draws: FloatArray, prob: float, whole: bool = False) -> FloatArray:
    """As `np.quantile` for each row, reordering it. NumPy's selection is only fast for one rank.

    With `whole`, each end is the outer of the two draws that it lies between.
    """
    position = (1 - prob) / 2 * (draws.shape[1] - 1)
    rank, share = int(position) + 1, 0 if whole else position % 1
    draws.partition(rank, axis=1)
    low, next_low = draws[:, :rank].max(axis=1), draws[:, rank].copy()
    draws.partition(-1 - rank, axis=1)
    high, next_high = draws[:, -rank:].min(axis=1), draws[:, -1 - rank]
    return np.column_stack([low + share * (next_low - low), high + share * (next_high - high)])


def medians_and_ends(pooled: FloatArray, included: BoolArray, prob: float, kind: str) -> FloatArray:
    """Each column's median and interval over its included draws; NaN if those are too few."""
    found = np.full((pooled.shape[1], 3), np.nan)
    for j in np.flatnonzero(included.sum(axis=0) >= min(FEWEST_INCLUDED_DRAWS, len(pooled))):
        column = pooled[included[:, j], j]
        found[j] = np.median(column), *interval_ends(column[:, None], prob, kind)[0]
    return found
