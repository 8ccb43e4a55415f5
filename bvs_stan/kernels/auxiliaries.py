"""Moving a family's auxiliaries between corrected sweeps, given the linear predictor.

A sigma only stretches the residuals, so it moves freely. The others move among a few candidates,
each of which has its own table of the likelihood.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.likelihood import Likelihood, log_ratio
from bvs_stan.kernels.slice_sampling import Table, interpolate
from bvs_stan.kernels.variates import exponential

# The SD of a step, times the root of the number of observations: about 2.4 SDs of log sigma.
STRIDE = 2.2


@bundle
class Candidates(NamedTuple):
    """Values for the end of a parameter vector. A log sigma that moves freely is just before."""

    logs: FloatArray  # a row for each of the curves' tables
    log_weights: FloatArray  # all of a candidate's log probability that its table lacks
    scales: FloatArray  # the curves' scale for each, per unit of such a sigma
    sigma_prior: Table  # of its log; empty if there is none
    observations: float
    steps: int


@inner
def move_auxiliaries(
    rng: Generator,
    candidates: Candidates,
    rows: Likelihood,
    scale: FloatArray | None,
    eta: FloatArray,
    values: FloatArray,
) -> None:
    """Metropolis steps, of sigma and of the rest in turn. The curves follow `values`."""
    (count, size), prior, chosen = candidates.logs.shape, candidates.sigma_prior, rows.curves.chosen
    first, free = len(values) - size, len(prior.points) > 0
    pick = chosen[0]
    log_sigma = offer = values[first - 1] if free else 0.0
    held = -math.inf
    for step in range(candidates.steps + 1):
        if scale is not None:
            scale[0] = candidates.scales[chosen[0]] * math.exp(offer)
        height = log_ratio(rows, eta) + candidates.log_weights[chosen[0]]
        if free:
            height += interpolate(prior, offer)[0] - candidates.observations * offer
        if height + exponential(rng) > held:
            pick, log_sigma, held = chosen[0], offer, height
        chosen[0], offer = pick, log_sigma
        if free and (step % 2 or not size):
            offer += STRIDE / math.sqrt(candidates.observations) * rng.standard_normal()
        else:
            chosen[0] = (pick + 1 + int(rng.random() * (count - 1))) % count
    chosen[0] = pick
    if scale is not None:
        scale[0] = candidates.scales[pick] * math.exp(log_sigma)
    if free:
        values[first - 1] = log_sigma
    for i in range(size):
        values[first + i] = candidates.logs[pick, i]
