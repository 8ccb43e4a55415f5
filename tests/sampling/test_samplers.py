"""Each sampler's draws against quadrature, on easy posteriors and on awkward ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from truth import (
    assert_within_errors,
    default_gaussian_posterior,
    gaussian_posterior,
    logit_grid,
    regression,
)

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, OptionError, SamplingWarning

ALGORITHMS = ["auto", "nuts", "independence", "hmc", "metropolis", "gibbs"]


def uncentred(centred, x):
    return np.r_[centred[0] - x.mean() @ centred[1:], centred[1:]]


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "hmc"])
def test_gaussian_matches_quadrature(algorithm):
    data = regression("gaussian", 60, 3)
    columns = ["x0", "x1", "x2"]
    fit = bvs.stan_glm("y ~ .", data, seed=1, algorithm=algorithm)
    truth = default_gaussian_posterior(data, columns)
    assert_within_errors(fit.summary(), [*uncentred(truth["mean"], data[columns]), truth["sigma"]])
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth["log_ml"], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_logit_matches_quadrature_in_its_tails_too(algorithm):
    data = regression("binomial", 50, 1, effect=1.5)
    x = np.column_stack([np.ones(50), data.x0 - data.x0.mean()])
    priors = stats.norm(0, 2.5), stats.norm(0, 2.5 / data.x0.std())
    log_ml, theta, weight = logit_grid(x, data.y.to_numpy(), priors, reach=(4, 8))
    fit = bvs.stan_glm("y ~ x0", data, seed=1, algorithm=algorithm)
    assert_within_errors(fit.summary(), uncentred(weight @ theta, data[["x0"]]))
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)
    upper = fit.posterior_interval(0.95).loc["x0", "upper"]
    error = np.sqrt(0.025 * 0.975 / fit.summary().loc["x0", "ess_tail"])
    assert weight[theta[:, 1] > upper].sum() == pytest.approx(0.025, abs=4 * error + 0.002)


@pytest.mark.slow
def test_samplers_agree_on_the_credit_data():
    credit = bvs.datasets.german_credit()
    tables = [
        bvs.stan_glm("default ~ .", credit, seed=2, algorithm=a).summary() for a in ALGORITHMS
    ]
    for table in tables[1:]:
        gap = (table["mean"] - tables[0]["mean"]).abs()
        assert (gap < 4 * np.hypot(table["mcse"], tables[0]["mcse"])).all()


def test_metropolis_reports_its_acceptance_rate():
    fit = bvs.stan_glm(
        "y ~ .", regression("binomial", 200), seed=1, algorithm="metropolis", iter=8000
    )
    moved = (np.diff(fit.posterior.theta[..., 0]) != 0).mean()
    assert f"acceptance rate {moved:.2f}" in str(fit)
    assert 0.15 < moved < 0.35


@pytest.mark.parametrize("p", [9, 30, 60])
def test_more_predictors_than_rows(p, engine):
    data = regression("gaussian", 10, p)
    fit = bvs.stan_glm("y ~ .", data, seed=1, engine=engine) if p == 9 else wide_fit(data, engine)
    x = data.drop(columns="y")
    truth = default_gaussian_posterior(data, list(x))
    assert not fit.problems
    assert_within_errors(fit.summary(), [*uncentred(truth["mean"], x), truth["sigma"]])
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth["log_ml"], abs=0.1)
    expected = truth["mean"][0] + (x - x.mean()) @ truth["mean"][1:]
    assert np.abs(fit.predict(x) - expected).max() < 0.15


def wide_fit(data, engine):
    with pytest.warns(DataWarning, match="more coefficients than rows"):
        return bvs.stan_glm("y ~ .", data, seed=1, engine=engine)


def test_a_prior_far_from_the_response_inflates_sigma_as_it_should():
    data = regression("gaussian", 100, 1).assign(y=lambda d: d.y + 1e4)
    fit = bvs.stan_glm(
        "y ~ 1", data, prior_intercept=bvs.normal(0, 10), prior_aux=bvs.cauchy(0, 1), seed=1
    )
    y = data.y.to_numpy()
    truth = gaussian_posterior(np.ones((100, 1)), y, np.zeros(1), [[100.0]], stats.halfcauchy())
    assert truth["sigma"] > 5000
    assert_within_errors(fit.summary(), [*truth["mean"], truth["sigma"]])


@pytest.mark.slow
def test_a_narrow_heavy_tailed_prior_does_not_trap_the_chains():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400) / 1000
    data = pd.DataFrame({"x": x, "y": rng.binomial(1, stats.logistic.cdf(1500 * x))})
    design = np.column_stack([np.ones(400), x - x.mean()])
    priors = stats.norm(0, 2.5), stats.t(3, 0, 1)
    _, theta, weight = logit_grid(design, data.y.to_numpy(), priors, (1, 3000), points=201)
    fit = bvs.stan_glm("y ~ x", data, prior=bvs.student_t(3, 0, 1), seed=1)
    assert_within_errors(fit.summary().loc[["x"]], weight @ theta[:, 1:])


def test_prior_only_draws_the_prior():
    fit = bvs.stan_glm(
        "y ~ x0",
        regression("gaussian"),
        prior=bvs.skew_normal(5, 1, 2),
        prior_aux=bvs.exponential(2),
        prior_only=True,
        seed=1,
    )
    assert_within_errors(fit.summary().iloc[1:], [stats.skewnorm(5, 1, 2).mean(), 0.5])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_seed_alone_fixes_the_draws(family, engine):
    data = regression(family, 200)
    one, two, other = (
        bvs.stan_glm("y ~ .", data, seed=seed, cores=cores, engine=engine).draws()
        for seed, cores in [(1, 1), (1, 2), (2, 2)]
    )
    assert one.equals(two)
    assert not np.isin(other, one).any()


def test_the_printed_seed_repeats_an_unseeded_fit():
    data = regression("binomial")
    fit = bvs.stan_glm("y ~ .", data)
    assert f"seed {fit.settings.seed}" in str(fit)
    assert fit.draws().equals(bvs.stan_glm("y ~ .", data, seed=fit.settings.seed).draws())


def test_auto_leaves_a_skewed_posterior_to_nuts():
    easy = bvs.stan_glm("y ~ .", regression("binomial", 500), seed=1)
    skewed = bvs.stan_glm(
        "y ~ .", regression("binomial", 120, 25), prior=bvs.skew_normal(30), seed=1
    )
    assert (easy.posterior.algorithm, skewed.posterior.algorithm) == ("independence", "nuts")


def test_the_print_names_the_engine_only_if_stan_ran(engine):
    data = regression("binomial")
    by_nuts = bvs.stan_glm("y ~ .", data, seed=1, engine=engine, algorithm="nuts")
    assert f"on the {engine} engine" in repr(by_nuts.summary())
    without_stan = bvs.stan_glm("y ~ .", data, seed=1, algorithm="independence")
    assert "engine" not in repr(without_stan.summary())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"iter": 60}, "effective sample size.*Raise iter"),
        ({"iter": 100, "algorithm": "metropolis"}, "R-hat is above.*Raise iter"),
        ({"adapt_delta": 0.1}, "divergence.*Raise adapt_delta"),
        ({"max_treedepth": 1, "iter": 400}, "maximum tree depth.*Raise max_treedepth"),
    ],
)
def test_failed_diagnostics_are_put_in_words(options, words, engine, monkeypatch):
    monkeypatch.setenv("BVS_STAN_ENGINE", engine)
    with pytest.warns(SamplingWarning) as caught:
        fit = bvs.stan_glm("y ~ .", regression("binomial", 30, 5, effect=3), seed=1, **options)
    assert pd.Series([str(warning.message) for warning in caught]).str.contains(words).any()
    assert "Warning:" in str(fit) and "Converged" not in str(fit)


def test_options_of_nuts_are_refused_elsewhere():
    with pytest.raises(OptionError, match="adapt_delta"):
        bvs.stan_glm("y ~ .", regression("binomial"), algorithm="metropolis", adapt_delta=0.9)


def test_the_main_mode_may_follow_the_data_in_one_slope_and_the_prior_in_another():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    data = pd.DataFrame({"a": a, "b": b, "y": 1e4 * (2 * a + 0.55 * b + noise)})
    fit = bvs.stan_glm("y ~ a + b", data, prior=bvs.student_t(7, 0, 2.5), seed=1)
    # With b held near zero by its prior, the evidence is that of the model without it.
    without = bvs.stan_glm("y ~ a", data, prior=bvs.student_t(7, 0, 2.5), seed=1)
    assert abs(fit.summary().loc["b", "mean"]) < 1 and fit.summary().loc["a", "mean"] > 1e4
    assert bvs.bayes_factor(fit, without).log_bf == pytest.approx(0, abs=0.05)


def test_two_modes_of_like_mass_are_weighed_and_reported():
    y = stats.zscore(np.random.default_rng(0).normal(size=100), ddof=1) + 25.05
    priors = {"prior_intercept": bvs.normal(0, 1), "prior_aux": bvs.cauchy(0, 5)}
    with pytest.warns(SamplingWarning, match="separate modes"):
        fit = bvs.stan_glm("y ~ 1", pd.DataFrame({"y": y}), seed=1, **priors)
    mean, sigma = np.linspace(-4, 26, 3000)[:, None], np.geomspace(0.5, 50, 600)
    log_lik = -100 * np.log(sigma) - (99 + 100 * (25.05 - mean) ** 2) / (2 * sigma**2)
    chance = special.softmax(log_lik - mean**2 / 2 + np.log(sigma / (25 + sigma**2)))
    exact = chance[:, sigma < 5].sum()
    assert 0.1 < exact < 0.9
    assert (fit.draws()["sigma"] < 5).mean() == pytest.approx(exact, abs=0.035)


def test_the_long_tail_of_a_rare_event_is_reached():
    data = pd.DataFrame({"x": [0, 1], "y": [1, 4], "m": 500})
    middle, slope = np.linspace(-14, 0, 400)[:, None], np.linspace(-10, 18, 900)
    log_density = stats.norm.logpdf(middle, 0, 5) + stats.norm.logpdf(slope, 0, 5)
    for y, side in zip(data.y, (-0.5, 0.5), strict=True):
        log_density += stats.binom.logpmf(y, 500, special.expit(middle + side * slope))
    far = np.interp(0.995, special.softmax(log_density).sum(axis=0).cumsum(), slope)
    priors = {"prior": bvs.normal(0, 5), "prior_intercept": bvs.normal(0, 5)}
    fits = [bvs.stan_glm("y ~ x", data, trials="m", seed=seed, **priors) for seed in range(10)]
    beyond = np.mean([(fit.draws()["x"] > far).mean() for fit in fits])
    assert beyond == pytest.approx(0.005, abs=0.0025)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_divergences_at_a_wall_are_reported_without_a_third_run():
    x = np.r_[np.tile([-1.0, 0, 1, 2], 10), 1e9]
    data = pd.DataFrame({"x": x, "y": np.r_[np.repeat([0, 1], 20), 1]})
    options = {"prior": bvs.normal(0, 1), "algorithm": "nuts", "iter": 600, "seed": 1}
    fit = bvs.stan_glm("y ~ x - 1", data, **options)
    assert any("divergence" in problem for problem in fit.problems)
    assert fit.posterior.tuning["adapt_delta"] == pytest.approx(0.95)
