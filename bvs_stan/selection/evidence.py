"""The evidence of a selection prior: the sum, over models, of prior times evidence."""

import math

import numpy as np
from scipy.special import logsumexp, softmax

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.priors import Independent
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.progress import progress_bar
from bvs_stan.selection import quadrature
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.importance import Mixture, efficiency
from bvs_stan.selection.model_stacks import sizes
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.results import distinct_models
from bvs_stan.selection.scalar_priors import shift_scalar

# What weighing the visited models may cost: in multiplications, and in entries of their matrices.
WEIGHING_WORK, WEIGHING_ENTRIES = 1e11, 1e7
FEWEST_PROPOSALS, MOST_PROPOSALS, FEWEST_EFFECTIVE = 4000, 64000, 200
HIGHEST_ERROR = 0.3
# A space of up to this many models is weighed whole, whichever of them the search visited.
FEW_MODELS = 2**10


def log_evidence(model: Model, posterior: Posterior, settings: Settings) -> tuple[float, float]:
    """The log evidence and its Monte Carlo error."""
    selection = posterior.selection
    assert selection is not None
    if model.prior_only:
        raise UnavailableError("The evidence needs a posterior, and this fit is of the prior only.")
    if len(selection.models):
        return _total(selection.log_joint, selection.variance)
    return _after_search(model, posterior, settings)


def _after_search(model: Model, posterior: Posterior, settings: Settings) -> tuple[float, float]:
    """The sum over some models, divided by the posterior probability of those models.

    The first half of each chain chooses them and the second half counts them: counting the draws
    that chose them would overstate their probability.
    """
    early, late = np.array_split(posterior.extras[INCLUDED], 2, axis=1)
    model, weights = _with_normal_intercept(model, posterior)
    problem = Coordinates.of(model).problem
    every = problem.prior.models(FEW_MODELS)
    whole = every is not None and _affordable(problem, every).all()
    models = every if every is not None and whole else _visited(problem, early)
    known = {row.tobytes() for row in models}
    hits = np.array([[row.tobytes() in known for row in chain] for chain in late])
    tally = BatchMeans.of_draws((hits * weights[:, early.shape[1] :])[..., None])
    share, error = float(tally.mean[0]), float(tally.mcse[0])
    if whole and (weights == 1).all():
        error = 0.0
    if not error < HIGHEST_ERROR * share:
        raise UnavailableError(
            "The evidence cannot be estimated: the posterior is spread over so many models that "
            "the draws seldom return to one that can be weighed. Compare by LOO, or raise iter."
        )
    log_sum, mcse = _weigh(problem, models, settings, max(error / share / 2, 0.005))
    return log_sum - math.log(share), math.hypot(mcse, error / share)


def _with_normal_intercept(model: Model, posterior: Posterior) -> tuple[Model, FloatArray]:
    """A model that can be weighed, and at each draw the ratio of its prior to the true one."""
    prior = model.priors.intercept
    if not model.design.intercept or prior.kind == "normal":
        return model, np.ones(posterior.shape)
    draws = posterior.theta[..., 0]
    mean, sd = draws.mean(), draws.std()
    # As wide as the draws allow, but within the prior's own tails so that the ratio is bounded.
    sd = max(sd, min(10 * sd, prior.scale[0] / (1 + abs(prior.shape[0])) / 2))
    log_normal = -(((draws - mean) / sd) ** 2) / 2 - math.log(sd * math.sqrt(2 * math.pi))
    ratio = np.exp(log_normal - shift_scalar(prior, 0.0).log_density(draws))
    return model.with_priors(intercept=Independent.of("normal", 1, mean, sd)), ratio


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
    problem: Problem, models: BoolArray, settings: Settings, goal: float
) -> tuple[float, float]:
    """The log sum of prior times evidence over these models, and its error."""
    with progress_bar(len(models), "Weighing models", settings.progress, " models") as bar:
        if problem.log_sigma:
            log_joint = quadrature.log_evidence(problem, models, bar)
            return float(logsumexp(log_joint + problem.prior.log_probability(models))), 0.0
        mixture, rng = Mixture(problem, models, bar), settings.rng("evidence")
    proposals = mixture.propose(rng, FEWEST_PROPOSALS)
    while True:
        size, share = len(proposals.picks), efficiency(proposals.log_weights)
        error, enough = math.sqrt(max(1 / share - 1, 0) / size), share * size >= FEWEST_EFFECTIVE
        if enough and (error < goal or size >= MOST_PROPOSALS):
            log_mean = logsumexp(proposals.log_weights) - math.log(size)
            return float(logsumexp(mixture.log_laplace) + log_mean), error
        if size >= MOST_PROPOSALS:
            raise UnavailableError(
                "The evidence cannot be estimated: the coefficients' posterior is too far from "
                "normal for importance sampling, as happens near separation. Compare by LOO."
            )
        proposals = proposals.joined(mixture.propose(rng, size))


def _total(log_joint: FloatArray, variance: FloatArray) -> tuple[float, float]:
    return float(logsumexp(log_joint)), math.sqrt(softmax(log_joint) ** 2 @ variance)
