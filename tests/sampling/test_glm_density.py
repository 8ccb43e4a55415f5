"""glm.stan's density against SciPy's, with every constant and the Jacobian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from truth import FAMILIES, regression

import bvs_stan as bvs
from bvs_stan import engines
from bvs_stan.api.calls import build_model
from bvs_stan.model.observations import observe
from bvs_stan.programs import many_points, target_of

COV = 0.5 + np.diag([1.0, 2, 3, 4, 5])
COEFFICIENT_PRIORS = {
    "normal": (bvs.normal(0.2, 1.5), stats.norm(0.2, 1.5).logpdf),
    "student_t": (bvs.student_t(3, -0.1, 2), stats.t(3, -0.1, 2).logpdf),
    "cauchy": (bvs.cauchy(0, 0.7), stats.cauchy(0, 0.7).logpdf),
    "laplace": (bvs.laplace(0.3, 0.9), stats.laplace(0.3, 0.9).logpdf),
    "skew_normal": (bvs.skew_normal(5, 0.1, 1.2), stats.skewnorm(5, 0.1, 1.2).logpdf),
    "flat": (bvs.flat(), np.zeros_like),
    "multi_normal": (bvs.multi_normal(0.1, COV), stats.multivariate_normal([0.1] * 5, COV).logpdf),
}
SIGMA_PRIORS = {
    "exponential": (bvs.exponential(0.4), stats.expon(scale=2.5).logpdf),
    "inv_gamma": (
        bvs.inv_gamma(2, 3),
        lambda sigma: stats.invgamma(2, scale=3).logpdf(sigma**2) + np.log(2 * sigma),
    ),
    "normal": (bvs.normal(1, 2), stats.truncnorm(-0.5, np.inf, 1, 2).logpdf),
    "student_t": (
        bvs.student_t(4, 0.5, 2),
        lambda sigma: stats.t(4, 0.5, 2).logpdf(sigma) - stats.t(4, 0.5, 2).logsf(0),
    ),
    "cauchy": (bvs.cauchy(0, 3), stats.halfcauchy(0, 3).logpdf),
    "flat": (bvs.flat(), np.zeros_like),
    "gamma": (bvs.gamma(3, 2), stats.gamma(3, scale=0.5).logpdf),
}
DISPERSION_PRIORS = {
    "default": (None, stats.invweibull(0.5).logpdf),
    "huge": (bvs.gamma(3, 1e-4), stats.gamma(3, scale=1e4).logpdf),
}
CUT_AT_ONE = {
    "default": (None, stats.gamma(2, scale=10)),
    "exponential": (bvs.exponential(0.2), stats.expon(scale=5)),
    "normal": (bvs.normal(2, 3), stats.norm(2, 3)),
    "student_t": (bvs.student_t(3, 2, 3), stats.t(3, 2, 3)),
}
OTHER_FAMILIES = ["probit", "cloglog", "poisson", "negative_binomial", "student_t"]
FEWER = [{"offset": True}, {"p": 0}, {"prior_only": True}, {"n": 6, "p": 30}]
BASE = {"n": 30, "p": 5, "slopes": "normal", "intercept": "normal", "sigma": "exponential"}
SHARED = [
    *({"slopes": name} for name in COEFFICIENT_PRIORS),
    *({"intercept": name} for name in list(COEFFICIENT_PRIORS)[1:-1]),
    {"p": 0},
    {"p": 1},
    {"intercept": None},
    {"offset": True},
    {"prior_only": True},
    {"n": 6, "p": 8},
    {"n": 6, "p": 30},
    {"n": 6, "p": 30, "intercept": "flat"},
]
# Gradients for many points only steer, and are worked out in 32 bits.
SINGLE_PRECISION = 1e-5
CASES = [
    *({"family": family, **case} for family in ("gaussian", "binomial") for case in SHARED),
    *({"family": "gaussian", "sigma": name} for name in list(SIGMA_PRIORS)[1:]),
    {"family": "binomial", "counts": True, "offset": True},
    {"family": "binomial", "n": 200, "p": 2, "repeats": True},
    *({"family": family, **case} for family in OTHER_FAMILIES for case in FEWER),
    *({"family": link, "counts": True} for link in ("probit", "cloglog")),
    {"family": "poisson", "n": 200, "p": 2, "repeats": True},
    {"family": "student_t", "nu": 3.5},
    *({"family": "student_t", "nu": name} for name in CUT_AT_ONE),
    {"family": "negative_binomial", "sigma": "default"},
    {"family": "negative_binomial", "sigma": "huge"},
]


def problem(case):
    """The case's target, and its log posterior by SciPy."""
    case = BASE | case
    rng, (options, log_lik) = np.random.default_rng(1), FAMILIES[case["family"]]
    data = regression(case["family"], case["n"], case["p"])
    data = data.round() if case.get("repeats") else data
    x = data.drop(columns="y").to_numpy()
    data["m"] = data["y"] + rng.integers(1, 5, len(data)) if case.get("counts") else 1
    data["o"] = rng.normal(size=len(data)) if case.get("offset") else 0.0
    terms = ["1" if case["intercept"] else "0", *(f"x{j}" for j in range(case["p"]))]
    observations = observe(
        f"y ~ {' + '.join(terms)}",
        data,
        **options,
        trials="m" if case.get("counts") else None,
        offset="o" if case.get("offset") else None,
    )
    slopes, intercept = (
        COEFFICIENT_PRIORS[case["slopes"]],
        COEFFICIENT_PRIORS.get(case["intercept"]),
    )
    has_aux = case["family"] in ("gaussian", "student_t", "negative_binomial")
    sigma_prior = (SIGMA_PRIORS | DISPERSION_PRIORS)[case["sigma"]] if has_aux else None
    nu = case.get("nu", "default") if case["family"] == "student_t" else None
    prior_nu, uncut = CUT_AT_ONE.get(nu, (nu, None))
    model = build_model(
        observations,
        prior=slopes[0],
        prior_intercept=intercept and intercept[0],
        prior_aux=sigma_prior and sigma_prior[0],
        prior_nu=prior_nu,
        prior_only=case.get("prior_only", False),
    )

    def log_posterior(values):
        alpha, beta, aux = np.split(values, np.cumsum([bool(intercept), case["p"]]))
        eta, total = data["o"] + x @ beta + alpha.sum(), np.sum(slopes[1](beta))
        if intercept:
            total += intercept[1](alpha + np.average(x, 0, data["m"]) @ beta).sum()
        if has_aux:
            total += sigma_prior[1](aux[0])
        if uncut:
            total += uncut.logpdf(aux[1]) - uncut.logsf(1)
        rows = log_lik(data["y"], data["m"], eta, *aux, *[nu] * isinstance(nu, float))
        return total + (0 if case.get("prior_only") else rows.sum())

    return target_of(model), log_posterior


def expected_density(target, log_posterior, z):
    """SciPy's density at the parameters that z maps to, times the map's numerical Jacobian."""
    step = 1e-5 * np.eye(len(z))
    points = np.vstack([z, z + step, z - step])
    values = np.hstack(list(target.density.constrain(points, ["alpha", "beta", "aux"]).values()))
    jacobian = (values[1 : len(z) + 1] - values[len(z) + 1 :]) / 2e-5
    return log_posterior(values[0]) + np.linalg.slogdet(jacobian)[1]


@pytest.fixture(autouse=True)
def compiled_graph_only(monkeypatch):
    """Make the embedded engine fail where it would fall back on its slow interpreter."""
    monkeypatch.setenv("STANLI_NO_INTERPRETER", "1")


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case.items())))
def test_density_equals_scipy_on_each_engine_and_through_bridgestan(case, engine, monkeypatch):
    target, log_posterior = problem(case)
    run = engines.NutsRun(1, 5, 3, 1, 1, 1, 0.8, 4, "unit", 0.1, False)
    inits = [{"z": target.starts(np.random.default_rng(0), 1)[0] / 2}]
    draws = engines.sample(engine, target.program, target.data, inits, run, ["z", "theta", "aux"])
    z = draws.variables["z"]
    expected = [expected_density(target, log_posterior, point) for point in z[0]]
    assert_allclose(draws.stats["lp"][0], expected, rtol=0, atol=1e-6)
    assert_allclose(target.density.log_density(z[0]), draws.stats["lp"][0], rtol=0, atol=1e-9)
    for log_densities in (target.log_densities, target.stan_log_densities):
        assert_allclose(log_densities(z[0]), draws.stats["lp"][0], rtol=0, atol=1e-9)
    slopes = [target.density.log_density_gradient(point)[1] for point in z[0]]
    assert_allclose(target.gradients(z[0]), slopes, rtol=0, atol=SINGLE_PRECISION)
    if "skew_normal" in case.values() and case["family"] == "binomial":
        # Stan only approximates the gradient of std_normal_lcdf, so its values are differenced.
        steps, stan = 1e-3 * np.eye(z.shape[2]), target.density.log_density
        rise = [
            [stan(point + k * steps) - stan(point - k * steps) for point in z[0]] for k in (1, 2)
        ]
        slopes = (8 * np.array(rise[0]) - rise[1]) / 12e-3
    monkeypatch.setattr(many_points, "GRADIENT_TYPE", np.float64)
    assert_allclose(type(target)(target.model).gradients(z[0]), slopes, rtol=0, atol=1e-9)
    posterior = target.posterior(draws.variables, algorithm="nuts")
    assert_allclose(target.coordinates(posterior), z, atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_python_family_equals_scipy_pointwise_and_in_total(family):
    data = regression(family, 200, 1).round().assign(m=3, o=lambda d: d.x0 / 10)
    trials = "m" if family == "binomial" else None
    fit = bvs.stan_glm("y ~ x0", data, family=family, trials=trials, offset="o", seed=1)
    draws = fit.draws().to_numpy()
    eta = draws[:, :1] + draws[:, 1:2] * data.x0.to_numpy() + data.o.to_numpy()
    if family == "gaussian":
        expected = stats.norm.logpdf(data.y, eta, draws[:, 2:])
    else:
        expected = stats.binom.logpmf(data.y, 3, special.expit(eta))
    assert_allclose(fit.log_lik(), expected, atol=1e-10)
    total = fit.model.family.total_log_lik(fit.model.observations.reduced, fit.posterior.pooled)
    assert_allclose(total, expected.sum(axis=1), atol=1e-8)
