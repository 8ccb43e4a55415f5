"""What we know of Stan's distributions."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from bvs_stan.arrays import FloatArray


def _same_arguments(name: str) -> Callable[..., Any]:
    """SciPy loads `stats` when it is first used, which takes longer than a whole fit."""
    return lambda *arguments: getattr(scipy.stats, name)(*arguments)


# Priors of single numbers, as SciPy's distribution of Stan's arguments.
UNIVARIATE: dict[str, Callable[..., Any]] = {
    "std_normal": _same_arguments("norm"),
    "normal": _same_arguments("norm"),
    "student_t": _same_arguments("t"),
    "cauchy": _same_arguments("cauchy"),
    "logistic": _same_arguments("logistic"),
    "double_exponential": _same_arguments("laplace"),
    "gumbel": _same_arguments("gumbel_r"),
    "chi_square": _same_arguments("chi2"),
    "beta": _same_arguments("beta"),
    "skew_normal": lambda xi, omega, alpha: scipy.stats.skewnorm(alpha, xi, omega),
    "exp_mod_normal": lambda mu, sd, rate: scipy.stats.exponnorm(1 / (sd * rate), mu, sd),
    "lognormal": lambda mu, sd: scipy.stats.lognorm(sd, scale=np.exp(mu)),
    "loglogistic": lambda scale, shape: scipy.stats.fisk(shape, scale=scale),
    "exponential": lambda rate: scipy.stats.expon(scale=1 / rate),
    "gamma": lambda shape, rate: scipy.stats.gamma(shape, scale=1 / rate),
    "inv_gamma": lambda shape, scale: scipy.stats.invgamma(shape, scale=scale),
    "inv_chi_square": lambda nu: scipy.stats.invgamma(nu / 2, scale=0.5),
    "scaled_inv_chi_square": lambda nu, s: scipy.stats.invgamma(nu / 2, scale=nu * s**2 / 2),
    "weibull": lambda shape, scale: scipy.stats.weibull_min(shape, scale=scale),
    "frechet": lambda shape, scale: scipy.stats.invweibull(shape, scale=scale),
    "rayleigh": lambda scale: scipy.stats.rayleigh(scale=scale),
    "pareto": lambda least, shape: scipy.stats.pareto(shape, scale=least),
    "pareto_type_2": lambda mu, scale, shape: scipy.stats.lomax(shape, mu, scale),
    "beta_proportion": lambda mu, kappa: scipy.stats.beta(mu * kappa, (1 - mu) * kappa),
    "uniform": lambda low, high: scipy.stats.uniform(low, high - low),
}
MOST_ARGUMENTS = 3

_VECTORS = "vector", "row_vector", "matrix"
# Priors of whole vectors and matrices, with the types of parameter on which they integrate to 1.
MULTIVARIATE = {
    "multi_normal": _VECTORS,
    "multi_normal_prec": _VECTORS,
    "multi_normal_cholesky": _VECTORS,
    "multi_student_t": _VECTORS,
    "multi_student_t_cholesky": _VECTORS,
    "dirichlet": ("simplex",),
    "lkj_corr": ("corr_matrix",),
    "lkj_corr_cholesky": ("cholesky_factor_corr",),
    "wishart": ("cov_matrix",),
    "inv_wishart": ("cov_matrix",),
    "wishart_cholesky": ("cholesky_factor_cov",),
    "inv_wishart_cholesky": ("cholesky_factor_cov",),
}

_ELEMENTWISE_COUNTS = re.compile(
    r"(bernoulli|binomial)(_logit)?|beta_(neg_)?binomial|poisson(_log)?|neg_binomial(_2(_log)?)?"
)
_DISCRETE = re.compile(
    r"bernoulli|.*binomial|poisson|categorical|.*multinomial|ordered_|hypergeom|discrete_|yule_"
)


def is_discrete(distribution: str) -> bool:
    """Whether this distribution of Stan's own gives probabilities, and not densities."""
    return bool(_DISCRETE.match(distribution))


def is_elementwise(distribution: str) -> bool:
    """Whether it scores single numbers, and pairs them with its arguments one by one."""
    return distribution in UNIVARIATE or bool(_ELEMENTWISE_COUNTS.fullmatch(distribution))


def paired_argument(distribution: str) -> int | None:
    """The argument that repeats a multivariate density, when only it is an array."""
    if distribution.startswith("multi_normal") or distribution == "dirichlet":
        return 0
    return 1 if distribution.startswith("multi_student_t") else None


def log_mass(
    distribution: str, arguments: list[FloatArray], lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """The log probability between the bounds, from whichever tail keeps its digits."""
    frozen = UNIVARIATE[distribution](*arguments)
    with np.errstate(all="ignore"):
        below = frozen.cdf(lower)
        by_tail = frozen.sf(lower) - frozen.sf(upper), frozen.cdf(upper) - below
        return np.log(np.where(below > 0.5, *by_tail))
