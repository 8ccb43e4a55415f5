"""Formulas that mean something else in R, and so get a note or are refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from one_design import build_design

from bvs_stan.errors import FormulaError


@pytest.mark.parametrize("flag", ["f", "I(z>0)"])
@pytest.mark.parametrize(
    "right", ["0 + F", "F/x", "F:x", "F:a", "a/F", "F*x", "F*a", "0 + a + F", "x + F:x", "F + x"]
)
def test_a_note_says_when_a_boolean_has_fewer_columns_than_a_factor(frame, flag, right):
    frame["f"] = frame["z"] > 0
    design = build_design("y ~ " + right.replace("F", flag), frame)
    factor = build_design("y ~ " + right.replace("F", "C(f)"), frame)
    noted = any("one 0/1 column" in note for note in design.notes)
    assert noted == (len(design.columns) < len(factor.columns))


def test_dummies_without_an_intercept_are_one_column_each(frame):
    design = build_design("y ~ 0 + f + g", frame.assign(f=frame["z"] > 0, g=frame["z"] <= 0))
    assert design.columns == ("f", "g") and not design.notes


def test_relevel_refuses_a_number_that_r_would_read_as_another_level(frame):
    frame["k"] = np.tile([2, 3, 4], 20)
    with pytest.raises(FormulaError, match=r"ambiguous.*ref='4'"):
        build_design("y ~ relevel(factor(k), ref=3)", frame)
    for clear in ("relevel(factor(k), '3')", "C(k, ref=3)", "relevel(factor(k - 1), 2)"):
        assert_array_equal(build_design(f"y ~ {clear}", frame).x[:3], [[1, 0], [0, 0], [0, 1]])
