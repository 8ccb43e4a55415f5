"""Plots of predictions for rows that the fit has not seen, and of how far they can be trusted."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv

from bvs_stan.arguments import shown_labels
from bvs_stan.arrays import IntArray
from bvs_stan.checks.performance import performance
from bvs_stan.checks.scores import Classification, Regression
from bvs_stan.criteria.loo import pareto_k_of
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.criteria.psis import highest_trusted_k
from bvs_stan.criteria.user_program import Bayesian, loo
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, LITERAL, MAIN, REFERENCE, Plot
from bvs_stan.display.plots.residuals import Bins, binned, incomplete_note
from bvs_stan.display.plots.subsets import random_rows
from bvs_stan.display.rounding import percent
from bvs_stan.errors import UnavailableError
from bvs_stan.formula import NewRows
from bvs_stan.posterior import Fitted

MOST_ROWS_SMOOTHED, MOST_ROWS_SCORED = 2000, 10_000
MOST_ROWS_NAMED = 5
CALIBRATION_BINS = 10

# Of a bin's standard error.
_RESOLVED = 0.1


def pareto_k(fit: Bayesian) -> Plot:
    """Each row's Pareto k, against the value above which LOO is unreliable."""
    result = loo(fit)
    rows: IntArray
    if isinstance(fit, Fitted):
        sample = random_rows(fit, MOST_ROWS_SMOOTHED)
        rows = np.union1d(result.unreliable[:MOST_ROWS_SMOOTHED], sample)
        x, k = fit.model.design.positions[rows], pareto_k_of(fit, rows)
    else:
        rows = np.arange(len(result.pointwise))
        x, k = rows + 1, result.pareto_k.to_numpy()
    unreliable, total = result.unreliable, len(result.pointwise)
    labels, limit = result.pointwise.index[rows], highest_trusted_k(fit.posterior.size)
    high, infinite = np.isin(rows, unreliable), np.isinf(k)
    y = np.where(infinite, k[~infinite].max(initial=1) + 0.2, k)
    plot, (axes,) = canvas.new_plot("Pareto k of leave-one-out", 2.6)
    dots: dict[str, Any] = {"color": MAIN, "ms": 3, "mew": 0, "alpha": 0.6, "rasterized": True}
    axes.plot(x[~high], y[~high], "o", label="reliable", **dots)
    axes.plot(x[high], y[high], "D", color=ACCENT, ms=4, label="unreliable")
    axes.axhline(limit, **REFERENCE)
    for row in np.flatnonzero(high)[np.argsort(-k[high], kind="stable")[:MOST_ROWS_NAMED]]:
        name = canvas.shortened(shown_labels(labels[[row]]), 20)[0] + " (infinite)" * bool(
            infinite[row]
        )
        axes.annotate(name, (x[row], y[row]), (4, 3), "data", "offset points", size=8, **LITERAL)
    axes.margins(y=0.1)
    axes.set(xlabel="Position in the data", ylabel="Pareto k")
    canvas.add_notes(
        plot,
        f"LOO is unreliable for {len(unreliable):,} of the {total:,} rows, whose k is "
        f"above {limit:.2g}.",
        "Other rows above the line have weights so even that k does not matter."
        * bool((k[~high] > limit).any()),
        f"Shown: unreliable rows, and a random {MOST_ROWS_SMOOTHED:,} of all."
        * (len(rows) < total),
    )
    return plot


def calibration(fit: Fitted, prob: float, new: NewRows | None, unseen: str) -> Plot:
    """The observed share of events against the predicted probability, in bins."""
    result, note = _classification(fit, new, unseen)
    events, trials, predicted = result.weighted()
    count = int(np.clip(trials.sum() // 10, 2, CALIBRATION_BINS))
    bins = _pooled_where_alike(binned(predicted, events, trials, count, result.standing))
    hits, misses = bins.observed * bins.trials, (1 - bins.observed) * bins.trials
    ends = [betaincinv(hits + 0.5, misses + 0.5, (1 + side * prob) / 2) for side in (-1, 1)]
    plot, axes = _unit_square(f"Calibration, {result.method}")
    axes.vlines(bins.predicted, *ends, color=MAIN, linewidth=1.2, label="interval")
    axes.plot(bins.predicted, bins.observed, "o", color=MAIN, ms=5, clip_on=False, label="bins")
    # Rare events would otherwise huddle in one corner.
    top = min(1, 1.1 * max(ends[1].max(), bins.predicted.max()))
    axes.set(xlim=(0, top), ylim=(0, top))
    axes.set(xlabel="Predicted probability", ylabel="Observed share of events")
    key = f"Rows are pooled by probability. Bars: {percent(prob)} intervals."
    said = result.scores()
    line = f"intercept {said['calibration intercept']}, slope {said['calibration slope']}"
    canvas.add_notes(plot, f"Brier score {result.brier:.3g}; {line}.", key, note)
    return plot


def roc(fit: Fitted, new: NewRows | None, unseen: str) -> Plot:
    """The ROC curve of new rows, or else the cross-validated one, with its area."""
    result, note = _classification(fit, new, unseen)
    plot, axes = _unit_square(f"ROC curve, {result.method}: AUC {result.auc:.3f}")
    rates = result.roc["false_positive_rate"], result.roc["true_positive_rate"]
    axes.plot(*rates, color=MAIN, clip_on=False, label="curve")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="False positive rate", ylabel="True positive rate")
    canvas.add_notes(
        plot, f"AUC {result.scores()['AUC']}. The diagonal is what guessing achieves.", note
    )
    return plot


def scores(
    fit: Fitted, new: NewRows | None = None, unseen: str = "error"
) -> tuple[Classification | Regression, str]:
    """The performance on new rows or else left-out ones, and a note if some are not scored."""
    if new is None:
        return left_out_scores(fit)
    result = performance(fit, new, unseen=unseen)
    return result, incomplete_note(result)


@criterion
def left_out_scores(fit: Fitted) -> tuple[Classification | Regression, str]:
    """Those of the fitted rows, or of a sample of very many."""
    rows, total = random_rows(fit, MOST_ROWS_SCORED), fit.model.observations.n
    if len(rows) == total:
        return performance(fit), ""
    sample = Fitted(fit.model.take(rows), fit.settings, fit.posterior)
    return performance(sample), f"From a random {len(rows):,} of the {total:,} rows."


def _classification(fit: Fitted, new: NewRows | None, unseen: str) -> tuple[Classification, str]:
    result, note = scores(fit, new, unseen)
    assert isinstance(result, Classification)
    if new is not None:
        if result.roc.empty:
            raise UnavailableError("The new rows hold one class only.")
        return result, note
    if result.roc.empty:
        raise UnavailableError(
            f"One class is too rare to appear among the {MOST_ROWS_SCORED:,} rows that a plot "
            "samples. The fit's performance() scores every row."
        )
    return result, note + " Warning: unreliable; print performance()." * bool(result.problems)


def _pooled_where_alike(bins: Bins) -> Bins:
    """The bins, joined where their predictions differ by far less than the data could show."""
    apart = np.abs(np.diff(bins.predicted)) > _RESOLVED * bins.se[1:]
    group = np.append(0, apart.cumsum())
    return Bins.of(group, bins.predicted, bins.observed * bins.trials, bins.trials)


def _unit_square(title: str) -> tuple[Plot, Axes]:
    plot, (axes,) = canvas.new_plot(title, 3.8, width=5.0)
    axes.plot([0, 1], [0, 1], **REFERENCE)
    return plot, axes
