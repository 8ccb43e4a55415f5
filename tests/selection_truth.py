"""Selection by brute force, from the definitions and with none of the package's code."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import betaln, gammaln, log_expit, logsumexp, softmax


@dataclass
class Truth:
    models: np.ndarray
    log_joint: np.ndarray
    means: np.ndarray

    @property
    def probability(self):
        return softmax(self.log_joint)

    @property
    def pip(self):
        return self.probability @ self.models

    @property
    def log_ml(self):
        return logsumexp(self.log_joint)

    @property
    def mean(self):
        return self.probability @ self.means


def enumerate_all(terms, log_prior, weigh):
    """`weigh(model)` gives a model's log evidence and its posterior means."""
    models = np.array(list(itertools.product([False, True], repeat=terms)))
    priors = np.array([log_prior(model) for model in models])
    models, priors = models[priors > -np.inf], priors[priors > -np.inf]
    evidence, means = zip(*map(weigh, models), strict=True)
    return Truth(models, priors + evidence, np.array(means))


def beta_binomial(model, a=1, b=1):
    return betaln(a + model.sum(), b + (~model).sum()) - betaln(a, b)


def bernoulli(chance):
    return lambda model: stats.bernoulli.logpmf(model, chance).sum()


def term_covariance(block, parents=None):
    """The prior covariance of a term's part of the linear predictor, under a slab of SD 1."""
    base = np.column_stack([np.ones(len(block))] + ([] if parents is None else [parents]))
    block = block.reshape(len(base), -1)
    block = block - base @ np.linalg.lstsq(base, block, rcond=None)[0]
    return block @ np.linalg.inv(block.T @ block / (len(block) - 1)) @ block.T / block.shape[1]


def gaussian_evidence(y, fixed=0, scaled=0, mean=0, sigma_prior=None):
    """For y ~ N(mean, fixed + sigma^2 (I + scaled)), with one of the two left at zero.

    Returns the log evidence, and the posterior means of the fitted values and of sigma.
    """
    sigma = np.std(y, ddof=1) * np.exp(np.linspace(-10, 4, 701))
    values, vectors = np.linalg.eigh(fixed + scaled + np.zeros((len(y), len(y))))
    signal = np.maximum(values, 0) * (sigma[:, None] ** 2 if np.ndim(scaled) else 1)
    variance, rotated = signal + sigma[:, None] ** 2, (y - mean) @ vectors
    log_prior = (sigma_prior or stats.expon(scale=np.std(y, ddof=1)).logpdf)(sigma)
    heights = -(np.log(2 * np.pi * variance) + rotated**2 / variance).sum(axis=1) / 2
    heights += log_prior + np.log(sigma * np.log(sigma[1] / sigma[0]))
    fitted = mean + vectors @ (softmax(heights) @ (signal / variance) * rotated)
    return logsumexp(heights), np.append(fitted, softmax(heights) @ sigma)


def gaussian_truth(y, covariances, log_prior=beta_binomial, spike=0, sigma_prior=None):
    """Under the default slab and intercept. `spike` is per SD of the response."""
    variance = np.var(y, ddof=1)

    def weigh(model):
        parts = (c * (1 if on else spike**2) for c, on in zip(covariances, model, strict=True))
        return gaussian_evidence(y, variance * (2.5**2 + sum(parts)), 0, y.mean(), sigma_prior)

    return enumerate_all(len(covariances), log_prior, weigh)


def binomial(y, trials, eta):
    constant = stats.binom.logpmf(y, trials, 0.5) + trials * np.log(2)
    return y * log_expit(eta) + (trials - y) * log_expit(-eta) + constant


def poisson(y, trials, eta):
    return y * (eta + np.log(trials)) - trials * np.exp(eta) - gammaln(y + 1)


def glm_evidence(y, x, log_prior, trials=1, offset=0, points=41, log_lik=binomial):
    """By the trapezoid rule in up to three dimensions. Also the coefficients' posterior means."""

    def log_joint(beta):
        return log_lik(y, trials, beta @ x.T + offset).sum(-1) + log_prior(beta)

    width = x.shape[1]
    mode = optimize.minimize(lambda beta: -log_joint(beta), np.zeros(width)).x
    steps = 1e-3 * np.eye(width)[:, None], 1e-3 * np.eye(width)[None]
    signs = itertools.product([1, -1], repeat=2)
    hessian = sum(a * b * log_joint(mode + a * steps[0] + b * steps[1]) for a, b in signs) / 4e-6
    root, line = np.linalg.cholesky(np.linalg.inv(-hessian)), np.linspace(-9, 9, points)
    beta = mode + np.array(list(itertools.product(line, repeat=width))) @ root.T
    heights = log_joint(beta) + np.log(np.diag(root) * (line[1] - line[0])).sum()
    return logsumexp(heights), softmax(heights) @ beta


def glm_truth(y, x, spike=0, intercept=None, trials=1, offset=0, log_lik=binomial):
    """For up to two predictors under the default slab. The means are of the raw slopes."""
    weights = np.broadcast_to(trials, y.shape)
    sd = np.sqrt(np.diag(np.cov(x.T, fweights=weights)))
    z = np.column_stack([np.ones(len(y)), (x - np.average(x, 0, weights)) / sd])

    def weigh(model):
        kept = np.append(True, model | bool(spike))
        scales = np.where(model, 1, spike)[kept[1:]]

        def log_prior(beta):
            first = (intercept or stats.norm(0, 2.5)).logpdf(beta[..., 0])
            return first + stats.norm.logpdf(beta[..., 1:], 0, scales).sum(-1)

        means = np.zeros(len(kept))
        evidence, means[kept] = glm_evidence(y, z[:, kept], log_prior, trials, offset, 31, log_lik)
        return evidence, means[1:] / sd

    return enumerate_all(x.shape[1], beta_binomial, weigh)


def simulated(rows, effects, columns=None, seed=0, logit=False, correlation=0.0):
    """Normal predictors x0, x1, ..., of which the first have these effects on y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns or len(effects))) * np.sqrt(1 - correlation)
    x += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    eta = x[:, : len(effects)] @ np.array(effects, float)
    y = (eta + rng.logistic(size=rows) > 0).astype(int) if logit else eta + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def assert_inclusion(fit, pip):
    """Within 4 reported errors plus 0.002, and within 0.02 whatever the errors."""
    table = fit.inclusion()
    gaps = np.abs(table["pip"].to_numpy() - pip)
    assert (gaps < np.minimum(4 * table["mcse"].to_numpy() + 0.002, 0.02)).all(), (table, pip)


def assert_means(draws, means):
    """Within 5 errors, by batches, of the means of draws that are a row each."""
    batches = np.asarray(draws).reshape(40, -1, np.shape(draws)[-1]).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    assert (np.abs(batches.mean(axis=0) - means) < 5 * error + 1e-9).all(), (batches.mean(0), means)
