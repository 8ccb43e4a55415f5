"""Answers worked out without the package, and small data sets to ask about."""

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

# Each family's options, and SciPy's log likelihood of y among m trials.
FAMILIES = {
    "gaussian": ({"family": "gaussian"}, lambda y, m, eta, sigma: stats.norm.logpdf(y, eta, sigma)),
    "binomial": ({"family": "binomial"}, lambda *rows: _binomial(*rows, stats.logistic)),
    "probit": (
        {"family": "binomial", "link": "probit"},
        lambda *rows: _binomial(*rows, stats.norm),
    ),
    "cloglog": (
        {"family": "binomial", "link": "cloglog"},
        lambda *rows: _binomial(*rows, stats.gumbel_l),
    ),
    "poisson": ({"family": "poisson"}, lambda y, m, eta: stats.poisson.logpmf(y, np.exp(eta))),
    "negative_binomial": (
        {"family": "negative_binomial"},
        lambda y, m, eta, phi: stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta))),
    ),
    "student_t": (
        {"family": "student_t"},
        lambda y, m, eta, sigma, nu: stats.t.logpdf(y, nu, eta, sigma),
    ),
}


def _binomial(y, m, eta, latent):
    return np.log(special.comb(m, y)) + y * latent.logcdf(eta) + (m - y) * latent.logsf(eta)


def regression(family, n=40, p=2, seed=0, effect=0.7):
    """Predictors x0, x1, ... on unequal scales and origins, and a response y."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(n, p))
    eta = 0.3 + effect * u[:, :2].sum(axis=1)
    y = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "student_t": lambda: eta + rng.standard_t(3, n),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta) * rng.exponential(size=n)),
    }.get(family, lambda: rng.binomial(1, special.expit(eta)))()
    x = u * (1 + np.arange(p) % 3) + np.arange(p) % 4
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)


def gaussian_posterior(x, y, mean, cov, sigma_prior):
    """Log evidence and posterior moments under a normal prior, by quadrature over log sigma."""
    n = len(y)
    u, s, vt = np.linalg.svd(x @ (root := np.linalg.cholesky(cov)), full_matrices=False)
    residual = y - x @ mean
    along = u.T @ residual
    across = np.sum((residual - u @ along) ** 2)
    grid = np.linspace(np.log(y.std()) - 12, np.log(np.abs(residual).max()) + 6, 60_001)
    sigma = np.exp(grid)[:, None]
    variance = s**2 + sigma**2
    log_density = (
        stats.norm.logpdf(along, 0, np.sqrt(variance)).sum(axis=1)
        - (n - len(s)) * (grid + 0.5 * np.log(2 * np.pi))
        - across / (2 * sigma[:, 0] ** 2)
        + sigma_prior.logpdf(sigma[:, 0])
        + grid
    )
    weight = special.softmax(log_density)
    return {
        "log_ml": special.logsumexp(log_density) + np.log(grid[1] - grid[0]),
        "mean": mean + root @ vt.T @ (weight @ (s * along / variance)),
        "sigma": weight @ sigma[:, 0],
    }


def default_gaussian_posterior(data, columns):
    """`gaussian_posterior` under the default priors, the intercept centred."""
    x, y = data[columns], data["y"]
    together = x.cov() if len(columns) < len(y) else np.diag(x.var())
    cov = (2.5 * y.std()) ** 2 * linalg.block_diag(1, np.linalg.inv(together))
    mean = np.r_[y.mean(), np.zeros(len(columns))]
    design = np.column_stack([np.ones(len(y)), x - x.mean()])
    prior = stats.expon(scale=y.std())
    return gaussian_posterior(design, y.to_numpy(), mean, cov, prior)


def logit_grid(x, y, priors, reach, points=401):
    """Log evidence, grid and posterior weights of a logit model of two coefficients."""
    axes = [np.linspace(-half, half, points) for half in reach]
    theta = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    log_density = special.log_expit((2 * y - 1) * (theta @ x.T)).sum(axis=1)
    log_density += sum(prior.logpdf(column) for prior, column in zip(priors, theta.T, strict=True))
    cell = np.prod([axis[1] - axis[0] for axis in axes])
    return special.logsumexp(log_density) + np.log(cell), theta, special.softmax(log_density)


def assert_within_errors(summary, expected, slack=0.0):
    """Each posterior mean is within four Monte Carlo errors, plus the slack, of the truth."""
    gap = (summary["mean"] - np.asarray(expected)).abs()
    assert (gap <= 4 * summary["mcse"] + slack).all(), pd.DataFrame(summary).assign(gap=gap)
