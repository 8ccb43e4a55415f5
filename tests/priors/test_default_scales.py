"""The default scales of the priors that select and shrink."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bvs_stan as bvs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*(Separation|post-selection)")]
RUN = {"seed": 1, "chains": 2, "cores": 1}
CALLS = {
    "select": lambda *model: bvs.select(*model, **RUN),
    "refit": lambda *model: bvs.select(*model, **RUN).refit(),
    "ssvs": lambda *model: bvs.stan_glm(*model, prior=bvs.ssvs(), **RUN),
    "lasso": lambda *model: bvs.stan_glm(*model, prior=bvs.lasso(), **RUN),
    "horseshoe": lambda *model: bvs.stan_glm(*model, prior=bvs.horseshoe(), **RUN),
}


def wild(size=1e4):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=298), [2 * size, 5 * size])
    return pd.DataFrame({"x": x, "u": rng.normal(size=300), "y": rng.binomial(1, expit(1.5 * x))})


@pytest.mark.parametrize("name", CALLS)
def test_wild_values_do_not_hold_a_slope_back(name):
    best = bvs.mle("y ~ x + u", wild()).summary().loc["x"]
    assert abs(CALLS[name]("y ~ x + u", wild()).draws().x.mean() - best.estimate) < best.se


@pytest.mark.parametrize("size", [1e5, 1e7, 1e9])
def test_a_selection_sees_past_values_however_wild(size):
    # The two rows are certain at any likely slope, so their size changes nothing.
    near, far = (bvs.select("y ~ x + u", wild(one), **RUN).inclusion() for one in (1e3, size))
    assert far.log_bf.x == pytest.approx(near.log_bf.x, abs=0.2)
    assert far.pip.x > 0.99


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("terms", ["year * g", "year + I(year^2)", "poly(year, 2, raw=TRUE)"])
def test_the_origin_of_a_year_changes_neither_fit_nor_evidence(name, terms):
    rng = np.random.default_rng(1)
    year, g = rng.integers(-15, 15, 120), rng.choice(list("ab"), 120)
    y = rng.normal(np.where(g == "a", 0.1, -0.1) * year + 0.02 * year**2)
    data = pd.DataFrame({"year": year, "g": g, "y": y})
    near, far = (CALLS[name](f"y ~ {terms}", data.assign(year=year + k)) for k in (0, 2005))
    assert np.abs(near.fitted() - far.fitted()).max() < 0.05
    assert bvs.bayes_factor(near, far).log_bf == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("name", ["select", "ssvs", "lasso", "horseshoe"])
def test_a_rare_level_without_events_gets_a_sensible_interval(name):
    data = pd.DataFrame({"g": np.repeat(["a", "b", "rare"], [4000, 4000, 6])})
    data["y"] = np.random.default_rng(2).random(8006) < data.g.map({"a": 0.1, "b": 0.3, "rare": 0})
    lower, upper = CALLS[name]("y ~ g", data).draws()["g[rare]"].quantile([0.025, 0.975])
    assert -10 < lower < 0 < upper < 3


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.PriorWarning")
def test_written_scales_are_per_sd_of_the_columns_as_they_are():
    data, options = wild(), {"prior_only": True, **RUN}

    def table(prior):
        return bvs.stan_glm("y ~ x + u", data, prior=prior, **options).prior_summary().loc["x"]

    slab = bvs.select("y ~ x + u", data, slab=1, **options).prior_summary().loc["x", "scale"]
    per_sd = [
        slab,
        table(bvs.ssvs(slab=1)).scale,
        table(bvs.ssvs(spike=0.01)).scale,
        table(bvs.lasso(1, 2)).unit,
        table(bvs.lasso(autoscale=True)).unit,
        table(bvs.horseshoe(autoscale=True)).scale / 2.5,
    ]
    assert np.allclose(per_sd, 1 / data.x.std())


def test_sensitivity_scales_the_default_slab_itself():
    fit = bvs.select("y ~ x + u", wild(), **RUN)
    table = bvs.sensitivity(fit, scales=[1, 4], inclusions=[]).table
    assert np.allclose(table["slab x 1"], table["as fitted"], atol=0.01)
    assert table.loc["x"].min() > 0.99
    assert table.loc["u", "slab x 4"] < table.loc["u", "as fitted"] / 2


def test_a_saved_lasso_keeps_its_measure_of_products(tmp_path):
    fit = CALLS["lasso"]("y ~ x * u", wild())
    fit.save(tmp_path / "fit.nc")
    assert (
        bvs.bridge_sampler(bvs.load(tmp_path / "fit.nc")).log_ml == bvs.bridge_sampler(fit).log_ml
    )
