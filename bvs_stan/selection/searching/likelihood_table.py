"""A family's log likelihood as the table of cubics that a kernel reads.

Two kinds of family fit in one: those whose log likelihood is linear in y, apart from terms that eta
does not touch, as for counts and events; and those in which it depends on y - eta alone.
"""

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.errors import UnavailableError
from bvs_stan.kernels.likelihood import REACH, Curves
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families import Family
from bvs_stan.selection.problem import Problem

# The first gives nine digits. The second, seven, for a table that auxiliaries keep changing.
KNOTS_PER_UNIT, FEWER_KNOTS_PER_UNIT = 32, 16


class LikelihoodTable:
    """Makes a problem's `Curves`, for any values of its auxiliaries."""

    def __init__(self, problem: Problem) -> None:
        self.problem, y = problem, problem.response
        self.knots_per_unit = FEWER_KNOTS_PER_UNIT if problem.auxiliaries else KNOTS_PER_UNIT
        self.of_residual = _depends_on_residual(problem.family)
        knots = np.linspace(-REACH, REACH, 2 * REACH * self.knots_per_unit + 1)
        # Every response is a weighted mean of those for which there are curves.
        self.ends, upper = np.array([[0.0], [y.max()]]), y / (y.max() or 1)
        beyond = 1 / self.knots_per_unit
        if self.of_residual:
            octaves, parts = np.divmod(np.abs(knots), 1)
            knots = np.sign(knots) * (2**octaves * (1 + parts) - 1)
            self.ends, upper, beyond = np.zeros((1, 1)), 0 * y, beyond * 2**REACH * np.log(2)
        self.knots, self.widths = knots, np.concatenate([[beyond], np.diff(knots), [beyond]])
        self.shares = problem.weights * np.array([1 - upper, upper])

    def at(self, points: FloatArray, chosen: int = 0) -> tuple[Curves, FloatArray]:
        """A table for the auxiliaries that end each of these parameter vectors, and its scale."""
        family, aux = self.problem.family, self.problem.aux(points[:, None, None])
        scales: FloatArray = np.ones((len(points), 1, 1))
        if self.of_residual:
            scales = family.derivatives(0 * scales, 0 * scales, aux)[1] ** -0.5
        heights, scores = _curves(family, self.ends, scales * self.knots, aux)
        cubics = _hermite(heights, scores * scales, self.widths)
        scale = scales[chosen, 0].copy() if self.of_residual else None
        return Curves(cubics, np.array([chosen]), self.shares, scale), scales.ravel()

    def lacking(self, curves: Curves, points: FloatArray, eta: FloatArray) -> FloatArray:
        """What each table lacks of the log likelihood and prior, near this linear predictor.

        That is the part that no predictor touches, and the table's own error. The error grows with
        the counts, and in the millions it would choose the dispersion. But such counts hold the
        predictor so still that it is all but constant. A curve of residuals has too little to mend.
        """
        u = 0 * eta if self.of_residual else np.clip(eta, -REACH, REACH)
        intervals, t = np.divmod((u + REACH) * self.knots_per_unit + 1, 1)
        powers = self.shares[:, None] * np.array([t**power for power in range(4)])
        intervals, size = intervals.astype(int), len(self.widths)
        sums = np.column_stack([np.bincount(intervals, one, size) for one in np.vstack(powers)])
        eta = np.tile(self.problem.response if self.of_residual else u, (len(points), 1))
        return self.problem.log_joint(eta, points) - np.tensordot(curves.cubics, sums)


def _depends_on_residual(family: Family) -> bool:
    """Which kind the family is of. One of neither is refused."""
    y, eta = np.array([[0.0], [0.5], [1.0]]), np.array([-1.0, 0.3, 2.0])
    scores = _curves(family, y, eta, family.nominal)[1]
    if np.allclose(scores, family.derivatives(0 * y, eta - y, family.nominal)[0]):
        return True
    if np.allclose(scores[1], scores.mean(axis=0)):
        return False
    raise UnavailableError(
        f"Models of the {family.name} family can be enumerated but not searched: its score is "
        "neither linear in the response nor a function of the residual. Select among fewer terms."
    )


def _curves(
    family: Family, y: FloatArray, eta: FloatArray, aux: Blocks
) -> tuple[FloatArray, FloatArray]:
    """The log likelihood and the score, for a column of responses and rows of predictors."""
    eta = np.tile(eta, (len(y), 1))
    return family.kernel(y, eta, aux), family.derivatives(y, eta, aux)[0]


def _hermite(heights: FloatArray, slopes: FloatArray, widths: FloatArray) -> FloatArray:
    """From heights by table, curve and knot: the cubics between, and a line beyond each end."""
    rise, left, right = np.diff(heights), slopes * widths[1:], slopes * widths[:-1]
    cubics = np.zeros((len(heights), len(widths), 8))
    constant, linear, square, cube = (cubics.mT[:, i : 4 * heights.shape[1] : 4] for i in range(4))
    constant[..., 0], constant[..., 1:] = heights[..., 0] - right[..., 0], heights
    linear[..., 0], linear[..., 1:] = right[..., 0], left
    left, right = left[..., :-1], right[..., 1:]
    square[..., 1:-1], cube[..., 1:-1] = 3 * rise - 2 * left - right, left + right - 2 * rise
    return cubics
