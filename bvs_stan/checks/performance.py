"""How well a fit predicts rows that it has not seen."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, rows_named
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.checks import roc
from bvs_stan.criteria.elpd import KFOLD_CURE
from bvs_stan.criteria.loo import left_out_blocks, loo
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.errors import DataError, OptionError, SamplingWarning, warn, with_warnings
from bvs_stan.formula import NewRows
from bvs_stan.inference import one_blas_thread
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, cases_of, mean_response

LEAVE_ONE_OUT, NEW_DATA = "leave-one-out", "new data"
_POST_SELECTION = (
    "This is a post-selection refit: every row helped to choose its terms, so these scores are too "
    "good. Score the selection itself, or new data."
)


@dataclass(frozen=True, eq=False, repr=False)
class Performance:
    """What the scores of every family have.

    Attributes
    ----------
    method : {"leave-one-out", "new data"}
    predictions
        Each scored row's `observed` response, `trials`, and `predicted` response per trial; and its
        `weight`, if the rows have weights, by which it counts in every score.
    dropped
        The labels of the new rows that were incomplete, and so not scored.
    problems
        The reasons, if any, to distrust the scores.
    """

    method: str
    predictions: pd.DataFrame
    dropped: pd.Index
    problems: tuple[str, ...]

    def _page(self, *lines: str) -> str:
        title = f"Performance on {len(self.predictions)} rows ({self.method})"
        weighted = ", weighted" * ("weight" in self.predictions)
        return with_warnings([title + weighted, *lines], self.problems)

    def weighted(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each row's response and trials, both times its weight, and its prediction."""
        table = self.predictions
        y, trials, predicted = table[["observed", "trials", "predicted"]].to_numpy().T
        weights = table["weight"].to_numpy() if "weight" in table else 1.0
        return weights * y, weights * trials, predicted


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Performance):
    """The scores of predicted probabilities. Each trial counts once.

    Attributes
    ----------
    auc
        The chance that an event outranks a non-event; NaN if the rows lack either. Without new
        data, both rows of each pair are left out.
    brier
        The mean squared error of the probabilities.
    confusion
        Trials by observed and predicted class, the event last. A probability of `threshold` or
        more predicts the event.
    roc
        The curve's `false_positive_rate` and `true_positive_rate`.
    standing
        Numbers that order the rows as the curve does. Order or bin the rows by these: among nearly
        equal rows, leave-one-out predictions would part the events from the rest.
    """

    auc: float
    brier: float
    threshold: float
    confusion: pd.DataFrame
    roc: pd.DataFrame
    standing: FloatArray

    def __repr__(self) -> str:
        return self._page(
            f"  AUC    {self.auc:.3f}",
            f"  Brier  {self.brier:.4f}",
            f"Predicting the event at a probability of {self.threshold:g} or more:",
            self.confusion.to_string(),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Performance):
    """The root mean squared error, and `r2`, which is negative if the rows' mean does better."""

    rmse: float
    r2: float

    def __repr__(self) -> str:
        return self._page(f"  RMSE  {self.rmse:.4g}", f"  R²    {self.r2:.3f}")


def performance(
    fit: Fitted, new: NewRows | None = None, threshold: float = 0.5
) -> Classification | Regression:
    """Score the predictions of `new`, or else the leave-one-out ones of the fitted rows."""
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise OptionError(f"threshold must be a probability from 0 to 1, not {threshold!r}.")
    with one_blas_thread():
        if new is None:
            scored, pairing = left_out_predictions(fit)
        else:
            scored, pairing = _of_new_rows(fit, new), None
        if not fit.model.family.has_events:
            return _regression(scored)
        return _classification(fit, scored, float(threshold), pairing)


def left_out_predictions(fit: Fitted) -> tuple[Performance, roc.WithoutEach]:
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
    table = _table(cases, predicted[group])
    scored = Performance(LEAVE_ONE_OUT, table, cases.index[:0], tuple(problems))
    return scored, roc.WithoutEach(without[group], mean_eta[group])


def _of_new_rows(fit: Fitted, new: NewRows) -> Performance:
    cases = cases_of(fit.model.observations, new, with_response=True)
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
    return Performance(NEW_DATA, _table(cases, predicted), dropped, tuple(problems))


def _table(cases: Cases, predicted: FloatArray) -> pd.DataFrame:
    columns = {"observed": cases.y, "trials": cases.trials, "predicted": predicted}
    weights = {} if cases.weights is None else {"weight": cases.weights}
    return pd.DataFrame(columns | weights, cases.index)


def _regression(scored: Performance) -> Regression:
    y, (_, weights, predicted) = scored.predictions["observed"].to_numpy(), scored.weighted()
    error, variance = (
        float(np.average((y - centre) ** 2, weights=weights))
        for centre in (predicted, np.average(y, weights=weights))
    )
    r2 = 1 - error / variance if np.ptp(y) else math.nan
    return Regression(**vars(scored), rmse=math.sqrt(error), r2=r2)


def _classification(
    fit: Fitted, scored: Performance, threshold: float, without: roc.WithoutEach | None
) -> Classification:
    events, trials, p = scored.weighted()
    others, fields, standing = trials - events, dict(vars(scored)), p
    if not (events.any() and others.any()):
        auc, curve = math.nan, pd.DataFrame(columns=roc.RATES, dtype=float)
        fields["problems"] += ("The rows hold one class only, so there is no AUC.",)
    elif without is None:
        auc = roc.area_under(curve := roc.roc_curve(p, events, others))
    else:
        cases, draws = cases_of(fit.model.observations), fit.posterior.pooled["theta"]
        auc, standing = roc.leave_pairs_out(replace(cases, y=events, trials=trials), draws, without)
        curve = roc.roc_curve(standing, events, others)
    brier = float((events @ (1 - p) ** 2 + others @ p**2) / trials.sum())
    called = _called_events(p, standing, threshold)
    counts = np.array([others, events]) @ np.column_stack([~called, called])
    counts = counts if (counts % 1).any() else counts.astype(np.int64)
    classes = pd.Index(fit.model.family.classes)
    confusion = pd.DataFrame(counts, classes.rename("observed"), classes.rename("predicted"))
    return Classification(
        **fields,
        auc=auc,
        brier=brier,
        threshold=threshold,
        confusion=confusion,
        roc=curve,
        standing=standing,
    )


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
