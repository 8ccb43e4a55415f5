"""Under default priors, rewriting the data changes nothing beyond Monte Carlo error."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from worlds import LIKELIHOODS, numbers, respond

import bvs_stan as bvs

# Many thousands of differences are tested, and their errors are themselves estimates.
MOST_ERRORS = 5
# For what is computed by quadrature, and so has no Monte Carlo error.
ROUNDING = 1e-6
PRIORS = {
    "defaults": bvs.stan_glm,
    "lasso": partial(bvs.stan_glm, prior=bvs.lasso()),
    "horseshoe": partial(bvs.stan_glm, prior=bvs.horseshoe()),
    "ssvs": partial(bvs.stan_glm, prior=bvs.ssvs()),
    "select": bvs.select,
}
# By name: the kind of response, the prior, and any group term.
MODELS = {
    f"{kind}: {prior}": (kind, prior, "")
    for kind in LIKELIHOODS
    for prior in (PRIORS if kind in ("gaussian", "logit") else ("defaults", "select"))
} | {
    "gaussian: varying slopes": ("gaussian", "defaults", " + (x2 | g)"),
    "logit: varying slopes": ("logit", "defaults", " + (x2 | g)"),
    "poisson: select, with groups": ("poisson", "select", " + (1 | g)"),
}


@dataclass(frozen=True)
class Rewriting:
    """All the changes at once. `origins` are in the predictors' old units."""

    rows: list[int]
    terms: list[str]
    units: tuple[float, float]
    origins: tuple[float, float]
    levels: list[str]

    def __call__(self, data):
        data = data.assign(f=pd.Categorical(data.f, self.levels))
        data[["x1", "x2"]] = (data[["x1", "x2"]] + list(self.origins)) * list(self.units)
        return data.iloc[self.rows][["y", "g", *self.terms]]


ROWS = 60
UNITS = st.sampled_from([1e-9, -1e-3, 0.3, -1.0, 1e4, 1e9])
ORIGINS = st.sampled_from([-1e6, 2000.0, -3.0, 1e4])
REWRITINGS = st.builds(
    Rewriting,
    st.permutations(range(ROWS)).map(lambda rows: rows[::-1]),
    st.sampled_from([["f", "x2", "x1"], ["x2", "f", "x1"], ["x2", "x1", "f"]]),
    st.tuples(UNITS, UNITS),
    st.tuples(ORIGINS, ORIGINS),
    st.sampled_from([list("bca"), list("cab"), list("cba")]),
)


def check(name, examples):
    """Assert the invariance on drawn data and rewritings, and say the largest difference."""
    kind, prior, groups = MODELS[name]
    selects, found = prior in ("ssvs", "select"), []

    @settings(
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=examples,
        phases=[Phase.generate],
    )
    @given(st.integers(0, 2**20), REWRITINGS, st.booleans())
    def unchanged(seed, rewriting, interacts):
        if prior in ("lasso", "horseshoe"):
            rewriting = replace(rewriting, levels=list("abc"))
        data, option = _simulated(kind, seed)
        formula = "y ~ . - g" + " + x1:f" * interacts + groups
        fit = partial(PRIORS[prior], formula, progress=False, **option)
        with warnings.catch_warnings(action="ignore", category=bvs.BvsWarning):
            one = _estimates(fit(data, seed=seed), data, 1, selects)
            other = fit(rewriting(data), seed=seed + 1)
            other = _estimates(other, rewriting(data), rewriting.units[1], selects)
        assert set(one.index) == set(other.index)
        error = np.hypot(one.error, other.error.reindex(one.index)) + ROUNDING
        errors = ((one.value - other.value) / error).abs()
        assert (errors < MOST_ERRORS).all(), errors[~(errors < MOST_ERRORS)].to_dict()
        found.append(errors.max())

    unchanged()
    return f"{len(found)} data sets; at most {max(found):.1f} Monte Carlo errors apart"


def _simulated(kind, seed):
    rng = np.random.default_rng(seed)
    data = numbers(ROWS, 2).frame.assign(f=rng.permutation(np.resize(list("aabcab"), ROWS)))
    eta = np.column_stack([data.x1 - 1, data.x2 + 2, data.f == "b"]) @ rng.normal(0, 0.5, 3)
    y, option = respond(kind, eta, rng)
    return data.assign(y=y, g=np.arange(ROWS) % 6), option


def _estimates(fit, data, unit, selects):
    """What should not change, with its error. `unit` is that of x2."""
    evidence, summary = bvs.bridge_sampler(fit), fit.summary()
    found = {
        "log evidence": (evidence.log_ml, evidence.mcse),
        "x2": (summary.loc["x2", "mean"] * unit, summary.loc["x2", "mcse"] * abs(unit)),
    }
    for name in {"sigma", "lambda", "nu"} & set(summary.index):
        found[name] = tuple(summary.loc[name, ["mean", "mcse"]])
    for row, draws in fit.posterior_epred(data.loc[range(5)]).items():
        batches = draws.to_numpy().reshape(80, -1).mean(axis=1)
        found[f"row {row}"] = batches.mean(), batches.std(ddof=1) / np.sqrt(len(batches))
    if selects:
        for term, row in fit.inclusion().iterrows():
            found[f"pip of {sorted(term.split(':'))}"] = row["pip"], row["mcse"]
    return pd.DataFrame(found, index=["value", "error"]).T
