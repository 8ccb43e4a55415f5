"""Data that Student's t cannot fit, because most of its rows have no error at all.

As sigma shrinks, each exact row beyond the coefficients' number gains a power of it, and every
other row loses only nu powers. With enough exact rows, the posterior has no finite mass.
"""

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError
from bvs_stan.model.families import LogScale, Reduced
from bvs_stan.model.families.reduced import EXACT_FIT
from bvs_stan.model.families.student_t import StudentT

# The search ends at a step that leaves this share of the misfit.
_STALLED = 0.9


class ExactRowsError(DataError):
    """`theta` holds coefficients that fit those rows."""

    theta: FloatArray


def refuse_exact_rows(scale: LogScale, data: Reduced, theta: FloatArray | None = None) -> None:
    """Seek them by least squares on the rows that are fitted best, from `theta` or all the rows."""
    if (most := _most_exact(scale, data, data.x.shape[1])) >= data.weights.sum():
        return
    y, rows, before = data.y - data.offset, np.flatnonzero(data.weights), np.inf
    theta = _least_squares(data.x, y, rows) if theta is None else theta
    while True:
        residual = np.where(data.weights > 0, y - data.x @ theta, np.inf)
        order = np.argsort(np.abs(residual))
        rows = order[: 1 + data.weights[order].cumsum().searchsorted(most, "right")]
        misfit = float(np.linalg.norm(residual[rows]))
        if misfit <= EXACT_FIT * np.linalg.norm(data.y[rows]):
            error = ExactRowsError(
                "The predictors give the response exactly in most rows, so Student's t would take "
                "sigma for 0. If they include its parts or a copy of it, leave those out. "
                "Otherwise use another family."
            )
            error.theta = theta
            raise error
        if not misfit < _STALLED * before:
            return
        theta, before = theta + _least_squares(data.x, residual, rows), misfit


def refuse_tied_groups(scale: LogScale, data: Reduced) -> None:
    """A varying intercept can fit each group's commonest response, as it would for ratings."""
    for one in data.groups:
        if not (one.x == 1).all(axis=0).any():
            continue
        cells = np.column_stack([one.level, data.y - data.offset])
        cells, cell = np.unique(cells, axis=0, return_inverse=True)
        commonest = np.zeros(one.count)
        np.maximum.at(commonest, cells[:, 0].astype(int), np.bincount(cell, data.weights))
        if commonest.sum() > _most_exact(scale, data, int(np.count_nonzero(commonest))):
            raise DataError(
                "Most rows have the commonest response of their group, so Student's t would take "
                "sigma for 0. Use family='gaussian'."
            )


def _most_exact(scale: LogScale, data: Reduced, coefficients: int) -> float:
    """How many rows so many coefficients may fit exactly."""
    if not isinstance(scale.family, StudentT) or scale.priors["sigma"].kind == "inv_gamma":
        return np.inf
    nu = scale.family.nu or scale.priors["nu"].lower
    return float(nu * data.weights.sum() + coefficients + 1) / (nu + 1)


def _least_squares(x: FloatArray, y: FloatArray, rows: IntArray) -> FloatArray:
    lengths = np.linalg.norm(x, axis=0).clip(np.finfo(float).tiny)
    return np.linalg.lstsq(x[rows] / lengths, y[rows])[0] / lengths
