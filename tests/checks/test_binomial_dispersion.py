"""Events among trials that vary more than a binomial allows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bvs_stan as bvs
from bvs_stan.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")


def litters(spread, seed=0, most=60, level=0):
    rng = np.random.default_rng(seed)
    x, n = rng.normal(size=80), rng.integers(most, size=80)
    y = rng.binomial(n, expit(level + x + spread * rng.normal(size=80)))
    return pd.DataFrame({"y": y, "n": n, "x": x, "row": range(80)})


def test_the_ratio_is_pearsons():
    data = litters(1).query("n > 0")
    with pytest.warns(DataWarning, match="times a binomial model's") as caught:
        chance = bvs.mle("y ~ x", data, trials="n").predict(data)
    pearson = ((data.y - data.n * chance) ** 2 / (data.n * chance * (1 - chance))).sum()
    assert f" {pearson / (len(data) - 2):.1f} times" in str(caught[0].message)


@pytest.mark.parametrize("call", [bvs.stan_glm, bvs.select])
def test_a_fit_warns_and_the_advice_cures_it(call):
    with pytest.warns(DataWarning, match=r"overdispersed.*\(1 \| row\)"):
        call("y ~ x", litters(1), trials="n", seed=1)
    cured = call("y ~ x + (1 | row)", litters(1), trials="n", seed=1)
    assert cured.draws()["sd(1 | row)"].mean() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("most", "level"), [(3, 0), (60, 0), (60, -4), (10**6, 3)])
def test_binomial_counts_are_not_called_overdispersed(most, level):
    for seed in range(20):
        assert not bvs.mle("y ~ x", litters(0, seed, most, level), trials="n").notes
