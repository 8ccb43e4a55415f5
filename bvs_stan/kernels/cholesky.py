"""The Cholesky factor of the included columns' precision, as columns come and go."""

import math
from typing import NamedTuple

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import LimitError
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import inlined, inner
from bvs_stan.kernels.limits import TOO_MANY_INCLUDED


@bundle
class Factor(NamedTuple):
    """L with L L' = Z' diag(weights) Z + diag(ridge), over the columns `order[:size[0]]` of Z."""

    columns: FloatArray  # Z'
    weights: FloatArray
    gram: FloatArray  # Z' diag(weights) Z, NaN where not yet needed; or empty, to keep none
    ridge: FloatArray
    lower: FloatArray
    order: IntArray
    size: IntArray
    solved: FloatArray  # the included columns' scores, times the inverse of L
    scratch: FloatArray


@inner
def dot(left: FloatArray, right: FloatArray, length: int) -> float:
    """The inner product of the first `length` entries."""
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total


@inner
def add_multiple(total: FloatArray, multiple: float, values: FloatArray) -> None:
    """Add `multiple * values` to `total`, in place."""
    for i in range(len(values)):
        total[i] += multiple * values[i]


@inner
def multiply(left: FloatArray, right: FloatArray, product: FloatArray) -> None:
    for i in range(len(product)):
        product[i] = left[i] * right[i]


@inner
def solve_lower(factor: Factor, values: FloatArray) -> None:
    """Multiply the first `size` values by the inverse of L, in place."""
    for i in range(factor.size[0]):
        values[i] = (values[i] - dot(values, factor.lower[i], i)) / factor.lower[i, i]


@inner
def solve_upper(factor: Factor, values: FloatArray) -> None:
    """Multiply the first `size` values by the inverse of L', in place."""
    for i in range(factor.size[0] - 1, -1, -1):
        values[i] /= factor.lower[i, i]
        add_multiple(values, -values[i], factor.lower[i, :i])


@inner
def append(factor: Factor, column: int, score: float) -> tuple[float, float]:
    """Include a column, and return its precision and standardised score given the others."""
    size = factor.size[0]
    if size == len(factor.order):
        raise LimitError(TOO_MANY_INCLUDED)
    factor.order[size] = column
    row = factor.lower[size]
    _fill_products(factor, column, row)
    solve_lower(factor, row)
    # What a twin adds is zero, less rounding: never let that eat into the prior's share.
    precision = max(row[size] - dot(row, row, size), 1e-15 * row[size]) + factor.ridge[column]
    row[size] = math.sqrt(precision)
    factor.solved[size] = (score - dot(row, factor.solved, size)) / row[size]
    factor.size[0] = size + 1
    return precision, factor.solved[size]


@inlined
def _fill_products(factor: Factor, column: int, row: FloatArray) -> None:
    """Set `row` to the entries of the Gram matrix for the newest column and those included."""
    rows, kept, weighted = len(factor.weights), len(factor.gram) > 0, False
    for i in range(factor.size[0] + 1):
        other = factor.order[i]
        row[i] = factor.gram[column, other] if kept else math.nan
        if math.isnan(row[i]):
            if not weighted:
                multiply(factor.weights, factor.columns[column], factor.scratch)
                weighted = True
            row[i] = dot(factor.scratch, factor.columns[other], rows)
            if kept:
                factor.gram[column, other] = factor.gram[other, column] = row[i]


@inner
def remove(factor: Factor, column: int) -> None:
    """Leave out an included column, restoring the triangle by Givens rotations."""
    lower, solved, order = factor.lower, factor.solved, factor.order
    size = factor.size[0] - 1
    place = size
    while order[place] != column:
        place -= 1
    for i in range(place, size):
        order[i] = order[i + 1]
        for j in range(i + 2):
            lower[i, j] = lower[i + 1, j]
    for j in range(place, size):
        length = math.sqrt(lower[j, j] ** 2 + lower[j, j + 1] ** 2)
        cos, sin = lower[j, j] / length, lower[j, j + 1] / length
        for i in range(j, size):
            left, right = lower[i, j], lower[i, j + 1]
            lower[i, j], lower[i, j + 1] = cos * left + sin * right, cos * right - sin * left
        left, right = solved[j], solved[j + 1]
        solved[j], solved[j + 1] = cos * left + sin * right, cos * right - sin * left
    factor.size[0] = size
