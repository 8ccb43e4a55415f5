"""Posteriors for counts, heavy tails and the other links, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from truth import FAMILIES, assert_within_errors, regression

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, SamplingWarning
from bvs_stan.programs import glm

NU = stats.gamma(2, scale=10)
PRIORS = {"prior": bvs.normal(0, 2), "prior_intercept": bvs.normal(0, 2)}
# Each auxiliary's lower bound, and its log density when prior_aux is exponential(1).
AUXILIARIES = {
    "negative_binomial": [(0, stats.expon.logpdf)],
    "student_t": [(0, stats.expon.logpdf), (1, lambda nu: NU.logpdf(nu) - NU.logsf(1))],
}


def importance_sampling(family, data, draws):
    """The log evidence and the means, with their errors, from a wide t around these draws."""
    auxiliaries, x = AUXILIARIES.get(family, []), data.x0.to_numpy()
    lower = np.array([bound for bound, _ in auxiliaries])
    free = np.column_stack([draws[:, :2], np.log(draws[:, 2:] - lower)])
    proposal = stats.multivariate_t(free.mean(axis=0), 1.3 * np.cov(free.T), 5, seed=1)
    points = proposal.rvs(20_000)
    values = np.column_stack([points[:, :2], lower + np.exp(points[:, 2:])])
    intercept, slope, *aux = values.T[..., None]
    log_lik = FAMILIES[family][1](data.y.to_numpy(), 1, intercept + slope * x, *aux)
    terms = [log_lik, stats.norm.logpdf(np.hstack([intercept + slope * x.mean(), slope]), 0, 2)]
    terms += [density(one) for one, (_, density) in zip(aux, auxiliaries, strict=True)]
    log_weight = np.hstack([*terms, points[:, 2:]]).sum(axis=1) - proposal.logpdf(points)
    weight = special.softmax(log_weight)
    mean = weight @ values
    log_ml = special.logsumexp(log_weight) - np.log(len(points))
    return log_ml, mean, np.sqrt(weight**2 @ (values - mean) ** 2)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "nuts"])
@pytest.mark.parametrize("family", list(FAMILIES)[2:])
def test_weighted_rows_give_the_posterior_and_evidence_of_repeated_ones(family, algorithm):
    data = regression(family, 40, 1).assign(w=1 + np.arange(40) % 3)
    options = FAMILIES[family][0] | PRIORS | {"algorithm": algorithm, "seed": 1}
    if family in AUXILIARIES:
        options["prior_aux"] = bvs.exponential(1)
    fit = bvs.stan_glm("y ~ x0", data, weights="w", **options)
    repeated = data.loc[data.index.repeat(data.w)]
    log_ml, mean, error = importance_sampling(family, repeated, fit.draws().to_numpy())
    assert_within_errors(fit.summary(), mean, 4 * error)
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)


def test_poisson_counts_leave_the_dispersion_its_long_tail():
    y = np.repeat(np.arange(9), np.round(200 * stats.poisson.pmf(np.arange(9), 3)).astype(int))
    fit = bvs.stan_glm("y ~ 1", {"y": y}, family="negative_binomial", seed=1)
    # The prior is Exponential(1) on 1 / sqrt(phi). The mean is all but independent of that.
    root = np.linspace(1e-3, 0.6, 600)[:, None]
    log_lik = stats.nbinom.logpmf(y, root**-2, 1 / (1 + y.mean() * root**2)).sum(axis=1)
    expected = special.softmax(log_lik - root[:, 0]) @ root
    found = (fit.draws()["reciprocal_dispersion"] ** -0.5).mean()
    assert found == pytest.approx(expected.item(), rel=0.08)


def test_the_main_mode_of_student_t_ignores_a_cluster_of_far_rows():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=80), rng.normal(30, 0.1, 6)]
    data = pd.DataFrame({"x": x, "y": np.r_[2 * x[:80], np.zeros(6)] + rng.normal(0, 0.2, 86)})
    fit = bvs.stan_glm("y ~ x", data, family="student_t", seed=1)
    assert fit.draws()["x"].mean() == pytest.approx(2, abs=0.1)
    assert bvs.mle("y ~ x", data, family="student_t").coefficients["x"] == pytest.approx(2, abs=0.1)


@pytest.mark.slow
def test_two_rows_of_a_level_that_disagree_are_never_called_converged():
    data = regression("student_t", 60).assign(g=["a"] * 58 + ["b"] * 2)
    data.loc[59, "y"] += 30
    with pytest.warns(SamplingWarning) as caught:
        bvs.stan_glm("y ~ .", data, family="student_t", seed=1)
    assert "different rows for the outliers" in str(caught[0].message)
    with pytest.warns(DataWarning, match="another peak"):
        bvs.mle("y ~ .", data, family="student_t")


def test_a_fit_looks_for_its_mode_once(monkeypatch):
    fit = bvs.stan_glm("y ~ .", regression("negative_binomial"), family="negative_binomial", seed=1)
    monkeypatch.setattr(glm, "find_modes", lambda _: pytest.fail("It looked again."))
    assert fit.stan_data["A"] == 1 and np.isfinite(bvs.bridge_sampler(fit).log_ml)
