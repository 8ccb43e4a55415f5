"""Under Student's t, a response that is a sum of predictors in most rows has no posterior."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError

T = {"family": "student_t"}
REFUSAL = "exactly in most rows"


def totals(exact, rows=100):
    """A total of two measurements, which is off by an error in all but the first `exact` rows."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(30, 3, (rows, 3)).round(2), columns=[*"abc"])
    error = (np.arange(rows) >= exact) * rng.normal(size=rows)
    return data.assign(y=(data.a + data.b + error).round(2), g=np.arange(rows) % 8)


@pytest.mark.parametrize("exact", [100, 65])
@pytest.mark.parametrize(
    ("call", "formula", "options"),
    [
        (bvs.stan_glm, "y ~ a + b + c", {}),
        (bvs.stan_glm, "y ~ a + b + c", {"prior": bvs.horseshoe()}),
        (bvs.stan_glm, "y ~ a + b + c + (1 | g)", {}),
        (bvs.select, "y ~ a + b + c", {}),
        (bvs.mle, "y ~ a + b + c", {}),
    ],
)
def test_every_call_refuses_it(call, formula, options, exact):
    with pytest.raises(DataError, match=REFUSAL):
        call(formula, totals(exact), **T, **options)


def test_errors_that_mislead_least_squares_do_not_hide_the_exact_rows():
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(size=40))
    data = pd.DataFrame({"x": x, "y": x + (np.arange(40) >= 30) * (1 + rng.random(40))})
    with pytest.raises(DataError, match=REFUSAL):
        bvs.stan_glm("y ~ x", data, **T)


@pytest.mark.parametrize(
    ("exact", "options"),
    [(45, {}), (65, {"prior_nu": 4}), (100, {"prior_aux": bvs.inv_gamma(2, 0.01)})],
)
def test_a_posterior_that_exists_is_sampled(exact, options):
    fit = bvs.stan_glm("y ~ a + b + c", totals(exact), seed=1, **T, **options)
    assert not fit.problems
    np.testing.assert_allclose(fit.draws()[[*"abc"]].mean(), [1, 1, 0], atol=0.03)


def test_exact_rows_among_the_central_ones_alone_are_no_obstacle():
    x = np.linspace(-1, 1, 101)
    data = pd.DataFrame({"x": x, "y": x + (abs(x) > 0.4) * np.cos(np.arange(101) * 2.4)})
    fit = bvs.stan_glm("y ~ x", data, seed=1, **T)
    assert not fit.problems and fit.draws()["x"].mean() == pytest.approx(1, abs=0.2)
