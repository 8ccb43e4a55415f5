"""The chains of a search, which advance together by a common plan."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.record import LOG_SIGMA
from bvs_stan.selection.batch_means import BatchMeans, least_ess
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching import plan
from bvs_stan.selection.searching.chain import Chain
from bvs_stan.selection.searching.joint_terms import Scout, Sets, crossings
from bvs_stan.selection.searching.working_regression import Common

ESS_SOUGHT = 600
# A kernel cannot be interrupted, so each call is kept to about this much work.
CALL_WORK = 5e7
LARGEST_START = 500


@dataclass
class Team:
    """Chains that advance together, each on its own stream, so the threads change nothing."""

    common: Common
    chains: list[Chain]
    pool: ThreadPoolExecutor
    bar: Any
    stop: Event
    work: float = 0.0
    correction: plan.Correction | None = None
    release: plan.Release | None = None
    found: Sets = field(default_factory=list)  # terms that flip together, whatever their inclusion

    @property
    def problem(self) -> Problem:
        return self.common.problem

    def adopt(self, tuning: plan.Tuning) -> None:
        """Make the following sweeps by this plan."""
        self.work, self.correction = tuning.work, tuning.correction
        for chain in self.chains:
            chain.adopt(tuning)

    def retune(self, tally: BatchMeans) -> None:
        """Plan from the estimates so far."""
        self.learn(crossings(tally.lately))
        self.adopt(plan.tuned(self.problem, tally.mean, self.found, self.correction, self.release))

    def learn(self, sets: Sets) -> Sets:
        """Keep these sets for every later plan, and return those that are new."""
        new = sorted({terms for terms in sets if len(terms) > 1} - set(self.found))
        self.found += new
        return new

    def scout(self) -> Sets:
        """Look for what the first chain lacks, and put the last chain in a model that has it."""
        problem, first = self.problem, self.chains[0]
        if problem.prior.forced.all():
            return []
        scout = Scout.at(problem, first.at.predictor, first.at.values[LOG_SIGMA])
        teams, model = self.learn(scout.teams()), first.state.on | scout.leaders()
        model[[term for terms in teams for term in terms]] = True
        for term in np.flatnonzero(model):
            model[list(problem.prior.parents[term])] = True
        if problem.included(model[None]).sum() <= LARGEST_START:
            self.chains[-1].jump(model)
        return teams

    def mixed(self, pip: FloatArray, chains: int) -> bool:
        """Whether the likely coefficients have mixed: they can lag behind the indicators."""
        likely = self.problem.likely(pip)
        stores = [chain.store for chain in self.chains[:chains]]
        draws = np.stack([store.values[np.ix_(store.order(), likely)] for store in stores])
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
