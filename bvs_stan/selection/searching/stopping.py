"""Running the chains until every inclusion probability is precise, or the budget ends."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from bvs_stan.arrays import BoolArray
from bvs_stan.model import Settings
from bvs_stan.progress import progress_bar
from bvs_stan.selection.batch_means import BATCHES, BatchMeans
from bvs_stan.selection.enumeration import Enumeration
from bvs_stan.selection.limits import search_goal
from bvs_stan.selection.problem import Problem, Solution
from bvs_stan.selection.searching.basins import Begun, best_basin, foreign
from bvs_stan.selection.searching.chain import Chain
from bvs_stan.selection.searching.chain_group import LARGEST_START, ChainGroup
from bvs_stan.selection.searching.joint_terms import crossings
from bvs_stan.selection.searching.warmup import begin, explore
from bvs_stan.selection.searching.working_regression import WorkingRegression

# One chain cannot tell that it is stuck, so there are always this many, however few are kept.
FEWEST_CHAINS = 4
MOST_RESTARTS = 2
# Chains that were apart for all this share of the budget will not agree by its end.
EARLY_SHARE = 1 / 8
BATCHES_PER_CHECK = 8


def sample(
    problem: Problem, settings: Settings, work: float, enumeration: Enumeration | None = None
) -> Solution:
    """Draws, and Rao-Blackwellised inclusion probabilities, by a search with this budget.

    It gives way to the `enumeration`, if its first sweeps show that it would take longer.
    """
    source, stop = settings.rng("search"), Event()
    goal = search_goal(problem.prior, settings, problem.width is not None)
    count = settings.chains if problem.prior.forced.all() else max(settings.chains, FEWEST_CHAINS)

    def warmed_up(problem: Problem, model: BoolArray | None) -> Begun:
        shared = WorkingRegression(problem)
        chains = [
            Chain(shared, _start(problem, index, rng), rng, settings.kept)
            for index, rng in enumerate(source.spawn(count))
        ]
        group = ChainGroup(shared, chains, pool, bar, stop)
        estimates = explore(group)
        if model is not None:
            for chain in chains:
                chain.jump(model)
        return Begun(group, begin(group, estimates, settings))

    with (
        progress_bar(None, "Sampling", settings.progress, " sweeps") as bar,
        ThreadPoolExecutor(min(settings.cores, count), "search") as pool,
    ):
        try:
            (group, estimates), rivals = best_basin(problem, warmed_up)
            gives_way = enumeration and _work_left(group, estimates, goal) > enumeration.work
            if enumeration and gives_way and (solution := enumeration.solve(settings)):
                return solution
            estimates, budget = _run(group, estimates, settings, goal, work)
        finally:
            stop.set()
    stores = [chain.kept for chain in group.chains[: settings.chains]]
    values = np.empty((len(stores), *stores[0].values.shape))
    for store, own in zip(stores, values, strict=True):
        own[:], store.values = store.values[store.order()], np.empty((0, 0))
    models = np.stack([store.models[store.order()] for store in stores])
    selection = estimates.selection("search", problem.prior.forced, budget)
    missed = any(foreign(problem, rival, values) for rival in rivals)
    return Solution(values, models, selection, missed)


def _work_left(group: ChainGroup, estimates: BatchMeans, goal: float) -> float:
    error = np.where(group.problem.prior.forced, 0, estimates.mcse).max()
    return float(((error / goal) ** 2 - 1) * estimates.sweeps * group.work)


def _run(
    group: ChainGroup, estimates: BatchMeans, settings: Settings, goal: float, work: float
) -> tuple[BatchMeans, int]:
    """Go on from the first estimates after warm-up. Returns the last, and the budget in sweeps."""
    problem, chains = group.problem, len(group.chains)
    budget, restarts = max(int(work / group.work), estimates.sweeps), 0
    while estimates.sweeps + chains * BATCHES_PER_CHECK * estimates.length <= budget:
        errors = np.where(problem.prior.forced, 0, estimates.mcse)
        if (errors >= goal).any():
            name = problem.prior.names[errors.argmax()]
            waiting = f"waiting for {name!r}: error {errors.max():.2g}, goal {goal}"
        elif settings.open_ended and not group.mixed(estimates.mean, settings.chains):
            waiting = "the coefficients are still mixing"
        else:
            break
        group.bar.set_postfix_str(waiting, refresh=False)
        if estimates.sweeps > EARLY_SHARE * budget:
            if crossings(estimates.means.mean(axis=1)):
                break
        elif restarts < MOST_RESTARTS and group.learn(crossings(estimates.lately)):
            # One chain found other models. Until the rest can follow it, this was all warm-up.
            group.bar.set_description("Restarted, as a chain found better models", refresh=False)
            group.regroup(estimates.lately)
            estimates, restarts = begin(group, estimates, settings), restarts + 1
            continue
        # Plans change only as the run doubles: ever more rarely, so the estimates stay consistent.
        if estimates.means.shape[1] == BATCHES:
            group.retune(estimates)
        estimates = estimates.extended(
            group.advance(BATCHES_PER_CHECK, estimates.length, keep=True)
        )
    return estimates, budget


def _start(problem: Problem, chain: int, rng: np.random.Generator) -> BoolArray:
    """The empty model, the full one, or a draw from the prior: starts that are far apart."""
    prior = problem.prior
    model = prior.draw(rng, 1)
    if chain == 1 and len(problem.columns) <= min(problem.count / 2, LARGEST_START):
        return np.ones_like(prior.forced)
    return model[0] if chain and problem.included(model).sum() <= LARGEST_START else prior.forced
