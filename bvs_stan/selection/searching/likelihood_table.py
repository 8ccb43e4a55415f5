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
        self.knots = np.linspace(-REACH, REACH, 2 * REACH * self.knots_per_unit + 1)
        self.of_residual = _depends_on_residual(problem.family)
        # Every response is a weighted mean of the two for which there are curves.
        self.ends = np.array([[0.0], [0.0 if self.of_residual else y.max()]])
        upper = 0 * y if self.of_residual else y / y.max()
        self.shares = problem.weights * np.array([1 - upper, upper])

    def at(self, values: FloatArray) -> Curves:
        """With the auxiliaries that end this parameter vector."""
        family, aux = self.problem.family, self.problem.aux(values[None])
        eta, stretch, scale = self.knots, np.ones(1), None
        if self.of_residual:
            scale = family.derivatives(np.zeros(1), np.zeros(1), aux)[1] ** -0.5
            stretch = scale * np.exp(np.abs(eta))
            eta = np.sign(eta) * (stretch - scale)
        heights, scores = _curves(family, self.ends, eta, aux)
        return Curves(_hermite(heights, scores * stretch / self.knots_per_unit), self.shares, scale)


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
    """The log likelihood and the score, for a column of responses and a row of predictors."""
    eta = np.tile(eta, (len(y), 1))
    return family.kernel(y, eta, aux), family.derivatives(y, eta, aux)[0]


def _hermite(heights: FloatArray, slopes: FloatArray) -> FloatArray:
    """For each row of heights at the knots, the cubics between them and a line beyond each end."""
    rise, left, right = np.diff(heights), slopes[:, :-1], slopes[:, 1:]
    cubics = np.zeros((len(heights), 4, heights.shape[1] + 1))
    cubics[:, 0, 0], cubics[:, 0, 1:] = heights[:, 0] - slopes[:, 0], heights
    cubics[:, 1, 0], cubics[:, 1, 1:] = slopes[:, 0], slopes
    cubics[:, 2, 1:-1], cubics[:, 3, 1:-1] = 3 * rise - 2 * left - right, left + right - 2 * rise
    return cubics.reshape(4 * len(heights), -1).T.copy()
