"""A prior that overrules the data is reported, and one that agrees with it is not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from shrinkage_truth import sparse
from truth import regression

import bvs_stan as bvs
from bvs_stan.checks.conflict import prior_conflict
from bvs_stan.errors import PriorWarning

PER_SD = bvs.normal(0, 2.5, autoscale=True)
RNG = np.random.default_rng(0)
YEARS = np.repeat(np.arange(1960.0, 2010), 4)
CURVED = pd.DataFrame({"year": YEARS, "y": RNG.normal(-0.01 * (YEARS - 1985) ** 2, 2)})
SIZES = np.exp(2.5 * RNG.normal(size=500))
SKEWED = pd.DataFrame({"size": SIZES, "y": RNG.binomial(1, expit(0.5 * SIZES - 1))})


@pytest.mark.parametrize(
    ("formula", "data"), [("y ~ year + I(year^2)", CURVED), ("y ~ size", SKEWED)]
)
def test_a_written_prior_that_overrules_the_data_says_so_and_the_default_cures_it(formula, data):
    with pytest.warns(PriorWarning, match=f"contradicts the data.*{data.columns[0]}"):
        fit = bvs.stan_glm(formula, data, prior=PER_SD, seed=1)
    estimate = bvs.mle(formula, data).summary().iloc[-1]
    assert abs(fit.draws().mean()[estimate.name] - estimate["estimate"]) > 3 * estimate["se"]
    assert "contradicts the data" in str(fit)
    assert not prior_conflict(bvs.stan_glm(formula, data, seed=1))


def test_a_slab_that_overrules_the_data_names_no_excluded_term():
    data = SKEWED.assign(weak=np.random.default_rng(3).normal(0.3 * SKEWED.y))
    with pytest.warns(PriorWarning, match="holds 'size' far"):
        fit = bvs.select("y ~ size + weak", data, slab=1, inclusion={"weak": 1e-9}, seed=1)
    weak = bvs.mle("y ~ size + weak", data).summary().loc["weak"]
    assert weak["estimate"] > 2 * weak["se"]
    assert fit.inclusion().pip["weak"] < 0.01


def test_the_conflict_is_carried_into_a_comparison():
    formulas = ["y ~ year + I(year^2)", "y ~ year"]
    with warnings.catch_warnings(action="ignore"):
        comparison = bvs.compare(formulas, data=CURVED, prior=PER_SD, seed=1)
    assert str(comparison).count("contradicts the data") == 1


def test_a_narrow_prior_that_the_data_overcomes_is_let_be():
    data = regression("gaussian", 5000, 1, effect=6)
    assert not prior_conflict(bvs.stan_glm("y ~ .", data, prior=bvs.normal(0, 1), seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_tight_prior_that_is_true_raises_no_alarm(family):
    rng = np.random.default_rng(1)
    for seed in range(15):
        x = pd.DataFrame(rng.normal(size=(80, 8))).add_prefix("x")
        eta = x @ rng.normal(0, 0.1, 8)
        data = x.assign(y=rng.normal(eta) if family == "gaussian" else rng.binomial(1, expit(eta)))
        assert not prior_conflict(bvs.stan_glm("y ~ .", data, prior=bvs.normal(0, 0.1), seed=seed))


def test_a_sigma_that_grows_to_absorb_the_conflict_does_not_hide_it():
    with pytest.warns(PriorWarning, match="'x0'"):
        bvs.stan_glm("y ~ .", sparse(30, 8, [100], 1), prior=bvs.normal(0, 1), seed=1)


def test_a_cubic_in_years_is_not_lost_to_rounding():
    data = CURVED.assign(y=np.random.default_rng(2).normal(((YEARS - 1985) / 15) ** 3, 0.1))
    with pytest.warns(PriorWarning):
        bvs.stan_glm("y ~ year + I(year^2) + I(year^3)", data, prior=PER_SD, seed=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_in_wide_data_a_pair_that_the_prior_holds_back_is_named():
    data = sparse(30, 40, [0, 1], 0.1)
    assert not prior_conflict(bvs.stan_glm("y ~ .", data, prior=bvs.lasso(), seed=1))
    with pytest.warns(PriorWarning, match="'x[01]', 'x[01]' far"):
        bvs.stan_glm("y ~ .", data.assign(x1=data.x0 + data.x1 / 1000), prior=bvs.lasso(), seed=1)


GROUP = np.arange(120) % 15
GROUPED = pd.DataFrame(
    {"g": GROUP, "y": np.random.default_rng(1).normal(600 + 100 * np.sin(GROUP), 30)}
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "option", "narrow", "fair", "held"),
    [
        ("y ~ 1", "prior_aux", bvs.normal(0, 1), bvs.normal(0, 30), "sigma"),
        ("y ~ (1 | g)", "prior_sd", bvs.normal(0, 3), bvs.gamma(100, 1.4), r"sd\(1 \| g\)"),
        ("y ~ (1 | g)", "prior_intercept", bvs.normal(0, 10), bvs.normal(590, 3), "Intercept"),
    ],
)
def test_a_conflict_in_a_scale_or_behind_group_effects_is_named(
    formula, option, narrow, fair, held
):
    with pytest.warns(PriorWarning, match=f"contradicts the data.*{held}"):
        bvs.stan_glm(formula, GROUPED, seed=1, **{option: narrow})
    assert not prior_conflict(bvs.stan_glm(formula, GROUPED, seed=1, **{option: fair}))


@pytest.mark.slow
def test_a_slope_on_calendar_years_that_varies_by_group_is_no_conflict():
    year = 2000 + np.arange(120) // 15
    data = GROUPED.assign(year=year, y=GROUPED.y + 20 * np.cos(GROUP) * (year - 2004))
    assert not prior_conflict(bvs.stan_glm("y ~ year + (year | g)", data, seed=1))
