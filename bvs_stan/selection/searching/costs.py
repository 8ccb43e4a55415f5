"""The work of a sweep, in the units of `limits`, from the inclusion of the free terms.

`trials` is the number of terms that a sweep puts in or takes out, if only to weigh them.
"""

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.surrogate_sweep import Pace
from bvs_stan.selection.problem import Problem

MOST_GRAM_COLUMNS = 3000
# The passes over the rows that an average glide takes, times the angle of its steps.
GLIDE_PASSES = 10
# Going from one kind of sweep to another, which is done in Python.
CHANGE_OF_TURN = 1.5e5


def gibbs_sweep(problem: Problem, pip: FloatArray, trials: float) -> tuple[bool, float]:
    """Whether a whole Gram matrix is cheaper than its entries one by one, and the work."""
    width, rows = problem.columns.shape
    size, appends, append = _appending(problem, pip, trials)
    by_entry, whole = 0.2 * rows * (size + 2), 0.04 * rows * (width + 6) ** 2
    dense, setting_up = width <= MOST_GRAM_COLUMNS, 1500 + 12 * width + 0.3 * rows * (size + 10)
    if problem.logistic:
        dense = dense and whole < by_entry * appends
        setting_up += whole * dense + rows * (10 + 35 * min(problem.weights.mean(), 16))
    append += 0 if dense else by_entry
    return bool(dense), float(setting_up + appends * append)


def spike_parts(problem: Problem) -> float:
    """The work of drawing them anew in a Gibbs sweep."""
    width, rows = problem.columns.shape
    return 1.2 * (width + rows) * min(width, rows) + 80 * width


def corrected_sweep(problem: Problem, pip: FloatArray, trials: float, pace: Pace) -> float:
    """The work under a surrogate, where each jump and each step of a glide passes over the rows."""
    width, rows = problem.columns.shape
    size, appends, append = _appending(problem, pip, trials)
    jumps = min(3 * float(pip @ (1 - pip)) + trials / 100, len(pip) / pace.stretch + 1)
    passes = jumps + GLIDE_PASSES / pace.angle * pace.glide
    one_pass = rows * (3 + 0.12 * (width if problem.spike else size)) + size**2
    one_pass += 0.4 * width**2 * bool(problem.spike)
    return float(1500 + 0.2 * width**2 + appends * append + passes * one_pass)


def surrogate_fitting(problem: Problem) -> float:
    """A sweep's share, in the shortest of searches, of fitting the surrogate in warm-up."""
    width, rows = problem.columns.shape
    return 1e-4 * width**2 * (rows + width)


def _appending(problem: Problem, pip: FloatArray, trials: float) -> tuple[float, float, float]:
    """A typical model's size, the columns that a sweep appends, and the work of one of those."""
    size = problem.starts[0] + (pip + problem.prior.forced) @ np.diff(problem.starts) + 1
    append = (120 + 10 * size + 0.3 * size**2) * (2 if problem.coupling else 1)
    return size, size / 2 + trials * len(problem.columns) / len(pip), append
