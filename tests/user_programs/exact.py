"""Small Stan programs whose evidence is known, in closed form or by quadrature."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import integrate, special, stats

import bvs_stan as bvs

Y = np.array([2.1, 0.4, 1.7, 3.2, 0.9, 1.3, 2.6, 0.2])
X = np.linspace(-1, 2, 8)
COUNTS = np.array([3, 0, 2, 5, 1, 1, 4, 2])
PAIRS = np.column_stack([Y - 1.5, X - Y / 2])
EYE, ONES = np.eye(8), np.ones((8, 8))
DATA = {"N": 8, "y": Y, "x": X, "k": COUNTS, "c": COUNTS % 3 + 1, "w": PAIRS, "late": COUNTS > 2}
DECLARED = """data {
  int N; vector[N] y; vector[N] x;  // the tilde in a comment: y ~ normal(0, 1);
  array[N] int<lower=0> k, c, late; array[N] vector[2] w;
}"""


@dataclass(frozen=True)
class Case:
    """`pointwise` is Stan for `log_lik[n]`, if the program has one."""

    parameters: str
    model: str
    log_ml: Callable[[], float] | None = None
    pointwise: str = ""
    observed: str = "y"
    functions: str = ""
    transformed: str = ""

    def text(self, tildes=True):
        model = self.model.replace("; ", ";\n")
        if not tildes:
            model = re.sub(r"(\S+) ~ (\w+)\((.*)\);", _increment, model)
        log_lik = f"vector[N] log_lik;\nfor (n in 1:N) log_lik[n] = {self.pointwise};"
        return "\n".join(
            [
                f"functions {{ {self.functions} }}",
                DECLARED,
                f"parameters {{\n{self.parameters}\n}}",
                f"transformed parameters {{\n{self.transformed}\n}}",
                f"model {{\n{model}\n}}",
                f"generated quantities {{\n{log_lik * bool(self.pointwise)}\n}}",
            ]
        )

    def fit(self, folder, tildes=True, **settings):
        (path := folder / "own.stan").write_text(self.text(tildes))
        settings = {"seed": 1, "cores": 1, "engine": "embedded", "progress": False} | settings
        return bvs.stan_program(path, DATA, observed=self.observed, **settings)


def _increment(match):
    discrete = match[2].startswith(("poisson", "binomial", "categorical", "bernoulli"))
    return f"target += {match[2]}_{'lpmf' if discrete else 'lpdf'}({match[1]} | {match[3]});"


def normal(cov, y=Y):
    return stats.multivariate_normal.logpdf(y, cov=cov)


def over(prior, log_lik):
    """The log integral of a likelihood of one parameter under a proper prior."""
    ends = prior.support()
    value = integrate.quad(lambda t: np.exp(log_lik(t) + prior.logpdf(t)), *ends, epsabs=0)
    return np.log(value[0])


def half_cauchy_scale(y=Y):
    return over(stats.halfcauchy(), lambda s: normal(9 * ONES + s * s * EYE, y))


def dirichlet(alpha):
    def log_beta(values):
        return special.gammaln(values).sum() - special.gammaln(values.sum())

    return log_beta(np.array(alpha) + np.bincount(COUNTS % 3)) - log_beta(np.array(alpha))


def correlation():
    # Under LKJ(2) in three dimensions, each correlation is Beta(2.5, 2.5) on (-1, 1).
    return over(stats.beta(2.5, 2.5, -1, 2), lambda r: normal([[1, r], [r, 1]], PAIRS).sum())


def inverse_wishart():
    log_gammas = special.multigammaln(13 / 2, 2) - special.multigammaln(5 / 2, 2)
    return log_gammas - 8 * np.log(np.pi) - 6.5 * np.linalg.slogdet(np.eye(2) + PAIRS.T @ PAIRS)[1]


def truncated_by_parameters():
    def given(m):
        return over(stats.truncnorm(-m, np.inf, m), lambda t: normal(EYE, Y - t))

    grid = np.linspace(-4, 5, 19)
    return special.logsumexp([given(m) + stats.norm.logpdf(m) for m in grid]) + np.log(0.5)


MEAN_AND_SCALE = "real mu; real<lower=0> s;"
PRIORS = "mu ~ normal(0, 3); s ~ cauchy(0, 1); "
NORMAL = "normal_lpdf(y[n] | mu, s)"
OWN_NORMAL = "real own_lpdf(real y, real m, real s) {{ return {}; }}"
SCALE = Case(MEAN_AND_SCALE, PRIORS + "y ~ normal(mu, s);", half_cauchy_scale, NORMAL)

# Each is tried as it stands, and with `target +=` for every `~`.
EITHER_WAY = {
    "regression": Case(
        "vector[2] b;",
        "b[1] ~ normal(0, 2); b[2] ~ std_normal(); y ~ normal(b[1] + b[2] * x, 0.7);",
        lambda: normal(4 * ONES + np.outer(X, X) + 0.49 * EYE),
    ),
    "half-Cauchy scale": SCALE,
    "hierarchical": Case(
        "real mu; real<lower=0> tau; vector[N] z;",
        "mu ~ normal(0, 3); tau ~ normal(0, 1); z ~ std_normal(); y ~ normal(theta, 1);",
        lambda: over(stats.halfnorm(), lambda t: normal(9 * ONES + (1 + t * t) * EYE)),
        "normal_lpdf(y[n] | theta[n], 1)",
        transformed="vector[N] theta = mu + tau * z;",
    ),
    "two bounds": Case(
        "real<lower=0.1, upper=0.6> p;",
        "p ~ normal(0.7, 0.3); k ~ binomial(6, p);",
        lambda: over(
            stats.truncnorm(-2, -1 / 3, 0.7, 0.3), lambda p: stats.binom.logpmf(COUNTS, 6, p).sum()
        ),
        "binomial_lpmf(k[n] | 6, p)",
        "k",
    ),
    "gamma rates under a shared rate": Case(
        "real<lower=0> b; array[N] real<lower=0> rate;",
        "b ~ exponential(1); for (n in 1:N) {\nrate[n] ~ gamma(3, b); k[n] ~ poisson(rate[n]); }",
        lambda: over(stats.expon(), lambda b: stats.nbinom.logpmf(COUNTS, 3, b / (1 + b)).sum()),
        observed="k",
    ),
    "simplex": Case(
        "simplex[3] p;",
        "p ~ dirichlet([2, 1.5, 3]'); c ~ categorical(p);",
        lambda: dirichlet([2, 1.5, 3]),
        "categorical_lpmf(c[n] | p)",
        "c",
    ),
    "Cholesky factor": Case(
        "cholesky_factor_corr[3] L;",
        "L ~ lkj_corr_cholesky(2); w ~ multi_normal_cholesky([0, 0]', L[1:2, 1:2]);",
        correlation,
        observed="w",
    ),
    "covariance": Case(
        "cov_matrix[2] S;",
        "S ~ inv_wishart(5, identity_matrix(2)); w ~ multi_normal([0, 0]', S);",
        inverse_wishart,
        "multi_normal_lpdf(w[n] | [0, 0]', S)",
        "w",
    ),
    "random walk": Case(
        "vector[N] a;",
        "a[1] ~ normal(0, 1); a[2:4] ~ normal(a[1:3], 1); "
        "for (t in 5:N) a[t] ~ normal(a[t - 1], 1); y ~ normal(a, 0.5);",
        lambda: normal(np.minimum.outer(*[np.arange(1, 9)] * 2) + EYE / 4),
    ),
    "offset and multiplier": Case(
        "real<lower=0> tau; matrix<offset=0, multiplier=tau>[2, 4] m;",
        "tau ~ lognormal(0, 0.5); to_vector(m) ~ normal(0, tau); y ~ normal(to_vector(m), 1);",
        lambda: over(stats.lognorm(0.5), lambda t: normal((1 + t * t) * EYE)),
    ),
}

AS_WRITTEN = {
    "generated, with its own lccdf": Case(
        MEAN_AND_SCALE + " vector[0] unused;",
        "if (N >= 1) { target += normal_lpdf(y | mu, s); } target += lprior;",
        half_cauchy_scale,
        NORMAL,
        transformed="real lprior = 0; lprior += normal_lpdf(mu | 0, 3);\n"
        "lprior += student_t_lpdf(s | 1, 0, 1) - 1 * student_t_lccdf(0 | 1, 0, 1);",
    ),
    "with its own log 2 and truncation": Case(
        MEAN_AND_SCALE,
        "mu ~ normal(0, 3); s ~ cauchy(0, 1) T[0, ]; target += log(2); y ~ normal(mu, s);",
        half_cauchy_scale,
    ),
    "truncated by a parameter": Case(
        "real m; real<lower=0> t;",
        "m ~ std_normal(); t ~ normal(m, 1) T[0, ]; y ~ normal(t, 1);",
        truncated_by_parameters,
    ),
    "uniform by its bounds": Case(
        "real<lower=-1, upper=4> mu;",
        "y ~ normal(mu, 1);",
        lambda: over(stats.uniform(-1, 5), lambda mu: normal(EYE, Y - mu)),
    ),
    "uniform simplex": Case(
        "simplex[3] p;", "c ~ categorical(p);", lambda: dirichlet([1, 1, 1]), observed="c"
    ),
    "correlation matrix": Case(
        "corr_matrix[3] R;",
        "R ~ lkj_corr(2); w ~ multi_normal([0, 0]', R[1:2, 1:2]);",
        correlation,
        observed="w",
    ),
    "mixture": Case(
        "real<lower=0, upper=1> p;",
        "for (n in 1:N) target += log_mix(p, normal_lpdf(y[n] | 0, 1), normal_lpdf(y[n] | 2, 1));",
        lambda: over(
            stats.uniform(),
            lambda p: np.log(p * stats.norm.pdf(Y) + (1 - p) * stats.norm.pdf(Y, 2)).sum(),
        ),
    ),
    "censored": Case(
        "real<lower=0> rate;",
        "rate ~ exponential(1); for (n in 1:N) if (late[n]) "
        "target += exponential_lccdf(y[n] | rate); else y[n] ~ exponential(rate);",
        lambda: special.gammaln(6) - 6 * np.log1p(Y.sum()),
    ),
    "censored, in one statement": Case(
        "real<lower=0> rate;",
        "rate ~ exponential(1); for (n in 1:N) target += (late[n] ? "
        "exponential_lccdf(y[n] | rate) : n > 4 ? exponential_lpdf(y[n] | rate) : "
        "gamma_lpdf(y[n] | 1, rate));",
        lambda: special.gammaln(6) - 6 * np.log1p(Y.sum()),
    ),
    "logarithm, with its Jacobian": Case(
        MEAN_AND_SCALE,
        PRIORS + "log(y) ~ normal(mu, s);",
        lambda: half_cauchy_scale(np.log(Y)) - np.log(Y).sum(),
        "normal_lpdf(log(y[n]) | mu, s) - log(y[n])",
    ),
    "zero-truncated counts": Case(
        "real<lower=0> rate;",
        "rate ~ gamma(2, 1); for (n in 1:N) c[n] ~ poisson(rate) T[1, ];",
        lambda: over(
            stats.gamma(2),
            lambda r: (stats.poisson.logpmf(DATA["c"], r) - np.log(-np.expm1(-r))).sum(),
        ),
        "poisson_lpmf(c[n] | rate) - poisson_lccdf(0 | rate)",
        "c",
    ),
    "_lupdf in a function": Case(
        MEAN_AND_SCALE,
        PRIORS + "for (n in 1:N) y[n] ~ own(mu, s);",
        half_cauchy_scale,
        "own_lpdf(y[n] | mu, s)",
        functions=OWN_NORMAL.format("normal_lupdf(y | m, s)"),
    ),
}
