"""What the tests of the Lasso and of the horseshoe share: cases, and answers by SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from truth import FAMILIES, regression

import bvs_stan as bvs
from bvs_stan import engines
from bvs_stan.api.calls import build_model
from bvs_stan.model.observations import observe
from bvs_stan.programs import target_of

INTERCEPTS = {
    "normal": (bvs.normal(0.4, 1), stats.norm(0.4, 1).logpdf),
    "t": (bvs.student_t(5, 1, 0.5), stats.t(5, 1, 0.5).logpdf),
    "laplace": (bvs.laplace(-1, 2), stats.laplace(-1, 2).logpdf),
    "skew": (bvs.skew_normal(-3, 1, 2), stats.skewnorm(-3, 1, 2).logpdf),
    "flat": (bvs.flat(), np.zeros_like),
}
SIGMAS = {
    "exponential": (bvs.exponential(1), stats.expon.logpdf),
    "normal": (bvs.normal(0, 2), stats.halfnorm(0, 2).logpdf),
    "cauchy": (bvs.cauchy(0, 1), stats.halfcauchy.logpdf),
    "inv_gamma": (bvs.inv_gamma(3, 1), lambda s: stats.invgamma(3).logpdf(s**2) + np.log(2 * s)),
    "flat": (bvs.flat(), np.zeros_like),
}
NU = stats.gamma(2, scale=10)
_EITHER_FAMILY = [
    *({"intercept": name} for name in [*INTERCEPTS, None]),
    {"p": 1},
    {"offset": True},
    {"prior_only": True},
    {"autoscale": False},
    {"twin_and_constant": True},
    {"n": 6, "p": 8},
    {"n": 6, "p": 30},
    {"n": 40, "p": 22},
]
each_case = pytest.mark.parametrize(
    "case",
    [
        *({"family": name, **case} for name in ("gaussian", "binomial") for case in _EITHER_FAMILY),
        *({"family": "gaussian", "sigma": name} for name in list(SIGMAS)[1:]),
        *({"family": name, "offset": True} for name in list(FAMILIES)[2:]),
        {"family": "student_t", "n": 6, "p": 30},
        {"family": "binomial", "trials": True, "offset": True},
    ],
    ids=lambda case: "-".join(f"{key}={value}" for key, value in case.items()),
)


def check_density(case, engine, prior, log_prior):
    """Compare Stan's density with SciPy's times a numerical Jacobian, and invert the program.

    `prior` takes `autoscale`. `log_prior` takes the data, each column's unit, and the parameters.
    """
    family, autoscale = case["family"], case.get("autoscale", True)
    data = regression(family, case.get("n", 30), case.get("p", 5))
    if case.get("twin_and_constant"):
        data = data.assign(x3=data.x0, x4=2.0)
    x, rng = data.drop(columns="y"), np.random.default_rng(2)
    data["m"] = data.y + rng.integers(1, 4, len(data)) if case.get("trials") else 1
    data["o"] = rng.normal(size=len(data)) * case.get("offset", 0)
    intercept = INTERCEPTS.get(case.get("intercept", "normal"))
    has_aux = family in ("gaussian", "student_t", "negative_binomial")
    sigma_prior = SIGMAS[case.get("sigma", "exponential")] if has_aux else None
    observations = observe(
        f"y ~ {int(bool(intercept))} + {' + '.join(x)}",
        data,
        **FAMILIES[family][0],
        trials="m" if case.get("trials") else None,
        offset="o" if case.get("offset") else None,
    )
    model = build_model(
        observations,
        case.get("prior_only", False),
        prior=prior(autoscale=autoscale),
        prior_intercept=intercept and intercept[0],
        prior_aux=sigma_prior and sigma_prior[0],
    )
    target, each_trial = target_of(model), x.loc[x.index.repeat(data.m)]
    unit = 1 / each_trial.std().replace(0, 1).to_numpy() if autoscale else np.ones(x.shape[1])

    def log_posterior(at):
        eta = (data.o + x @ at["beta"]).to_numpy() + at["alpha"].sum()
        total = log_prior(data, unit, at)
        if intercept:
            total += intercept[1](at["alpha"] + each_trial.mean() @ at["beta"]).sum()
        if sigma_prior:
            total += sigma_prior[1](at["aux"][0])
        if family == "student_t":
            total += NU.logpdf(at["aux"][1]) - NU.logsf(1)
        log_lik = FAMILIES[family][1](data.y, data.m, eta, *at["aux"])
        return total + (0 if case.get("prior_only") else log_lik.sum())

    def expected(z):
        points = np.vstack([z, z + 1e-6 * np.eye(len(z)), z - 1e-6 * np.eye(len(z))])
        values = target.density.constrain(points, ["alpha", "beta", "aux", *target.extras])
        above, below = np.split(np.column_stack(list(values.values()))[1:], 2)
        at = {name: rows[0] for name, rows in values.items()}
        at |= target.density.constrain([z], ["sigma"]) | {"prior": model.priors.slopes}
        return log_posterior(at) + np.linalg.slogdet((above - below) / 2e-6)[1]

    run = engines.NutsRun(1, 5, 3, 1, 1, 1, 0.8, 4, "unit", 0.1, False)
    inits = [{"z": target.starts(rng, 1)[0] / 2}]
    names = ["z", *target.variables]
    draws = engines.sample(engine, target.program, target.data, inits, run, names)
    z, lp = draws.variables["z"], draws.stats["lp"][0]
    assert_allclose(lp, [expected(point) for point in z[0]], rtol=0, atol=1e-5)
    assert_allclose(target.density.log_density(z[0]), lp, rtol=0, atol=1e-8)
    posterior = target.posterior(draws.variables, algorithm="nuts")
    assert_allclose(target.coordinates(posterior), z, atol=1e-7)

    # The other samplers leave only the prior and the whitening to Stan.
    assert_allclose(target.log_densities(z[0]), lp, rtol=0, atol=1e-8)
    slopes = target.density.log_density_gradients(z[0])[1]
    assert_allclose(target.gradients(z[0]), slopes, rtol=1e-4, atol=1e-4)
    for name, values in target.variables_at(z[0]).items():
        assert_allclose(values, draws.variables[name][0], rtol=1e-7, atol=1e-9)


def check_against_prior_draws(family, prior, draw_slopes, algorithm="auto"):
    """On a few rows, the likelihood averaged over the prior gives the evidence and the means.

    `draw_slopes` takes the data, a generator and a column of sigmas; its slopes are per SD.
    """
    data, rng, count = regression(family, 12, 3, effect=0.3), np.random.default_rng(3), 600_000
    x, y, gaussian = data.drop(columns="y"), data.y.to_numpy(), family == "gaussian"
    sigma = rng.exponential(size=(count, 1)) if gaussian else np.ones((count, 1))
    beta = draw_slopes(data, rng, sigma) / x.std().to_numpy()
    eta = rng.normal(0.4, 1, (count, 1)) + beta @ (x - x.mean()).to_numpy().T
    log_lik = stats.norm.logpdf(y, eta, sigma) if gaussian else special.log_expit((2 * y - 1) * eta)
    log_weight = log_lik.sum(axis=1)
    weight = special.softmax(log_weight)
    mean = weight @ beta

    fit = bvs.stan_glm(
        "y ~ .",
        data,
        prior=prior,
        prior_intercept=INTERCEPTS["normal"][0],
        prior_aux=SIGMAS["exponential"][0] if gaussian else None,
        seed=1,
        algorithm=algorithm,
    )
    summary, evidence = fit.summary().loc[x.columns], bvs.bridge_sampler(fit)
    error = np.sqrt(summary["mcse"] ** 2 + weight**2 @ (beta - mean) ** 2)
    assert ((summary["mean"] - mean).abs() < 4 * error).all()
    gap = evidence.log_ml - special.logsumexp(log_weight) + np.log(count)
    assert abs(gap) < min(4 * np.sqrt(evidence.mcse**2 + weight @ weight), 0.15)
    assert not evidence.problems


def sparse(n, p, slopes, noise):
    """Standard normal predictors, of which the first have these slopes. No noise means logit."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    eta = x[:, : len(slopes)] @ np.array(slopes, float)
    y = eta + noise * rng.normal(size=n) if noise else rng.binomial(1, special.expit(eta))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


each_strength = pytest.mark.parametrize(
    "data",
    [
        sparse(30, 8, [], 1),
        sparse(2000, 8, [3, -2, 1], 1),
        sparse(100, 8, [3, -2, 1], 1e-5),
        sparse(30, 5, [], None),
        sparse(400, 5, [2, -1], None),
    ],
    ids=["weak", "strong", "nearly-noiseless", "weak-logit", "strong-logit"],
)


def check_first_run_is_clean(data, prior):
    fit = bvs.stan_glm("y ~ .", data, prior=prior, algorithm="nuts", seed=1)
    assert not fit.problems
    assert fit.posterior.tuning["warmup"] <= 500
    assert fit.posterior.stats["n_steps"].mean() < 32


def check_units_change_nothing(family, prior):
    """Rescale and shift every column, and a Gaussian response as far as 1e9."""
    data, factors = regression(family, 60, 3), np.array([1e4, 1e-3, 1])
    stretch, shift = (50, 1e9) if family == "gaussian" else (1, 0)
    moved = (data.drop(columns="y") * factors + [0, 0, 1e6]).assign(y=data.y * stretch + shift)
    fits = [bvs.stan_glm("y ~ .", table, prior=prior, seed=1) for table in (data, moved)]
    first, second = (fit.summary().loc[["x0", "x1", "x2"], ["mean", "mcse"]] for fit in fits)
    second = second.mul(factors / stretch, axis=0)
    assert ((first["mean"] - second["mean"]).abs() < 4 * np.hypot(first.mcse, second.mcse)).all()
    before, after = map(bvs.bridge_sampler, fits)
    gap = before.log_ml - after.log_ml - len(data) * np.log(stretch)
    assert abs(gap) < 4 * np.hypot(before.mcse, after.mcse)


def check_plain_cmdstanpy(prior, folder):
    """cmdstanpy's default settings reproduce a fit. The executable comes from our cache."""
    from cmdstanpy import CmdStanModel

    from bvs_stan.engines.compiling import compiled

    fit = bvs.stan_glm("y ~ .", sparse(100, 6, [1, -0.3], 1), prior=prior, seed=1)
    with engines.cmdstan_environment():
        model = CmdStanModel(exe_file=compiled(fit.stan_file))
        run = model.sample(fit.stan_data, seed=1, output_dir=folder, show_progress=False)
    draws = np.hstack([run.stan_variable(name) for name in ("alpha", "beta", "sigma")])
    summary = fit.summary().drop(["lambda", "tau", "slab"], errors="ignore")
    assert (np.abs(draws.mean(axis=0) - summary["mean"]) < 4 * np.sqrt(2) * summary["mcse"]).all()
    assert not run.divergences.any()


def near_twins(n):
    """The response follows the tiny difference between x0 and x1, at slopes of 12,000."""
    data = sparse(n, 3, [0, 1.2], 1)
    return data.assign(x1=data.x0 + 1e-4 * data.x1)


def check_the_higher_mode_is_found(prior):
    """Slopes of 12,000 cost the prior 30 to 60 nats. The difference earns 0.45 a row."""
    few, many = (bvs.stan_glm("y ~ .", near_twins(n), prior=prior, seed=1) for n in (30, 400))
    assert few.draws()["x1"].abs().max() < 100
    assert many.draws()["x1"].mean() == pytest.approx(12_000, rel=0.15)
    assert not few.problems + many.problems
