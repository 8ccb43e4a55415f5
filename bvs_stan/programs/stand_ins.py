"""Columns that can stand in for one another, such as twins, or a total and its parts.

The slopes of such a set can slide along a line and leave the fit almost as it is. The horseshoe has
a mode wherever one of them passes zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bvs_stan.arrays import FloatArray, IntArray

# A slope's effect is its size in the standard errors that it would have alone.
_SURE_EFFECT, _LARGE_EFFECT, _SLIGHT_EFFECT = 15.0, 4.0, 1.0
# A sampler takes a slope to zero and back by itself, unless it is sure, and this many times tau.
_FAR_FROM_ZERO = 10.0
# A stand-in misses at most this share of the effect that it replaces.
_LARGEST_MISS = 0.15
# A mode is worth offering unless a rough log density puts it this far below the draw.
_FAR_BELOW = 20.0


class Line(NamedTuple):
    """The slopes of `columns` move along `direction`. Those at the places `zeros` have modes."""

    columns: IntArray
    direction: FloatArray
    zeros: IntArray


def lines_through(
    b: FloatArray, tau: float, root: FloatArray, response: FloatArray
) -> Iterator[Line]:
    """The lines from one draw to other modes.

    The log likelihood is about minus half the square of `response - root @ b`.
    """
    norms = np.linalg.norm(root, axis=0)
    effects, misfit = np.abs(b) * norms, response - root @ b
    stuck = (effects > _SURE_EFFECT) & (np.abs(b) > _FAR_FROM_ZERO * tau)
    if not stuck.any():
        return

    def prior_cost(columns: IntArray, slopes: FloatArray) -> FloatArray:
        return np.log1p((slopes**2 + tau**2) * norms[columns] ** 2)

    for basis, shares in _regressions(root, effects):
        missed = root - root[:, basis] @ shares
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = b[basis, None] / shares
            miss = np.abs(steps) * np.linalg.norm(missed, axis=0) / effects[basis, None]
        near = (miss < _LARGEST_MISS) & stuck[basis, None]
        for column in np.flatnonzero(near.any(axis=0)):
            columns, direction = np.append(basis, column), np.append(-shares[:, column], 1)
            step = steps[near[:, column], column]
            moved = b[columns] + np.outer(step, direction)
            cost = (prior_cost(columns, moved) - prior_cost(columns, b[columns])).sum(axis=1)
            change = np.outer(step, missed[:, column])
            likely = cost + np.vecdot(change, change / 2 - misfit) < _FAR_BELOW
            if likely.any():
                zero = np.append(near[:, column], True)
                zero[np.flatnonzero(zero)[:-1]] = likely
                reach = np.abs(step[likely]).max() * np.abs(direction) * norms[columns]
                kept = zero | (reach > _SLIGHT_EFFECT)
                yield Line(columns[kept], direction[kept], np.flatnonzero(zero[kept]))


def _regressions(root: FloatArray, effects: FloatArray) -> Iterator[tuple[IntArray, FloatArray]]:
    """Each column as shares of a basis of other columns, which are taken by their effects.

    The first basis has only large effects. The second has all, for when several must come in
    together. Wide data has no second, since there any column is a combination of the others.
    """
    least = min(_LARGEST_MISS, _SURE_EFFECT / effects.max()) * np.linalg.norm(root, axis=0)
    rest, chosen, rows = root.copy(), [], []
    for column in np.argsort(-effects):
        if (length := np.linalg.norm(rest[:, column])) > least[column]:
            axis = rest[:, column] / length
            chosen.append(column)
            rows.append(axis @ rest)
            rest -= np.outer(axis, rows[-1])
    basis, parts = np.array(chosen), np.array(rows)
    triangle = parts[:, basis]
    # A column of the basis is then explained by those before it, and not by itself.
    parts[:, basis] = np.triu(triangle, 1)
    large, tall = np.sum(effects[basis] > _LARGE_EFFECT), len(root) > len(effects)
    for size in np.unique([large, len(basis) if tall else large]):
        yield basis[:size], solve_triangular(triangle[:size, :size], parts[:size])
