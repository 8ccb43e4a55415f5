import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning, PriorError, UnavailableError
from bvs_stan.estimates.outcomes import Outcomes
from bvs_stan.estimates.variance_search import best_variance, gain
from bvs_stan.model.observations import observe
from bvs_stan.model.observations.folds import deal_folds

credit = bvs.datasets.german_credit()
FAMILIES = ["gaussian", "binomial"]


def simulated(family, n, p, effects):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    eta = x[:, : len(effects)] @ np.array(effects, float)
    y = eta + rng.normal(size=n) if family == "gaussian" else rng.binomial(1, expit(eta))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(
    ("a", "b", "thesis"),
    [
        (0.01, 0.01, [-1.0909, -1.6379, 0, 0.0345, 0, 0, 0, 0, 0]),
        (-0.8, 0.1, [-1.2801, -1.8648, -0.5231, 0.0368, 0.9086, 0.3804, 0, 0, 0.4487]),
    ],
)
def test_the_credit_data_gives_the_thesis_figures(a, b, thesis):
    found = bvs.eb_lasso("default ~ .", credit, a=a, b=b, center=False).summary()["estimate"]
    assert_allclose(found, thesis, atol=1e-3)
    assert list(found == 0) == [value == 0 for value in thesis]


@pytest.mark.parametrize(("a", "b"), [(1, 0.01), (-0.5, 1), (-1.2, 0.1)])
def test_the_closed_form_finds_the_best_variance_on_a_grid(a, b):
    rng = np.random.default_rng(0)
    s = rng.uniform(0.05, 1, 200)
    q2 = s * rng.uniform(0, 9, 200) ** 2
    on_grid = gain(np.geomspace(1e-6, 1e5, 20_000)[:, None], s, q2, a, b).max(axis=0)
    exact = gain(best_variance(s, q2, a, b), s, q2, a, b)
    assert_allclose(exact.clip(0), on_grid.clip(0), atol=1e-4)


def test_the_gaussian_estimate_maximises_the_marginal_posterior():
    data, (a, b) = simulated("gaussian", 40, 4, [1.5, -1]), (-0.3, 0.5)
    found = bvs.eb_lasso("y ~ .", data, a=a, b=b)
    assert found.selected == ["x0", "x1"]
    centred = (data - data.mean()).to_numpy()
    x, y = centred[:, :2], centred[:, -1]
    squares = (x**2).sum(axis=0)

    def covariance(logs):
        return np.eye(40) + (x * np.exp(logs[:2]) / squares) @ x.T

    def minus_log_posterior(logs):
        spread = np.linalg.slogdet(covariance(logs))[1] + 39 * logs[2]
        misfit = y @ np.linalg.solve(covariance(logs), y) / np.exp(logs[2])
        return (spread + misfit) / 2 + (a + 1) * np.log1p(np.exp(logs[:2]) / b).sum()

    logs = minimize(minus_log_posterior, [3, 3, 0]).x
    slopes = np.exp(logs[:2]) / squares * (x.T @ np.linalg.solve(covariance(logs), y))
    assert_allclose(found.coefficients[["x0", "x1"]], slopes, rtol=1e-4)
    assert found.sigma == pytest.approx(np.exp(logs[2] / 2), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_units_origins_and_the_order_of_rows_and_columns_do_not_matter(family):
    data = simulated(family, 200, 5, [1.5, -1])
    moved = data.assign(x0=data["x0"] + 1e6, x1=data["x1"] * -1e-6).iloc[:, ::-1]
    unit, origin = (1e3, 1e9) if family == "gaussian" else (1, 0)
    moved["y"] = moved["y"] * unit + origin
    shuffled = moved.sort_values("x3").reset_index(drop=True)
    plain, far = (bvs.eb_lasso("y ~ .", rows, b=0.01) for rows in (data, shuffled))
    assert plain.a == far.a
    assert_allclose(far.cross_validation["loss"] / unit**2, plain.cross_validation["loss"], 1e-6)
    assert {"x0", "x1"} <= set(plain.selected) == set(far.selected)
    assert_allclose((far.predict(moved) - origin) / unit, plain.predict(), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_wide_table_gives_its_strong_effects_and_little_noise(family):
    found = bvs.eb_lasso("y ~ .", simulated(family, 200, 600, [2, -2, 2]), progress=False)
    assert found.selected[:3] == ["x0", "x1", "x2"] and len(found.selected) <= 5
    assert "x599" not in repr(found) and "cross-validation with seed 0" in repr(found)
    noise = bvs.eb_lasso("y ~ .", simulated(family, 200, 600, []), progress=False)
    assert len(noise.selected) <= 1


def test_counts_equal_their_single_rows():
    rows = credit[["default", "account", "history", "purpose"]]
    counts = rows.groupby(list(rows)[1:], observed=True)["default"].agg(["sum", "size"])
    options = {"a": -0.8, "b": 0.1}
    pooled = bvs.eb_lasso("sum ~ .", counts.reset_index(), trials="size", **options)
    assert_allclose(pooled.coefficients, bvs.eb_lasso("default ~ .", rows, **options).coefficients)


@pytest.mark.slow
def test_counts_are_cross_validated_as_their_single_rows():
    counts = pd.DataFrame({"t": [0, 1, 0], "y": [60, 500, 40], "n": [600, 1000, 400]})
    rows = pd.DataFrame({"t": np.repeat([1, 0], 1000), "y": np.arange(2000) % 1000 < 100})
    rows.loc[:499, "y"] = True
    pooled = bvs.eb_lasso("y ~ t", counts, trials="n", b=0.1)
    assert_allclose(pooled.cross_validation, bvs.eb_lasso("y ~ t", rows, b=0.1).cross_validation)
    assert pooled.coefficients["t"] == pytest.approx(np.log(9), rel=0.02)


def test_folds_of_counts_vary_as_those_of_single_trials_do():
    counts = {"t": [0, 1], "y": [1000, 500], "n": [1e10, 1e10]}
    outcomes, rng = Outcomes.of(observe("y ~ t", counts, trials="n")), np.random.default_rng(0)
    dealt = np.array([outcomes.deal(5, rng) for _ in range(400)])
    assert (dealt.sum(axis=1) == outcomes.counts).all()
    assert_allclose(dealt.var(axis=(0, 1)), outcomes.counts * 0.2 * 0.8, rtol=0.15)


@pytest.mark.slow
def test_the_losses_of_a_small_table_do_not_hang_on_one_split():
    data = simulated("gaussian", 30, 8, [1, 0.5, 0.5])
    found = [bvs.eb_lasso("y ~ .", data, a=-0.8, seed=seed) for seed in range(6)]
    losses = [one.cross_validation["loss"].iloc[-1] for one in found]
    # With one split the spread is about a ninth of the mean.
    assert 0 < np.std(losses) < 0.06 * np.mean(losses)


def test_only_the_omitted_value_is_cross_validated():
    found = bvs.eb_lasso("y ~ .", simulated("gaussian", 50, 3, [2]), b=0.3)
    assert found.b == 0.3 and set(found.cross_validation["b"]) == {0.3}
    with pytest.raises(UnavailableError):
        found.predict(interval=0.9)


def test_a_separating_column_stays_in_and_is_named():
    data = simulated("gaussian", 100, 3, [])
    with pytest.warns(DataWarning, match="Separation: 'x0'"):
        found = bvs.eb_lasso("y ~ .", data.assign(y=data["x0"] > 0), a=-0.5, b=0.1)
    assert found.selected == ["x0"]


def test_twin_and_constant_columns_and_an_exact_fit():
    data = simulated("gaussian", 50, 3, [])
    data = data.assign(twin=data["x0"], same=0.1, y=1 + 2 * data["x0"])
    with pytest.warns(DataWarning, match="same"):
        found = bvs.eb_lasso("y ~ .", data, a=0, b=0.1)
    assert found.selected == ["x0"]
    assert_allclose(found.predict(), data["y"], atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_too_loose_for_the_rows_is_reported(family):
    with pytest.warns(DataWarning, match="did not settle"):
        bvs.eb_lasso("y ~ .", simulated(family, 20, 60, [1]), a=-1.4, b=1)


def test_bad_input():
    for options in ({"a": -1.5}, {"b": 0}, {"a": "1"}):
        with pytest.raises(PriorError):
            bvs.eb_lasso("default ~ .", credit, **options)
    with pytest.raises(DataError, match="has none"):
        bvs.eb_lasso("default ~ 1", credit)
    with pytest.raises(DataError, match="Give both"):
        bvs.eb_lasso("y ~ x", pd.DataFrame({"x": range(8), "y": [0] * 7 + [1]}))


def test_folds_share_rows_and_events_evenly():
    events, copies = credit["default"].to_numpy(float), np.ones(len(credit), np.int64)
    folds = deal_folds(copies, events, 7, np.random.default_rng(0))
    assert np.ptp(folds.sum(axis=1)) == np.ptp(folds @ events) == 1
    assert (folds != deal_folds(copies, events, 7, np.random.default_rng(1))).any()


@pytest.mark.parametrize("family", FAMILIES)
def test_two_columns_that_matter_only_together_both_enter(family):
    data = simulated(family, 300, 4, [2])
    level = 30 * data.pop("x3")
    data = data.assign(before=level, after=level + data.pop("x0"))
    assert not bvs.eb_lasso("y ~ before + x1 + x2", data, a=-0.5, b=0.1).selected
    assert bvs.eb_lasso("y ~ .", data, a=-0.5, b=0.1).selected == ["before", "after"]
