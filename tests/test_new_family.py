"""A family costs one Python class, one Stan function and their registration, and no more."""

import shutil

import numpy as np
import pandas as pd
import pytest
from poisson_family import Poisson
from scipy import special, stats
from truth import assert_within_errors

import bvs_stan as bvs
from bvs_stan.engines import stan_files as programs
from bvs_stan.errors import EngineError
from bvs_stan.model.families import FAMILIES

KERNEL = """
real poisson_kernel(vector theta, data matrix X, data vector y, data vector weights,
                    data vector offsets) {
  if (rows(X) == 0) {
    return 0;
  } else {
    vector[rows(X)] eta = offsets + X * theta;
    return dot_product(weights .* y, eta) - dot_product(weights, exp(eta));
  }
}
"""
BRANCH = "} else if (family == 3) { return poisson_kernel(theta, X, y, weights, offsets);"
X = np.linspace(-1, 1, 60)
DATA = pd.DataFrame({"x": X, "y": np.random.default_rng(0).poisson(np.exp(0.5 + 0.8 * X))})
OPTIONS = {"family": "poisson", "engine": "embedded", "seed": 1}


@pytest.fixture
def in_python(monkeypatch):
    monkeypatch.setitem(FAMILIES, "poisson", Poisson)


@pytest.fixture
def registered(in_python, monkeypatch, tmp_path):
    folder = shutil.copytree(programs.program_path("glm").parent, tmp_path / "stan")
    functions, last = folder / "likelihood.stanfunctions", "} else if (family == 2)"
    functions.write_text(KERNEL + functions.read_text().replace(last, BRANCH + last))
    shipped = {path.stem: path for path in folder.glob("*.stan")}
    monkeypatch.setattr(programs, "shipped_programs", lambda: shipped)


def quadrature():
    """The log evidence, posterior mean and exact leave-one-out ELPD under the default priors."""
    axis = np.linspace(-0.5, 2, 126)
    theta = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    log_lik = stats.poisson.logpmf(DATA.y, np.exp(theta[:, :1] + theta[:, 1:] * X))
    log_prior = stats.norm.logpdf(theta, 0, [2.5, 2.5 / DATA.x.std()]).sum(axis=1)
    log_density = log_lik.sum(axis=1) + log_prior
    total = special.logsumexp(log_density)
    elpd = (total - special.logsumexp(log_density[:, None] - log_lik, axis=0)).sum()
    return total + 2 * np.log(axis[1] - axis[0]), special.softmax(log_density) @ theta, elpd


@pytest.mark.parametrize("algorithm", ["auto", "nuts", "hmc"])
def test_its_fit_and_criteria_match_quadrature(registered, algorithm):
    log_ml, mean, elpd = quadrature()
    fit = bvs.stan_glm("y ~ x", DATA, algorithm=algorithm, **OPTIONS)
    evidence, loo = bvs.bridge_sampler(fit), bvs.loo(fit)
    assert_within_errors(fit.summary(), mean)
    assert evidence.log_ml == pytest.approx(log_ml, abs=4 * evidence.mcse)
    assert loo.elpd == pytest.approx(elpd, abs=4 * loo.mcse)


@pytest.mark.parametrize("prior", [bvs.lasso(), bvs.horseshoe()], ids=repr)
def test_shrinkage_pulls_its_slope_a_little_towards_zero(registered, prior):
    slope = bvs.stan_glm("y ~ x", DATA, prior=prior, **OPTIONS).summary().loc["x", "mean"]
    estimate = bvs.mle("y ~ x", DATA, family="poisson").summary().loc["x"]
    assert estimate["estimate"] - estimate["se"] < slope < estimate["estimate"]


def test_it_is_saved_printed_and_reported(registered, tmp_path):
    fit = bvs.stan_glm("y ~ x", DATA, **OPTIONS)
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert loaded.predict(DATA).equals(fit.predict(DATA)) and "poisson (log link)" in str(loaded)
    bvs.report(loaded, tmp_path / "fit.html")
    assert "poisson (log link)" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_stan_refuses_a_family_that_it_was_not_told_of(in_python):
    with pytest.raises(EngineError):
        bvs.stan_glm("y ~ x", DATA, algorithm="nuts", **OPTIONS)
