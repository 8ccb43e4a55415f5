"""The points that a search under a surrogate visits, and what it knows of each."""

import math
from typing import NamedTuple

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.likelihood import Likelihood, log_ratio, predict
from bvs_stan.kernels.slice_sampling import Table, interpolate

JUMPS, TRAJECTORIES = 0, 1


class Surrogate(NamedTuple):
    """A Gaussian regression for the slab parts b, with the standing parts integrated out.

    Those are in every model: the spike parts, and an intercept whose prior is not normal. Under
    the surrogate they are `spread' (standing + level - pull b)`, for a standard normal `standing`.
    """

    rows: Likelihood
    gram: FloatArray
    scores: FloatArray
    root: FloatArray  # lower triangular, with root root' = gram + diag(ridge)
    spread: FloatArray
    gather: FloatArray  # undoes spread'
    level: FloatArray
    pull: FloatArray
    shift_prior: Table


class Point(NamedTuple):
    """A position, with all that follows from it."""

    slab: FloatArray
    standing: FloatArray
    values: FloatArray
    slopes: FloatArray  # of `log_ratio`, in each row
    log_ratio: FloatArray  # one number


class Space(NamedTuple):
    """A chain's working space."""

    chances: FloatArray
    terms: IntArray
    used: IntArray
    eta: FloatArray
    perturbed: FloatArray  # s + noise
    gradient: FloatArray
    position: FloatArray  # on a trajectory, whitened: the included slab parts, then `standing`
    momentum: FloatArray
    spare: FloatArray
    accepted: FloatArray  # for JUMPS and TRAJECTORIES: the summed chances, and a count


@inner
def evaluate(surrogate: Surrogate, factor: Factor, point: Point, space: Space) -> None:
    """Work out the rest of a point from its slab and standing parts."""
    width = len(point.slab)
    point.values[width] = 0.0
    for column in range(width):
        point.values[column] = point.slab[column]
    for i in range(len(point.standing)):
        along = point.standing[i] + surrogate.level[i] - dot(surrogate.pull[i], point.slab, width)
        add_multiple(point.values, along, surrogate.spread[i])
    predict(
        surrogate.rows, point.values, space.used[: list_used(surrogate, factor, space)], space.eta
    )
    point.log_ratio[0] = log_ratio(surrogate.rows, space.eta, point.slopes)
    if len(surrogate.shift_prior.points):
        point.log_ratio[0] += interpolate(surrogate.shift_prior, point.values[width])[0]


@inner
def list_used(surrogate: Surrogate, factor: Factor, space: Space) -> int:
    """List the columns of the design whose coefficients are not zero, and return their number."""
    width, shifted = len(surrogate.rows.design), len(surrogate.shift_prior.points) > 0
    spiked = len(surrogate.level) > shifted
    count = width if spiked else factor.size[0] + shifted
    for i in range(count):
        space.used[i] = i if spiked else factor.order[i] if i < factor.size[0] else width - 1
    return count


@inner
def place(factor: Factor, included: FloatArray, standing: FloatArray, point: Point) -> None:
    for column in range(len(point.slab)):
        point.slab[column] = 0.0
    for i in range(factor.size[0]):
        point.slab[factor.order[i]] = included[i]
    for i in range(len(point.standing)):
        point.standing[i] = standing[i]


@inner
def metropolis(log_odds: float) -> float:
    """The chance of acceptance, which is zero for a trajectory that diverged."""
    return math.exp(min(log_odds, 0.0)) if math.isfinite(log_odds) else 0.0


@inner
def note(space: Space, kind: int, chance: float) -> None:
    """Put a chance of acceptance on record, for warm-up to find the pace by."""
    space.accepted[kind, 0] += chance
    space.accepted[kind, 1] += 1


@inner
def copy(source: Point, target: Point) -> None:
    for field in range(len(source)):
        values, copies = source[field], target[field]
        for i in range(len(values)):
            copies[i] = values[i]
