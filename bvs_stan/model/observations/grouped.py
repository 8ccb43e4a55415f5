"""Observations with group terms: whether they can inform them, and their fewest rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bvs_stan.arrays import CentredRows, FloatArray, IntArray, distinct_rows, weighted_factor
from bvs_stan.errors import DataError
from bvs_stan.formula import Design, GroupRows
from bvs_stan.model.families import Family, Reduced
from bvs_stan.model.groups import spans

# A column that keeps less than this share of its length within a cell is only rounding there.
_ROUNDING = 1e-13


def check_replicated(design: Design, family: Family) -> None:
    """Refuse varying intercepts that nothing could tell from the residuals.

    A weighted row's copies are no help: they agree exactly, and would drive sigma to zero.
    """
    yes_or_no = family.has_events and (design.frequency <= 1).all()
    for one in design.coding.groups if "sigma" in family.nominal or yes_or_no else ():
        if "1" in one.labels and len(one.levels) >= len(design.x):
            raise DataError(
                f"{one.name} has a different level in every row, so in a {family.name} model its "
                f"effects cannot be told from the residuals. Leave out {one.describe()}, or group "
                "by a column whose values repeat."
            )


def reduce_grouped(
    family: Family,
    x: CentredRows,
    groups: Sequence[GroupRows],
    y: FloatArray,
    weights: FloatArray,
    offset: FloatArray,
    constant: float,
) -> Reduced:
    """As `Family.reduce`, but rows of different groups are never merged."""
    if family.linear:
        return _rotated(x, groups, y - offset, weights, constant)
    # Passed as further predictors, the levels and their columns keep the rows apart.
    extra = np.column_stack([part for one in groups for part in (one.level, one.x)])
    wider = CentredRows(
        np.hstack([x.raw, extra]), np.pad(x.centre, (0, extra.shape[1])), x.intercept
    )
    reduced = family.reduce(wider, y, weights, offset, constant)
    own, *parts = (reduced.x[:, at] for at in spans([x.width, *(1 + g.width for g in groups)]))
    kept = (
        replace(one, level=part[:, 0].astype(np.int64), x=part[:, 1:])
        for one, part in zip(groups, parts, strict=True)
    )
    return replace(reduced, x=np.ascontiguousarray(own), groups=tuple(kept))


def _rotated(
    x: CentredRows, groups: Sequence[GroupRows], y: FloatArray, weights: FloatArray, constant: float
) -> Reduced:
    """Gaussian rows, rotated within each cell of levels so that few of them bear on the effects.

    With varying intercepts those are the cells' means. The rest reduce to one triangular factor.
    """
    first, cell = distinct_rows(*(one.level.astype(float) for one in groups))
    # Rotating the centred response keeps the residuals' digits when its mean is huge.
    origin = y.mean() if x.intercept else 0.0
    rest = np.vstack([*(one.x.T for one in groups), x[:].T, y - origin]) * np.sqrt(weights)
    width = sum(one.width for one in groups)
    between, cells = _project_out(rest, width, cell, len(first))
    within = np.zeros((x.width + 1, len(rest)))
    factor = weighted_factor(rest[width:].T, np.ones(len(y)))
    within[: len(factor), width:] = factor
    table = np.vstack([between, within[:-1]])
    leaders = np.pad(first[cells], (0, x.width))
    rotated = (
        replace(one, level=one.level[leaders], x=table[:, columns])
        for one, columns in zip(groups, spans([one.width for one in groups]), strict=True)
    )
    size = len(table)
    return Reduced(
        table[:, width:-1],
        table[:, -1] + (origin * table[:, width] if x.intercept else 0),
        np.ones(size),
        np.zeros(size),
        constant,
        float(weights.sum()) - size,
        float(within[-1, -1] ** 2),
        tuple(rotated),
    )


def _project_out(
    columns: FloatArray, leading: int, cell: IntArray, cells: int
) -> tuple[FloatArray, IntArray]:
    """Gram-Schmidt in every cell at once, in place. Gives the rows taken out, and their cells."""
    lengths = [np.sqrt(np.bincount(cell, column**2, cells)) for column in columns[:leading]]
    taken, owners = [], []
    for k, whole in enumerate(lengths):
        length = np.sqrt(np.bincount(cell, columns[k] ** 2, cells))
        live = length > _ROUNDING * whole
        axis = columns[k] / np.where(live, length, np.inf)[cell]
        shares = np.zeros((cells, len(columns)))
        for j in range(k, len(columns)):
            # A second pass removes what rounding left of a large first share.
            for _ in range(2):
                share = np.bincount(cell, axis * columns[j], cells)
                columns[j] -= axis * share[cell]
                shares[:, j] += share
        taken.append(shares[live])
        owners.append(np.flatnonzero(live))
    return np.vstack(taken), np.concatenate(owners)
