"""Student t errors where three terms loosely explain far rows that a smaller model leaves out."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError, SamplingWarning

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::bvs_stan.errors.SamplingWarning"),
]
# How far those rows lie if the loose fit wins, if the two tie, and if the close fit wins.
WIDE, TIE, NARROW = 20, 23, 25
FORMULA = "y ~ a + b + c + d + e + f + h + i"
WAYS = [(FORMULA, {"algorithm": "gibbs"}), (FORMULA + " + (1 | g)", {})]


def table(gap, slope=0, rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 8)), columns=list("abcdefhi"))
    score = frame.a + frame.b + frame.c
    far = gap * (score > score.quantile(0.7)) * rng.normal(1, 0.2, rows)
    y = far + slope * (frame.d - frame.e) + rng.normal(size=rows)
    return frame.assign(y=y, g=np.arange(rows) % 8)


def select(formula, frame, **options):
    return bvs.select(formula, frame, family="student_t", seed=1, **options)


def narrow_share(fit):
    return (fit.draws()["sigma"] < 2).mean()


@pytest.mark.parametrize(("formula", "options"), WAYS)
@pytest.mark.parametrize(("gap", "narrow"), [(WIDE, 0), (NARROW, 1)])
def test_the_basin_that_enumeration_favours_is_reported(formula, options, gap, narrow):
    weighed, found = select(FORMULA, table(gap)), select(formula, table(gap), **options)
    assert weighed.posterior.selection.method == "importance"
    assert narrow_share(weighed) == pytest.approx(narrow, abs=0.005)
    assert narrow_share(found) == pytest.approx(narrow, abs=0.005)
    assert found.posterior.selection.pip == pytest.approx(
        weighed.posterior.selection.pip, abs=0.015
    )


@pytest.mark.parametrize(("formula", "options"), [(FORMULA, {}), *WAYS])
@pytest.mark.parametrize("slope", [3, 6])
def test_the_close_fit_may_need_terms_of_its_own(formula, options, slope):
    """With those terms alone, it has e^10 times the evidence of a fit to every row."""
    frame = table(27, slope)
    close = bvs.stan_glm("y ~ d + e", frame, family="student_t", seed=1)
    loose = bvs.stan_glm("y ~ a + b + c + d + e", frame, seed=1)
    assert bvs.bridge_sampler(close).log_ml > bvs.bridge_sampler(loose).log_ml + 10
    found = select(formula, frame, **options).draws()[["sigma", "d", "e"]].mean()
    assert found.to_numpy() == pytest.approx(close.draws()[found.index].mean().to_numpy(), rel=0.04)


@pytest.mark.parametrize(("formula", "options"), WAYS)
def test_a_tie_between_basins_is_reported(formula, options):
    assert 0.2 < narrow_share(select(FORMULA, table(TIE))) < 0.8
    with pytest.warns(SamplingWarning, match="different rows for the outliers"):
        select(formula, table(TIE), **options)


def test_a_rounded_copy_of_the_response_beside_dependent_columns_is_refused():
    frame = table(0).assign(y=lambda own: own.a.astype("float32"), d=lambda own: own.b + own.c)
    with pytest.raises(DataError, match="all but exactly"):
        select(FORMULA, frame)
