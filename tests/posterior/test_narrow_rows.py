"""On many rows, LOO and prediction take a few points for all the draws, and lose nothing by it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import bvs_stan as bvs
from bvs_stan.posterior import narrow_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")]

RNG, ROWS = np.random.default_rng(0), 10_050
DATA = pd.DataFrame({"x": 1000 + RNG.lognormal(0, 0.7, ROWS), "o": RNG.normal(0, 0.3, ROWS)})
DATA = DATA.assign(near=DATA.x + RNG.normal(0, 0.01, ROWS), rare=np.arange(ROWS) < 12)
ETA = (DATA.x - 1001).clip(upper=5) / 3 + DATA.o
DATA = DATA.assign(m=RNG.integers(1, 5, ROWS), share=RNG.uniform(0.2, 2, ROWS))
CASES = {
    "counts among trials": (RNG.binomial(DATA.m, expit(ETA)), {"trials": "m"}),
    "probit": (RNG.binomial(1, expit(ETA)), {"link": "probit", "weights": "share"}),
    "gaussian": (1e6 * RNG.normal(ETA), {"weights": "m", "prior": bvs.normal(0, 2e3)}),
    "student_t": (ETA + RNG.standard_t(3, ROWS), {"family": "student_t"}),
    "simply Poisson": (RNG.poisson(np.exp(ETA)), {"family": "negative_binomial"}),
}


@pytest.fixture(scope="module", params=CASES)
def fit(request):
    y, options = CASES[request.param]
    formula = "y ~ x + near + offset(o)" + " + rare" * (request.param == "counts among trials")
    return bvs.stan_glm(formula, DATA.assign(y=y), iter=1000, seed=1, **options)


def test_loo_is_that_of_every_draw(fit, monkeypatch):
    found = bvs.loo(fit)
    monkeypatch.setattr(narrow_rows, "FEWEST_ROWS", np.inf)
    expected = bvs.loo(replace(fit))
    assert (found.pointwise != expected.pointwise).mean() > 0.9
    assert_allclose(found.pointwise, expected.pointwise, rtol=0, atol=1e-3)
    assert_allclose(
        [found.elpd, found.p_loo, found.mcse],
        [expected.elpd, expected.p_loo, expected.mcse],
        rtol=0,
        atol=expected.mcse / 5,
    )
    assert found.mcse == pytest.approx(expected.mcse, rel=0.02)
    assert found.problems == expected.problems


def test_loo_of_a_few_rows_that_hold_most_trials_is_that_of_every_draw():
    data = DATA.assign(y=np.arange(ROWS) // 4 % 2, m=1, g=np.arange(ROWS) % 4)
    data.loc[:15, ["y", "m", "o"]] = 50_000, 100_000, 0
    fit = bvs.stan_glm("y ~ o + C(g)", data, trials="m", iter=1000, seed=1)
    log_lik = stats.binom.logpmf(50_000, 100_000, fit.posterior_epred(data[:16]).T)
    smoothed = array_stats.psislw(log_lik)[0]
    expected = logsumexp(smoothed + log_lik, axis=1) - logsumexp(smoothed, axis=1)
    assert_allclose(bvs.loo(fit).pointwise[:16], expected, rtol=0, atol=3e-4)


def test_predictions_are_those_of_every_draw(fit):
    new = DATA.assign(x=DATA.x.mask(DATA.index == 20), o=DATA.o.mask(DATA.index == 21))
    found, draws = fit.predict(new, interval=0.9), fit.posterior_epred(new[:300])
    assert found[20:22].isna().all(axis=None)
    assert_allclose(fit.predict(new), found["mean"], rtol=1e-9)
    expected = np.column_stack([draws.mean(), draws.quantile([0.05, 0.95]).T])
    errors = (found[:300] - expected).div(draws.std(), axis=0).abs().drop([20, 21])
    # The Monte Carlo error of a mean is over 0.02 SDs.
    assert (errors < [1e-3, 1e-4, 1e-4]).all(axis=None)
