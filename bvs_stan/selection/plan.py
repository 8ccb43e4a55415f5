"""Choosing a sweep's moves from what the chains have seen so far, and counting their work."""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.selection.kernel.corrected import Pace
from bvs_stan.selection.kernel.moves import Plan
from bvs_stan.selection.kernel.points import Surrogate
from bvs_stan.selection.likeness import similar_terms
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.scouting import Sets

VISITS_PER_CHANCE = 30
# However settled the terms look, a sweep tries this many that are out, and this share of each side.
UNLIKELY_VISITS, RAREST_VISITS = 20, (0.02, 0.2)
POOL_SIZE = 8192
PAIRED_CHANCE, PAIRED_CORRELATION, MOST_PAIRED, PARTNERS = 0.02, 0.7, 100, 4
JOINT_VISITS = 3
RAREST_SPIKE = 0.2
MOST_GRAM_COLUMNS = 3000
# Under a surrogate every flip costs a pass over the rows, which swaps repay less well.
CORRECTED_SWAPS = 0.25
# The passes over the rows that an average glide takes, times the angle of its steps.
GLIDE_PASSES = 10


@dataclass(frozen=True)
class Correction:
    """What sweeps need to move under a surrogate.

    One that was fitted to a few draws can misjudge a term so badly that it never flips. So the
    first `guarded` sweeps of every `cycle` are of a kind that owes nothing to those draws: under
    the correction `guard`, or, if there is none, Gibbs sweeps.
    """

    surrogate: Surrogate
    pace: Pace
    guard: "Correction | None" = None
    guarded: int = 0
    cycle: int = 1


@dataclass(frozen=True)
class Tuning:
    """A plan, whether it wants the whole Gram matrix, and the work of an average sweep."""

    plan: Plan
    dense: bool
    work: float
    correction: Correction | None = None
    guard: "Tuning | None" = None

    def turn(self, sweep: int) -> tuple["Tuning", int]:
        """The tuning of a chain's sweep of this number, and for how many sweeps that holds."""
        if not (self.correction and self.guard):
            return self, sys.maxsize
        left = self.correction.guarded - sweep % self.correction.cycle
        return (self.guard, left) if left > 0 else (self, -sweep % self.correction.cycle)


def holding(problem: Problem) -> Tuning:
    """Sweeps that offer no flips, in which the other parameters settle to a chain's model."""
    terms = len(problem.prior.names)
    return _tuning(problem, np.zeros(terms), np.zeros((terms, 2)), {})


def opening(problem: Problem, found: Sets) -> Tuning:
    """The first sweeps: every term, every interaction with its parents, and the sets found."""
    terms = len(problem.prior.names)
    joint = dict.fromkeys(_families(problem) + found, 1.0)
    return _tuning(problem, np.zeros(terms), np.ones((terms, 2)), joint)


def tuned(problem: Problem, pip: FloatArray, found: Sets, correction: Correction | None) -> Tuning:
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
    if not correction:
        return tuning
    guard = _tuning(problem, pip, visit, joint, correction.guard)
    share = correction.guarded / correction.cycle
    return replace(tuning, guard=guard, work=(1 - share) * tuning.work + share * guard.work)


def corrected_work(problem: Problem, pip: FloatArray) -> float:
    """Roughly the work of a sweep under a surrogate, before there is one."""
    pip = np.clip(pip, 0, 1) * ~problem.prior.forced
    return _corrected_work(
        problem,
        pip,
        min(len(pip), UNLIKELY_VISITS + 4 * pip.sum()),
        3 * pip @ (1 - pip) + GLIDE_PASSES / 2,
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
    if correction:
        flips = 3 * doubt.sum() + swaps * split / 2 + singles / 100
        jumps = min(flips, (len(free) + len(sets) + swaps) / correction.pace.stretch)
        work = _corrected_work(
            problem,
            pip,
            trials,
            jumps + GLIDE_PASSES / correction.pace.angle * correction.pace.glide,
        )
        return Tuning(
            Plan(free, visit, table, set_visit, pool, swaps, 0.0, True), True, work, correction
        )
    dense, work = _gibbs_work(problem, pip, trials)
    # A narrow spike's parts barely touch the model, so in a wide table they need not keep pace.
    width, rows = problem.columns.shape
    spiking = 1.2 * (width + rows) * min(width, rows) + 80 * width
    spike_visit = 1.0 if problem.wide_spike else float(np.clip(work / spiking, RAREST_SPIKE, 1))
    plan = Plan(free, visit, table, set_visit, pool, swaps, spike_visit, False)
    return Tuning(plan, dense, work + bool(problem.spike) * spike_visit * spiking)


def _pool(doubt: FloatArray) -> IntArray:
    if not doubt.sum() > 0:
        return np.zeros(0, dtype=np.int64)
    return np.searchsorted(doubt.cumsum(), (np.arange(POOL_SIZE) + 0.5) / POOL_SIZE * doubt.sum())


def _gibbs_work(problem: Problem, pip: FloatArray, trials: float) -> tuple[bool, float]:
    """Whether a whole Gram matrix is cheaper than its entries one by one, and a sweep's work."""
    width, rows = problem.columns.shape
    size, appends, append = _appending(problem, pip, trials)
    by_entry, whole = 0.2 * rows * (size + 2), 0.04 * rows * (width + 6) ** 2
    dense, setting_up = width <= MOST_GRAM_COLUMNS, 1500 + 12 * width + 0.3 * rows * (size + 10)
    if problem.logistic:
        dense = dense and whole < by_entry * appends
        setting_up += whole * dense + rows * (10 + 35 * min(problem.trials.mean(), 16))
    append += 0 if dense else by_entry
    return bool(dense), float(setting_up + appends * append)


def _corrected_work(problem: Problem, pip: FloatArray, trials: float, passes: float) -> float:
    width, rows = problem.columns.shape
    size, appends, append = _appending(problem, pip, trials)
    evaluation = rows * (3 + 0.12 * (width if problem.spike else size)) + size**2
    evaluation += 0.4 * width**2 * bool(problem.spike)
    return float(1500 + 0.3 * width**2 + appends * append + passes * evaluation)


def _appending(problem: Problem, pip: FloatArray, trials: float) -> tuple[float, float, float]:
    """A typical model's size, the columns that a sweep appends, and the work of one of those."""
    size = problem.starts[0] + (pip + problem.prior.forced) @ np.diff(problem.starts) + 1
    append = (120 + 10 * size + 0.3 * size**2) * (2 if problem.coupling else 1)
    return size, size / 2 + trials * len(problem.columns) / len(pip), append
