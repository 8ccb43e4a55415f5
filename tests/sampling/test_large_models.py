"""The arithmetic and the proposals that large models get, against Stan and against quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats
from truth import assert_within_errors, default_gaussian_posterior, regression

import bvs_stan as bvs
from bvs_stan.arrays import triangular_factor
from bvs_stan.errors import SamplingWarning
from bvs_stan.programs import target_of


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
@pytest.mark.parametrize("formula", ["y ~ x + g + offset(o)", "y ~ 0 + g + x"])
def test_the_density_with_a_factor_of_many_levels_is_stans(family, formula):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(50, 3, 600), "o": rng.normal(0, 0.3, 600)})
    data = data.assign(g=[f"l{row % 60}" for row in range(600)], y=rng.integers(2, size=600))
    fit = bvs.stan_glm(formula, data, family=family, algorithm="metropolis", iter=8, seed=1)
    target = target_of(fit.model)
    z = target.starts(rng, 5) / 2
    values, slopes = zip(*map(target.density.log_density_gradient, z), strict=True)
    assert_allclose(target.log_densities(z), values, rtol=0, atol=1e-8)
    assert_allclose(target.gradients(z), slopes, rtol=0, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "student_t", "negative_binomial"])
def test_the_gradient_that_fits_a_proposal_is_stans(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(50, 3, 40), "o": rng.normal(0, 0.3, 40)})
    data = data.assign(y=rng.negative_binomial(2, 0.2, 40), w=rng.integers(1, 4, 40))
    options = {"family": family, "weights": "w", "prior": bvs.laplace(0, 1), "seed": 1}
    target = target_of(bvs.stan_glm("y ~ x + offset(o)", data, **options).model)
    z = target.starts(rng, 5)
    slopes = [target.density.log_density_gradient(point)[1] for point in z]
    assert_allclose(target.leading_gradients(z, z.shape[1]), slopes, rtol=0, atol=1e-4)


def test_coefficients_whose_spread_follows_the_dispersion_match_quadrature():
    y = np.random.default_rng(0).negative_binomial(2, 0.1, 15)
    a, root = np.linspace(1, 5.5, 451), np.linspace(0.005, 3, 400)[:, None]
    phi = root**-2  # whose inverse root is Exponential(1)
    log_density = stats.nbinom.logpmf(y[:, None, None], phi, phi / (phi + np.exp(a))).sum(axis=0)
    mass = special.softmax(log_density - root + stats.norm.logpdf(a, 0, 5))

    options = {"family": "negative_binomial", "prior_intercept": bvs.normal(0, 5), "seed": 1}
    fit = bvs.stan_glm("y ~ 1", pd.DataFrame({"y": y}), iter=20_000, **options)
    assert fit.posterior.algorithm == "independence"
    assert fit.posterior.tuning["acceptance_rate"] > 0.9
    intercept, drawn = fit.draws().to_numpy().T
    square = (a - (mass * a).sum()) ** 2
    for found, true in [
        (drawn**-0.5, root),
        ((intercept - (mass * a).sum()) ** 2 * drawn**-0.5, square * root),
    ]:
        assert found.mean() == pytest.approx((mass * true).sum(), abs=4 * found.std() / 150)


@pytest.mark.slow
def test_a_gaussian_model_of_many_columns_matches_quadrature():
    data = regression("gaussian", 60, 35, effect=0.1)
    fit = bvs.stan_glm("y ~ .", data, seed=1)
    assert fit.posterior.algorithm == "independence"
    truth = default_gaussian_posterior(data, [f"x{j}" for j in range(35)])
    summary = fit.summary()
    assert_within_errors(summary.iloc[1:], np.r_[truth["mean"][1:], truth["sigma"]])


def test_the_dispersion_of_counts_that_are_simply_poisson_matches_quadrature():
    y = np.random.default_rng(0).poisson(3, 2000)
    counts, often = np.unique(y, return_counts=True)
    a, root = np.linspace(0.95, 1.25, 121)[:, None, None], np.linspace(0.0005, 0.5, 500)[:, None]
    phi = root**-2  # whose inverse root is Exponential(1)
    log_density = stats.nbinom.logpmf(counts, phi, phi / (phi + np.exp(a))) @ often - root.T
    mass = special.softmax(log_density + stats.norm.logpdf(a[:, 0], 0, 5)).sum(axis=0)

    options = {"family": "negative_binomial", "prior_intercept": bvs.normal(0, 5), "seed": 1}
    fit = bvs.stan_glm("y ~ 1", pd.DataFrame({"y": y}), **options)
    assert fit.posterior.algorithm == "independence"
    drawn = fit.draws()["reciprocal_dispersion"] ** -0.5
    probs = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
    shares = [
        (drawn < end).mean() for end in np.interp(probs, mass.cumsum() - mass / 2, root[:, 0])
    ]
    assert (np.abs(shares - probs) < 4 * np.sqrt(probs * (1 - probs) / 2000)).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_tail_that_curves_is_noticed(seed):
    """With so few counts, a slope can be far out, but only where the counts are very dispersed."""
    data = pd.DataFrame(
        {
            "y": [0, 0, 0, 0, 2, 0, 1, 0, 0, 0, 0, 0],
            "a": [0.7, 0.2, 0.3, -0.9, 0.8, 1.4, 0.6, -0.8, 0.2, 0.2, 1.0, 0.3],
            "b": [0.9, 1.0, 1.3, 2.3, 0.4, 0.2, 0.2, 1.7, 0.1, 0.1, 2.4, 0.1],
            "c": [0.7, 2.9, 1.4, 0.5, 0.7, 0.2, 0.4, 4.7, 0.2, 13.1, 0.8, 0.6],
        }
    )
    with pytest.warns(SamplingWarning) as heard:
        bvs.stan_glm("y ~ .", data, family="negative_binomial", algorithm="independence", seed=seed)
    assert any("fits poorly" in str(one.message) for one in heard)


@pytest.mark.parametrize("prob", [0.01, 0.5, 0.9, 0.9999])
def test_an_interval_of_prediction_has_the_quantiles_of_the_draws(prob):
    data = regression("binomial", 80, 2)
    fit = bvs.stan_glm("y ~ .", data, seed=1)
    ends = np.quantile(fit.posterior_epred(data), [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    assert_allclose(fit.predict(data, interval=prob)[["lower", "upper"]].T, ends, rtol=1e-12)


@pytest.mark.parametrize("apart", [1, 1e-9])
@pytest.mark.parametrize("unit", [1e-170, 1, 1e170])
def test_the_factor_of_many_columns_keeps_its_digits(apart, unit):
    x = np.random.default_rng(0).normal(size=(900, 60))
    x[:, 1] = x[:, 0] + apart * x[:, 1]
    x[:, 2] *= unit
    found, exact = triangular_factor(np.split(x, 3)), linalg.qr(x, mode="r")[0][:60]
    assert_allclose(np.abs(found.diagonal()), np.abs(exact.diagonal()), rtol=1e-6)


def test_a_chain_of_columns_that_all_but_cancels_keeps_its_digits():
    """No column is near the span of those before it, and yet they are nearly dependent."""
    x = np.random.default_rng(0).normal(size=(400, 60))
    x[:, 1:] -= 1.33 * x[:, :-1]
    found, exact = linalg.svdvals(triangular_factor([x])), linalg.svdvals(x)
    assert found == pytest.approx(exact, rel=1e-5)
