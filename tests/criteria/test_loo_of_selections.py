"""A selection's draws are a mixture, whose rare models can both hide a tail and feign one."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bvs_stan as bvs
from bvs_stan.posterior import arviz

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")


def table(family, rows=150):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    eta = data.a + data.b
    if family == "binomial":
        return data.assign(y=rng.binomial(1, expit(eta)))
    return data.assign(y=rng.poisson(np.exp(eta / 2)) if family == "poisson" else rng.normal(eta))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("algorithm", ["auto", pytest.param("gibbs", marks=pytest.mark.slow)])
def test_a_row_that_alone_keeps_a_term_out_is_unreliable(family, algorithm):
    data = table(family)
    options = {"family": family, "algorithm": algorithm, "seed": 1}
    clean = bvs.select("y ~ .", data, **options)
    assert clean.inclusion().pip["b"] > 0.95 and not bvs.loo(clean).problems
    data.loc[0, ["b", "y"]] = 9999, 0
    fit = bvs.select("y ~ .", data, **options)
    result = bvs.loo(fit)
    assert fit.inclusion().pip["b"] < 0.5
    assert result.unreliable.tolist() == [0] and result.pareto_k[0] > 0.7


def test_a_rare_models_few_draws_raise_no_alarm():
    rng = np.random.default_rng(0)
    data = table("gaussian", 5000).assign(c=rng.lognormal(size=5000), d=rng.lognormal(size=5000))
    far, highest = pd.concat([data.nlargest(20, name) for name in "cd"]), 0
    for slab in (2, 5, 10, 20):
        fit = bvs.select("y ~ .", data, slab=slab, seed=1)
        highest = max(highest, *(arviz.psis(row, 1)[1] for row in fit.log_lik(far).to_numpy().T))
        assert not bvs.loo(fit).problems
    assert highest > 0.7
