"""Data on which simpler default scales give confident wrong answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bvs_stan as bvs
from bvs_stan.model.observations import observe
from bvs_stan.model.priors.selection.scales import noise_sd


def predictors(n, p):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n, p))).add_prefix("x")


def noise(n):
    return np.random.default_rng(1).normal(size=n)


@pytest.mark.parametrize("p", [60, 95, 400])
def test_the_noise_of_a_wide_table_is_not_the_responses_sd(p):
    x = predictors(100, p)
    data = x.assign(y=10 * x.x0 + 0.1 * x.x1 + 0.1 * noise(100))
    assert noise_sd(observe("y ~ .", data)) == pytest.approx(0.1, rel=0.3)
    assert noise_sd(observe("y ~ .", x.assign(y=noise(100)))) == pytest.approx(1, rel=0.3)


def test_ssvs_keeps_a_clear_effect_beside_a_huge_one_in_a_wide_table():
    x = predictors(100, 60)
    data = x.assign(y=10 * x.x0 + 0.1 * x.x1 + 0.1 * noise(100))
    assert bvs.stan_glm("y ~ .", data, prior=bvs.ssvs(), seed=1).median_model() == ["x0", "x1"]


@pytest.mark.parametrize("fit", [bvs.stan_glm, bvs.select])
def test_cell_means_far_from_zero_need_no_intercept(fit):
    data = predictors(120, 1).assign(g=list("abc") * 40, y=lambda d: 5000 + d.x0 + noise(120))
    found, plain = fit("y ~ 0 + g + x0", data, seed=1), bvs.mle("y ~ 0 + g + x0", data)
    assert_allclose(found.summary()["mean"], [*plain.coefficients, plain.sigma], atol=0.03)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
@pytest.mark.parametrize("inclusion", [None, bvs.beta(4, 1)])
def test_a_constant_column_keeps_its_prior_and_changes_nothing(inclusion):
    data = predictors(200, 5).assign(y=lambda d: d.iloc[:, :4].sum(axis=1) + noise(200))
    without, fit = (
        bvs.select("y ~ .", d, inclusion=inclusion, seed=1) for d in (data, data.assign(c=3.0))
    )
    assert fit.inclusion().at["c", "log_bf"] == pytest.approx(0, abs=1e-9)
    assert_allclose(fit.inclusion()["pip"][:5], without.inclusion()["pip"])
    assert fit.median_model() == without.median_model()


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_a_row_that_drowns_the_others_in_rounding_is_refused_with_its_cause():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(size=(100, 3)), columns=list("abc"))
    data.loc[0, ["a", "b"]] = 1e30
    with pytest.raises(bvs.errors.DataError, match="vastly larger"):
        bvs.select("y ~ .^2", data.assign(y=rng.poisson(5, 100)), family="poisson", seed=1)
