"""Average effects equal differences of `posterior_epred`, worked out the long way."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, OptionError
from bvs_stan.posterior.effects import average_effects

pytestmark = pytest.mark.filterwarnings("ignore")
QUICK = {"chains": 2, "iter": 200, "cores": 1, "seed": 1}


def table(n=160):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n),
            "dose": rng.lognormal(0, 1.5, n),
            "arm": rng.choice(["b", "a", "c"], n),
            "smoker": rng.random(n) < 0.4,
            "sex": rng.integers(1, 3, n),
            "time": rng.uniform(0.5, 2, n),
            "size": rng.integers(1, 9, n),
            "w": rng.integers(1, 4, n),
            "site": rng.choice(list("pqrstuv"), n),
        }
    )
    eta = (data.age - 50) / 25 + 0.3 * np.log(data.dose) + 0.8 * (data.arm == "c") - 0.5
    chance = 1 / (1 + np.exp(-eta))
    return data.assign(
        y=10 + eta + rng.normal(size=n),
        ill=rng.binomial(1, chance),
        cases=rng.binomial(data["size"], chance),
        visits=rng.poisson(data.time * np.exp(eta)),
    )


DATA = table()
RIGHT = "ns(age, 3) + log(dose) * arm + smoker * age + sex"


def average(fit, data, weights=None, **changed):
    return np.average(fit.posterior_epred(data.assign(**changed)), axis=1, weights=weights)


def the_long_way(fit, data, kind, weights=None):
    def compared(high, low):
        high, low = average(fit, data, weights, **high), average(fit, data, weights, **low)
        return high / low if kind == "ratio" else high - low

    found = {f"arm[{arm}]": compared({"arm": arm}, {"arm": "a"}) for arm in "bc"}
    found["smoker"] = compared({"smoker": True}, {"smoker": False})
    found["sex"] = compared({"sex": 2}, {"sex": 1})
    for name in ("age", "dose"):
        if kind == "ratio":
            found[name] = compared({name: data[name] + 1}, {})
        else:
            found[name] = compared({name: data[name] + 1e-6}, {name: data[name] - 1e-6}) / 2e-6
    return pd.DataFrame(found)


def assert_summarises(effects, draws, prob=0.9):
    assert list(effects.columns) == ["mean", "sd", "lower", "upper"]
    assert sorted(effects.index) == sorted(draws.columns)
    ends = draws.quantile([(1 - prob) / 2, (1 + prob) / 2])
    expected = np.column_stack([draws.mean(), draws.std(), ends.T])
    np.testing.assert_allclose(effects.loc[draws.columns], expected, rtol=1e-5, atol=1e-8)


MODELS = {
    "gaussian": ("y", {"weights": "w"}, DATA.w),
    "student_t": ("y", {"family": "student_t"}, None),
    "logit": ("ill", {}, None),
    "probit": ("cases", {"trials": "size", "link": "probit"}, DATA["size"]),
    "cloglog": (
        "cases",
        {"trials": "size", "weights": "w", "link": "cloglog"},
        DATA["size"] * DATA.w,
    ),
    "poisson": ("visits", {"family": "poisson", "offset": "log(time)"}, None),
    "offset of a predictor": (
        "visits",
        {"family": "negative_binomial", "offset": "log(age)"},
        None,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_effects_equal_differences_of_expected_responses(name):
    response, options, weights = MODELS[name]
    fit = bvs.stan_glm(f"{response} ~ {RIGHT}", DATA, **options, **QUICK)
    for kind in ("difference", "ratio"):
        assert_summarises(fit.effects(kind=kind), the_long_way(fit, DATA, kind, weights))
    some, own = DATA.iloc[::5], None if weights is None else weights.iloc[::5]
    assert_summarises(fit.effects(new=some, prob=0.5), the_long_way(fit, some, "", own), 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("response", ["y", "ill"])
def test_a_selection_averages_over_models_and_a_loaded_fit_agrees(response, tmp_path):
    fit = bvs.select(f"{response} ~ age + log(dose) + arm + smoker * sex", DATA, **QUICK)
    for kind in ("difference", "ratio"):
        assert_summarises(fit.effects(kind=kind), the_long_way(fit, DATA, kind))
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bvs.load(tmp_path / "fit.nc").effects(), fit.effects())


@pytest.mark.slow
@pytest.mark.parametrize("response", ["y", "ill"])
def test_effects_go_through_group_terms_and_new_groups(response):
    formula = f"{response} ~ age + log(dose) + arm + sex + (1 + log(dose) + smoker || site)"
    fit = bvs.stan_glm(formula, DATA, **QUICK)
    assert_summarises(fit.effects(), the_long_way(fit, DATA, "difference"))
    new = DATA.assign(site=DATA.site.mask(DATA.site == "p", "elsewhere"))
    assert_summarises(fit.effects(kind="ratio", new=new), the_long_way(fit, new, "ratio"))


@pytest.fixture(scope="module")
def logit():
    return bvs.stan_glm(f"ill ~ {RIGHT}", DATA, **QUICK)


def test_a_rise_is_stated_or_one_sd(logit):
    base = average(logit, DATA)
    expected = {
        "age": average(logit, DATA, age=DATA.age + 10) - base,
        "dose": average(logit, DATA, dose=DATA.dose + DATA.dose.std()) - base,
    }
    effects = logit.effects(["age", "dose"], per={"age": 10, "dose": "sd"})
    assert_summarises(effects, pd.DataFrame(expected))
    assert "+10" in repr(effects)
    assert logit.effects(per="sd").loc["sex", "mean"] == logit.effects().loc["sex", "mean"]


def test_variables_terms_and_levels_can_be_named(logit):
    assert list(logit.effects(["arm[c]", "ns(age,3)"]).index) == ["arm[c]", "age"]
    assert list(logit.effects("arm").index) == ["arm[b]", "arm[c]"]
    with pytest.raises(OptionError, match="Did you mean 'dose'"):
        logit.effects("doze")
    with pytest.raises(OptionError, match="per names 'arm'"):
        logit.effects(per={"arm": 1})


def test_large_work_uses_fewer_draws_and_says_so():
    fit = bvs.stan_glm("ill ~ age + arm", DATA, chains=2, iter=800, cores=1, seed=1)
    whole, fewer = average_effects(fit), average_effects(fit, most_values=1)
    np.testing.assert_allclose(fewer.draws, whole.draws[::2])
    assert "400 of the 800 draws" in fewer.notes[0]


def test_a_number_in_classes_is_compared_by_class():
    formula = "ill ~ cut(age, c(0, 40, 60, 99)) + I(dose > 1) + C(sex, ref=2)"
    fit = bvs.stan_glm(formula, DATA, **QUICK)
    expected = {
        "age[(40,60]]": average(fit, DATA, age=50) - average(fit, DATA, age=30),
        "age[(60,99]]": average(fit, DATA, age=70) - average(fit, DATA, age=30),
        "dose[dose > 1]": average(fit, DATA, dose=2) - average(fit, DATA, dose=0.5),
        "sex[1]": average(fit, DATA, sex=1) - average(fit, DATA, sex=2),
    }
    assert_summarises(fit.effects(), pd.DataFrame(expected))
    with pytest.raises(OptionError, match="per names 'sex'"):
        fit.effects(per={"sex": 1})


def test_jumps_and_infinite_slopes_give_no_wild_number():
    data = DATA
    fit = bvs.stan_glm("y ~ size + I(size > 4) + sqrt(visits) + floor(age)", data, **QUICK)
    effects, draws = fit.effects(), fit.draws()
    expected = {
        "size": draws["size"],
        "visits": average(fit, data, visits=data.visits + 1) - average(fit, data),
        "age": draws["floor(age)"],
    }
    assert_summarises(effects, pd.DataFrame(expected))
    assert "leaves out the jumps" in repr(effects)
    assert "visits has no slope" in repr(effects)


def test_filled_values_do_not_dilute_a_slope():
    data = DATA.assign(age=DATA.age.mask(DATA.w == 1), arm=DATA.arm.mask(DATA["size"] == 1))
    fit = bvs.stan_glm("ill ~ age + arm", data, missing="indicator", **QUICK)
    known, effects = data[data.age.notna()], fit.effects()
    high, low = (average(fit, known, age=known.age + step) for step in (1e-6, -1e-6))
    expected = {
        "age": (high - low) / 2e-6,
        "age[(missing)]": average(fit, known, age=np.nan) - average(fit, known),
        "arm[(missing)]": average(fit, data, arm=None) - average(fit, data, arm="a"),
    }
    assert_summarises(effects.loc[list(expected)], pd.DataFrame(expected))


def test_an_effect_that_is_undefined_is_nan_with_the_reason():
    fit = bvs.stan_glm("I(y - 10) ~ log(2.001 - time) + smoker", DATA, **QUICK)
    with pytest.warns(DataWarning, match="No effect for 'time'.*undefined"):
        assert fit.effects("time", per=1).isna().all(axis=None)
    with pytest.warns(DataWarning, match="positive on average"):
        assert fit.effects("smoker", kind="ratio").isna().all(axis=None)


def test_a_reference_level_of_one_row_is_pointed_out(logit):
    fit = bvs.stan_glm("y ~ arm", DATA.assign(arm=DATA.arm.mask(DATA.index == 0, "_")), **QUICK)
    assert "against '_', which only one fitted row had" in repr(fit.effects())
    assert "only one" not in repr(logit.effects())


def test_a_model_without_predictors_has_no_effects():
    assert bvs.stan_glm("ill ~ 1", DATA, **QUICK).effects().empty


@pytest.mark.parametrize(
    ("formula", "family", "named"),
    [
        ("y ~ arm * sex + age", None, ["arm[c]", "sex"]),
        ("visits ~ arm * sex + age", "poisson", ["arm[c]", "sex"]),
        ("y ~ age + months + sex", None, ["age", "months"]),
        ("y ~ age + I(2 * age) + arm + sex", None, []),
    ],
)
def test_an_effect_that_only_the_prior_determines_is_named(formula, family, named):
    data = DATA[(DATA.arm != "c") | (DATA.sex == 1)].assign(months=12 * DATA.age)
    found = average_effects(bvs.stan_glm(formula, data, family=family, **QUICK))
    notes = " ".join(note for note in found.notes if "rests on the prior" in note)
    assert [label for label in found.draws if repr(label) in notes] == named
