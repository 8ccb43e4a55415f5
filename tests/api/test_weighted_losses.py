"""The guards against losing rows to missing values count a weighted row's copies."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning


def tallied(lost):
    """400 non-events and 100 events, and rows without x that have these responses and weights."""
    kept = pd.DataFrame({"x": np.arange(10.0), "y": np.arange(10) % 2, "k": [80, 20] * 5})
    return pd.concat([kept, pd.DataFrame(lost, columns=["y", "k"])], ignore_index=True)


@pytest.mark.parametrize("formula", ["y ~ x", "cbind(y, 1 - y) ~ x"])
def test_one_heavy_row_can_be_too_much_of_a_class(formula):
    with pytest.warns(DataWarning), pytest.raises(DataError, match="30 of the 130 events"):
        bvs.mle(formula, tallied([(1, 30)]), weights="k")


def test_one_heavy_row_can_be_too_much_of_the_data():
    with pytest.raises(DataError, match="over 10% by weight"):
        bvs.mle("y ~ x", tallied([(0, 60)]), weights="k")


def test_several_light_rows_are_dropped():
    with pytest.warns(DataWarning, match="Dropped 3 of 13 rows"):
        bvs.mle("y ~ x", tallied([(1, 1)] * 3), weights="k")
