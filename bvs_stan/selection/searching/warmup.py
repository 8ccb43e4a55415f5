"""The sweeps that do not count: finding the likely models, and choosing how to move among them."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.hamiltonian import QUARTER_TURN
from bvs_stan.kernels.surrogate_sweep import Pace
from bvs_stan.model import Settings
from bvs_stan.selection.batch_means import BATCHES, BatchMeans
from bvs_stan.selection.limits import MOST_SURROGATE_COLUMNS
from bvs_stan.selection.searching import plan
from bvs_stan.selection.searching.chain_group import Team
from bvs_stan.selection.searching.joint_terms import crossings
from bvs_stan.selection.searching.rare_levels import remote
from bvs_stan.selection.searching.surrogate import Expansion, surrogate_of

HOLDING_SWEEPS, OPENING_SWEEPS, LEAST_WARMUP = 3, 40, 160
MOST_SCOUTINGS = 4
# A surrogate is fitted in rounds, each to so many draws of a chain, so many sweeps apart.
FEWEST_ROUNDS, MOST_ROUNDS, ROUND_DRAWS, DRAW_SPACING = 8, 16, 10, 3
FIRST_PACE, GUARD_PACE = Pace(2, 0.8, glide=1.0), Pace(1, 0.8, glide=0.0)
# A flip that is offered against the odds spoils its whole stretch, so a sweep has several.
FEWEST_STRETCHES = 3
# A guard has its turn once in this many sweeps; in the rounds, between every two draws.
CYCLE = 64
ACCEPTANCE_SOUGHT, LEAST_ACCEPTANCE, LEAST_ANGLE = 0.85, 0.4, 0.05
# Gibbs sweeps of less work than this are too quick to be worth another kernel's loading.
LEAST_WORK_SAVED = 2e4


def explore(team: Team) -> BatchMeans:
    """The opening sweeps. Terms that enter together may uncover more, so they are sought again."""
    problem = team.problem
    team.adopt(plan.opening(problem, []))
    team.advance(1, OPENING_SWEEPS // 4, keep=False)
    for _ in range(MOST_SCOUTINGS):
        before = team.chains[0].state.on.copy()
        teams = team.scout()
        team.adopt(plan.holding(problem))
        team.advance(1, HOLDING_SWEEPS, keep=False)
        team.adopt(plan.opening(problem, team.found))
        tally = team.advance(2, OPENING_SWEEPS // 2, keep=False)
        teams += team.learn(crossings(tally.lately))
        gained = (tally.lately.max(axis=0) > 0.95) & ~before
        if not any(gained[list(terms)].all() for terms in teams):
            break
    return tally


def begin(team: Team, tally: BatchMeans, settings: Settings) -> BatchMeans:
    """Warm up from this tally, and return that of the first draws that count."""
    warmup = LEAST_WARMUP if settings.open_ended else max(settings.stated_warmup, LEAST_WARMUP)
    team.correction = team.release = None
    if _surrogate_pays(team, tally):
        tally = _fit_surrogate(team, tally)
        warmup -= LEAST_WARMUP - OPENING_SWEEPS  # the rounds were warm-up too
    team.release = _release(team)
    team.retune(tally)
    team.retune(team.advance(1, warmup, keep=False))
    for chain in team.chains:
        chain.store.forget()
    return team.advance(BATCHES, math.ceil(settings.draws / BATCHES), keep=True)


def _surrogate_pays(team: Team, tally: BatchMeans) -> bool:
    """Whether to move under a surrogate, as any family must that has no exact Gibbs sweep.

    Polya-Gamma weights overstate the information where probabilities are near 0 or 1, and the
    Gibbs sampler's steps are then so much the shorter.
    """
    problem, first = team.problem, team.chains[0]
    if not problem.logistic:
        return not problem.log_sigma
    if problem.prior.forced.all() or len(problem.columns) > MOST_SURROGATE_COLUMNS:
        return False
    information = Expansion.over(problem, _positions(team)).weight.sum()
    gibbs = plan.tuned(problem, tally.mean, team.found, None, None).work
    corrected = plan.corrected_work(problem, tally.mean)
    return gibbs * first.at.weights.sum() > (corrected + LEAST_WORK_SAVED) * information


def _fit_surrogate(team: Team, tally: BatchMeans) -> BatchMeans:
    """Move under a surrogate fitted to the latest draws, over and over, and find its pace."""
    problem, draws, pace = team.problem, _positions(team), FIRST_PACE
    guard = None if problem.logistic else _correction(team, team.common.expansion, GUARD_PACE)
    for done in range(1, MOST_ROUNDS + 1):
        fitted = replace(_correction(team, Expansion.over(problem, draws), pace), guard=guard)
        team.correction = replace(fitted, cycle=DRAW_SPACING)
        team.retune(tally)
        tally, latest = _round(team)
        draws = np.concatenate([draws[-len(latest) :], latest])
        rates = _acceptance(team)
        pace = _adapted(pace, rates.mean(axis=0), len(problem.prior.names))
        if done >= FEWEST_ROUNDS and rates.min() > LEAST_ACCEPTANCE:
            break
    # Where long steps are accepted the coefficients are nearly normal, and mix with few glides.
    pace = pace._replace(glide=min(1.0, 1.25 - pace.angle / QUARTER_TURN))
    team.correction = replace(fitted, pace=pace, cycle=CYCLE)
    if problem.logistic and rates.mean(axis=0).min() < LEAST_ACCEPTANCE:
        team.correction = None
    return tally


def _release(team: Team) -> plan.Release | None:
    """The turns that terms need if they have remote rows: no other sweep weighs them reliably."""
    problem = team.problem
    if problem.log_sigma or len(problem.columns) > MOST_SURROGATE_COLUMNS:
        return None
    terms, places = remote(problem, _positions(team).mean(axis=0))
    if not terms.any():
        return None
    expansion = Expansion.over(problem, _round(team)[1]).moved(problem, places)
    return plan.Release(_correction(team, expansion, GUARD_PACE), terms)


def _correction(team: Team, expansion: Expansion, pace: Pace) -> plan.Correction:
    data = team.common.data
    surrogate = surrogate_of(team.problem, expansion, data.ridge, data.shift_prior)
    return plan.Correction(surrogate, pace)


def _round(team: Team) -> tuple[BatchMeans, FloatArray]:
    tallies, draws = [], []
    for _ in range(ROUND_DRAWS):
        tallies.append(team.advance(1, DRAW_SPACING, keep=False))
        draws.append(_positions(team))
    return reduce(BatchMeans.extended, tallies), np.concatenate(draws)


def _positions(team: Team) -> FloatArray:
    return np.stack([chain.at.values for chain in team.chains])


def _acceptance(team: Team) -> FloatArray:
    """By chain, that of its jumps and of its glides; as sought, if there were none."""
    sums = np.stack([chain.accepted for chain in team.chains])
    return (sums[..., 0] + ACCEPTANCE_SOUGHT) / (sums[..., 1] + 1)


def _adapted(pace: Pace, rates: FloatArray, terms: int) -> Pace:
    """A pace that is bolder where more was accepted than is sought, and more timid where less."""
    jumps, glides = rates
    stretch = round(pace.stretch * min((1 - ACCEPTANCE_SOUGHT) / (1 - jumps), 3) ** 2)
    angle = pace.angle * math.exp(2 * (glides - ACCEPTANCE_SOUGHT))
    return pace._replace(
        stretch=max(min(stretch, terms // FEWEST_STRETCHES), 1),
        angle=min(max(angle, LEAST_ANGLE), QUARTER_TURN),
    )
