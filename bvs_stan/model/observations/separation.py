"""Directions in which the likelihood does not bound the coefficients: aliasing and separation."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from bvs_stan.arrays import FloatArray, IntArray, tall_blocks, triangular_factor
from bvs_stan.model.families import Family, Reduced
from bvs_stan.newton import Step, cautious_step, maximise

# A Newton step that moves no linear predictor this far rules separation out.
BOUNDED_MOVE = 0.5

_RANK_TOLERANCE = 1e-9


def aliased_columns(x: FloatArray) -> IntArray:
    """Columns that are linear combinations of the rest; without them `x` has full rank."""
    kept, _ = independent_columns(x)
    return np.setdiff1d(np.arange(x.shape[1]), kept)


def independent_columns(x: FloatArray) -> tuple[IntArray, FloatArray]:
    """A largest set of linearly independent columns, and their triangular factor."""
    if not x.size:
        return np.arange(0), np.zeros((0, 0))
    factor = triangular_factor(x[rows] for rows in tall_blocks(*x.shape))
    norms = np.linalg.norm(factor, axis=0)
    # The slight tilt keeps the earlier of two equal columns, so that the later one is named.
    units = np.where(norms > 0, norms, 1) * (1 + 1e-9 * np.arange(len(norms)))
    pivoted, order = qr(factor / units, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(pivoted)) > _RANK_TOLERANCE).sum())
    kept = order[:rank].astype(np.int64)
    return kept, pivoted[:rank, :rank] * units[kept]


def unbounded_step(x: FloatArray, score: FloatArray, weight: FloatArray) -> Step:
    """Newton's step on orthonormal columns, along which the likelihood may be all but flat."""
    curvature, root = np.zeros((x.shape[1], x.shape[1])), np.sqrt(weight)[:, None]
    for rows in tall_blocks(*x.shape):
        scaled = x[rows] * root[rows]
        curvature += scaled.T @ scaled
    return cautious_step(score @ x, curvature, np.inf, 1e-15 * curvature.trace() + 1e-100)


def separating_columns(family: Family, data: Reduced, columns: IntArray) -> IntArray:
    """Those of `columns` along which the likelihood rises for ever, the most involved first.

    Newton's method settles the question either way. If a step moves no row's linear predictor by
    as much as 1, the scores after it solve the likelihood equations with their signs unchanged,
    which rules separation out (Stiemke's lemma). If a step moves every row towards its open side
    or not at all, it is a separating direction.
    """
    rows = data.weights > 0
    return columns[
        _separating(family, data.x[np.ix_(rows, columns)], data.y[rows], data.weights[rows])
    ]


def completely_separated(family: Family, data: Reduced) -> bool:
    """Whether some direction raises every row's likelihood at once."""
    from scipy.optimize import linprog

    rows = data.weights > 0
    if not (side := family.open_side(data.y[rows])).all():
        return False
    signed = side[:, None] * np.linalg.qr(data.x[rows])[0]
    return linprog(np.zeros(signed.shape[1]), -signed, -np.abs(side), bounds=(None, None)).success


def _separating(family: Family, x: FloatArray, y: FloatArray, weights: FloatArray) -> IntArray:
    side = family.open_side(y)
    if not side.any() or not x.any():
        return np.arange(0)
    # Rows that are open on neither side, as are counts above zero, often bound every direction.
    if len(independent_columns(x[side == 0])[0]) == x.shape[1]:
        return np.arange(0)
    kept, factor = independent_columns(x)
    inverse = solve_triangular(factor, np.eye(len(kept)))
    basis = x[:, kept] @ inverse

    def height(point: FloatArray) -> float:
        return float(family.log_kernel(y, weights, basis @ point, family.nominal).sum())

    def step_at(point: FloatArray) -> Step:
        """With a length of zero, which ends the search, once it settles the question."""
        derivatives = family.score_and_curvature(y, weights, basis @ point, family.nominal)
        step = unbounded_step(basis, *derivatives)
        size = np.abs(move := basis @ step.move).max()
        against = np.where(side == 0, np.abs(move), -side * move).max()
        return step._replace(length=0.0) if size < BOUNDED_MOVE or against < 1e-7 * size else step

    step = maximise(height, step_at, np.zeros(len(kept)), settled=0.0).step.move
    if (size := np.abs(move := basis @ step).max()) < BOUNDED_MOVE:
        return np.arange(0)
    # Beside one enormous x, the other rows only seem to stand still. If they bound every
    # direction, they decide.
    still = np.abs(move) < 1e-4 * size
    if len(independent_columns(x[still])[0]) == len(kept):
        return _separating(family, x[still], y[still], weights[still])
    share = np.abs(inverse @ step) * np.linalg.norm(factor, axis=0)
    order = np.argsort(-share)
    return kept[order[share[order] > 1e-3 * share.max()]]
