"""What we know of Stan's distributions."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from bvs_stan.arrays import FloatArray

# Priors of single numbers, as SciPy's distribution of Stan's arguments.
UNIVARIATE: dict[str, Callable[..., Any]] = {
    "std_normal": stats.norm,
    "normal": stats.norm,
    "student_t": stats.t,
    "cauchy": stats.cauchy,
    "logistic": stats.logistic,
    "double_exponential": stats.laplace,
    "gumbel": stats.gumbel_r,
    "chi_square": stats.chi2,
    "beta": stats.beta,
    "skew_normal": lambda xi, omega, alpha: stats.skewnorm(alpha, xi, omega),
    "exp_mod_normal": lambda mu, sd, rate: stats.exponnorm(1 / (sd * rate), mu, sd),
    "lognormal": lambda mu, sd: stats.lognorm(sd, scale=np.exp(mu)),
    "loglogistic": lambda scale, shape: stats.fisk(shape, scale=scale),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "inv_gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "inv_chi_square": lambda nu: stats.invgamma(nu / 2, scale=0.5),
    "scaled_inv_chi_square": lambda nu, s: stats.invgamma(nu / 2, scale=nu * s**2 / 2),
    "weibull": lambda shape, scale: stats.weibull_min(shape, scale=scale),
    "frechet": lambda shape, scale: stats.invweibull(shape, scale=scale),
    "rayleigh": lambda scale: stats.rayleigh(scale=scale),
    "pareto": lambda least, shape: stats.pareto(shape, scale=least),
    "pareto_type_2": lambda mu, scale, shape: stats.lomax(shape, mu, scale),
    "beta_proportion": lambda mu, kappa: stats.beta(mu * kappa, (1 - mu) * kappa),
    "uniform": lambda low, high: stats.uniform(low, high - low),
}
MOST_ARGUMENTS = 3

# Priors of whole vectors and matrices, with the types of parameter on which they integrate to 1.
MULTIVARIATE = {
    **dict.fromkeys(
        (
            "multi_normal",
            "multi_normal_prec",
            "multi_normal_cholesky",
            "multi_student_t",
            "multi_student_t_cholesky",
        ),
        ("vector", "row_vector", "matrix"),
    ),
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
