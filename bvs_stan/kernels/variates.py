"""Draws for which numba's own methods are slow to compile."""

import math

from numpy.random import Generator

from bvs_stan.kernels.compiled import inner


@inner
def exponential(rng: Generator) -> float:
    """A standard exponential draw, by inversion."""
    return -math.log(1 - rng.random())


@inner
def gamma(rng: Generator, shape: float) -> float:
    """A standard gamma draw, by Marsaglia and Tsang's method."""
    d, factor = shape - 1 / 3, 1.0
    if shape < 1:
        d, factor = d + 1, math.exp(-exponential(rng) / shape)
    while True:
        x = rng.standard_normal()
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and -exponential(rng) < x * x / 2 + d * (1 - v + math.log(v)):
            return factor * d * v
