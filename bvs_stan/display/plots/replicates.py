"""The observed response beside responses that the model simulates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from bvs_stan.arrays import FloatArray
from bvs_stan.checks.replicates import StatisticCheck, replicates, single_rows
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, MUTED, REFERENCE, Plot
from bvs_stan.display.plots.marginals import GRID_POINTS, Marginal, smoothed
from bvs_stan.display.rounding import percent
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.summaries import interval_ends

MOST_ROWS = 20_000
REPLICATES_DRAWN, REPLICATES_COUNTED = 40, 400
MOST_BARS = 30
_AXIS_CHARACTERS = 80
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Responses:
    """The observed data set, if there is one, and simulated ones, with the rows' weights."""

    observed: FloatArray | None
    simulated: FloatArray
    weights: FloatArray
    note: str

    @classmethod
    def of(cls, fit: Fitted, count: int) -> Self:
        observations, (rows, weights) = fit.model.observations, single_rows(fit, MOST_ROWS)
        simulated = replicates(fit, rows, fit.posterior.spaced(count), fit.settings.rng("predict"))
        total = int(observations.copies.sum())
        note = f"From a random {len(rows):,} of the {total:,} rows." * (len(rows) < total)
        note += " Rows count by their weights." * (observations.design.weights is not None)
        observed = observations.y[rows] if observations.has_response else None
        return cls(observed, simulated, weights, note.strip())

    def range_with(self, ends: FloatArray, tail: float = 0.0) -> tuple[float, float]:
        """These ends, widened to hold the observed values but for their tails."""
        if self.observed is not None:
            ends = np.append(ends, np.quantile(self.observed, [tail, 1 - tail]))
        return ends.min(), ends.max()

    def tally(self, values: FloatArray, starts: FloatArray) -> FloatArray:
        """The rows in each of the bins that begin at `starts`. The outer bins have no end."""
        bins = np.searchsorted(starts[1:], values, "right")
        return np.bincount(bins, self.weights, len(starts)).astype(float)


def predictive_check(fit: Fitted, prob: float) -> Plot:
    """Densities of a measured response, or frequencies of a counted one."""
    counted = fit.model.family.discrete
    responses = Responses.of(fit, REPLICATES_COUNTED if counted else REPLICATES_DRAWN)
    plot, axes = _canvas(fit, "predictive check")
    if counted:
        starts, places, counts = _bins(axes, fit, responses)
        if responses.observed is not None:
            heights = responses.tally(responses.observed, starts)
            axes.bar(places, heights, 0.8, color=ACCENT, alpha=0.45, label="observed")
        lower, upper = interval_ends(counts, prob, "central").T
        axes.vlines(places, lower, upper, color=MAIN, label="_interval")
        axes.plot(places, np.median(counts, axis=0), "o", color=MAIN, ms=4, label="simulated")
        axes.set_ylabel("Rows")
        key = f"Medians and {percent(prob)} intervals of {len(counts)} simulated data sets."
    else:
        _densities(axes, responses)
        key = f"Each thin line is one of {len(responses.simulated)} simulated data sets."
    axes.legend(frameon=False, fontsize=8)
    canvas.add_notes(plot, key, responses.note)
    return plot


def rootogram(fit: Fitted, prob: float) -> Plot:
    """Observed frequencies that hang from the expected ones (Kleiber and Zeileis 2016)."""
    if not fit.model.family.discrete:
        raise UnavailableError(
            f"A rootogram needs counts, and this model is {fit.model.family.name}. Try 'ppc'."
        )
    fit.model.observations.check_response("A rootogram")
    responses = Responses.of(fit, REPLICATES_COUNTED)
    assert responses.observed is not None
    plot, axes = _canvas(fit, "rootogram")
    starts, places, counts = _bins(axes, fit, responses)
    expected, seen = np.sqrt([counts.mean(axis=0), responses.tally(responses.observed, starts)])
    ends = interval_ends(expected - np.sqrt(counts), prob, "central")
    axes.bar(places, seen, 0.8, expected - seen, color=ACCENT, alpha=0.45, label="observed")
    axes.vlines(places, *ends.T, color=MUTED, label="_interval")
    axes.plot(places, expected, "o-", color=MAIN, ms=4, label="expected")
    axes.axhline(0, **REFERENCE)
    axes.use_sticky_edges = False
    axes.set_ylabel("Square root of rows")
    axes.legend(frameon=False, fontsize=8)
    key = (
        "A bar that ends below zero marks counts that the model gives too seldom, and one above, "
        f"too often. {percent(prob)} of simulated bars end on their grey line."
    )
    canvas.add_notes(plot, key, responses.note)
    return plot


def plot_statistic(check: StatisticCheck) -> Plot:
    """The simulated values of a statistic, and the observed one."""
    plot, (axes,) = canvas.new_plot(canvas.shortened([check.title], 80)[0], 2.6)
    values = check.simulated.to_numpy()
    low, high = np.quantile(values, [0.1, 0.9])
    reach = 4 * (high - low) or np.inf
    shown = values[(values >= low - reach) & (values <= high + reach)]
    distinct = np.unique(shown)
    if len(distinct) > 1 and np.ptp(distinct) < _MOST_STEPS * np.diff(distinct).min():
        width = 0.8 * np.diff(distinct).min()
        axes.bar(*np.unique(shown, return_counts=True), width, color=MAIN, label="simulated")
    else:
        axes.hist(shown, MOST_BARS, color=MAIN, label="simulated")
    if not np.isnan(check.observed):
        axes.axvline(check.observed, color=ACCENT, linewidth=2, label="observed")
    axes.set(xlabel="Value of the statistic", ylabel="Data sets")
    axes.legend(frameon=False, fontsize=8)
    hidden = len(values) - len(shown)
    cut = f"{hidden} simulated values lie too far out to be shown." * (hidden > 0)
    canvas.add_notes(plot, *check.sentences(), cut, *(f"Warning: {p}" for p in check.problems))
    return plot


def _canvas(fit: Fitted, kind: str) -> tuple[Plot, Axes]:
    source = "Prior" if fit.model.prior_only else "Posterior"
    plot, (axes,) = canvas.new_plot(f"{source} {kind}", 2.8)
    named = fit.model.design.response.name if fit.model.observations.has_response else "Response"
    axes.set_xlabel(canvas.shortened([named], 80)[0])
    return plot, axes


def _densities(axes: Axes, responses: Responses) -> None:
    span = responses.range_with(Marginal.of(responses.simulated.ravel()).span(), 0.001)
    x, weights = np.linspace(*span, 2 * GRID_POINTS), responses.weights
    curves = np.column_stack([smoothed(values, x, weights) for values in responses.simulated])
    axes.plot(x, curves, color=MAIN, alpha=0.3, linewidth=0.6)[0].set_label("simulated")
    if responses.observed is not None:
        curve = smoothed(responses.observed, x, weights)
        axes.plot(x, curve, color=ACCENT, linewidth=2, label="observed")
    axes.set(ylabel="Density", ylim=(0, None))


def _bins(
    axes: Axes, fit: Fitted, responses: Responses
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each bin's first count and its labelled place on the axis; each simulation's frequencies.

    Bins of unbounded counts widen as they go, so that a long tail does not hide the zeros.
    """
    family, simulated = fit.model.family, responses.simulated
    tail = 0 if family.has_events else 0.005
    low, high = responses.range_with(np.quantile(simulated, [tail, 1 - tail], method="nearest"))
    wide = high - low >= MOST_BARS
    if not wide:
        starts = np.arange(low, high + 1)
    elif family.has_events:
        starts = np.arange(low, high + 1, np.ceil((high - low + 1) / MOST_BARS))
    else:
        starts = np.unique(np.round(np.geomspace(low + 1, high + 1, MOST_BARS, False))) - 1
    places = np.arange(len(starts), dtype=float) if wide else starts.astype(float)
    labels = [f"{start:.5g}" for start in starts]
    if wide:
        axes.set_xlabel(f"{axes.get_xlabel()}, in bins that are labelled by their first count")
    elif getattr(family, "event", None) is not None and responses.observed is not None:
        labels = canvas.shortened(family.classes)
        axes.set_xlim(-0.7, 1.9)
    else:
        labels[0] = "≤" * bool(simulated.min() < low) + labels[0]
        labels[-1] = "≥" * bool(simulated.max() > high) + labels[-1]
    step = -(-sum(len(label) + 2 for label in labels) // _AXIS_CHARACTERS)
    axes.set_xticks(places[::step], labels[::step], **canvas.LITERAL)
    return starts, places, np.array([responses.tally(values, starts) for values in simulated])
