"""Missing values, when fitting and when predicting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from one_design import build_design

from bvs_stan.errors import DataError, DataWarning
from bvs_stan.formula import build_designs

pytestmark = pytest.mark.filterwarnings("error")


def without(frame, **rows):
    gaps = {name: np.isin(np.arange(len(frame)), lost) for name, lost in rows.items()}
    return frame.assign(**{name: frame[name].mask(gap) for name, gap in gaps.items()})


def test_rows_are_dropped_with_a_warning_before_anything_is_learnt(frame):
    data = without(frame, x=[0, 1], a=[1, 2], y=[3], z=range(60))
    with pytest.warns(DataWarning, match="4 of 60 rows.*2 in 'x', 2 in 'a', 1 in 'y'"):
        design = build_design("log(y) ~ scale(x) + a", data)
    assert_array_equal(design.x, build_design("y ~ scale(x) + a", frame[4:]).x)
    assert_array_equal(design.positions, range(4, 60))
    assert list(design.data.columns) == ["y", "x", "a"]
    assert (design.dropped.count, design.dropped.by_column) == (4, {"y": 1, "x": 2, "a": 2})
    pd.testing.assert_series_equal(design.dropped.response, np.log(frame.y[:3]).rename("log(y)"))


def test_over_a_tenth_needs_a_choice(frame):
    with pytest.warns(DataWarning):
        assert len(build_design("y ~ x", without(frame, x=range(6))).x) == 54
    with pytest.raises(DataError, match='missing="drop"'):
        build_design("y ~ x", without(frame, x=range(7)))
    with pytest.warns(DataWarning, match="7 of 60"):
        assert len(build_design("y ~ x", without(frame, x=range(7)), missing="drop").x) == 53


@pytest.mark.parametrize("missing", [None, "drop", "indicator"])
def test_an_empty_column_is_refused(frame, missing):
    with pytest.raises(DataError, match=r"60 in 'x'|x is missing"):
        build_design("y ~ x", frame.assign(x=None), missing=missing)


def test_a_dropped_row_cannot_spoil_the_response(frame):
    data = without(frame.assign(y=np.r_[0, frame.y[1:]]), x=[0])
    with pytest.warns(DataWarning):
        assert len(build_design("log(y) ~ x", data).response) == 59


def test_indicators_fill_alike_at_fitting_and_prediction(frame):
    data = without(frame, x=range(20), a=[30], y=[59])
    with pytest.warns(DataWarning, match="1 of 60 rows .*1 in 'y'"):
        design = build_design("y ~ log(x) + a + z", data, missing="indicator")
    assert design.columns == ("log(x)", "a[v]", "a[w]", "a[(missing)]", "z", "missing(x)")
    mean = np.log(frame.x[20:59]).mean()
    assert_allclose(design.x[:, 0], np.log(data.x[:59]).fillna(mean))
    assert_array_equal(design.x[:, [3, 5]], data[["a", "x"]][:59].isna())
    assert "20 in 'x'" in design.notes[0]
    with pytest.warns(DataWarning, match="1 in 'z'"):
        rows = design.encode({"x": [None, None], "a": [None, "u"], "z": [2, None]})
    assert_allclose(rows.x, [[mean, 0, 0, 1, 2, 1], [np.nan] * 6])


def test_common_rows_warn_once_and_apply_the_rule_to_the_union(frame):
    with pytest.warns(DataWarning) as caught:
        designs = build_designs(["y ~ x", "y ~ z"], without(frame, x=[1], z=[2], a=[3]))
    assert len(caught) == 1
    for design in designs:
        assert_array_equal(np.setdiff1d(np.arange(60), design.positions), [1, 2])
    data = without(frame, x=range(4), z=range(4, 8))
    with pytest.raises(DataError, match="8 of 60"):
        build_designs(["y ~ x", "y ~ z"], data)
    filled = build_designs(["y ~ x", "y ~ z"], data, missing="indicator")
    assert [len(design.x) for design in filled] == [60, 60]


@pytest.mark.parametrize("right", ["a * x", "I(x > 2) + C(a)", "bs(x, 4) + I(a == 'u')"])
def test_prediction_keeps_every_row_in_place(frame, right):
    design = build_design(f"y ~ {right}", frame, offset="z")
    new = without(frame[:6], x=[1], a=[2], z=[4]).set_axis([5, 5, 3, 2, 1, 0]).iloc[:, ::-1]
    with pytest.warns(DataWarning, match="3 of 6 rows give NaN.*1 in 'x'"):
        rows = design.encode(new)
    assert_array_equal(rows.complete, [1, 0, 0, 1, 0, 1])
    assert rows.index.equals(new.index)
    assert_array_equal(rows.x[rows.complete], design.x[[0, 3, 5]])
    assert np.isnan(rows.x[~rows.complete]).all()
    assert_array_equal(rows.offset, new.z)


def test_prediction_for_no_rows_and_for_no_complete_row(frame):
    design = build_design("y ~ poly(x, 2) + bs(z, 4) + a", frame)
    assert design.encode(frame[:0]).x.shape == (0, 8)
    with pytest.warns(DataWarning):
        assert np.isnan(design.encode({"x": [None], "z": [None], "a": [np.nan]}).x).all()


def test_an_unseen_level(frame):
    design, new = build_design("y ~ a", frame), {"a": ["w", "other"]}
    with pytest.raises(DataError, match="a has the level 'other'"):
        design.encode(new)
    with pytest.warns(DataWarning, match="unseen levels of a"):
        rows = design.encode(new, unseen="nan")
    assert_array_equal(rows.x, [[0, 1], [np.nan, np.nan]])
    assert_array_equal(rows.complete, [True, False])


@pytest.mark.parametrize(
    "new", [[3, 1], [3.0, 1.0], ["3", "1"], pd.Categorical([3, 1], categories=[3, 9, 1])]
)
def test_a_factor_is_matched_by_level_however_it_arrives(new):
    design = build_design("y ~ g", {"y": [1, 2, 3], "g": pd.Categorical([1, 2, 3])})
    assert_array_equal(design.encode({"g": new}).x, [[0, 1], [0, 0]])


def test_new_data_must_have_the_columns_and_their_kind(frame):
    design = build_design("y ~ x", frame, offset="z")
    with pytest.raises(DataError, match="lacks 'z'"):
        design.encode(frame[["x"]])
    with pytest.raises(DataError, match="'x' must hold numbers"):
        design.encode(frame.assign(x="high"))


def test_response_and_trials_of_new_rows(frame):
    data = frame.assign(m=4)
    design = build_design("scale(y) ~ x", data, trials="m")
    rows = design.encode(frame[["x"]])
    assert (rows.trials, rows.response) == (None, None)
    with pytest.warns(DataWarning, match="'y'"):
        rows = design.encode(without(data[:3], y=[1]).set_axis([0] * 3), with_response=True)
    assert_array_equal(rows.response, design.response[:3] * [1, np.nan, 1])
    assert_array_equal(rows.complete, [True, False, True])
    assert_array_equal(rows.trials, [4, 4, 4])
