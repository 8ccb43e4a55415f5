"""Plots of leave-one-out predictions, and of how far they can be trusted."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from bvs_stan.arrays import FloatArray, IntArray, distinct_rows
from bvs_stan.checks.performance import Classification, Regression, performance
from bvs_stan.criteria.loo import loo
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.criteria.psis import highest_trusted_k
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, LITERAL, MAIN, REFERENCE, Plot
from bvs_stan.display.plots.residuals import binned
from bvs_stan.display.plots.subsets import random_rows, rows_note, with_draws, with_rows
from bvs_stan.display.rounding import percent
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import cases_of, log_likelihoods

MOST_ROWS_SMOOTHED, MOST_ROWS_SCORED = 2000, 10_000
MOST_ROWS_NAMED = 5
CALIBRATION_BINS = 10

_SCREENING_DRAWS = 100
_SQUARE = 3.8, 5.0


def pareto_k(fit: Fitted) -> Plot:
    """Each row's Pareto k, against the value above which LOO is unreliable."""
    rows, total = _rows_to_smooth(fit), fit.model.observations.n
    found = loo(with_rows(fit, rows)).pareto_k
    k, x = found.to_numpy(), fit.model.design.positions[rows]
    limit = highest_trusted_k(fit.posterior.size)
    high, infinite = k > limit, np.isinf(k)
    y = np.where(infinite, k[~infinite].max(initial=1) + 0.2, k)
    plot = canvas.new_plot("Pareto k of leave-one-out", 2.6)
    (axes,) = canvas.add_axes(plot)
    axes.plot(
        x[~high],
        y[~high],
        "o",
        color=MAIN,
        ms=3,
        mew=0,
        alpha=0.6,
        rasterized=True,
        label="reliable",
    )
    axes.plot(x[high], y[high], "D", color=ACCENT, ms=4, label="unreliable")
    axes.axhline(limit, **REFERENCE)
    for row in np.argsort(-k, kind="stable")[: min(MOST_ROWS_NAMED, high.sum())]:
        name = canvas.shortened([found.index[row]], 20)[0] + " (infinite)" * bool(infinite[row])
        axes.annotate(name, (x[row], y[row]), (4, 3), "data", "offset points", size=8, **LITERAL)
    axes.margins(y=0.1)
    axes.set(xlabel="Position in the data", ylabel="Pareto k")
    canvas.add_notes(
        plot,
        f"{high.sum():,} of {len(k):,} rows are above {limit:.2g}, where LOO is unreliable.",
        f"Of the {total:,} rows, these are the {MOST_ROWS_SMOOTHED // 2:,} whose likelihood varies "
        "most between draws, and a random sample." * (len(rows) < total),
    )
    return plot


def calibration(fit: Fitted, prob: float) -> Plot:
    """The observed share of events against the leave-one-out probability, in bins."""
    result, note = _classification(fit)
    events, trials, predicted = (
        result.predictions[name].to_numpy() for name in ("observed", "trials", "predicted")
    )
    count = int(np.clip(trials.sum() // 10, 2, CALIBRATION_BINS))
    bins = binned(predicted, events, trials, count, _alike_together(fit, predicted))
    hits, misses = bins.observed * bins.trials, (1 - bins.observed) * bins.trials
    ends = stats.beta.interval(prob, hits + 0.5, misses + 0.5)
    plot, axes = _unit_square("Calibration, leave-one-out")
    axes.vlines(bins.predicted, *ends, color=MAIN, linewidth=1.2, label="interval")
    axes.plot(bins.predicted, bins.observed, "o", color=MAIN, ms=5, clip_on=False, label="bins")
    # Rare events would otherwise huddle in one corner.
    top = min(1, 1.1 * max(ends[1].max(), bins.predicted.max()))
    axes.set(xlim=(0, top), ylim=(0, top))
    axes.set(xlabel="Predicted probability", ylabel="Observed share of events")
    key = f"Rows are pooled by probability. Bars: {percent(prob)} intervals."
    canvas.add_notes(plot, f"Brier score {result.brier:.3g}.", key, note)
    return plot


def roc(fit: Fitted) -> Plot:
    """The cross-validated ROC curve, with its area."""
    result, note = _classification(fit)
    plot, axes = _unit_square(f"ROC curve, leave-one-out: AUC {result.auc:.3f}")
    rates = result.roc["false_positive_rate"], result.roc["true_positive_rate"]
    axes.plot(*rates, color=MAIN, clip_on=False, label="curve")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="False positive rate", ylabel="True positive rate")
    canvas.add_notes(plot, "The diagonal is what guessing achieves.", note)
    return plot


@criterion
def scores(fit: Fitted) -> tuple[Classification | Regression, str]:
    """Leave-one-out performance, and a note if it is of a sample of the rows."""
    rows = random_rows(fit, MOST_ROWS_SCORED)
    return performance(with_rows(fit, rows)), rows_note(fit, rows)


def _classification(fit: Fitted) -> tuple[Classification, str]:
    result, note = scores(fit)
    assert isinstance(result, Classification)
    if result.roc.empty:
        raise UnavailableError(
            f"One class is too rare to appear among the {MOST_ROWS_SCORED:,} rows that a plot "
            "samples. The fit's performance() scores every row."
        )
    return result, note + " Warning: unreliable; print performance()." * bool(result.problems)


def _alike_together(fit: Fitted, predicted: FloatArray) -> FloatArray:
    """The scored rows' predictions, averaged over rows with equal predictors.

    Leaving a row out moves its prediction away from its own response, so among equal rows the
    predictions themselves would sort the events from the rest.
    """
    cases = cases_of(fit.model.observations).take(random_rows(fit, MOST_ROWS_SCORED))
    group = distinct_rows(cases.x.raw, cases.offset)[1]
    return (np.bincount(group, predicted) / np.bincount(group))[group]


def _unit_square(title: str) -> tuple[Plot, Axes]:
    plot = canvas.new_plot(title, *_SQUARE)
    (axes,) = canvas.add_axes(plot)
    axes.plot([0, 1], [0, 1], **REFERENCE)
    return plot, axes


def _rows_to_smooth(fit: Fitted) -> IntArray:
    """Every row or, of too many, a sample and those whose k is likeliest to be high."""
    observations, half = fit.model.observations, MOST_ROWS_SMOOTHED // 2
    if observations.n <= MOST_ROWS_SMOOTHED:
        return np.arange(observations.n)
    blocks = log_likelihoods(with_draws(fit, _SCREENING_DRAWS), cases_of(observations))
    variance = np.concatenate([log_lik.var(axis=1) for *_, log_lik in blocks])
    return np.union1d(np.argsort(variance)[-half:], random_rows(fit, half))
