"""A program's evidence is right, or it is refused."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from user_programs.exact import (
    AS_WRITTEN,
    EITHER_WAY,
    MEAN_AND_SCALE,
    NORMAL,
    OWN_NORMAL,
    PRIORS,
    SCALE,
    Case,
    Y,
)

import bvs_stan as bvs
from bvs_stan.engines import Density
from bvs_stan.errors import UnavailableError
from bvs_stan.user_programs.distributions import UNIVARIATE, log_mass

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
RIGHT = [(name, tildes) for name in EITHER_WAY for tildes in (True, False)]
RIGHT += [(name, True) for name in AS_WRITTEN]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tildes"), RIGHT)
def test_the_evidence_is_exact(name, tildes, tmp_path):
    case = (EITHER_WAY | AS_WRITTEN)[name]
    evidence = bvs.bridge_sampler(case.fit(tmp_path, tildes, warmup=300, iter=1300))
    assert abs(evidence.log_ml - case.log_ml()) < min(0.05, 4 * evidence.mcse)


def scale(model, **changes):
    return replace(SCALE, model=model + " y ~ normal(mu, s);", **changes)


def more(parameters, model):
    return scale(PRIORS + model, parameters=f"{MEAN_AND_SCALE}\n{parameters}")


# The program, the text on the line that is named, and the reason.
UPPER_END = Case(
    "real<lower=max(y)> top;",
    "top ~ pareto(1, 2); y ~ uniform(0, top);",
    pointwise="uniform_lpdf(y[n] | 0, top)",
)
REFUSED = {
    "no prior": (scale("s ~ cauchy(0, 1);"), "real mu", "no prior is stated for `mu`"),
    "one bound": (scale("mu ~ normal(0, 3);"), "real<lower=0> s", "no prior is stated for `s`"),
    "one element": (
        more("vector[2] b;", "b[1] ~ normal(0, 1);"),
        "vector[2] b",
        "some elements of `b`",
    ),
    "bound from the response": (UPPER_END, "pareto", "comes from the observed values"),
    "bound that equals the response's end": (
        replace(UPPER_END, parameters=f"real<lower={Y.max()}> top;"),
        "pareto",
        "comes from the observed values",
    ),
    "transformed": (scale("mu ~ normal(0, 3); log(s) ~ normal(0, 1);"), "log(s)", "Jacobian"),
    "transformed by name": (
        scale("mu ~ normal(0, 3); v ~ gamma(2, 1);", transformed="real v = s^2;"),
        "v ~",
        "Jacobian",
    ),
    "two priors": (scale(PRIORS + "mu ~ normal(1, 1);"), "normal(1, 1)", "more than one prior"),
    "prior in a loop": (
        scale("s ~ cauchy(0, 1); for (n in 1:N) mu ~ normal(0, 3);"),
        "for",
        "more than one prior",
    ),
    "prior repeated by a vector": (
        scale("s ~ cauchy(0, 1); mu ~ normal(x, 3);"),
        "mu ~",
        "more than one prior",
    ),
    "prior repeated by an array": (
        more("vector[2] b;", "b ~ multi_normal(w, identity_matrix(2));"),
        "b ~",
        "more than one prior",
    ),
    "ordered": (more("ordered[2] b;", "b ~ normal(0, 1);"), "ordered[2]", "is ordered"),
    "circular": (
        more("vector[2] b;", "b ~ normal(0.5 * mean(b), 1);"),
        "mean(b)",
        "depend on itself",
    ),
    "own prior": (
        scale("s ~ cauchy(0, 1); mu ~ own(0, 3);", functions=OWN_NORMAL.format("-((y - m) / s)^2")),
        "mu ~ own",
        "not known to integrate",
    ),
    "_lp": (
        scale("s ~ cauchy(0, 1); own_lp(mu);", functions="void own_lp(real m) {m ~ normal(0, 1);}"),
        "own_lp(mu)",
        "cannot be checked",
    ),
    "truncated by a parameter": (
        more("real<lower=0> t;", "t ~ normal(mu, 1);"),
        "t ~",
        r"depends on other parameters.*T\[",
    ),
    "bounded by a parameter": (
        more("real<lower=0, upper=s> t;", ""),
        "upper=s",
        "depends on other parameters",
    ),
    "bounded multivariate": (
        more("vector<lower=0>[2] b;", "b ~ multi_normal([0, 0]', identity_matrix(2));"),
        "b ~",
        "bounds of `b`",
    ),
    "undeclared bound": (
        scale(PRIORS, parameters="real mu; real s;"),
        "y ~ normal(mu",
        "Stan rejects some values",
    ),
    "bounded transformed parameter": (
        scale(PRIORS, transformed="real<lower=0> t = mu + 1;"),
        "t = mu",
        "Stan rejects some values",
    ),
    "wall": (
        scale(PRIORS + "if (mu < -1) target += negative_infinity();"),
        "negative_infinity",
        "depends on a parameter",
    ),
    "penalty": (scale(PRIORS + "target += -abs(mu);"), "abs(mu)", "neither a prior nor"),
    "tempered prior": (
        scale("s ~ cauchy(0, 1); target += 0.5 * normal_lpdf(mu | 0, 1);"),
        "",
        "not just the priors",
    ),
    "other data": (scale(PRIORS + "x ~ normal(mu, 1);"), "x ~", "observed= does not name"),
    "other log_lik": (
        scale(PRIORS, pointwise="normal_lpdf(y[n] | mu, 1)"),
        "log_lik[n]",
        "does not sum to the likelihood",
    ),
    "log_lik off by a constant": (
        scale(PRIORS, pointwise=f"{NORMAL} + 0.01"),
        "log_lik[n]",
        "totals 1.01,",
    ),
    "own likelihood without its constant": (
        replace(
            AS_WRITTEN["_lupdf in a function"],
            functions=OWN_NORMAL.format("-0.5 * square((y - m) / s) - log(s)"),
        ),
        "log_lik[n]",
        "totals 2.507",
    ),
    "logarithm without its Jacobian": (
        replace(
            SCALE,
            model=PRIORS + "log(y) ~ normal(mu, s);",
            pointwise="normal_lpdf(log(y[n]) | mu, s)",
        ),
        "log_lik[n]",
        "not known to be a density of 'y'",
    ),
    "two modes": (
        Case(
            "real mu;",
            "mu ~ normal(0, 3); y ~ normal(mu^2, 0.3);",
            None,
            "normal_lpdf(y[n] | mu^2, 0.3)",
        ),
        "real mu",
        "equally probable values of `mu`",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_normalised_keeps_loo_and_is_told_the_line(name, tmp_path):
    case, marker, reason = REFUSED[name]
    fit = case.fit(tmp_path, chains=1, warmup=150, iter=550)
    assert np.isfinite(bvs.loo(fit).elpd)
    with pytest.raises(UnavailableError, match=reason) as refusal:
        bvs.bridge_sampler(fit)
    line = int(re.search(r"own\.stan, line (\d+)", str(refusal.value))[1])
    assert marker in case.text().splitlines()[line - 1]


def test_a_prior_that_is_truncated_at_the_response_is_taken_as_given(tmp_path):
    case = replace(UPPER_END, model=UPPER_END.model.replace("2);", "2) T[max(y), ];"))
    exact = np.log(2 / (2 + len(Y))) - len(Y) * np.log(Y.max())
    assert bvs.bridge_sampler(case.fit(tmp_path)).log_ml == pytest.approx(exact, abs=0.05)


def test_every_known_prior_has_the_mass_that_stan_gives_it(tmp_path):
    counts = {"std_normal": 0, "student_t": 3, "skew_normal": 3, "exp_mod_normal": 3}
    counts |= {"pareto_type_2": 3, "chi_square": 1, "exponential": 1, "inv_chi_square": 1}
    grid = np.linspace(0.5, 0.9, 41)
    for name in UNIVARIATE:
        arguments = [0.4, 1.7, 2.2][: (counts | {"rayleigh": 1}).get(name, 2)]
        call = f"{name}_lpdf(x | {', '.join(map(str, arguments))})"
        (path := tmp_path / "a.stan").write_text(
            f"parameters {{real x;}} model {{target += {call};}}"
        )
        mass = integrate.simpson(np.exp(Density(path, {}).log_density(grid[:, None])), x=grid)
        assert log_mass(name, arguments, 0.5, 0.9) == pytest.approx(np.log(mass), abs=1e-5), name
    assert log_mass("std_normal", [], 9, np.inf) == pytest.approx(stats.norm.logsf(9))
