"""A Gaussian surrogate of a likelihood, under which a search proposes its moves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.kernels.likelihood import Curves, Likelihood
from bvs_stan.kernels.slice_sampling import Table
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.selection.problem import Problem

# A row that is nearly separated has weight only in the few draws that come near its wall. Its
# mean weight would shorten every step, and its weight at the mean would hide the wall.
MEAN_WEIGHT_SHARE = 0.3
# What rounding may take from the diagonal of a Gram matrix that has twins.
ROUNDING = 1e-13
# Single precision would blur the residuals of a predictor that spans this many SDs of the noise.
SINGLE_REACH = 1e5


@dataclass(frozen=True)
class Expansion:
    """Each row's log likelihood as a quadratic about the linear predictor `centre`."""

    centre: FloatArray
    score: FloatArray
    weight: FloatArray

    @classmethod
    def over(cls, problem: Problem, values: FloatArray) -> Self:
        """About the mean of these draws and with their mean score, which fits the bulk."""
        design, parts = problem.design, []
        slopes, aux = problem.family.score_and_curvature, problem.aux(values.mean(axis=0)[None])
        for rows in blocks(len(problem.response), len(values)):
            eta = values[:, : len(design)] @ design[:, rows] + problem.offset[rows]
            y, weights = problem.response[rows], problem.weights[rows]
            centre, score, weight = np.mean([eta, *slopes(y, weights, eta, aux)], axis=1)
            central = slopes(y, weights, centre, aux)[1]
            parts.append([centre, score, central + MEAN_WEIGHT_SHARE * (weight - central)])
        return cls(*np.hstack(parts))

    def moved(self, problem: Problem, to: "Expansion", values: FloatArray) -> Self:
        """Each row whose centre in `to` is not NaN is expanded there, and gains the terms there."""
        stays = np.isnan(to.centre)
        centre = np.where(stays, self.centre, to.centre)
        slopes = np.add(problem.derivatives(centre, values), [to.score, to.weight])
        return type(self)(centre, *np.where(stays, [self.score, self.weight], slopes))

    @property
    def response(self) -> FloatArray:
        """The weights times the response of the regression that has this likelihood."""
        return self.score + self.weight * self.centre


def surrogate_of(
    problem: Problem, expansion: Expansion, ridge: FloatArray, curves: Curves, shift_prior: Table
) -> Surrogate:
    """The expansion with its standing parts integrated out."""
    design, width = problem.design, len(problem.columns)
    gram = (design * expansion.weight) @ design.T
    scores = design @ (expansion.response - expansion.weight * problem.offset)
    spread, gather = _standing_roots(problem, gram)
    level, pull = spread @ scores, spread @ gram[:, :width]
    gram, scores = gram[:width, :width] - pull.T @ pull, scores[:width] - level @ pull
    if problem.coupling:
        gram += problem.coupling * problem.gram
    root = root_of(gram, ridge)
    # Copies, since numba would compile again for an array that is read-only or strided.
    offset, *rows = (
        part.copy() for part in (problem.offset, problem.response, *vars(expansion).values())
    )
    reach = np.abs(expansion.centre - problem.offset) * np.sqrt(expansion.weight)
    blurred = curves.scale is not None and reach.max() > SINGLE_REACH
    precision = np.float64 if blurred else np.float32
    likelihood: tuple[Any, FloatArray, Likelihood]
    likelihood = design.astype(precision), offset, Likelihood(curves, *rows)
    return Surrogate(*likelihood, gram, scores, root, spread, gather, level, pull, shift_prior)


def root_of(gram: FloatArray, ridge: FloatArray) -> FloatArray:
    """The lower Cholesky factor of a surrogate's precision."""
    return np.linalg.cholesky(gram + np.diag(ridge + ROUNDING * gram.diagonal()))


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
