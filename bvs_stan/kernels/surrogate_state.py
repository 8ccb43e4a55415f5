"""The points that a search under a surrogate visits, and what it knows of each."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray, IntArray, Singles
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.likelihood import Likelihood, log_ratio, predict
from bvs_stan.kernels.slice_sampling import Table, interpolate

# A jump that was made against the odds says little of the surrogate, so it is counted apart.
JUMPS, TRAJECTORIES, LONG_SHOTS = 0, 1, 2


@bundle
class Surrogate(NamedTuple):
    """A Gaussian regression for the slab parts b, with the standing parts integrated out.

    Those are in every model: the spike parts, and an intercept whose prior is not normal. Under
    the surrogate they are `spread' (standing + level - pull b)`, for a standard normal `standing`.

    Reading the design is most of the work, so it is usually held in single precision. The
    surrogate itself is in double, which leaves only its small error to be rounded.
    """

    design: Singles  # Z', and last the intercept's column if its prior is not normal
    offset: FloatArray
    rows: Likelihood
    gram: FloatArray
    scores: FloatArray
    root: FloatArray  # lower triangular, with root root' = gram + diag(ridge)
    spread: FloatArray
    gather: FloatArray  # undoes spread'
    level: FloatArray
    pull: FloatArray
    shift_prior: Table


@bundle
class Point(NamedTuple):
    """A position, with all that follows from it."""

    slab: FloatArray
    standing: FloatArray
    values: FloatArray
    log_ratio: FloatArray  # one number


@bundle
class Space(NamedTuple):
    """A chain's working space."""

    chances: FloatArray
    terms: IntArray
    used: IntArray
    eta: FloatArray
    slopes: Singles  # of `log_ratio`, in each row
    perturbed: FloatArray  # s + noise
    gradient: FloatArray
    position: FloatArray  # on a trajectory, whitened: the included slab parts, then `standing`
    momentum: FloatArray
    spare: FloatArray
    accepted: FloatArray  # for each kind of move: the summed chances, and a count


@inner
def place(
    surrogate: Surrogate, factor: Factor, standing: FloatArray, point: Point, space: Space
) -> int:
    """Put a point at these standing parts, and at the included slab parts in `space.spare`.

    `space.eta` gets its linear predictor, and `space.used` the columns of the design whose
    coefficients are not zero. Returns their number.
    """
    width, size, columns = len(point.slab), factor.size[0], len(surrogate.design)
    point.values[width] = 0.0
    for column in range(width):
        point.values[column] = point.slab[column] = 0.0
    for i in range(size):
        point.values[factor.order[i]] = point.slab[factor.order[i]] = space.spare[i]
    for i in range(len(point.standing)):
        point.standing[i] = standing[i]
        along = standing[i] + surrogate.level[i] - dot(surrogate.pull[i], point.slab, width)
        add_multiple(point.values, along, surrogate.spread[i])
    shifted = columns - width
    spiked = len(point.standing) > shifted
    count = columns if spiked else size + shifted
    for i in range(count):
        space.used[i] = i if spiked else factor.order[i] if i < size else width
    predict(surrogate.design, surrogate.offset, point.values, space.used[:count], space.eta)
    return count


@inner
def weigh(surrogate: Surrogate, point: Point, eta: FloatArray) -> None:
    """Work out the log ratio of a point with this linear predictor."""
    point.log_ratio[0] = log_ratio(surrogate.rows, eta)
    if len(surrogate.shift_prior.points):
        point.log_ratio[0] += interpolate(surrogate.shift_prior, point.values[len(point.slab)])[0]


@inner
def metropolis(
    rng: Generator, now: Point, new: Point, gain: float, accepted: FloatArray
) -> tuple[float, bool]:
    """Make `now` a copy of `new`, or not. `gain` is the log odds for that, the points' own aside.

    Returns the chance, which is also put on record for warm-up, and the decision.
    """
    log_odds = gain + new.log_ratio[0] - now.log_ratio[0]
    # They are not finite after a trajectory that diverged.
    chance = math.exp(min(log_odds, 0.0)) if math.isfinite(log_odds) else 0.0
    accepted[0] += chance
    accepted[1] += 1
    if rng.random() >= chance:
        return chance, False
    _copy(new.slab, now.slab)
    _copy(new.standing, now.standing)
    _copy(new.values, now.values)
    now.log_ratio[0] = new.log_ratio[0]
    return chance, True


@inner
def _copy(values: FloatArray, copies: FloatArray) -> None:
    for i in range(len(values)):
        copies[i] = values[i]
