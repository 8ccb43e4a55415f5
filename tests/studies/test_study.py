import gc
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bvs_stan as bvs
from bvs_stan.errors import DataError, FormulaError, LimitError, OptionError

DESIGN = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])


def run(design=DESIGN, beta=(1, 2, 0), **options):
    defaults = {"sigma": 1.5, "methods": [bvs.mle], "replications": 4, "seed": 1, "workers": 1}
    return bvs.study(design, beta, progress=False, **defaults | options)


@pytest.fixture(scope="module")
def least_squares():
    return run(replications=250, prob=0.8)


@pytest.mark.slow
def test_least_squares_has_its_exact_sampling_properties(least_squares):
    table = least_squares.summary().loc["mle"]
    x = np.c_[np.ones(40), DESIGN]
    se = 1.5 * np.sqrt(np.diag(np.linalg.inv(x.T @ x)))
    width = 2 * stats.t.ppf(0.9, 37) * se * stats.chi.mean(37) / np.sqrt(37)
    for name, exact in {"bias": 0, "rmse": se, "coverage": 0.8, "width": width}.items():
        assert (abs(table[name] - exact) < 4 * table[f"{name}_mcse"]).all(), name
    assert_allclose(table["bias_mcse"], se / np.sqrt(250), rtol=0.2)
    assert_allclose(table["rmse_mcse"], se / np.sqrt(500), rtol=0.3)
    assert_allclose(table["coverage_mcse"], np.sqrt(0.16 / 250), rtol=0.2)
    null = table.loc["b"]
    assert null["covers_zero"] == null["coverage"] == null["wald_not_rejected"]
    assert null["selected"] == pytest.approx(1 - null["coverage"])
    assert least_squares.selections().loc["mle", "rate"] == pytest.approx(null["coverage"])


def test_criteria_prefer_the_true_model_at_their_exact_rates(least_squares):
    rates = least_squares.criteria().loc["mle"]
    penalties = {"aic": 2, "bic": np.log(40), "lr_test": stats.chi2.ppf(0.8, 1)}
    assert list(rates.index) == list(penalties)
    for name, penalty in penalties.items():
        exact = stats.f.cdf(37 * np.expm1(penalty / 40), 1, 37)
        assert abs(rates.loc[name, "rate"] - exact) < 4 * rates.loc[name, "mcse"]


def test_prints_and_plots(least_squares):
    for words in ("250 replications, seed 1", "y ~ a", "prefers the true model"):
        assert words in repr(least_squares) and words in least_squares._repr_html_()
    figure = least_squares.plot()
    assert [axes.get_title() for axes in figure.axes] == ["(Intercept)", "a", "b"]
    median = least_squares.replications.query("parameter == 'a'")["estimate"].median()
    assert pytest.approx([median] * 2) in [list(line.get_xdata()) for line in figure.axes[1].lines]
    with pytest.raises(OptionError, match="not among the coefficients"):
        least_squares.plot("c")


def test_the_default_methods_and_what_selected_means():
    found = run(beta={"a": 2}, methods=None, replications=1)
    assert list(found.criteria().index.map(" ".join)) == [
        *("mle aic", "mle bic", "mle lr_test"),
        *("stan_glm loo", "stan_glm dic", "stan_glm evidence"),
    ]
    rows = found.replications.set_index(["method", "parameter"])
    assert list(rows.loc["select", "selected"][1:]) == [1, 0]
    assert rows.loc["stan_glm", "p_value"].isna().all()


def test_each_row_is_what_the_method_returned():
    fits = []

    def weak_selection(formula, data, seed):
        fits.append(bvs.select(formula, data, seed=seed, inclusion={"b": 0.98}))
        return fits[-1]

    methods = {"select": weak_selection, "lasso": lambda f, d, _: bvs.eb_lasso(f, d, a=0, b=0.01)}
    found = run(methods=methods, replications=1, interval="hpd", prob=0.7)
    rows = found.replications.set_index(["method", "parameter"])
    (fit,) = fits
    assert_allclose(rows.loc["select", "estimate"], fit.summary()["mean"][:3])
    assert_allclose(rows.loc["select", ["lower", "upper"]], fit.posterior_interval(0.7, "hpd")[:3])
    assert list(rows.loc["select", "selected"][1:]) == list(fit.inclusion()["pip"] > 0.5) == [1, 1]
    assert list(rows.loc["lasso", "selected"]) == [1, 1, 0]
    assert found.summary().loc["lasso", "coverage"].isna().all()


@pytest.mark.slow
def test_fits_take_one_core_and_the_seed_and_are_not_kept():
    settings, alive = [], weakref.WeakSet()

    def forgetful(formula, data, seed):
        gc.collect()
        assert not alive
        alive.add(fit := bvs.stan_glm(formula, data))
        settings.append((fit.settings.cores, fit.settings.seed == seed))
        return fit

    assert run(methods=[forgetful], replications=2, criteria=[]).failures.empty
    assert settings == [(1, True)] * 2


def test_a_drawn_design_is_drawn_anew_and_centred():
    seen = []

    def spoiling(formula, data, seed):
        seen.append(data.copy())
        data["y"] = 0
        return bvs.mle(formula, seen[-1])

    def draw(rng):
        return pd.DataFrame({"a": rng.normal(50, 1, 90), "g": list("pqr") * 30})

    beta = {"(Intercept)": 3, "a": 2, "g[r]": -1}
    found = run(draw, beta, sigma=1e-4, center=True, methods=[spoiling, bvs.mle])
    assert len({frame["a"].iloc[0] for frame in seen}) == 4
    assert_allclose(found.replications["estimate"], found.replications["truth"], atol=1e-3)


def test_the_true_model_joins_the_given_ones():
    design = DESIGN.rename(columns={"a": "loan amount"})
    found = run(design, models={"empty": "y ~ 1", "wrong": "y ~ b"})
    assert list(found.models.formulas) == ["true", "empty", "wrong"]
    assert list(found.criteria()["rate"]) == [1, 1]
    assert run(beta=[1, 0, 0]).models.formulas["true"] == "y ~ 1"


def test_failures_and_warnings_are_counted_and_told_once():
    def fragile(formula, data, seed):
        warnings.warn("careful", stacklevel=1)
        if seed % 2:
            raise RuntimeError("odd seed")
        return bvs.mle(formula, data)

    methods = {"fragile": fragile, "wrong": lambda *_: 1.0, "mle": bvs.mle}
    with pytest.warns(bvs.BvsWarning) as caught:
        found = run(methods=methods, replications=12)
    failed = (found.failures["method"] == "fragile").sum()
    assert 0 < failed < 12 and len(caught) == 1
    for words in (f"fragile failed in {failed} of 12", "odd seed", "fragile warned in 12 of 12"):
        assert words in str(caught[0].message) and words in " ".join(repr(found).split())
    counts = found.summary().xs("a", level="parameter")
    assert list(counts["failed"]) == [failed, 12, 0] == list(found.selections()["failed"])
    assert found.criteria().loc[("fragile", "aic"), "n"] == 12 - failed
    assert len(found.plot().axes) == 3


def test_a_criterion_that_is_unavailable_is_a_reported_failure():
    with pytest.warns(bvs.BvsWarning, match="in evidence"):
        found = run(methods={"flat": bvs.flat()}, criteria="evidence", replications=1)
    assert found.criteria().loc[("flat", "evidence"), "failed"] == 1
    assert not found.summary()["failed"].any()


def test_a_design_with_almost_no_events_is_refused():
    design, beta = bvs.datasets.thesis_design(), np.array([3, 1.5, -0.7, 0, 0, 0, 0, -2])
    with pytest.raises(DataError, match=r"almost no events.*center=True"):
        run(design, beta, sigma=None)
    with pytest.raises(DataError, match="almost no non-events"):
        run(design, -beta, sigma=None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"beta": [1, 2]}, OptionError, "needs 3, with the intercept first"),
        ({"beta": {"aa": 1}}, OptionError, "Did you mean 'a'"),
        ({"beta": [1, 2, np.nan]}, OptionError, "finite"),
        ({"family": "binomial"}, OptionError, "no sigma"),
        ({"design": DESIGN.to_numpy()}, OptionError, "data frame"),
        ({"design": DESIGN.assign(y=1)}, DataError, "drop or rename"),
        ({"design": DESIGN.shift()}, DataError, "missing values"),
        ({"methods": {"ml": "mle"}}, OptionError, "must be a prior, or a function"),
        ({"methods": [lambda *_: 1, lambda *_: 2]}, OptionError, "same name"),
        ({"models": ["y ~ c"]}, FormulaError, "'c'"),
        ({"models": ["a ~ b"]}, OptionError, "must be of y"),
        ({"models": {"true": "y ~ b"}}, OptionError, "not the one that beta gives"),
        ({"replications": 10**7}, LimitError, "Lower replications"),
        ({"workers": 0}, OptionError, "workers"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, error, message):
    with pytest.raises(error, match=message):
        run(**options)


@pytest.mark.parametrize("recoded", ["y ~ 0 + f + x", "y ~ f + scale(x)"])
def test_the_true_model_is_known_under_another_coding(recoded):
    """It would otherwise tie with itself, and rounding would set the rate."""
    rng = np.random.default_rng(1)
    design = pd.DataFrame({"x": rng.normal(50, 1, 60), "f": list("pqr") * 20})
    options = {"sigma": 1, "methods": [bvs.mle], "replications": 5, "seed": 1, "workers": 1}
    found = bvs.study(design, {"x": 2, "f[q]": 3}, models=[recoded, "y ~ f"], **options)
    assert found.models.true == recoded and (found.criteria()["rate"] == 1).all()
    with pytest.raises(OptionError, match="same columns"):
        bvs.study(design, {"x": 2}, models=[recoded, "y ~ x + f"], **options)
