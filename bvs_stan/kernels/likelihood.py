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
    scale: float


class Likelihood(NamedTuple):
    """The rows, and the surrogate's score and weight in each, taken at the predictor `centre`.

    Reading the design is most of the work, so it is usually held in single precision. The
    surrogate itself is in double, which leaves only its small error to be rounded.
    """

    design: Singles  # Z', and last the intercept's column if its prior is not normal
    curves: Curves
    y: FloatArray
    offset: FloatArray
    centre: FloatArray
    score: FloatArray
    weight: FloatArray


@inner
def predict(rows: Likelihood, values: FloatArray, used: IntArray, eta: FloatArray) -> None:
    """Set `eta` to the linear predictor of the columns in `used`, taken four to a pass."""
    for i in range(len(eta)):
        eta[i] = rows.offset[i]
    last = len(used) - 1
    for first in range(0, len(used), 4):
        one, two, three, four = _four(used, first)
        a, b, c, d = rows.design[one], rows.design[two], rows.design[three], rows.design[four]
        va, vb = values[one], values[two] * (first + 1 <= last)
        vc, vd = values[three] * (first + 2 <= last), values[four] * (first + 3 <= last)
        for i in range(len(eta)):
            eta[i] += va * a[i] + vb * b[i] + vc * c[i] + vd * d[i]


@inner
def project(rows: Likelihood, slopes: FloatArray, used: IntArray, gradient: FloatArray) -> None:
    """Set the gradient of the columns in `used`, from the slope in each row."""
    for first in range(0, len(used), 4):
        one, two, three, four = _four(used, first)
        a, b, c, d = rows.design[one], rows.design[two], rows.design[three], rows.design[four]
        ga = gb = gc = gd = 0.0
        for i in range(len(slopes)):
            slope = slopes[i]
            ga, gb = ga + slope * a[i], gb + slope * b[i]
            gc, gd = gc + slope * c[i], gd + slope * d[i]
        gradient[one], gradient[two], gradient[three], gradient[four] = ga, gb, gc, gd


@inner
def log_ratio(rows: Likelihood, eta: FloatArray, slopes: FloatArray) -> float:
    """The log of the likelihood over its surrogate, less a constant; `slopes` gets its slopes."""
    total, (cubics, shares, scale) = 0.0, rows.curves
    knots_per_unit = (len(cubics) - 2) / (2 * REACH)
    for i in range(len(eta)):
        u, stretch = eta[i], knots_per_unit
        if scale:
            distance = 1 + abs(eta[i] - rows.y[i]) / scale
            u = math.copysign(math.log(distance), eta[i] - rows.y[i])
            stretch /= scale * distance
        place = (u + REACH) * knots_per_unit + 1
        # Written so that NaN, from a trajectory that diverged, falls in the first interval.
        knot = np.uint64(min(place, len(cubics) - 1.0) if place > 0 else 0.0)
        t, a, b = place - knot, shares[0, i], shares[1, i]
        c0 = a * cubics[knot, 0] + b * cubics[knot, 4]
        c1 = a * cubics[knot, 1] + b * cubics[knot, 5]
        c2 = a * cubics[knot, 2] + b * cubics[knot, 6]
        c3 = a * cubics[knot, 3] + b * cubics[knot, 7]
        gap = eta[i] - rows.centre[i]
        bend = rows.weight[i] * gap
        total += c0 + t * (c1 + t * (c2 + t * c3)) - (rows.score[i] - bend / 2) * gap
        slopes[i] = stretch * (c1 + t * (2 * c2 + 3 * t * c3)) - (rows.score[i] - bend)
    return total


@inner
def _four(used: IntArray, first: int) -> tuple[int, int, int, int]:
    last = len(used) - 1
    return (
        used[first],
        used[min(first + 1, last)],
        used[min(first + 2, last)],
        used[min(first + 3, last)],
    )
