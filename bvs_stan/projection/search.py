"""One step of the forward search, for all the folds that have chosen the same terms so far.

Each candidate is fitted to the mean of these folds' targets. Leaving out one row changes so little
that one Newton step from there gives each fold's own maximum, exactly so under least squares.
"""

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, blocks
from bvs_stan.model.blocks import Blocks
from bvs_stan.projection.closest import SETTLED, Objective, Solution, fit_one, typical
from bvs_stan.projection.columns import TermColumns
from bvs_stan.projection.draws import LEAST_SUPPORT
from bvs_stan.projection.references import Folds

# Of more candidates than this, only those with the highest score statistics are fitted.
MOST_FITTED, FEWEST_FITTED, FITTED_BY_ROWS = 40, 8, 80_000
# A term adds no direction in which less than this share of it is new.
_NEW = 1e-7
_VALUES_AT_ONCE = 2**22


def next_terms(
    folds: Folds, which: IntArray, columns: TermColumns, terms: frozenset[int], x: FloatArray
) -> IntArray:
    """The term that each of these folds adds to `terms`, whose orthonormal columns are `x`."""
    candidates = columns.eligible(terms)
    if len(candidates) == 1:
        return candidates.repeat(len(which))
    step = _Step(folds, which, x)
    most = np.clip(FITTED_BY_ROWS // len(x), FEWEST_FITTED, MOST_FITTED)
    if len(candidates) > most:
        scores = step.scores(columns)[:, candidates]
        # Every fold's own favourite stands at 1.
        standing = (scores / scores.max(axis=1, keepdims=True).clip(1e-300)).max(axis=0)
        kept = max(most, np.count_nonzero(standing == 1))
        candidates = np.sort(candidates[np.argsort(-standing, kind="stable")[:kept]])
    heights, widths = np.empty((len(candidates), len(which))), columns.widths[candidates]
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for part in blocks(len(alike), len(x) * (x.shape[1] + width), _VALUES_AT_ONCE):
            heights[alike[part]] = step.heights(columns.stacked(candidates[alike[part]]))
    # Of twins, every fold takes the first, whatever the rounding.
    return candidates[(heights >= heights.max(axis=0) - 1e-7).argmax(axis=0)]


class _Step:
    """The fit so far to some folds' mean target, and how each fold differs from that."""

    def __init__(self, folds: Folds, which: IntArray, x: FloatArray) -> None:
        self.objective: Objective = folds.objective
        self.aux: Blocks = typical(folds.aux)
        self.x, self.rows, self.removed = x, folds.left_out[which], folds.removed[which]
        targets = folds.targets[which]
        self.own_targets = targets[np.arange(len(which)), self.rows]
        self.target = targets.mean(axis=0, keepdims=True)
        shifts = targets - self.target
        self.unit = np.abs(shifts).max() or 1.0
        self.shifts = shifts * self.objective.weights / self.unit
        start = fit_one(self.objective, x, folds.eta.mean(axis=0), self.aux).coefficients
        self.fit = self.objective.maximise(x, self.target, self.aux, start, SETTLED**2)

    def scores(self, columns: TermColumns) -> FloatArray:
        """By fold and term, the sum of its columns' score statistics."""
        eta = self.objective.eta(self.x, self.fit.coefficients)
        score, curvature, tilt = self._derivatives(eta)
        residuals = score + self.shifts * tilt
        residuals[np.arange(len(self.rows)), self.rows] -= self._own_derivatives(eta)[0][0]
        information, weighted = self.fit.information[0], self.x.T * curvature
        explained = np.linalg.solve(np.linalg.cholesky(information), weighted)
        residuals -= np.linalg.solve(information, (residuals @ self.x).T).T @ weighted
        sizes = np.einsum("i,ij,ij->j", curvature[0], columns.x, columns.x)
        new = sizes - ((explained @ columns.x) ** 2).sum(axis=0)
        by_column = (residuals @ columns.x) ** 2 / np.where(new > 1e-9 * sizes, new, np.inf)
        totals = np.pad(by_column.cumsum(axis=1), ((0, 0), (1, 0)))
        return np.diff(totals[:, columns.starts])

    def heights(self, added: FloatArray) -> FloatArray:
        """By candidate and fold, the maximum with its columns `added`, less a constant a fold."""
        objective = self.objective
        shared = np.broadcast_to(self.x, (len(added), *self.x.shape))
        x = np.concatenate([shared, self._new(added)], axis=2)
        starts = np.pad(self.fit.coefficients, ((0, 0), (0, added.shape[2]))).repeat(len(x), 0)
        solution = objective.maximise(x, self.target, self.aux, starts, SETTLED)
        eta = objective.eta(x, solution.coefficients)
        heights = objective.heights(self.target, eta, self.aux)[:, None]
        return heights + self._changes(x, eta, solution) if self.removed.any() else heights

    def _changes(self, x: FloatArray, eta: FloatArray, solution: Solution) -> FloatArray:
        """What each fold's own target, and the loss of its row, add to the maximum."""
        kernel, own_x = self.objective.family.kernel_in_eta, x[:, self.rows]
        above, below = (kernel(self.target + s * self.unit / 2, eta, self.aux) for s in (1, -1))
        change = (above - below) @ self.shifts.T
        change -= self.removed * kernel(self.own_targets[None], eta[:, self.rows], self.aux)
        own_score, own_curvature = self._own_derivatives(eta)
        gradient = self.shifts @ (self._derivatives(eta)[2][..., None] * x)
        gradient -= own_score[..., None] * own_x
        inverse = np.linalg.inv(solution.information)
        move = gradient @ inverse
        support = 1 - own_curvature * (own_x @ inverse * own_x).sum(axis=2)
        freed = own_curvature * (move * own_x).sum(axis=2) ** 2 / support.clip(LEAST_SUPPORT)
        return change + ((move * gradient).sum(axis=2) + freed) / 2

    def _derivatives(self, eta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The weighted score and curvature, and the plain score's change for a unit of target."""
        family, weights = self.objective.family, self.objective.weights
        score, curvature = family.derivatives(self.target, eta, self.aux)
        tilt = family.derivatives(self.target + self.unit, eta, self.aux)[0] - score
        return weights * score, weights * curvature, tilt

    def _own_derivatives(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The score and curvature that each fold loses with its row."""
        return self.objective.family.score_and_curvature(
            self.own_targets, self.removed, eta[:, self.rows], self.aux
        )

    def _new(self, added: FloatArray) -> FloatArray:
        """Orthonormal columns for what is new in each candidate's, and zeros for the rest."""
        root = np.sqrt(self.objective.weights)[:, None]
        rest = added - self.x @ ((root**2 * self.x).T @ added)
        _, lengths, axes = np.linalg.svd(root * rest, full_matrices=False)
        sizes = np.linalg.norm(root * added, axis=(1, 2))[:, None]
        lengths = np.where(lengths > _NEW * sizes, lengths, np.inf)
        new = rest @ axes.swapaxes(1, 2) / lengths[:, None]
        return np.pad(new, ((0, 0), (0, 0), (0, added.shape[2] - new.shape[2])))
