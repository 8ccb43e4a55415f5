"""Formulas that must mean what they do in R, or be refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from one_design import build_design

from bvs_stan.design import restore_design
from bvs_stan.errors import FormulaError


@pytest.mark.parametrize("flag", ["f", "I(z>0)"])
@pytest.mark.parametrize(
    "right",
    ["0 + F", "F/x", "F:x", "F:a", "x + F:a", "a/F", "F/a", "F*x", "F*a", "0 + a + F", "x + F:x"],
)
def test_a_boolean_has_the_columns_of_a_factor_of_two_levels(frame, flag, right):
    frame["f"] = frame["z"] > 0
    design = build_design("y ~ " + right.replace("F", flag), frame)
    factor = build_design("y ~ " + right.replace("F", "C(f)"), frame)
    assert_array_equal(design.x, factor.x)
    assert [term.parents for term in design.terms] == [term.parents for term in factor.terms]
    restored = restore_design(design.recipe(), design.data, design.positions)
    assert restored.columns == design.columns
    assert_array_equal(restored.encode(frame[:1]).x, design.x[:1])


def test_a_boolean_keeps_its_bare_label_where_one_column_is_enough(frame):
    frame["f"] = frame["z"] > 0
    assert build_design("y ~ f * x", frame).columns == ("f", "x", "f:x")
    assert build_design("y ~ f / x", frame).columns == ("f", "f[False]:x", "f[True]:x")
    assert build_design("y ~ 0 + I(1 * f)", frame).columns == ("I(1 * f)",)


def test_the_gaps_of_a_boolean_are_marked_once(frame):
    frame["f"] = (frame["z"] > 0).astype("boolean").mask(frame["x"] > 4)
    for right in ("0 + f", "f / x", "0 + f * x"):
        design = build_design(f"y ~ {right}", frame, missing="indicator")
        assert sum(np.array_equal(column, frame["x"] > 4) for column in design.x.T) == 1


def test_a_recipe_with_one_column_for_a_boolean_keeps_it(frame):
    design = build_design("y ~ I(z>0)", frame)
    recipe = design.recipe() | {"formula": "y ~ 0 + I(z>0)", "intercept": False}
    assert restore_design(recipe, design.data, design.positions).columns == ("I(z>0)",)


def test_relevel_refuses_a_number_that_r_would_read_as_another_level(frame):
    frame["k"] = np.tile([2, 3, 4], 20)
    with pytest.raises(FormulaError, match=r"ambiguous.*ref='4'"):
        build_design("y ~ relevel(factor(k), ref=3)", frame)
    for clear in ("relevel(factor(k), '3')", "C(k, ref=3)", "relevel(factor(k - 1), 2)"):
        assert_array_equal(build_design(f"y ~ {clear}", frame).x[:3], [[1, 0], [0, 0], [0, 1]])
