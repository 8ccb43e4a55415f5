"""Models of equal size, taken together so that NumPy can work on stacks of matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.selection.problem import Problem

BATCH_VALUES = 2**18


@dataclass(frozen=True)
class Batch:
    """Some models' places in the list, their non-zero columns, and their prior's precision."""

    places: IntArray
    columns: IntArray
    precision: FloatArray


def sizes(problem: Problem, models: BoolArray) -> IntArray:
    """How many non-zero coefficients each model has."""
    if problem.spike:
        return np.full(len(models), len(problem.columns))
    return problem.starts[0] + models @ np.diff(problem.starts)


def batches(problem: Problem, models: BoolArray, values: Callable[[int], int]) -> Iterator[Batch]:
    """The models in batches, given the values that one model of a size needs in memory."""
    counts = sizes(problem, models)
    for size in np.unique(counts).tolist():
        alike = np.flatnonzero(counts == size)
        for block in blocks(len(alike), values(size), BATCH_VALUES):
            places = alike[block]
            included = problem.included(models[places])
            if problem.spike:
                columns = np.broadcast_to(np.arange(size), included.shape)
                ridge = np.where(included, problem.ridge, problem.spike**-2)
            else:
                columns = np.nonzero(included)[1].reshape(len(places), size)
                ridge = problem.ridge[columns]
            precision = ridge[:, :, None] * np.eye(size)
            if problem.coupling:
                precision += problem.coupling * _gram_blocks(problem, columns)
            yield Batch(places, columns, precision)


def _gram_blocks(problem: Problem, columns: IntArray) -> FloatArray:
    """The block of Z' diag(weights) Z for each row of column numbers."""
    width, rows = problem.columns.shape
    if width <= rows:
        return problem.gram[columns[:, :, None], columns[:, None, :]]
    chosen = problem.columns[columns]
    return (chosen * problem.weights) @ chosen.mT


def predictors(problem: Problem, columns: FloatArray, beta: FloatArray) -> FloatArray:
    """Each model's linear predictor, from its own columns and coefficients."""
    return (beta[:, None] @ columns)[:, 0] + problem.offset


def covariance_roots(precision: FloatArray) -> FloatArray:
    """For each precision, the upper triangular R for which R R' is its inverse."""
    return np.linalg.inv(np.linalg.cholesky(precision)).mT


def half_log_det(lower: np.ndarray) -> FloatArray:
    """Half the log determinant of each matrix, from its Cholesky factor."""
    return np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1)


def quadratic(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    """The quadratic form of each row of `vectors`, in one matrix or in its own."""
    return ((vectors[:, None] @ matrix)[:, 0] * vectors).sum(axis=1)
