"""Leaving a row out must not let its own response decide where a display puts it."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs


def nearly_tied(seed, base, step, n=800):
    """Two groups, and a column whose estimated slope is zero."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.random(n) < 0.5, "w": rng.exponential(size=n)})
    data["y"] = rng.logistic(size=n) < base + step * data.g
    return data.assign(w=data.w - data.groupby(["g", "y"]).w.transform("mean"))


def bins(fit):
    (line,) = (one for one in fit.plot("calibration").axes[0].lines if one.get_label() == "bins")
    return np.array(line.get_data())


@pytest.mark.parametrize("seed", [1, 2])
def test_a_true_model_looks_true(seed):
    data = nearly_tied(seed, -1.2, 0.9)
    fit = bvs.stan_glm("y ~ g + w", data, seed=seed)
    predicted, observed = bins(fit)
    # Three standard errors of a decile.
    assert np.abs(observed - predicted).max() < 3 * np.sqrt(0.25 / 80)
    by_group = stats.mannwhitneyu(data.g[data.y] * 1, data.g[~data.y] * 1).statistic
    by_group /= data.y.sum() * (~data.y).sum()
    scores = fit.performance()
    area = np.trapezoid(scores.roc["true_positive_rate"], scores.roc["false_positive_rate"])
    # Two standard errors of an AUC.
    assert [scores.auc, area] == pytest.approx([by_group] * 2, abs=0.04)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ w"])
def test_rows_at_the_threshold_are_classified_as_by_chance(formula):
    data = pd.DataFrame({"y": np.arange(400) % 2, "w": np.repeat(np.linspace(0, 1, 200) ** 2, 2)})
    confusion = bvs.stan_glm(formula, data, seed=1).performance().confusion.to_numpy()
    assert np.trace(confusion) / 400 == pytest.approx(0.5, abs=0.075)


@pytest.mark.slow
def test_overfitting_still_shows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 50))).add_prefix("x").assign(y=rng.random(400) < 0.5)
    fit = bvs.stan_glm("y ~ .", data, seed=1)
    predicted, observed = bins(fit)
    assert np.polyfit(predicted, observed, 1)[0] < 0.4
    assert fit.performance().auc == pytest.approx(0.5, abs=0.08)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_the_plot_of_pareto_k_flags_the_rows_that_loo_does():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=150), rng.uniform(6, 12, 30))
    fit = bvs.stan_glm("y ~ x", {"x": x, "y": rng.logistic(size=180) < 3 * x}, seed=1)
    lines = {line.get_label(): line for line in fit.plot("pareto_k").axes[0].lines}
    result = bvs.loo(fit)
    assert lines["unreliable"].get_xdata().tolist() == result.unreliable.tolist()
    assert np.flatnonzero(result.pareto_k > 0.7).tolist() == result.unreliable.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_refits_mend_every_row_that_has_a_coefficient_to_itself(seed):
    counts = np.array([3, 9, 12, 14, 15, 17, 20, 22, 25, 31])
    data = pd.DataFrame({"unit": list("abcdefghij"), "m": 40, "s": counts})
    fit = bvs.stan_glm("s ~ 0 + unit", data, trials="m", prior=bvs.normal(0, 0.9), seed=seed)
    grid = np.linspace(-8, 8, 2001)
    prior = stats.norm.pdf(grid, 0, 0.9) * (grid[1] - grid[0])
    exact = np.log(stats.binom.pmf(counts[:, None], 40, special.expit(grid)) @ prior).sum()
    result = bvs.loo(fit, refit=True)
    assert abs(result.elpd - exact) < 4 * result.mcse < 0.5 and not result.problems


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_the_left_out_aucs_interval_is_as_wide_as_the_auc_varies_without_any_effect():
    rng = np.random.default_rng(0)
    data, found = pd.DataFrame(rng.normal(size=(200, 5))).add_prefix("x"), []
    for seed in range(100):
        fit = bvs.stan_glm("y ~ .", data.assign(y=rng.random(200) < 0.4), seed=seed, cores=1)
        found.append(((scores := fit.performance()).auc, np.ptp(scores.auc_interval) / 3.92))
    auc, error = np.transpose(found)
    # The SD of 100 is good to 7%, and DeLong's variance alone would give 0.71.
    assert error.mean() / auc.std() == pytest.approx(1, abs=0.2)
