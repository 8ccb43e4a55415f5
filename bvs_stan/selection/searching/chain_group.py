"""The chains of a search, which advance together by a common plan."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.kernels.compiled import announcing_compilation
from bvs_stan.kernels.moves import Plan
from bvs_stan.selection.batch_means import BatchMeans, least_ess
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.chain import Chain
from bvs_stan.selection.searching.joint_terms import Scout, Sets, crossings
from bvs_stan.selection.searching.plan import GIBBS_ONLY, Turn, tuned, work
from bvs_stan.selection.searching.stragglers import stragglers
from bvs_stan.selection.searching.working_regression import WorkingRegression

ESS_SOUGHT = 600
# A kernel cannot be interrupted, so each call is kept to about this much work.
CALL_WORK = 1e8
LARGEST_START = 500


@dataclass
class ChainGroup:
    """Chains that advance together, each on its own stream, so the threads change nothing."""

    shared: WorkingRegression
    chains: list[Chain]
    pool: ThreadPoolExecutor
    bar: Any
    stop: Event
    work: float = 0.0
    turns: Sequence[Turn] = GIBBS_ONLY
    found: Sets = field(default_factory=list)  # terms that flip together, whatever their inclusion

    @property
    def problem(self) -> Problem:
        return self.shared.problem

    @property
    def positions(self) -> FloatArray:
        """Each chain's parameter vector."""
        return np.stack([chain.at.values for chain in self.chains])

    def adopt(self, plan: Plan, pip: FloatArray) -> None:
        """Make the following sweeps by this plan, in models of about this inclusion."""
        self.work = work(self.problem, plan, pip, any(turn.surrogate for turn in self.turns))
        plans = [turn.adapt(plan, pip) for turn in self.turns]
        for chain in self.chains:
            chain.adopt(self.turns, plans)
        # In this thread, since only it hears Ctrl-C.
        with announcing_compilation(self.bar):
            self.chains[0].load_kernels()

    def retune(self, estimates: BatchMeans) -> None:
        """Plan from the estimates so far."""
        self.learn(crossings(estimates.lately))
        self.adopt(tuned(self.problem, estimates.mean, self.found), estimates.mean)

    def learn(self, sets: Sets) -> Sets:
        """Keep these sets for every later plan, and return those that are new."""
        new = sorted({terms for terms in sets if len(terms) > 1} - set(self.found))
        self.found += new
        return new

    def scout(self, afresh: bool) -> Sets:
        """Look for what the first chain lacks, and put the last chain in a model that has it.

        If `afresh`, also put the one before it in a model that owes nothing to the chains.
        """
        problem, first = self.problem, self.chains[0]
        if problem.prior.forced.all() or len(problem.columns) == problem.starts[0]:
            return []
        scout = Scout.at(problem, first.at.predictor, first.at.values)
        sets, model = self.learn(scout.sets()), first.state.on | scout.leaders()
        model[[term for terms in sets for term in terms]] = True
        self._start_in(self.chains[-1], model)
        if afresh and (sparse := scout.sparse_model()) is not None:
            self._start_in(self.chains[-2], sparse)
        return sets

    def _start_in(self, chain: Chain, model: BoolArray) -> None:
        for term in np.flatnonzero(model):
            model[list(self.problem.prior.parents[term])] = True
        if self.problem.included(model[None]).sum() <= LARGEST_START:
            chain.jump(model)

    def regroup(self, pip: FloatArray) -> bool:
        """Bring hopeless chains to the best one, given inclusion by chain. Whether any moved."""
        if all(len(terms) < 2 for terms in crossings(pip)):
            return False
        models = np.stack([chain.state.on for chain in self.chains])
        leader, behind = stragglers(self.problem, models, pip)
        for chain in behind:
            self.chains[chain].follow(self.chains[leader])
        return bool(len(behind))

    def mixed(self, pip: FloatArray, chains: int) -> bool:
        """Whether the likely coefficients have mixed: they can lag behind the indicators."""
        likely = self.problem.likely(pip)
        kept = [chain.kept for chain in self.chains[:chains]]
        draws = np.stack([own.values[np.ix_(own.order(), likely)] for own in kept])
        return least_ess(draws) >= min(ESS_SOUGHT, chains * draws.shape[1] / 2)

    def advance(self, batches: int, length: int, keep: bool) -> BatchMeans:
        """Make these batches of sweeps in every chain."""
        step = max(1, int(CALL_WORK / self.work))

        def run(chain: Chain) -> FloatArray:
            sums = np.zeros((batches, 2, len(self.problem.prior.names)))
            for total in sums:
                for done in range(0, length, step):
                    if self.stop.is_set():
                        return sums
                    total += chain.advance(min(step, length - done), keep)
                    self.bar.update(min(step, length - done))
            return sums

        means = np.stack(list(self.pool.map(run, self.chains))) / length
        return BatchMeans(means[:, :, 0], means[:, :, 1], length)
