"""The sweeps that do not count: finding the likely models, and choosing how to move among them."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.hamiltonian import QUARTER_TURN
from bvs_stan.kernels.surrogate_state import JUMPS, TRAJECTORIES
from bvs_stan.model import Settings
from bvs_stan.sampling.metropolis import tuned_step
from bvs_stan.selection.batch_means import BATCHES, BatchMeans
from bvs_stan.selection.searching.candidates import CandidateSource
from bvs_stan.selection.searching.chain_group import ChainGroup
from bvs_stan.selection.searching.joint_terms import crossings
from bvs_stan.selection.searching.plan import GIBBS_ONLY, USUAL_ANGLE, Turn, holding, opening
from bvs_stan.selection.searching.rare_levels import rare_terms
from bvs_stan.selection.searching.surrogate import Expansion

HOLDING_SWEEPS, OPENING_SWEEPS, LEAST_WARMUP = 5, 40, 160
MOST_SCOUTINGS = 4
# A surrogate is fitted in rounds, each to so many draws of a chain, so many sweeps apart.
FEWEST_ROUNDS, MOST_ROUNDS, ROUND_DRAWS, DRAW_SPACING = 8, 16, 10, 3
ACCEPTANCE_SOUGHT, LEAST_ACCEPTANCE, LEAST_ANGLE = 0.85, 0.4, 0.05
# A logit needs no surrogate, and gains by one only with enough rows and not too many columns.
FEWEST_LOGIT_ROWS, MOST_LOGIT_COLUMNS = 300, 1000
# The turns under the fitted surrogate and under its guard.
FITTED_SWEEPS, GUARD_SWEEPS = 30, 2
# Rare terms have a turn in a cycle of this length: most of it, unless the coefficients need short
# steps, and so mix only under the fitted surrogate.
CYCLE, RARE_SWEEPS, FEWER_RARE_SWEEPS = 16, 14, 4


def explore(group: ChainGroup) -> BatchMeans:
    """The opening sweeps. Terms that enter together may uncover more, so they are sought again."""
    problem = group.problem
    pip = problem.prior.inclusion()
    group.adopt(opening(problem, []), pip)
    group.advance(1, OPENING_SWEEPS // 4, keep=False)
    for scouting in range(MOST_SCOUTINGS):
        before = group.chains[0].state.on.copy()
        sets = group.scout(afresh=not scouting)
        group.adopt(holding(problem), pip)
        group.advance(1, HOLDING_SWEEPS, keep=False)
        group.adopt(opening(problem, group.found), pip)
        estimates = group.advance(2, OPENING_SWEEPS // 2, keep=False)
        sets += group.learn(crossings(estimates.lately))
        gained = (estimates.lately.max(axis=0) > 0.95) & ~before
        if group.regroup(estimates.lately):
            estimates = group.advance(2, OPENING_SWEEPS // 2, keep=False)
        if not any(gained[list(terms)].all() for terms in sets):
            break
    return estimates


def begin(group: ChainGroup, estimates: BatchMeans, settings: Settings) -> BatchMeans:
    """Warm up from these estimates, and return those of the first draws that count."""
    warmup = LEAST_WARMUP if settings.open_ended else max(settings.stated_warmup, LEAST_WARMUP)
    if _needs_surrogate(group):
        estimates = _fit_surrogate(group, estimates)
        warmup -= LEAST_WARMUP - OPENING_SWEEPS  # the rounds were warm-up too
    _add_turn_of_rare_terms(group)
    group.retune(estimates)
    group.retune(group.advance(1, warmup, keep=False))
    for chain in group.chains:
        chain.kept.forget()
    return group.advance(BATCHES, math.ceil(settings.draws / BATCHES), keep=True)


def _needs_surrogate(group: ChainGroup) -> bool:
    """Whether to move under a surrogate, as any family must that has no exact Gibbs sweep.

    Polya-Gamma weights overstate the information where probabilities are near 0 or 1, and the
    Gibbs sampler's steps are then so much the shorter: it is as slow as with that many more rows.
    """
    problem = group.problem
    width, rows = problem.columns.shape
    if not problem.logistic:
        return not problem.log_sigma
    if problem.prior.forced.all() or width > MOST_LOGIT_COLUMNS:
        return False
    information = Expansion.over(problem, group.positions).weight.sum()
    enough = FEWEST_LOGIT_ROWS + width * (4 if problem.spike else 1)
    return rows * group.chains[0].at.weights.sum() > enough * information


def _fit_surrogate(group: ChainGroup, estimates: BatchMeans) -> BatchMeans:
    """Move under a surrogate fitted to the latest draws, over and over, and find its angle.

    One that was fitted to a few draws can misjudge a term so badly that it never flips. So a guard
    takes turns with it that owes nothing to those draws, as it is fitted at the full model's mode.
    """
    problem, angle = group.problem, USUAL_ANGLE
    guard = Turn(
        GUARD_SWEEPS, group.shared.surrogate(group.shared.expansion), angle=0.0, ceiling=0.0
    )
    if not problem.logistic:
        # The opening sweeps were not exact, and may have left a chain far from its posterior.
        for chain in group.chains:
            chain.go_to_mode()
    draws = group.positions
    for done in range(1, MOST_ROUNDS + 1):
        if problem.auxiliaries:
            source = CandidateSource.near(group.shared, draws)
            for chain in group.chains:
                chain.draw_from(source)
        fitted = group.shared.surrogate(Expansion.over(problem, draws))
        group.turns = Turn(DRAW_SPACING - 1, fitted, angle), replace(guard, sweeps=1)
        group.retune(estimates)
        estimates, latest = _round(group)
        draws = np.concatenate([draws[-len(latest) :], latest])
        rates = _acceptance(group)
        angle = tuned_step(angle, rates[:, TRAJECTORIES].mean(), ACCEPTANCE_SOUGHT, done)
        angle = min(max(angle, LEAST_ANGLE), QUARTER_TURN)
        if done >= FEWEST_ROUNDS and rates.min() > LEAST_ACCEPTANCE:
            break
    group.turns = Turn(FITTED_SWEEPS, fitted, angle), guard
    if problem.logistic and rates.mean(axis=0).min() < LEAST_ACCEPTANCE:
        group.turns = GIBBS_ONLY
    return estimates


def _add_turn_of_rare_terms(group: ChainGroup) -> None:
    """Give a turn to a surrogate fitted where rare terms take their rows, if any do.

    Under it a term that separates rows enters with a draw from its prior, and leaves from anywhere.
    """
    problem, values = group.problem, group.positions.mean(axis=0)
    if problem.log_sigma or (problem.logistic and len(problem.columns) > MOST_LOGIT_COLUMNS):
        return
    terms, places = rare_terms(problem, values)
    if terms.any():
        expansion = Expansion.over(problem, _round(group)[1]).moved(problem, places, values)
        first, *guards = (turn for turn in group.turns if turn.rare is None)
        sweeps, angle = (
            (FEWER_RARE_SWEEPS, 0.0) if first.angle < USUAL_ANGLE else (RARE_SWEEPS, USUAL_ANGLE)
        )
        group.turns = (
            replace(first, sweeps=CYCLE - sweeps - len(guards)),
            *(replace(guard, sweeps=1) for guard in guards),
            Turn(sweeps, group.shared.surrogate(expansion), angle, rare=terms),
        )


def _round(group: ChainGroup) -> tuple[BatchMeans, FloatArray]:
    estimates, draws = [], []
    for _ in range(ROUND_DRAWS):
        estimates.append(group.advance(1, DRAW_SPACING, keep=False))
        draws.append(group.positions)
    return reduce(BatchMeans.extended, estimates), np.concatenate(draws)


def _acceptance(group: ChainGroup) -> FloatArray:
    """By chain, that of its first turn's jumps and trajectories; as sought, if there were none."""
    sums = np.stack([chain.accepted[0, [JUMPS, TRAJECTORIES]] for chain in group.chains])
    return (sums[..., 0] + ACCEPTANCE_SOUGHT) / (sums[..., 1] + 1)
