"""How well a fit predicts rows that it has not seen."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bvs_stan.arguments import flag, listing, one_of, rows_named
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.checks import roc
from bvs_stan.checks.calibration import NEAREST, calibration_of
from bvs_stan.checks.scores import LEAVE_ONE_OUT, NEW_DATA, Classification, Predicted, Regression
from bvs_stan.criteria.elpd import KFOLD_CURE
from bvs_stan.criteria.loo import left_out_blocks, loo
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.errors import DataError, OptionError, SamplingWarning, warn
from bvs_stan.formula import NewRows
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.blocks import some_draws
from bvs_stan.model.families import per_trial
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import (
    UNSEEN,
    Cases,
    cases_for,
    cases_of,
    log_likelihoods,
)
from bvs_stan.posterior.row_summaries import mean_response

# A row is named if predicting it by the response's mean would raise R² by this much.
_COSTLY = 0.25
_DRAWS_FOR_NOISE = 100
_POST_SELECTION = (
    "This is a post-selection refit: every row helped to choose its terms, so these scores are too "
    "good. Score the selection itself, or new data."
)


def performance(
    fit: Fitted,
    new: NewRows | None = None,
    threshold: float = 0.5,
    *,
    unseen: str = "error",
    groups: bool = True,
) -> Classification | Regression:
    """Score the predictions of `new`, or else the leave-one-out ones of the fitted rows."""
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise OptionError(f"threshold must be a probability from 0 to 1, not {threshold!r}.")
    if new is None and not flag("groups", groups):
        raise OptionError("groups=False needs new rows. For groups left out, use kfold(folds=).")
    one_of("unseen", unseen, UNSEEN)
    with one_blas_thread():
        cases = without = None
        if new is None:
            scored, without = left_out_predictions(fit)
        else:
            scored, cases = new_predictions(fit, new, unseen, groups)
        if fit.model.family.has_events:
            return _classification(fit, scored, float(threshold), without)
        return _regression(fit, scored, cases)


def left_out_predictions(fit: Fitted) -> tuple[Predicted, roc.WithoutEach]:
    """The predictions, and the posterior means behind them, without each row in turn."""
    check_posterior_fit(fit, "Leave-one-out performance")
    family, theta = fit.model.family, fit.posterior.pooled["theta"]
    cases = cases_of(fit.model.observations)
    problems = [*fit.posterior.problems, *[_POST_SELECTION] * (fit.model.selected_from is not None)]
    if len(unreliable := cases.index[loo(fit).unreliable]):
        problems.append(
            f"Pareto k is high for {len(unreliable)} of the rows ({listing(unreliable, 5)}), so "
            f"these scores are unreliable, and probably too good. {KFOLD_CURE}"
        )
        warn(problems[-1], SamplingWarning)
    first, group = fit.model.observations.distinct
    # Only the ranking of events needs the coefficients.
    theta = theta if family.has_events else theta[:, :0]
    predicted, without = np.empty(len(first)), np.empty((len(first), theta.shape[1]))
    mean_eta = np.empty(len(first))
    for rows, eta, part in left_out_blocks(fit, first):
        mean_eta[rows] = np.einsum("ij,ij->i", part.weights, eta)
        predicted[rows] = np.einsum("ij,ij->i", part.weights, family.mean(eta))
        without[rows] = part.weights @ theta
    table = prediction_table(cases, predicted[group])
    scored = Predicted(LEAVE_ONE_OUT, table, cases.index[:0], tuple(problems))
    return scored, roc.WithoutEach(without[group], mean_eta[group])


def new_predictions(
    fit: Fitted, new: NewRows, unseen: str = "error", groups: bool = True
) -> tuple[Predicted, Cases]:
    """The predictions of the new rows that are complete, and those rows."""
    cases = cases_for(fit, new, unseen, groups, with_response=True)
    assert cases.y is not None and cases.trials is not None
    complete = ~np.isnan(cases.y + cases.trials + cases.offset)
    counted = complete if cases.weights is None else complete & (cases.weights > 0)
    if not cases.trials[counted].any():
        raise DataError("The new data has no complete row to score, with a response and trials.")
    problems = list(fit.posterior.problems)
    if len(dropped := cases.index[~complete]):
        problems.append(
            f"{len(dropped)} of the {len(cases)} new rows are incomplete, and were not scored "
            f"({rows_named(dropped)})."
        )
    cases = cases.take(np.flatnonzero(counted))
    # Equal rows are predicted once, so that rounding cannot break their tie.
    first, group = cases.distinct
    predicted = mean_response(fit, cases.take(first)).to_numpy()[group]
    return Predicted(NEW_DATA, prediction_table(cases, predicted), dropped, tuple(problems)), cases


def prediction_table(cases: Cases, predicted: FloatArray) -> pd.DataFrame:
    """The `predictions` of these rows."""
    columns = {"observed": cases.y, "trials": cases.trials, "predicted": predicted}
    weights = {} if cases.weights is None else {"weight": cases.weights}
    return pd.DataFrame(columns | weights, cases.index)


def _calibration(fit: Fitted, scored: Predicted) -> dict[str, Any]:
    y, trials, predicted = scored.weighted()
    intercept, slope = calibration_of(fit.model.family, per_trial(y, trials), trials, predicted)
    # Leaving a row out moves its prediction away from it. A negative slope shows nothing else.
    if scored.method == LEAVE_ONE_OUT and slope < 0:
        slope = math.nan
    return {"calibration_intercept": intercept, "calibration_slope": slope}


def _log_score(fit: Fitted, cases: Cases | None) -> float:
    """The mean log predictive density of the new rows, or else of each fitted row left out."""
    if cases is None:
        return loo(fit).elpd / float(fit.model.observations.weights.sum())
    parts = log_likelihoods(fit, replace(cases, power=None))
    each = np.concatenate([logsumexp(log_lik, axis=1) for _, _, log_lik in parts])
    return float(np.average(each, weights=cases.weights) - math.log(fit.posterior.size))


def _regression(fit: Fitted, scored: Predicted, cases: Cases | None) -> Regression:
    y, (_, weights, predicted) = scored.predictions["observed"].to_numpy(), scored.weighted()
    error, variance = (
        float(np.average((y - centre) ** 2, weights=weights))
        for centre in (predicted, np.average(y, weights=weights))
    )
    r2 = 1 - error / variance if np.ptp(y) else math.nan
    scores: dict[str, Any] = _calibration(fit, scored) | {"log_score": _log_score(fit, cases)}
    scored = replace(
        scored, problems=(*scored.problems, *wild_predictions(fit, scored.predictions))
    )
    return Regression(**vars(scored), **scores, rmse=math.sqrt(error), r2=r2)


def wild_predictions(fit: Fitted, table: pd.DataFrame) -> list[str]:
    """The note, if a few rows of a `prediction_table` are so far off that they decide R²."""
    weights = np.asarray(table.get("weight", np.ones(len(table))))
    y, predicted = table["observed"].to_numpy(), (table["trials"] * table["predicted"]).to_numpy()
    plain = weights * (y - np.average(y, weights=weights)) ** 2
    errors = weights * (y - predicted) ** 2
    # Where most rows are predicted badly, as after a shift, none is to blame.
    costly = np.flatnonzero(errors - plain > _COSTLY * plain.sum())
    if not (np.ptp(y) and len(costly) < len(y) / 10 and errors[costly].sum() > errors.sum() / 2):
        return []
    costly = costly[np.argsort(-errors[costly])]
    cause = "Look for an extreme value of a predictor there."
    if fit.model.family.link == "log":
        cause += " The log link magnifies it, so that predictor's logarithm may fit better."
    return [
        f"{errors[costly].sum() / errors.sum():.0%} of the squared error, which sets R², comes "
        f"from {rows_named(table.index[costly])}. The worst prediction is "
        f"{predicted[costly[0]]:.5g}, for an observed {y[costly[0]]:.5g}. {cause}"
    ]


def _classification(
    fit: Fitted, scored: Predicted, threshold: float, without: roc.WithoutEach | None
) -> Classification:
    events, trials, p = scored.weighted()
    others, fields, standing, noise = trials - events, dict(vars(scored)), p, 0.0
    if not (events.any() and others.any()):
        auc, curve = math.nan, pd.DataFrame(columns=roc.RATES, dtype=float)
        fields["problems"] += ("The rows hold one class only, so there is no AUC.",)
    elif without is None:
        auc = roc.area_under(curve := roc.roc_curve(p, events, others))
    else:
        cases = replace(cases_of(fit.model.observations), y=events, trials=trials)
        draws = fit.posterior.pooled
        auc, standing = roc.leave_pairs_out(cases, draws["theta"], without)
        noise = roc.noise_share(cases, some_draws(draws, fit.posterior.spaced(_DRAWS_FOR_NOISE)))
        curve = roc.roc_curve(standing, events, others)
    brier = float((events @ (1 - p) ** 2 + others @ p**2) / trials.sum())
    bounded = np.clip(p, NEAREST**2, 1 - NEAREST)
    log_score = float((events @ np.log(bounded) + others @ np.log1p(-bounded)) / trials.sum())

    def tally(at: float) -> FloatArray:
        called = _called_events(p, standing, at)
        return np.array([others, events]) @ np.column_stack([~called, called])

    counts = tally(threshold)
    counts = counts if (counts % 1).any() else counts.astype(np.int64)
    classes = pd.Index(fit.model.family.classes)
    confusion = pd.DataFrame(counts, classes.rename("observed"), classes.rename("predicted"))
    return Classification(
        **fields,
        **_calibration(fit, scored),
        log_score=log_score,
        auc=auc,
        auc_interval=roc.auc_interval(auc, standing, events, others, noise),
        brier=brier,
        threshold=threshold,
        confusion=confusion,
        thresholds=_rates({at: tally(at) for at in _thresholds(fit, threshold)}),
        roc=curve,
        standing=standing,
    )


def _thresholds(fit: Fitted, chosen: float) -> list[float]:
    """The user's; and those that give the rarer class half, once and twice its fitted share."""
    observations = fit.model.observations
    share = float(np.average(observations.rate, weights=observations.frequency))
    rarer = [float(f"{min(share, 1 - share) * times:.2g}") for times in (0.5, 1, 2)]
    usual = [one if share <= 0.5 else round(1 - one, 12) for one in rarer if one < 0.9]
    return sorted({chosen, *usual})


def _rates(tallies: dict[float, FloatArray]) -> pd.DataFrame:
    """From each threshold's confusion table."""
    cleared, false_alarms, missed, caught = np.reshape([*tallies.values()], (-1, 4)).T
    with np.errstate(invalid="ignore"):
        rates = {
            "flagged": (false_alarms + caught) / (cleared + false_alarms + missed + caught),
            "sensitivity": caught / (caught + missed),
            "specificity": cleared / (cleared + false_alarms),
            "precision": caught / (caught + false_alarms),
        }
    return pd.DataFrame(rates, pd.Index(tallies, name="threshold"))


def _called_events(p: FloatArray, standing: FloatArray, threshold: float) -> BoolArray:
    """The rows at or over the threshold, unless their own responses put many of them there.

    Leaving out puts a row that is at the threshold on the wrong side of it. If that moves more rows
    than chance could, the same probabilities are dealt out again in order of standing.
    """
    dealt = np.empty(len(p))
    dealt[np.argsort(standing)] = np.sort(p)
    fair = pd.Series(dealt).groupby(standing).transform("mean").to_numpy() >= threshold
    plain = p >= threshold
    return fair if (fair != plain).sum() > math.sqrt(len(p)) else plain
