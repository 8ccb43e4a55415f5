"""Polynomial and spline bases, as R makes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray


def learn_polynomial(x: FloatArray, degree: int, repeats: FloatArray) -> list[float]:
    """The recurrence coefficients of the polynomials orthonormal on `x`: alphas, then norms."""
    lower, current = np.zeros_like(x), np.ones_like(x)
    alphas, norms = [], [float(np.sum(repeats))]
    for k in range(degree):
        alphas.append(float(np.sum(repeats * x * current**2)) / norms[k])
        lower, current = current, (x - alphas[k]) * current - norms[k] / norms[k - 1] * lower
        norms.append(float(np.sum(repeats * current**2)))
    return alphas + norms


def polynomial(x: FloatArray, degree: int, learnt: Sequence[float]) -> FloatArray:
    """The learnt polynomials at `x`, one a column."""
    alphas, norms = learnt[:degree], learnt[degree:]
    columns = [np.zeros_like(x), np.ones_like(x)]
    for k in range(degree):
        columns.append((x - alphas[k]) * columns[-1] - norms[k] / norms[k - 1] * columns[-2])
    return np.column_stack(columns[2:]) / np.sqrt(norms[1:])


def quantiles(x: FloatArray, probs: FloatArray, repeats: FloatArray) -> FloatArray:
    """NumPy's and R's default quantiles, of `x` with each value repeated so many times."""
    order = np.argsort(x)
    ends = np.cumsum(repeats[order])
    place = probs * (ends[-1] - 1)
    low, high = (x[order[np.searchsorted(ends, f(place), "right")]] for f in (np.floor, np.ceil))
    return low + (high - low) * (place % 1)


def spline(x: FloatArray, degree: int, knots: Sequence[float]) -> FloatArray:
    """B-splines without the first, extended past the outer two `knots` as R extends them."""
    return _splines(degree, knots)(x)


def natural_spline(x: FloatArray, knots: Sequence[float]) -> FloatArray:
    """Cubic splines that are zero at the first of the `knots`, and straight past the outer two."""
    splines, ends = _splines(3, knots), [knots[0], knots[-1]]
    # The last columns of Q span the mixtures that have no curvature at either end.
    straight = np.linalg.qr(splines(ends, nu=2).T, mode="complete")[0][:, 2:]
    inside = np.clip(x, ends[0], ends[1])
    return (splines(inside) + (x - inside)[:, None] * splines(inside, nu=1)) @ straight


def _splines(degree: int, knots: Sequence[float]) -> Any:
    from scipy.interpolate import BSpline

    all_but_first = np.eye(len(knots) + degree - 1)[:, 1:]
    return BSpline(np.pad(knots, degree, mode="edge"), all_but_first, degree)
