"""Links: how the expected response follows from the linear predictor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bvs_stan.arrays import FloatArray

# exp of this can still be squared.
LARGEST_EXPONENT = 300.0


class Link(NamedTuple):
    """`function` takes the expected response to the linear predictor, and `inverse` back.

    `slope` is the derivative of `inverse`.
    """

    function: Callable[[FloatArray], FloatArray]
    inverse: Callable[[FloatArray], FloatArray]
    slope: Callable[[FloatArray], FloatArray]


def capped(values: FloatArray, most: float) -> FloatArray:
    """The values themselves if none passes `most`: a look is far quicker than `np.minimum`."""
    return (
        values
        if np.maximum.reduce(values, None, initial=most) <= most
        else np.minimum(values, most)
    )


def _unchanged(values: FloatArray) -> FloatArray:
    return values


def _inverse_logit(eta: FloatArray) -> FloatArray:
    # Several times faster than expit on the large blocks that prediction passes.
    return 1 / (1 + np.exp(capped(-eta, 700)))


def _exp(eta: FloatArray) -> FloatArray:
    # A wild step of a solver must give a very poor fit, and not an overflow.
    return np.exp(capped(eta, LARGEST_EXPONENT))


def _cloglog(chance: FloatArray) -> FloatArray:
    return np.log(-np.log1p(-chance))


def _inverse_cloglog(eta: FloatArray) -> FloatArray:
    return -np.expm1(-_exp(eta))


def _logit_slope(eta: FloatArray) -> FloatArray:
    odds = np.exp(-np.abs(eta))
    return odds / np.square(1 + odds)


def _probit_slope(eta: FloatArray) -> FloatArray:
    return np.exp(-0.5 * np.square(eta)) / np.sqrt(2 * np.pi)


def _cloglog_slope(eta: FloatArray) -> FloatArray:
    hazard = _exp(eta)
    return hazard * np.exp(-hazard)


LINKS = {
    "identity": Link(_unchanged, _unchanged, np.ones_like),
    "log": Link(np.log, _exp, _exp),
    "logit": Link(special.logit, _inverse_logit, _logit_slope),
    "probit": Link(special.ndtri, special.ndtr, _probit_slope),
    "cloglog": Link(_cloglog, _inverse_cloglog, _cloglog_slope),
}
