"""A family costs one Python class, one Stan function and their registration, and no more."""

import shutil

import numpy as np
import pandas as pd
import pytest
from gamma_family import STAN_BRANCH, STAN_FUNCTION, Gamma
from scipy import optimize, special, stats
from truth import assert_within_errors

import bvs_stan as bvs
from bvs_stan.engines import stan_files as programs
from bvs_stan.errors import EngineError
from bvs_stan.model.families import FAMILIES

X = np.linspace(-1, 1, 60)
DATA = pd.DataFrame({"x": X, "y": np.random.default_rng(0).gamma(3, np.exp(0.5 + 0.8 * X) / 3)})
OPTIONS = {"family": "gamma", "engine": "embedded", "seed": 1}


@pytest.fixture
def in_python(monkeypatch):
    monkeypatch.setitem(FAMILIES, "gamma", Gamma)


@pytest.fixture
def registered(in_python, monkeypatch, tmp_path):
    folder = shutil.copytree(programs.program_path("glm").parent, tmp_path / "stan")
    functions, last = folder / "likelihood.stanfunctions", "} else if (family == 2)"
    functions.write_text(STAN_FUNCTION + functions.read_text().replace(last, STAN_BRANCH + last))
    shipped = {path.stem: path for path in folder.glob("*.stan")}
    monkeypatch.setattr(programs, "shipped_programs", lambda: shipped)


def log_likelihood(intercept, slope, shape):
    return stats.gamma.logpdf(DATA.y, shape, scale=np.exp(intercept + slope * X) / shape)


def quadrature(slope_prior):
    """The log evidence, posterior means and exact leave-one-out ELPD."""
    axes = np.linspace(0, 1, 21), np.linspace(-0.1, 1.7, 25), np.linspace(0.6, 8, 30)
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    intercept, slope, shape = points.T
    log_lik = log_likelihood(*points.T[..., None])
    log_density = log_lik.sum(axis=1) + stats.norm.logpdf(intercept, 0, 2.5) + slope_prior(slope)
    log_density += stats.expon.logpdf(shape, 0.5, 5)
    total = special.logsumexp(log_density)
    elpd = (total - special.logsumexp(log_density[:, None] - log_lik, axis=0)).sum()
    cell = np.prod([axis[1] - axis[0] for axis in axes])
    return total + np.log(cell), special.softmax(log_density) @ points, elpd


def lasso_density(slope):
    """That of lasso(2, 3, autoscale=False), with lambda integrated out."""
    scales = 1 / np.sqrt(2 * stats.gamma(2, scale=1 / 3).ppf(np.arange(0.001, 1, 0.002)))
    values, which = np.unique(slope, return_inverse=True)
    return np.log(stats.laplace.pdf(values[:, None], 0, scales).mean(axis=1))[which]


def ssvs_density(slope):
    sds = np.array([0.1, 1]) / DATA.x.std()
    return np.log(stats.norm.pdf(slope[:, None], 0, sds).mean(axis=1))


@pytest.mark.parametrize(
    ("prior", "density", "algorithm"),
    [
        (None, stats.norm(0, 2.5 / DATA.x.std()).logpdf, "auto"),
        (None, stats.norm(0, 2.5 / DATA.x.std()).logpdf, "nuts"),
        (bvs.lasso(2, 3, autoscale=False), lasso_density, "auto"),
        (bvs.ssvs(0.1, 1, 0.5), ssvs_density, "auto"),
        (bvs.ssvs(0.1, 1, 0.5), ssvs_density, "nuts"),
    ],
)
def test_its_fit_and_criteria_match_quadrature(registered, prior, density, algorithm):
    log_ml, mean, elpd = quadrature(density)
    fit = bvs.stan_glm("y ~ x", DATA, prior=prior, algorithm=algorithm, **OPTIONS)
    assert_within_errors(fit.summary().loc[["(Intercept)", "x", "shape"]], mean)
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)
    assert bvs.loo(fit).elpd == pytest.approx(elpd, abs=0.2)


def test_the_horseshoe_pulls_its_slope_a_little_towards_zero(registered):
    slope = bvs.stan_glm("y ~ x", DATA, prior=bvs.horseshoe(), **OPTIONS).summary().loc["x", "mean"]
    estimate = bvs.mle("y ~ x", DATA, family="gamma").summary().loc["x"]
    assert estimate["estimate"] - estimate["se"] < slope < estimate["estimate"]


def test_maximum_likelihood_gives_its_auxiliary_with_a_standard_error(in_python):
    estimate = bvs.mle("y ~ x", DATA, family="gamma")
    shape = estimate.auxiliary["shape"]
    best = optimize.minimize(lambda at: -log_likelihood(*at).sum(), [0, 0, 2], method="Nelder-Mead")
    assert [*estimate.coefficients, shape] == pytest.approx(best.x, abs=1e-3)
    information = len(DATA) * (special.polygamma(1, shape) - 1 / shape)
    assert estimate.auxiliary_se["shape"] == pytest.approx(information**-0.5, rel=1e-3)
    assert bvs.eb_lasso("y ~ x", DATA, family="gamma", a=0, b=0.1).selected == ["x"]


@pytest.mark.slow
def test_it_is_saved_printed_and_reported(registered, tmp_path):
    fit = bvs.stan_glm("y ~ x", DATA, **OPTIONS)
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert loaded.predict(DATA).equals(fit.predict(DATA)) and "gamma (log link)" in str(loaded)
    bvs.report(loaded, tmp_path / "fit.html")
    assert "gamma (log link)" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_stan_refuses_a_family_that_it_was_not_told_of(in_python):
    with pytest.raises(EngineError):
        bvs.stan_glm("y ~ x", DATA, algorithm="nuts", **OPTIONS)
