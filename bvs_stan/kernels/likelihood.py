"""The likelihood of any family, as a ratio to its Gaussian surrogate.

A kernel cannot call a family, so it is given the log likelihood as a table of cubics.
"""

import math
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, Singles
from bvs_stan.kernels.compiled import inlined, inner

# The table is linear beyond this: a logit's is so to rounding, and no count is as large as e^40.
REACH = 40
# A double's bits, as an integer, rise by the first with each doubling, and are the second at 1.
OCTAVE, ONE = 2**52, 1023 * 2**52


class Curves(NamedTuple):
    """Two functions of u. A row's log likelihood is their sum, weighted by the row's `shares`.

    u is the linear predictor. Or, if there is a `scale`, it is `_octaves(1 + |r| / scale)` with the
    sign of r, the predictor less the response: then no outlier is beyond the table's reach.
    """

    cubics: FloatArray  # by table and interval, four coefficients of each function, constant first
    chosen: IntArray  # one number: the table in use
    shares: FloatArray
    scale: FloatArray | None  # one number


class Likelihood(NamedTuple):
    """The rows, and the surrogate's score and weight in each, taken at the predictor `centre`."""

    curves: Curves
    y: FloatArray
    centre: FloatArray
    score: FloatArray
    weight: FloatArray


@inner
def predict(
    design: Singles, offset: FloatArray, values: FloatArray, used: IntArray, eta: FloatArray
) -> None:
    """Set `eta` to the linear predictor of the columns in `used`, taken four to a pass."""
    for i in range(len(eta)):
        eta[i] = offset[i]
    last = len(used) - 1
    for first in range(0, len(used), 4):
        one, two, three, four = _four(used, first)
        a, b, c, d = design[one], design[two], design[three], design[four]
        va, vb = values[one], values[two] * (first + 1 <= last)
        vc, vd = values[three] * (first + 2 <= last), values[four] * (first + 3 <= last)
        for i in range(len(eta)):
            eta[i] += va * a[i] + vb * b[i] + vc * c[i] + vd * d[i]


@inner
def project(design: Singles, slopes: Singles, used: IntArray, gradient: FloatArray) -> None:
    """Set the gradient of the columns in `used`, from the slope in each row.

    Its rounding only steers a trajectory, whose end is accepted on the density itself.
    """
    for first in range(0, len(used), 4):
        one, two, three, four = _four(used, first)
        a, b, c, d = design[one], design[two], design[three], design[four]
        ga = gb = gc = gd = np.float32(0)
        for i in range(len(slopes)):
            slope = slopes[i]
            ga, gb = ga + slope * a[i], gb + slope * b[i]
            gc, gd = gc + slope * c[i], gd + slope * d[i]
        gradient[one], gradient[two], gradient[three], gradient[four] = ga, gb, gc, gd


@inner
def log_ratio(rows: Likelihood, eta: FloatArray) -> float:
    """The log of the likelihood over its surrogate, less a constant."""
    total, cubics = 0.0, rows.curves.cubics[rows.curves.chosen[0]]
    for i in range(len(eta)):
        gap = eta[i] - rows.centre[i]
        surrogate = (rows.score[i] - rows.weight[i] * gap / 2) * gap
        total += _look_up(rows, cubics, rows.curves.scale, i, eta[i])[0] - surrogate
    return total


@inner
def differentiate(rows: Likelihood, eta: FloatArray, slopes: Singles) -> None:
    """Set `slopes` to those of `log_ratio` in each row."""
    cubics = rows.curves.cubics[rows.curves.chosen[0]]
    for i in range(len(eta)):
        surrogate = rows.score[i] - rows.weight[i] * (eta[i] - rows.centre[i])
        slopes[i] = _look_up(rows, cubics, rows.curves.scale, i, eta[i])[1] - surrogate


@inner
def _look_up(
    rows: Likelihood, cubics: FloatArray, scale: FloatArray | None, row: int, eta: float
) -> tuple[float, float]:
    """A row's log likelihood and its slope. The compiler drops the one that a caller ignores.

    It also drops the branch for a `scale` that is None, but only because that is an argument.
    """
    shares, y = rows.curves.shares, rows.y[row]
    knots_per_unit, last = (len(cubics) - 2) / (2 * REACH), len(cubics) - 1.0
    u, stretch = eta, knots_per_unit
    if scale is not None:
        inverse = 1 / scale[0]
        u, slope = _octaves(1 + abs(eta - y) * inverse)
        u, stretch = math.copysign(u, eta - y), stretch * inverse * slope
    place = (u + REACH) * knots_per_unit + 1
    # Written so that NaN, from a trajectory that diverged, falls in the first interval.
    knot = np.uint64(min(place, last) if place > 0 else 0.0)
    t, a, b = place - knot, shares[0, row], shares[1, row]
    c0 = a * cubics[knot, 0] + b * cubics[knot, 4]
    c1 = a * cubics[knot, 1] + b * cubics[knot, 5]
    c2 = a * cubics[knot, 2] + b * cubics[knot, 6]
    c3 = a * cubics[knot, 3] + b * cubics[knot, 7]
    return c0 + t * (c1 + t * (c2 + t * c3)), stretch * (c1 + t * (2 * c2 + 3 * t * c3))


@inlined
def _octaves(distance: float) -> tuple[float, float]:
    """The log to base 2, and its slope. For speed, it is linear between the table's powers of 2."""
    if not distance < 2.0**REACH:
        return math.log2(distance), 1 / (distance * math.log(2))
    bits = np.float64(distance).view(np.int64)
    return (bits - ONE) / OCTAVE, np.int64(2 * ONE - (bits & -OCTAVE)).view(np.float64)


@inner
def _four(used: IntArray, first: int) -> tuple[int, int, int, int]:
    last = len(used) - 1
    return (
        used[first],
        used[min(first + 1, last)],
        used[min(first + 2, last)],
        used[min(first + 3, last)],
    )
