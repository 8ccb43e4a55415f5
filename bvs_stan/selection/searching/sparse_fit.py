"""A few columns that fit a response well, found from all the columns at once.

Many terms of like size are each other's noise, so among more columns than rows no one of them may
be able to enter alone. This is a guess at a start, and has no part in any model's weight.

References
----------
Wipf and Nagarajan (2008), "A new view of automatic relevance determination", NIPS 20.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln

from bvs_stan.arrays import IntArray, Singles

# Screening leaves this share of a column for each observation.
SCREENED_SHARE = 1 / 3
# It costs as much as so many fits of all the columns: the most that this much work pays for.
FEWEST_PASSES, MOST_PASSES, SCREENING_WORK = 3, 10, 1e10
# The share of the response's variance that screening takes for noise.
NOISE = 0.05
# Keeps twins apart.
RIDGE = 1e-5


def sparse_fit(columns: Singles, response: Singles, count: float) -> IntArray:
    """Places among these columns, which have length one, for `count` observations."""
    kept = _screened(columns, response, max(int(SCREENED_SHARE * count), 1))
    order, unexplained = _eliminated(columns[kept], response)
    sizes = np.arange(len(kept) + 1)
    # Twice the log prior of a model, if all sizes are equally likely. A coefficient is charged
    # half of what BIC asks, as a chain prunes a start more easily than it completes one.
    prior = 2 * betaln(sizes + 1, len(columns) - sizes + 1) - sizes * np.log(count) / 2
    return kept[order[: np.argmax(prior - count * np.log(unexplained))]]


def _screened(columns: Singles, response: Singles, size: int) -> IntArray:
    """Ridge regressions, each of which learns every column's variance and drops the least used."""
    width, rows = columns.shape
    passes = min(max(SCREENING_WORK / (width * rows**2), FEWEST_PASSES), MOST_PASSES)
    kept, variances = np.arange(width), np.full(width, size / SCREENED_SHARE / width, np.float32)
    while len(kept) > size:
        scaled = columns[kept] * np.sqrt(variances)[:, None]
        root = np.linalg.cholesky((scaled.T @ scaled).astype(float) + NOISE * np.eye(rows))
        whitening = solve_triangular(root, np.eye(rows), lower=True).astype(np.float32)
        whitened, target = scaled @ whitening.T, whitening @ response
        information = np.einsum("ij,ij->i", whitened, whitened)
        # The size of each column's z statistic.
        gains = np.abs(whitened @ target) / np.sqrt(information * np.mean(target**2) + 1e-30)
        best = np.argsort(-information * gains, kind="stable")
        best = best[: max(int(len(kept) * (1 - 1 / passes)), size)]
        kept, variances = kept[best], (variances * gains)[best]
        # Their scale is held, so that single precision does not swamp the noise.
        variances *= size / SCREENED_SHARE / (variances.sum() or 1)
    return kept


def _eliminated(columns: Singles, response: Singles) -> tuple[IntArray, np.ndarray]:
    """The columns, from the last that backward steps drop; the share of squares left, by size."""
    own, target = columns.astype(float), response.astype(float)
    target /= np.linalg.norm(target) or 1
    covariance = np.linalg.inv(own @ own.T + RIDGE * np.eye(len(own)))
    slopes = covariance @ (own @ target)
    left, dropped = [max(1 - slopes @ own @ target, RIDGE)], []
    remaining = np.arange(len(own))
    while len(remaining):
        losses = slopes[remaining] ** 2 / covariance[remaining, remaining]
        worst = remaining[losses.argmin()]
        along = covariance[worst] / covariance[worst, worst]
        slopes, covariance = (
            slopes - slopes[worst] * along,
            covariance - np.outer(along, covariance[worst]),
        )
        remaining = remaining[remaining != worst]
        left.append(left[-1] + losses.min())
        dropped.append(worst)
    return np.array(dropped[::-1]), np.array(left[::-1])
