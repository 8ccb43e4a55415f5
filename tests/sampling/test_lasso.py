"""The Bayesian Lasso against SciPy, importance sampling and Park and Casella's result."""

from functools import partial

import numpy as np
import pytest
import shrinkage_truth as shared
from scipy import special, stats
from truth import regression

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, PriorError, SamplingWarning

each_family = pytest.mark.parametrize("family", ["gaussian", "binomial"])


@pytest.mark.slow
@shared.each_case
def test_density_equals_scipy_and_coordinates_invert_the_program(case, engine, monkeypatch):
    monkeypatch.setenv("STANLI_NO_INTERPRETER", "1")

    def log_prior(data, unit, at):
        scale = unit * at["sigma"].prod() / np.sqrt(2 * at["lambda"])
        penalty = stats.gamma(1.7, scale=1 / 3.56).logpdf(at["lambda"])
        return penalty + stats.laplace(0, scale).logpdf(at["beta"]).sum()

    shared.check_density(case, engine, partial(bvs.lasso, 1.7, 3.56), log_prior)


@pytest.mark.slow
@each_family
def test_defaults_match_draws_from_the_normal_mixture(family):
    def draw_slopes(data, rng, sigma):
        penalty = rng.gamma(1, 4 * 3, sigma.shape)
        return sigma * rng.normal(0, np.sqrt(rng.exponential(1 / penalty, (len(sigma), 3))))

    shared.check_against_prior_draws(family, bvs.lasso(), draw_slopes)


@pytest.mark.slow
def test_evidence_of_ten_slopes_matches_importance_sampling():
    data = regression("gaussian", 150, 10)
    x, y = data.drop(columns="y"), data.y.to_numpy()
    x = np.column_stack([np.ones(len(y)), (x - x.mean()) / x.std()])
    estimate, (rss,), *_ = np.linalg.lstsq(x, y)
    cov = np.diag(np.r_[np.zeros(11), 1 / 280, 0.4])
    cov[:11, :11] = rss / 139 * np.linalg.inv(x.T @ x)
    proposal = stats.multivariate_t(np.r_[estimate, np.log(rss / 139) / 2, 1.3], cov, 10, seed=1)
    points = proposal.rvs(30_000)
    sigma, penalty = np.exp(points[:, 11:12]), np.exp(points[:, 12:])
    terms = [
        stats.norm.logpdf(y, points[:, :11] @ x.T, sigma),
        stats.norm.logpdf(points[:, :1], y.mean(), 2.5 * data.y.std()),
        stats.laplace.logpdf(points[:, 1:11], 0, sigma / np.sqrt(2 * penalty)),
        stats.expon.logpdf(sigma, scale=data.y.std()) + stats.expon.logpdf(penalty),
        points[:, 11:],
    ]
    log_weight = np.hstack(terms).sum(axis=1) - proposal.logpdf(points)
    evidence = bvs.bridge_sampler(bvs.stan_glm("y ~ .", data, prior=bvs.lasso(1, 1), seed=1))
    expected = special.logsumexp(log_weight) - np.log(len(points))
    assert evidence.log_ml == pytest.approx(expected, abs=0.05)


@pytest.mark.slow
def test_diabetes_penalty_is_park_and_casellas(outside_data):
    prior = bvs.lasso(1, 3.56, autoscale=False)
    fit = bvs.stan_glm(
        "y ~ .", outside_data("diabetes"), prior=prior, iter=11_000, warmup=1000, seed=1
    )
    quantiles = np.sqrt(2 * fit.draws()["lambda"]).quantile([0.5, 0.025, 0.975])
    assert quantiles.tolist() == pytest.approx([0.279, 0.139, 0.486], abs=0.006)


def test_prior_only_gives_the_gamma_prior_of_lambda():
    data = regression("binomial")
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.lasso(3, 2), prior_only=True, seed=1)
    row = fit.summary().loc["lambda"]
    assert abs(row["mean"] - 1.5) < 4 * row["mcse"]


@pytest.mark.slow
@shared.each_strength
def test_first_run_is_clean(data):
    shared.check_first_run_is_clean(data, bvs.lasso())


def test_sigma_of_a_nearly_noiseless_response_is_not_inflated():
    fit = bvs.stan_glm("y ~ .", shared.sparse(400, 8, [3, -2], 1e-5), prior=bvs.lasso(), seed=1)
    assert fit.draws()["sigma"].mean() == pytest.approx(1e-5, rel=0.12)


@pytest.mark.slow
def test_wide_noise_is_not_taken_for_signal():
    data = shared.sparse(20, 80, [], 1)
    with pytest.warns(DataWarning, match="more coefficients than rows"):
        fit = bvs.stan_glm("y ~ .", data, prior=bvs.lasso(), seed=1)
    low, high = fit.draws()["sigma"].quantile([0.05, 0.95])
    assert low < data.y.std() < high


def test_the_higher_of_two_modes_is_found():
    shared.check_the_higher_mode_is_found(bvs.lasso())


def test_modes_of_like_height_are_reported():
    with pytest.warns(SamplingWarning) as caught:
        bvs.stan_glm("y ~ .", shared.near_twins(110), prior=bvs.lasso(), seed=1)
    assert "two modes" in str(caught[0].message)


@each_family
def test_units_change_nothing(family):
    shared.check_units_change_nothing(family, bvs.lasso())


@pytest.mark.parametrize("prior", [bvs.lasso(), bvs.horseshoe(3)], ids=repr)
def test_without_slopes_there_is_nothing_to_shrink(prior):
    data = regression("gaussian")
    shrunk, plain = (bvs.stan_glm("y ~ 1", data, prior=it, seed=1) for it in (prior, None))
    assert shrunk.draws().equals(plain.draws())


@pytest.mark.slow
def test_plain_cmdstanpy_reproduces_a_fit(cmdstan, tmp_path):
    shared.check_plain_cmdstanpy(bvs.lasso(), tmp_path)


@pytest.mark.parametrize("options", [{"shape": 0}, {"rate": 0}, {"rate": "1"}, {"autoscale": "no"}])
def test_bad_settings_are_named(options):
    with pytest.raises(PriorError, match=next(iter(options))):
        bvs.lasso(**options)
