"""Parts of a design, and saving it."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from one_design import build_design

from bvs_stan.errors import DataWarning, StorageError
from bvs_stan.formula import Term, restore_design

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rich(frame):
    data = frame.assign(m=5, o=frame.z / 3)
    data.iloc[:9, 1], data.iloc[4, 3], data.iloc[7, 0] = np.nan, None, np.nan
    formula = "log(y) ~ a * scale(x) + poly(z, 2) + bs(x, 4) + C(b, ref='q')"
    with pytest.warns(DataWarning):
        return build_design(formula, data, trials="m", offset="o", missing="indicator")


def test_the_design_is_cut_off_from_the_users_frame(frame):
    design, before = build_design("y ~ x", frame, offset="z"), frame.copy()
    frame.iloc[:, :3] = 0.0
    pd.testing.assert_frame_equal(design.data, before[["y", "x", "z"]])
    assert_array_equal(np.c_[design.response, design.x, design.offset], before[["y", "x", "z"]])


def test_arrays_stay_read_only(rich):
    for design in (
        rich,
        rich.take([1]),
        rich.keep_columns([1]),
        pickle.loads(pickle.dumps(rich, 4)),
    ):
        assert not design.x.flags.writeable


def test_take_keeps_the_coding(rich):
    part = rich.take([30, 8, 8])
    assert_array_equal(part.x, rich.x[[30, 8, 8]])
    assert_array_equal(part.positions, [31, 9, 9])
    assert_array_equal(part.offset, part.data.o)
    assert list(part.response.index) == ["r31", "r9", "r9"]
    with pytest.warns(DataWarning, match="far outside the fitted range"):
        assert_array_equal(part.encode(rich.data).x, rich.x)


def test_one_case_may_be_single_values_or_a_row(frame):
    design = build_design("y ~ a * x", frame)
    row = design.encode(frame.iloc[4])
    assert_array_equal(row.x, design.x[[4]])
    assert list(row.index) == ["r4"]
    assert_array_equal(design.encode({"x": 2.5, "a": "v"}).x, [[1, 0, 2.5, 2.5, 0]])
    assert_array_equal(design.encode(pd.Series({"a": "w", "x": 2})).x, [[0, 1, 2, 0, 2]])
    with pytest.warns(DataWarning, match="1 in 'x'"):
        assert not design.encode({"x": None, "a": "v"}).complete.any()


def test_a_series_named_as_the_predictor_is_its_column(frame):
    design = build_design("y ~ log(x)", frame)
    assert_array_equal(design.encode(frame["x"]).x, design.x)


def test_a_submodel_is_a_slice_and_needs_only_its_own_columns(frame):
    full = build_design("y ~ z + a * x", frame)
    small = full.keep_columns([3, 4, 5])
    assert small.formula == "y ~ x + a:x"
    assert small.terms == (Term("x", (0,), ()), Term("a:x", (1, 2), (0,)))
    assert_array_equal(small.x, full.x[:, 3:])
    assert_array_equal(small.encode(frame[["a", "x"]]).x, small.x)
    assert full.keep_columns([4, 5]).columns == ("a[v]:x", "a[w]:x")
    assert full.keep_columns([0, 2]).formula == "y ~ z + a[w]"
    assert full.keep_columns([]).formula == "y ~ 1"
    assert full.keep_columns([]).encode(frame[[]]).x.shape == (60, 0)


@pytest.mark.parametrize(
    "part",
    [
        lambda d: d,
        lambda d: d.keep_columns([1, 4, 13]),
        lambda d: d.keep_columns([]),
        lambda d: d.take([20, 2]),
    ],
)
def test_a_recipe_restores_an_equal_design(rich, part):
    design = part(rich)
    recipe = json.loads(json.dumps(design.recipe(), allow_nan=False))
    restored = restore_design(recipe, design.data, design.positions)
    for name in ("x", "trials", "offset", "positions"):
        assert_array_equal(getattr(restored, name), getattr(design, name))
    for name in ("formula", "columns", "terms", "intercept", "missing", "notes"):
        assert getattr(restored, name) == getattr(design, name)
    pd.testing.assert_series_equal(restored.response, design.response)
    assert (restored.dropped.count, restored.dropped.by_column) == (1, {"y": 1})
    assert restored.recipe() == recipe


VERSION_1 = {
    "version": 1,
    "formula": "y ~ scale(x) * g",
    "missing": "indicator",
    "dropped": {"count": 0, "by_column": {}},
    "response": {"column": "y"},
    "variables": [
        {"expression": "scale(x)", "state": [[1.0, 2.0]], "fill": [0.0]},
        {"column": "g", "levels": ["a", "b"]},
        {"column": "x", "indicator": True},
    ],
    "cells": [[[0, 0]], [[1, 1]], [[2, 0]], [[0, 0], [1, 1]]],
    "owners": [[0], [1], [2], [0, 1]],
    "intercept": True,
    "trials": None,
    "offset": None,
    "filled": ["x"],
}
SAVED_DATA = pd.DataFrame({"y": [1, 2, 3], "x": [5, np.nan, -1], "g": ["b", "b", "a"]})


def test_the_first_version_of_the_recipe_still_opens():
    design = restore_design(VERSION_1, SAVED_DATA, [0, 1, 2])
    assert design.columns == ("scale(x)", "g[b]", "missing(x)", "scale(x):g[b]")
    assert_array_equal(design.x, [[2, 1, 0, 2], [0, 1, 1, 0], [-1, 0, 0, 0]])


@pytest.mark.parametrize("expression", ["eval('1')", "I(x * 9**9**9)", "poly(x, 1e9)", "q", ""])
def test_a_recipe_passes_the_formula_guard(expression):
    recipe = copy.deepcopy(VERSION_1)
    recipe["variables"][0]["expression"] = expression
    with pytest.raises(StorageError):
        restore_design(recipe, SAVED_DATA, [0, 1, 2])


def test_a_later_recipe_asks_for_an_upgrade():
    with pytest.raises(StorageError, match="upgrade"):
        restore_design(VERSION_1 | {"version": 2}, SAVED_DATA, [0, 1, 2])


def damaged(value):
    """Copies of a JSON value, each with one part replaced."""
    yield from (None, -1, 10**30, 0.0, "x", [], {}, [[]])
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in damaged(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


def test_a_damaged_recipe_is_refused_or_gives_a_sound_design():
    refused = 0
    for recipe in damaged(VERSION_1):
        try:
            design = restore_design(recipe, SAVED_DATA, [0, 1, 2])
        except StorageError:
            refused += 1
        else:
            assert np.isfinite(design.x).all()
            assert isinstance(design.notes, tuple)
    assert refused > 400
