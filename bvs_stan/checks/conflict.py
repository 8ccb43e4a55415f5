"""Whether the prior holds the estimates far from where the data alone would put them.

If the coefficients came from their prior, then twice the log likelihood lost at the posterior mean,
plus that mean's squared distance in SDs of a normal prior, is at most about chi-squared.
In wide data only the best pair of columns is tested: a pair that matters only jointly is a mode
that chains under a shrinkage prior may never find.

References
----------
Box (1980), Journal of the Royal Statistical Society A 143, 383-430.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, fdtrc

from bvs_stan.arguments import listing
from bvs_stan.arrays import BLOCK_VALUES, FloatArray, IntArray, blocks, weighted_factor
from bvs_stan.checks.held_scales import absorbed_by_groups, pulls_on_scales
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.model import Model
from bvs_stan.model.blocks import Blocks, linear_predictors, some_draws
from bvs_stan.model.families import Reduced
from bvs_stan.model.families.links import LINKS
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.default import OnPredictions
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.model.priors.shrinkage import Shrinkage
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.selection import EVEN_ODDS

FALSE_ALARMS = 1e-4
# A conflict matters if the data would move some coefficient by this many standard errors.
FAR = 2.0
# Rows times columns squared: some seconds, where the fit takes many minutes.
MOST_PAIR_WORK = 5e10
_DRAWS_OF_EFFECTS = 100


def prior_conflict(fit: Fitted) -> list[str]:
    """The conflict in words, if there is one. Under separation a note says as much already."""
    model = fit.model
    if model.prior_only or model.projected or model.separated or fit.posterior.problems:
        return []
    scales = [label for label, pull in pulls_on_scales(fit).items() if pull > FAR]
    coefficients = _held_back(fit) or absorbed_by_groups(fit, FALSE_ALARMS)
    if not (held := [*dict.fromkeys(coefficients), *scales]):
        return []
    advice = "Check the prior's location, and that it is wide enough for the units."
    if coefficients and not isinstance(model.priors.slopes, OnPredictions):
        advice += (
            " A scale per SD is too narrow for a column with a few extreme values, for a power or "
            "product of columns far from zero, and for nearly equal columns; stan_glm's default "
            "prior allows for all three."
        )
    return [
        f"The prior contradicts the data, and holds {listing(held, 3)} far from what the data "
        f"alone says, so estimates and Bayes factors may mislead. {advice}"
    ]


@criterion
def _held_back(fit: Fitted) -> list[str]:
    """The coefficients that a conflict holds back, the farthest first."""
    model, theta = fit.model, fit.posterior.pooled["theta"].mean(axis=0)
    data = _given_groups(fit, theta)
    aux = model.family.nominal
    if not model.family.linear:
        aux = {name: np.median(fit.posterior.pooled[name], keepdims=True) for name in aux}
    score, weight = model.family.score_and_curvature(
        data.y, data.weights, data.offset + data.x @ theta, aux
    )
    if model.examinable:
        free, tests, surprise = _included(fit), 1, _squared_prior_distance(model, theta)
    elif isinstance(model.priors.slopes, Shrinkage) and data.x.size * len(theta) < MOST_PAIR_WORK:
        free, tests, surprise = _best_pair(data.x, score, weight), math.comb(len(theta), 2), 0.0
    else:
        return []
    if not len(free):
        return []
    x, step = data.x if len(free) == len(theta) else data.x[:, free], np.zeros_like(theta)
    root = _covariance_root(x, weight)
    step[free] = root @ (score @ x @ root)
    loss, noise = _loss(model, data, theta, aux, step, len(free))
    if surprise + loss < chdtri(len(free), FALSE_ALARMS / tests):
        return []
    errors = noise * np.linalg.norm(root, axis=1)
    distance = np.divide(np.abs(step[free]), errors, out=np.zeros_like(errors), where=errors > 0)
    held = [model.layout.labels[free[j]] for j in np.argsort(-distance) if distance[j] >= FAR]
    return [label for label in held if label in model.design.columns] or held


def _given_groups(fit: Fitted, theta: FloatArray) -> Reduced:
    """The rows, with any group terms as the offset that gives each its fitted mean.

    Holding the effects still can only understate a conflict.
    """
    data, family = fit.model.observations.reduced, fit.model.family
    if not data.groups:
        return data
    step, fitted = math.ceil(fit.posterior.size / _DRAWS_OF_EFFECTS), np.empty(len(data.y))
    for rows, eta in linear_predictors(
        data, some_draws(fit.posterior.pooled, slice(0, None, step))
    ):
        with np.errstate(divide="ignore"):
            at_mean = LINKS[family.link].function(family.mean(eta).mean(axis=1))
        fitted[rows] = np.clip(at_mean, eta.min(axis=1), eta.max(axis=1))
    return replace(data, offset=fitted - data.x @ theta, groups=())


def _included(fit: Fitted) -> IntArray:
    """The places in `theta`, but for those of terms that a selection leaves out."""
    slopes, selection = fit.model.priors.slopes, fit.posterior.selection
    inside = np.ones(len(fit.model.observations.labels), bool)
    if isinstance(slopes, ExactZero) and selection is not None:
        inside[int(fit.model.design.intercept) :] = selection.pip[slopes.terms.owners] > EVEN_ODDS
    return np.flatnonzero(inside)


def _loss(
    model: Model, data: Reduced, theta: FloatArray, aux: Blocks, step: FloatArray, free: int
) -> tuple[float, float]:
    """Twice the log likelihood that a Newton step gains, as a chi-squared; and the noise after."""
    family = model.family
    if not family.linear:
        # Only a few points along the step are tried, which can but understate the gain.
        points = theta + np.outer([0, 0.25, 0.5, 1, 2], step)
        repeated = {name: value.repeat(len(points)) for name, value in aux.items()}
        log_lik = family.total_log_lik(data, {"theta": points, **repeated})
        return 2 * (np.nanmax(log_lik) - log_lik[0]), 1.0
    # The fit's own sigma would have grown to absorb a conflict, so this is the F test.
    before, after, spare = data.rss(theta), data.rss(theta + step), model.observations.count - free
    if spare < 1 or not 0 < after < before:
        return 0.0, math.inf
    chance = fdtrc(free, spare, (before / after - 1) * spare / free)
    return chdtri(free, chance), math.sqrt(after / spare)


def _covariance_root(x: FloatArray, weight: FloatArray) -> FloatArray:
    """A root of a generalised inverse of X' diag(weight) X, which the units do not affect."""
    factor = weighted_factor(x, weight)
    size = np.linalg.norm(factor, axis=0)
    size[size == 0] = 1
    return np.linalg.pinv(factor / size, 1e-10) / size[:, None]


def _best_pair(x: FloatArray, score: FloatArray, weight: FloatArray) -> IntArray:
    """The two columns with the highest score statistic together."""
    size = np.sqrt(weight @ x**2)
    unit = np.divide(x, size, out=np.zeros_like(x), where=size > 0)
    alone, best, pair = score @ unit, -math.inf, (0, 1)
    for own in blocks(len(alone), len(alone), 4 * BLOCK_VALUES):
        overlap = (weight[:, None] * unit[:, own]).T @ unit
        added = (alone - overlap * alone[own, None]) ** 2 / np.maximum(1 - overlap**2, 1e-10)
        together = alone[own, None] ** 2 + added
        if together.max() > best:
            first, second = np.unravel_index(together.argmax(), together.shape)
            best, pair = together.max(), (own.start + int(first), int(second))
    return np.array(pair)


def _squared_prior_distance(model: Model, theta: FloatArray) -> float:
    """Of the slopes. Priors with heavier tails than a normal's add nothing."""
    prior, slopes = model.priors.slopes, theta[int(model.design.intercept) :]
    if isinstance(prior, Independent) and prior.kind == "normal":
        standard = (slopes - prior.location) / prior.scale
    elif isinstance(prior, Correlated):
        standard = solve_triangular(prior.cholesky, slopes - prior.mean, lower=True)
    elif isinstance(prior, ExactZero) and not prior.conjugate:
        spread = model.observations.spread
        basis = spread[:, None] * prior.basis.matrix(len(slopes)).toarray()
        standard = np.linalg.lstsq(basis, spread * slopes)[0] / prior.slab
    else:
        return 0.0
    return float(standard @ standard)
