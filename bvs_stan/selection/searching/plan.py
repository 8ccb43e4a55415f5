"""Choosing a sweep's moves from what the chains have seen so far."""

from dataclasses import dataclass

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.kernels.moves import Plan
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.selection.limits import MOST_GRAM_COLUMNS
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.joint_terms import Sets
from bvs_stan.selection.similar_terms import similar_terms

VISITS_PER_CHANCE = 30
# However settled the terms look, a sweep tries this many that are out, and this share of each side.
UNLIKELY_VISITS, RAREST_VISITS = 20, (0.02, 0.2)
PAIRED_CHANCE, PAIRED_CORRELATION, MOST_PAIRED, PARTNERS = 0.02, 0.5, 100, 8
JOINT_VISITS = 3
# A narrow spike's parts barely touch the model, so in a wide table they need not keep pace.
SPIKE_VISITS, RAREST_SPIKE = 50, 0.2
# The most log odds for a term that are believed of a surrogate. However far they are overstated,
# the term is then still offered the way out.
CEILING = 4.0
USUAL_ANGLE = 0.8
# A rare term's flips are often refused. So those in doubt share these further tries in a sweep, in
# proportion to the variances of their indicators, and get fewer if those sum to less than this.
EXTRA_TRIES, LEAST_DOUBT = 8, 0.125
# The work of a sweep, in the units of `limits`, is never taken as less than this.
LEAST_WORK = 2e4


@dataclass(frozen=True)
class Turn:
    """So many sweeps of one kind: under a surrogate or, if there is none, Gibbs sweeps.

    A chain takes its turns in a cycle. `angle` is the step of Hamiltonian Monte Carlo, or 0 for
    none. `rare` marks terms that the surrogate was fitted for, which are offered a flip whatever
    their odds.
    """

    sweeps: int
    surrogate: Surrogate | None = None
    angle: float = USUAL_ANGLE
    ceiling: float = CEILING
    rare: BoolArray | None = None

    def adapt(self, plan: Plan, pip: FloatArray) -> Plan:
        """The plan as this turn follows it, in models of about this inclusion."""
        visit, believed = plan.visit.copy(), np.full_like(plan.visit, [-np.inf, self.ceiling])
        tries = plan.tries.copy()
        if self.rare is not None:
            visit[self.rare], believed[self.rare] = 1.0, 0.0
            doubt = self.rare * (pip * (1 - pip)).clip(0)
            tries += np.rint(EXTRA_TRIES * doubt / max(doubt.sum(), LEAST_DOUBT)).astype(np.int64)
        free, corrected = np.repeat(plan.free, tries[plan.free]), self.surrogate is not None
        return plan._replace(
            free=free,
            tries=tries,
            visit=visit,
            corrected=corrected,
            believed=believed,
            pip=pip.clip(0, 1),
        )


GIBBS_ONLY = (Turn(2**30),)


def holding(problem: Problem) -> Plan:
    """Sweeps that offer no flips, in which the other parameters settle to a chain's model."""
    return _plan(problem, np.zeros((len(problem.prior.names), 2)), {})


def opening(problem: Problem, found: Sets) -> Plan:
    """The first sweeps: every term, every interaction with its parents, and the sets found."""
    joint = dict.fromkeys(_interactions(problem) + found, 1.0)
    return _plan(problem, np.ones((len(problem.prior.names), 2)), joint)


def tuned(problem: Problem, pip: FloatArray, found: Sets) -> Plan:
    """Sweeps that try a term about as often as it may flip, and swap terms that are alike."""
    free = ~problem.prior.forced
    pip = np.clip(pip, 0, 1) * free
    floor = np.maximum([UNLIKELY_VISITS / max(free.sum(), 1), 0], RAREST_VISITS)
    visit = np.minimum(np.maximum(VISITS_PER_CHANCE * np.column_stack([pip, 1 - pip]), floor), 1)
    likely = np.argsort(-pip, kind="stable")[: min(MOST_PAIRED, (pip > PAIRED_CHANCE).sum())]
    pairs = similar_terms(problem, likely, PAIRED_CORRELATION, PARTNERS)
    sets = _interactions(problem) + [pair for pair in pairs if free[list(pair)].all()]
    return _plan(problem, visit, _shared_visits(sets) | _shared_visits(found))


def work(problem: Problem, plan: Plan, pip: FloatArray, corrected: bool) -> float:
    """Roughly the multiplications in a sweep. Only the budget and Ctrl-C's delay depend on it."""
    (width, rows), widths = problem.columns.shape, np.diff(problem.starts)
    size = 10 + problem.starts[0] + np.clip(pip, 0, 1) @ widths
    tried = size + plan.visit[:, 0] @ widths
    if corrected:
        total = 10 * rows * size + width**2 * (5 if problem.spike else 1)
    else:
        has_gram = problem.log_sigma and width <= MOST_GRAM_COLUMNS
        total = rows * size * (1 if has_gram else tried)
        total += bool(problem.spike) * min(plan.spike_visit, 1) * (rows + width) * min(rows, width)
    total += tried * size**2
    in_python = (corrected and problem.auxiliaries) or problem.width
    return float(max(total, LEAST_WORK * (10 if in_python else 1)))


def _shared_visits(sets: Sets) -> dict[tuple[int, ...], float]:
    return dict.fromkeys(sets, min(JOINT_VISITS / max(len(sets), 1), 0.5))


def _interactions(problem: Problem) -> Sets:
    """Each interaction with its parents, which might never enter before it on their own merit."""
    prior, sets = problem.prior, set()
    for term in prior.children:
        parents = [parent for parent in prior.parents[term] if not prior.forced[parent]]
        if parents:
            sets |= {(term, *parents), *((term, parent) for parent in parents)}
    return sorted(sets)


def _plan(problem: Problem, visit: FloatArray, joint: dict[tuple[int, ...], float]) -> Plan:
    sets = np.full((len(joint), max(map(len, joint), default=2)), -1)
    for row, terms in zip(sets, joint, strict=True):
        row[: len(terms)] = terms
    share = max(SPIKE_VISITS / max(len(problem.columns), 1), RAREST_SPIKE)
    return Plan(
        free=np.flatnonzero(~problem.prior.forced),
        tries=np.ones(len(visit), dtype=np.int64),
        visit=visit,
        sets=sets,
        set_visit=np.array(list(joint.values()), dtype=float),
        spike_visit=1.0 if problem.wide_spike else share,
        corrected=False,
        believed=np.zeros_like(visit),
        pip=np.zeros(len(visit)),
    )
