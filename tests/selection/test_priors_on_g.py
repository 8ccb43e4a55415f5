"""Zellner and Siow's prior and the hyper-g/n, against integrals written from their definitions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy import integrate, optimize, special, stats
from selection_truth import beta_binomial, enumerate_all

import bvs_stan as bvs
from bvs_stan.errors import PriorError

QUIET = {"seed": 1, "cores": 1, "progress": False, "target_mcse": 0.005}
NAMES = ["zellner-siow", "hyper-g/n"]
LOGS = np.linspace(-10, 30, 401)


def log_prior(name, n):
    """The log density of log g, at LOGS."""
    g = np.exp(LOGS)
    if name == "zellner-siow":
        return stats.invgamma.logpdf(g, 0.5, scale=n / 2) + LOGS
    return -1.5 * np.log1p(g / n) - np.log(2 * n) + LOGS


def table(n=60, strength=1.0):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(n, 4)) + 0.7 * rng.normal(size=(n, 1))
    eta = x @ [0.45, 0.25, 0, 0]
    data = pd.DataFrame(x * [1, 20, 1, 1] + [0, 2000, 0, 0], columns=list("abcd"))
    return data.assign(
        y=strength * eta + rng.normal(size=n),
        event=1 * (rng.random(n) < special.expit(1.6 * eta - 0.3)),
        count=rng.poisson(np.exp(0.6 * eta + 0.3) * rng.gamma(5, 0.2, n)),
    )


def gaussian_truth(data, name):
    """Its means are those of the slopes and then of log g."""
    x, y, n = (data[list("abcd")] - data[list("abcd")].mean()).to_numpy(), data["y"], len(data)
    y, g = (y - y.mean()).to_numpy(), np.exp(LOGS)

    def weigh(model):
        slopes = np.zeros(4)
        slopes[model] = np.linalg.lstsq(x[:, model], y)[0]
        unexplained = ((y - x @ slopes) ** 2).sum() / (y @ y)
        heights = (n - 1 - model.sum()) * np.log1p(g) - (n - 1) * np.log1p(g * unexplained)
        heights = heights / 2 + log_prior(name, n)
        chances = special.softmax(heights)
        return special.logsumexp(heights), [*slopes * (chances @ (g / (1 + g))), chances @ LOGS]

    return enumerate_all(4, beta_binomial, weigh)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("strength", "algorithm"),
    [(0, "auto"), (1, "auto"), (300, "auto"), (1, "gibbs"), (300, "gibbs")],
)
def test_gaussian_inclusion_slopes_and_g(name, strength, algorithm):
    data = table(strength=strength)
    truth = gaussian_truth(data, name)
    fit = bvs.select(
        "y ~ a + b + c + d", data, slab=bvs.g_prior(name), algorithm=algorithm, **QUIET
    )
    tolerance = 1e-5 if algorithm == "auto" else 0.02
    np.testing.assert_allclose(fit.inclusion()["pip"], truth.pip, atol=tolerance)
    summary = fit.summary().loc[[*"abcd", "log_g"]]
    assert ((summary["mean"] - truth.mean).abs() <= 0.12 * summary["sd"] + 1e-4).all()


def _nb(y, eta, logs):
    phi = np.exp(logs)
    prior = stats.expon.logpdf(phi**-0.5) - logs / 2
    return stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta))) + prior / len(y)


def _t(y, eta, logs):
    return stats.t.logpdf(y, 4, eta, np.exp(logs)) + (logs - np.exp(logs)) / len(y)


def _probit_information(q):
    return stats.norm.pdf(stats.norm.ppf(q)) ** 2 / (q * (1 - q))


# The response, the options, one observation's information, and the log likelihood.
FAMILIES = {
    "logit": ("event", {}, lambda y: y.var(), lambda y, eta: special.log_expit((2 * y - 1) * eta)),
    "probit": (
        "event",
        {"link": "probit"},
        lambda y: _probit_information(y.mean()),
        lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    ),
    "poisson": ("count", {"family": "poisson"}, np.mean, lambda y, eta: y * eta - np.exp(eta)),
    "negative_binomial": (
        "count",
        {"family": "negative_binomial"},
        lambda y: y.mean() / (1 + y.mean()),
        _nb,
    ),
    "student_t": (
        "y",
        {"family": "student_t", "prior_nu": 4, "prior_aux": bvs.exponential(1)},
        lambda y: 1 / y.var(ddof=1),
        _t,
    ),
}


@cache
def other_truth(family, name):
    """Quasi-Monte Carlo over the parameters, of a slopes' prior that quadrature has rid of g."""
    response, _, information, log_lik = FAMILIES[family]
    data, g = table(), np.exp(LOGS)
    y, x = data[response].to_numpy(float), (data[list("abc")] - data[list("abc")].mean()).to_numpy()
    extra = log_lik in (_nb, _t)

    def weigh(model):
        z, size = np.linalg.qr(x[:, model])[0] / np.sqrt(information(y)), model.sum()

        def likelihood(points):
            eta = points[:, :1] + points[:, 1 : 1 + size] @ z.T
            return log_lik(y, eta, *[points[:, -1:]] * extra).sum(axis=1)

        peak = optimize.minimize(lambda at: -likelihood(at[None])[0], np.zeros(1 + size + extra))
        noise = stats.t.ppf(stats.qmc.Sobol(len(peak.x), seed=0).random(2**13), 5)
        # BFGS's own estimate of the curvature is wild if rounding ends its search.
        steps = 0.02 * np.eye(len(peak.x))
        curvature = sum(
            -a * b * likelihood((peak.x + a * steps[:, None] + b * steps).reshape(-1, len(steps)))
            for a in (-1, 1)
            for b in (-1, 1)
        ).reshape(steps.shape)
        root = np.linalg.cholesky(np.linalg.inv(curvature / 0.04**2))
        points = peak.x + noise @ root.T
        squares = (points[:, 1 : 1 + size] ** 2).sum(axis=1)
        heights = (
            log_prior(name, len(y)) - (squares[:, None] / g + size * np.log(2 * np.pi * g)) / 2
        )
        prior = np.log(integrate.trapezoid(np.exp(heights), LOGS))
        ratios = np.nan_to_num(likelihood(points), nan=-np.inf) + prior
        ratios -= stats.t.logpdf(noise, 5).sum(axis=1)
        return special.logsumexp(ratios) + np.log(root.diagonal()).sum(), 0

    return enumerate_all(3, beta_binomial, weigh).pip


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "name", "algorithm"),
    [
        ("logit", "zellner-siow", "auto"),
        ("logit", "zellner-siow", "gibbs"),
        ("probit", "hyper-g/n", "auto"),
        ("poisson", "zellner-siow", "auto"),
        ("poisson", "zellner-siow", "gibbs"),
        ("negative_binomial", "hyper-g/n", "gibbs"),
        ("student_t", "zellner-siow", "auto"),
    ],
)
def test_inclusion_in_other_families(family, name, algorithm):
    response, options, *_ = FAMILIES[family]
    options = {"slab": bvs.g_prior(name), "algorithm": algorithm, **options, **QUIET}
    fit = bvs.select(f"{response} ~ a + b + c", table(), **options)
    tolerance = 0.01 if algorithm == "auto" else 0.02
    np.testing.assert_allclose(fit.inclusion()["pip"], other_truth(family, name), atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_draws_from_the_prior_alone(name):
    data = table().assign(a=lambda rows: rows["a"] / np.sqrt((rows["a"] ** 2).mean()))
    options = {"slab": bvs.g_prior(name), "always": "a", "prior_aux": bvs.exponential(1), **QUIET}
    draws = bvs.select("y ~ 0 + a", data, prior_only=True, **options).draws()
    mass = integrate.cumulative_trapezoid(np.exp(log_prior(name, 60)), LOGS, initial=0)
    assert stats.kstest(np.interp(draws["log_g"], LOGS, mass), "uniform").statistic < 0.03
    standard = draws["a"] / draws["sigma"] / np.sqrt(np.exp(draws["log_g"]) / 60)
    assert stats.kstest(standard, "norm").statistic < 0.03


@pytest.mark.slow
def test_printing_saving_and_sensitivity(tmp_path):
    fit = bvs.select("y ~ a + b + c + d", table(), slab=bvs.g_prior("zellner-siow"), **QUIET)
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert "g_prior(zellner-siow)" in repr(loaded) and "log_g" in repr(loaded)
    pd.testing.assert_frame_equal(loaded.update("y ~ .").inclusion(), fit.inclusion())
    checked = bvs.sensitivity(loaded, scales=[1, 4], inclusions=[]).table
    np.testing.assert_allclose(checked["slab x 1"], fit.inclusion()["pip"])
    assert checked.at["d", "slab x 4"] < checked.at["d", "as fitted"]
    proper = loaded.update(prior_aux=bvs.exponential(1))
    assert "log_g" in [axes.get_title() for axes in proper.plot("prior_posterior").axes]


@pytest.mark.parametrize("text", ["g_prior(hyper-g/n)", "g_prior('hyper-g/n')"])
def test_the_command_line(text, tmp_path):
    table().to_csv(tmp_path / "data.csv", index=False)
    found = run("select", tmp_path / "data.csv", "y ~ a + b + c + d", "--slab", text, "--json")
    pip = [row["pip"] for row in found.document["inclusion"]]
    np.testing.assert_allclose(pip, gaussian_truth(table(), "hyper-g/n").pip, atol=1e-5)


def test_an_unknown_prior_on_g_is_refused():
    with pytest.raises(PriorError, match="'zellner-siow' or 'hyper-g/n', not 'hyper-g'"):
        bvs.g_prior("hyper-g")


def test_complete_separation_leaves_no_posterior():
    data = table(20).assign(event=lambda rows: 1 * (rows["a"] > 0))
    with pytest.raises(PriorError, match="nothing stops g"):
        bvs.select("event ~ a + b", data, slab=bvs.g_prior("zellner-siow"), **QUIET)


@pytest.mark.slow
def test_a_search_among_many_terms():
    """Orthogonal terms are independent given g, sigma and the chance of inclusion."""
    rng, n, p = np.random.default_rng(0), 120, 40
    x = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, p))])[0][:, 1:]
    y = x[:, :3] @ [4, 3, 2.5] + rng.normal(size=n)
    nodes, weights = special.roots_sh_legendre(24)
    g = n * np.exp(np.arange(-12, 8, 0.4))[:, None, None, None]
    variance, chance = np.exp(np.linspace(-1.5, 1, 40))[:, None, None], nodes[:, None]
    inside = chance * np.exp((y @ x) ** 2 * g / (1 + g) / variance / 2) / np.sqrt(1 + g)
    either = inside + 1 - chance
    heights = np.log(either).sum(axis=3, keepdims=True) + np.log(g / (1 + g / n) ** 1.5)
    heights += np.log(weights[:, None]) - ((n - 1) * np.log(variance) + n * y.var() / variance) / 2
    exact = (special.softmax(heights) * inside / either).sum(axis=(0, 1, 2))
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    found = bvs.select("y ~ .", data, slab=bvs.g_prior("hyper-g/n"), seed=1, cores=1).inclusion()
    assert found["mcse"].max() < 0.005
    np.testing.assert_allclose(found["pip"], exact, atol=0.02)
