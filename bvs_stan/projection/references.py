"""The reference fit as each fold of a validation sees it.

Equal rows are merged, so "row" here means one of the distinct rows.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.far_rows import bridged_density, total_log_likelihood
from bvs_stan.criteria.held_out import (
    HIGHEST_TRUSTED_ERROR,
    carried_problems,
    far_out_problems,
    fit_again,
    predictive_densities,
)
from bvs_stan.criteria.loo import MOST_ROWS_WORTH_REFITTING, left_out_blocks, loo
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.observations.folds import deal_folds
from bvs_stan.posterior import Fitted, arviz
from bvs_stan.posterior.diagnostics import convergence_table, sampler_problems
from bvs_stan.posterior.prediction import Cases, all_etas, cases_of, etas
from bvs_stan.posterior.row_summaries import mean_response
from bvs_stan.projection.closest import Objective
from bvs_stan.projection.draws import fitting_family

# Leaving out every row takes time in proportion to the square of their number.
MOST_ROWS_LEFT_OUT, FOLDS = 1000, 10
# A path is scored on this many draws. Many rows leave a narrow posterior, which needs fewer.
MOST_DRAWS, FEWEST_DRAWS, DRAWS_BY_ROWS = 400, 40, 400_000
# How a wide model is refitted, and the R-hat that its typical prediction must then have.
SHORT_RUN: dict[str, Any] = {"chains": 2, "iter": 400, "warmup": 200, "thin": 1}
ROUGH_INCLUSION, HIGHEST_R_HAT, _ROWS_JUDGED = 0.02, 1.05, 100

# A part of the data: its name, which rows with one label share, and how many copies of each row.
_Held = tuple[str, FloatArray]


@dataclass(frozen=True, eq=False)
class Folds:
    """Searches that share one set of the reference's draws.

    Attributes
    ----------
    eta, aux
        Some of the draws, one a row.
    targets
        By fold and row, the response that the reference expects.
    left_out, removed
        By fold: a row, and how much less weight it has there than in `objective`.
    counts
        By fold, how much it counts in the shares.
    scored, fold, copies
        The rows to predict, the fold that predicts each, and how many rows each stands for.
    log_chances
        By draw and scored row, the logs of the draws' weights.
    """

    objective: Objective
    eta: FloatArray
    aux: Blocks
    targets: FloatArray
    left_out: IntArray
    removed: FloatArray
    counts: FloatArray
    scored: IntArray
    fold: IntArray
    copies: FloatArray
    log_chances: FloatArray


class Validation(NamedTuple):
    """Folds that between them predict every row, how they were made, and any doubts."""

    folds: list[Folds]
    method: str
    problems: tuple[str, ...] = ()


def distinct_cases(fit: Fitted) -> tuple[Cases, FloatArray]:
    """The distinct rows, and how many rows each stands for."""
    observations = fit.model.observations
    first, group = observations.distinct
    return cases_of(observations).take(first), np.bincount(group, observations.copies).astype(float)


def whole_data(fit: Fitted) -> Folds:
    """The one search that leaves nothing out."""
    cases, copies = distinct_cases(fit)
    return _one_fold(fit, cases, copies, 0 * copies)


def validation(fit: Fitted, whole: Folds, rng: np.random.Generator) -> Validation:
    """Leave-one-out where its weights can be trusted and the rows are few, and else k-fold."""
    observations = fit.model.observations
    first, group = observations.distinct
    if len(first) > MOST_ROWS_LEFT_OUT:
        return _kfold(fit, rng, f"there are over {MOST_ROWS_LEFT_OUT:,} distinct rows")
    if fit.posterior.size < arviz.FEWEST_PSIS_DRAWS:
        return _kfold(fit, rng, "the draws are too few for leave-one-out")
    failing = np.unique(group[loo(fit).unreliable])
    if len(failing) > MOST_ROWS_WORTH_REFITTING:
        return _kfold(fit, rng, f"Pareto k is too high for {len(failing)} rows")
    trusted = np.setdiff1d(np.arange(len(first)), failing)
    folds = [_reweighted(fit, whole, trusted)] if len(trusted) else []
    if not len(failing):
        return Validation(folds, "leave-one-out")
    labels, copies = fit.model.design.response.index, distinct_cases(fit)[1]
    held = [
        (rows_named(labels[[row]]), 1.0 * (np.arange(len(group)) == row)) for row in first[failing]
    ]
    refitted, problems = _refitted(fit, held)
    # One copy of a row is left out, and stands for them all.
    folds += [
        replace(one, copies=copies[one.scored], counts=copies[one.scored]) for one in refitted
    ]
    rows = f"{len(failing)} row{'s' * (len(failing) > 1)}"
    return Validation(folds, f"leave-one-out, refitted for {rows} of high Pareto k", problems)


def _kfold(fit: Fitted, rng: np.random.Generator, reason: str) -> Validation:
    observations = fit.model.observations
    copies = observations.copies.astype(np.int64)
    k = int(min(FOLDS, copies.sum()))
    dealt = deal_folds(copies, observations.y if observations.family.discrete else None, k, rng)
    folds, problems = _refitted(fit, [(f"fold {f}", 1.0 * one) for f, one in enumerate(dealt, 1)])
    return Validation(folds, f"{k}-fold cross-validation, because {reason}", problems)


def _refitted(fit: Fitted, parts: list[_Held]) -> tuple[list[Folds], tuple[str, ...]]:
    """A fold for each part of the data, from a fit without it."""
    observations, (cases, copies) = fit.model.observations, distinct_cases(fit)

    def without(part: _Held, settings: Settings) -> tuple[Folds, list[str]]:
        name, held = part
        kept = np.flatnonzero(held < observations.copies)
        rest = fit.model.take(kept, (observations.copies - held)[kept])
        trained, problems = _fit_to_predict(rest, settings, name)
        merged = np.bincount(observations.distinct[1], held).astype(float)
        fold = _one_fold(trained, cases, copies - merged, merged)
        fold, doubts = _reaching_far_rows(fold, fit, trained, cases)
        return fold, [*problems, *doubts]

    folds, problems = zip(*each_fit(without, parts, fit.settings, "Refitting"), strict=True)
    troubled: dict[str, list[str]] = defaultdict(list)
    for (name, _), found in zip(parts, problems, strict=True):
        troubled[name] += found
    return list(folds), carried_problems(troubled)


def _fit_to_predict(model: Model, settings: Settings, without: str) -> tuple[Fitted, list[str]]:
    """Among very many columns, predictions settle long before every coefficient does."""
    if model.examinable:
        return fit_again(model, settings, without)
    if model.selects:
        return fit_again(model, replace(settings, target_mcse=ROUGH_INCLUSION), without)
    trained = fit_again(model, replace(settings, **SHORT_RUN), without)[0]
    posterior, cases = trained.posterior, cases_of(model.observations)
    some = cases.take(np.arange(len(cases))[:: len(cases) // _ROWS_JUDGED + 1])
    eta = all_etas(some, posterior.pooled).T
    table = convergence_table(eta.reshape(*posterior.shape, -1), list(some.index))
    if table["r_hat"].median() <= HIGHEST_R_HAT:
        return trained, [*posterior.cautions, *sampler_problems(posterior.stats, posterior.tuning)]
    return trained, ["The chains disagree on the predictions, which blurs the path."]


def _one_fold(fit: Fitted, cases: Cases, kept: FloatArray, held: FloatArray) -> Folds:
    family, scored, (eta, aux) = fit.model.family, np.flatnonzero(held), _some_draws(fit, cases)
    return Folds(
        Objective(fitting_family(family), kept * _weight_of_a_copy(cases), cases.offset),
        eta,
        aux,
        targets=mean_response(fit, cases).to_numpy()[None],
        left_out=np.zeros(1, np.int64),
        removed=np.zeros(1),
        counts=np.array([held.sum()]),
        scored=scored,
        fold=0 * scored,
        copies=held[scored],
        log_chances=np.full((len(eta), len(scored)), -math.log(len(eta))),
    )


def _some_draws(fit: Fitted, cases: Cases) -> tuple[FloatArray, Blocks]:
    draws = some_draws(fit.posterior.pooled, _thinned(fit, len(cases)))
    aux = {one.name: draws[one.name][:, None] for one in fit.model.family.auxiliaries}
    return all_etas(cases, draws).T.copy(), aux


def _reaching_far_rows(
    fold: Folds, full: Fitted, trained: Fitted, cases: Cases
) -> tuple[Folds, tuple[str, ...]]:
    """If few of its draws carry a row's density, it is lent draws of the fit to all the rows.

    Those lie in the tail that the row needs. Weights undo the mixing of the two posteriors.
    """
    held, thinned = cases.take(fold.scored), _thinned(trained, len(cases))
    far_out = predictive_densities(trained, held, fold.copies, len(thinned))[1]
    if not far_out.any():
        return fold, ()
    log_density, error = bridged_density(full, trained, held, fold.copies)
    if not error < HIGHEST_TRUSTED_ERROR:
        return fold, far_out_problems(held.index[far_out])
    eta, aux = _some_draws(full, cases)
    totals = [
        total_log_likelihood(fit, held, fold.copies)[_thinned(fit, len(cases))]
        for fit in (trained, full)
    ]
    shares = math.log(len(eta) / len(thinned)) + np.concatenate(totals) - log_density
    log_chances = log_softmax(log_expit(-shares))
    return replace(
        fold,
        eta=np.vstack([fold.eta, eta]),
        aux={name: np.vstack([fold.aux[name], aux[name]]) for name in aux},
        log_chances=log_chances[:, None].repeat(len(held), axis=1),
    ), ()


def _reweighted(fit: Fitted, whole: Folds, rows: IntArray) -> Folds:
    """A fold for each of these rows, whose reference is the fit under the row's PSIS weights."""
    (cases, copies), first = distinct_cases(fit), fit.model.observations.distinct[0]
    weights = np.vstack([part.weights for *_, part in left_out_blocks(fit, first[rows])])
    parts = etas(cases, fit.posterior.pooled)
    chances = weights[:, _thinned(fit, len(cases))].T
    return replace(
        whole,
        targets=np.hstack([weights @ fit.model.family.mean(eta).T for _, eta in parts]),
        left_out=rows,
        removed=_weight_of_a_copy(cases)[rows],
        counts=copies[rows],
        scored=rows,
        fold=np.arange(len(rows)),
        copies=copies[rows],
        log_chances=np.log(np.maximum(chances / chances.sum(axis=0), 1e-300)),
    )


def _thinned(fit: Fitted, rows: int) -> IntArray:
    return fit.posterior.spaced(np.clip(DRAWS_BY_ROWS // rows, FEWEST_DRAWS, MOST_DRAWS))


def _weight_of_a_copy(cases: Cases) -> FloatArray:
    assert cases.trials is not None
    return cases.trials if cases.power is None else cases.trials * cases.power
