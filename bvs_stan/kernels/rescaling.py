"""Moving sigma between corrected sweeps. It only stretches the residuals, so the table stays."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.likelihood import Likelihood, log_ratio
from bvs_stan.kernels.slice_sampling import Table, interpolate
from bvs_stan.kernels.variates import exponential

STEPS = 2
# The SD of a step, times the root of the number of observations: about 2.4 SDs of log sigma.
STRIDE = 2.2


class Scaling(NamedTuple):
    """The prior of log sigma, its place in a parameter vector, and the number of observations."""

    prior: Table
    place: int
    observations: float


@inner
def rescale(
    rng: Generator, scaling: Scaling, rows: Likelihood, eta: FloatArray, log_sigma: float
) -> float:
    """Metropolis steps given the predictor. Returns the new log sigma, which the curves follow."""
    assert rows.curves.scale is not None
    scale, start, offer, held = rows.curves.scale, log_sigma, log_sigma, -math.inf
    unit = scale[0]
    for _ in range(STEPS + 1):
        scale[0] = unit * math.exp(offer - start)
        height = (
            log_ratio(rows, eta)
            - scaling.observations * offer
            + interpolate(scaling.prior, offer)[0]
        )
        if height + exponential(rng) > held:
            log_sigma, held = offer, height
        offer = log_sigma + STRIDE / math.sqrt(scaling.observations) * rng.standard_normal()
    scale[0] = unit * math.exp(log_sigma - start)
    return log_sigma
