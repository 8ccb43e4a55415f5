"""The likelihood of any family with a canonical link, as a ratio to its Gaussian surrogate.

A row's log likelihood is y eta - trials b(eta). The kernel cannot call a family, so it is given
the cumulant function b as a table of cubics, which agree with it to about eleven digits.
"""

from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, Singles
from bvs_stan.kernels.compiled import inner

# Beyond this the table is linear: a logit's is so to rounding, and no count is as large as e^40.
REACH = 40
KNOTS_PER_UNIT = 128


class Likelihood(NamedTuple):
    """The rows, and the surrogate's score and weight in each, taken at the predictor `centre`.

    Reading the design is most of the work, so it is held in single precision. The surrogate
    itself is in double, which leaves only its small error to be rounded.
    """

    design: Singles  # Z', and last the intercept's column if its prior is not normal
    cubics: FloatArray  # four coefficients for each interval, the constant first
    y: FloatArray
    trials: FloatArray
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
    total, cubics = 0.0, rows.cubics
    for i in range(len(eta)):
        place = (eta[i] + REACH) * KNOTS_PER_UNIT + 1
        # Written so that NaN, from a trajectory that diverged, falls in the first interval.
        knot = np.uint64(min(place, len(cubics) - 1.0) if place > 0 else 0.0)
        t = place - knot
        c0, c1, c2, c3 = cubics[knot, 0], cubics[knot, 1], cubics[knot, 2], cubics[knot, 3]
        cumulant = c0 + t * (c1 + t * (c2 + t * c3))
        mean = KNOTS_PER_UNIT * (c1 + t * (2 * c2 + 3 * t * c3))
        gap = eta[i] - rows.centre[i]
        linear, bend = rows.y[i] - rows.score[i], rows.weight[i] * gap
        total += (linear + bend / 2) * gap - rows.trials[i] * cumulant
        slopes[i] = linear + bend - rows.trials[i] * mean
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
