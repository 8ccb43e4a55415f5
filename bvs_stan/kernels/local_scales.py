"""The horseshoe's local scales, each updated with every coefficient integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.cholesky import add_multiple, dot
from bvs_stan.kernels.compiled import entry, inner
from bvs_stan.kernels.polya_gamma import polya_gamma
from bvs_stan.kernels.variates import exponential

# Columns whose changes reach the precision matrix together, as one matrix product.
BLOCK = 16
TRIES = 3
CHANCE_BELOW_CUT = 0.125


@entry
def draw_weights(rng: Generator, trials: FloatArray, eta: FloatArray) -> FloatArray:
    """A Polya-Gamma weight for each row."""
    weights = np.empty_like(eta)
    for row in range(len(eta)):
        weights[row] = polya_gamma(rng, trials[row], eta[row])
    return weights


@entry
def update_scales(
    rng: Generator,
    columns: FloatArray,
    response: FloatArray,
    precision: FloatArray,
    scales: FloatArray,
    tau: float,
    slab: float,
    cut: float,
) -> None:
    """Renew `scales`, which are tau times the local ones, and the response's `precision` matrix.

    The caller has chosen these columns: every one with a scale above `cut`, and others by chance.
    """
    rows = len(response)
    for start in range(0, len(columns), BLOCK):
        block = columns[start : start + BLOCK]
        solved = block @ precision
        weighted = np.empty_like(solved)
        for j in range(len(block)):
            information, score = dot(solved[j], block[j], rows), dot(solved[j], response, rows)
            old = scales[start + j]
            scales[start + j] = new = _draw_scale(rng, old, information, score, tau, slab, cut)
            change = _variance(new, slab) - _variance(old, slab)
            gain = change / (1 + change * information)
            for row in range(rows):
                weighted[j, row] = gain * solved[j, row]
            for k in range(j + 1, len(block)):
                add_multiple(solved[k], -dot(weighted[j], block[k], rows), solved[j])
        add_multiple(precision.reshape(-1), -1.0, (weighted.T @ solved).reshape(-1))


@inner
def _draw_scale(
    rng: Generator,
    scale: float,
    information: float,
    score: float,
    tau: float,
    slab: float,
    cut: float,
) -> float:
    """Independence Metropolis. Offers come from the prior, or a half-Cauchy that fits the data."""
    # Sherman and Morrison's formula takes the column's own variance out of the response's.
    rest = max(1 - _variance(scale, slab) * information, 1e-14)
    information, score = information / rest, score / rest
    reach = math.sqrt(score * score + information) / information if information > 0 else tau
    held = _log_weight(scale, information, score, tau, slab, reach, cut)
    for _ in range(TRIES):
        width = tau if rng.random() < 0.5 else reach
        offer = width * math.tan(math.pi / 2 * (1 - rng.random()))
        weight = _log_weight(offer, information, score, tau, slab, reach, cut)
        if weight + exponential(rng) > held:
            scale, held = offer, weight
    return scale


@inner
def _log_weight(
    scale: float,
    information: float,
    score: float,
    tau: float,
    slab: float,
    reach: float,
    cut: float,
) -> float:
    """The log of likelihood, prior and chance of being chosen, over the density of offers."""
    variance, square = _variance(scale, slab), scale * scale
    spread = 1 + variance * information
    offers_over_prior = 1 + reach / tau * (tau * tau + square) / (reach * reach + square)
    divisor = offers_over_prior / (1.0 if scale > cut else CHANCE_BELOW_CUT)
    return (variance * score * score / spread - math.log(spread * divisor**2)) / 2


@inner
def _variance(scale: float, slab: float) -> float:
    return 1 / (1 / (scale * scale) + 1 / (slab * slab))
