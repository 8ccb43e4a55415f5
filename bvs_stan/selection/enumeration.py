"""Weighing every model of a small space."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.model import Settings
from bvs_stan.posterior import Selection
from bvs_stan.programs.modes import SMALLEST_SHARE
from bvs_stan.sampling.metropolis import independence_chain
from bvs_stan.selection.importance import ExactMixture, Mixture, Proposals, efficiency, mixture_of
from bvs_stan.selection.limits import tolerance
from bvs_stan.selection.model_stacks import sizes
from bvs_stan.selection.problem import Problem, Solution

# The most models, and the most entries in all their matrices.
MOST_MODELS, MOST_GAUSSIAN_ENTRIES, MOST_ENTRIES = 2**16, 2e8, 3e7
# Unless Gaussian, a model costs passes over the rows. Between the two numbers of models, as many
# are quick to weigh as keep the models times the rows under the third.
FEWEST_WEIGHED, MOST_WEIGHED, MOST_WEIGHED_ROWS, MOST_QUICK_ENTRIES = 2**12, 2**13, 10**7, 1e7
# What one model and one row cost, in the units of `limits.py`.
WORK_A_CELL = 600
# Fitting auxiliaries takes about this many times the passes.
AUXILIARY_PASSES = 8
FEWEST_PROPOSALS = 4000


class Patience(NamedTuple):
    """How uneven the weights may be, and how often the proposals may be doubled."""

    least_efficiency: float
    most_doublings: int


AS_FITTED, BEFORE_REFINING, AFTER_REFINING = Patience(0.3, 4), Patience(0.6, 3), Patience(0.1, 6)


@dataclass(frozen=True, eq=False)
class Enumeration:
    """All the models of a problem, if they are few enough to hold."""

    problem: Problem
    models: BoolArray
    entries: int

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        models = None if problem.shift else problem.prior.models(MOST_MODELS)
        if models is None:
            return None
        entries = int(np.square(sizes(problem, models)).sum())
        most = MOST_GAUSSIAN_ENTRIES if problem.log_sigma else MOST_ENTRIES
        return cls(problem, models, entries) if entries <= most else None

    @property
    def quick(self) -> bool:
        """Whether it is usually quicker than a search."""
        problem = self.problem
        if problem.log_sigma:
            return True
        passes = AUXILIARY_PASSES if problem.auxiliaries else 1
        affordable = max(MOST_WEIGHED_ROWS // len(problem.response), FEWEST_WEIGHED) // passes
        # Under heavy tails each model is fitted from several starts, and often in vain.
        most = MOST_WEIGHED // (1 if problem.family.log_concave else passes)
        return len(self.models) <= min(affordable, most) and self.entries <= MOST_QUICK_ENTRIES

    @property
    def work(self) -> float:
        """In a search's units; infinite where it would often be in vain."""
        cells = len(self.models) * len(self.problem.response)
        return WORK_A_CELL * cells if self.problem.family.log_concave else np.inf

    def solve(self, settings: Settings) -> Solution | None:
        """None if the posterior is too far from normal."""
        mixture = mixture_of(self.problem, self.models, settings.progress)
        if isinstance(mixture, ExactMixture):
            return _exact(mixture, settings)
        if mixture.refinable:
            if solution := _corrected(mixture, self.models, settings, BEFORE_REFINING):
                return solution
            mixture.refine()
        patience = AFTER_REFINING if mixture.refined else AS_FITTED
        return _corrected(mixture, self.models, settings, patience)


def summarise(
    events: BoolArray, log_joint: FloatArray, variance: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The probability, its error and the log odds of each column of events, a model a row."""
    weights = softmax(log_joint)
    chance = np.minimum(weights @ events, 1)
    sides = [logsumexp(np.where(side.T, log_joint, -np.inf), axis=1) for side in (events, ~events)]
    return chance, np.sqrt(weights**2 * variance @ (events - chance) ** 2), sides[0] - sides[1]


def _exact(mixture: ExactMixture, settings: Settings) -> Solution:
    models, shape = mixture.models, (settings.chains, settings.kept)
    draws = mixture.propose(settings.rng("enumeration"), settings.chains * settings.kept)
    selection = _selection("quadrature", models, mixture.log_joint, np.zeros(len(models)), 0)
    return Solution(draws.values.reshape(*shape, -1), models[draws.picks.reshape(shape)], selection)


def _corrected(
    mixture: Mixture, models: BoolArray, settings: Settings, patience: Patience
) -> Solution | None:
    """Propose until the errors are small; give up if the posterior is far from normal."""
    rng, wanted = settings.rng("enumeration"), settings.chains * settings.draws
    proposals = mixture.propose(rng, max(wanted, FEWEST_PROPOSALS))
    for doublings in range(patience.most_doublings + 1):
        size, share = len(proposals.picks), efficiency(proposals.log_weights)
        if not share >= patience.least_efficiency:
            break
        selection = _selection("importance", models, *mixture.correct(proposals), size)
        goal = tolerance(mixture.problem.prior, settings)
        if selection.mcse.max() < goal and share * size > 0.7 * wanted:
            states = _metropolis(proposals, settings, rng)
            drawn = proposals.values[states], models[proposals.picks[states]]
            return Solution(*drawn, selection, mixture.share_of_rivals > SMALLEST_SHARE)
        if doublings < patience.most_doublings:
            proposals = proposals.joined(mixture.propose(rng, size))
    return None


def _metropolis(proposals: Proposals, settings: Settings, rng: np.random.Generator) -> IntArray:
    """Independence Metropolis chains through the proposals, thinned to the draws wanted."""
    weights = proposals.log_weights
    length = len(weights) // settings.chains
    starts = rng.choice(len(weights), settings.chains, p=softmax(weights))
    offers = np.arange(settings.chains * length).reshape(-1, length)
    states = [independence_chain(weights, *own, rng) for own in zip(starts, offers, strict=True)]
    kept = (np.arange(1, settings.kept + 1) * length) // settings.kept - 1
    return np.array(states)[:, kept]


def _selection(
    method: str, models: BoolArray, log_joint: FloatArray, variance: FloatArray, effort: int
) -> Selection:
    pip, mcse, log_odds = summarise(models, log_joint, variance)
    r_hat = np.full(len(pip), np.nan)
    return Selection(
        method,
        pip,
        mcse,
        r_hat,
        log_odds,
        effort,
        models=models,
        log_joint=log_joint,
        variance=variance,
    )
