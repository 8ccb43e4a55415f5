"""One trial's log likelihood under each link of the binomial family, and its derivatives.

`y` is the share of events. Each function keeps its digits however far out `eta` is.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families.links import LARGEST_EXPONENT, capped

# Between these ends, cubics on steps this short give the log of the normal CDF to within 1e-13.
_TABLE_END, _STEPS_A_UNIT = 10, 256


class BinaryLink(NamedTuple):
    """The family's Stan code under a link, and its `kernel` and `derivatives`."""

    stan_code: int
    kernel: Callable[[FloatArray, FloatArray], FloatArray]
    derivatives: Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]


def softplus(eta: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """log(1 + exp(eta)), several times faster than logaddexp."""
    tame = capped(eta, LARGEST_EXPONENT)
    beyond = None if tame is eta else eta - tame
    value = np.exp(tame, out=out)
    np.log1p(value, out=value)
    return value if beyond is None else np.add(value, beyond, out=value)


def _logit_kernel(y: FloatArray, eta: FloatArray) -> FloatArray:
    value = softplus(eta)
    return np.subtract(y * eta, value, out=value)


def _logit_derivatives(y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
    odds = np.exp(-np.abs(eta))
    rarer = odds / (1 + odds)
    return (y - (eta > 0)) + np.where(eta > 0, rarer, -rarer), rarer * (1 - rarer)


def _log_ndtr(x: FloatArray) -> FloatArray:
    """SciPy's takes nearly all of a probit fit's time. On many values a table is far quicker."""
    table = _log_ndtr_table()
    if np.size(x) < len(table[0]):
        return special.log_ndtr(x)
    outside = ~(np.abs(x) < _TABLE_END)
    past = x * float(_STEPS_A_UNIT)
    past[outside] = 0
    past -= (nearest := np.rint(past))
    places = nearest.astype(np.intp) + _TABLE_END * _STEPS_A_UNIT
    value = table[0].take(places)
    for coefficients in table[1:]:
        value *= past
        value += coefficients.take(places, out=nearest, mode="clip")
    value[outside] = special.log_ndtr(x[outside])
    return value


@cache
def _log_ndtr_table() -> list[FloatArray]:
    """Taylor's coefficients at each point, per step, the highest first."""
    step = 1 / _STEPS_A_UNIT
    x = np.arange(-_TABLE_END, _TABLE_END + step, step)
    slope, bend = _probit_derivatives(np.ones(1), x)
    third = bend * (2 * slope + x) - slope
    return [third * step**3 / 6, -bend * step**2 / 2, slope * step, special.log_ndtr(x)]


def _probit_kernel(y: FloatArray, eta: FloatArray) -> FloatArray:
    if ((y == 0) | (y == 1)).all():
        return _log_ndtr((2 * y - 1) * eta)
    return y * _log_ndtr(eta) + (1 - y) * _log_ndtr(-eta)


def _probit_derivatives(y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
    up, down = (math.sqrt(2 / math.pi) / special.erfcx(x / math.sqrt(2)) for x in (-eta, eta))
    curvature = y * up * (up + eta) + (1 - y) * down * (down - eta)
    return y * up - (1 - y) * down, np.clip(curvature, 0, 1)


def _cloglog_kernel(y: FloatArray, eta: FloatArray) -> FloatArray:
    hazard = np.exp(np.clip(eta, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    log_chance = np.log(-np.expm1(-hazard)) + np.minimum(eta + LARGEST_EXPONENT, 0)
    return y * log_chance - (1 - y) * hazard


def _cloglog_derivatives(y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
    hazard = np.exp(np.minimum(eta, LARGEST_EXPONENT))
    up = 1 / special.exprel(hazard)
    curvature = y * up * np.maximum(hazard + up - 1, 0) + (1 - y) * hazard
    return y * up - (1 - y) * hazard, curvature


BINARY_LINKS = {
    "logit": BinaryLink(2, _logit_kernel, _logit_derivatives),
    "probit": BinaryLink(3, _probit_kernel, _probit_derivatives),
    "cloglog": BinaryLink(4, _cloglog_kernel, _cloglog_derivatives),
}
