"""Inputs on which regression tools give plausible wrong answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.optimize import linprog
from truth import assert_within_errors, logit_grid, regression

import bvs_stan as bvs
from bvs_stan import engines
from bvs_stan.errors import (
    ComparisonError,
    DataError,
    DataWarning,
    LimitError,
    OptionError,
    PriorError,
    UnavailableError,
)
from bvs_stan.model.observations import observe

SEPARATED = pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
FLAT = {"prior": bvs.flat(), "prior_intercept": bvs.flat()}


@pytest.fixture
def no_sampling(monkeypatch):
    def fail(*_):
        raise AssertionError("Stan was reached")

    monkeypatch.setattr(engines, "sample", fail)
    monkeypatch.setattr(engines.Density, "__init__", fail)


@pytest.mark.parametrize(
    ("values", "event", "printed"),
    [
        (["good", "bad"], None, "'good'"),
        (["bad", "good"], "bad", "'bad'"),
        ([True, False], None, "True"),
        (np.array([1, 0], object), None, "1"),
        ([2, 1], None, "2"),
        ([1, 2], "1", "1"),
        (["Yes", "no"], None, "'Yes'"),
        (["TRUE", "false"], None, "'TRUE'"),
        (pd.Categorical(["yes", "no"], ["yes", "no"]), None, "'yes'"),
        (pd.Categorical(["ill", "well"], ["well", "unused", "ill"]), None, "'ill'"),
        (pd.array([1, 0], "Int64"), None, "1"),
    ],
)
def test_the_event_is_chosen_and_printed(values, event, printed):
    data = pd.DataFrame({"y": values}).take([0] * 8 + [1] * 32)
    fit = bvs.stan_glm("y ~ 1", data, event=event, seed=1)
    assert f"event: {printed}" in str(fit)
    assert fit.fitted().iloc[0] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("y", "options", "error", "words"),
    [
        ([0, 1, 0.7, 1], {"family": "binomial"}, DataError, "0.7"),
        ([0, 0.7, 0.7, 0], {"family": "binomial"}, DataError, "0.7"),
        ([1, 1, 1, 1], {"family": "binomial"}, DataError, "one class only, 1"),
        (["a", "b", "c", "a"], {}, DataError, "'a', 'b', 'c'"),
        (["a", "b", "b", "a"], {"family": "gaussian"}, DataError, "must be numbers"),
        ([2.5] * 4, {"family": "gaussian"}, DataError, "2.5 in every row"),
        ([3.0, 5, 9, 7], {}, DataError, "exactly"),
        ([0, 1, 1, 0], {"event": "yes"}, OptionError, "not a value"),
        ([0, 1, 5, 0], {"trials": "x"}, DataError, "row 2 has 5 of 4"),
        ([0, 0, 0, 0], {"trials": "x"}, DataError, "one class only"),
        ([0, 1, 1, 0], {"family": "gamma"}, OptionError, "'gaussian', 'binomial'"),
        ([0, 1, 1, 0], {"prior": 2.5}, PriorError, "must be a prior"),
        ([0, 1, 1, 0], {"prior": bvs.exponential()}, PriorError, "slopes"),
        ([0, 1, 1, 0], {"prior": bvs.normal(0, {"z": 1})}, PriorError, "'z'"),
        ([0, 1, 1, 0], {"prior": bvs.normal(0, [1, 2])}, PriorError, "2 values"),
        ([0, 1, 1, 0], {"prior_aux": bvs.exponential()}, PriorError, "lacks"),
        ([0, 1, 1, 0], {"prior": bvs.flat(), "prior_only": True}, PriorError, "'x' is flat"),
        ([0, 0, 1, 1], FLAT, PriorError, "separation: 'x'"),
        ([0, 1, 1, 0], {"iter": 100, "warmup": 100}, OptionError, "includes warmup"),
        ([0, 1, 1, 0], {"chains": 0}, OptionError, "chains"),
        ([0, 1, 1, 0], {"chain": 2}, OptionError, "Did you mean 'chains'"),
        ([0, 1, 1, 0], {"seed": -1}, OptionError, "seed"),
        ([0, 1, 1, 0], {"adapt_delta": 1}, OptionError, "adapt_delta"),
        ([0, 1, 1, 0], {"engine": "pymc"}, OptionError, "engine"),
        ([0, 1, 1, 0], {"iter": 10**9}, LimitError, "limit"),
    ],
)
def test_bad_input_is_refused_before_sampling(no_sampling, y, options, error, words):
    data = pd.DataFrame({"x": [1, 2, 4, 3], "y": y})
    with pytest.raises(error, match=words):
        bvs.stan_glm("y ~ 1" if "trials" in options else "y ~ x", data, **options)


def test_separation_gives_the_priors_answer_and_says_so():
    with pytest.warns(DataWarning, match="Separation: 'x'.*prior"):
        fit = bvs.stan_glm("y ~ x", SEPARATED, seed=1)
    x = np.column_stack([np.ones(4), SEPARATED.x])
    priors = stats.norm(0, 2.5), stats.norm(0, 2.5 / SEPARATED.x.std())
    _, theta, weight = logit_grid(x, SEPARATED.y.to_numpy(), priors, (12, 10))
    assert_within_errors(fit.summary(), weight @ theta)
    assert "Note: Separation" in str(fit)


@pytest.mark.slow
def test_a_level_without_events_is_named():
    data = regression("binomial", 300).assign(g=["a", "b", "c"] * 100)
    data.loc[data.g == "c", "y"] = 0
    with pytest.warns(DataWarning, match=r"Separation: 'g\[c\]' can"):
        bvs.stan_glm("y ~ .", data, seed=1)
    with pytest.raises(PriorError, match=r"g\[c\]"):
        bvs.stan_glm("y ~ .", data, **FLAT)


@pytest.mark.parametrize("seed", range(40))
def test_separation_agrees_with_linear_programming(seed):
    data = regression("binomial", 12 + seed, 3, seed, effect=3).round(seed % 2)
    signed = np.column_stack([np.ones(len(data)), data.iloc[:, :3]]) * (2 * data[["y"]].values - 1)
    gain = -linprog(-signed.sum(axis=0), -signed, np.zeros(len(data)), bounds=(-1, 1)).fun
    assert bool(observe("y ~ .", data).separating) == (gain > 1e-7)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_a_cauchy_prior_under_separation_has_a_median_but_no_mean():
    fit = bvs.stan_glm("y ~ x", SEPARATED, prior=bvs.cauchy(), seed=1)
    row = fit.summary().loc["x"]
    assert np.isnan(row["mean"]) and 2 < row["50%"] < 8
    with pytest.raises(UnavailableError, match="'x' has none"):
        bvs.dic(fit)


def test_a_flat_prior_has_no_evidence_but_everything_else():
    data = regression("gaussian", 60)
    fit = bvs.stan_glm("y ~ .", data, seed=1, **FLAT)
    least_squares = np.linalg.lstsq(fit.model_matrix(), data.y)[0]
    assert_within_errors(fit.summary().iloc[:3], least_squares)
    assert bvs.dic(fit).p_d == pytest.approx(4, abs=0.4)
    assert bvs.loo(fit).p_loo == pytest.approx(4, abs=1.5)
    with pytest.raises(UnavailableError, match=r"'\(Intercept\)', 'x0', 'x1' is flat"):
        bvs.bridge_sampler(fit)
    with pytest.raises(PriorError, match="'twin' is constant or determined"):
        bvs.stan_glm("y ~ .", data.assign(twin=data.x0), **FLAT)


def test_odd_column_names_keep_their_labels():
    names = ["loan amount", "âge", "sigma", "Intercept", "lp__", "1"]
    data = regression("gaussian", 80, 6).set_axis([*names, "y"], axis=1)
    for formula in ("y ~ .", "y ~ " + " + ".join(f"`{name}`" for name in names)):
        with pytest.warns(DataWarning, match=r"is labelled '\(sigma\)'"):
            fit = bvs.stan_glm(formula, data, seed=1)
        assert list(fit.summary().index) == ["(Intercept)", *names, "(sigma)"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_twin_and_constant_columns_are_named_and_harmless(family):
    data = regression(family, 200, 1)
    with pytest.warns(DataWarning) as caught:
        fit = bvs.stan_glm("y ~ .", data.assign(twin=data.x0, same=0.1), seed=1)
    words = " ".join(str(warning.message) for warning in caught)
    assert "'twin'" in words and "'same'" in words and not fit.problems
    assert_allclose(fit.fitted(), bvs.stan_glm("y ~ x0", data, seed=1).fitted(), atol=0.02)


def test_a_huge_origin_changes_only_the_intercept(engine):
    data = regression("gaussian", 500)
    near = bvs.stan_glm("y ~ .", data, seed=1, engine=engine)
    far = bvs.stan_glm(
        "y ~ .", data.assign(y=data.y + 1e9, x0=data.x0 + 1e6), seed=1, engine=engine
    )
    assert_within_errors(far.summary()[1:], near.summary()["mean"][1:], 4 * near.summary().mcse[1:])
    assert_allclose(far.fitted() - 1e9, near.fitted(), atol=0.02)
    table = bvs.compare([near, near.thin(1)]).table.iloc[0]
    assert bvs.bridge_sampler(far).log_ml == pytest.approx(table["log_ml"], abs=0.03)
    assert bvs.loo(far).elpd == pytest.approx(table["elpd_loo"], abs=0.3)
    assert bvs.dic(far).dic == pytest.approx(table["dic"], abs=0.6)


def test_a_gaussian_offset_is_the_same_as_subtracting_it():
    data = regression("gaussian").assign(o=lambda d: 1000 + 50 * d.x1**2)
    direct = bvs.stan_glm("y ~ x0", data, seed=1)
    shifted = bvs.stan_glm("y ~ x0", data.assign(y=data.y + data.o), offset="o", seed=1)
    assert_allclose(shifted.prior_summary()["scale"], direct.prior_summary()["scale"])
    assert_allclose(shifted.predict(data) - data.o, direct.predict(data), atol=0.04)


def test_counts_give_the_posterior_of_their_rows_but_are_not_compared_with_them():
    counts = pd.DataFrame({"x": [0.0, 1, 2, 5], "y": [2, 9, 11, 6], "m": [20, 30, 20, 7]})
    rows = counts.loc[counts.index.repeat(counts.m)]
    rows = rows.assign(y=(rows.groupby(level=0).cumcount() < rows.y).astype(int))
    pooled, single = (
        bvs.stan_glm("y ~ x", counts, trials="m", seed=1),
        bvs.stan_glm("y ~ x", rows, seed=1),
    )
    assert_allclose(pooled.draws(), single.draws(), atol=1e-6)
    orderings = np.log(special.comb(counts.m, counts.y)).sum()
    gap = bvs.bridge_sampler(pooled).log_ml - bvs.bridge_sampler(single).log_ml
    assert gap == pytest.approx(orderings, abs=1e-4)
    assert len(bvs.loo(single).pointwise) == 77
    with pytest.raises(ComparisonError, match="counts with trials and as single rows"):
        bvs.compare([pooled, single])


def test_losing_many_events_needs_a_choice():
    data = pd.DataFrame({"y": [1] * 10 + [0] * 90, "x": np.r_[np.nan, np.nan, np.sin(range(98))]})
    for call in (
        lambda **options: bvs.stan_glm("y ~ x", data, **options),
        lambda **options: bvs.compare(["y ~ 1", "y ~ x"], data=data, **options),
    ):
        with pytest.warns(DataWarning), pytest.raises(DataError, match="2 of the 10 events"):
            call()
        with pytest.warns(DataWarning, match="2 in 'x'"):
            assert "98 used, 8 events; 2 dropped" in str(call(missing="drop", seed=1))


def test_one_enormous_value_is_not_taken_for_separation():
    data = regression("binomial", 60, 1, effect=1)
    data.loc[0, ["x0", "y"]] = 99999999, 1
    assert observe("y ~ x0", data).separating == ()


def test_levels_that_look_like_slips_of_typing_are_named():
    data = regression("gaussian", 60, 1).assign(city=["Rio", "RIO", "Lima", "Rio."] * 15)
    with pytest.warns(DataWarning, match=r"'city\[RIO\]', 'city\[Rio\]', 'city\[Rio.\]'"):
        bvs.stan_glm("y ~ .", data, seed=1)
