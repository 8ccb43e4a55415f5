"""The calibration cases: a world that makes data, and the call that should describe it."""

from dataclasses import dataclass, replace

import group_worlds
import numpy as np
import worlds
from scipy import stats
from worlds import World, crossed, independent, numbers, spike_and_slab

import bvs_stan as bvs

# Few rows, so that the posterior owes much to the prior and a wrong prior shows.
FEWEST, FEW, WIDE = numbers(7), numbers(12), numbers(6, 8)
BINARY, COUNTS = numbers(30), numbers(12, counts=True)
SHORT = {"chains": 1, "iter": 750, "warmup": 250}
NUTS, GIBBS = SHORT | {"algorithm": "nuts"}, SHORT | {"algorithm": "gibbs"}
INDEPENDENCE = {"algorithm": "independence", "chains": 1, "iter": 1500, "warmup": 250}
HMC = SHORT | {"algorithm": "hmc", "chains": 2, "iter": 400, "warmup": 100}
METROPOLIS = {"algorithm": "metropolis", "chains": 1, "iter": 2500, "warmup": 500}

# Each pair is a prior as SciPy draws it, and as the package is told it.
MEAN, COV = [0.3, 0, -0.2], 0.25 * np.array([[1, -0.6, 0.3], [-0.6, 1, 0], [0.3, 0, 2]])
SCALARS = {
    "normal": (stats.norm(0.2, 0.5), bvs.normal(0.2, 0.5)),
    "t": (stats.t(4, -0.2, 0.4), bvs.student_t(4, -0.2, 0.4)),
    "Cauchy": (stats.cauchy(0.1, 0.25), bvs.cauchy(0.1, 0.25)),
    "Laplace": (stats.laplace(0.1, 0.4), bvs.laplace(0.1, 0.4)),
    "skew-normal": (stats.skewnorm(4, -0.3, 0.6), bvs.skew_normal(4, -0.3, 0.6)),
}
SLOPES = {name: (independent(truth), prior) for name, (truth, prior) in SCALARS.items()}
SLOPES["multi_normal"] = worlds.joint_normal(MEAN, COV), bvs.multi_normal(MEAN, COV)


def _positive(distribution, lower=0):
    return lambda rng: distribution.isf(distribution.sf(lower) * rng.random())


SIGMAS = {
    "exponential": (_positive(stats.expon(scale=1 / 0.7)), bvs.exponential(0.7)),
    "normal": (_positive(stats.norm(1, 0.8)), bvs.normal(1, 0.8)),
    "t": (_positive(stats.t(3, 0.5, 1)), bvs.student_t(3, 0.5, 1)),
    "Cauchy": (_positive(stats.cauchy(0, 1.5)), bvs.cauchy(0, 1.5)),
    "inv_gamma": (lambda rng: np.sqrt(4 / rng.gamma(3)), bvs.inv_gamma(3, 4)),
}
DEFAULT_AUXILIARIES = {
    "negative_binomial": {"reciprocal_dispersion": lambda rng: rng.exponential() ** -2},
    "student_t": {"nu": _positive(stats.gamma(2, scale=10), 1)},
}


@dataclass(frozen=True)
class Case:
    """`prior` gives the options that set the slopes' prior, from the response."""

    world: World
    prior: object
    options: dict

    def fit(self, y, seed):
        layout, options = self.world.layout, self.options | self.prior(y)
        call = bvs.select if "slab" in options else bvs.stan_glm
        data = layout.frame.assign(y=y)
        return call(layout.formula, data, seed=seed, cores=1, **layout.options, **options)


def case(layout, slopes, sampler, sigma=None, intercept="normal", likelihood=None):
    """Gaussian if a prior of sigma is named and else logit, unless the likelihood is named."""
    (truth, prior), likelihood = slopes, likelihood or ("gaussian" if sigma else "logit")
    binomial = {"family": "binomial", "link": likelihood}
    options = binomial if likelihood in worlds.LINKS else {"family": likelihood}
    options |= {"engine": "embedded", "progress": False, "prior_intercept": SCALARS[intercept][1]}
    auxiliary = DEFAULT_AUXILIARIES.get(likelihood, {})
    if sigma:
        auxiliary, options["prior_aux"] = {"sigma": SIGMAS[sigma][0]} | auxiliary, SIGMAS[sigma][1]
    world = World(layout, truth, SCALARS[intercept][0], likelihood, auxiliary)
    return Case(world, prior if callable(prior) else lambda y: {"prior": prior}, options | sampler)


# Some priors take a scale from the response. These undo that, so that the prior is fixed.


def selecting(spike, inclusion, gaussian):
    stated = bvs.beta(*inclusion) if isinstance(inclusion, tuple) else inclusion

    def prior(y):
        unit = y.std(ddof=1) if gaussian else 1
        if spike:
            return {"prior": bvs.ssvs(spike / unit, 0.8 / unit, stated)}
        return {"slab": 0.8 / unit, "inclusion": stated}

    return spike_and_slab(spike, 0.8, inclusion), prior


def logit_horseshoe(global_scale):
    def prior(y):
        odds = global_scale * np.sqrt(len(y) * y.mean() * (1 - y.mean()))
        return {"prior": bvs.horseshoe(expected=3 * odds / (1 + odds))}

    return worlds.horseshoe(global_scale, per_sd=True), prior


def _gaussian_cases():
    def fixed(name, sampler, sigma):
        # These two samplers are meant for a posterior that is near a normal.
        layout = FEW if sampler in (INDEPENDENCE, METROPOLIS) else FEWEST
        return case(layout, SLOPES[name], sampler, sigma, name if name in SCALARS else "normal")

    def chosen(layout, spike, inclusion, sampler, sigma, intercept="normal"):
        return case(layout, selecting(spike, inclusion, True), sampler, sigma, intercept)

    lasso = worlds.lasso(1, 1 / 12, per_sd=True), bvs.lasso()
    wide_lasso = worlds.lasso(3, 0.5, per_sd=False), bvs.lasso(3, 0.5, autoscale=False)
    horseshoe = worlds.horseshoe(0.5 / np.sqrt(12), False), bvs.horseshoe(1, autoscale=False)
    wide_horseshoe = worlds.horseshoe(1 / 3 / np.sqrt(6), False), bvs.horseshoe(2, autoscale=False)
    raw = spike_and_slab(0.02, 0.8, 0.4, False), bvs.ssvs(0.02, 0.8, 0.4, autoscale=False)
    return {
        "normal; exponential sigma; auto": fixed("normal", {}, "exponential"),
        "t; normal sigma; NUTS": fixed("t", NUTS, "normal"),
        "Cauchy; Cauchy sigma; NUTS": fixed("Cauchy", NUTS, "Cauchy"),
        "Laplace; t sigma; independence": fixed("Laplace", INDEPENDENCE, "t"),
        "skew-normal; inv_gamma sigma; Metropolis": fixed("skew-normal", METROPOLIS, "inv_gamma"),
        "multi_normal; inv_gamma sigma; NUTS": fixed("multi_normal", NUTS, "inv_gamma"),
        "normal; t sigma; Gibbs": fixed("normal", GIBBS, "t"),
        "lasso(); NUTS": case(FEW, lasso, NUTS, "exponential"),
        "lasso, 8 slopes on 6 rows; NUTS": case(WIDE, wide_lasso, NUTS, "inv_gamma"),
        "horseshoe; NUTS": case(FEW, horseshoe, NUTS, "exponential"),
        "horseshoe, 8 slopes on 6 rows; Gibbs": case(WIDE, wide_horseshoe, GIBBS, "t"),
        "ssvs, raw units; enumeration": case(FEW, raw, SHORT, "normal"),
        "ssvs, beta, heredity; search": chosen(crossed(18), 0.05, (3, 2), GIBBS, "exponential"),
        "select, beta, heredity; enumeration": chosen(crossed(18), 0, (3, 2), SHORT, "Cauchy"),
        "select, fixed, t intercept; search": chosen(FEW, 0, 0.4, GIBBS, "inv_gamma", "t"),
        "select, beta, 8 slopes on 6 rows; enumeration": chosen(WIDE, 0, (1, 3), SHORT, "t"),
    }


def _logit_cases():
    def fixed(name, sampler, layout=BINARY):
        return case(layout, SLOPES[name], sampler, None, name if name in SCALARS else "normal")

    def chosen(layout, spike, inclusion, sampler):
        return case(layout, selecting(spike, inclusion, False), sampler)

    on_predictions = worlds.joint_normal(np.zeros(3), 2.5**2 * np.linalg.inv(BINARY.x.cov()))
    defaults = World(BINARY, on_predictions, stats.norm(0, 2.5))
    return {
        "the defaults; auto": Case(defaults, lambda y: {}, {"engine": "embedded"}),
        "normal, counts, offset; auto": fixed("normal", {}, COUNTS),
        "normal, rare events; auto": fixed("normal", {}, worlds.rare_events(12)),
        "normal, wild rows; HMC": fixed("normal", HMC, worlds.wild(30)),
        "t; independence": fixed("t", INDEPENDENCE),
        "Laplace; HMC": fixed("Laplace", HMC),
        "skew-normal, counts, offset; HMC": fixed("skew-normal", HMC, COUNTS),
        "Cauchy; NUTS": fixed("Cauchy", NUTS),
        "Laplace; Metropolis": fixed("Laplace", METROPOLIS),
        "skew-normal; NUTS on CmdStan": fixed("skew-normal", NUTS | {"engine": "cmdstan"}),
        "multi_normal; independence": fixed("multi_normal", INDEPENDENCE),
        "normal, counts, offset; Gibbs": fixed("normal", GIBBS, COUNTS),
        "lasso; NUTS": case(BINARY, (worlds.lasso(3, 1, True), bvs.lasso(3, 1)), NUTS),
        "lasso; auto": case(BINARY, (worlds.lasso(3, 1, True), bvs.lasso(3, 1)), {}),
        "horseshoe; NUTS": case(BINARY, logit_horseshoe(0.2), NUTS),
        "horseshoe; HMC": case(BINARY, logit_horseshoe(0.2), HMC),
        "horseshoe; Gibbs": case(BINARY, logit_horseshoe(0.2), GIBBS),
        "ssvs, fixed; enumeration": chosen(BINARY, 0.05, 0.4, SHORT),
        "ssvs, beta, counts, offset; search": chosen(COUNTS, 0.05, (2, 2), GIBBS),
        "select, rare events; search": chosen(worlds.rare_events(12), 0, 0.5, GIBBS),
        "ssvs, wide spike; NUTS": chosen(BINARY, 0.35, (2, 2), NUTS),
        "select, fixed, heredity; enumeration": chosen(crossed(42), 0, 0.7, SHORT),
        "select, beta, heredity; search": chosen(crossed(42), 0, (3, 2), GIBBS),
    }


def _other_cases(likelihood):
    """Every family and link under fixed priors, the Lasso, an enumeration and a search."""
    sigma = "exponential" if likelihood == "student_t" else None
    layout = COUNTS if likelihood in worlds.LINKS else worlds.exposed(15)
    raw = spike_and_slab(0.05, 0.5, 0.4, False), bvs.ssvs(0.05, 0.5, 0.4, autoscale=False)
    lasso = worlds.lasso(6, 1, per_sd=False), bvs.lasso(6, 1, autoscale=False)
    priors = {
        "normal; auto": (SLOPES["normal"], {}),
        "Laplace; NUTS": (SLOPES["Laplace"], NUTS),
        "lasso; NUTS": (lasso, NUTS),
        "lasso; auto": (lasso, {}),
        "ssvs; enumeration": (raw, SHORT),
        "ssvs; search": (raw, GIBBS),
    }
    if likelihood in ("negative_binomial", "student_t"):
        priors["lasso; HMC"] = lasso, HMC
    return {
        f"{likelihood}: {name}": case(layout, slopes, sampler, sigma, likelihood=likelihood)
        for name, (slopes, sampler) in priors.items()
    }


def _group_cases():
    def varying(rows, terms, slopes_vary, slopes, sigma=None, likelihood=None, sampler=SHORT):
        layout = group_worlds.grouped(rows, terms)
        plain = case(layout, slopes, sampler, sigma, likelihood=likelihood)
        priors = {"prior_sd": bvs.normal(0, group_worlds.SD.args[1])}
        priors |= {"prior_cor": bvs.lkj(group_worlds.ETA)} if any(slopes_vary.values()) else {}
        world = group_worlds.GroupWorld(**vars(plain.world), slopes_vary=slopes_vary)
        return replace(plain, world=world, options=plain.options | priors)

    intercepts, slopes = ("(1 | g)", {"g": False}), ("(x1 | g)", {"g": True})
    both = "(x1 | g) + (1 | h)", {"g": True, "h": False}
    lasso = worlds.lasso(3, 1, True), bvs.lasso(3, 1)
    return {
        "Gaussian intercepts; lasso": varying(18, *intercepts, lasso, "exponential"),
        "Gaussian slopes, crossed": varying(24, *both, SLOPES["t"], "normal"),
        "logit intercepts; auto": varying(240, *intercepts, SLOPES["normal"], sampler={}),
        "logit slopes": varying(40, *slopes, SLOPES["normal"]),
        "logit intercepts; select": varying(40, *intercepts, selecting(0, (2, 2), False)),
        "poisson slopes, crossed": varying(24, *both, SLOPES["normal"], likelihood="poisson"),
    }


CASES = {f"Gaussian: {name}": one for name, one in _gaussian_cases().items()}
CASES |= {f"logit: {name}": one for name, one in _logit_cases().items()}
for other in ("probit", "cloglog", "poisson", "negative_binomial", "student_t"):
    CASES |= _other_cases(other)
CASES |= {f"groups: {name}": one for name, one in _group_cases().items()}


def _told(name, **options):
    right = CASES[name]
    return replace(right, prior=lambda y: right.prior(y) | options)


# The same worlds, with the package told something else. Every one must fail.
WRONG = {
    "Gaussian: the slopes' SD is doubled": _told(
        "Gaussian: normal; t sigma; Gibbs", prior=bvs.normal(0.2, 1)
    ),
    "Gaussian: sigma's prior has a quarter of its scale": _told(
        "Gaussian: normal; t sigma; Gibbs", prior_aux=bvs.student_t(3, 0.5, 0.25)
    ),
    "Gaussian: the data is ignored": _told("Gaussian: normal; t sigma; Gibbs", prior_only=True),
    "logit: the t prior's location is 0.2 for -0.2": _told(
        "logit: t; independence", prior=bvs.student_t(4, 0.2, 0.4)
    ),
    "logit: the Lasso's rate is doubled": _told("logit: lasso; NUTS", prior=bvs.lasso(3, 2)),
    "negative_binomial: the dispersion has rstanarm's prior": _told(
        "negative_binomial: Laplace; NUTS", prior_aux=bvs.exponential(1)
    ),
    "student_t: nu's prior has a third of its scale": _told(
        "student_t: Laplace; NUTS", prior_nu=bvs.gamma(2, 0.3)
    ),
    "logit: inclusion is 0.4 for 0.7": _told(
        "logit: select, fixed, heredity; enumeration", inclusion=0.4
    ),
}
