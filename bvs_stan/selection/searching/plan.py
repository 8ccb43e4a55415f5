"""Choosing a sweep's moves from what the chains have seen so far."""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.kernels.moves import Plan
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.kernels.surrogate_sweep import Pace
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching import costs
from bvs_stan.selection.searching.joint_terms import Sets
from bvs_stan.selection.similar_terms import similar_terms

VISITS_PER_CHANCE = 30
# However settled the terms look, a sweep tries this many that are out, and this share of each side.
UNLIKELY_VISITS, RAREST_VISITS = 20, (0.02, 0.2)
POOL_SIZE = 8192
PAIRED_CHANCE, PAIRED_CORRELATION, MOST_PAIRED, PARTNERS = 0.02, 0.7, 100, 4
JOINT_VISITS = 3
RAREST_SPIKE = 0.2
# Under a surrogate every flip costs a pass over the rows, which swaps repay less well.
CORRECTED_SWAPS = 0.25
USUAL_PACE = Pace(stretch=1, angle=1.0, glide=0.5)
GUARD_SHARE = 1 / 16
RELEASE_TURN = 8
# The most log odds in favour of a term that are believed of a surrogate; and of one with remote
# rows. However far they are overstated, the term is then still offered the way out.
CEILING, RELEASE_CEILING = 4.0, 1.0


@dataclass(frozen=True)
class Correction:
    """What sweeps need to move under a surrogate.

    One that was fitted to a few draws can misjudge a term so badly that it never flips. So the
    first sweeps of every `cycle` are of a kind that owes nothing to those draws: under the
    correction `guard` or, if there is none, Gibbs sweeps.
    """

    surrogate: Surrogate
    pace: Pace
    guard: "Correction | None" = None
    cycle: int = 1


@dataclass(frozen=True)
class Release:
    """A surrogate fitted where these terms take their remote rows, which has every other turn.

    Under it a term that separates rows enters with a draw from its prior, and leaves from anywhere.
    """

    correction: Correction
    terms: BoolArray


@dataclass(frozen=True)
class Tuning:
    """A plan, whether it wants the whole Gram matrix, and the work of an average sweep."""

    plan: Plan
    dense: bool
    work: float
    correction: Correction | None = None
    guard: "Tuning | None" = None
    release: "Tuning | None" = None

    def turn(self, sweep: int) -> tuple["Tuning", int]:
        """The tuning of a chain's sweep of this number, and for how many sweeps that holds."""
        if not self.release:
            return self._own_turn(sweep)
        turns, done = divmod(sweep, RELEASE_TURN)
        tuning, most = (self.release, RELEASE_TURN) if turns % 2 else self._own_turn(sweep)
        return tuning, min(most, RELEASE_TURN - done)

    def _own_turn(self, sweep: int) -> tuple["Tuning", int]:
        if not (self.correction and self.guard):
            return self, sys.maxsize
        cycle = self.correction.cycle
        left = math.ceil(GUARD_SHARE * cycle) - sweep % cycle
        return (self.guard, left) if left > 0 else (self, -sweep % cycle)


def holding(problem: Problem) -> Tuning:
    """Sweeps that offer no flips, in which the other parameters settle to a chain's model."""
    terms = len(problem.prior.names)
    return _tuning(problem, np.zeros(terms), np.zeros((terms, 2)), {})


def opening(problem: Problem, found: Sets) -> Tuning:
    """The first sweeps: every term, every interaction with its parents, and the sets found."""
    terms = len(problem.prior.names)
    joint = dict.fromkeys(_families(problem) + found, 1.0)
    return _tuning(problem, np.zeros(terms), np.ones((terms, 2)), joint)


def tuned(
    problem: Problem,
    pip: FloatArray,
    found: Sets,
    correction: Correction | None,
    release: Release | None,
) -> Tuning:
    """Sweeps that try a term about as often as it may flip, and swap terms that are alike."""
    free = ~problem.prior.forced
    pip = np.clip(pip, 0, 1) * free
    floor = np.maximum([UNLIKELY_VISITS / max(free.sum(), 1), 0], RAREST_VISITS)
    visit = np.minimum(np.maximum(VISITS_PER_CHANCE * np.column_stack([pip, 1 - pip]), floor), 1)
    likely = np.argsort(-pip, kind="stable")[: min(MOST_PAIRED, (pip > PAIRED_CHANCE).sum())]
    pairs = similar_terms(problem, likely, PAIRED_CORRELATION, PARTNERS)
    sets = _families(problem) + [pair for pair in pairs if free[list(pair)].all()]
    joint = _shared_visits(sets) | _shared_visits(found)
    tuning = _tuning(problem, pip, visit, joint, correction)
    if correction:
        guard = _tuning(problem, pip, visit, joint, correction.guard)
        mean = (1 - GUARD_SHARE) * tuning.work + GUARD_SHARE * guard.work
        tuning = replace(tuning, work=mean, guard=guard)
    if release:
        visit = np.where(release.terms[:, None], 1.0, visit)
        released = _tuning(problem, pip, visit, joint, release.correction)
        released.plan.ceiling[release.terms] = RELEASE_CEILING
        mean = (tuning.work + released.work) / 2 + costs.CHANGE_OF_TURN / RELEASE_TURN
        tuning = replace(tuning, work=mean, release=released)
    return tuning


def corrected_work(problem: Problem, pip: FloatArray) -> float:
    """Roughly the work of a sweep under a surrogate that has yet to be fitted."""
    pip = np.clip(pip, 0, 1) * ~problem.prior.forced
    trials = min(len(pip), UNLIKELY_VISITS + 4 * pip.sum())
    return costs.corrected_sweep(problem, pip, trials, USUAL_PACE) + costs.surrogate_fitting(
        problem
    )


def _shared_visits(sets: Sets) -> dict[tuple[int, ...], float]:
    return dict.fromkeys(sets, min(JOINT_VISITS / max(len(sets), 1), 0.5))


def _families(problem: Problem) -> Sets:
    """Each interaction with its parents, which might never enter before it on their own merit."""
    prior, families = problem.prior, set()
    for term in prior.children:
        parents = [parent for parent in prior.parents[term] if not prior.forced[parent]]
        if parents:
            families |= {(term, *parents), *((term, parent) for parent in parents)}
    return sorted(families)


def _tuning(
    problem: Problem,
    pip: FloatArray,
    visit: FloatArray,
    joint: dict[tuple[int, ...], float],
    correction: Correction | None = None,
) -> Tuning:
    sets, set_visit = list(joint), np.array(list(joint.values()), dtype=float)
    free, doubt = np.flatnonzero(~problem.prior.forced), pip * (1 - pip)
    table = np.full((len(sets), max(map(len, sets), default=2)), -1)
    for row, terms in zip(table, sets, strict=True):
        row[: len(terms)] = terms
    pool = _pool(doubt)
    # Two draws from the pool make a swap only when just one is in, so allow for the misses.
    split = 2 * pip[pool].mean() * (1 - pip[pool].mean()) if len(pool) else 0.0
    singles = (visit[:, 0] * (1 - pip) + 2 * visit[:, 1] * pip)[free].sum()
    swaps = int(min(2 * doubt.sum() / max(split, 0.01), singles))
    swaps = math.ceil(swaps * CORRECTED_SWAPS) if correction else swaps
    mixed = sum(np.ptp(pip[list(terms)]) for terms in sets)
    trials = singles + 3 * (swaps * split + mixed + set_visit.sum())
    ceiling = np.full(len(pip), CEILING)
    plan = Plan(free, visit, table, set_visit, pool, swaps, 0.0, bool(correction), ceiling)
    if correction:
        sweep = costs.corrected_sweep(problem, pip, trials, correction.pace)
        return Tuning(plan, True, sweep, correction)
    (dense, sweep), spiking = costs.gibbs_sweep(problem, pip, trials), costs.spike_parts(problem)
    # A narrow spike's parts barely touch the model, so in a wide table they need not keep pace.
    share = 1.0 if problem.wide_spike else float(np.clip(sweep / spiking, RAREST_SPIKE, 1))
    sweep += bool(problem.spike) * share * spiking
    return Tuning(plan._replace(spike_visit=share), dense, sweep)


def _pool(doubt: FloatArray) -> IntArray:
    if not doubt.sum() > 0:
        return np.zeros(0, dtype=np.int64)
    return np.searchsorted(doubt.cumsum(), (np.arange(POOL_SIZE) + 0.5) / POOL_SIZE * doubt.sum())
