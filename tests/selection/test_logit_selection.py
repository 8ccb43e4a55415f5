import numpy as np
import pandas as pd
import pytest
from scipy import stats
from selection_truth import (
    assert_inclusion,
    assert_means,
    beta_binomial,
    enumerate_all,
    glm_evidence,
    glm_truth,
    simulated,
)

import bvs_stan as bvs

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.BvsWarning")
DATA = simulated(50, [0.9, 0.3], logit=True, correlation=0.5) * [2, 0.1, 1] + [5, 0, 0]
X, Y = DATA[["x0", "x1"]].to_numpy(), DATA["y"].to_numpy()
CREDIT = bvs.datasets.german_credit()
UNCENTRED = bvs.chipman(center=False)


@pytest.fixture(params=["auto", "gibbs"])
def options(request):
    return {"algorithm": request.param, "seed": 1}


def check(fit, truth):
    assert_inclusion(fit, truth.pip)
    assert_means(fit.draws().iloc[:, 1:], truth.mean)
    if not fit.model.improper:
        found = bvs.bridge_sampler(fit)
        assert abs(found.log_ml - truth.log_ml) < min(4 * found.mcse + 0.002, 0.1)


def test_defaults(options):
    check(bvs.select("y ~ .", DATA, **options), glm_truth(Y, X))


@pytest.mark.slow
@pytest.mark.parametrize("spike", [0.002, 0.2, 0.5])
def test_ssvs(options, spike):
    check(bvs.stan_glm("y ~ .", DATA, prior=bvs.ssvs(spike), **options), glm_truth(Y, X, spike))


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (bvs.normal(1, 0.2), stats.norm(1, 0.2)),
        (bvs.student_t(3, 1, 0.5), stats.t(3, 1, 0.5)),
        (bvs.skew_normal(3, 0, 1), stats.skewnorm(3, 0, 1)),
        (bvs.skew_normal(5, 0, 0.1), stats.skewnorm(5, 0, 0.1)),
        (bvs.flat(), stats.norm(0, 1e4)),
    ],
)
def test_the_users_prior_on_the_intercept(prior, density):
    fit = bvs.select("y ~ .", DATA, prior_intercept=prior, seed=1)
    check(fit, glm_truth(Y, X, intercept=density))


def test_counts_and_an_offset(options):
    rng = np.random.default_rng(0)
    x, trials, offset = rng.normal(size=(12, 2)), np.resize([0, 1, 5, 40, 300], 12), rng.random(12)
    y = rng.binomial(trials, stats.logistic.cdf(offset - 1 + x @ [0.2, 0.1]))
    data = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y, "m": trials, "o": offset})
    fit = bvs.select("y ~ a + b", data, trials="m", offset="o", inclusion=bvs.beta(1, 1), **options)
    intercept = stats.norm(-np.average(offset, weights=trials), 2.5)
    check(fit, glm_truth(y, x, intercept=intercept, trials=trials, offset=offset))


def test_separation(options):
    data = pd.DataFrame({"a": [-2, -1, 1, 2.0], "b": [1, 0, 0, 2.0], "y": [0, 0, 1, 1]})
    truth = glm_truth(data["y"].to_numpy(), data[["a", "b"]].to_numpy())
    check(bvs.select("y ~ .", data, inclusion=bvs.beta(1, 1), **options), truth)


def test_the_g_prior(options):
    z = np.column_stack([np.ones(50), X - X.mean(0)])

    def weigh(model):
        kept, means = np.append(True, model), np.zeros(3)
        precision = Y.var() * z[:, kept][:, 1:].T @ z[:, kept][:, 1:] / 50

        def log_prior(beta):
            squares = (beta[..., 1:] @ precision * beta[..., 1:]).sum(-1)
            return (np.linalg.slogdet(precision / (2 * np.pi))[1] - squares) / 2

        evidence, means[kept] = glm_evidence(Y, z[:, kept], log_prior)
        return evidence, means[1:]

    fit = bvs.select("y ~ .", DATA, slab=bvs.g_prior(), **options)
    check(fit, enumerate_all(2, beta_binomial, weigh))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("given", "pip", "log_ml"),
    [
        ({}, [1, 1, 0.998, 0.931, 0.365, 0.487, 0.834], -532.78),
        ({"inclusion": 1 / 9}, [1, 0.172, 1, 0.796, 0.022, 0.001, 0.016, 0.074], None),
        ({"inclusion": 0.5}, [1, 0.635, 1, 0.957, 0.180, 0.008, 0.105, 0.375], None),
        ({"spike": 0.02}, [1, 0.964, 1, 0.992, 0.812, 0.128, 0.296, 0.747], -533.84),
        ({"spike": 0.002}, [1, 0.974, 1, 0.995, 0.846, 0.128, 0.297, 0.772], -533.93),
    ],
)
def test_the_credit_reference_values(given, pip, log_ml, seed):
    options = {"seed": seed, "algorithm": "auto" if seed else "gibbs"}
    if "spike" in given:
        prior = bvs.ssvs(given["spike"], 1, 0.5, by="column")
        fit = bvs.stan_glm("default ~ .", CREDIT, prior=prior, **options)
    else:
        options |= {"slab": UNCENTRED, "by": "column"} if given else {"slab": 1}
        fit = bvs.select("default ~ .", CREDIT, **given, **options)
    np.testing.assert_allclose(fit.inclusion()["pip"], pip, atol=0.01)
    assert fit.inclusion()["mcse"].max() < 0.003
    if log_ml:
        assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.03)


def test_the_credit_coefficients_under_chipmans_prior():
    fit = bvs.select("default ~ .", CREDIT, slab=UNCENTRED, inclusion=1 / 9, by="column", seed=1)
    expected = [-1.185, -1.712, -0.103, 0.0366, 0.840, 0.010, 0.0, -0.007, 0.037]
    table = fit.summary().iloc[:9]
    assert (np.abs(table["mean"] - expected) < 4 * table["mcse"] + 0.002).all()
    assert table["mcse"].max() < 0.015


@pytest.mark.slow
def test_gibbs_under_fixed_priors():
    mean, cov = np.array([0.5, -2]), np.array([[0.04, 0.3], [0.3, 9]])
    z = np.column_stack([np.ones(50), X - X.mean(0)])
    for prior, covariance in [
        (bvs.multi_normal(mean, cov), cov),
        (bvs.normal(mean, [0.2, 3]), np.diag(np.diag(cov))),
    ]:
        joint = stats.multivariate_normal(
            [0, *mean], np.pad(covariance, (1, 0)) + np.diag([6.25, 0, 0])
        )
        fit = bvs.stan_glm("y ~ .", DATA, prior=prior, algorithm="gibbs", seed=1)
        assert_means(fit.posterior.pooled["theta"], glm_evidence(Y, z, joint.logpdf)[1])
        assert not fit.problems
    with pytest.raises(bvs.errors.OptionError, match="needs a normal"):
        bvs.stan_glm("y ~ .", DATA, prior=bvs.cauchy(), algorithm="gibbs")


@pytest.mark.slow
def test_a_skewed_posterior_is_still_enumerated():
    """A wide slab on separated classes puts each model's mean far beyond its mode."""
    data = simulated(24, [0, 0]).eval("y = 1 * (x0 > 0)")
    z = np.column_stack([np.ones(24), stats.zscore(data[["x0", "x1"]], ddof=1)])
    signed = z * (2 * data[["y"]].to_numpy() - 1)

    def weigh(model):
        """By the mean likelihood over a grid of the prior's quantiles."""
        line = stats.norm.ppf((np.arange(150) + 0.5) / 150)
        axes = [sd * line if on else [0] for sd, on in zip([2.5, 8, 8], [1, *model], strict=True)]
        beta = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
        likelihood = np.exp(-sum(np.logaddexp(0, -beta @ row) for row in signed))
        means = likelihood @ beta[:, 1:] / likelihood.sum() / data[["x0", "x1"]].std().to_numpy()
        return np.log(likelihood.mean()), means

    fit = bvs.select("y ~ .", data, slab=8, seed=1)
    assert fit.posterior.selection.method == "importance"
    check(fit, enumerate_all(2, beta_binomial, weigh))


@pytest.mark.slow
def test_a_search_that_would_be_long_gives_way_to_enumeration():
    data = simulated(60, [1.5, -1, 0.5], columns=14, logit=True, correlation=0.7)
    searched, weighed = (
        bvs.select("y ~ .", data, target_mcse=goal, seed=1) for goal in (0.005, 0.001)
    )
    assert searched.posterior.selection.method == "search"
    assert weighed.posterior.selection.method == "importance"
    assert_inclusion(searched, weighed.inclusion()["pip"].to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("effect", [0.3, 1.5, -0.5])
@pytest.mark.parametrize("wild", [300, 1e6])
def test_a_wild_value_may_forbid_the_slope_that_the_other_rows_ask_for(options, effect, wild):
    data = simulated(60, [effect], logit=True)
    data.loc[0] = wild, 0
    fit = bvs.select("y ~ x0", data, **options)
    # The default prior's robust centre and scale are taken from the fit; the rest is a grid.
    x = data["x0"].to_numpy() - fit.model.observations.centre
    sd = fit.model.priors.slopes.slab * abs(fit.model.priors.slopes.basis.values.item())
    intercepts, logs = np.linspace(-4, 4, 81)[:, None, None], np.linspace(-22, 22, 2001)
    slopes = 1e-8 * np.sinh(logs)
    eta = (intercepts + slopes[:, None] * x) * (2 * data["y"].to_numpy() - 1)
    likelihood = stats.norm.pdf(intercepts.ravel(), 0, 2.5) @ np.exp(-np.logaddexp(0, -eta).sum(2))
    odds = likelihood @ (stats.norm.pdf(slopes, 0, sd) * np.gradient(slopes)) / likelihood[1000]
    assert_inclusion(fit, odds / (1 + odds))


def test_an_exponential_that_explodes_in_one_row_is_no_error():
    data = simulated(40, [0.5, 0.5], logit=True).eval("x0 = exp(4 * x0)")
    weighed, searched = (
        bvs.select("y ~ .", data, link="cloglog", algorithm=way, seed=1)
        for way in ("auto", "gibbs")
    )
    assert_inclusion(weighed, searched.inclusion()["pip"].to_numpy())
