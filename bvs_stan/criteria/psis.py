"""Leave-one-out importance weights for a block of observations.

Pareto smoothing tames the largest ratios. Where the largest is close to the mean, and no outlier
among them, there is nothing to tame: smoothing would change the row's ELPD by about 1e-5. Such rows
are most of any data set and keep their raw weights; the others go through ArviZ's PSIS.
"""

import math
from dataclasses import dataclass

import numpy as np

from bvs_stan.arrays import FloatArray, log_sum_exp
from bvs_stan.posterior import arviz

# A row needs smoothing if its largest ratio is this many times their mean, or SDs above it.
# Ratios with a Pareto k of 0.7 reach past 20 SDs, given enough draws.
EVEN_RATIO, EVEN_SDS = 2.0, 10.0
FEWEST_DRAWS_TO_SCREEN = 2000
# A log likelihood that varies by less than the first is constant but for rounding. Under the
# second, no weighting of the draws could move the row's ELPD by enough to matter.
ROUNDING, NEGLIGIBLE = 1e-9, 0.01


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Each row's normalised weights, log predictive density left out and left in, and Pareto k.

    `pareto_k` is NaN for a row that needed no smoothing, and -inf for a constant one.
    """

    weights: FloatArray
    elpd: FloatArray
    lpd: FloatArray
    pareto_k: FloatArray


def leave_out(
    log_lik: FloatArray, r_eff: float, smooth_all: bool = False, constant: float = ROUNDING
) -> LeftOut:
    """PSIS-LOO for a log likelihood shaped (row, draw), whose relative ESS is `r_eff`.

    A row whose log likelihood varies by less than `constant` is taken to be constant.
    """
    draws = log_lik.shape[1]
    lowest = log_lik.min(axis=1)
    ratios = np.subtract(lowest[:, None], log_lik)
    np.exp(ratios, out=ratios)
    mean = ratios.mean(axis=1)
    with np.errstate(divide="ignore", over="ignore"):
        elpd, lpd = lowest - np.log(mean), lowest + np.log((1 / ratios).mean(axis=1))
    # Measured from the largest ratio, which is 1, so that nearly equal ratios keep their digits.
    gaps = ratios - 1
    variance = np.einsum("ij,ij->i", gaps, gaps) / draws - (1 - mean) ** 2
    even = (mean > 1 / EVEN_RATIO) & ((1 - mean) ** 2 < EVEN_SDS**2 * variance) & np.isfinite(lpd)
    even &= draws >= FEWEST_DRAWS_TO_SCREEN and not smooth_all
    weights = np.multiply(ratios, 1 / (draws * mean[:, None]), out=ratios)

    pareto_k = np.full(len(log_lik), np.nan)
    for row in np.flatnonzero(~even | (variance < ROUNDING**2)):
        if np.ptp(log_lik[row]) < constant:
            pareto_k[row] = -np.inf
            continue
        log_weights, pareto_k[row] = arviz.psis(log_lik[row], r_eff)
        weights[row] = np.exp(log_weights)
        elpd[row] = log_sum_exp(log_weights + log_lik[row])
        lpd[row] = log_sum_exp(log_lik[row]) - math.log(draws)
    return LeftOut(weights, elpd, lpd, pareto_k)


def leverage(eta: FloatArray, log_lik: FloatArray) -> FloatArray:
    """The share of what is known of each row's linear predictor that comes from the row itself.

    Under a normal posterior this is the row's true Pareto k. The estimated k is lowest just when
    the draws miss the tail and the ELPD is too high, so it cannot choose the rows alone. Leverage
    is the curvature of the log likelihood over the bulk of the draws, which chance hardly moves.
    """
    z = eta - eta.mean(axis=1, keepdims=True)
    z /= np.maximum(z.std(axis=1, keepdims=True), 1e-150)
    # What a line in z leaves of its square.
    square = z**2
    square -= square.mean(axis=1, keepdims=True) + (square * z).mean(axis=1, keepdims=True) * z
    varying = log_lik - log_lik.mean(axis=1, keepdims=True)
    return -2 * (varying * square).sum(axis=1) / ((square**2).sum(axis=1) + 1e-9)


def highest_trusted_k(draws: int) -> float:
    """The Pareto k up to which this many draws give a reliable estimate (Vehtari et al. 2024)."""
    return min(1 - 1 / math.log10(draws), 0.7)
