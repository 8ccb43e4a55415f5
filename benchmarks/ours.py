"""Our side of each job: the whole call that a user makes, diagnostics included."""

from dataclasses import replace

import numpy as np
from worker import serve

import bvs_stan as bvs

LESSON_MODELS = ("y ~ x1", "y ~ x2", "y ~ x1 + x2")
_REFERENCES = {}


def lesson(data, seed, iter):
    fits = {formula: _as_taught(formula, data, seed, iter) for formula in LESSON_MODELS}
    for fit in fits.values():
        print(fit, fit.posterior_interval(0.95))
    comparison = bvs.compare(fits)
    print(comparison)
    return comparison.table.loc[list(fits), ["elpd_loo", "dic", "log_ml"]] / [1, 2, 1]


def lesson_fit(data, seed, iter):
    return _by_chain(_as_taught(LESSON_MODELS[-1], data, seed, iter))


def logit(data, seed):
    return _by_chain(bvs.stan_glm("y ~ .", data, family="binomial", seed=seed, cores=2))


def any_family(data, seed, formula, family, link):
    options = {"link": link} if family == "binomial" else {}
    return _by_chain(bvs.stan_glm(formula, data, family=family, **options, seed=seed, cores=2))


def horseshoe(data, seed):
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), seed=seed, cores=2)
    return _by_chain(fit)[..., : data.shape[1]]


def gaussian(data, seed):
    return bvs.stan_glm("y ~ .", data, seed=seed, cores=2).draws().mean().drop("sigma")


def select(data, seed, inclusion=None, family="binomial"):
    """Under the priors that the peers have too or, with no `inclusion`, under our defaults."""
    priors = {"slab": 1, "inclusion": inclusion, "prior_intercept": bvs.normal(0, 2.5)}
    options = priors if inclusion else {}
    fit = bvs.select("y ~ .", data, family=family, **options, seed=seed, cores=2)
    return [fit.inclusion().loc[data.columns[1:], "pip"]]


def select_counts(data, seed, inclusion):
    return select(data, seed, inclusion, "poisson")


def project(data, seed, family):
    """The untimed run fits the reference. A copy of it remembers no LOO from an earlier run."""
    if family not in _REFERENCES:
        _REFERENCES[family] = bvs.stan_glm("y ~ .", data, family=family, seed=1, cores=2)
    path = bvs.project(replace(_REFERENCES[family]), seed=seed).path
    return data.columns.get_indexer(path["term"][1:])


def groups(data, seed, formula, family):
    fit = bvs.stan_glmer(formula, data, family=family, seed=seed, cores=2)
    return np.dstack([_by_chain(fit), fit.posterior.blocks["effects"]])


def group_means(data, seed, formula, share=1):
    fit = bvs.stan_glmer(formula, data[: int(share * len(data))], seed=seed, cores=2)
    assert not fit.problems
    return fit.draws().mean()[:2]


def compare(data, seed):
    formulas = ["y ~ .", "y ~ . - x1", "y ~ . - x19 - x20"]
    return bvs.compare(formulas, data=data, seed=seed, cores=2).table["elpd_loo"]


def study(data, seed, replications):
    from thesis import mean_estimates

    return mean_estimates(replications)


def _as_taught(formula, data, seed, iter):
    vague = bvs.normal(0, 1000)
    priors = {"prior": vague, "prior_intercept": vague, "prior_aux": bvs.exponential(1)}
    return bvs.stan_glm(
        formula, data, **priors, chains=2, iter=iter, warmup=iter // 5, seed=seed, cores=2
    )


def _by_chain(fit):
    draws = fit.draws().to_numpy()
    return draws.reshape(fit.posterior.shape[0], -1, draws.shape[1])


if __name__ == "__main__":
    calls = (
        lesson,
        lesson_fit,
        logit,
        any_family,
        horseshoe,
        gaussian,
        select,
        select_counts,
        project,
        groups,
        group_means,
        compare,
        study,
    )
    serve(**{call.__name__: call for call in calls})
