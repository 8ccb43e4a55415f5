"""The gamma distribution of mean 1, which the negative binomial and Student's t are mixed over."""

from collections.abc import Iterator

import numpy as np
from scipy.special import digamma

from bvs_stan.arrays import FloatArray

# Beyond this shape a series keeps the digits that a difference would lose.
_LARGE = 1e3


def log_gap(shape: FloatArray) -> FloatArray:
    """The log of the mean less the mean of the log. The closest gamma to anything shares it."""
    series = (1 + 1 / (6 * shape)) / (2 * shape)
    return np.where(shape > _LARGE, series, np.log(shape) - digamma(shape))


def shape_with(gap: FloatArray) -> FloatArray:
    """The shape that has this `log_gap`."""
    # It is between 1 / (2 gap) and twice that, and each round gains about a digit.
    shape = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)
    for _ in range(8):
        shape = shape * log_gap(shape) / gap
    return shape


def expectation_grid(shape: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Values and their chances, whose mean and `log_gap` are the distribution's own."""
    logs = np.multiply.outer(np.linspace(-9, 4, 27), np.sqrt(1 / shape + 0.5 / shape**2))
    chances = np.exp(shape * (logs - np.expm1(logs)))
    chances /= chances.sum(axis=0)
    values = np.exp(logs)
    return zip(values / (chances * values).sum(axis=0), chances, strict=True)
