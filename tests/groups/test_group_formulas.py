"""Group terms in formulas: what they mean, and what is refused."""

import numpy as np
import pandas as pd
import pytest

from bvs_stan.errors import DataError, DataWarning, FormulaError, LimitError
from bvs_stan.formula import build_designs, restore_design
from bvs_stan.model.groups import Covariances

FRAME = pd.DataFrame(
    {
        "y": np.arange(12.0) ** 1.5,
        "x": np.linspace(-1, 2, 12),
        "a": list("pqr") * 4,
        "b": [1, 1, 1, 2, 2, 2] * 2,
        "f": list("uuuuvvvvwwww"),
    }
)


def design_of(formula, frame=FRAME, **options):
    return build_designs([formula], frame, **options)[0]


@pytest.mark.parametrize(
    ("right", "columns", "labels"),
    [
        ("(1 | a)", (), ["sd(1 | a)"]),
        ("(x | a) + x", ("x",), ["sd(1 | a)", "sd(x | a)", "cor(1, x | a)"]),
        ("x + (1 + x || a)", ("x",), ["sd(1 | a)", "sd(x | a)"]),
        ("(1 | a) + (0 + x | a)", (), ["sd(1 | a)", "sd(x | a)"]),
        ("(1 | a/b)", (), ["sd(1 | a)", "sd(1 | a:b)"]),
        ("(1 | a:b) + (0 + x | b:a)", (), ["sd(1 | a:b)", "sd(x | a:b)"]),
        ("(1 | a) + (1 | b) + x - 1", ("x",), ["sd(1 | b)", "sd(1 | a)"]),
        (". - f + (1 | a/b)", ("x",), ["sd(1 | a)", "sd(1 | a:b)"]),
        ("I((x > 1) | (x < 0)) + (1 | C(x))", ("I((x > 1) | (x < 0))",), ["sd(1 | x)"]),
    ],
)
def test_the_parameters_that_a_formula_has(right, columns, labels):
    design = design_of(f"y ~ {right}")
    covariances = Covariances(design.coding.groups)
    assert design.columns == columns
    assert covariances.sd_labels + covariances.cor_labels == labels
    assert design.intercept == ("- 1" not in right)


def test_rows_have_their_levels_and_columns():
    design = design_of("y ~ (x + f | a:b)")
    (grouping,), (rows,) = design.coding.groups, design.groups
    assert grouping.labels == ("1", "x", "f[v]", "f[w]")
    assert [grouping.levels[k] for k in rows.level] == [
        *zip(FRAME.a, map(str, FRAME.b), strict=True)
    ]
    expected = np.column_stack([np.ones(12), FRAME.x, FRAME.f == "v", FRAME.f == "w"])
    np.testing.assert_array_equal(rows.x, expected)


def test_new_rows_match_levels_by_label_and_number_the_unseen():
    design = design_of("y ~ (1 | b)")
    (rows,) = design.encode({"b": ["2", "7", "1", "7", "9"]}).groups
    assert rows.level.tolist() == [1, 2, 0, 2, 3]
    assert design.encode({"b": [9.0]}).groups[0].seeds == rows.seeds[1:]


@pytest.mark.parametrize(
    "fitted, new",
    [
        (["01", "02"], [2, 1, 3]),
        ([1, 2], ["2.0", "01", "new"]),
        ([0.0, 1.0], pd.Categorical(["01", "00", "02"])),
        ([False, True], [1, 0, 2]),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), ["2020-01-02", "2020-01-01", "2021-01-01"]),
        ([2**60, 2**60 + 1], [f"0{2**60 + 1}", f"0{2**60}", f"0{2**60 + 2}"]),
        (["1.1", "1.2"], ["1.2", "1.1", "1.10"]),
        (["1", "2"], [" 2", "1 ", " 3"]),
        ([1, 2], [" 2", "1 ", " 3"]),
        (["north", "south"], ["south\N{NO-BREAK SPACE}", " north", "west"]),
        (["01", "02"], [2.0, "01", "new"]),
        (["A", "a"], ["a", "A", "a."]),
    ],
)
def test_a_group_is_recognised_in_a_column_of_another_type(fitted, new):
    design = design_of("y ~ (1 | g)", FRAME.assign(g=list(fitted) * 6))
    frame = pd.DataFrame({"g": new})
    assert design.encode(frame).groups[0].level.tolist() == [1, 0, 2]
    assert frame.equals(pd.DataFrame({"g": new}))


def test_a_number_that_could_be_either_of_two_groups_is_refused():
    design = design_of("y ~ (1 | g)", FRAME.assign(g=["01", "001"] * 6))
    with pytest.raises(DataError, match="could be any of the fitted groups"):
        design.encode({"g": [1]})


@pytest.mark.parametrize(
    "fitted, new",
    [
        (["1", "2"], "2.0"),
        (["01", "02"], "2"),
        (["north", "south"], "North"),
        ([0.1, 0.3], 0.1 + 0.2),
        ([0.1, 0.3], float(np.float32(0.3))),
    ],
)
def test_a_label_that_only_resembles_a_group_is_refused(fitted, new):
    design = design_of("y ~ (1 | C(g))", FRAME.assign(g=fitted * 6))
    with pytest.raises(DataError, match="nearly the fitted group"):
        design.encode({"g": [new]})


def test_labels_with_underscores_are_not_numbers():
    design = design_of("y ~ (1 | g)", FRAME.assign(g=["1_12", "2_3"] * 6))
    assert design.encode({"g": ["11_2", 23, "2_3"]}).groups[0].level.tolist() in (
        [2, 3, 1],
        [3, 2, 1],
    )


def test_groups_spelt_alike_are_noted_and_stay_apart_in_a_fold():
    design = design_of("y ~ (1 | g)", FRAME.assign(g=["a", "A", " a"] * 4))
    assert "'g[ a]', 'g[A]', 'g[a]'" in " ".join(design.notes)
    assert (
        design.take(np.array([0, 3])).encode(design.data).groups[0].level.tolist() == [2, 1, 0] * 4
    )


def test_a_saved_coding_gives_the_same_rows():
    design = design_of("y ~ x + (scale(x) || a) + (0 + f | b)")
    restored = restore_design(design.recipe(), design.data, design.positions)
    assert restored.coding == design.coding
    assert design.keep_terms([]).formula == "y ~ 1 + (scale(x) || a) + (0 + f | b)"


def test_missing_groups_follow_the_rules_for_missing_values():
    frame = FRAME.assign(a=[None, *FRAME.a[1:]])
    with pytest.warns(DataWarning, match="1 in 'a'"):
        assert len(design_of("y ~ (1 | a)", frame).x) == 11
    kept = design_of("y ~ (1 | a)", frame, missing="indicator")
    assert kept.coding.groups[0].levels[kept.groups[0].level[0]] == ("(missing)",)
    with pytest.warns(DataWarning, match="1 in 'a'"):
        assert design_of("y ~ (1 | a)").encode(frame).complete.tolist() == [False] + [True] * 11


@pytest.mark.parametrize(
    ("right", "error", "words"),
    [
        ("(1 | x)", DataError, "looks like a measurement"),
        ("(1 | one)", DataError, "only one level, 'k'"),
        ("(1 | typo)", FormulaError, "no column 'typo'"),
        ("(1 | a) + (x | a)", FormulaError, "the effect '1' twice"),
        ("x * (1 | a)", FormulaError, "is added to the rest"),
        ("x - (1 | a)", FormulaError, "is added to the rest"),
        ("(1 | )", FormulaError, "is not a group term"),
        ("(1 | a | b)", FormulaError, "is not a group term"),
        ("(1 | 1)", FormulaError, "a column to the right"),
        ("(1 | log(b))", FormulaError, "named by a column"),
        ("(y | a)", FormulaError, "also among the predictors"),
        ("(C(x) | a)", LimitError, "12 coefficients vary by a"),
    ],
)
def test_bad_group_terms_are_refused(right, error, words):
    with pytest.raises(error, match=words):
        design_of(f"y ~ {right}", FRAME.assign(one="k"))


def test_the_limit_on_levels():
    frame = pd.DataFrame({"y": np.arange(20_001.0), "g": np.arange(20_001)})
    with pytest.raises(LimitError, match="20,001 effects"):
        design_of("y ~ (1 | g)", frame)
