"""When progress is shown, and how precise a search can be asked to be."""

import io

import numpy as np
import pytest

import bvs_stan as bvs
from bvs_stan.errors import OptionError

pytestmark = pytest.mark.slow
CREDIT = bvs.datasets.german_credit()


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "shown"), [(io.StringIO, False), (Terminal, True)])
def test_by_default_a_bar_goes_to_a_terminal_and_not_to_a_log(stream, shown, monkeypatch):
    monkeypatch.setattr("bvs_stan.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr", written := stream())
    bvs.stan_glm("default ~ months", CREDIT, seed=1, cores=1)
    assert ("Sampling" in written.getvalue()) == shown


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
def test_a_selection_reaches_the_error_asked_for(algorithm, tmp_path):
    formula, options = "default ~ months + amount + sex", {"seed": 1, "algorithm": algorithm}
    usual = bvs.select(formula, CREDIT, cores=1, **options).inclusion()
    target = round(usual["mcse"].max() / 2, 6)
    fit = bvs.select(formula, CREDIT, cores=1, target_mcse=target, **options)
    assert fit.inclusion()["mcse"].max() < target
    np.testing.assert_allclose(fit.inclusion()["pip"], usual["pip"], atol=0.012)
    fit.save(tmp_path / "fit.nc")
    assert f"(goal {target})" in " ".join(repr(bvs.load(tmp_path / "fit.nc")).split())


def test_a_target_that_means_nothing_is_refused():
    with pytest.raises(OptionError, match="belongs to select"):
        bvs.stan_glm("default ~ months", CREDIT, target_mcse=0.01)
    with pytest.raises(OptionError, match="target_mcse must be"):
        bvs.select("default ~ months", CREDIT, target_mcse=0)


def test_arviz_gets_counts_as_integers():
    fit = bvs.stan_glm("default ~ months", CREDIT, seed=1, cores=1, iter=600)
    tree = fit.to_arviz(posterior_predictive=True)
    assert tree["posterior_predictive"]["y"].dtype == tree["observed_data"]["y"].dtype == np.int64
    np.testing.assert_array_equal(
        tree["posterior_predictive"]["y"].to_numpy().reshape(-1, 1000), fit.posterior_predict()
    )
