"""The diagnostics against ArviZ's, on chains that mix well and badly."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bvs_stan.posterior.diagnostics import convergence_table, ess_bulk, mcse

NOISE, OTHER = np.random.default_rng(0).normal(size=(2, 4, 1000))
CHAIN, DRAW = np.indices(NOISE.shape)
SERIES = {
    "independent": NOISE,
    "odd length": lfilter([1], [1, -0.5], NOISE[:3, :333]),
    "repeated draws": NOISE[:, :250].repeat(4, axis=1),
    "slow": lfilter([1], [1, -0.995], NOISE),
    "drifting": NOISE + DRAW / 1000,
    "one chain has both tails": NOISE * np.where(CHAIN == 0, 30, 1),
    "one long visit to a tail": NOISE - 10 * ((CHAIN == 0) & (DRAW < 200)),
    "alternating": lfilter([1], [1, 0.9], NOISE),
    "shortest": NOISE[:, :8],
    "short and odd": NOISE[:2, :11],
    "mostly zero": NOISE * (OTHER > 0.5),
}


@pytest.mark.parametrize("series", SERIES.values(), ids=SERIES)
def test_the_table_agrees_with_arviz(series):
    row = convergence_table(np.dstack([series**2, series]), ["other", "x"]).loc["x"]
    assert row["ess_bulk"] == ess_bulk(series) == pytest.approx(array_stats.ess(series))
    tail = array_stats.ess(series, method="tail", prob=(0.05, 0.95))
    assert row["ess_tail"] == pytest.approx(tail)
    assert row["r_hat"] == pytest.approx(array_stats.rhat(series))


@pytest.mark.parametrize(
    "series",
    [*SERIES.values(), NOISE * (CHAIN > 0), NOISE * (DRAW % 500 > 0)],
    ids=[*SERIES, "one chain is stuck", "all halves start alike"],
)
def test_the_error_of_a_mean_agrees_with_arviz_in_any_units(series):
    expected = array_stats.mcse(series, method="mean")
    assert mcse(series) == pytest.approx(expected)
    assert mcse(1e-20 * series) * 1e20 == pytest.approx(expected)
    assert mcse(1e13 + series) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("series", [np.ones((4, 500)), NOISE[:, :3]], ids=["constant", "short"])
def test_degenerate_draws_have_no_estimates(series):
    assert np.isnan([mcse(series), ess_bulk(series)]).all()
    assert convergence_table(series[..., None], ["x"]).isna().all(axis=None)
