"""Fitting submodels to a reference's expected responses, many at once.

Arrays have the fits on their first axis and the rows on their second.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, blocks
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.families import Family
from bvs_stan.newton import maximise_many

# A direction this much shorter than the columns that make it is rounding.
RANK_TOLERANCE = 1e-11
# The squared length, in SDs, of the last step that is needed.
SETTLED, _FINEST = 1e-2, 1e-10
_JITTER = 1e-11
_VALUES_AT_ONCE = 2**19


class Solution(NamedTuple):
    """The coefficients of each fit, and the curvature of its log likelihood there."""

    coefficients: FloatArray
    information: FloatArray


@dataclass(frozen=True, eq=False)
class Objective:
    """The log likelihood, at these rows, of responses that a reference expects.

    Its maximum is the submodel with the least Kullback-Leibler divergence from the reference.
    """

    family: Family
    weights: FloatArray
    offset: FloatArray

    def whitening(self, x: FloatArray) -> FloatArray:
        """The matrix that makes the columns orthonormal, leaving out what the rows do not see."""
        directions, lengths = self._principal(x)
        return directions[:, lengths > RANK_TOLERANCE] / lengths[lengths > RANK_TOLERANCE]

    def unseen(self, x: FloatArray, rows: IntArray) -> FloatArray:
        """At these rows, orthonormal columns for what `x` spans only in rows of no weight."""
        directions, lengths = self._principal(x)
        images, sizes, _ = np.linalg.svd(x[rows] @ directions[:, lengths <= RANK_TOLERANCE], False)
        return images[:, sizes * np.sqrt(self.weights.mean()) > 1e3 * RANK_TOLERANCE]

    def _principal(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Mixtures of the columns, which are orthogonal under the weights, and their lengths."""
        sizes = np.linalg.norm(x, axis=0) * np.sqrt(self.weights.mean())
        sizes[sizes == 0] = np.inf
        weighted = x * np.sqrt(self.weights)[:, None] / sizes
        _, lengths, axes = np.linalg.svd(weighted, full_matrices=False)
        return axes.T / sizes[:, None], lengths

    def eta(self, x: FloatArray, coefficients: FloatArray) -> FloatArray:
        """For one matrix `x`, or a stack with one for each fit."""
        if x.ndim == 2:
            return coefficients @ x.T + self.offset
        return (x @ coefficients[..., None])[..., 0] + self.offset

    def heights(self, targets: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        targets, eta = np.broadcast_arrays(targets, eta)
        return self.family.kernel_in_eta(targets, eta, aux) @ self.weights

    def maximise(
        self, x: FloatArray, targets: FloatArray, aux: Blocks, starts: FloatArray, settled: float
    ) -> Solution:
        """Each fit's maximum. `x`, `targets` and `aux` may each be one that all the fits share."""
        count, width = starts.shape
        solution = Solution(np.empty((count, width)), np.empty((count, width, width)))
        targets = np.broadcast_to(targets, (count, len(self.weights)))
        aux = {name: np.broadcast_to(values, (count, 1)) for name, values in aux.items()}
        for part in blocks(count, len(self.weights) * max(width, 8), _VALUES_AT_ONCE):
            own = x if x.ndim == 2 else x[part]
            found = self._climb(own, targets[part], some_draws(aux, part), starts[part], settled)
            solution.coefficients[part], solution.information[part] = found
        return solution

    def _climb(
        self, x: FloatArray, targets: FloatArray, aux: Blocks, starts: FloatArray, settled: float
    ) -> Solution:
        information, last = np.empty((*starts.shape, starts.shape[1])), np.empty(starts.shape)
        unsettled = np.empty(len(starts), bool)

        def heights_at(points: FloatArray, which: IntArray) -> FloatArray:
            eta = self.eta(x if x.ndim == 2 else x[which], points)
            return self.heights(targets[which], eta, some_draws(aux, which))

        def steps_at(points: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
            own = x if x.ndim == 2 else x[which]
            score, curvature = self.family.score_and_curvature(
                targets[which], self.weights, self.eta(own, points), some_draws(aux, which)
            )
            gradient = (score[:, None] @ own)[:, 0]
            information[which] = information_of(own, curvature)
            moves = np.linalg.solve(information[which], gradient[..., None])[..., 0]
            lengths = (moves * gradient).sum(axis=1)
            unsettled[which] = ~(lengths <= settled)
            last[which] = np.where(unsettled[which, None], 0, moves)
            return moves.astype(float, copy=False), lengths

        points, heights = maximise_many(heights_at, steps_at, starts, settled)
        # A wild row that is saturated has no curvature, and is a wall that the steps do not see.
        fell = ~(heights_at(points + last, np.arange(len(points))) >= heights - settled)
        points[~fell] += last[~fell]
        if settled > _FINEST and len(stuck := np.flatnonzero(fell | unsettled)):
            # Shorter steps get near enough to the wall to feel it, and then follow it.
            own, own_aux = x if x.ndim == 2 else x[stuck], some_draws(aux, stuck)
            again = self._climb(own, targets[stuck], own_aux, points[stuck], _FINEST)
            points[stuck], information[stuck] = again
        return Solution(points, information)


def typical(aux: Blocks) -> Blocks:
    """The auxiliaries' medians, as one draw."""
    return {name: np.median(values, keepdims=True) for name, values in aux.items()}


def information_of(x: FloatArray, curvature: FloatArray) -> FloatArray:
    """X' diag(curvature) X for each fit, which has an inverse even if its rows are saturated."""
    information = (x.swapaxes(-1, -2) * curvature[:, None]) @ x
    size = np.trace(information, axis1=1, axis2=2)[:, None, None]
    return information + (_JITTER * size + 1e-200) * np.eye(x.shape[-1])


def fit_one(objective: Objective, x: FloatArray, eta: FloatArray, aux: Blocks) -> Solution:
    """The fit of orthonormal columns to one linear predictor's expected responses."""
    target = objective.family.mean(eta)[None]
    # Least squares is usually near the maximum, but a wild row can throw it far off.
    offers = np.outer([1, 0], (objective.weights * (eta - objective.offset)) @ x)
    best = objective.heights(target, objective.eta(x, offers), aux).argmax()
    return objective.maximise(x, target, aux, offers[[best]], SETTLED**4)
