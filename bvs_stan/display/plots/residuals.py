"""What the fit leaves unexplained."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.checks.performance import new_predictions, prediction_table
from bvs_stan.checks.scores import Predicted
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, MUTED, REFERENCE, Plot
from bvs_stan.display.plots.subsets import random_rows, with_draws
from bvs_stan.display.rounding import percent
from bvs_stan.formula import NewRows
from bvs_stan.model.families.links import LINKS
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import cases_of
from bvs_stan.posterior.row_summaries import mean_response

MOST_POINTS, EXTREMES = 5000, 100
MOST_BINS = 40
# Beyond this, a probability is lost in rounding.
LARGEST_SCORE = 8

_QUANTILE_KEY = (
    "A quantile residual is a response's place in its fitted distribution, as a normal score of at "
    f"most {LARGEST_SCORE}: under a sound model its SD is 1."
)


@dataclass(frozen=True, eq=False)
class Bins:
    """Rows pooled by predicted probability. `se` is the share's, if the predictions are right."""

    predicted: FloatArray
    observed: FloatArray
    trials: FloatArray
    se: FloatArray

    @classmethod
    def of(
        cls, group: IntArray, chance: FloatArray, events: FloatArray, trials: FloatArray
    ) -> Self:
        """The rows of each group as one bin. A group without trials has none."""
        expected = trials * chance
        parts = trials, expected, events, expected * (1 - chance)
        totals = np.array([np.bincount(group, part) for part in parts])
        size, predicted, observed, variance = totals[:, totals[0] > 0]
        return cls(predicted / size, observed / size, size, np.sqrt(variance) / size)


def binned(
    probability: FloatArray, events: FloatArray, trials: FloatArray, count: int, order: FloatArray
) -> Bins:
    """Up to `count` bins of about equally many trials, along the values in `order`."""
    # Equal values share a bin: parting them by position would plot the order of the rows.
    order = np.round((order - order.min()) / (np.ptp(order) or 1), 12)
    edges = np.quantile(order, np.arange(1, count) / count, weights=trials, method="inverted_cdf")
    return Bins.of(np.searchsorted(edges, order), probability, events, trials)


def residuals(fit: Fitted, prob: float, new: NewRows | None, unseen: str) -> Plot:
    """Against predicted values, as a histogram and against the normal; binned, for events."""
    used = fit if fit.model.family.linear else with_draws(fit)
    if new is None:
        cases = cases_of(fit.model.observations)
        table = prediction_table(cases, mean_response(used, cases).to_numpy())
        seen = Predicted("fitted", table, cases.index[:0], ())
    else:
        seen = new_predictions(used, new, unseen)[0]
    plot = _of_events(seen, prob) if fit.model.family.has_events else _of_values(fit, seen)
    if new is not None:
        plot.suptitle(f"{plot.get_suptitle()}, {seen.method}", fontsize=11)
    draws = f"{used.posterior.size:,} of the {fit.posterior.size:,} draws"
    canvas.add_notes(
        plot, f"The fitted values are from {draws}." * (used is not fit), incomplete_note(seen)
    )
    return plot


def incomplete_note(seen: Predicted) -> str:
    """A sentence if some new rows could not be used."""
    used, lost = len(seen.predictions), len(seen.dropped)
    return f"From the {used:,} complete rows of {used + lost:,}." * bool(lost)


def _of_values(fit: Fitted, seen: Predicted) -> Plot:
    family, (y, fitted) = fit.model.family, seen.predictions[["observed", "predicted"]].to_numpy().T
    scores = y - fitted if family.linear else _quantile_residuals(fit, y, fitted)
    residual = scores if family.discrete else y - fitted
    score_name = "Residual" if family.linear else "Quantile residual"
    name = score_name if family.discrete else "Residual"
    plot, (scatter, histogram, normal) = canvas.new_plot("Residuals", 2.3, columns=3)
    rows = random_rows(fit, MOST_POINTS, len(y))
    _points(scatter, fitted[rows], residual[rows], seen.weights[rows])
    if len(rows) < len(residual):
        largest = np.argsort(np.abs(residual))[-EXTREMES:]
        scatter.plot(fitted[largest], residual[largest], "+", color=ACCENT, ms=3, label="largest")
    scatter.axhline(0, **REFERENCE)
    scatter.set(xlabel="Fitted value", ylabel=name)
    if family.discrete and fitted.max() > 10 * fitted.min():
        scatter.set_xscale("log")
    bars = min(MOST_BINS, int(np.sqrt(len(residual))) + 1)
    histogram.hist(residual, bars, weights=seen.weights, color=MAIN)
    histogram.set(xlabel=name, ylabel="Rows")
    _against_normal(normal, scores, seen.weights)
    normal.set(xlabel="Normal quantile", ylabel=score_name)
    thinned = (
        f"Of the {len(residual):,} rows, the first panel has a random {MOST_POINTS:,} and, as "
        f"crosses, the {EXTREMES} largest residuals; the last is thinned between its tails."
    )
    canvas.add_notes(
        plot,
        "A sound model leaves a level band on the left, and a straight line on the right.",
        _QUANTILE_KEY * (not family.linear),
        "Rows count by their weights, which the points' areas show." * bool(np.ptp(seen.weights)),
        thinned * (len(residual) > MOST_POINTS),
    )
    return plot


def _quantile_residuals(fit: Fitted, y: FloatArray, fitted: FloatArray) -> FloatArray:
    """Dunn and Smyth's (1996), in which a count takes a random place within its own probability."""
    family = fit.model.family
    aux = {name: np.median(fit.posterior.pooled[name], keepdims=True) for name in family.nominal}
    eta, trials = LINKS[family.link].function(fitted), np.ones(1)
    place = family.cdf(y, trials, eta, aux)
    if family.discrete:
        own = place - family.cdf(y - 1, trials, eta, aux)
        place -= own * fit.settings.rng("residuals").random(len(y))
    return np.clip(ndtri(place), -LARGEST_SCORE, LARGEST_SCORE)


def _against_normal(axes: Axes, values: FloatArray, weights: FloatArray) -> None:
    order, n = np.argsort(values), len(values)
    ordered, shares = values[order], weights[order] / weights.sum()
    places = shares.cumsum() - shares / 2
    ranks = np.arange(n)
    ranks = ranks[(ranks % -(-n // MOST_POINTS) == 0) | (np.minimum(ranks, ranks[::-1]) < EXTREMES)]
    scores = ndtri(places[ranks])
    _points(axes, scores, ordered[ranks], shares[ranks])
    lower, upper = np.interp([0.25, 0.75], places, ordered)
    ends = scores[[0, -1]]
    axes.plot(ends, (lower + upper + ends * (upper - lower) / ndtri(0.75)) / 2, **REFERENCE)


def _points(axes: Axes, x: FloatArray, y: FloatArray, weights: FloatArray) -> None:
    size, alpha = (2.5, 0.4) if len(x) > 300 else (4, 0.8)
    style: dict[str, Any] = {"color": MAIN, "alpha": alpha, "rasterized": True, "label": "rows"}
    if np.ptp(weights):
        axes.scatter(x, y, size**2 * weights / weights.mean(), linewidths=0, **style)
    else:
        axes.plot(x, y, "o", ms=size, mew=0, **style)


def _of_events(seen: Predicted, prob: float) -> Plot:
    events, trials, fitted = seen.weighted()
    bins = binned(fitted, events, trials, min(MOST_BINS, int(np.sqrt(trials.sum()))), fitted)
    residual, band = bins.observed - bins.predicted, ndtri((1 + prob) / 2) * bins.se
    outside = np.abs(residual) > band
    plot, (axes,) = canvas.new_plot("Binned residuals", 2.8)
    axes.vlines(bins.predicted, -band, band, color=MUTED, alpha=0.35, linewidth=5, label="band")
    axes.plot(bins.predicted, residual, "o", color=MAIN, ms=5, label="bins")
    axes.plot(bins.predicted[outside], residual[outside], "D", color=ACCENT, ms=5.5)
    axes.axhline(0, **REFERENCE)
    axes.set(xlabel="Mean fitted probability", ylabel="Observed share less fitted")
    canvas.add_notes(
        plot,
        f"Rows are pooled by fitted probability. {(~outside).sum()} of {len(outside)} bins lie "
        f"within their grey bars, as about {percent(prob)} should.",
    )
    return plot
