"""Whether a proposal reaches as far as the posterior does, and how it is made to.

Few events give a coefficient a long tail. Draws from a proposal that misses it look perfect, so the
importance weights are looked up far out, where no draw may have been.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.programs.target import Target
from bvs_stan.sampling.proposal import Arch, Outposts, Proposal, Weighed

# The largest weight, over the mean, that a point this many SDs out may have.
HEAVIEST_TAIL_WEIGHT, TAIL_SDS = 4.0, 5.0
_TAILS_TRIED = 7
# With this SD in its log, an auxiliary is over six SDs from where its likelihood levels off.
_SETTLED_SD = 0.15
# So many tails are followed, by differences over this many SDs and a step of at most that many.
_RIDGES, _PACE, _LONGEST_STEP = 4, 0.5, 2.0
# Where the arch moves a far point by more SDs than this, it is tried with these shares undone.
_HARMLESS_LIFT, _SHARES_UNDONE = 1.0, (0, 0.2, 0.4, 0.7, 1)
# Tails are given outposts at these SDs, until they are spent.
_OUTPOST_SDS = TAIL_SDS, 7.5, 10.0, 12.5
# An outpost makes this many times the draws that its tail is due, and all of them at most so many.
_GENEROSITY, _MOST_OUTPOST_SHARE = 5.0, 0.15


class _FarPoints(NamedTuple):
    """Two points `u` for each of the `directions`, and the posterior's log density there."""

    directions: FloatArray
    u: FloatArray
    log_density: FloatArray

    def log_weights(self, proposal: Proposal, centres: FloatArray | float = 0.0) -> FloatArray:
        """One for each direction, if the proposal were moved to that direction's centre."""
        return (self.log_density - proposal.log_density(self.u - centres)).mean(axis=0)

    def missed_by(self, proposal: Proposal) -> np.ndarray:
        return ~(self.log_weights(proposal) < math.log(HEAVIEST_TAIL_WEIGHT))


def with_tails_that_reach(
    target: Target, proposal: Proposal, pilot: Weighed
) -> tuple[Proposal, bool]:
    """The proposal, changed to keep the weights small far out along every parameter; and whether
    that succeeded."""
    log_mass = np.logaddexp.reduce(pilot.log_weight) - math.log(len(pilot.log_weight))

    def height(u: FloatArray) -> FloatArray:
        return proposal.weigh(target, u).log_weight + proposal.log_density(u) - log_mass

    look = partial(_far_points, height, curved=not target.standard_normal)
    directions = _parameter_directions(target, proposal)
    if proposal.arch is not None:
        directions = np.vstack([directions, _off_the_arch(height, directions, proposal.arch)])
    far = look(directions, TAIL_SDS)
    if not far.missed_by(proposal).any():
        return proposal, True
    with_outposts = partial(_with_outposts, proposal, far, look, target.spent_tail)
    if not target.model.family.auxiliaries:
        return with_outposts()
    # An auxiliary's tail can be a wide shelf, which only a heavier t covers, unless it is settled.
    for df in np.geomspace(proposal.df, 2 + proposal.df / 10, _TAILS_TRIED)[1:]:
        heavier = replace(proposal, df=float(df))
        if not far.missed_by(heavier).any():
            return heavier, True
    return with_outposts() if _settled(target, pilot) else (heavier, False)


def _settled(target: Target, pilot: Weighed) -> bool:
    """Whether the auxiliaries are so well known that they barely change the others' spread."""
    logs = np.log(target.variables_at(pilot.points)["aux"])
    return bool((logs.std(axis=0) < _SETTLED_SD).all())


def _with_outposts(
    proposal: Proposal,
    far: _FarPoints,
    look: Callable[[FloatArray, float], _FarPoints],
    spent: float,
) -> tuple[Proposal, bool]:
    """Follow the tails outward, and put a copy of the t just inside each point that is missed."""
    centres, shares = [], []
    for sds in _OUTPOST_SDS:
        far = far if sds == TAIL_SDS else look(far.directions, sds)
        missed, inside = far.missed_by(proposal), (sds - 1) * far.directions
        due = np.exp(far.log_weights(proposal, inside)[missed])
        centres.append(inside[missed])
        shares.append(_GENEROSITY * due)
        outposts = Outposts(np.vstack(centres), np.concatenate(shares))
        if not outposts.shares.sum() < _MOST_OUTPOST_SHARE:
            break
        if due.sum() < spent and sds > TAIL_SDS:
            return replace(proposal, outposts=outposts), True
    return proposal, False


def _parameter_directions(target: Target, proposal: Proposal) -> FloatArray:
    """Those in which each parameter rises and falls fastest."""
    values = target.watched(np.vstack([proposal.mean, proposal.mean + proposal.root.T]))
    directions = (values[1:] - values[0]).T
    return _unit(np.vstack([directions, -directions]))


def _off_the_arch(
    height: Callable[[FloatArray], FloatArray], directions: FloatArray, arch: Arch
) -> FloatArray:
    """More directions, for the far points that are higher if they go less far along the arch.

    An arch curves for ever, but the posterior's ridge straightens, and soon if a column is skewed.
    A far point that rides the arch then finds nothing, while the tail passes beside it.
    """
    far = TAIL_SDS * directions
    lift = arch.height(far) - arch.height(np.zeros_like(arch.axis))
    if not (lifted := np.abs(lift) > _HARMLESS_LIFT).any():
        return directions[lifted]
    undone = np.outer(_SHARES_UNDONE, lift[lifted])
    tried = _unit(far[lifted] - undone[..., None] * arch.axis)
    heights = height(TAIL_SDS * tried.reshape(-1, len(arch.axis))).reshape(tried.shape[:2])
    best = heights.argmax(axis=0)
    return tried[best[best > 0], best > 0]


def _far_points(
    height: Callable[[FloatArray], FloatArray], directions: FloatArray, sds: float, curved: bool
) -> _FarPoints:
    if curved:
        directions = np.vstack([directions, _nearer_the_ridges(height, directions, sds)])
    # Among many dimensions a t crowds its centre, so weights on an axis are misleadingly low. The
    # other coordinates are moved out, either way, to the distance at which draws lie.
    size = directions.shape[1]
    aside = np.resize([1.0, -1.0], size) * math.sqrt(max(1 - TAIL_SDS**2 / size, 0))
    aside = aside - (directions @ aside)[:, None] * directions
    u = np.stack([sds * directions + aside, sds * directions - aside])
    return _FarPoints(directions, u, height(u.reshape(-1, size)).reshape(2, -1))


def _nearer_the_ridges(
    height: Callable[[FloatArray], FloatArray], directions: FloatArray, sds: float
) -> FloatArray:
    """The few directions whose far points are highest, each turned uphill by a Newton step.

    A tail can curve away from its parameter's direction, as when a larger nu needs a larger sigma.
    Whitening makes the curvature about 1, so the step is the slope.
    """
    ahead = directions[np.argsort(-height(sds * directions))[:_RIDGES]]
    size = ahead.shape[1]
    around = sds * ahead[:, None] + _PACE * np.eye(size + 1, size, -1)
    heights = height(around.reshape(-1, size)).reshape(len(ahead), -1)
    step = np.nan_to_num(heights[:, 1:] - heights[:, :1], posinf=0, neginf=0) / _PACE
    step -= np.vecdot(step, ahead)[:, None] * ahead
    step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP, 1)
    return _unit(sds * ahead + step)


def _unit(rows: FloatArray) -> FloatArray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)
