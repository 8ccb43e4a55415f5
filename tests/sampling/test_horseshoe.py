"""The regularised horseshoe against SciPy and against draws from its prior."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import shrinkage_truth as shared
from scipy import special, stats
from truth import regression

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, PriorError

each_family = pytest.mark.parametrize("family", ["gaussian", "binomial"])


def fixed_scales(data, gaussian, expected, slopes, autoscale=True):
    """The scale of tau's prior at a sigma of 1, and the prior of the slab's square."""
    trials = data["m"].sum() if "m" in data else len(data)
    rate = data.y.sum() / trials
    error = 1 / np.sqrt(trials * (1 if gaussian else rate * (1 - rate)))
    slab = 2.5 * ((data.y - data.get("o", 0)).std() if gaussian and autoscale else 1)
    return expected / (slopes - expected) * error, stats.invgamma(2, scale=2 * slab**2)


def slope_sd(tau, local, slab):
    return tau * np.sqrt(slab**2 * local**2 / (slab**2 + tau**2 * local**2))


@pytest.mark.slow
@shared.each_case
def test_density_equals_scipy_and_coordinates_invert_the_program(case, engine, monkeypatch):
    monkeypatch.setenv("STANLI_NO_INTERPRETER", "1")

    def log_prior(data, unit, at):
        tau, local, slab = at["tau"], at["local_scale"], at["slab"]
        gaussian, autoscale = case["family"] == "gaussian", case.get("autoscale", True)
        scale, slab_square = fixed_scales(data, gaussian, 0.7, len(unit), autoscale)
        if case["family"] not in ("gaussian", "binomial"):
            scale = at["prior"].global_scale
            slab_square = stats.invgamma(2, scale=2 * at["prior"].slab_scale ** 2)
        return (
            stats.norm.logpdf(at["beta"], 0, unit * slope_sd(tau, local, slab)).sum()
            + stats.halfcauchy.logpdf(local).sum()
            + stats.halfcauchy.logpdf(tau, scale=scale * at["sigma"].prod())
            + slab_square.logpdf(slab**2)
            + np.log(2 * slab)
        )

    shared.check_density(case, engine, partial(bvs.horseshoe, 0.7), log_prior)


@pytest.mark.slow
@each_family
@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
def test_defaults_match_draws_from_the_prior(family, algorithm):
    def draw_slopes(data, rng, sigma):
        scale, slab_square = fixed_scales(data, family == "gaussian", 1.5, 3)
        tau = scale * sigma * rng.standard_cauchy(sigma.shape)
        slab = np.sqrt(slab_square.kwds["scale"] / rng.gamma(2, size=sigma.shape))
        return rng.normal(0, slope_sd(np.abs(tau), rng.standard_cauchy((len(sigma), 3)), slab))

    shared.check_against_prior_draws(family, bvs.horseshoe(), draw_slopes, algorithm)


@pytest.mark.slow
@shared.each_strength
def test_first_run_is_clean(data):
    shared.check_first_run_is_clean(data, bvs.horseshoe())


def test_a_nearly_noiseless_response_keeps_its_sigma_and_slopes():
    fit = bvs.stan_glm("y ~ .", shared.sparse(400, 4, [3, -2], 1e-5), prior=bvs.horseshoe(), seed=1)
    means = fit.draws().mean()
    assert means["sigma"] == pytest.approx(1e-5, rel=0.12)
    assert means["x0":"x3"].tolist() == pytest.approx([3, -2, 0, 0], abs=2e-6)


@pytest.mark.slow
def test_wide_data_gives_up_its_few_effects():
    data = shared.sparse(40, 60, [3, -2], 0.5)
    with pytest.warns(DataWarning, match="more coefficients than rows"):
        fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), seed=1)
    slopes = fit.draws().filter(like="x").median()
    assert slopes.tolist() == pytest.approx([3, -2] + [0] * 58, abs=0.3)
    assert fit.posterior.extras["local_scale"].shape == (4, 1000, 60)
    assert fit.summary().index[-3:].tolist() == ["tau", "slab", "sigma"]


@pytest.mark.slow
def test_twin_columns_share_their_effect():
    data = shared.sparse(100, 2, [2], 1).assign(twin=lambda table: table.x0)
    with pytest.warns(DataWarning, match="only the prior"):
        fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), seed=1)
    first, second = fit.summary().loc[["x0", "twin"]].itertuples()
    assert abs(first.mean - second.mean) < 4 * (first.mcse + second.mcse)
    assert first.mean + second.mean == pytest.approx(2, abs=0.3)


@pytest.mark.slow
def test_the_higher_of_two_modes_is_found():
    shared.check_the_higher_mode_is_found(bvs.horseshoe())


@pytest.mark.slow
@each_family
def test_units_change_nothing(family):
    shared.check_units_change_nothing(family, bvs.horseshoe())


@pytest.mark.slow
def test_plain_cmdstanpy_reproduces_a_fit(cmdstan, tmp_path):
    shared.check_plain_cmdstanpy(bvs.horseshoe(), tmp_path)


@pytest.mark.parametrize("expected", [0, -1, np.nan, 2, 3])
def test_expected_must_lie_between_none_and_all(expected):
    with pytest.raises(PriorError, match="expected"):
        bvs.stan_glm("y ~ .", regression("gaussian"), prior=bvs.horseshoe(expected))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "algorithm"), [("poisson", "hmc"), ("gaussian", "nuts")])
def test_nearly_equal_columns_share_a_sure_effect_as_their_likelihoods_do(family, algorithm):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    eta = 8 + 0.6 * x[:, 0]
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta, 0.015)
    # Two more copies, one of them reversed and in other units, differ by about a standard error.
    x[:, 1:3] = (x[:, :1] + 0.001 * rng.normal(size=(300, 2))) * [1, -10]
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    options = {"family": family, "prior": bvs.horseshoe(), "algorithm": algorithm, "seed": 1}
    fit = bvs.stan_glm("y ~ .", data, **options)

    heights = [largest_log_likelihood(family, x[:, column], y) for column in range(3)]
    holder = (fit.draws()[["x0", "x1", "x2"]].abs() * [1, 1, 10]).to_numpy().argmax(axis=1)
    assert not fit.problems and fit.posterior.tuning["thin"] == 1
    assert np.bincount(holder) / len(holder) == pytest.approx(special.softmax(heights), abs=0.04)


def largest_log_likelihood(family, x, y):
    """That of one column and an intercept."""
    if family == "gaussian":
        return -len(y) / 2 * np.log(np.var(y - np.polyval(np.polyfit(x, y, 1), x)))
    line = np.polyfit(x, np.log(y), 1)
    for _ in range(10):
        mean = np.exp(np.polyval(line, x))
        line += np.polyfit(x, y / mean - 1, 1, w=np.sqrt(mean))
    return stats.poisson.logpmf(y, np.exp(np.polyval(line, x))).sum()
