from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from truth import default_gaussian_posterior, regression

import bvs_stan as bvs
from bvs_stan.comparison.odds import from_log, strength
from bvs_stan.comparison.rankings import Field, by_dic, by_loo
from bvs_stan.comparison.same_data import Alignment, align
from bvs_stan.comparison.stacking import stacking_weights
from bvs_stan.errors import ComparisonError, DataWarning, OptionError, SamplingWarning

DATA = regression("gaussian", 120, 3)
FORMULAS = {"one": "y ~ x0", "two": "y ~ x0 + x1", "three": "y ~ x0 + x1 + x2"}
COLUMNS = "elpd_loo se elpd_diff se_diff p_loo weight dic p_d log_ml log_ml_mcse log_bf post_prob"


@pytest.fixture(scope="module")
def fits():
    return {name: bvs.stan_glm(formula, DATA, seed=1) for name, formula in FORMULAS.items()}


@pytest.mark.slow
def test_the_table_holds_each_criterion_unrounded(fits):
    table = bvs.compare(fits, prior_probs={"three": 5, "one": 2, "two": 3}).table
    assert list(table) == COLUMNS.split() and table["elpd_loo"].is_monotonic_decreasing
    best = bvs.loo(fits[table.index[0]]).pointwise
    for name, row in table.iterrows():
        gap = bvs.loo(fits[name]).pointwise - best
        assert (row.elpd_diff, row.se_diff) == pytest.approx((gap.sum(), gap.std() * 120**0.5))
        assert row.dic == bvs.dic(fits[name]).dic
    truth = [default_gaussian_posterior(DATA, ["x0", "x1", "x2"][:p])["log_ml"] for p in (1, 2, 3)]
    assert_allclose(table["log_bf"][list(fits)], truth - np.max(truth), atol=0.03)
    assert_allclose(
        table["post_prob"][list(fits)], special.softmax(truth + np.log([2, 3, 5])), atol=0.01
    )


@pytest.mark.slow
def test_formulas_give_what_their_fits_give(fits):
    by_formula = bvs.compare(FORMULAS, data=DATA, seed=1)
    pd.testing.assert_frame_equal(by_formula.table, bvs.compare(fits).table)


def test_a_list_is_named_by_formula_and_criteria_choose_columns(fits):
    table = bvs.compare([fits["one"], fits["two"], fits["one"]], criteria="dic").table
    assert list(table.index) == ["y ~ x0 + x1", "y ~ x0", "y ~ x0 (2)"]
    assert list(table) == ["dic", "p_d"]


def test_models_can_be_given_one_by_one(fits):
    one, two = fits["one"], fits["two"]
    pd.testing.assert_frame_equal(bvs.compare(one, two).table, bvs.compare([one, two]).table)
    slips = {
        "data by name": (list(FORMULAS.values()), DATA),
        "Model 2 is not a fit": (one, bvs.loo(two)),
        "Model 1 is not a fit": ([one, two], "loo"),
        "at least two": (one,),
    }
    for words, arguments in slips.items():
        with pytest.raises(bvs.BvsError, match=words):
            bvs.compare(*arguments)


@pytest.mark.parametrize(
    ("criteria", "firsts", "width"),
    [(["loo", "dic"], "elpd_loo", 8), (None, "elpd_loo log_ml", 12)],
)
def test_a_wide_table_is_printed_in_parts_cut_between_criteria(fits, criteria, firsts, width):
    printed = str(bvs.compare({"a": fits["one"], "b": fits["two"]}, criteria=criteria))
    heads = [part.splitlines()[0].split() for part in printed.split("\n\n")[1:-1]]
    assert max(map(len, printed.splitlines())) <= 100
    assert [head[0] for head in heads] == firsts.split()
    assert [column for head in heads for column in head] == COLUMNS.split()[:width]


def test_estimates_that_no_criterion_suits_get_reasons():
    lassos = [bvs.eb_lasso(formula, DATA, a=0, b=0.1) for formula in FORMULAS.values()]
    result = bvs.compare(lassos)
    assert result.table.isna().all(axis=None) and len(result.unavailable) == 2
    assert "Verdict: none" in str(result)


def test_a_near_tie_goes_to_the_simpler_model_and_disagreement_is_said():
    formulas = {"full": "default ~ .", "small": "default ~ account + months + history + purpose"}
    result = bvs.compare(formulas, data=bvs.datasets.german_credit(), seed=1)
    assert result.table.index[0] == "full"
    words = " ".join(str(result).split())
    assert "'full' and 'small' are in a near tie: LOO cannot separate them" in words
    assert "Take the simpler, 'small'." in words and "LOO prefers" not in words
    assert "disagree (DIC for 'full'; the evidence for 'small')" in words
    assert "predicts best (DIC)" in words and "BIC" not in words


@pytest.mark.slow
def test_a_huge_bayes_factor_is_printed_from_its_log():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x0": rng.normal(size=2000)}).assign(
        y=lambda d: d.x0 + rng.normal(0, 0.1, 2000)
    )
    big, null = (bvs.stan_glm(formula, data, seed=1) for formula in ("y ~ x0", "y ~ 1"))
    truth = [default_gaussian_posterior(data, columns)["log_ml"] for columns in (["x0"], [])]
    factor = bvs.bayes_factor(big, null)
    assert factor.log_bf == pytest.approx(truth[0] - truth[1], abs=0.05) and factor.log_bf > 4500
    for result in (factor, bvs.posterior_odds(null, big, 3), bvs.compare([big, null])):
        assert "inf" not in str(result) and "very strong" in " ".join(str(result).split())


def test_posterior_odds_multiply_in_the_prior_odds(fits):
    odds = bvs.posterior_odds(fits["three"], fits["two"], prior_odds=9)
    factor = np.exp(bvs.bayes_factor(fits["three"], fits["two"]).log_bf)
    assert odds.probability == pytest.approx(9 * factor / (1 + 9 * factor))


def test_words_and_numbers_of_the_scale():
    words = [strength(value / 2) for value in (1.9, 2.1, -6.1, 10.1)]
    assert words == ["not worth more than a bare mention", "positive", "strong", "very strong"]
    assert [from_log(np.log(10) * x) for x in (1, 2000, -1999.5)] == [
        "10",
        "1.0e+2000",
        "3.2e-2000",
    ]


def test_stacking_is_the_optimum_even_with_an_extreme_row():
    pointwise = np.log([[0.9, 0.1]] * 70 + [[0.1, 0.9]] * 30)
    pointwise[0] -= 5000
    # The mixture's probability of the first kind of row, 0.1 + 0.8 w, must be 0.7.
    assert_allclose(stacking_weights(pointwise, np.ones(len(pointwise))), [0.75, 0.25], atol=1e-5)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
@pytest.mark.parametrize("index", [range(6), [0] * 6])
def test_equal_counts_and_responses_on_different_rows_are_refused(index):
    columns = {"y": [1, 1, 0, 1, 0, 0], "a": [np.nan, 1, 2, 3, 1, 2], "b": [2, np.nan, 1, 1, 3, 2]}
    data = pd.DataFrame(columns, index)
    a, b = (bvs.stan_glm(formula, data, missing="drop", seed=1) for formula in ("y ~ a", "y ~ b"))
    for call in (lambda: bvs.compare([a, b]), lambda: bvs.bayes_factor(a, b)):
        with pytest.raises(ComparisonError, match="different rows"):
            call()
    with pytest.warns(DataWarning, match="2 of 6"):
        common = bvs.compare(["y ~ a", "y ~ b"], data=data, missing="drop", seed=1)
    assert [len(fit.fitted()) for fit in common.models.values()] == [4, 4]


def test_the_same_rows_in_another_order_are_aligned(fits):
    shuffled = bvs.stan_glm(FORMULAS["one"], DATA.sample(frac=1, random_state=0), seed=1)
    table = bvs.compare([fits["one"], shuffled], criteria="loo").table
    assert table["se_diff"].max() < 0.1


def test_different_responses_and_families_are_refused():
    data = regression("binomial", 60)
    with pytest.raises(ComparisonError, match=r"'x0' and 'exp\(x0\)'"):
        bvs.compare(["x0 ~ x1", "exp(x0) ~ x1"], data=data)
    logit, linear = (
        bvs.stan_glm("y ~ x0", data, family=f, seed=1) for f in ("binomial", "gaussian")
    )
    with pytest.raises(ComparisonError, match="different families"):
        bvs.compare([logit, linear])


def test_missing_and_doubtful_numbers_come_with_reasons(fits):
    flat = bvs.stan_glm("y ~ x0", DATA, prior=bvs.flat(), seed=1)
    with pytest.warns(SamplingWarning):
        short = bvs.stan_glm("y ~ x0", DATA, iter=80, seed=1)
    result = bvs.compare({"flat": flat, "short": short, "good": fits["two"]})
    assert result.table.loc["flat"].isna().sum() == 4
    words = " ".join(str(result).split())
    assert "available for 'flat': The evidence is undefined, because the prior of 'x0'" in words
    assert "Do not trust, for 'short': 160 draws are too few" in words
    assert "'good':" not in words


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"criteria": ["waic"]}, "'waic'"),
        ({"prior_probs": [1]}, "each of the 3"),
        ({"prior_probs": [1, 0, 1]}, "above 0"),
        ({"prior_probs": {"one": 1}}, "exactly the models"),
        ({"chians": 2}, "Did you mean 'chains'"),
        ({"prior": bvs.flat()}, "only apply to formulas"),
    ],
)
def test_bad_options_are_named(fits, options, words):
    with pytest.raises(OptionError, match=words):
        bvs.compare(fits, **options)


def test_a_near_tie_is_no_dissent_and_prior_probabilities_are_not_called_evidence():
    x, noise = np.random.default_rng(1).normal(size=(2, 100))
    options = {"data": pd.DataFrame({"x": x, "y": 0.4 * x + noise}), "seed": 1}
    words = " ".join(str(bvs.compare(["y ~ 1", "y ~ x"], **options)).split())
    assert "DIC and the evidence agree on 'y ~ x'; LOO cannot separate it from 'y ~ 1'." in words
    sceptic = bvs.compare(["y ~ 1", "y ~ x"], prior_probs=[0.9999, 0.0001], **options)
    assert sceptic.verdicts["evidence"].model == "y ~ 1"
    assert "the data alone favours 'y ~ x'" in sceptic.verdicts["evidence"].reason


ONE_SCALE = Alignment({}, np.ones(1), dict.fromkeys("abc", np.zeros(1)))


@pytest.mark.parametrize(("mcse", "near_tie"), [(0.1, False), (np.nan, False), (1, True)])
def test_a_difference_in_dic_must_pass_its_monte_carlo_error(mcse, near_tie):
    results = {name: SimpleNamespace(dic=d, p_d=1, mcse=mcse) for name, d in [("a", 0), ("b", 3)]}
    _, verdict = by_dic(results, Field(pd.Series({"a": 3, "b": 2}), ONE_SCALE, pd.Series()))
    assert verdict.near_tie == near_tie == ("within Monte Carlo error" in verdict.reason)


@pytest.mark.slow
def test_no_criterion_prefers_one_fit_of_a_model_to_another():
    data = regression("gaussian", 1000, 2)
    same = [bvs.stan_glm("y ~ x0 + x1", data, seed=seed) for seed in range(6)]
    result = bvs.compare(same, criteria=["loo", "dic", "evidence", "kfold"], k=3)
    assert [one.behind for one in result.verdicts.values()] == [()] * 4


@pytest.mark.parametrize(("mcse", "near_tie"), [(0.1, True), (0.01, False)])
def test_a_steady_lead_in_elpd_must_pass_its_monte_carlo_error(fits, mcse, near_tie):
    behind = replace(bvs.loo(fits["one"]), mcse=mcse)
    rows = len(behind.pointwise)
    results = {"a": replace(behind, pointwise=behind.pointwise + 0.2 / rows), "b": behind}
    same = align(dict.fromkeys(results, fits["one"].model.observations))
    table, verdict = by_loo(results, Field(pd.Series({"a": 2, "b": 2}), same, pd.Series()))
    assert table["se_diff"].max() < 1e-9 and verdict.near_tie == near_tie


def test_a_near_tie_says_whose_deviance_is_lower():
    results = {"a": SimpleNamespace(dic=10, p_d=1, mcse=0.1)}
    results["b"] = SimpleNamespace(dic=11.5, p_d=1, mcse=0.1)
    _, verdict = by_dic(results, Field(pd.Series({"a": 3, "b": 2}), ONE_SCALE, pd.Series()))
    assert verdict.reason == "for 'a' against 'b', DIC lower by 1.5: negligible"
    assert verdict.model == "b"


@pytest.mark.parametrize(
    ("aic", "bic", "verdict"),
    [
        ((1, 0, 9), (0, 1, 9), "'a' and 'b' are in a near tie: AIC and BIC cannot separate them"),
        ((1, 0, 9), (9, 1, 0), "only 'b' is among the best by every criterion"),
        ((1, 0, 9), (9, 0, 9), "BIC prefers 'b'; AIC cannot separate it from 'a'"),
        ((9, 1, 0), (0, 9, 9), "the criteria disagree (AIC for 'b' or 'c'; BIC for 'a')"),
    ],
)
def test_criteria_disagree_only_if_no_model_is_among_the_best_by_all(aic, bic, verdict):
    data = bvs.datasets.lesson(n=30, seed=1)
    formulas = {"a": "y ~ 1", "b": "y ~ x1", "c": "y ~ x1 + x2"}
    result = bvs.compare({name: bvs.mle(formula, data) for name, formula in formulas.items()})
    field = Field(pd.Series({"a": 1, "b": 2, "c": 3}), ONE_SCALE, pd.Series())
    for key, values in {"aic": aic, "bic": bic}.items():
        scores = {
            n: SimpleNamespace(dic=v, p_d=1, mcse=0) for n, v in zip("abc", values, strict=True)
        }
        result.verdicts[key] = by_dic(scores, field)[1]
    words = " ".join(str(result).split()).partition("Verdict: ")[2]
    assert words.replace("'b' and 'a'", "'a' and 'b'").startswith(verdict)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_when_loo_and_dic_both_fail_neither_recommends_the_other():
    data = pd.DataFrame({"x": np.arange(12.0), "y": np.arange(12) > 5})
    result = bvs.compare(["y ~ x", "y ~ 1"], data=data, prior=bvs.normal(0, 30), seed=1)
    cautions = [words for words in result.cautions if "DIC" in words or "Pareto" in words]
    assert len(cautions) == 2 and all("criteria='kfold'" in words for words in cautions)
    assert not any("LOO" in words for words in cautions)
