"""Terms that take a few rows far from the rest, as a rare level with no events, or many, does.

No one Gaussian fits such a row both with the term and without it. Gibbs sweeps and the fitted
surrogate can then leave the term in, or out, for a whole search, and show no error.
"""

import numpy as np
from scipy.special import softmax

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, weighted_median
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.surrogate import Expansion

# A term is left alone unless its prior gives some row's linear predictor an SD above the second of
# these. The first will do for a term of levels or cells that may well be in.
LEAST_REACH, WIDE_REACH = 1.5, 3.0
# The shifts (in sigmas, if any) that are far, and at which a separated row has no weight.
LEAST_SHIFT, MOST_SHIFT = 2.0, 30.0
HALVINGS = 12
# A separated cell has no best shift. It is put this far, or at this multiple of its prior SD if
# that is further, which is about where its posterior lies.
SEPARATED_SHIFT, SEPARATED_SDS = 4.0, 0.5
# A shift is averaged over so many points, which reach so many prior SDs.
GRID_POINTS, GRID_SDS = 41, 3.0
LEAST_SHARE, MOST_FLEETING = 1 / 3, 0.9
# A term that gains this much log likelihood, beyond what its prior costs, is surely in.
# One that cannot gain the second, with each of its columns charged 1, is unlikely to be.
SURE_GAIN, HOPELESS_GAIN = 20.0, -3.0


def rare_terms(problem: Problem, values: FloatArray) -> tuple[BoolArray, Expansion]:
    """Such terms, as seen from these parameters, and where they take each row: NaN if nowhere.

    With those places come the score and weight to add there, for a row that is a wall.
    """
    eta = problem.predictor(values)
    terms, places = np.zeros_like(problem.prior.forced), np.full(len(eta), np.nan)
    extras, one_sided = np.zeros((2, len(eta))), problem.family.open_side(problem.response) != 0
    height, unit = _heights(problem, eta[None], values)[0], _unit(problem, values)
    charges = -np.log(problem.prior.inclusion())
    for term in np.flatnonzero(~problem.prior.forced & (np.diff(problem.starts) > 0)).tolist():
        own = _span(problem, term)
        columns = _about_median(problem.columns[own], problem.weights)
        variance = 1 / (problem.ridge[own] + problem.coupling * (columns**2 @ problem.weights))
        reach = np.sqrt(variance @ columns**2)
        if reach.max() <= LEAST_REACH * unit:
            continue
        without, wide = eta - values[own] @ columns, reach.max() > WIDE_REACH * unit
        floor = _heights(problem, without[None], values)[0] + charges[term]
        if height - floor > SURE_GAIN:
            continue
        if (cells := _cells(problem, term)) is not None:
            shift = _cell_shifts(problem, without, values, cells, reach)
            gain = _heights(problem, (without + shift)[None], values)[0] - floor
            if not wide and gain - len(columns) < HOPELESS_GAIN:
                continue
        elif wide:
            shift = _mean_shifts(problem, without, values, columns * np.sqrt(variance)[:, None])
        else:
            continue
        rows, walls = np.abs(shift) > LEAST_SHIFT * unit, one_sided & (np.abs(shift) > MOST_SHIFT)
        shift = np.where(walls, shift, shift.clip(-MOST_SHIFT * unit, MOST_SHIFT * unit))
        terms[term], places[rows] = rows.any(), (without + shift)[rows]
        if walls.any():
            extras[:, walls] = _as_walls(problem, without, values, shift, walls)
    return terms, Expansion(places, *extras)


def _as_walls(
    problem: Problem, eta: FloatArray, values: FloatArray, shift: FloatArray, walls: BoolArray
) -> FloatArray:
    """The score and weight by which these rows stand against the others' pull back to no shift.

    A wild value can forbid the slope that all other rows ask for. The slope is then about
    exponential, with an SD equal to its mean, where the row itself has no curvature left.
    """
    pull = np.clip(-problem.derivatives(eta + shift, values)[0] @ shift, 0, 1)
    return np.array([pull / shift[walls], shift[walls] ** -2.0]) / walls.sum()


def _unit(problem: Problem, values: FloatArray) -> float:
    """That of the linear predictor."""
    return problem.aux(values[None])["sigma"].item() if problem.family.has_sigma else 1.0


def _span(problem: Problem, term: int) -> slice:
    return slice(*problem.starts[term : term + 2])


def _about_median(columns: FloatArray, trials: FloatArray) -> FloatArray:
    """So that a coefficient leaves most trials where they are."""
    return columns - np.array([[weighted_median(row, trials)] for row in columns])


def _cells(problem: Problem, term: int) -> IntArray | None:
    """Each row's cell, if the term and its parents can move every cell on its own."""
    family = (term, *problem.prior.parents[term])
    columns = np.vstack([problem.columns[_span(problem, member)] for member in family])
    # In single precision, so that rounding does not split a cell.
    key = (np.cos(np.arange(len(columns))) @ columns).astype(np.float32)
    keys, cells = np.unique(key, return_inverse=True)
    return cells if len(keys) <= len(columns) + 1 else None


def _cell_shifts(
    problem: Problem, eta: FloatArray, values: FloatArray, cells: IntArray, reach: FloatArray
) -> FloatArray:
    """By row, the shift that fits its cell best, found by bisection. `reach` is its prior SD."""
    shift, unit = np.zeros_like(eta), _unit(problem, values)
    for step in MOST_SHIFT * unit / 2 ** np.arange(1, HALVINGS + 1):
        score = problem.derivatives(eta + shift, values)[0]
        shift += step * np.sign(np.bincount(cells, score))[cells]
    usual = np.maximum(SEPARATED_SDS * reach, SEPARATED_SHIFT * unit)
    return np.where(np.abs(shift) > (MOST_SHIFT - 1) * unit, shift.clip(-usual, usual), shift)


def _mean_shifts(
    problem: Problem, eta: FloatArray, values: FloatArray, columns: FloatArray
) -> FloatArray:
    """By row, the posterior mean of its shift along the Newton step of columns with prior SDs of 1.

    It is zero unless the rows that go far give `LEAST_SHARE` of what is known in that direction.
    """
    (score, weight), unit = problem.derivatives(eta, values), _unit(problem, values)
    step = np.linalg.solve((columns * weight) @ columns.T + np.eye(len(columns)), columns @ score)
    column = step @ columns / (np.linalg.norm(step) or 1)
    information, reach = weight * column**2, np.abs(column).max() / unit
    precision = information.sum() + 1
    # Outlying rows without events lose their information on the way, so the normal is no guide.
    fleeting = (problem.family.open_side(problem.response) != 0) & (
        np.abs(column) > reach * unit / 2
    )
    normal_reach = (abs(score @ column) / precision + 2 / np.sqrt(precision)) * reach
    if normal_reach < LEAST_SHIFT and information @ fleeting < MOST_FLEETING * precision:
        return 0 * eta
    grid = np.linspace(-1, 1, GRID_POINTS) * np.arcsinh(GRID_SDS * reach)
    slopes = np.sinh(grid) / reach
    heights = _heights(problem, eta + np.outer(slopes, column), values) - slopes**2 / 2
    shift = softmax(heights + np.log(np.cosh(grid))) @ slopes * column
    far = np.abs(shift) > LEAST_SHIFT * unit
    rare = information @ far > LEAST_SHARE * precision
    return rare * shift


def _heights(problem: Problem, eta: FloatArray, values: FloatArray) -> FloatArray:
    return problem.log_joint(eta.copy(), values[None])
