"""A Gaussian surrogate of a likelihood, under which a search proposes its moves."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.kernels.likelihood import KNOTS_PER_UNIT, REACH, Likelihood
from bvs_stan.kernels.slice_sampling import Table
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.model.families import Family
from bvs_stan.selection.importance import Normals
from bvs_stan.selection.model_stacks import Batch
from bvs_stan.selection.problem import Problem

# A row that is nearly separated has weight only in the few draws that come near its wall. Its
# mean weight would shorten every step, and its weight at the mean would hide the wall.
MEAN_WEIGHT_SHARE = 0.3
# What rounding may take from the diagonal of a Gram matrix that has twins.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Expansion:
    """Each row's log likelihood as a quadratic about the linear predictor `centre`."""

    centre: FloatArray
    score: FloatArray
    weight: FloatArray

    @classmethod
    def over(cls, problem: Problem, values: FloatArray) -> Self:
        """About the mean of these draws and with their mean score, which fits the bulk."""
        design, parts, slopes = (
            problem.design,
            [],
            partial(problem.family.score_and_curvature, aux=problem.family.nominal),
        )
        for rows in blocks(len(problem.response), len(values)):
            eta = values[:, : len(design)] @ design[:, rows] + problem.offset[rows]
            y, weights = problem.response[rows], problem.weights[rows]
            centre, score, weight = np.mean([eta, *slopes(y, weights, eta)], axis=1)
            central = slopes(y, weights, centre)[1]
            parts.append([centre, score, central + MEAN_WEIGHT_SHARE * (weight - central)])
        return cls(*np.hstack(parts))

    @classmethod
    def at_full_mode(cls, problem: Problem) -> Self:
        """About the mode of the model with every term, for want of draws."""
        width, places = len(problem.columns), np.arange(len(problem.design))
        precision = np.diag(np.pad(problem.ridge, (0, len(places) - width)))
        precision[:width, :width] += problem.coupling * problem.gram
        batch = Batch(places[:1], places[None], precision[None])
        return cls.over(problem, Normals.of(replace(problem, columns=problem.design), batch).mode)

    def moved(self, problem: Problem, places: FloatArray) -> Self:
        """With each row expanded about its place instead, unless that is NaN."""
        stays = np.isnan(places)
        centre = np.where(stays, self.centre, places)
        slopes = problem.family.score_and_curvature(
            problem.response, problem.weights, centre, problem.family.nominal
        )
        return type(self)(centre, *np.where(stays, [self.score, self.weight], slopes))

    @property
    def response(self) -> FloatArray:
        """The weights times the response of the regression that has this likelihood."""
        return self.score + self.weight * self.centre


def surrogate_of(
    problem: Problem, expansion: Expansion, ridge: FloatArray, shift_prior: Table
) -> Surrogate:
    """The expansion with its standing parts integrated out. `ridge` is that of the slab parts."""
    design, width = problem.design, len(problem.columns)
    gram = (design * expansion.weight) @ design.T
    scores = design @ (expansion.response - expansion.weight * problem.offset)
    spread, gather = _standing_roots(problem, gram)
    level, pull = spread @ scores, spread @ gram[:, :width]
    gram, scores = gram[:width, :width] - pull.T @ pull, scores[:width] - level @ pull
    if problem.coupling:
        gram += problem.coupling * problem.gram
    root = np.linalg.cholesky(gram + np.diag(ridge + ROUNDING * gram.diagonal()))
    # Copies, since numba would compile again for an array that is read-only or strided.
    rows = (
        problem.weights * problem.response,
        problem.weights,
        problem.offset,
        *vars(expansion).values(),
    )
    likelihood = Likelihood(
        design.astype(np.float32), cubics(problem.family), *(part.copy() for part in rows)
    )
    return Surrogate(likelihood, gram, scores, root, spread, gather, level, pull, shift_prior)


def cubics(family: Family) -> FloatArray:
    """The cumulant function between knots by Hermite's rule, and a line beyond either end."""
    eta = np.linspace(-REACH, REACH, 2 * REACH * KNOTS_PER_UNIT + 1)
    zero = np.zeros_like(eta)
    height = -family.kernel(zero, eta, family.nominal)
    slope = -family.derivatives(zero, eta, family.nominal)[0] / KNOTS_PER_UNIT
    rise, left, right = np.diff(height), slope[:-1], slope[1:]
    between = [height[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise]
    below, above = [height[0] - slope[0], slope[0], 0, 0], [height[-1], slope[-1], 0, 0]
    return np.vstack([below, np.column_stack(between), above])


def _standing_roots(problem: Problem, gram: FloatArray) -> FloatArray:
    """Roots of the standing parts' covariance and precision, the shift's prior aside."""
    width = len(problem.columns)
    standing = np.arange(problem.starts[0] if problem.spike else width, len(gram))
    precision = gram[np.ix_(standing, standing)]
    if problem.spike:
        precision += np.diag((standing < width) / problem.spike**2)
    roots, lower = np.zeros((2, len(standing), len(gram))), np.linalg.cholesky(precision)
    roots[:, :, standing] = np.linalg.inv(lower), lower.T
    return roots
