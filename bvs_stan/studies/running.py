"""`study`: running the replications, in parallel and resumably."""

import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from bvs_stan.arguments import listing, number, one_of, whole_number
from bvs_stan.comparison.table import criteria_among
from bvs_stan.errors import BvsWarning, LimitError, warn
from bvs_stan.progress import progress_bar
from bvs_stan.studies.journal import Journal
from bvs_stan.studies.plan import CRITERIA, Plan, checked_methods, checked_rivals, generator
from bvs_stan.studies.replication import MEASURES, Outcome, replicate
from bvs_stan.studies.results import Study
from bvs_stan.studies.truth import Source, Truth, true_family
from bvs_stan.tables.paths import file_path
from bvs_stan.workers import in_parallel

# Replications times methods times coefficients: about 1 GB in the result's table.
MOST_ESTIMATES = 10_000_000


def study(
    design: Source,
    beta: Sequence[float] | Mapping[str, float],
    *,
    family: str | None = None,
    link: str | None = None,
    sigma: float | None = None,
    nu: float | None = None,
    reciprocal_dispersion: float | None = None,
    methods: Mapping[str, Any] | Sequence[Any] | None = None,
    models: Mapping[str, str] | Sequence[str] | None = None,
    criteria: str | Sequence[str] | None = None,
    replications: int = 100,
    center: bool = False,
    prob: float = 0.95,
    interval: str = "central",
    seed: int | None = None,
    workers: int | None = None,
    path: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Judge methods on data simulated from known coefficients.

    Parameters
    ----------
    design
        A frame of predictors, or a function that draws one from a NumPy generator, anew for each
        replication. The response is simulated, and called `y`.
    beta
        The true coefficients, the intercept first; or a dict by label, in which the rest are zero.
    family, link
        As in `stan_glm`. By default the family is the one that has the parameters given below, or
        else "binomial".
    sigma, nu, reciprocal_dispersion
        The family's true parameters. Sigma is 1 by default, and the others must be given.
    methods
        By name, functions of `(formula, data, seed)` that return a fit or an estimate. `mle`,
        `stan_glm`, `select`, `eb_lasso` and priors serve as they are, and are told the family and
        link. By default the first three.
    models
        The formulas among which criteria choose: by default the full one. The true one is added.
    criteria
        Any of "aic", "bic", "lr_test", "loo", "dic" and "evidence"; by default all.
    replications
        The number of data sets.
    center
        Centre the numeric predictors, both for simulating and for the methods.
    prob, interval
        The intervals' probability, and for posteriors their kind, "central" or "hpd". Tests are at
        level 1 - `prob`.
    seed
        Fixes the whole study. By default one is drawn, or read from `path`.
    workers
        How many processes; by default one a core. The result does not depend on it. Within
        ``joblib.parallel_config(backend="dask")`` the cluster's workers are used.
    path
        A folder that keeps each replication as it ends. The same call resumes from it, and may ask
        for more replications.
    progress
        True or False to show or hide the progress bar, which by default shows on long work.

    Returns
    -------
    Study
    """
    replications = whole_number("replications", replications)
    workers = -1 if workers is None or workers == -1 else whole_number("workers", workers)
    journal = None if path is None else Journal(file_path(path))
    if seed is None:
        saved = journal.settings() if journal else None
        seed = saved.get("seed") if saved else secrets.randbelow(2**31)
    seed = whole_number("seed", seed, least=0)
    given = {"sigma": sigma, "nu": nu, "reciprocal_dispersion": reciprocal_dispersion}
    truth = Truth.of(design, beta, *true_family(family, link, given), center, generator(seed, 0))
    plan = Plan(
        truth,
        checked_methods(methods, truth.family),
        checked_rivals(models, truth),
        CRITERIA if criteria is None else tuple(criteria_among(criteria, CRITERIA)),
        number("prob", prob, 0, 1),
        one_of("interval", interval, ("central", "hpd")),
        seed,
    )
    if (size := replications * len(plan.methods) * len(truth.beta)) > MOST_ESTIMATES:
        raise LimitError(
            f"The study would keep {size:,} estimates, past the limit of {MOST_ESTIMATES:,}. "
            "Lower replications."
        )
    result = Study.of(plan, _outcomes(plan, replications, workers, journal, progress))
    if troubles := result.troubles():
        warn(" ".join(troubles), BvsWarning)
    return result


def _outcomes(
    plan: Plan, replications: int, workers: int, journal: Journal | None, progress: bool | None
) -> list[Outcome]:
    saved = _resumed(plan, journal) if journal else []
    outcomes = [outcome for outcome in saved if outcome.replication < replications]
    left = sorted(set(range(replications)) - {outcome.replication for outcome in outcomes})
    with progress_bar(replications, "Replications", progress) as bar:
        bar.update(len(outcomes))

        def keep(outcome: Outcome) -> None:
            if journal:
                journal.write(outcome)
            outcomes.append(outcome)
            bar.update()

        in_parallel(partial(replicate, plan), left, workers, keep)
    return sorted(outcomes, key=lambda outcome: outcome.replication)


def _resumed(plan: Plan, journal: Journal) -> list[Outcome]:
    """The finished replications, once this plan is known to be the one that ran them.

    Nothing that can be read off a function says whether it still does the same: it may call
    another, or use a global. So one replication is run again, and must come out as it did.
    """
    journal.begin(plan.settings())
    shape = len(plan.methods), len(plan.truth.beta), len(MEASURES)
    outcomes = journal.read(shape)
    if outcomes:
        saved = min(outcomes, key=lambda outcome: len(outcome.failures))
        again = replicate(plan, saved.replication)
        same = np.isclose(saved.values, again.values, rtol=1e-6, atol=0, equal_nan=True)
        if changed := [name for name, own in zip(plan.methods, same, strict=True) if not own.all()]:
            raise journal.refusal(
                f"different methods: {listing(changed)} no longer gives replication "
                f"{saved.replication} its saved result"
            )
    return outcomes
