"""Under the default prior, the fits of Gelman, Hill and Vehtari, Regression and Other Stories."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs


def textbook(name, **options):
    if not (folder := os.environ.get("BVS_STAN_TEST_DATA")):
        pytest.skip(f"{name} is not shipped: set BVS_STAN_TEST_DATA to its folder")
    separator = "," if name.endswith(".csv") else r"\s+"
    return pd.read_csv(Path(folder, "textbook", name), sep=separator, **options)


def assert_as_printed(fit, printed):
    """Each median is within 0.2 posterior SDs of the book's, plus its rounding."""
    draws, values = fit.draws(), printed.split()
    rounding = [0.5 * 10 ** -len(value.partition(".")[2]) for value in values]
    gaps = (draws.median() - np.array(values, float)).abs()
    assert (gaps <= 0.2 * draws.std() + rounding).all(), gaps / draws.std()


def test_elections():
    assert_as_printed(bvs.stan_glm("vote ~ growth", textbook("hibbs.dat"), seed=1), "46.3 3.1 3.9")


def test_children():
    fit = bvs.stan_glm("kid_score ~ mom_hs + mom_iq", textbook("kidiq.csv"), seed=1)
    assert_as_printed(fit, "25.6 5.9 0.6 18.1")
    assert bvs.loo(fit).elpd == pytest.approx(-1876.1, abs=0.5)


def test_earnings():
    data = textbook("earnings.csv").query("earn > 0")
    fit = bvs.stan_glm("log(earn) ~ log(height) + male", data, seed=1)
    assert_as_printed(fit, "2.83 1.60 0.37 0.87")


def test_golf():
    fit = bvs.stan_glm("y ~ x", textbook("golf.txt", skiprows=2), trials="n", seed=1)
    assert_as_printed(fit, "2.231 -0.2557")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_mesquite():
    sizes = ["diam1", "diam2", "canopy_height", "total_height", "density"]
    formula = "log(weight) ~ group + " + " + ".join(f"log({size})" for size in sizes)
    fit = bvs.stan_glm(formula, textbook("mesquite.dat"), seed=1)
    assert bvs.loo(fit, refit=True).elpd == pytest.approx(-19.3, abs=0.6)
