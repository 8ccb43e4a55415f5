"""Weights against repeated rows, and posteriors and evidence against importance sampling."""

import numpy as np
import pandas as pd
import pytest
from family_cases import CASES, repeated
from scipy import stats
from scipy.special import logsumexp, softmax

import bvs_stan as bvs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Some weights")]
each_family = pytest.mark.parametrize("case", CASES.values(), ids=CASES)

RUN = {"seed": 1, "cores": 1}
# Each auxiliary's lower bound and log prior. The last two are the documented defaults.
AUXILIARIES = {
    "sigma": (0, stats.expon.logpdf),
    "nu": (1, lambda nu: stats.gamma.logpdf(nu, 2, scale=10) - stats.gamma.logsf(1, 2, scale=10)),
    "reciprocal_dispersion": (0, stats.invweibull(0.5).logpdf),
}


def fit_and_truth(case, data, **options):
    """The fit, SciPy's posterior means and SDs on the unbounded scale, and its log evidence."""
    priors = {"prior": bvs.normal(0, 1), "prior_intercept": bvs.normal(0, 2)}
    priors |= {"prior_aux": bvs.exponential(1)} if "sigma" in case.truth else {}
    fit = bvs.stan_glm("y ~ x", data, **case.options, **priors, **RUN, **options)
    lower = np.array([AUXILIARIES[name][0] for name in case.truth])
    draws, weights = fit.draws().to_numpy(), data["w"] if options else np.ones(len(data))
    free = np.column_stack([draws[:, :2], np.log(draws[:, 2:] - lower)])
    # The draws only shape a wide proposal, on which the answer does not depend.
    proposal = stats.multivariate_t(free.mean(axis=0), 1.3 * np.cov(free.T), df=4, seed=0)
    points = proposal.rvs(20_000)
    a, b, aux = points[:, :1], points[:, 1:2], lower + np.exp(points[:, 2:].clip(-30, 30))
    rows = case.log_lik(data["y"].to_numpy(), a + b * data["x"].to_numpy(), *aux.T[..., None])
    prior = stats.norm.logpdf(a + b * np.average(data["x"], weights=weights), 0, 2)
    log_w = rows @ np.asarray(weights) + (prior + stats.norm.logpdf(b))[:, 0]
    for j, name in enumerate(case.truth):
        log_w += AUXILIARIES[name][1](aux[:, j]) + points[:, 2 + j]
    log_w = np.nan_to_num(log_w, nan=-np.inf) - proposal.logpdf(points)
    mean = softmax(log_w) @ points
    sd = np.sqrt(softmax(log_w) @ (points - mean) ** 2)
    assert (np.abs(free.mean(axis=0) - mean) < 0.1 * sd).all()
    np.testing.assert_allclose(free.std(axis=0), sd, rtol=0.1)
    return fit, logsumexp(log_w) - np.log(len(points))


@each_family
def test_the_posterior_and_evidence_of_repeated_rows_are_right(case):
    fit, log_ml = fit_and_truth(case, repeated(case.data(20)))
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)


@each_family
def test_fractional_weights_give_a_pseudo_posterior_without_evidence(case):
    data = case.data(30).assign(w=np.linspace(0.2, 2.9, 30))
    with pytest.warns(bvs.errors.DataWarning, match="pseudo-posterior"):
        fit, _ = fit_and_truth(case, data, weights="w")
    assert "pseudo-posterior" in repr(fit)
    with pytest.raises(bvs.errors.UnavailableError, match="weights"):
        bvs.bridge_sampler(fit)
    with pytest.warns(bvs.errors.DataWarning, match="pseudo-likelihood"):
        estimate = bvs.mle("y ~ x", data, weights="w", **case.options)
    assert estimate.df_residual == pytest.approx(data["w"].sum() - 2)


@each_family
def test_whole_weights_are_repeated_rows(case):
    data, options = case.data(40), case.options | RUN
    jobs = (data, options | {"weights": "w"}), (repeated(data), options)
    short, long = (bvs.stan_glm("y ~ x + z", rows, **own) for rows, own in jobs)
    pd.testing.assert_frame_equal(short.prior_summary(), long.prior_summary(), rtol=1e-8)
    sd = long.draws().quantile([0.16, 0.84]).diff().iloc[1] / 2
    assert ((short.draws().median() - long.draws().median()).abs() < 0.15 * sd).all()
    np.testing.assert_allclose(short.se(), long.se(), rtol=0.12)
    for measure, tolerance in [
        (lambda fit: bvs.loo(fit).elpd, 0.3),
        (lambda fit: bvs.loo(fit).se, 0.1),
        (lambda fit: bvs.bridge_sampler(fit).log_ml, 0.05),
        (lambda fit: fit.log_lik().sum(axis=1).mean(), 0.2),
        (lambda fit: fit.log_lik(fit.frame).sum(axis=1).mean(), 0.2),
        (lambda fit: fit.bayes_R2().median(), 0.01),
        (lambda fit: fit.loo_R2().median(), 0.015),
        (lambda fit: fit.predictive_check("sd").observed, 1e-9),
        (lambda fit: fit.predictive_check("sd").p_value, 0.08),
        (lambda fit: scores(fit.performance()), 0.01),
        (lambda fit: scores(fit.performance(fit.frame)), 0.01),
        (lambda fit: bvs.dic(fit).dic, 0.6),
    ]:
        assert measure(short) == pytest.approx(measure(long), abs=tolerance)
    short, long = (bvs.select("y ~ x + z", rows, **own).inclusion()["pip"] for rows, own in jobs)
    np.testing.assert_allclose(short, long, atol=0.01)


def scores(result):
    return [getattr(result, name, 0) for name in ("auc", "brier", "rmse", "r2")]


@pytest.mark.parametrize(("rows", "level"), [(30, 0), (200, -2), (200, 5), (2000, 1)])
def test_on_poisson_data_the_negative_binomial_loses_little(rows, level):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(level + 0.5 * x))})
    poisson, wider = (
        bvs.stan_glm("y ~ x", data, family=family, **RUN)
        for family in ("poisson", "negative_binomial")
    )
    assert not wider.problems
    assert bvs.loo(poisson).elpd - bvs.loo(wider).elpd < 2
