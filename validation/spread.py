"""Whether reported Monte Carlo errors match the spread of the estimates over seeds."""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from worlds import numbers, respond

import bvs_stan as bvs

SEEDS, FACTOR = 50, 1.5
EFFECTS = [0.8, -0.3, 0.25, 0.15]


def simulated(rows, columns, kind, groups="", intercept=0):
    """A call on one clear effect, three doubtful ones, and noise; with `groups`, in 12 groups."""
    layout, rng = numbers(rows, columns), np.random.default_rng(0)
    standard = (layout.x - layout.centre) / layout.spread
    eta, frame = standard.iloc[:, : len(EFFECTS)] @ EFFECTS + intercept, layout.frame
    if groups:
        frame = frame.assign(g=rng.integers(12, size=rows))
        eta += rng.normal(0, 0.7, 12)[frame.g]
    y, option = respond(kind, eta, rng)
    return partial(bvs.stan_glm, layout.formula + groups, frame.assign(y=y), **option)


def crossed_counts():
    """A selection among all the pairs of four crossed factors, with one count in each cell."""
    frame = pd.DataFrame(product([-1, 1], repeat=4), columns=list("abcd"))
    eta = frame.eval("4 + 0.2 * a - 0.3 * b - 0.6 * c - 1.2 * d + 0.25 * a * b + 0.35 * b * c")
    frame["y"] = np.random.default_rng(0).poisson(np.exp(eta))
    return partial(bvs.select, "y ~ .^2", frame, family="negative_binomial")


def _means(fit):
    table = fit.summary()
    return table["mean"], table["mcse"]


def _log_evidence(fit):
    result = bvs.bridge_sampler(fit)
    return [result.log_ml], [result.mcse]


def _elpd(fit):
    result = bvs.loo(fit)
    return [result.elpd], [result.mcse]


def _inclusion(fit):
    table = fit.inclusion()
    return table["pip"], table["mcse"]


MEASURES = {"means": _means, "log evidence": _log_evidence, "elpd": _elpd, "inclusion": _inclusion}
GAUSSIAN, LOGIT = simulated(60, 5, "gaussian"), simulated(120, 5, "logit")
# After a search of few terms every model is weighed, and a Gaussian evidence has no spread.
LARGER, WIDE = simulated(120, 12, "gaussian"), simulated(100, 40, "gaussian")
# Enough rows and terms that a search moves under its surrogate.
TALL = simulated(400, 16, "logit")
RARE = simulated(2000, 8, "logit", intercept=-5)
WALLED = partial(LOGIT.func, "y ~ .", LOGIT.args[1].eval("sure = y * (x1 > 2.7)"), **LOGIT.keywords)
# Enough rows to settle the dispersion, beside six levels of one row each.
LONE = simulated(1000, 5, "negative_binomial", intercept=3)
LONE = partial(LONE.func, "y ~ .", LONE.args[1].assign(g=[*"abcdef", *"g" * 994]), **LONE.keywords)
PARTED = partial(bvs.select, "y ~ (x1 + x2 + sure)^2", WALLED.args[1], slab=3, **LOGIT.keywords)
HUMPS = {"y": np.random.default_rng(0).normal(size=60) + 11 * (np.arange(60) < 18)}
GROUPED = {kind: simulated(150, 5, kind, " + (1 | g)") for kind in ("gaussian", "logit")}
SMOOTH, ALL = ("means", "log evidence", "elpd"), tuple(MEASURES)


def _selecting(fit, **options):
    return partial(bvs.select, *fit.args, **fit.keywords, **options)


# Each fit has the default length. A Gaussian enumeration's evidence and inclusion are exact.
FITS = {
    "Gaussian: defaults": (GAUSSIAN, SMOOTH),
    "Gaussian: lasso": (partial(GAUSSIAN, prior=bvs.lasso()), SMOOTH),
    "Gaussian: horseshoe": (partial(GAUSSIAN, prior=bvs.horseshoe()), SMOOTH),
    "Gaussian: select, search": (_selecting(LARGER, algorithm="gibbs"), ALL),
    "Gaussian: ssvs, search": (partial(LARGER, prior=bvs.ssvs(), algorithm="gibbs"), ALL),
    "Gaussian: select, 40 terms": (_selecting(WIDE), ("log evidence", "inclusion")),
    "logit: defaults": (LOGIT, SMOOTH),
    "logit: t, NUTS": (partial(LOGIT, prior=bvs.student_t(3, 0, 1), algorithm="nuts"), SMOOTH),
    "logit: HMC": (partial(LOGIT, algorithm="hmc"), SMOOTH),
    "logit: lasso": (partial(LOGIT, prior=bvs.lasso()), SMOOTH),
    "logit: rare events": (RARE, SMOOTH),
    "logit: lasso, rare events": (partial(RARE, prior=bvs.lasso()), SMOOTH),
    "logit: a wall": (WALLED, SMOOTH),
    "logit: horseshoe": (partial(LOGIT, prior=bvs.horseshoe()), SMOOTH),
    "logit: select, enumeration": (_selecting(LOGIT), ALL),
    "logit: ssvs, enumeration": (partial(LOGIT, prior=bvs.ssvs()), ALL),
    "logit: select, search": (_selecting(LOGIT, algorithm="gibbs"), ALL),
    "logit: ssvs, search": (partial(LOGIT, prior=bvs.ssvs(), algorithm="gibbs"), ALL),
    "logit: select, 16 terms": (_selecting(TALL), ("log evidence", "inclusion")),
    "logit: select, separated": (PARTED, ("means", "log evidence", "inclusion")),
    "student_t: two modes": (partial(bvs.stan_glm, "y ~ 1", HUMPS, family="student_t"), SMOOTH),
    "negative_binomial: lone levels": (LONE, ("means", "log evidence")),
    "negative_binomial: crossed counts": (crossed_counts(), ("log evidence", "inclusion")),
    "groups: Gaussian": (GROUPED["gaussian"], SMOOTH),
    "groups: Gaussian, 20 columns": (simulated(150, 20, "gaussian", " + (1 | g)"), SMOOTH),
    "groups: logit": (GROUPED["logit"], SMOOTH),
    "groups: poisson slopes": (simulated(150, 5, "poisson", " + (x1 | g)"), SMOOTH),
    "groups: Gaussian, select": (_selecting(GROUPED["gaussian"]), ALL),
    "groups: logit, select": (_selecting(GROUPED["logit"]), ALL),
}
for kind in ("probit", "cloglog", "poisson", "negative_binomial", "student_t"):
    plain = simulated(120, 5, kind)
    FITS[f"{kind}: defaults"] = plain, SMOOTH
    FITS[f"{kind}: select"] = _selecting(plain), ALL
    FITS[f"{kind}: select, search"] = _selecting(plain, algorithm="gibbs"), ALL


def compare_errors(name):
    """A fit's row: for each measure, the spread over the reported error, and that error."""
    call, measures = FITS[name]
    with warnings.catch_warnings(action="ignore", category=bvs.BvsWarning):
        fits = (call(seed=seed, cores=1, progress=False) for seed in range(SEEDS))
        runs = [{key: MEASURES[key](fit) for key in measures} for fit in fits]
    row, passed = {"Fit": name} | dict.fromkeys(MEASURES, ""), True
    for key in measures:
        estimates, errors = np.swapaxes([run[key] for run in runs], 0, 1)
        if key == "inclusion":
            doubtful = np.abs(estimates.mean(axis=0) - 0.5) < 0.45
            estimates, errors = estimates[:, doubtful], errors[:, doubtful]
        # LOO withholds its error when a Pareto k is high, and such a run claims nothing.
        stated = ~np.isnan(errors).any(axis=1)
        found = ratio(estimates[stated], errors[stated])
        row[key] = f"{found:.2f} ({np.sqrt(np.mean(errors[stated] ** 2)):.2g})"
        row[key] += "" if stated.all() else f", {stated.sum()} seeds"
        passed &= is_honest(found)
    return row | {"passed": passed}


def ratio(estimates, errors):
    """The SD over seeds in units of the reported error, pooled over the columns."""
    return np.sqrt(np.mean(estimates.var(axis=0, ddof=1) / np.mean(errors**2, axis=0)))


def is_honest(found):
    return bool(1 / FACTOR < found < FACTOR)
