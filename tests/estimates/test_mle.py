import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import bvs_stan as bvs
from bvs_stan.errors import ComparisonError, DataError, DataWarning, OptionError, UnavailableError

credit = bvs.datasets.german_credit()


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "shift"])
    chance = expit(0.3 + frame["a"] + frame["shift"])
    return frame.assign(
        y=1 + frame["a"] + rng.normal(size=60),
        event=rng.binomial(1, chance),
        m=(trials := rng.integers(1, 9, 60)),
        count=rng.binomial(trials, chance),
        g=rng.choice(["p", "q", "r"], 60),
    )


def directly(kind, data):
    x = sm.add_constant(data[["a", "b"]])
    if kind == "gaussian":
        return sm.OLS(data["y"] - data["shift"], x).fit()
    response = data["event"] if kind == "binary" else np.c_[data["count"], data.m - data["count"]]
    return sm.GLM(response, x, sm.families.Binomial(), offset=data["shift"]).fit(tol=1e-13)


def test_the_credit_data_gives_the_thesis_figures():
    fit = bvs.mle("default ~ .", credit)
    table = fit.summary()
    thesis = [-1.1782, -1.9517, -0.6346, 0.0350, 0.9884, 0.4744, 0, -0.2235, 0.3854]
    assert_allclose(table["estimate"], thesis, atol=5e-5)
    assert_allclose(table["p_value"].iloc[-3:], [0.3309, 0.3115, 0.0789], atol=1e-4)
    assert fit.aic == pytest.approx(1035.35, abs=0.005)
    assert_allclose(fit.odds_ratios()["upper"], np.exp(table["upper"].iloc[1:]))
    assert isinstance(fit, bvs.Estimate)
    for words in ("event: 1", "1000 used, 300 events", "AIC 1035.35"):
        assert words in repr(fit) and words in fit._repr_html_()


def test_the_caesarean_counts(outside_data):
    births = outside_data("caesarean")
    births = births.assign(
        unplanned=births["noplan"] == "not",
        risk=births["factor"] != "without",
        treated=births["antib"] != "without",
    )
    fit = bvs.mle("infected ~ unplanned + risk + treated", births, trials="trials")
    assert_allclose(fit.coefficients, [-1.8926, 1.0720, 2.0299, -3.2544], atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "response", "options"),
    [("gaussian", "y", {}), ("binary", "event", {}), ("counts", "count", {"trials": "m"})],
)
def test_agrees_with_statsmodels_called_directly(data, kind, response, options):
    fit = bvs.mle(f"{response} ~ a + b", data, offset="shift", **options)
    theirs = directly(kind, data)
    expected = np.c_[
        theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.2)
    ]
    assert_allclose(fit.summary(0.8), expected, rtol=1e-6)
    assert_allclose(fit.covariance(), theirs.cov_params(), rtol=1e-6)
    parameters = 3 + (kind == "gaussian")
    assert fit.aic == pytest.approx(2 * parameters - 2 * theirs.llf)
    assert fit.bic == pytest.approx(np.log(60) * parameters - 2 * theirs.llf)
    offset = {} if kind == "gaussian" else {"offset": data["shift"].to_numpy()}
    ends = theirs.get_prediction(theirs.model.exog, **offset).summary_frame(0.1)
    ends = ends[["mean", "mean_ci_lower", "mean_ci_upper"]]
    shift = data[["shift"]].to_numpy() * (kind == "gaussian")
    assert_allclose(fit.predict(data, interval=0.9), ends + shift, rtol=1e-6)


def test_pooled_rows_and_a_saturated_model_have_their_closed_form():
    frame = pd.DataFrame(
        {"g": ["a"] * 10 + ["b"] * 20, "y": [1] * 2 + [0] * 8 + [1] * 15 + [0] * 5}
    )
    fit = bvs.mle("y ~ g", frame)
    assert_allclose(fit.summary().loc["g[b]", "estimate"], np.log(12))
    assert_allclose(fit.summary().loc["g[b]", "se"], np.sqrt(1 / 2 + 1 / 8 + 1 / 15 + 1 / 5))
    assert fit.bic - fit.aic == pytest.approx(2 * np.log(30) - 4)


def test_without_an_intercept(data):
    fit = bvs.mle("y ~ 0 + a + b", data)
    assert_allclose(fit.summary()["se"], sm.OLS(data["y"], data[["a", "b"]]).fit().bse)


@pytest.mark.parametrize("response", ["y", "event"])
def test_ill_scaled_columns_keep_their_precision(data, response):
    moved = data.assign(a=data["a"] + 1e6, b=data["b"] * 1e-9, y=data["y"] + 1e9)
    plain, far = (bvs.mle(f"{response} ~ a + b", frame) for frame in (data, moved))
    assert_allclose(far.summary()["z"].iloc[1:], plain.summary()["z"].iloc[1:], atol=1e-5)
    assert far.aic == pytest.approx(plain.aic, abs=1e-4)


def test_a_large_offset_is_absorbed_by_the_intercept(data):
    far = bvs.mle("event ~ a", data.assign(far=-60.0), offset="far")
    assert_allclose(far.coefficients, bvs.mle("event ~ a", data).coefficients + np.array([60, 0]))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}, "separation: 'x'"),
        ({"x": list("aabbcc"), "y": [0, 1, 1, 0, 0, 0]}, r"separation: 'x\[c\]'"),
        ({"x": [1, 2, 3, 5, 6], "twin": [2, 4, 6, 10, 12], "y": [1, 3, 2, 5, 4]}, "'twin' is"),
        ({"x": [1, 2, 3, 5], "same": 0.1, "y": [0, 1, 0, 1]}, "'same' is constant"),
        ({"x": [1, 2, 3, 5], "y": [3, 5, 7, 11]}, "exactly"),
        ({"x": [1, 2, 4], "z": [3, 1, 2], "y": [1, 5, 2]}, "3 rows cannot determine 4"),
    ],
)
def test_says_when_no_estimate_exists(columns, message):
    with pytest.raises(DataError, match=f"No estimate exists.*{message}"):
        bvs.mle("y ~ .", pd.DataFrame(columns))


@pytest.mark.parametrize("offset", [0, -30, -60, -800])
def test_an_offset_that_saturates_the_separated_rows_does_not_hide_them(data, offset):
    empty = data["g"] == "r"
    frame = data.assign(event=data["event"] * ~empty, far=empty * float(offset))
    with pytest.raises(DataError, match=r"separation: 'g\[r\]'"):
        bvs.mle("event ~ a + g", frame, offset="far")


def test_prediction_keeps_every_row_in_its_place(data):
    fit = bvs.mle("event ~ a + g", data)
    new = pd.DataFrame({"a": [1.0, np.nan, 0.0], "g": ["q", "p", "new"]}, index=[9, 4, 4])
    with pytest.raises(DataError, match="new"):
        fit.predict(new)
    with pytest.warns(DataWarning):
        predicted = fit.predict(new, unseen="nan")
    assert list(predicted.index) == [9, 4, 4]
    assert_allclose(predicted, [expit(fit.coefficients.iloc[:3].sum()), np.nan, np.nan])
    assert fit.residuals().sum() == pytest.approx(0, abs=1e-8)
    with pytest.raises(UnavailableError):
        bvs.mle("y ~ a", data).odds_ratios()


def test_the_likelihood_ratio_agrees_with_statsmodels_in_any_row_order(data):
    large = sm.OLS(data["y"], sm.add_constant(data[["a", "b", "shift"]])).fit()
    expected = large.compare_lr_test(sm.OLS(data["y"], sm.add_constant(data["a"])).fit())
    test = bvs.lr_test(bvs.mle("y ~ a", data), bvs.mle("y ~ a + b + shift", data.iloc[::-1]))
    assert_allclose([test.statistic, test.p_value, test.df], expected)


def test_nesting_is_by_column_space_and_offset(data):
    large = bvs.mle("y ~ a + b", data)
    assert bvs.lr_test(bvs.mle("y ~ I(a + b)", data), large).df == 1
    assert bvs.lr_test(bvs.mle("y ~ b", data, offset="a"), large).df == 1
    assert bvs.lr_test(bvs.mle("y ~ 0 + a", data), large).df == 2
    refused = {
        "'shift'": bvs.mle("y ~ shift", data),
        "the offset": bvs.mle("y ~ a", data, offset="shift"),
        "not nested": bvs.mle("y ~ 0 + a", data.assign(a=data["shift"] + 1e9)),
        "small model first": bvs.mle("y ~ a * b", data),
        "same model": bvs.mle("y ~ b + a", data),
        "different rows": bvs.mle("y ~ a", data.iloc[1:]),
        "different responses": bvs.mle("shift ~ a", data),
    }
    for message, small in refused.items():
        with pytest.raises(ComparisonError, match=message):
            bvs.lr_test(small, large)
    with pytest.raises(ComparisonError, match="Intercept"):
        bvs.lr_test(bvs.mle("y ~ 1", data), bvs.mle("y ~ 0 + a + b", data))
    with pytest.raises(OptionError, match="results of mle"):
        bvs.lr_test(bvs.eb_lasso("y ~ a", data, a=0, b=1), large)


def test_compare_shows_aic_and_bic(data):
    fits = {"small": bvs.mle("y ~ a", data), "large": bvs.mle("y ~ a + b", data)}
    table = bvs.compare(fits).table
    assert list(table.loc["large"]) == [fits["large"].aic, fits["large"].bic]


def test_side_by_side(data):
    fit, estimate = bvs.stan_glm("y ~ a", data, seed=1), bvs.mle("y ~ a + b", data)
    table = bvs.side_by_side({"bayes": fit, "ml": estimate})
    assert list(table.index) == ["(Intercept)", "a", "b", "sigma"]
    assert_allclose(table["bayes"].drop("b"), fit.summary()["mean"])
    assert_allclose(table["ml"], [*estimate.coefficients, estimate.sigma])
    assert np.isnan(table.loc["b", "bayes"])
    assert list(bvs.side_by_side([estimate, estimate])) == ["mle", "mle (2)"]
    with pytest.warns(bvs.BvsWarning, match="event"):
        bvs.side_by_side([bvs.mle("event ~ a", data, event=event) for event in (0, 1)])
    for wrong in ([], estimate, ["y ~ a"]):
        with pytest.raises(OptionError):
            bvs.side_by_side(wrong)


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tails_and_a_misleading_offset_still_solve_the_score_equations(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.standard_cauchy(100), "far": 8 * rng.normal(size=100)})
    frame["y"] = rng.binomial(1, expit(2 * frame["x"]))
    residuals = bvs.mle("y ~ x", frame, offset="far").residuals()
    assert_allclose([residuals.sum(), residuals @ frame["x"]], 0, atol=1e-8)


def test_options_of_a_bayesian_fit_are_refused_in_our_words():
    data = bvs.datasets.lesson(seed=1)
    with pytest.raises(bvs.errors.OptionError, match="mle has no option 'seed'"):
        bvs.mle("y ~ x1", data, seed=1)
    with pytest.raises(bvs.errors.OptionError, match="Did you mean 'center'"):
        bvs.eb_lasso("y ~ x1", data, centre=False)
    with pytest.raises(bvs.errors.UnavailableError, match="new observation"):
        bvs.mle("y ~ x1", data).predict(data, interval=0.9, predictive=True)


def test_a_response_of_two_fractions_is_told_its_cures():
    data = {"dose": [0.5, 1, 0.5, 1, 1], "x": [1, 2, 3, 4, 2]}
    with pytest.raises(DataError, match=r"fractions are not taken for classes.*inside C\(\)"):
        bvs.mle("dose ~ x", data)
    assert bvs.mle("C(dose) ~ 1", data).fitted()[0] == pytest.approx(0.6)


def test_a_model_without_an_intercept_lacks_only_that():
    data = bvs.datasets.lesson(n=50, seed=1)
    with pytest.raises(ComparisonError, match=r"cannot make '\(Intercept\)'\. "):
        bvs.lr_test(bvs.mle("y ~ x1", data), bvs.mle("y ~ 0 + x1 + x2", data))
