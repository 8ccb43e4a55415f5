"""Metropolis-Hastings with independent proposals.

A whitened posterior is often so near a normal that most draws from a matching proposal are
accepted. Each draw then costs one value of the density, where NUTS spends about seven gradients.
The chain is exact whatever the proposal, but a poor one sticks, so its fit is checked.
"""

from functools import partial

import numpy as np

from bvs_stan.arrays import BATCH, FloatArray, blocks, in_threads
from bvs_stan.errors import LimitError, OptionError
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.diagnostics import least_ess
from bvs_stan.programs.target import Target
from bvs_stan.progress import progress_bar
from bvs_stan.sampling.metropolis import independence_chain
from bvs_stan.sampling.proposal import Proposal, Weighed, fit_proposal
from bvs_stan.sampling.tails import with_tails_that_reach

PILOT_DRAWS = 200
MOST_DIMENSIONS = 150
# A linear family's data reduces to a row for each column, so below this NUTS costs next to nothing.
FEWEST_LINEAR_DIMENSIONS = 30
MOST_PROPOSED_VALUES = 250_000_000
# The importance weights' effective share of the draws, and the largest over their mean.
LOWEST_EFFICIENCY, HEAVIEST_WEIGHT = 0.4, 25.0
# Chains whose least ESS is under this share of their draws go on, for up to so many runs in all.
_COMFORTABLE_SHARE, _MOST_RUNS = 0.25, 3
_POOR_FIT = "The proposal fits poorly, so the chains may stick. Use algorithm='nuts'."
# Under this much work, a few milliseconds' worth, batches and threads cost more than they save.
_BATCH_WORK = 2**25


def independence(target: Target, settings: Settings) -> Posterior:
    """Sample, and say so if the proposal does not fit."""
    if too_long(target, settings):
        raise LimitError(
            f"algorithm='independence' holds every proposal, and these pass the limit of "
            f"{MOST_PROPOSED_VALUES:,} values. Lower iter, or use algorithm='nuts'."
        )
    hopeless = target.independent_coordinates > MOST_DIMENSIONS
    posterior = None if hopeless else _sample(target, settings, insist=True)
    if posterior is None:
        raise OptionError(
            "algorithm='independence' needs a posterior that is near a normal, and this one is "
            "not. Use algorithm='nuts'."
        )
    return posterior


def independence_if_it_fits(target: Target, settings: Settings) -> Posterior | None:
    """Draws that pass every check, or None."""
    if target.model.family.linear and not target.model.observations.groups:
        suited = target.width > FEWEST_LINEAR_DIMENSIONS and target.standard_normal
    else:
        suited = target.width <= MOST_DIMENSIONS and target.suits_independent_draws
    if not suited or too_long(target, settings):
        return None
    return _sample(target, settings, insist=False)


def too_long(target: Target, settings: Settings, runs: int = 1) -> bool:
    return runs * settings.chains * settings.draws * (target.width + 1) > MOST_PROPOSED_VALUES


@np.errstate(all="ignore")  # a point that overflows has no weight, and is never accepted
def _sample(target: Target, settings: Settings, insist: bool) -> Posterior | None:
    rng = settings.rng("independence")
    if (fitted := fit_proposal(target, rng)) is None:
        return None
    pilot = fitted.weigh(target, fitted.draw(rng, PILOT_DRAWS))
    proposal, reaches = with_tails_that_reach(target, fitted, pilot)
    if proposal is not fitted:
        pilot = proposal.weigh(target, proposal.draw(rng, PILOT_DRAWS))
    if not np.isfinite(pilot.log_weight.max()):
        return None
    if not (insist or (reaches and _fits(pilot.log_weight))):
        return None

    offered = _extended(pilot, target, proposal, settings, rng)
    if insist:
        fits = reaches and _fits(offered.log_weight)
        return chains_through(offered, target, settings, rng, () if fits else (_POOR_FIT,))
    extensible = settings.open_ended and not too_long(target, settings, _MOST_RUNS)
    most_runs = _MOST_RUNS if extensible else 1
    for runs in range(1, most_runs + 1):
        if runs > 1:
            offered = _extended(offered, target, proposal, settings, rng)
        if not _fits(offered.log_weight, most_runs):
            return None
        if _fits(offered.log_weight, runs):
            posterior = chains_through(offered, target, settings, rng)
            if not posterior.problems and (runs == most_runs or comfortable(posterior)):
                return posterior
    return None


def comfortable(posterior: Posterior) -> bool:
    return least_ess(posterior.convergence) >= _COMFORTABLE_SHARE * posterior.size


def _extended(
    earlier: Weighed,
    target: Target,
    proposal: Proposal,
    settings: Settings,
    rng: np.random.Generator,
) -> Weighed:
    """The earlier proposals, and after them those of one more run."""
    parts, total = [earlier], settings.chains * settings.draws
    with progress_bar(total, "Sampling", settings.progress, "draw") as bar:
        u = proposal.draw(rng, total)
        batches = [u[rows] for rows in blocks(total, 1, _batch_size(target))]
        for part in in_threads(partial(proposal.weigh, target), batches, settings.cores):
            parts.append(part)
            bar.update(len(part.points))
    return Weighed(*map(np.concatenate, zip(*parts, strict=True)))


def chains_through(
    offered: Weighed,
    target: Target,
    settings: Settings,
    rng: np.random.Generator,
    cautions: tuple[str, ...] = (),
) -> Posterior:
    """The pilot, which comes first, stands in for a warm-up: each chain starts at a draw of it."""
    points, log_density, log_weight = offered
    weights = np.exp(log_weight[:PILOT_DRAWS] - log_weight[:PILOT_DRAWS].max())
    starts = rng.choice(PILOT_DRAWS, settings.chains, p=weights / weights.sum())
    offers = np.arange(PILOT_DRAWS, len(points)).reshape(settings.chains, -1)
    paths = np.array(
        [independence_chain(log_weight, *chain, rng) for chain in zip(starts, offers, strict=True)]
    )
    thin = settings.thin * (offers.shape[1] // settings.draws)
    kept = paths[:, ::thin]
    return target.posterior_at(
        points[kept],
        algorithm="independence",
        stats={"lp": log_density[kept], "diverging": np.zeros(kept.shape, bool)},
        tuning={"thin": thin, "acceptance_rate": float((paths == offers).mean())},
        cautions=cautions,
    )


def _batch_size(target: Target) -> int:
    rows, width = target.model.conditioning_data.x.shape
    # A row's kernel costs about as much as 16 columns of its linear predictor.
    return BATCH if target.engine else max(BATCH, _BATCH_WORK // ((1 + rows) * (16 + width)))


def _fits(log_weight: FloatArray, runs: int = 1) -> bool:
    """A chain holds a point for about as many offers as its weight is times the mean."""
    weight = np.exp(log_weight - log_weight.max())
    efficiency = weight.mean() ** 2 / np.mean(weight**2)
    return bool(efficiency > LOWEST_EFFICIENCY and 1 / weight.mean() < runs * HEAVIEST_WEIGHT)
