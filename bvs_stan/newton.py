"""Newton's method, for one function or for many at once."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray

MOST_STEPS = 100
# Parameters on a log scale are differenced over this much, and move no further than this at once.
DIFFERENCE, LONGEST_STEP = 2e-3, 2.0
# Their curvature counts as at least this, which is that of an SD of about 3.
_FLATTEST = 0.1
# Near a peak, a step's length falls by more than this factor. If not, a leap of these SDs is tried.
_CONVERGING, _LEAP = 10.0, 3.0


class Step(NamedTuple):
    """A Newton step, and whatever else was worked out on the way to it.

    `length` is the step times the gradient: its squared length in standard deviations, and twice
    the gain that it promises.
    """

    move: FloatArray
    length: float
    details: Any = None


class Maximum(NamedTuple):
    """Where a search ended, the function's value there, and the step that it did not take."""

    point: FloatArray
    height: float
    step: Step


def maximise(
    height: Callable[[FloatArray], float],
    step_at: Callable[[FloatArray], Step],
    start: FloatArray,
    settled: float,
) -> Maximum:
    """Climb until a step's length is at most `settled`, or no part of the step gains."""
    last: list[Step] = []

    def steps_at(points: FloatArray, _: IntArray) -> tuple[FloatArray, FloatArray]:
        last[:] = [step_at(points[0].copy())]
        return last[0].move[None], np.array([last[0].length])

    points, heights = maximise_many(
        lambda points, _: np.array([height(points[0])]), steps_at, start[None], settled
    )
    return Maximum(points[0], float(heights[0]), last[0])


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is halved
def maximise_many(
    heights_at: Callable[[FloatArray, IntArray], FloatArray],
    steps_at: Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray]],
    starts: FloatArray,
    settled: float,
) -> tuple[FloatArray, FloatArray]:
    """The maxima of many functions, one a row, and their heights.

    Both callables take points and the numbers of the functions that they belong to. `steps_at`
    gives the Newton steps and their lengths, and its last call for a function is at the maximum.
    """
    points, climbing = starts.astype(float), np.arange(len(starts))
    heights, before = heights_at(points, climbing), np.full(len(starts), np.inf)
    for steps_left in range(MOST_STEPS, -1, -1):
        moves, lengths = steps_at(points[climbing], climbing)
        trying, moved = climbing, np.zeros(len(points), bool)
        # While a row with a wild predictor saturates, its curvature keeps the steps so short that
        # they seem settled, however far off the peak of the other rows is.
        creeping = (lengths > before[climbing] / _CONVERGING) & (lengths <= settled)
        before[climbing] = lengths
        if steps_left and creeping.any():
            slow = climbing[creeping]
            offers = points[slow] + moves[creeping] * _LEAP / np.sqrt(lengths[creeping, None])
            offered = heights_at(offers, slow)
            rose = offered > heights[slow]
            up = slow[rose]
            points[up], heights[up], moved[up] = offers[rose], offered[rose], True
        while steps_left and (worthwhile := (lengths > settled) & (lengths < np.inf)).any():
            trying, moves, lengths = trying[worthwhile], moves[worthwhile], lengths[worthwhile]
            offers = points[trying] + moves
            offered = heights_at(offers, trying)
            rose = offered > heights[trying]
            up = trying[rose]
            points[up], heights[up], moved[up] = offers[rose], offered[rose], True
            if len(up) == len(trying):
                break
            moves, lengths = moves / 2, np.where(rose, 0, lengths / 2)
        climbing = moved.nonzero()[0]
        if not len(climbing):
            break
    return points, heights


def maximise_by_differences(
    heights_at: Callable[[FloatArray], FloatArray], start: FloatArray, settled: float
) -> Maximum:
    """The nearest peak of a function of a few log-scale parameters, which takes points as rows.

    The last step's details are a root of the inverse curvature.
    """
    around: dict[bytes, FloatArray] = {}

    def height(point: FloatArray) -> float:
        """Most points that are tried are kept, so their neighbours share the one call."""
        around[point.tobytes()] = heights = heights_at(point + _stencil(len(point))[0])
        return heights[0]

    def step_at(point: FloatArray) -> Step:
        derivatives = _derivatives(around[point.tobytes()], len(point))
        return cautious_step(*derivatives, LONGEST_STEP, _FLATTEST)

    return maximise(height, step_at, start, settled)


def differences(
    heights_at: Callable[[FloatArray], FloatArray], point: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient and the curvature, which is minus the Hessian, by central differences.

    For a stack of points, each of its own function, `heights_at` is given rows of such stacks.
    """
    size = point.shape[-1]
    return _derivatives(heights_at(np.array([point + shift for shift in _stencil(size)[0]])), size)


@cache
def _stencil(size: int) -> tuple[FloatArray, IntArray, IntArray]:
    """No shift, shifts along each axis and each pair of axes, and their opposites; the pairs."""
    axes, (first, second) = DIFFERENCE * np.eye(size), np.triu_indices(size, 1)
    shifts = np.vstack([axes, axes[first] + axes[second]])
    return np.vstack([np.zeros(size), shifts, -shifts]), first, second


def _derivatives(heights: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    _, first, second = _stencil(size)
    rises, half = (heights[1:] - heights[0]).T, len(heights) // 2
    ahead, behind = rises[..., :half], rises[..., half:]
    bends = -(ahead + behind) / DIFFERENCE**2
    curvature = bends[..., :size, None] * np.eye(size)
    mixed = (bends[..., size:] - bends[..., first] - bends[..., second]) / 2
    curvature[..., first, second] = curvature[..., second, first] = mixed
    return (ahead - behind)[..., :size] / (2 * DIFFERENCE), curvature


def cautious_step(
    gradient: FloatArray, curvature: FloatArray, longest: float, flattest: float = 1e-12
) -> Step:
    """A step uphill, at most `longest` along each axis of a curvature that need not be positive.

    Its details are a root of the inverse of the curvature that was used. Given stacks, it makes
    a stack of each.
    """
    bends, axes = np.linalg.eigh(curvature)
    slopes = (gradient[..., None] * axes).sum(axis=-2)
    bends = np.maximum(np.maximum(np.abs(bends), np.abs(slopes) / longest), flattest)
    move = (axes * (slopes / bends)[..., None, :]).sum(axis=-1)
    return Step(move, (slopes**2 / bends).sum(axis=-1), axes / np.sqrt(bends)[..., None, :])
