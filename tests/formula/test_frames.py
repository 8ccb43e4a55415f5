"""Slips in a frame that would otherwise give a plausible answer to another question."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning


def with_response(y):
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(y)), "y": y})


@pytest.mark.parametrize(
    ("y", "named"),
    [
        ([0, 1] * 20 + [99], r"0 or 1 in all but 1 of its 41 rows, which hold 99 \(row 40\)"),
        ([0, 1] * 20 + [2, -1], "hold -1, 2"),
        ([0.0] * 50 + [1.0] * 3 + [0.5], "hold 0.5"),
        ([1, 2] * 20 + [8, 9] * 5, "1 or 2 .* hold 8, 9"),
    ],
)
def test_stray_codes_among_two_classes_are_named(y, named):
    for call in (bvs.stan_glm, bvs.mle):
        with pytest.raises(DataError, match=named):
            call("y ~ x", with_response(y))
    assert bvs.mle("y ~ x", with_response(y), family="gaussian").sigma > 0


@pytest.mark.parametrize("y", [[0, 0, 1, 1, 2] * 9, [1, 2, 3, 4, 5] * 9, [0] * 40 + [1.5, 7, 9]])
def test_counts_and_ratings_are_not_taken_for_classes(y):
    assert bvs.mle("y ~ x", with_response(y)).sigma > 0


@pytest.mark.parametrize("event", ["ill", "well"])
def test_neither_class_is_lost_unasked(event):
    data = with_response(["ill"] * 20 + ["well"] * 180)
    data.loc[:4, "x"] = np.nan
    with pytest.warns(DataWarning):
        with pytest.raises(DataError, match=r"lose 5 of the 20 .*'ill'"):
            bvs.mle("y ~ x", data, event=event)
        assert len(bvs.mle("y ~ x", data, event=event, missing="drop").fitted()) == 195


@pytest.mark.parametrize(("response", "noun"), [("y", " non-events"), ("rest", " events")])
def test_neither_class_of_counts_is_lost_unasked(response, noun):
    data = with_response([2] + [9] * 19).assign(n=10, rest=lambda d: 10 - d.y).set_axis([7] * 20)
    data.iloc[0, 0] = np.nan
    with pytest.warns(DataWarning), pytest.raises(DataError, match=f"8 of the 27{noun}"):
        bvs.mle(f"{response} ~ x", data, trials="n")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_blank_text_is_missing_as_in_a_file(dtype, tmp_path):
    data = with_response(np.arange(60.0) % 7)
    data["g"] = pd.Series(["", " ", "\t", *["u", "v", "w"] * 19], dtype=dtype)
    before = data.copy()
    data.to_csv(tmp_path / "d.csv", index=False)
    with pytest.warns(DataWarning, match="Dropped 3 of 60"):
        ours, filed = (bvs.mle("y ~ g", one) for one in (data, bvs.read_table(tmp_path / "d.csv")))
    pd.testing.assert_series_equal(ours.coefficients, filed.coefficients)
    with pytest.warns(DataWarning, match="missing values"):
        assert ours.predict(data[2:4]).isna().tolist() == [True, False]
    pd.testing.assert_frame_equal(data, before)


def test_a_fit_saved_with_a_blank_level_keeps_it():
    # Saved by release 0.2.0, which made these predictions.
    fit = bvs.load(Path(__file__).parent / "fixtures" / "blank_level.nc")
    assert list(fit.model_matrix()) == ["(Intercept)", "smokes[no]", "smokes[yes]"]
    predicted = fit.predict({"smokes": ["  ", "no", "yes"]})
    assert predicted.tolist() == pytest.approx([0.11369306, -0.47388398, 0.12869772])


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("y ~ g + h", "g = 'a'; h = 'p'"),
        ("y ~ 0 + g + h", "h = 'p'"),
        ("y ~ relevel(g, ref='b')", "= 'b'"),
        ("y ~ x:g", ""),
    ],
)
def test_the_print_names_reference_levels(formula, named):
    data = with_response(np.arange(30.0) % 7).assign(g=list("cab") * 10, h=list("qp") * 15)
    line = str(bvs.mle(formula, data)).partition("reference levels: ")[2].partition("\n")[0]
    assert line.endswith(named) and line.count("= '") == named.count("= '")


def test_predicting_far_outside_the_fitted_range_warns():
    data = pd.DataFrame({"cm": np.linspace(150, 200, 40), "y": np.arange(40.0) % 7})
    fit, new = bvs.stan_glm("y ~ cm", data, seed=1), pd.DataFrame({"cm": [170, 1.7, 210]})
    words = r"1 of the 3 new rows \(row 1\).*cm is 1.7, and was fitted from 150 to 200"
    for call in (fit.predict, fit.posterior_predict, bvs.mle("y ~ cm", data).predict):
        with pytest.warns(DataWarning, match=words):
            call(new)
    with warnings.catch_warnings(action="error"):
        fit.predict({"cm": [130, 215]})
        bvs.mle("y ~ log(cm)", data).predict({"cm": 260})
