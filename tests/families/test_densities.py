"""Each family's likelihood, derivatives, variance and draws, against SciPy."""

from decimal import Decimal, getcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bvs_stan.model.families import FAMILIES, AuxiliaryPrior, Binomial, per_trial

ETA = np.linspace(-2, 1.5, 8)
COUNTS, TRIALS = np.array([0, 1, 0, 3, 2, 7, 4, 7.0]), np.array([1, 1, 4, 9, 2, 7, 30, 8.0])
CASES = {
    "gaussian": (FAMILIES["gaussian"](), {"sigma": 1.7}, stats.norm(ETA, 1.7)),
    "logit": (Binomial(), {}, stats.binom(TRIALS, special.expit(ETA))),
    "probit": (Binomial(link="probit"), {}, stats.binom(TRIALS, stats.norm.cdf(ETA))),
    "cloglog": (Binomial(link="cloglog"), {}, stats.binom(TRIALS, stats.gumbel_l.cdf(ETA))),
    "poisson": (FAMILIES["poisson"](), {}, stats.poisson(np.exp(ETA))),
    "negative_binomial": (
        FAMILIES["negative_binomial"](),
        {"reciprocal_dispersion": 0.6},
        stats.nbinom(0.6, 0.6 / (0.6 + np.exp(ETA))),
    ),
    "student_t": (FAMILIES["student_t"](), {"sigma": 1.7, "nu": 9}, stats.t(9, ETA, 1.7)),
    "fixed nu": (FAMILIES["student_t"](nu=9.0), {"sigma": 1.7}, stats.t(9, ETA, 1.7)),
}


@pytest.fixture(params=CASES)
def case(request):
    family, values, truth = CASES[request.param]
    aux = {name: np.array([float(value)]) for name, value in values.items()}
    return family, aux, TRIALS if family.has_events else np.ones(len(ETA)), truth


def test_the_log_likelihood_has_every_constant(case):
    family, aux, trials, truth = case
    expected = truth.logpmf(COUNTS) if family.discrete else truth.logpdf(COUNTS)
    rate, constant = per_trial(COUNTS, trials), family.log_constant(COUNTS, trials)
    assert_allclose(family.log_kernel(rate, trials, ETA, aux) + constant, expected, rtol=1e-12)
    weights = np.linspace(0.5, 4, len(ETA))
    summed = family.summed_kernel(rate, weights * trials, ETA[:, None].copy(), aux)
    assert_allclose(summed + weights @ constant, weights @ expected, rtol=1e-12)


def test_the_derivatives_are_those_of_the_kernel(case):
    family, aux, trials, _ = case
    rate, step = per_trial(COUNTS, trials), 1e-4
    low, middle, high = (family.kernel(rate, ETA + side * step, aux) for side in (-1, 0, 1))
    score, curvature = family.derivatives(rate, ETA, aux)
    assert_allclose(score, (high - low) / (2 * step), rtol=1e-6)
    if family.name != "student_t":
        assert_allclose(curvature, (2 * middle - low - high) / step**2, rtol=1e-4)


def test_student_t_curvature_averages_to_the_information():
    family, aux = FAMILIES["student_t"](), {"sigma": np.array(2.0), "nu": np.array(3.0)}
    truth, zero = stats.t(3, 0, 2), np.zeros(1)
    curvature = truth.expect(lambda y: family.derivatives(y, zero, aux)[1][0])
    assert curvature == pytest.approx(
        truth.expect(lambda y: family.derivatives(y, zero, aux)[0][0] ** 2)
    )


def test_the_cdf_is_the_distributions(case):
    family, aux, trials, truth = case
    for y in (COUNTS - 2, COUNTS, COUNTS + 1):
        assert_allclose(family.cdf(y, trials, ETA, aux), truth.cdf(y), atol=1e-14)


def test_the_mean_variance_and_draws_are_the_distributions(case):
    family, aux, trials, truth = case
    assert_allclose(trials * family.mean(ETA), truth.mean(), atol=1e-14)
    assert_allclose(trials * family.variance(ETA, aux), truth.var())
    eta = np.repeat(ETA[:, None], 20_000, axis=1)
    draws = family.simulate(np.random.default_rng(0), trials[:, None], eta, aux)
    assert_allclose((draws <= COUNTS[:, None]).mean(axis=1), truth.cdf(COUNTS), atol=0.015)


@pytest.mark.parametrize("link", Binomial.links)
def test_a_link_keeps_its_digits_far_out(link):
    truth = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]
    family, eta = Binomial(link=link), np.array([-500, -30, 30, 250.0])
    for y, expected in ((1.0, truth.logcdf(eta)), (0.0, truth.logsf(eta))):
        assert_allclose(family.kernel(np.full(4, y), eta, {}), expected, rtol=1e-12, atol=1e-12)
        assert np.isfinite(family.derivatives(np.full(4, y), eta, {})).all()


def test_a_probit_of_many_values_is_scipys():
    eta = np.r_[np.random.default_rng(0).normal(0, 6, 20_000), -10, 10, 9.9999, np.nan, np.inf]
    found = Binomial(link="probit").kernel(np.ones(1), eta, {})
    assert_allclose(found, stats.norm.logcdf(eta), rtol=1e-14, atol=2e-13)


@pytest.mark.parametrize("phi", [1e-3, 1e5, 1e7, 1e10, 1e16])
def test_the_negative_binomial_keeps_its_digits_as_it_nears_the_poisson(phi):
    getcontext().prec = 60
    size, y = Decimal(phi), 12
    rise = sum((1 + j / size).ln() for j in range(y))
    expected = rise + y - (y + size) * (1 + Decimal(1).exp() / size).ln()
    aux = {"reciprocal_dispersion": np.array([phi])}
    found = FAMILIES["negative_binomial"]().kernel(np.array([12.0]), np.ones(1), aux)
    assert found[0] == pytest.approx(float(expected), abs=1e-7)


@pytest.mark.parametrize("lower", [0, 1])
@pytest.mark.parametrize(
    ("prior", "truth", "power"),
    [
        ({"kind": "normal", "location": 0.5, "scale": 2}, stats.norm(0.5, 2), 1),
        ({"kind": "student_t", "df": 3, "scale": 2}, stats.t(3, 0, 2), 1),
        ({"kind": "exponential", "scale": 2}, stats.expon(0, 2), 1),
        ({"kind": "gamma", "shape": 2, "scale": 10}, stats.gamma(2, 0, 10), 1),
        ({"kind": "frechet", "shape": 0.5, "scale": 2}, stats.invweibull(0.5, 0, 2), 1),
        ({"kind": "inv_gamma", "shape": 3, "scale": 2}, stats.invgamma(3, 0, 2), 2),
    ],
)
def test_an_auxiliarys_prior_is_renormalised_above_its_bound(prior, truth, power, lower):
    prior, x = AuxiliaryPrior(**prior, lower=lower), np.array([1.2, 2, 5])
    expected = truth.logpdf(x**power) + np.log(power * x ** (power - 1)) - truth.logsf(lower)
    assert_allclose(prior.log_density(x), expected)
    assert_allclose(prior.quantile(1 - truth.sf(x**power) / truth.sf(lower)), x)


@pytest.mark.parametrize("ends", [(0.3, 0.3), (0.2, 0.5), (1e-3, 1e3), (1e-100, 1e3)])
def test_the_negative_binomial_summed_for_many_draws_is_that_of_each(ends):
    rng = np.random.default_rng(0)
    y, weights = rng.negative_binomial(0.5, 0.01, 40) * 1.0, rng.uniform(0.5, 2, 40)
    phi, eta = np.geomspace(*ends, 1000), rng.normal(3, 1, (40, 1000))
    expected = weights @ stats.nbinom.logpmf(y[:, None], phi, phi / (phi + np.exp(eta)))
    family = FAMILIES["negative_binomial"]()
    summed = family.summed_kernel(y, weights, eta, {"reciprocal_dispersion": phi})
    assert_allclose(summed + weights @ family.log_constant(y, y), expected, rtol=1e-11)
