"""The horseshoe's Gibbs sampler against NUTS on the Stan program, and where NUTS fails."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from shrinkage_truth import sparse

import bvs_stan as bvs
from bvs_stan.errors import OptionError
from bvs_stan.posterior.diagnostics import mcse

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")


def counts():
    data, rng = sparse(15, 20, [], 1), np.random.default_rng(1)
    data["m"], data["o"] = rng.integers(0, 9, 15), rng.normal(size=15)
    return data.assign(y=rng.binomial(data.m, special.expit(data.o + 1.5 * data.x0)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        ("y ~ .", sparse(15, 20, [2], 1).assign(y=lambda table: table.y + 1e6), {}),
        ("y ~ . - 1", sparse(200, 4, [1, 0.1], 1), {}),
        ("y ~ .", counts(), {"trials": "m", "offset": "o", "prior_intercept": bvs.normal(1, 2)}),
    ],
    ids=["wide", "tall", "counts"],
)
def test_every_parameter_agrees_with_nuts(formula, data, options):
    means, errors = [], []
    for algorithm in ("gibbs", "nuts"):
        fit = bvs.stan_glm(
            formula, data, prior=bvs.horseshoe(), seed=1, algorithm=algorithm, **options
        )
        draws = fit.draws().assign(tau=lambda d: np.log(d.tau), slab=lambda d: np.log(d.slab))
        means.append(draws.mean())
        errors.append(draws.apply(lambda column: mcse(column.to_numpy().reshape(4, -1))))
    assert (abs(means[0] - means[1]) < 4 * np.hypot(*errors)).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_by_default_each_chain_passes_between_twins_among_many_columns():
    data = sparse(25, 320, [5], 0.3).assign(twin=lambda table: -table.x0)
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), seed=1, chains=2, iter=800)
    draws = fit.draws()
    leads = (draws.x0 > -draws.twin).to_numpy(float).reshape(2, -1)
    assert fit.posterior.algorithm == "gibbs"
    assert mcse(leads) < 0.05 and leads.mean() == pytest.approx(0.5, abs=4 * mcse(leads))
    assert (draws.x0 - draws.twin).mean() == pytest.approx(5, abs=0.3)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_the_seed_alone_fixes_the_thinned_draws():
    options = {"prior": bvs.horseshoe(), "algorithm": "gibbs", "iter": 40, "thin": 3, "seed": 1}
    one, two = (bvs.stan_glm("y ~ .", sparse(9, 1, [1], None), cores=c, **options) for c in (1, 2))
    assert one.posterior.shape == (4, 7) and one.draws().equals(two.draws())


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (sparse(20, 30, [3], 1), {"prior_intercept": bvs.flat()}, "normal prior on the intercept"),
        (sparse(500, 3, [1], None), {}, "400 distinct rows"),
        (sparse(20, 30, [3], 1), {"prior_intercept": bvs.normal(0, 1e8)}, "noise is too small"),
    ],
)
def test_what_it_cannot_sample_is_refused(data, options, words):
    with pytest.raises(OptionError, match=words):
        bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), algorithm="gibbs", **options)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_rounding_does_not_steer_the_chains_among_orthogonal_columns():
    """If it chose the sign of a swap, the way back could get another, which biases the draws."""
    table = np.column_stack([np.ones(8), np.random.default_rng(0).normal(size=(8, 7))])
    x = pd.DataFrame(np.linalg.qr(table)[0][:, 1:]).add_prefix("x")
    options = {"prior": bvs.horseshoe(), "algorithm": "gibbs", "iter": 60, "chains": 1, "seed": 1}
    one, two = (
        bvs.stan_glm("y ~ .", (x + shift).assign(y=[0, 1] * 4), **options).draws()[x.columns]
        for shift in (0.3, 0.7)
    )
    np.testing.assert_allclose(one, two, atol=1e-4)
