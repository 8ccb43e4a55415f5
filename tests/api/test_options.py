"""Options and names that are slips, and what the results say of themselves."""

import sys

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import BvsError, LimitError, OptionError


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x = rng.normal(size=80)
    return pd.DataFrame({"x": x, "y": x > rng.logistic(size=80)})


@pytest.fixture(scope="module")
def fit(data):
    return bvs.stan_glm("y ~ x", data, seed=1, cores=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda d, f: bvs.stan_glm("y ~ x", d, progress="no"),
        lambda d, f: bvs.stan_glm("y ~ x", d, prior_only="no"),
        lambda d, f: bvs.select("y ~ x", d, heredity="no"),
        lambda d, f: bvs.eb_lasso("y ~ x", d, a=1, b=1, progress="no"),
        lambda d, f: bvs.loo(f, refit="no"),
        lambda d, f: f.predict(predictive="no"),
        lambda d, f: f.to_arviz(log_likelihood="no"),
        lambda d, f: f.to_arviz(posterior_predictive="no"),
        lambda d, f: bvs.datasets.german_credit(full="no"),
        lambda d, f: bvs.normal(autoscale="no"),
        lambda d, f: bvs.exponential(autoscale="no"),
        lambda d, f: bvs.horseshoe(autoscale="no"),
        lambda d, f: bvs.ssvs(autoscale="no"),
        lambda d, f: bvs.chipman(center="no"),
        lambda d, f: bvs.eb_lasso("y ~ x", d, center="no"),
        lambda d, f: bvs.compare(f, f, refit="no"),
        lambda d, f: bvs.study(d[["x"]], [0, 1], center="no"),
        lambda d, f: f.predict(groups="no"),
        lambda d, f: f.performance(groups="no"),
    ],
)
def test_a_word_is_no_flag(call, data, fit):
    with pytest.raises(BvsError, match="must be True or False, not 'no'"):
        call(data, fit)


def test_a_program_without_a_console_can_fit(data, fit, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(sys, "stdout", None)
    assert bvs.stan_glm("y ~ x", data, seed=1, cores=1, progress=True).draws().equals(fit.draws())
    assert not bvs.stan_glm("y ~ x", data, seed=1, algorithm="nuts", engine="embedded").problems


def test_names_from_r_point_to_ours(data, fit):
    for call in (bvs.stan_glm, bvs.select):
        with pytest.raises(OptionError, match=r"no option 'prior_PD'\. Use prior_only=True\.$"):
            call("y ~ x", data, prior_PD=True)
    with pytest.raises(OptionError, match="Use new="):
        fit.predict(newdata=data)
    with pytest.raises(OptionError, match="Use refit=True"):
        bvs.loo(fit, k_threshold=0.7)
    with pytest.raises(AttributeError, match=r"fit\.plot\('ppc'\)"):
        fit.pp_check()
    with pytest.raises(AttributeError, match="horseshoe"):
        bvs.hs()
    assert not hasattr(fit, "nothing") and not hasattr(bvs, "nothing")


def test_tables_of_intervals_print_their_level(data, fit):
    ends = fit.posterior_interval()
    assert np.allclose(ends, fit.draws().quantile([0.05, 0.95]).T)
    assert "Central 90% intervals" in repr(ends) and "90%" in ends._repr_html_()
    assert "highest-density 50%" in str(fit.odds_ratios(0.5, "hpd"))
    assert "90%" in str(fit.odds_ratios())
    assert "95%" in str(bvs.mle("y ~ x", data).odds_ratios())
    assert "80% intervals for a new response" in str(fit.predict(interval=0.8, predictive=True))
    assert type(ends[["lower"]]) is pd.DataFrame


def test_highest_density_intervals_are_those_of_arviz(fit):
    from arviz_stats.base import array_stats

    expected = array_stats.hdi(fit.draws().to_numpy(), 0.8, axis=0)
    assert np.array_equal(fit.posterior_interval(0.8, "hpd"), expected)


def test_a_plot_has_the_level_of_the_print(fit):
    figure = fit.plot()
    drawn = {tuple(end[:, 0]) for axes in figure.axes for end in axes.collections[0].get_segments()}
    assert "95% intervals" in figure.get_suptitle()
    assert np.allclose(sorted(drawn), sorted(fit.summary()[["2.5%", "97.5%"]].to_numpy().tolist()))


def test_data_too_large_for_stan_is_refused_before_any_prior_is_resolved(data, monkeypatch):
    monkeypatch.setattr("bvs_stan.programs.shared_data.MOST_STAN_VALUES", 100)
    unresolvable = bvs.normal([1, 2, 3])
    with pytest.raises(LimitError, match="Stan can be given"):
        bvs.stan_glm("y ~ x", data, prior=unresolvable)
    with pytest.raises(LimitError, match="Stan can be given"):
        bvs.compare("y ~ x", "y ~ 1", data=data, prior=unresolvable)
    with pytest.raises(LimitError, match="Stan can be given"):
        bvs.select("y ~ x + (1 | g)", data.assign(g=data.index % 8), always="no such term")
    assert bvs.select("y ~ x", data, seed=1).median_model()
    assert bvs.stan_glm("y ~ x", data, prior=bvs.ssvs(), seed=1).median_model()
