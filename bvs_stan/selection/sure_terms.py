"""The odds of terms that a search never leaves out.

The models without such a term can be quite unlike those with it, so each term gets a short search
of its own. Where models can be weighed exactly, the two searches give the two sums of the odds.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import BoolArray
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Settings
from bvs_stan.posterior import Selection
from bvs_stan.posterior.selection import RESOLVING_ERRORS
from bvs_stan.selection.evidence import models_to_weigh
from bvs_stan.selection.importance import mixture_of
from bvs_stan.selection.limits import FEW_TERMS
from bvs_stan.selection.problem import Problem, Solution

DRAWS = 256
# Of the log odds. A term whose error is larger keeps its bound.
LARGEST_ERROR = 0.15


def with_sure_odds(problem: Problem, solution: Solution, settings: Settings) -> Selection:
    """The selection, with the log odds of each sure term that could be weighed."""
    selection, free = solution.selection, ~problem.prior.forced
    sure = free & (selection.pip + RESOLVING_ERRORS * selection.mcse >= 1)
    exact = problem.log_sigma and not (problem.shift or problem.spike)
    if selection.method != "search" or not exact or not sure.any() or free.sum() > FEW_TERMS:
        return selection
    brief = Settings(iter=DRAWS, warmup=0, cores=1, seed=settings.seed, progress=False)
    log_odds, weighed = selection.log_odds.copy(), []
    with suppress(UnavailableError):
        total, total_error = _log_sum(problem, solution.models)
        for term in np.flatnonzero(sure).tolist():
            without, error = _log_sum_without(problem, term, brief)
            if math.hypot(error, total_error) < LARGEST_ERROR:
                log_odds[term] = total + math.log(selection.pip[term]) - without
                weighed.append(term)
    return replace(selection, log_odds=log_odds, weighed=tuple(weighed))


def _log_sum_without(problem: Problem, term: int, settings: Settings) -> tuple[float, float]:
    """That of the models which lack the term, and its error.

    The term loses its columns but keeps its indicator, so that the others' prior is as it was.
    """
    # Imported late, because it loads numba.
    from bvs_stan.selection.searching.stopping import sample

    own, starts = np.arange(*problem.starts[term : term + 2]), problem.starts.copy()
    starts[term + 1 :] -= len(own)
    columns, ridge = (np.delete(whole, own, axis=0) for whole in (problem.columns, problem.ridge))
    emptied = replace(problem, columns=columns, ridge=ridge, starts=starts)
    if not len(columns):
        return math.nan, math.inf
    solution = sample(emptied, settings, work=0)
    absent = 1 - solution.selection.pip[term]
    if not absent:
        return math.nan, math.inf
    total, error = _log_sum(emptied, solution.models)
    return total + math.log(absent), math.hypot(error, solution.selection.mcse[term] / absent)


def _log_sum(problem: Problem, draws: BoolArray) -> tuple[float, float]:
    """The log of prior times evidence, summed over all models, and its error."""
    models, share, error = models_to_weigh(problem, draws)
    log_joint = mixture_of(problem, models, progress=False).log_joint
    return float(logsumexp(log_joint)) - math.log(share), error / share
