"""Links: how the expected response follows from the linear predictor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bvs_stan.arrays import FloatArray


class Link(NamedTuple):
    """`function` takes the expected response to the linear predictor, and `inverse` back."""

    function: Callable[[FloatArray], FloatArray]
    inverse: Callable[[FloatArray], FloatArray]


def _unchanged(values: FloatArray) -> FloatArray:
    return values


def _inverse_logit(eta: FloatArray) -> FloatArray:
    # Several times faster than expit on the large blocks that prediction passes.
    return 1 / (1 + np.exp(np.minimum(-eta, 700)))


LINKS = {
    "identity": Link(_unchanged, _unchanged),
    "log": Link(np.log, np.exp),
    "logit": Link(special.logit, _inverse_logit),
}
