"""Predictions and effects whose mean a few huge draws would make."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataWarning
from bvs_stan.posterior.long_tails import tamed

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")
QUICK = {"seed": 1, "cores": 1}


def capped_mean(draws):
    cap = draws.abs().max()
    for _ in range(2000):
        cap = 100 * draws.clip(-cap, cap).abs()[draws != 0].mean()
    return draws.clip(-cap, cap).mean()


def test_a_new_group_beside_three_unlike_ones_has_its_draws_capped():
    rng, g = np.random.default_rng(0), np.arange(90) % 3
    data = pd.DataFrame({"y": rng.poisson(np.array([1, 20, 400])[g]), "g": g})
    fit, new = bvs.stan_glm("y ~ 1 + (1 | g)", data, family="poisson", **QUICK), {"g": [1, 9]}
    draws = fit.posterior_epred(new)
    assert draws[1].mean() > draws[1].quantile(0.9)
    with pytest.warns(DataWarning, match="of row 1, so they were capped"):
        alone = fit.predict(new)
    with pytest.warns(DataWarning, match="of row 1, so they were capped"):
        beside = fit.predict(new, interval=0.9)["mean"]
    for found in (alone, beside):
        assert found.to_numpy() == pytest.approx([draws[0].mean(), capped_mean(draws[1])])


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_skewed_draws_of_a_level_without_events_keep_their_mean(family):
    data = pd.DataFrame({"y": np.r_[np.zeros(100), np.arange(100) % 2], "g": np.arange(200) // 100})
    wide = dict.fromkeys(["prior", "prior_intercept"], bvs.normal(0, 300))
    with pytest.warns(DataWarning, match="Separation"):
        fit = bvs.stan_glm("y ~ g", data, family=family, **wide, **QUICK)
    draws = fit.posterior_epred({"g": 0})[0]
    assert capped_mean(draws) < 0.8 * draws.mean()
    assert fit.predict({"g": 0}).item() == pytest.approx(draws.mean())


def test_an_effect_far_beyond_a_levels_rows_is_capped_and_says_why():
    rng, g = np.random.default_rng(0), np.arange(120) % 2
    x = rng.uniform(size=120) * np.where(g, 1, 40)
    data = pd.DataFrame({"y": rng.poisson(3, 120), "x": x, "g": np.where(g, "b", "a")})
    fit = bvs.stan_glm("y ~ x * g", data, family="poisson", **QUICK)
    with pytest.warns(DataWarning, match=r"'g\[b\]', so they were capped"):
        effects = fit.effects("g")
    with pytest.warns(DataWarning, match="far outside"):
        b, a = (fit.posterior_epred(data.assign(g=level)).mean(axis=1) for level in "ba")
    assert effects["mean"].item() == pytest.approx(capped_mean(b - a))
    assert "far outside the fitted range" in " ".join(str(effects).split())
    assert "Note" not in str(fit.effects("g", new=data.query("x < 1")))


def test_a_rarely_included_term_keeps_its_mean():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(size=300), "x": rng.normal(size=300)})
    fit = bvs.select("y ~ x", data, inclusion=0.1, **QUICK)
    slopes = fit.draws()["x"]
    assert 0 < (slopes != 0).mean() < 0.02
    assert fit.effects()["mean"].item() == pytest.approx(slopes.mean())


@pytest.mark.slow
def test_many_groups_that_differ_widely_leave_a_new_one_its_mean():
    rng, g = np.random.default_rng(0), np.arange(1500) % 300
    data = pd.DataFrame({"y": rng.poisson(np.exp(rng.normal(0, 1.9, 300))[g]), "g": g})
    fit = bvs.stan_glm("y ~ 1 + (1 | g)", data, family="poisson", **QUICK)
    draws = fit.draws()
    exact = np.exp(draws["(Intercept)"] + draws["sd(1 | g)"] ** 2 / 2).mean()
    assert fit.predict({"g": range(300, 312)}).to_numpy() == pytest.approx(exact, rel=0.2)


@pytest.mark.parametrize("huge", [1e30, np.inf])
def test_one_huge_draw_among_a_few_is_capped(huge):
    draws, capped = tamed(np.r_[np.ones(80), huge, np.zeros(4000)][None])
    assert capped.all() and draws.max() < 100
