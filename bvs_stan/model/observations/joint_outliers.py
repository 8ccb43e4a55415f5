"""Rows that are wild only in a combination of variables, which clipping each one cannot see.

Two measurements may agree to a thousandth in every row but one, where a single one was mistyped.
That row alone would then set the variance of their difference, and so its prior.
"""

import numpy as np

from bvs_stan.arrays import FloatArray, blocks

# Normal rows lie about the root of their width from the centre, and never this many SDs further.
_BEYOND = 5.0
# Each round sets aside the far rows that the last round's still hid.
_ROUNDS = 3
# A direction with less than this share of a variable's variance holds only rounding.
_ROUNDING = 1e-13


def tamed_frequency(x: FloatArray, frequency: FloatArray) -> FloatArray:
    """Frequencies at which no row varies more, in any direction, than the ordinary rows together.

    The same array is returned if none does.
    """
    if x.shape[1] < 2:
        return frequency
    ordinary, squares = frequency, _squared_distances(x, frequency)
    for _ in range(_ROUNDS):
        far = (squares > (np.sqrt(x.shape[1]) + _BEYOND) ** 2) & (ordinary > 0)
        if not far.any():
            break
        ordinary = ordinary * ~far
        squares = _squared_distances(x, ordinary)
    excess = squares * (ordinary == 0) / ordinary.sum()
    return frequency / np.maximum(excess, 1) if excess.max() > 1 else frequency


def _squared_distances(x: FloatArray, frequency: FloatArray) -> FloatArray:
    """Mahalanobis's, in the directions in which the rows of some frequency vary."""
    share, parts = frequency / frequency.sum(), [*blocks(*x.shape)]
    mean, covariance = share @ x, np.zeros((x.shape[1],) * 2)
    for rows in parts:
        weighted = (x[rows] - mean) * np.sqrt(share[rows, None])
        covariance += weighted.T @ weighted
    sd = np.sqrt(np.diag(covariance))
    sd[sd <= _ROUNDING * np.abs(mean)] = np.inf
    variances, axes = np.linalg.eigh(covariance / np.outer(sd, sd))
    seen = variances > _ROUNDING * len(sd)
    whitening = axes[:, seen] / np.sqrt(variances[seen]) / sd[:, None]
    return np.concatenate([np.square((x[rows] - mean) @ whitening).sum(axis=1) for rows in parts])
