"""The spike of SSVS.

A coefficient is a spike part, which is always there, plus a slab part, which is zero when its
term is out. Given the spike parts SSVS is an exact-zero model, whose moves mix when the spike is
narrow. The textbook step, given the whole coefficients, mixes when it is wide. A sweep makes both.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.kernels.cholesky import add_multiple, dot
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.indicators import ORPHANS, Indicators, toggle
from bvs_stan.kernels.moves import logistic
from bvs_stan.kernels.record import Position


class Spike(NamedTuple):
    """The spike, in units of the slab's SD.

    Its parts are drawn along the principal axes of the columns, where they are nearly independent.
    """

    sd: float
    wide: bool  # whether inclusion is better estimated from the textbook step
    axes: FloatArray  # orthonormal rows
    images: FloatArray  # the linear predictor of each axis


@inner
def textbook_step(
    rng: Generator, spike: Spike, state: Indicators, free: IntArray, at: Position
) -> None:
    """Draw each indicator given the coefficients, and then how those split into their parts."""
    variance, beta = spike.sd**2, at.values
    for term in free:
        was_on = state.on[term]
        odds = toggle(state, term) * (-1 if was_on else 1)
        for column in range(state.starts[term], state.starts[term + 1]):
            odds += math.log(spike.sd) + beta[column] ** 2 * (1 / variance - 1) / 2
        chance = (1.0 if was_on else 0.0) if state.counts[ORPHANS] else logistic(odds)
        if (rng.random() < chance) == was_on:
            toggle(state, term)
        if spike.wide:
            at.chances[term] = chance
    for term in range(len(state.on)):
        for column in range(state.starts[term], state.starts[term + 1]):
            at.parts[column] = beta[column]
            if state.on[term]:
                spread = math.sqrt(variance * (1 - variance))
                at.parts[column] = variance * beta[column] + spread * rng.standard_normal()


@inner
def draw_parts(
    rng: Generator, spike: Spike, first: int, noise: float, at: Position, along: FloatArray
) -> None:
    """Draw the spike parts given the slab parts. `along` is working space, one for each axis."""
    beta, width = at.values, len(at.parts)
    for i in range(len(at.spiked)):
        at.spiked[i] = 0.0
    for axis in range(len(spike.axes)):
        image, old = spike.images[axis], dot(spike.axes[axis], at.parts, width)
        information, score = _information_and_score(image, at.weights, at.residual)
        precision = information / noise + 1 / spike.sd**2
        new = (score + information * old) / noise / precision
        new += rng.standard_normal() / math.sqrt(precision)
        _subtract_weighted(at.residual, new - old, at.weights, image)
        add_multiple(at.spiked, new, image)
        along[axis] = new
    # The data say nothing off the axes: draw from the prior, and then set each axis.
    for column in range(first, width):
        beta[column] -= at.parts[column]
        at.parts[column] = spike.sd * rng.standard_normal()
    for axis in range(len(spike.axes)):
        gap = along[axis] - dot(spike.axes[axis], at.parts, width)
        add_multiple(at.parts, gap, spike.axes[axis])
    add_multiple(beta, 1.0, at.parts)


@inner
def _information_and_score(
    image: FloatArray, weights: FloatArray, residual: FloatArray
) -> tuple[float, float]:
    information, score = 0.0, 0.0
    for i in range(len(image)):
        information += weights[i] * image[i] * image[i]
        score += residual[i] * image[i]
    return information, score


@inner
def _subtract_weighted(
    residual: FloatArray, multiple: float, weights: FloatArray, image: FloatArray
) -> None:
    for i in range(len(image)):
        residual[i] -= multiple * weights[i] * image[i]
