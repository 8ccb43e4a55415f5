"""The likelihood of any family, as a ratio to its Gaussian surrogate.

A kernel cannot call a family, so it is given the log likelihood as a table of cubics.
"""

import math
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, Singles
from bvs_stan.kernels.compiled import inner

# The table is linear beyond this: a logit's is so to rounding, and no count is as large as e^40.
REACH = 40


class Curves(NamedTuple):
    """Two functions of u. A row's log likelihood is their sum, weighted by the row's `shares`.

    u is the linear predictor. Or, if there is a `scale`, it is log(1 + |r| / scale) with the sign
    of r, the predictor less the response: then no outlier is beyond the table's reach.
    """

    cubics: FloatArray  # for each interval, four coefficients of each function, the constant first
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
    total = 0.0
    for i in range(len(eta)):
        gap = eta[i] - rows.centre[i]
        surrogate = (rows.score[i] - rows.weight[i] * gap / 2) * gap
        total += _look_up(rows, rows.curves.scale, i, eta[i])[0] - surrogate
    return total


@inner
def differentiate(rows: Likelihood, eta: FloatArray, slopes: Singles) -> None:
    """Set `slopes` to those of `log_ratio` in each row."""
    for i in range(len(eta)):
        surrogate = rows.score[i] - rows.weight[i] * (eta[i] - rows.centre[i])
        slopes[i] = _look_up(rows, rows.curves.scale, i, eta[i])[1] - surrogate


@inner
def _look_up(
    rows: Likelihood, scale: FloatArray | None, row: int, eta: float
) -> tuple[float, float]:
    """A row's log likelihood and its slope. The compiler drops the one that a caller ignores.

    It also drops the branch for a `scale` that is None, but only because that is an argument.
    """
    cubics, shares, y = rows.curves.cubics, rows.curves.shares, rows.y[row]
    knots_per_unit, last = (len(cubics) - 2) / (2 * REACH), len(cubics) - 1.0
    u, stretch = eta, knots_per_unit
    if scale is not None:
        distance = 1 + abs(eta - y) / scale[0]
        u = math.copysign(math.log(distance), eta - y)
        stretch /= scale[0] * distance
    place = (u + REACH) * knots_per_unit + 1
    # Written so that NaN, from a trajectory that diverged, falls in the first interval.
    knot = np.uint64(min(place, last) if place > 0 else 0.0)
    t, a, b = place - knot, shares[0, row], shares[1, row]
    c0 = a * cubics[knot, 0] + b * cubics[knot, 4]
    c1 = a * cubics[knot, 1] + b * cubics[knot, 5]
    c2 = a * cubics[knot, 2] + b * cubics[knot, 6]
    c3 = a * cubics[knot, 3] + b * cubics[knot, 7]
    return c0 + t * (c1 + t * (c2 + t * c3)), stretch * (c1 + t * (2 * c2 + 3 * t * c3))


@inner
def _four(used: IntArray, first: int) -> tuple[int, int, int, int]:
    last = len(used) - 1
    return (
        used[first],
        used[min(first + 1, last)],
        used[min(first + 2, last)],
        used[min(first + 3, last)],
    )
