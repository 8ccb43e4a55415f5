"""The documented script, which knows only cmdstanpy, a program and its data."""

import re
from pathlib import Path

import numpy as np
import pytest
from truth import assert_within_errors, regression

import bvs_stan as bvs
from bvs_stan import engines

MANUAL = (Path(__file__).parents[2] / "docs").joinpath
SCRIPT = re.search(r"```text\n(.*?)```", MANUAL("stan.md").read_text("utf-8"), re.DOTALL)[1]


def run_script(program, data):
    names = {"program": program, "data": data}
    with engines.cmdstan_environment():
        exec(SCRIPT, names)
        table = names["draws"].summary().filter(regex=r"^(alpha|beta|sigma)\[", axis=0)
    return table.loc[sorted(table.index)]


@pytest.mark.slow
@pytest.mark.usefixtures("plain_cmdstanpy")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_script_reproduces_a_fit_with_and_without_whitening(family):
    fit = bvs.stan_glm("y ~ .", regression(family, 200), prior=bvs.student_t(3), seed=1)
    zeros = dict.fromkeys(["mode", "data_share", "pull"], np.zeros(3))
    plain = fit.stan_data | zeros | {"basis": np.eye(3), "log_determinant_whitening": 0}
    for data in (fit.stan_data, plain):
        theirs = run_script(fit.stan_file, data)
        assert_within_errors(fit.summary(), theirs["Mean"], 4 * theirs["MCSE"].to_numpy())


@pytest.mark.parametrize("prior", [None, "lasso", "horseshoe", "ssvs"])
def test_the_manual_describes_every_datum(prior):
    prior = bvs.ssvs(0.2) if prior == "ssvs" else prior and getattr(bvs, prior)()
    fit = bvs.stan_glm("y ~ .", regression("gaussian", 60), prior=prior, seed=1)
    manual = MANUAL("contributing/stan-data.md").read_text("utf-8")
    assert [name for name in fit.stan_data if f"`{name}`" not in manual] == []
    assert "#include" not in fit.stan_file.read_text("utf-8")


def test_a_scale_of_the_default_prior_can_be_edited_in_the_data():
    fit = bvs.stan_glm("y ~ .", regression("binomial", 200), seed=1)
    data, run = fit.stan_data, engines.NutsRun(chains=1, warmup=300, draws=300, progress=False)
    data["slope_settings"][0, 1] = 0.01
    beta = engines.sample("embedded", fit.stan_file, data, [], run, ["beta"]).variables["beta"]
    assert beta[..., 0].std() == pytest.approx(0.01, rel=0.25)
