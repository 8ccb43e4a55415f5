"""Enumeration and search against the n by n covariance of the response."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from selection_truth import (
    assert_inclusion,
    assert_means,
    bernoulli,
    beta_binomial,
    enumerate_all,
    gaussian_evidence,
    gaussian_truth,
    simulated,
    term_covariance,
)

import bvs_stan as bvs

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.PriorWarning")
DATA = simulated(40, [0.7, 0.4, 0, 0.2], correlation=0.5) * [1, 10, 0.1, 1, 3] + [0, 5, 1, -9, 20]
X, Y = DATA.drop(columns="y").to_numpy(), DATA["y"].to_numpy()
COVARIANCES = [term_covariance(column) for column in X.T]


@pytest.fixture(params=["auto", "gibbs"])
def options(request):
    return {"algorithm": request.param, "seed": 1}


def check(fit, truth, evidence=True):
    exact = fit.settings.algorithm == "auto"
    if exact:
        np.testing.assert_allclose(fit.inclusion()["pip"], truth.pip, atol=1e-6)
        assert (fit.inclusion()["mcse"] == 0).all()
    assert_inclusion(fit, truth.pip)
    assert_means(np.column_stack([fit.posterior_epred(), fit.draws()["sigma"]]), truth.mean)
    if evidence:
        found = bvs.bridge_sampler(fit)
        assert abs(found.log_ml - truth.log_ml) < min(4 * found.mcse + 1e-6, 0.05)
        assert found.mcse == 0 or fit.model.priors.intercept.kind != "normal"


def test_defaults(options):
    check(bvs.select("y ~ .", DATA, **options), gaussian_truth(Y, COVARIANCES))


@pytest.mark.parametrize("spike", [1e-4, 0.02, 0.09, 0.15, 0.6])
def test_ssvs_with_any_spike(options, spike):
    fit = bvs.stan_glm("y ~ .", DATA, prior=bvs.ssvs(spike, inclusion=0.3), **options)
    check(fit, gaussian_truth(Y, COVARIANCES, bernoulli(0.3), spike))


def test_the_default_spike_is_a_tenth_of_a_standard_error():
    rss = np.linalg.lstsq(np.column_stack([np.ones(40), X]), Y, rcond=None)[1][0]
    spike = 0.1 * np.sqrt(rss / 35 / 40) / Y.std(ddof=1)
    fit = bvs.stan_glm("y ~ .", DATA, prior=bvs.ssvs(), seed=1)
    check(fit, gaussian_truth(Y, COVARIANCES, spike=spike))


def test_ssvs_in_raw_units(options):
    fit = bvs.stan_glm("y ~ .", DATA, prior=bvs.ssvs(0.05, 2, autoscale=False), **options)
    raw = [4 * np.outer(column, column) / Y.var(ddof=1) for column in (X - X.mean(0)).T]
    check(fit, gaussian_truth(Y, raw, spike=0.025))


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (bvs.inv_gamma(3, 5), lambda s: stats.invgamma.logpdf(s**2, 3, scale=5) + np.log(2 * s)),
        (bvs.normal(1, 0.5), stats.truncnorm(-2, np.inf, 1, 0.5).logpdf),
        (bvs.cauchy(0, 0.3), stats.halfcauchy(0, 0.3).logpdf),
    ],
)
def test_the_users_prior_on_sigma(options, prior, density):
    fit = bvs.select("y ~ .", DATA, prior_aux=prior, **options)
    check(fit, gaussian_truth(Y, COVARIANCES, sigma_prior=density))


def test_forced_terms_and_terms_with_their_own_prior(options):
    def log_prior(model):
        return bernoulli([0.9, 1])(model[1:3]) + beta_binomial(model[[0, 3]])

    fit = bvs.select("y ~ .", DATA, always="x2", inclusion={"x1": 0.9}, **options)
    check(fit, gaussian_truth(Y, COVARIANCES, log_prior))


@pytest.mark.parametrize("spike", [0, 0.01, 0.2])
def test_a_factor_and_its_interaction_under_heredity(options, spike):
    data = DATA.assign(g=np.resize(list("abcab"), 40))
    data["y"] += 2 * data["x0"] * (data["g"] == "b")
    dummies, x = pd.get_dummies(data["g"]).to_numpy(float)[:, 1:], X[:, :1]
    product = term_covariance(x * dummies, np.hstack([x, dummies]))

    def log_prior(model):
        if model[:2].all():
            return beta_binomial(model)
        return -np.inf if model[2] else beta_binomial(model[:2])

    covariances = [COVARIANCES[0], term_covariance(dummies), product]
    truth = gaussian_truth(data["y"].to_numpy(), covariances, log_prior, spike)
    if spike:
        check(bvs.stan_glm("y ~ x0 * g", data, prior=bvs.ssvs(spike), **options), truth)
    else:
        check(bvs.select("y ~ x0 * g", data, **options), truth)


@pytest.mark.parametrize("center", [True, False])
def test_chipman(options, center):
    x = np.column_stack([np.ones(40), X - center * X.mean(0)])
    omega = 0.1 * (0.7 * x.T @ x + 0.3 * np.diag((x**2).sum(0))) / 40

    def weigh(model):
        kept = np.append(True, model)
        scaled = x[:, kept] @ np.linalg.inv(omega[np.ix_(kept, kept)]) @ x[:, kept].T
        return gaussian_evidence(Y, scaled=scaled, mean=Y.mean())

    fit = bvs.select("y ~ .", DATA, slab=bvs.chipman(0.1, 0.3, center), **options)
    check(fit, enumerate_all(4, beta_binomial, weigh))


def g_prior_truth(x, y, g):
    def weigh(model):
        centred, n = (x - x.mean(0))[:, model], len(y)
        fitted = centred @ np.linalg.lstsq(centred, y - y.mean(), rcond=None)[0]
        r2 = fitted @ fitted / (n * y.var())
        log_bf = ((n - 1 - model.sum()) * np.log1p(g) - (n - 1) * np.log1p(g * (1 - r2))) / 2
        return log_bf, y.mean() + g / (1 + g) * fitted

    return enumerate_all(x.shape[1], beta_binomial, weigh)


@pytest.mark.parametrize("g", [None, 3])
def test_the_g_prior_has_its_closed_form(options, g):
    fit, truth = (
        bvs.select("y ~ .", DATA, slab=bvs.g_prior(g), iter=10_000, **options),
        g_prior_truth(X, Y, g or 40),
    )
    assert_inclusion(fit, truth.pip)
    assert_means(fit.posterior_epred(), truth.mean)
    if options["algorithm"] == "auto":
        np.testing.assert_allclose(fit.inclusion()["pip"], truth.pip, atol=1e-6)
    with pytest.raises(bvs.errors.UnavailableError, match="flat"):
        bvs.bridge_sampler(fit)


def test_no_intercept_and_an_offset(options):
    data = DATA.assign(o=np.linspace(15, 25, 40))
    y = Y - data["o"].to_numpy()

    def weigh(model):
        z = (X / np.sqrt((X**2).sum(0) / 39))[:, model]
        evidence, means = gaussian_evidence(y, y.var(ddof=1) * z @ z.T)
        return evidence, means + np.append(data["o"], 0)

    fit = bvs.select("y ~ 0 + x0 + x1 + x2 + x3", data, offset="o", **options)
    check(fit, enumerate_all(4, beta_binomial, weigh))


def test_an_intercept_prior_that_is_not_normal():
    points, centred = np.linspace(Y.mean() - 3, Y.mean() + 3, 41), Y.var(ddof=1)
    log_prior = stats.t.logpdf(points, 3, Y.mean() + 1, 0.4) + np.log(0.15)

    def weigh(model):
        fixed = centred * sum(c for c, on in zip(COVARIANCES[:2], model, strict=True) if on)
        evidence, means = zip(*(gaussian_evidence(Y, fixed, 0, a) for a in points), strict=True)
        heights = log_prior + evidence
        return np.logaddexp.reduce(heights), softmax(heights) @ np.array(means)

    prior = bvs.student_t(3, Y.mean() + 1, 0.4)
    fit = bvs.select("y ~ x0 + x1", DATA, prior_intercept=prior, seed=1, algorithm="gibbs")
    check(fit, enumerate_all(2, beta_binomial, weigh))


@pytest.mark.slow
@pytest.mark.parametrize("spike", [0, 0.1])
def test_more_columns_than_rows(options, spike):
    data = simulated(6, [3, -2], columns=8)
    covariances = [term_covariance(data[name].to_numpy()) for name in data.columns[:-1]]
    truth = gaussian_truth(
        data["y"].to_numpy(), covariances, lambda m: beta_binomial(m, 1, 6), spike
    )
    options |= {"prior": bvs.ssvs(spike)} if spike else {}
    fit = (bvs.stan_glm if spike else bvs.select)("y ~ .", data, **options)
    table = fit.inclusion()
    assert (np.abs(table["pip"] - truth.pip) < np.minimum(4 * table["mcse"] + 1e-3, 0.02)).all()
    assert_means(fit.posterior_epred(), truth.mean[:-1])
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth.log_ml, abs=0.1)


def test_a_slab_at_odds_with_the_data_gives_sigma_two_modes():
    data = simulated(40, [50, 0])
    covariances = [term_covariance(data[name].to_numpy()) for name in ("x0", "x1")]
    for slab in (0.05, 0.06, 0.07, 0.1):
        truth = gaussian_truth(data["y"].to_numpy(), [slab**2 * c for c in covariances])
        fit = bvs.select("y ~ .", data, slab=slab, seed=1)
        assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth.log_ml, abs=1e-5)


@pytest.mark.slow
def test_sixteen_terms_are_enumerated_and_the_search_agrees():
    data = simulated(150, [0.5, 0.3, 0.2, 0.2], columns=16, correlation=0.7)
    exact = bvs.select("y ~ .", data, seed=1)
    assert (exact.inclusion()["mcse"] == 0).all()
    assert len(exact.top_models(10**6)) == 2**16
    searched = bvs.select("y ~ .", data, seed=1, algorithm="gibbs")
    assert searched.inclusion()["mcse"].max() < 0.003
    assert_inclusion(searched, exact.inclusion()["pip"].to_numpy())
    found = bvs.bridge_sampler(searched)
    assert abs(found.log_ml - bvs.bridge_sampler(exact).log_ml) < 4 * found.mcse < 0.2


def test_the_search_of_a_wide_table_agrees_with_its_small_models():
    """With so sparse a prior, models of more than two terms hold no mass to speak of."""
    data, chance = simulated(30, [1.2], columns=60, correlation=0.6, seed=3), 5e-4
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    x, y, unit = x - x.mean(0), y - y.mean(), np.eye(60, dtype=bool)
    pairs = [unit[i] | unit[j] for i in range(60) for j in range(i)]
    models = np.array([np.zeros(60, bool), *unit, *pairs])
    omega, log_joint = 0.5 * (x.T @ x + np.diag((x**2).sum(0))) / 30, []
    for model in models:
        prior, z = omega[np.ix_(model, model)], x[:, model]
        rss = y @ y - y @ z @ np.linalg.solve(z.T @ z + prior, z.T @ y)
        volume = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(z.T @ z + prior)[1]
        log_joint.append(volume / 2 - 16 * np.log(1 + rss / 2) + model.sum() * np.log(chance))
    options = {"slab": bvs.chipman(1), "inclusion": chance, "prior_aux": bvs.inv_gamma(1, 1)}
    fit = bvs.select("y ~ .", data, seed=1, **options)
    assert_inclusion(fit, softmax(log_joint) @ models)
