import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError, OptionError
from bvs_stan.formula import build_designs, restore_design

AGES = np.arange(18, 70)


def frame(*x):
    x = np.concatenate(x)
    return pd.DataFrame({"x": x, "y": np.sin(np.arange(len(x)))})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x",
        "y ~ .",
        "y ~ poly(x, 2)",
        "x ~ y",
        "y ~ offset(x)",
        "y ~ I(x / 10)",
        "y ~ x + I(x > 3)",
    ],
)
@pytest.mark.parametrize(
    ("values", "code"), [(AGES, -999), (AGES, 9999), (AGES % 5, 99), (AGES * 1000.5, -99)]
)
def test_a_repeated_far_code_is_refused_with_its_cures(formula, values, code):
    with pytest.raises(DataError, match=rf"'x' has {code} in 2 rows.*na={code}.*--na .*I\(x\)"):
        build_designs([formula], frame([code] * 2, values))


@pytest.mark.parametrize(
    "parts",
    [
        ([99, 99], AGES),
        ([-999], AGES),
        ([999, 999], AGES * 10),
        ([-99, -99], (AGES - 44) * 3),
        ([999, 999], [199, 249, 299] * 5),
        ([98, 99, 99], [94, 95, 96] * 5),
    ],
)
def test_ordinary_values_are_not_codes(parts):
    data = frame(*parts)
    assert build_designs(["y ~ x"], data)[0].x[:, 0].tolist() == data["x"].tolist()


def test_a_code_stays_where_the_user_says_so_and_in_a_saved_design():
    data = frame([-999] * 2, AGES)
    assert build_designs(["y ~ I(x)"], data)[0].x[0, 0] == -999
    assert len(build_designs(["y ~ 1"], data)[0].x) == len(data)
    recipe = build_designs(["y ~ x"], data.abs() % 100)[0].recipe()
    assert restore_design(recipe, data, np.arange(len(data))).x[0, 0] == -999


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ . - x + I(x)",
        "y ~ I(x) + I(x^2)",
        "y ~ x + I(x == -999)",
        "y ~ x + I(x %in% c(-999, -998))",
    ],
)
def test_a_formula_that_shows_the_code_is_known_keeps_it(formula):
    data = frame([-999] * 2, AGES)
    assert build_designs([formula], data)[0].x[:, 0].tolist() == data["x"].tolist()


@pytest.mark.slow
def test_comparisons_and_studies_take_polars():
    data = frame(AGES)
    formulas, options = ["y ~ x", "y ~ 1"], {"seed": 1, "cores": 1}
    ours, theirs = (bvs.compare(formulas, data=d, **options) for d in (data, pl.from_pandas(data)))
    assert str(ours) == str(theirs)
    ours, theirs = (
        bvs.study(d, [0, 0.01], replications=3, seed=1, workers=1).summary()
        for d in (data[["x"]], pl.from_pandas(data[["x"]]))
    )
    pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.slow
def test_a_study_takes_its_design_as_it_is():
    design = frame([999] * 2, AGES)[["x"]]
    assert len(bvs.study(design, [0, 0.01], replications=3, seed=1, workers=1).summary().dropna())
    assert not design.attrs


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_polars_and_arrow_tables_go_where_frames_do(convert):
    data = frame(AGES).assign(g=pd.Categorical(["b", "a"] * 26), t=["u", "v", "v", "w"] * 13)
    ours, theirs = (bvs.mle("y ~ x + g + t", one) for one in (data, convert(data)))
    pd.testing.assert_frame_equal(theirs.summary(), ours.summary())
    pd.testing.assert_series_equal(ours.predict(convert(data)), ours.predict(data))
    with pytest.raises(OptionError, match="by name"):
        bvs.compare(["y ~ x", "y ~ g"], convert(data))


def test_the_levels_of_polars_are_sorted_unless_they_are_an_enum():
    data = pl.DataFrame({"y": [1.0, 2, 4, 3], "g": ["z", "m", "z", "m"]})
    for dtype, column in [(pl.Categorical, "g[z]"), (pl.Enum(["z", "m"]), "g[m]")]:
        assert build_designs(["y ~ g"], data.cast({"g": dtype}))[0].columns == (column,)
