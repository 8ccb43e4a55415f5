"""The priors of sigma and of an intercept, as densities that the solvers can evaluate."""

import math

import numpy as np
from scipy.special import betaln, gammaln, log_ndtr, stdtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.priors import Independent
from bvs_stan.programs.penalties import log_sigma_prior
from bvs_stan.selection.problem import Scalar

# Sigma is sought from 1e-12 of the response's SD to 1e12 times it.
LOG_SIGMA_REACH = 28.0


def log_sigma_scalar(prior: AuxiliaryPrior, unit: float, power: int) -> Scalar:
    """The density of log sigma, times sigma to this power, for a response whose SD is `unit`."""
    centre, constant = math.log(unit), _log_normaliser(prior)

    def log_density(log_sigma: FloatArray) -> FloatArray:
        return log_sigma_prior(prior, np.exp(log_sigma)) - constant + power * log_sigma

    return Scalar(log_density, centre, 0.1, (centre - LOG_SIGMA_REACH, centre + LOG_SIGMA_REACH))


def shift_scalar(prior: Independent, origin: float) -> Scalar:
    """The density of the intercept less `origin`, under a prior that is proper and not normal."""
    from scipy import stats

    location, scale = float(prior.location[0]) - origin, float(prior.scale[0])
    frozen = {
        "student_t": stats.t(prior.df[0], location, scale),
        "laplace": stats.laplace(location, scale),
        "skew_normal": stats.skewnorm(prior.shape[0], location, scale),
    }[prior.kind]
    return Scalar(frozen.logpdf, location, scale)


def _log_normaliser(prior: AuxiliaryPrior) -> float:
    """The log integral of `log_sigma_prior`, which leaves out its constants."""
    height, log_scale = prior.location / prior.scale, math.log(prior.scale)
    match prior.kind:
        case "normal":
            return log_scale + math.log(2 * math.pi) / 2 + log_ndtr(height)
        case "student_t":
            whole = math.log(prior.df) / 2 + betaln(prior.df / 2, 0.5)
            return log_scale + whole + math.log(stdtr(prior.df, height))
        case "exponential":
            return log_scale
        case "inv_gamma":
            return gammaln(prior.shape) - prior.shape * log_scale - math.log(2)
    return 0.0
