"""What a print leads with, what it folds away, and the digits that it gives."""

import re

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.display.rounding import rounded
from bvs_stan.errors import DataError

QUICK = {"chains": 2, "iter": 1000, "cores": 1, "seed": 1}
LONG = "the_name_of_a_column_as_a_survey_exports_it_" * 2


@pytest.fixture(scope="module")
def wide():
    """One number matters most, and several long factors could crowd it out."""
    rng, n = np.random.default_rng(0), 1500
    data = pd.DataFrame({f"noise{j}": rng.normal(size=n) for j in range(60)})
    codes = rng.integers(0, 20, (5, n))
    data = data.assign(**{f"f{j}": [f"level {k}" for k in own] for j, own in enumerate(codes)})
    data[LONG], data["area"] = rng.normal(size=(2, n))
    data["y"] = 5 * data["area"] + data[LONG] + (codes % 2).sum(axis=0) + rng.normal(size=n)
    return bvs.stan_glm("y ~ .", data, **QUICK)


@pytest.mark.slow
def test_a_wide_print_fits_the_screen_and_leads_with_what_matters(wide):
    text = repr(wide)
    assert max(map(len, text.splitlines())) <= 100
    labels = [line.split("  ")[0] for line in text.split("\n\n")[1].splitlines()[1:]]
    assert labels[:3] == ["(Intercept)", "area", LONG]
    factors = [label[:2] for label in labels if re.match(r"f\d\[", label)]
    assert len(set(factors)) == 5
    assert factors == sorted(factors, key=factors.index)
    assert len(labels) < 55
    assert "Not shown" in text
    assert wide.summary().shape == (159, 11)
    rows = [label.get_text() for axes in wide.plot().axes for label in axes.get_yticklabels()]
    assert "area" in rows


@pytest.mark.slow
def test_a_verdict_speaks_of_variables(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 3)), columns=["age", "dose", "noise"])
    data["y"] = (data["age"] - data["age"].mean()) ** 2 - data["dose"] + rng.normal(size=200)
    fit = bvs.stan_glm("y ~ bs(age, 5) + dose + noise", data, **QUICK)
    verdict = bvs.report(fit, tmp_path / "a.html").read_text("utf-8").split("<section>")[1]
    verdict = verdict.replace("&#39;", "'")
    assert "falls with 'dose'; varies, in no one direction, with 'age'." in verdict
    assert "bs(" not in verdict


@pytest.mark.slow
def test_a_verdict_takes_its_direction_from_the_curve_and_not_the_average_slope(tmp_path):
    """Most rows lie on a short, steep rise at the start of a long fall."""
    rng = np.random.default_rng(0)
    wait = np.r_[rng.uniform(0, 1, 300), rng.uniform(1, 30, 200)]
    y = np.where(wait < 1, wait, 1 - (wait - 1) / 5) + rng.normal(0, 0.3, 500)
    fit = bvs.stan_glm("y ~ ns(wait, 4)", {"y": y, "wait": wait}, **QUICK)
    assert fit.effects()["lower"].item() > 0
    page = bvs.report(fit, tmp_path / "a.html").read_text("utf-8")
    assert "varies, in no one direction, with" in page


@pytest.mark.parametrize(
    "row",
    [
        {"mean": 1e35, "sd": 3.0, "lower": 1e35, "upper": 1e35},
        {"mean": 1.0, "sd": 1e-9, "lower": 1 - 2e-9, "upper": 1 + 2e-9},
        {"odds_ratio": 1 + 2e-8, "lower": 1 + 1e-8, "upper": 1 + 3e-8},
        {"odds_ratio": 1e17, "lower": 0.03, "upper": 1e35},
    ],
)
def test_numbers_get_the_digits_that_tell_them_apart_and_no_more(row):
    cells = rounded(pd.DataFrame([row])).iloc[0]
    assert cells.str.len().max() <= 21
    assert cells.nunique() == len(set(row.values()))
    np.testing.assert_allclose(cells.astype(float), list(row.values()), rtol=0.05)


def test_a_ratio_from_a_few_draws_is_not_given():
    credit = bvs.datasets.german_credit()
    fit = bvs.select("default ~ months + sex", credit, inclusion={"sex": 0.02}, **QUICK)
    months, sex = (row for _, row in fit.odds_ratios().iterrows())
    assert 0 < sex["draws_included"] < 200
    assert np.isnan(sex["odds_ratio"])
    assert months["odds_ratio"] > 1


def test_control_codes_in_names_stay_text():
    rng, name = np.random.default_rng(0), "dose\x1b[2J"
    data = pd.DataFrame(
        {name: rng.choice(["a\x07", "b\x1b[31m"], 80), "y": rng.choice(["n", "y\x08"], 80)}
    )
    fit = bvs.stan_glm("y ~ .", data, **QUICK)
    with pytest.raises(DataError) as refusal:
        fit.predict({name: "c"})
    results = fit, fit.summary(), fit.effects(), fit.odds_ratios(), fit.performance(), refusal.value
    for text in (*map(str, results), fit._repr_html_()):
        assert text.replace("\n", "").isprintable()


def test_long_formulas_are_printed_once_and_then_numbered():
    credit = bvs.datasets.german_credit()
    formulas = ["default ~ months + amount", "default ~ months + amount + account"]
    compared = bvs.compare([bvs.mle(formula, credit) for formula in formulas])
    lines = repr(compared).splitlines()
    assert [line for line in lines if "~" in line] == [
        f"model M1: {formulas[0]}",
        f"model M2: {formulas[1]}",
    ]
    assert lines[-1] == "Verdict: AIC and BIC agree on 'M2'."
    assert compared.verdicts["aic"].model == compared.table.index[0] == formulas[1]
    (row,) = (line for line in lines if line.startswith("M2"))
    assert f"{compared.table['aic'].min():.1f}" in row

    named = bvs.compare(dict(zip([LONG, "other"], compared.models.values(), strict=True)))
    assert "agree on 'other'" in repr(named) and "M1" not in repr(named)


def test_a_misspelt_class_is_not_taken_for_counts():
    data = pd.DataFrame({"y": ["No", "Yes", "yes"] * 5, "x": np.arange(15) % 4})
    with pytest.raises(DataError, match=r"'No', 'Yes', 'yes'\. Mend any that are misspelt"):
        bvs.stan_glm("y ~ x", data)
