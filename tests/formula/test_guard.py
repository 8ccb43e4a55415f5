"""Formulas that are refused, and the promise that only our own errors come out."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_design import build_design

from bvs_stan.errors import BvsError, DataError, FormulaError, LimitError, OptionError
from bvs_stan.formula import restore_design


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", "I(x^2)"),
        ("y ~ z + x**2", "I(x^2)"),
        ("y ~ x*x", "I(x^2)"),
        ("y ~ 2*x", "I()"),
        ("y ~ x - z", "I(a - b)"),
        ("y - z ~ x", "I(y - z)"),
        ("y ~ y + x", "also among the predictors"),
        ("log(y) ~ x:y", "also among the predictors"),
        ("y ~ . - zz", "Did you mean 'z'"),
        ("y ~ frame", "no column 'frame'"),
        ("y ~ I(x - x.mean())", "not among the functions"),
        ("y ~ I(x - mean(x))", "not among the functions"),
        ("y ~ eval('1')", "not among the functions"),
        ("y ~ I((x).real)", "malformed"),
        ("y ~ I(1 < x < 2)", "single comparisons"),
        ("y ~ {x}", "unexpected '{'"),
        ("y ~ I(9**9**9)", "no column"),
        ("y ~ (x + z)^9^9", "out of place"),
        ("cbind(y) ~ z", "cbind(successes, failures)"),
        ("y ~ cbind(x, z)", "whole response"),
        ("y ~ offset(log(y))", "both the response and the offset"),
        ("y ~ cut(x)", "needs breaks"),
        ("y ~ cut(x, c(3, 1, 2))", "increasing"),
        ("y ~ cut(x, 3, labels=c(1, 2))", "each of the 3"),
        ("y ~ log(ns(x, 2))", "inside another"),
        ("y ~ x:offset(z)", "only be added"),
        ("y ~ x + 1 | g", "stands in parentheses"),
        ("y ~ loan amount", "backticks"),
        ("y ~ log(poly(x, 2))", "inside another"),
        ("y ~ poly(x, 1e9)", "from 1 to 20"),
        ("y ~ poly(x, z)", "an option must be"),
        ("y ~ scale(x, ddof = 0)", "the form is"),
        ("y ~ 0", "nothing to estimate"),
        ("y ~ x +", "ends in"),
        ("y ~ (x", "never closed"),
        ("y ~ `x", "unclosed"),
        ("~ x", "a response"),
        (None, "must be text"),
    ],
)
def test_refused_formulas_name_the_cure(frame, formula, message):
    with pytest.raises(FormulaError, match=re.escape(message)):
        build_design(formula, frame)


def test_a_tower_of_powers_overflows_at_once(frame):
    with pytest.raises(DataError, match="infinite"):
        build_design("y ~ I(x * 9**9**9)", frame)


def test_options_must_name_columns(frame):
    with pytest.raises(OptionError, match="name of a column"):
        build_design("y ~ x", frame, offset=frame.z)
    with pytest.raises(OptionError, match="Did you mean 'z'"):
        build_design("y ~ x", frame, trials="zz")
    with pytest.raises(OptionError, match="missing must be"):
        build_design("y ~ x", frame, missing="impute")


def test_names_and_levels_are_never_run(tmp_path):
    marker = tmp_path / "ran"
    name = f"x`+open({str(marker)!r}, 'w')+`x"
    design = build_design("y ~ .^2", {"y": [1, 2, 4], name: [1, 3, 2], "g": [name, "z", "z"]})
    restored = restore_design(design.recipe(), design.data, design.positions)
    assert restored.columns == (name, "g[z]", f"{name}:g[z]")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "right"),
    [("(Intercept)", "."), ("a[v]", "."), ("log(x)", ". + log(x)"), ("x:a", ".^2")],
)
def test_colliding_names_are_refused(frame, name, right):
    with pytest.raises(FormulaError, match="two things"):
        build_design(f"y ~ {right}", frame.assign(**{name: frame.z}))


@pytest.mark.parametrize(
    "right",
    [
        ".^2",
        "*".join(f"x{i}" for i in range(1, 40)),
        "(" * 5000 + "x1" + ")" * 5000,
        "I(" + "-" * 5000 + "x1)",
        "x1" + " + x1" * 60_000,
        "C(x1):C(x2):C(x3)",
    ],
    ids=range(6),
)
def test_large_formulas_are_refused(right):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 250))).add_prefix("x")
    with pytest.raises(LimitError):
        build_design(f"x0 ~ {right}", data)


def test_too_many_cells_are_refused():
    rows = np.arange(30_000)
    with pytest.raises(LimitError, match="250,000,000 cells"):
        build_design("y ~ C(g)", {"y": rows, "g": rows // 3})


DATA = pd.DataFrame(
    {
        "y": [0.5, 1, 2, 3, 5, 8, 13, 21],
        "x": [1.5, 2, 4, 3, 9, 7, 6, 5],
        "z": [-1, 0, 1, 2, np.nan, 0, 1, 5],
        "a": ["u", "v", "u", "v", "w", "w", None, "u"],
        "f f": [True, False] * 4,
    }
)
LEAVES = st.sampled_from(
    ["x", "z", "a", "`f f`", "x", "z", "y", "0", "1", "2", "1e999", "'u'", "."]
)
CALLS = [
    "I",
    "log",
    "scale",
    "poly",
    "bs",
    "C",
    "pmax",
    "ifelse",
    "offset",
    "ns",
    "cut",
    "is.na",
    "c",
    "round",
    "",
    "no",
]
OPTIONS = [f", {name} =" for name in ("ref", "df", "knots", "degree", "levels")]
SIGNS = [*"++-**/::^>&|,,~", "**", "==", "%in%", *OPTIONS]
NESTED = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(CALLS), inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS), inner)
    ),
    max_leaves=7,
)
SOUP = st.lists(LEAVES | st.sampled_from([*CALLS, *SIGNS, *"()!`\"'[\\\0"]), max_size=9).map(
    "".join
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning", "error::RuntimeWarning")
@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(
    left=st.just("y") | st.just("log(y)") | NESTED,
    right=NESTED | SOUP | st.text(max_size=8),
    missing=st.sampled_from(["drop", "indicator"]),
)
def test_any_text_gives_a_sound_design_or_our_own_error(left, right, missing):
    try:
        design = build_design(f"{left} ~ {right}", DATA, missing=missing)
    except BvsError:
        return
    assert np.isfinite(design.x).all()
    restored = restore_design(design.recipe(), design.data, design.positions)
    np.testing.assert_array_equal(restored.x, design.x)
    assert restored.notes == design.notes
