"""The evidence of a selection prior: the sum, over models, of prior times evidence."""

import math

import numpy as np
from scipy.special import logsumexp, softmax

from bvs_stan.arrays import BoolArray
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.priors import Independent
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.enumeration import BEFORE_REFINING
from bvs_stan.selection.importance import Mixture, efficiency, mixture_of
from bvs_stan.selection.model_stacks import sizes
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.results import distinct_models

# What weighing the visited models may cost: in multiplications, and in entries of their matrices.
WEIGHING_WORK, WEIGHING_ENTRIES = 1e11, 1e7
TRIAL_PROPOSALS, FEWEST_PROPOSALS, MOST_PROPOSALS, FEWEST_EFFECTIVE = 1000, 4000, 64000, 200
LEAST_ERROR, HIGHEST_ERROR = 0.005, 0.3
# The SD of a normal prior that stands in for the intercept's, in posterior SDs.
STAND_IN_SDS = 3.0
# A space of up to this many models is weighed whole, whichever of them the search visited.
FEW_MODELS = 2**10


def log_evidence(model: Model, posterior: Posterior, settings: Settings) -> tuple[float, float]:
    """The log evidence and its Monte Carlo error."""
    selection = posterior.selection
    assert selection is not None
    if model.prior_only:
        raise UnavailableError("The evidence needs a posterior, and this fit is of the prior only.")
    if len(selection.models):
        error = math.sqrt(softmax(selection.log_joint) ** 2 @ selection.variance)
        return float(logsumexp(selection.log_joint)), error
    return _after_search(model, posterior, settings)


def _after_search(model: Model, posterior: Posterior, settings: Settings) -> tuple[float, float]:
    """The sum over some models, divided by the posterior probability of those models."""
    coordinates = Coordinates.of(_with_normal_intercept(model, posterior))
    models, share, error = models_to_weigh(coordinates.problem, posterior.extras[INCLUDED])
    goal = max(error / share / 2, LEAST_ERROR)
    log_sum, mcse = _weigh(coordinates, model.priors.intercept, models, settings, goal)
    return log_sum - math.log(share), math.hypot(mcse, error / share)


def models_to_weigh(problem: Problem, draws: BoolArray) -> tuple[BoolArray, float, float]:
    """Those models, their posterior probability, and its error.

    The first half of each chain chooses them and the second half counts them: counting the draws
    that chose them would overstate their probability.
    """
    every = problem.prior.models(FEW_MODELS)
    if every is not None and _affordable(problem, every).all():
        return every, 1.0, 0.0
    early, late = np.array_split(draws, 2, axis=1)
    models = _visited(problem, early)
    known = {row.tobytes() for row in models}
    hits = np.array([[[row.tobytes() in known] for row in chain] for chain in late])
    estimates = BatchMeans.of_draws(hits)
    share, error = float(estimates.mean[0]), float(estimates.mcse[0])
    if not error < HIGHEST_ERROR * share:
        raise UnavailableError(
            "The evidence cannot be estimated: the posterior is spread over so many models that "
            "the draws seldom return to one that can be weighed. Compare by LOO, or raise iter."
        )
    return models, share, error


def _with_normal_intercept(model: Model, posterior: Posterior) -> Model:
    """A model that can be weighed, and whose posterior is like this one but no narrower."""
    prior = model.priors.intercept
    if not model.design.intercept or prior.kind == "normal":
        return model
    draws = posterior.theta[..., 0].ravel()
    mean, sd = draws.mean(), STAND_IN_SDS * draws.std()
    slope = np.polyfit(draws - mean, prior.distribution(0).logpdf(draws), 1)[0]
    return model.with_priors(intercept=Independent.of("normal", 1, mean + slope * sd**2, sd))


def _visited(problem: Problem, draws: BoolArray) -> BoolArray:
    """As many of the commonest models among these draws as the budget covers."""
    models = distinct_models(draws)[0]
    covered = _affordable(problem, models)
    if not covered[0]:
        raise UnavailableError(
            f"The evidence of a model with {sizes(problem, models)[0]:,} non-zero coefficients is "
            "past the limit of work. Compare by LOO; or, if the prior is ssvs, use select."
        )
    return models[covered]


def _affordable(problem: Problem, models: BoolArray) -> BoolArray:
    """Which models the budget covers, if they are weighed in this order."""
    size = sizes(problem, models).astype(float)
    work = size**2 * (4 * len(problem.response) + (0 if problem.log_sigma else 10 * size))
    return (work.cumsum() <= WEIGHING_WORK) & ((size**2).cumsum() <= WEIGHING_ENTRIES)


def _weigh(
    coordinates: Coordinates,
    intercept: Independent,
    models: BoolArray,
    settings: Settings,
    goal: float,
) -> tuple[float, float]:
    """The log sum of prior times evidence over these models, and its error.

    Importance sampling corrects for Laplace's approximation, and for any prior that the
    coordinates have in place of `intercept`.
    """
    problem, stand_in = coordinates.problem, coordinates.model.priors.intercept
    mixture = mixture_of(problem, models, settings.progress)
    rng, log_weights = settings.rng("evidence"), np.zeros(0)
    if isinstance(mixture, Mixture) and mixture.refinable:
        trial = mixture.propose(rng, TRIAL_PROPOSALS)
        if not efficiency(trial.log_weights) >= BEFORE_REFINING.least_efficiency:
            mixture.refine()
    log_sum = float(logsumexp(mixture.log_joint))
    if problem.log_sigma and stand_in is intercept:
        return log_sum, 0.0
    while len(log_weights) < MOST_PROPOSALS:
        proposals = mixture.propose(rng, max(len(log_weights), FEWEST_PROPOSALS))
        more = proposals.log_weights
        if stand_in is not intercept:
            draws = coordinates.intercept(proposals.values)
            more += intercept.distribution(0).logpdf(draws) - stand_in.distribution(0).logpdf(draws)
        log_weights = np.append(log_weights, more)
        size, share = len(log_weights), efficiency(log_weights)
        error, enough = math.sqrt(max(1 / share - 1, 0) / size), share * size >= FEWEST_EFFECTIVE
        if enough and (error < goal or size >= MOST_PROPOSALS):
            return log_sum + float(logsumexp(log_weights)) - math.log(size), error
    raise UnavailableError(
        "The evidence cannot be estimated: the coefficients' posterior is too far from "
        "normal for importance sampling, as happens near separation. Compare by LOO."
    )
