"""Columns that can stand in for one another, such as twins, or a total and its parts.

The slopes of such a set can slide along a line and leave the fit almost as it is. The horseshoe has
a mode wherever one of them passes zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bvs_stan.arrays import BoolArray, FloatArray, IntArray

# A slope's effect is its size in the standard errors that it would have alone.
_SURE_EFFECT, _LARGE_EFFECT, _SLIGHT_EFFECT = 15.0, 4.0, 1.0
# A sampler takes a slope to zero and back by itself, unless it is sure, and this many times tau.
_FAR_FROM_ZERO = 10.0
# A stand-in misses at most this share of the effect that it replaces.
_LARGEST_MISS = 0.15
# A mode is worth offering unless a rough log density puts it this far below the draw.
_FAR_BELOW = 20.0
# In wide data, at most so many columns are sought that stand in for one together.
_MOST_STEPS = 8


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

    for basis, shares in _regressions(root, effects, stuck):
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


def _regressions(
    root: FloatArray, effects: FloatArray, stuck: BoolArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Each column as shares of a basis of other columns, which are taken by their effects.

    The first basis has only large effects. The second has all, for when several must come in
    together. In wide data those would explain any column, so it adds only a few that were sought.
    """
    least = min(_LARGEST_MISS, _SURE_EFFECT / effects.max()) * np.linalg.norm(root, axis=0)
    order = np.argsort(-effects)
    large, shares = _in_basis(root, order[effects[order] > _LARGE_EFFECT], least)
    yield large, shares
    if len(root) <= len(effects):
        sought = (_together(root, large, column, least) for column in large[stuck[large]])
        order = np.concatenate([large, *sought])
    basis, shares = _in_basis(root, order, least)
    if len(basis) > len(large):
        yield basis, shares


def _in_basis(root: FloatArray, order: IntArray, least: FloatArray) -> tuple[IntArray, FloatArray]:
    """Those of these columns that add a length above `least`, and every column's shares of them."""
    rest, chosen, rows = root.copy(), [], []
    for column in order:
        if (length := np.linalg.norm(rest[:, column])) > least[column]:
            axis = rest[:, column] / length
            chosen.append(column)
            rows.append(axis @ rest)
            rest -= np.outer(axis, rows[-1])
    basis, parts = np.array(chosen), np.array(rows)
    triangle = parts[:, basis]
    # A column of the basis is then explained by those before it, and not by itself.
    parts[:, basis] = np.triu(triangle, 1)
    return basis, solve_triangular(triangle, parts)


def _together(root: FloatArray, large: IntArray, column: int, least: FloatArray) -> IntArray:
    """Columns that explain this one with the other large ones, if a few forward steps find any."""
    members, squares = large[large != column], np.einsum("ij,ij->j", root, root)
    for added in range(_MOST_STEPS + 1):
        axes = np.linalg.qr(root[:, members])[0]
        parts = axes.T @ root
        missed, left = root[:, column] - axes @ parts[:, column], squares - (parts**2).sum(axis=0)
        if np.linalg.norm(missed) < least[column]:
            return members[len(members) - added :]
        gains = (missed @ root) ** 2 / np.where(left > least**2, left, np.inf)
        gains[column] = -1
        members = np.append(members, gains.argmax())
    return members[:0]
