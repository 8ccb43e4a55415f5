"""How each kind of column is read, and which are refused."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from one_design import build_design

from bvs_stan.errors import DataError


def design_of(column, right="v"):
    return build_design(f"y ~ {right}", {"y": np.linspace(0, 1, len(column)), "v": column})


@pytest.mark.parametrize(
    "dtype",
    [
        object,
        "string",
        "category",
        pd.ArrowDtype(pa.string()),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
    ids=str,
)
def test_text_levels_are_sorted(dtype):
    design = design_of(pd.Series(["c", "a", "b", "a"], dtype=dtype))
    assert design.columns == ("v[b]", "v[c]")
    assert_array_equal(design.x, [[0, 1], [0, 0], [1, 0], [0, 0]])


def test_a_categorical_keeps_its_order_and_loses_unused_levels():
    column = pd.Categorical(["mid", "high", "low"], ["none", "low", "mid", "high"], ordered=True)
    assert design_of(column).columns == ("v[mid]", "v[high]")


def test_numeric_levels_are_sorted_as_numbers():
    assert design_of([10.0, 2.0, 1.5], "C(v)").columns == ("C(v)[2]", "C(v)[10]")


@pytest.mark.parametrize(
    "dtype",
    [object, bool, "boolean", "Int64", "Float32", "uint8", "int64[pyarrow]", "bool[pyarrow]"],
)
def test_numbers_and_booleans_of_any_type_are_one_column(dtype):
    design = design_of(pd.Series([1, 0, 0, 1]).astype(dtype))
    assert design.columns == ("v",)
    assert_array_equal(design.x[:, 0], [1, 0, 0, 1])


def test_decimals_are_numbers():
    assert_array_equal(design_of([Decimal("1.5"), Decimal(2)]).x[:, 0], [1.5, 2])


def test_small_integers_do_not_overflow():
    data = pd.DataFrame({"y": [1, 2], "a": [100, 3], "b": [100, 5]}, dtype="int8")
    assert_array_equal(build_design("y ~ I(a * b) + a:b", data).x, [[10000] * 2, [15] * 2])


@pytest.mark.parametrize(
    ("column", "right", "message"),
    [
        ([1, np.inf, 2], "v", "'v' is infinite in row 1"),
        ([1, np.inf, 2], "I(v > 1)", "'v' is infinite in row 1"),
        ([1, np.inf, 2], "C(v)", "'v' is infinite in row 1"),
        ([1, 2, 0], "log(v)", "log(v) is infinite in row 2"),
        ([1, 2, 0], "scale(log(v))", "scale(log(v)) is infinite in row 2"),
        ([1, -2, 3], "I(sqrt(v) > 1)", "is undefined in row 1"),
        ([1, 1e200, 3], "v:abs(v)", "v:abs(v) is infinite in row 1"),
        (["1.5", "2", "n/a", "4"], "v", "has 'n/a' (first in row 2)"),
        (["1.5", "2", "n/a", "4"], ".", "C(v)"),
        ([1.5, 2, "?", 4], "v", "mostly numbers"),
        (["?"] * 40 + [str(i) for i in range(30)], "v", "has '?'"),
        (["1,5", "2,5", "2,5"], "v", "decimal="),
        (["a", "b", "a"], "log(v)", "must hold numbers"),
        (["a", "b", "a"], "I(v == 'c')", "never holds"),
        (["a", "b", "a"], "C(v, ref='c')", "no level 'c'"),
        (["a", "b", "a"], "C(v, levels='a')", "must include 'b'"),
        (["a", "a", "a"], "v", "only one level, 'a'"),
        ([1, 2, 1], "poly(v, 2)", "more than 2 different values"),
        (pd.date_range("2020-01-01", periods=3), "v", "dates"),
        (pd.period_range("2020-01", periods=3, freq="M"), "v", "dates"),
        (pd.to_timedelta([1, 2, 3], "D"), "log(v)", "dates"),
        ([datetime.date(2020, 1, day) for day in (1, 2, 2)], ".", "dates"),
        (["2020-01-01", "2020-01-02", "2020-01-02"], "v", "dates"),
        ([1j, 2j], "v", "complex"),
        ([[1], [2]], "v", "single values"),
    ],
)
def test_refused_columns(column, right, message):
    with pytest.raises(DataError, match=re.escape(message)):
        design_of(column, right)


def test_the_response_is_checked_too():
    with pytest.raises(DataError, match="infinite"):
        build_design("y ~ 1", {"y": [1, np.inf]})
    with pytest.raises(DataError, match="'oops'"):
        build_design("y ~ 1", {"y": ["1.2", "3", "oops"]})


@pytest.mark.parametrize(
    "form",
    [
        *("{:.0f} kg", "{:.1f}kg", "({:.2f})", "{:.2f}-", "${:,.0f}", "-R$ {:.2f}", "USD {:.2f}"),
        *("{:.0f}%", "{:.1f} %", "{:.0f} €", "<{:.0f}", "{:.0f} years old", "{:.0f} m2", "{:.1f}k"),
    ],
)
@pytest.mark.parametrize(("distinct", "repeats"), [(25, 8), (8, 1)])
def test_measurements_held_as_text_never_become_a_factor(form, distinct, repeats):
    column = [form.format(990 + 7.25 * i) for i in range(distinct)] * repeats
    for right in ("v", "."):
        with pytest.raises(DataError, match=r"'v' holds numbers .*such as '.*\d.*C\(v\)"):
            design_of(column, right)
    assert len(design_of(column, "C(v)").columns) == distinct - 1


def test_measurements_among_other_text_are_refused():
    losses = [f"({i}.25)" if i % 3 else f"{i}.5" for i in range(30)]
    with pytest.raises(DataError, match=r"such as '\(1\.25\)'.* 30 levels"):
        design_of(losses)
    with pytest.raises(DataError, match="such as '0 kg'"):
        design_of(["unknown"] * 60 + [f"{i} {'kg' if i < 20 else 'g'}" for i in range(30)])
    with pytest.raises(DataError, match="dates"):
        design_of(["never"] + [f"2024-01-{day}" for day in range(1, 29)])


@pytest.mark.parametrize(
    "labels",
    [
        ["1st class", "2nd class", "3rd class"],
        ["inf", "sup", "inf"],
        [f"{i}th district" for i in range(4, 40)],
        [f"{i}-{i + 1} years" for i in range(0, 60, 2)],
        [f"{i}{seat}" for i in range(15) for seat in "AB"],
        [f"A{i}" for i in range(30)],
        [f"{year} Q{quarter}" for year in range(2015, 2024) for quarter in range(1, 5)],
        [f"{i} {street} Street" for i, street in enumerate("GHIJKLMNOPQRSTUVWXYZghijkl")],
    ],
)
def test_labels_with_digits_are_a_factor(labels):
    design = design_of(labels * 3)
    assert len(design.columns) == len(set(labels)) - 1
    assert design.notes == ()


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_few_quantities_are_a_factor_with_a_note(repeats):
    design = design_of(["1 room", "2 rooms", "3+ rooms"] * repeats)
    assert design.columns == ("v[2 rooms]", "v[3+ rooms]")
    assert "levels of a factor: 'v'" in design.notes[0]


def test_c_settles_a_stray_word():
    assert design_of(["0", "1", "2+", "1"], "C(v)").columns == ("C(v)[1]", "C(v)[2+]")


def test_repeated_digits_as_text_are_a_factor_with_a_note():
    design = design_of(["1", "2", "2", "1"])
    assert design.columns == ("v[2]",)
    assert "'v'" in design.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("name", [f"p{i}" for i in range(60)]),
        ("X", range(1, 61)),
        ("customer_id", range(9000, 8880, -2)),
        ("PatientID", np.arange(500.0, 560)),
    ],
)
def test_identifiers_under_dot_are_refused_unless_named(frame, name, values):
    data = frame[["y", "x"]].assign(**{name: values})
    with pytest.raises(DataError, match=f"'{name}' looks like an identifier"):
        build_design("y ~ .", data)
    assert build_design(f"y ~ . - {name}", data).columns == ("x",)
    assert build_design(f"y ~ . + {name}", data).terms[1].name == name


def test_honest_predictors_are_not_identifiers(frame):
    data = frame[["y"]].assign(year=range(1960, 2020), paid=range(0, 120, 2), site_id=[1, 2] * 30)
    assert build_design("y ~ .", data).columns == ("year", "paid", "site_id")
    assert build_design("y ~ .", data[:10].assign(x=range(1, 11))).columns[-1] == "x"
    assert design_of(range(1, 201), ".").columns == ("v",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((3, 2)), "or a dict of columns"),
        ("credit.csv", "read_table"),
        ({"y": [1, 2], "x": [1]}, "equal length"),
        ({}, "empty"),
        ({"y": [], "x": []}, "empty"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "more than one column named 'x'"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", 1, "1"]), "more than one column named '1'"),
    ],
)
def test_refused_data(data, message):
    with pytest.raises(DataError, match=message):
        build_design("y ~ .", data)


def test_constant_columns_are_kept_and_named(frame):
    design = build_design("y ~ x + k + scale(k)", frame.assign(k=0.1))
    assert_array_equal(design.x[:, 1:], [[0.1, 0]] * 60)
    assert "'k', 'scale(k)'" in design.notes[0]
    assert build_design("y ~ a * b + x", frame).notes == ()


@pytest.mark.parametrize(("a", "b"), [("w", "q"), ("u", "p")])
def test_empty_cells_are_named_even_at_the_reference(frame, a, b):
    design = build_design("y ~ a * b", frame[(frame.a != a) | (frame.b != b)])
    assert len(design.columns) == 5
    assert f"'a[{a}]:b[{b}]'" in design.notes[0]
