"""Whether the prior holds the estimates far from where the data alone would put them.

If the coefficients came from their prior, then twice the log likelihood lost at the posterior mean,
plus that mean's squared distance in SDs of a normal prior, is at most about chi-squared.

References
----------
Box (1980), Journal of the Royal Statistical Society A 143, 383-430.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri

from bvs_stan.arrays import FloatArray
from bvs_stan.checks import listing
from bvs_stan.criteria.memory import criterion
from bvs_stan.model import Model
from bvs_stan.observations.separation import curvature
from bvs_stan.posterior import Fitted
from bvs_stan.priors import Correlated, Independent
from bvs_stan.priors.selection_resolved import ExactZero

FALSE_ALARMS = 1e-4
# A conflict matters if the data would move some coefficient by this many standard errors.
FAR = 2.0


def prior_conflict(fit: Fitted) -> list[str]:
    """The conflict in words, if there is one. Under separation a note says as much already."""
    model = fit.model
    if not model.examinable or model.separated or fit.posterior.problems:
        return []
    if not (held := _held_back(fit)):
        return []
    return [
        f"The prior contradicts the data, and holds {listing(held, 3)} far from what the data "
        "alone says, so estimates and Bayes factors may mislead. Look for a column with a few "
        "extreme values (take its log), a power or product of columns far from zero (centre "
        "them), or a prior that is too narrow for the units (widen it)."
    ]


@criterion
def _held_back(fit: Fitted) -> list[str]:
    """The coefficients that a conflict holds back, the farthest first."""
    model, (draws, sigmas) = fit.model, fit.posterior.pooled
    data, family, theta = model.observations.reduced, model.family, draws.mean(axis=0)
    sigma = None if sigmas is None else sigmas.mean(keepdims=True)
    score, weight = family.score_and_weight(data.y, data.trials, data.offset + data.x @ theta)
    covariance = _inverse(curvature(data.x, weight))
    step = covariance @ (score @ data.x)
    errors = np.sqrt(covariance.diagonal()) * (1 if sigma is None else sigma)
    distance = np.divide(np.abs(step), errors, out=np.zeros_like(step), where=errors > 0)
    if distance.max() < FAR:
        return []
    # The likelihood along one Newton step, which can only understate what is lost.
    log_lik = family.total_log_lik(data, theta + np.outer([0, 0.25, 0.5, 1, 2], step), sigma)
    surprise = 2 * (np.nanmax(log_lik) - log_lik[0]) + _squared_prior_distance(model, theta)
    if surprise < chdtri(len(theta), FALSE_ALARMS):
        return []
    held = [model.layout.labels[j] for j in np.argsort(-distance) if distance[j] >= FAR]
    return [label for label in held if label in model.design.columns] or held


def _inverse(information: FloatArray) -> FloatArray:
    """A generalised inverse that the columns' units do not affect."""
    size = np.sqrt(information.diagonal())
    unit = np.outer(*[np.where(size > 0, size, 1)] * 2)
    return np.linalg.pinv(information / unit, 1e-12, hermitian=True) / unit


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
