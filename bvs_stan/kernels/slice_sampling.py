"""Slice sampling of one parameter under any prior: log sigma, or an intercept."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import inlined, inner
from bvs_stan.kernels.variates import exponential

# Shrinking a wide slice is cheap, and lets a chain come in quickly from far away.
WIDTH_IN_SDS = 2000


@bundle
class Table(NamedTuple):
    """A log density at rising points, so close that it is linear between them."""

    points: FloatArray
    values: FloatArray


@inlined
def draw_scalar(
    rng: Generator, prior: Table, now: float, slope: float, precision: float, squares: float
) -> float:
    """Update t, whose log likelihood is slope t - precision t^2 / 2 - squares exp(-2 t) / 2."""
    width = WIDTH_IN_SDS / math.sqrt(precision if precision else 1 - 2 * slope)
    low = now - width * rng.random()
    high, point, level = low + width, now, math.nan
    while True:
        height = interpolate(prior, point)[0] + (slope - precision * point / 2) * point
        if squares:
            height -= squares * math.exp(-2 * point) / 2
        if math.isnan(level):
            level = height - exponential(rng)
        elif height > level:
            return point
        elif point < now:
            low = point
        else:
            high = point
        if not high - low > 1e-15 * width or math.isnan(level):
            return now
        point = low + (high - low) * rng.random()


@inner
def interpolate(table: Table, point: float) -> tuple[float, float]:
    """The log density at a point, and its slope."""
    low, high = 0, len(table.points) - 1
    if not table.points[low] <= point <= table.points[high]:
        return -math.inf, 0.0
    while high - low > 1:
        middle = (low + high) // 2
        if table.points[middle] <= point:
            low = middle
        else:
            high = middle
    slope = (table.values[high] - table.values[low]) / (table.points[high] - table.points[low])
    return table.values[low] + slope * (point - table.points[low]), slope
