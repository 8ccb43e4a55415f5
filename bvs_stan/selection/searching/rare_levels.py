"""Terms that take a few rows far from the rest, as a rare level with no events, or many, does.

No one Gaussian fits such a row both with the term and without it. Gibbs sweeps and the fitted
surrogate can then leave the term in, or out, for a whole search, and show no error.
"""

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.selection.problem import Problem

# A term is left alone unless its prior gives some row's linear predictor an SD above this.
LEAST_REACH = 3.0
# The shifts of a linear predictor that are far, and at which a separated row has no weight.
LEAST_SHIFT, MOST_SHIFT = 4.0, 30.0
HALVINGS = 12
# A column is flat on a side where a step of so many prior SDs loses so little log likelihood.
# The step is cut short once it has moved a row this far.
FLAT_STEP, FLAT_LOSS, FLAT_SHIFT = 2.0, 3.0, 100.0
# A term that gains this much log likelihood is in whatever the sweeps.
SURE_GAIN = 60.0


def rare_terms(problem: Problem, values: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Such terms, as seen from these parameters, and where they take each row: NaN if nowhere."""
    eta = problem.predictor(values)
    terms, places = np.zeros_like(problem.prior.forced), np.full(len(eta), np.nan)
    height = _heights(problem, eta[None], values)[0]
    for term in np.flatnonzero(~problem.prior.forced).tolist():
        own = _span(problem, term)
        columns = _about_median(problem.columns[own], problem.weights)
        variance = 1 / (problem.ridge[own] + problem.coupling * (columns**2 @ problem.weights))
        far = variance @ columns**2 > LEAST_REACH**2
        without, shift = eta - values[own] @ columns, np.zeros_like(eta)
        if not far.any() or height - _heights(problem, without[None], values)[0] > SURE_GAIN:
            continue
        if (cells := _cells(problem, term)) is not None:
            shift = _best_shifts(problem, without, values, cells)
        elif len(columns) == 1:
            shift = far * _flat_side(problem, eta, values, columns[0] * np.sqrt(variance))
        rows = np.abs(shift) > LEAST_SHIFT
        terms[term], places[rows] = rows.any(), (without + shift)[rows]
    return terms, places


def _span(problem: Problem, term: int) -> slice:
    return slice(*problem.starts[term : term + 2])


def _about_median(columns: FloatArray, trials: FloatArray) -> FloatArray:
    """So that a coefficient leaves most trials where they are."""
    middles = [np.quantile(row, 0.5, weights=trials, method="inverted_cdf") for row in columns]
    return columns - np.array(middles)[:, None]


def _cells(problem: Problem, term: int) -> IntArray | None:
    """Each row's cell, if the term and its parents can move every cell on its own."""
    family = (term, *problem.prior.parents[term])
    columns = np.vstack([problem.columns[_span(problem, member)] for member in family])
    # In single precision, so that rounding does not split a cell.
    key = (np.cos(np.arange(len(columns))) @ columns).astype(np.float32)
    keys, cells = np.unique(key, return_inverse=True)
    return cells if len(keys) <= len(columns) + 1 else None


def _best_shifts(
    problem: Problem, eta: FloatArray, values: FloatArray, cells: IntArray
) -> FloatArray:
    """By row, the shift that fits its cell best, found by bisection."""
    shift = np.zeros_like(eta)
    for step in MOST_SHIFT / 2 ** np.arange(1, HALVINGS + 1):
        score = problem.derivatives(eta + shift, values)[0]
        shift += step * np.sign(np.bincount(cells, score))[cells]
    return shift


def _flat_side(
    problem: Problem, eta: FloatArray, values: FloatArray, reach: FloatArray
) -> FloatArray:
    """By row, the greatest shift towards the side on which a column is flat; else zero."""
    sides = np.array([0, -1, 1])
    step = min(FLAT_STEP, FLAT_SHIFT / np.abs(reach).max())
    heights = _heights(problem, eta + np.outer(step * sides, reach), values)
    side = sides[np.argmax(heights + FLAT_LOSS * np.abs(sides))]
    return MOST_SHIFT * np.sign(side * reach)


def _heights(problem: Problem, eta: FloatArray, values: FloatArray) -> FloatArray:
    return problem.log_joint(eta.copy(), values[None])
