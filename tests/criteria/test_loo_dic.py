import arviz_stats
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import special, stats
from truth import regression

import bvs_stan as bvs
from bvs_stan.api.fit import fit_model
from bvs_stan.criteria.psis import NEGLIGIBLE, leave_out
from bvs_stan.errors import OptionError, SamplingWarning, UnavailableError
from bvs_stan.model import Model
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.posterior import arviz
from bvs_stan.posterior.diagnostics import convergence_problems, convergence_table


def test_loo_equals_exact_leave_one_out():
    """Under the reference prior, a left-out response is Student t."""
    data = regression("gaussian", 80)
    flat = bvs.stan_glm("y ~ .", data, prior=bvs.flat(), prior_intercept=bvs.flat(), seed=1)
    model: Model = flat.model.with_priors(auxiliary={"sigma": AuxiliaryPrior("jeffreys")})
    result = bvs.loo(fit_model(model, flat.settings))
    x, y, exact = flat.model_matrix().to_numpy(), data.y.to_numpy(), []
    for row in range(80):
        rest = np.delete(x, row, 0)
        beta, rss, *_ = np.linalg.lstsq(rest, np.delete(y, row))
        variance = rss[0] / 76 * (1 + x[row] @ np.linalg.solve(rest.T @ rest, x[row]))
        exact.append(stats.t.logpdf(y[row], 76, x[row] @ beta, np.sqrt(variance)))
    assert result.mcse < 0.1
    assert result.elpd == pytest.approx(sum(exact), abs=4 * result.mcse)
    assert result.se == pytest.approx(np.sqrt(80) * np.std(exact, ddof=1), rel=0.02)
    assert result.looic == -2 * result.elpd


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_loo_equals_arviz_smoothing_every_row(family):
    fit = bvs.stan_glm("y ~ .", regression(family, 300).round(), seed=1)
    r_eff = min(1, fit.summary()["ess_bulk"].mean() / 4000)
    theirs, ours = arviz_stats.loo(fit.to_arviz(), pointwise=True, reff=r_eff), bvs.loo(fit)
    assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-6)
    assert_allclose(ours.pointwise, theirs.elpd_i, atol=2e-4)
    assert (ours.elpd, ours.p_loo) == pytest.approx((theirs.elpd, theirs.p), abs=0.005)


@pytest.mark.slow
def test_no_row_with_a_high_pareto_k_escapes_smoothing():
    rng = np.random.default_rng(0)
    shape, scale = rng.uniform(0, 1.2, (2, 600, 1))
    tails = stats.genpareto.rvs(shape, size=(600, 4000), random_state=rng)
    log_lik = -np.log1p(10 ** (-6 * scale) * tails)
    screened = leave_out(log_lik, 1).pareto_k
    full = array_stats.psislw(log_lik)[1]
    assert np.isnan(screened).sum() > 20 and (full > 0.7).sum() > 100
    assert full[np.isnan(screened)].max() < 0.5


def test_an_outlier_is_named_with_its_cure():
    data = regression("gaussian", 30).rename(index=lambda row: f"case {row}")
    data.loc["case 4", ["x0", "y"]] = 12, -30
    with pytest.warns(SamplingWarning, match="'case 4'.*refit=True"):
        result = bvs.loo(bvs.stan_glm("y ~ .", data, seed=1))
    assert result.pareto_k["case 4"] > 0.7 and np.isnan(result.mcse)


def test_a_row_that_no_draw_affects_is_exact():
    data = regression("binomial", 100, 1)
    data.loc[0, "x0"] = 0
    result = bvs.loo(bvs.stan_glm("y ~ 0 + x0", data, seed=1))
    assert result.pointwise[0] == pytest.approx(np.log(0.5))
    assert result.pareto_k[0] == 0 and not result.problems


def test_degenerate_draws_never_look_healthy():
    stuck = np.ones((4, 500))
    stuck[1:] = np.random.default_rng(0).normal(size=(3, 500))
    assert len(convergence_problems(convergence_table(stuck[..., None], ["x"]))) == 2
    assert arviz.psis(np.r_[np.zeros(990), np.ones(10)], 1)[1] == np.inf


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_dic_follows_its_definition(family):
    data = regression(family, 100)
    fit = bvs.stan_glm("y ~ .", data, seed=1)
    mean = fit.draws().mean().to_numpy()
    eta = fit.model_matrix() @ mean[:3]
    at_mean = (
        stats.norm(eta, mean[-1]).logpdf
        if family == "gaussian"
        else stats.bernoulli(special.expit(eta)).logpmf
    )
    p_d = -2 * fit.log_lik().sum(axis=1).mean() + 2 * at_mean(data.y).sum()
    result = bvs.dic(fit)
    assert (result.p_d, result.dic) == pytest.approx((p_d, 2 * p_d - 2 * at_mean(data.y).sum()))


@pytest.mark.parametrize("criterion", [bvs.loo, bvs.dic, bvs.bridge_sampler])
def test_criteria_need_a_posterior(criterion):
    with pytest.raises(UnavailableError, match="prior_only"):
        criterion(bvs.stan_glm("y ~ .", regression("binomial"), prior_only=True, seed=1))
    with pytest.raises(OptionError, match="needs a fit from stan_glm"):
        criterion(pd.DataFrame())


def test_rows_that_every_draw_predicts_with_near_certainty_raise_no_alarm():
    fit = bvs.stan_glm("y ~ x0", regression("binomial", 500, 1, effect=10), seed=1)
    faint = np.flatnonzero(np.ptp(fit.log_lik().to_numpy(), axis=0) < 0.01)
    assert len(faint) > 100 and not np.isin(bvs.loo(fit).unreliable, faint).any()
    # Ratios within 0.1% of each other, whose tail is nonetheless heavy.
    tail = stats.genpareto.ppf((np.arange(4000) + 0.5) / 4000, 1)
    log_lik = -np.log1p(1e-7 * tail)[None]
    assert leave_out(log_lik, 1).pareto_k > 0.7
    assert leave_out(log_lik, 1, constant=NEGLIGIBLE).pareto_k == -np.inf


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_a_level_of_one_row_is_unreliable_even_when_the_draws_hide_its_tail():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(size=60), "g": ["solo", *"pq" * 29, "p"]})
    hidden = 0
    # Under this prior the row's leverage, which is its true k, is about 0.85.
    for seed in range(15):
        fit = bvs.stan_glm("y ~ g", data, prior=bvs.normal(0, 2.2), seed=seed, progress=False)
        hidden += arviz.psis(fit.log_lik().to_numpy()[:, 0], 1)[1] < 0.7
        assert 0 in bvs.loo(fit).unreliable
    assert hidden
