"""Data with groups, and what Gaussian and logit models of it give by quadrature."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats


def grouped(family="gaussian", groups=8, size=5, sd=1.0, slope_sd=0.0, seed=0):
    """A response y, x and v that vary by row, w that varies by group g, and a crossed factor h."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size if np.ndim(size) else [size] * groups)
    (x, v), w = rng.normal(size=(2, len(g))), rng.normal(size=groups)[g]
    varying = sd * rng.normal(size=groups)[g] + slope_sd * rng.normal(size=groups)[g] * x
    eta = 0.3 + 0.5 * x + 0.4 * w + varying
    if family in ("gaussian", "student_t"):
        y = eta + rng.normal(size=len(g))
    elif family in ("poisson", "negative_binomial"):
        y = rng.poisson(np.exp(eta))
    else:
        y = (rng.random(len(g)) < special.expit(eta)).astype(int)
    return pd.DataFrame(
        {"y": y, "x": 3 + 2 * x, "v": v, "w": w, "g": g, "h": np.arange(len(g)) % 3}
    )


def log_grid(low, high, points):
    """Values evenly spaced in their logs, and the log of each one's share of an integral."""
    logs, step = np.linspace(np.log(low), np.log(high), points, retstep=True)
    return np.exp(logs), logs + np.log(step)


def gaussian_heights(residual, fixed, shared, sigma, sd):
    """By sd and sigma, the density of residuals with covariance fixed + sd² shared + sigma² I."""
    heights = []
    for one in sd:
        variances, axes = np.linalg.eigh(fixed + one**2 * shared)
        spread = np.sqrt(np.maximum(variances, 0) + sigma[:, None] ** 2)
        heights.append(stats.norm.logpdf(residual @ axes, 0, spread).sum(axis=1))
    return np.array(heights)


def gaussian_log_evidence(frame, fixed, origin=0.0, scale=1.0):
    """Of y ~ (1 | g) plus a normal part of this covariance, with exponential priors on the SDs."""
    (sigma, by_sigma), (sd, by_sd) = log_grid(0.2, 5, 60), log_grid(1e-4, 20, 70)
    shared = np.equal.outer(*[frame.g.to_numpy()] * 2)
    heights = gaussian_heights(frame.y.to_numpy() - origin, fixed, shared, sigma, sd)
    by_sigma, by_sd = (
        stats.expon(0, scale).logpdf(x) + by for x, by in ((sigma, by_sigma), (sd, by_sd))
    )
    return special.logsumexp(heights + by_sd[:, None] + by_sigma)


def logit_log_evidence(frame, columns, points=17):
    """Of y ~ columns + (1 | g), with N(0, 1) priors and an Exponential(1) SD, group by group."""
    x = np.column_stack([np.ones(len(frame)), frame[columns] - frame[columns].mean()])
    # The grid is fine where the posterior is, and still reaches far.
    steps, step = np.linspace(-2.3, 2.3, points, retstep=True)
    axes = [np.sinh(steps) * 0.5 / max(size, 1) for size in x.std(axis=0)]
    cell = np.log(step * np.cosh(steps) * 0.5)
    theta = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, x.shape[1])
    volume = sum(np.meshgrid(*[cell] * x.shape[1], indexing="ij")).ravel()
    volume += stats.norm.logpdf(theta).sum(axis=1) - np.log(np.maximum(x.std(axis=0), 1)).sum()
    (nodes, weights), (sd, by_sd) = special.roots_hermitenorm(21), log_grid(1e-3, 6, 22)
    sign, members = 2 * frame.y.to_numpy() - 1, pd.get_dummies(frame.g).to_numpy(float)
    heights = []
    for one in sd:
        by_group = special.log_expit(sign * (theta @ x.T + one * nodes[:, None, None])) @ members
        marginal = special.logsumexp(by_group, 0, weights[:, None, None] / weights.sum())
        heights.append(special.logsumexp(marginal.sum(axis=1) + volume))
    return special.logsumexp(heights + by_sd - sd)


def binomial_loo(events, trials, x, group, scale, points=2**12):
    """Each row's exact elpd under x + (1 | group), N(0, scale) priors and an Exponential(1) SD.

    A group's effect is integrated out on a grid, with and without each of its rows. The few other
    parameters are summed over Sobol points of a t distribution around their mode.
    """
    nodes = np.linspace(-6, 6, 49)
    by_node = special.log_softmax(-(nodes**2) / 2)[:, None, None]
    members = np.equal.outer(group, np.unique(group)).astype(float)
    constant = np.log(special.binom(trials, events))

    def heights(free):
        """The log posterior at each row of (coefficients, log SD), and each row's elpd given it."""
        beta, sd = free[:, :-1], np.exp(free[:, -1])
        eta = beta @ x.T + np.multiply.outer(nodes, sd)[..., None]
        log_lik = constant + events * eta - trials * np.logaddexp(0, eta)
        by_group = log_lik @ members + by_node
        whole = special.logsumexp(by_group, axis=0)
        prior = stats.norm.logpdf(beta, 0, scale).sum(axis=1) + np.log(sd) - sd
        without = special.logsumexp(by_group @ members.T - log_lik, axis=0)
        return whole.sum(axis=1) + prior, whole @ members.T - without

    peak = optimize.minimize(lambda free: -heights(free[None])[0][0], np.zeros(x.shape[1] + 1))
    steps = stats.t.ppf(stats.qmc.Sobol(len(peak.x), seed=0).random(points), 4)
    height, elpd = heights(peak.x + 1.2 * steps @ np.linalg.cholesky(peak.hess_inv).T)
    log_weights = special.log_softmax(height - stats.t.logpdf(steps, 4).sum(axis=1))
    return -special.logsumexp(log_weights[:, None] - elpd, axis=0)
