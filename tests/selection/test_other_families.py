"""Selection for counts, robust errors and the other links, against importance sampling by SciPy."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax
from selection_truth import assert_means, beta_binomial, enumerate_all, simulated

import bvs_stan as bvs

pytestmark = [pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning"), pytest.mark.slow]


def negative_binomial(y, eta, phi):
    phi = np.minimum(phi, 1e8)  # Beyond this it is Poisson's, and SciPy loses its digits.
    return stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta)))


# By case: the options, the log likelihood, and each auxiliary's lower bound and log prior.
SIGMA = 0, stats.expon.logpdf
NU = 1, lambda nu: stats.gamma.logpdf(nu, 2, scale=10) - stats.gamma.logsf(1, 2, scale=10)
PHI = 0, stats.invweibull(0.5).logpdf
ROBUST = {"family": "student_t", "prior_aux": bvs.exponential(1)}
CASES = {
    "poisson": ({"family": "poisson"}, lambda y, eta: stats.poisson.logpmf(y, np.exp(eta)), []),
    "negative_binomial": (
        {"family": "negative_binomial"},
        negative_binomial,
        [PHI],
    ),
    "student_t": (ROBUST, lambda y, eta, sigma, nu: stats.t.logpdf(y, nu, eta, sigma), [SIGMA, NU]),
    "fixed_nu": (
        ROBUST | {"prior_nu": 3},
        lambda y, eta, sigma: stats.t.logpdf(y, 3, eta, sigma),
        [SIGMA],
    ),
    "logit": ({}, lambda y, eta: stats.logistic.logcdf((2 * y - 1) * eta), []),
    "probit": ({"link": "probit"}, lambda y, eta: stats.norm.logcdf((2 * y - 1) * eta), []),
    "cloglog": (
        {"link": "cloglog"},
        lambda y, eta: np.where(y, stats.gumbel_l.logcdf(eta), stats.gumbel_l.logsf(eta)),
        [],
    ),
}
ROWS = 30
# Some rows come up to three times.
REPEATS = np.resize([1, 2, 1, 3], ROWS)


def distinct_rows(case):
    data, rng = simulated(ROWS, [0, 0], correlation=0.4), np.random.default_rng(1)
    eta = 0.5 * data["x0"] + 0.2 * data["x1"]
    if case in ("logit", "probit", "cloglog"):
        return data.assign(y=(eta + rng.normal(size=ROWS) > 0).astype(int))
    if case in ("student_t", "fixed_nu"):
        return data.assign(y=eta + 0.7 * rng.standard_t(3, ROWS) + 500 * (data.index == 0))
    spread = 1 if case == "poisson" else rng.gamma(2, 0.5, ROWS)
    return data.assign(y=rng.poisson(spread * np.exp(0.5 + eta)))


def repeated_rows(case):
    return distinct_rows(case).loc[np.repeat(np.arange(ROWS), REPEATS)].reset_index(drop=True)


def integrate(log_density, size):
    """The log integral and the mean, from a t distribution that is fitted again and again."""
    rng = np.random.default_rng(0)
    peak = optimize.minimize(lambda point: -log_density(point[None])[0], np.zeros(size))
    mean, cov = peak.x, peak.hess_inv
    for draws in (2000, 4000, 40_000):
        offers = stats.multivariate_t(mean, cov, df=2, seed=rng)
        points = offers.rvs(draws).reshape(draws, size)
        log_weights = np.nan_to_num(log_density(points), nan=-np.inf) - offers.logpdf(points)
        weights = softmax(log_weights)
        mean, cov = weights @ points, np.cov(points.T, aweights=weights)
    assert weights @ weights - 1 / draws < 0.01**2
    return logsumexp(log_weights) - np.log(draws), mean


@np.errstate(all="ignore")
def truth_of(case, covariance_of, log_intercept, repeats=REPEATS):
    """`covariance_of(model)` is the prior's, with zeros for slopes that are exactly zero."""
    data, (_, log_lik, auxiliaries) = distinct_rows(case), CASES[case]
    x, y = data[["x0", "x1"]].to_numpy(), data["y"].to_numpy()
    x = x - np.average(x, axis=0, weights=repeats)

    def weigh(model):
        covariance = covariance_of(model)
        kept = np.flatnonzero(covariance.diagonal())
        root = np.linalg.cholesky(covariance[np.ix_(kept, kept)])

        def log_density(points):
            first, white, logs = np.hsplit(points, [1, 1 + len(kept)])
            total = log_intercept(first[:, 0]) + stats.norm.logpdf(white).sum(1) + logs.sum(1)
            aux = [low + np.exp(logs[:, [i]]) for i, (low, _) in enumerate(auxiliaries)]
            total += sum(prior(one[:, 0]) for one, (_, prior) in zip(aux, auxiliaries, strict=True))
            return total + log_lik(y, first + white @ root.T @ x[:, kept].T, *aux) @ repeats

        evidence, mean = integrate(log_density, 1 + len(kept) + len(auxiliaries))
        slopes = np.zeros(2)
        slopes[kept] = root @ mean[1 : 1 + len(kept)]
        return evidence, np.append(slopes, mean[1 + len(kept) :])

    return enumerate_all(2, beta_binomial, weigh)


@cache
def independent_truth(case, slab, spike=(0, 0), intercept=None):
    log_intercept = (intercept or stats.norm(0, 2)).logpdf
    return truth_of(case, lambda model: np.diag(np.where(model, slab, spike) ** 2), log_intercept)


def stated(fit, column):
    """The slopes' scales, as the fit states them."""
    return tuple(fit.prior_summary().loc[["x0", "x1"], column].astype(float).round(12))


def check(fit, truth, case):
    assert not fit.problems
    np.testing.assert_allclose(fit.inclusion()["pip"], truth.pip, atol=0.01)
    draws = fit.draws().iloc[:, 1:].to_numpy().copy()
    draws[:, 2:] = np.log(draws[:, 2:] - [low for low, _ in CASES[case][2]])
    assert_means(draws, truth.mean)
    if not fit.model.improper:
        assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth.log_ml, abs=0.05)


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
@pytest.mark.parametrize("case", CASES)
def test_select_agrees_with_importance_sampling(case, algorithm):
    options = {"prior_intercept": bvs.normal(0, 2), "algorithm": algorithm, "seed": 1}
    fit = bvs.select("y ~ .", repeated_rows(case), **CASES[case][0], **options)
    check(fit, independent_truth(case, stated(fit, "scale")), case)


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
@pytest.mark.parametrize("case", ["negative_binomial", "fixed_nu"])
def test_so_does_ssvs(case, algorithm):
    options = {"prior_intercept": bvs.normal(0, 2), "algorithm": algorithm, "seed": 1}
    fit = bvs.stan_glm("y ~ .", repeated_rows(case), prior=bvs.ssvs(), **CASES[case][0], **options)
    check(fit, independent_truth(case, stated(fit, "scale"), stated(fit, "spike")), case)


@pytest.mark.parametrize("case", ["poisson", "negative_binomial", "fixed_nu", "cloglog"])
def test_whole_weights_are_repeated_rows(case):
    options = {"prior_intercept": bvs.normal(0, 2), "seed": 1, **CASES[case][0]}
    scales = stated(bvs.select("y ~ .", repeated_rows(case), **options), "scale")
    data = distinct_rows(case).assign(w=REPEATS)
    for algorithm in ("auto", "gibbs"):
        fit = bvs.select("y ~ .", data, weights="w", algorithm=algorithm, **options)
        check(fit, independent_truth(case, scales), case)


@pytest.mark.parametrize("case", ["logit", "negative_binomial"])
def test_fractional_weights_multiply_the_log_likelihood(case):
    weights = np.resize([0.02, 0.4, 1.7, 2.5], ROWS)
    options = {"prior_intercept": bvs.normal(0, 2), "weights": "w", "seed": 1, **CASES[case][0]}
    data = distinct_rows(case).assign(w=weights)
    fits = [bvs.select("y ~ .", data, algorithm=name, **options) for name in ("auto", "gibbs")]
    variances = np.square(stated(fits[0], "scale"))
    truth = truth_of(case, lambda on: np.diag(on * variances), stats.norm(0, 2).logpdf, weights)
    for fit in fits:
        np.testing.assert_allclose(fit.inclusion()["pip"], truth.pip, atol=0.01)
        assert_means(fit.draws()[["x0", "x1"]], truth.mean[:2])


def test_weights_repeat_the_rows_of_a_gaussian_table_with_more_columns():
    def inclusion(data, **options):
        fit = bvs.stan_glm("y ~ .", data, prior=bvs.ssvs(), seed=1, **options)
        return fit.inclusion()["pip"]

    data, repeats = simulated(8, [2, 1], 9), np.resize([1, 1, 1, 2], 8)
    weighted = inclusion(data.assign(w=repeats), weights="w")
    np.testing.assert_allclose(weighted, inclusion(data.loc[data.index.repeat(repeats)]), atol=1e-3)


def test_an_intercept_prior_that_is_not_normal():
    case, prior = "negative_binomial", bvs.student_t(3, 1, 0.3)
    fit = bvs.select("y ~ .", repeated_rows(case), family=case, prior_intercept=prior, seed=1)
    check(fit, independent_truth(case, stated(fit, "scale"), intercept=stats.t(3, 1, 0.3)), case)


def test_the_g_prior_of_counts_has_the_null_models_information():
    case = "negative_binomial"
    data = repeated_rows(case)
    mean = data["y"].mean()
    precision = mean / (1 + mean) * np.cov(data[["x0", "x1"]].T, ddof=0)

    def covariance_of(model):
        covariance, own = np.zeros((2, 2)), np.ix_(model, model)
        covariance[own] = np.linalg.inv(precision[own])
        return covariance

    truth = truth_of(case, covariance_of, np.zeros_like)
    for algorithm in ("auto", "gibbs"):
        options = {"slab": bvs.g_prior(), "algorithm": algorithm, "seed": 1}
        check(bvs.select("y ~ .", data, family=case, **options), truth, case)


@pytest.mark.parametrize("slab", [None, bvs.g_prior(), bvs.chipman(), "ssvs"])
def test_robust_selection_does_not_depend_on_the_units(slab):
    def inclusion(data):
        options = {"family": "student_t", "prior_nu": 3, "seed": 1}
        if slab == "ssvs":
            return bvs.stan_glm("y ~ .", data, prior=bvs.ssvs(), **options).inclusion()["pip"]
        return bvs.select("y ~ .", data, slab=slab, **options).inclusion()["pip"]

    data = distinct_rows("student_t")
    np.testing.assert_allclose(
        inclusion(data.eval("y = 1e5 * y + 1e7")), inclusion(data), atol=1e-3
    )


def test_a_robust_model_that_can_fit_most_rows_exactly_keeps_its_weight():
    data = simulated(12, [1, 0.7, 0.5, 0.5], 7)
    options = {"family": "student_t", "prior_nu": 4, "seed": 1}
    fits = [bvs.select("y ~ .", data, algorithm=name, **options) for name in ("auto", "gibbs")]
    np.testing.assert_allclose(*(fit.inclusion()["pip"] for fit in fits), atol=0.015)


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
def test_outliers_with_extreme_predictors_do_not_hold_the_fit(algorithm):
    """Climbing from zero ends at a slope of 0.1, whose log likelihood is over 100 lower."""
    data, rng = simulated(100, [0, 0]), np.random.default_rng(0)
    data["y"] = data["x0"] + 0.1 * rng.normal(size=100)
    data.loc[:7, ["x0", "y"]] = rng.normal([10, 0], [1, 0.1], (8, 2))
    fit = bvs.select("y ~ .", data, family="student_t", algorithm=algorithm, seed=1)
    assert fit.draws()["x0"].median() == pytest.approx(1, abs=0.05)
    assert not fit.problems


def level_of(values):
    """A level with these responses, and 60 other rows."""
    data = simulated(60 + len(values), [0])[["y"]]
    data["y"] = np.append(values, np.random.default_rng(0).standard_t(3, 60))
    return data.assign(a=(data.index < len(values)) * 1)


def test_a_level_whose_rows_are_outliers_without_it_comes_and_goes():
    data, options = level_of([0, 15, 15]), {"prior_nu": 3, "slab": 1, "inclusion": 0.01, "seed": 1}
    exact = bvs.select("y ~ a", data, **ROBUST, **options).inclusion()["pip"].item()
    fit = bvs.select("y ~ a", data, algorithm="gibbs", target_mcse=0.02, **ROBUST, **options)
    assert 0.1 < exact < 0.9
    assert fit.inclusion()["pip"].item() == pytest.approx(exact, abs=0.06)
    assert fit.posterior.selection.effort < 40_000


def test_rival_choices_of_outliers_are_reported():
    with pytest.warns(bvs.errors.SamplingWarning, match="different rows for the outliers"):
        bvs.select("y ~ a", level_of([0, 20]), prior_nu=3, slab=1, seed=1, **ROBUST)


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
def test_a_level_beyond_the_slabs_reach_is_weighed_as_outliers(algorithm):
    """The mode that fits its rows has next to no mass, but the data alone would choose it."""
    data = level_of([200, 201, 202])
    y, a = data["y"].to_numpy(), data["a"].to_numpy() == 1
    options = {"prior_nu": 3, "slab": 1, "inclusion": 0.5, "seed": 1, **ROBUST}
    with pytest.warns(bvs.errors.SamplingWarning, match="different rows for the outliers"):
        fit = bvs.select("y ~ a", data, algorithm=algorithm, **options)
    # So far out, the level's rows say nothing of sigma or of the other rows' mean.
    slopes, sd = np.linspace(-100, 250, 3501), fit.model.priors.slopes.slab / a.std(ddof=1)
    gain = stats.t.logpdf(y[a] - slopes[:, None], 3).sum(axis=1) - stats.t.logpdf(y[a], 3).sum()
    odds = np.exp(gain) @ stats.norm.pdf(slopes, 0, sd) * 0.1
    assert fit.inclusion()["pip"].item() == pytest.approx(odds / (1 + odds), abs=0.02)


def test_a_predictor_far_larger_than_the_noise_leaves_sigma_alone():
    data = distinct_rows("fixed_nu").eval("y = y + 1e8 * x0")
    options = {"prior_nu": 3, "seed": 1, "target_mcse": 0.02, **ROBUST}
    fits = [bvs.select("y ~ .", data, algorithm=name, **options) for name in ("auto", "gibbs")]
    exact, found = (fit.draws()["sigma"].median() for fit in fits)
    assert found == pytest.approx(exact, rel=0.05)


def test_the_tables_error_does_not_choose_the_dispersion_of_huge_counts():
    data, rng = simulated(200, [0]), np.random.default_rng(0)
    data["y"] = rng.poisson(1e8 * np.exp(0.5 * data["x0"]) * rng.gamma(1e8, 1e-8, 200))
    options = {"family": "negative_binomial", "prior": bvs.normal(0, 1), "seed": 1}
    fits = [bvs.stan_glm("y ~ .", data, algorithm=name, **options) for name in ("nuts", "gibbs")]
    exact, found = (np.log(fit.draws()["reciprocal_dispersion"]) for fit in fits)
    assert found.median() == pytest.approx(exact.median(), abs=0.05)


def test_gibbs_under_fixed_priors_moves_the_auxiliaries():
    case = "student_t"
    options = {"prior": bvs.normal(0, 1), "prior_intercept": bvs.normal(0, 2), "seed": 1}
    fit = bvs.stan_glm("y ~ .", repeated_rows(case), algorithm="gibbs", **ROBUST, **options)
    draws = fit.draws().iloc[:, 1:].to_numpy().copy()
    draws[:, 2:] = np.log(draws[:, 2:] - [0, 1])
    assert_means(draws, independent_truth(case, (1, 1)).means[-1])


@pytest.mark.parametrize(
    ("case", "name", "cdf"),
    [
        ("negative_binomial", "reciprocal_dispersion", stats.invweibull(0.5).cdf),
        ("student_t", "nu", lambda nu: 1 - stats.gamma.sf(nu / 10, 2) / stats.gamma.sf(0.1, 2)),
    ],
)
def test_prior_draws_of_an_auxiliary_follow_its_prior(case, name, cdf):
    fit = bvs.select("y ~ .", distinct_rows(case), family=case, prior_only=True, seed=1)
    assert stats.kstest(fit.draws()[name], cdf).pvalue > 1e-3


def test_sensitivity_refits_with_the_same_family():
    data, options = repeated_rows("negative_binomial"), {"family": "negative_binomial", "seed": 1}
    table = bvs.sensitivity(bvs.select("y ~ .", data, slab=1, **options), scales=[4]).table
    wider = bvs.select("y ~ .", data, slab=4, **options).inclusion()["pip"]
    np.testing.assert_allclose(table["slab x 4"], wider, atol=0.01)
