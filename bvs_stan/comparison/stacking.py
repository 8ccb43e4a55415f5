"""Stacking: the mixture of models that best predicts left-out rows.

References
----------
Yao, Vehtari, Simpson and Gelman (2018), Bayesian Analysis 13, 917-1007.
"""

import numpy as np

from bvs_stan.arrays import FloatArray


def stacking_weights(totals: FloatArray, copies: FloatArray) -> FloatArray:
    """The weights, from the log predictive density of each row's copies, shaped (row, model)."""
    from scipy.optimize import minimize

    # Each row's best model has density 1, so that no row underflows however badly all fit it.
    pointwise = totals / copies[:, None]
    density = np.exp(pointwise - pointwise.max(axis=1, keepdims=True))
    rows, count = copies.sum(), density.shape[1]

    # With the sum of the weights as a penalty, the minimum lies on the simplex by itself.
    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        mixture = density @ weights
        return rows * weights.sum() - copies @ np.log(mixture), rows - (copies / mixture) @ density

    start, bounds = np.full(count, 1 / count), [(1e-12, None)] * count
    best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-9}).x
    return np.asarray(best / best.sum())
