"""Starts for the modes that, under heavy tails, fit the bulk of the rows and leave out the rest."""

import numpy as np

from bvs_stan.arrays import FloatArray, weighted_median

# The log of nu's excess over 1.
_HEAVY_TAILS = -2.0
_STEPS = 12
# So many rows, and so many more for each column, are enough for a start.
_ROWS, _ROWS_A_COLUMN = 1000, 10
# A fit is worth a search if it leaves under this share of the known one's median residual.
_CLOSER = 2 / 3


def logs_of_the_bulk(residuals: FloatArray, weights: FloatArray, count: int) -> FloatArray:
    """Those of so many auxiliaries: a sigma that suits half of the rows, and very heavy tails."""
    return np.array([np.log(_typical(residuals, weights)), *[_HEAVY_TAILS] * (count - 1)])


def closer_fit(
    x: FloatArray, y: FloatArray, weights: FloatArray, known: FloatArray
) -> FloatArray | None:
    """Coefficients that fit half of the rows much better than the `known` residuals say, or None.

    Far rows can lie on either side, so one search starts from each quartile of the response.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > (most := _ROWS + _ROWS_A_COLUMN * x.shape[1]):
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    x, y, weights = x[rows], y[rows], weights[rows]
    quartiles = np.quantile(y, [0.25, 0.75], weights=weights, method="inverted_cdf")
    fits = [_concentrated(x, y, weights, y - start) for start in quartiles]
    sizes = [_typical(y - x @ theta, weights) for theta in fits]
    return fits[np.argmin(sizes)] if min(sizes) < _CLOSER * _typical(known[rows], weights) else None


def _concentrated(
    x: FloatArray, y: FloatArray, weights: FloatArray, residuals: FloatArray
) -> FloatArray:
    """Least squares, reweighted as Geman and McClure do, on the scale of the median residual."""
    for _ in range(_STEPS):
        weighted = x.T * (weights / (1 + (residuals / _typical(residuals, weights)) ** 2) ** 2)
        gram = weighted @ x
        ridge = 1e-10 * gram.diagonal() + (gram.diagonal() == 0)
        theta = np.linalg.solve(gram + np.diag(ridge), weighted @ y)
        residuals = y - x @ theta
    return np.asarray(theta, float)


def _typical(residuals: FloatArray, weights: FloatArray) -> float:
    return weighted_median(np.abs(residuals), weights) or float(np.abs(residuals).mean()) or 1.0
