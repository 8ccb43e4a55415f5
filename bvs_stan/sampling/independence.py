"""Metropolis-Hastings with independent proposals.

A whitened posterior is often so near a normal that most draws from a matching proposal are
accepted. Each draw then costs one value of the density, where NUTS spends about seven gradients.
The chain is exact whatever the proposal, but a poor one sticks, so its fit is checked.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bvs_stan.arrays import BATCH, FloatArray, blocks, in_threads
from bvs_stan.errors import LimitError, OptionError
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs.target import Target
from bvs_stan.progress import progress_bar
from bvs_stan.sampling.metropolis import independence_chain
from bvs_stan.sampling.proposal import Proposal, Weighed, fit_proposal

PILOT_DRAWS = 200
MOST_DIMENSIONS = 150
# A linear family's data reduces to a row for each column, so below this NUTS costs next to nothing.
FEWEST_LINEAR_DIMENSIONS = 30
MOST_PROPOSED_VALUES = 250_000_000
# The importance weights' effective share of the draws, and the largest over their mean.
LOWEST_EFFICIENCY, HEAVIEST_WEIGHT = 0.4, 25.0
# The largest weight, over the mean, that a point this many SDs out may have.
HEAVIEST_TAIL_WEIGHT, TAIL_SDS = 4.0, 5.0
_TAILS_TRIED = 7
# So many tails are followed, by differences over this many SDs and a step of at most that many.
_RIDGES, _PACE, _LONGEST_STEP = 4, 0.5, 2.0
# Under this much work, a few milliseconds' worth, batches and threads cost more than they save.
_BATCH_WORK = 2**25


def independence(target: Target, settings: Settings) -> Posterior:
    """Sample, and say so if the proposal does not fit."""
    if _too_long(target, settings):
        raise LimitError(
            f"algorithm='independence' holds every proposal, and these pass the limit of "
            f"{MOST_PROPOSED_VALUES:,} values. Lower iter, or use algorithm='nuts'."
        )
    posterior = _sample(target, settings, insist=True)
    if posterior is None:
        raise OptionError(
            "algorithm='independence' needs a posterior that is near a normal, and this one is "
            "not. Use algorithm='nuts'."
        )
    return posterior


def independence_if_it_fits(target: Target, settings: Settings) -> Posterior | None:
    """Draws that pass every check, or None."""
    width = len(target.model.observations.labels)
    if target.model.family.linear:
        suited = width > FEWEST_LINEAR_DIMENSIONS and target.standard_normal
    else:
        suited = width <= MOST_DIMENSIONS and target.near_normal
    if not suited or _too_long(target, settings):
        return None
    posterior = _sample(target, settings, insist=False)
    return None if posterior is None or posterior.problems else posterior


def _too_long(target: Target, settings: Settings) -> bool:
    width = len(target.model.observations.labels) + 1
    return settings.chains * settings.draws * width > MOST_PROPOSED_VALUES


@np.errstate(all="ignore")  # a point that overflows has no weight, and is never accepted
def _sample(target: Target, settings: Settings, insist: bool) -> Posterior | None:
    rng, chains = settings.rng("independence"), settings.chains
    if (proposal := fit_proposal(target, rng)) is None:
        return None
    pilot = proposal.weigh(target, proposal.draw(rng, PILOT_DRAWS))
    df, reaches = _tails_that_reach(target, proposal, pilot)
    if df < proposal.df:
        proposal = replace(proposal, df=df)
        pilot = proposal.weigh(target, proposal.draw(rng, PILOT_DRAWS))
    if not np.isfinite(pilot.log_weight.max()):
        return None
    if not (insist or (reaches and _fits(pilot.log_weight))):
        return None
    # The pilot stands in for a warm-up: each chain starts at a draw resampled from it.
    weights = np.exp(pilot.log_weight - pilot.log_weight.max())
    starts = rng.choice(PILOT_DRAWS, chains, p=weights / weights.sum())

    parts, total = [pilot], chains * settings.draws
    with progress_bar(total, "Sampling", settings.progress, "draw") as bar:
        u = proposal.draw(rng, total)
        batches = [u[rows] for rows in blocks(total, 1, _batch_size(target))]
        for part in in_threads(partial(proposal.weigh, target), batches, settings.cores):
            parts.append(part)
            bar.update(len(part.points))
    points, log_density, log_weight = (
        np.concatenate(column) for column in zip(*parts, strict=True)
    )
    cautions: tuple[str, ...] = ()
    if not (reaches and _fits(log_weight)):
        if not insist:
            return None
        cautions = ("The proposal fits poorly, so the chains may stick. Use algorithm='nuts'.",)

    offers = np.arange(PILOT_DRAWS, len(points)).reshape(chains, -1)
    paths = np.array(
        [independence_chain(log_weight, *chain, rng) for chain in zip(starts, offers, strict=True)]
    )
    kept = paths[:, :: settings.thin]
    return target.posterior_at(
        points[kept],
        algorithm="independence",
        stats={"lp": log_density[kept], "diverging": np.zeros(kept.shape, bool)},
        tuning={"thin": settings.thin, "acceptance_rate": float((paths == offers).mean())},
        cautions=cautions,
    )


def _batch_size(target: Target) -> int:
    rows, width = target.model.conditioning_data.x.shape
    # A row's kernel costs about as much as 16 columns of its linear predictor.
    return BATCH if target.engine else max(BATCH, _BATCH_WORK // ((1 + rows) * (16 + width)))


def _tails_that_reach(target: Target, proposal: Proposal, pilot: Weighed) -> tuple[float, bool]:
    """The most degrees of freedom that keep the weights small far out along each coefficient and
    auxiliary, or else the fewest that are tried; and which it is.

    Few events give a coefficient a long tail. Draws from a proposal that misses it look perfect.
    """
    near = target.variables_at(np.vstack([proposal.mean, proposal.mean + proposal.root.T]))
    # Coefficients that are exactly normal, given sigma, have no tail to miss.
    values = near["aux"] if target.standard_normal else np.hstack([near["theta"], near["aux"]])
    directions = (values[1:] - values[0]).T
    directions = _unit(np.vstack([directions, -directions]))

    def height(u: FloatArray) -> FloatArray:
        return proposal.weigh(target, u).log_weight + proposal.log_density(u)

    if not target.standard_normal:
        directions = np.vstack([directions, _nearer_the_ridges(height, directions)])
    # Among many dimensions a t crowds its centre, so weights on an axis are misleadingly low. The
    # other coordinates are moved out, either way, to the distance at which draws lie.
    size = len(proposal.mean)
    aside = np.resize([1.0, -1.0], size) * math.sqrt(max(1 - TAIL_SDS**2 / size, 0))
    aside = aside - (directions @ aside)[:, None] * directions
    u = np.vstack([TAIL_SDS * directions + aside, TAIL_SDS * directions - aside])
    log_density = height(u) - np.logaddexp.reduce(pilot.log_weight) + math.log(PILOT_DRAWS)
    for df in np.geomspace(proposal.df, 2 + proposal.df / 10, _TAILS_TRIED):
        log_weight = log_density - replace(proposal, df=df).log_density(u)
        if log_weight.reshape(2, -1).mean(axis=0).max() < math.log(HEAVIEST_TAIL_WEIGHT):
            return df, True
    return df, False


def _nearer_the_ridges(
    height: Callable[[FloatArray], FloatArray], directions: FloatArray
) -> FloatArray:
    """The few directions whose far points are highest, each turned uphill by a Newton step.

    A tail can curve away from its parameter's direction, as when a larger nu needs a larger sigma.
    Whitening makes the curvature about 1, so the step is the slope.
    """
    ahead = directions[np.argsort(-height(TAIL_SDS * directions))[:_RIDGES]]
    size = ahead.shape[1]
    around = TAIL_SDS * ahead[:, None] + _PACE * np.eye(size + 1, size, -1)
    heights = height(around.reshape(-1, size)).reshape(len(ahead), -1)
    step = np.nan_to_num(heights[:, 1:] - heights[:, :1], posinf=0, neginf=0) / _PACE
    step -= np.vecdot(step, ahead)[:, None] * ahead
    step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP, 1)
    return _unit(TAIL_SDS * ahead + step)


def _unit(rows: FloatArray) -> FloatArray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _fits(log_weight: FloatArray) -> bool:
    weight = np.exp(log_weight - log_weight.max())
    efficiency = weight.mean() ** 2 / np.mean(weight**2)
    return bool(efficiency > LOWEST_EFFICIENCY and 1 / weight.mean() < HEAVIEST_WEIGHT)
