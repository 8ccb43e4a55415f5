"""The observed response beside responses that the model simulates."""

import numpy as np
from matplotlib.axes import Axes

from bvs_stan.arrays import FloatArray
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, Plot
from bvs_stan.display.plots.marginals import GRID_POINTS, Marginal, smoothed
from bvs_stan.display.plots.subsets import random_rows, rows_note, with_draws
from bvs_stan.display.rounding import percent
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import cases_of, predictive_draws
from bvs_stan.posterior.summaries import interval_ends

MOST_ROWS = 20_000
REPLICATES_DRAWN, REPLICATES_COUNTED = 40, 400
MOST_BARS = 30


def predictive_check(fit: Fitted, prob: float) -> Plot:
    """Densities of a measured response, or frequencies of a counted one."""
    counted, rows = fit.model.family.has_events, random_rows(fit, MOST_ROWS)
    cases = cases_of(fit.model.observations).take(rows)
    thinned = with_draws(fit, REPLICATES_COUNTED if counted else REPLICATES_DRAWN)
    simulated = predictive_draws(thinned, cases, fit.settings.rng("predict")).to_numpy()
    observed = fit.model.observations.y[rows]
    plot = canvas.new_plot(
        f"{'Prior' if fit.model.prior_only else 'Posterior'} predictive check", 2.8
    )
    (axes,) = canvas.add_axes(plot)
    axes.set_xlabel(canvas.shortened([fit.model.design.response.name], 80)[0])
    if counted:
        _frequencies(axes, observed, simulated, prob)
        _name_classes(axes, fit)
        key = f"Medians and {percent(prob)} intervals of {len(simulated)} simulated data sets."
    else:
        _densities(axes, observed, simulated)
        key = f"Each thin line is one of {len(simulated)} simulated data sets."
    axes.legend(frameon=False, fontsize=8)
    canvas.add_notes(plot, key, rows_note(fit, rows))
    return plot


def _densities(axes: Axes, observed: FloatArray, simulated: FloatArray) -> None:
    ends = [*Marginal.of(simulated.ravel()).span(), *np.quantile(observed, [0.001, 0.999])]
    x = np.linspace(min(ends), max(ends), 2 * GRID_POINTS)
    curves = np.column_stack([smoothed(values, x) for values in simulated])
    axes.plot(x, curves, color=MAIN, alpha=0.3, linewidth=0.6)[0].set_label("simulated")
    axes.plot(x, smoothed(observed, x), color=ACCENT, linewidth=2, label="observed")
    axes.set(ylabel="Density", ylim=(0, None))


def _frequencies(axes: Axes, observed: FloatArray, simulated: FloatArray, prob: float) -> None:
    low, high = min(observed.min(), simulated.min()), max(observed.max(), simulated.max())
    width = np.ceil((high - low + 1) / MOST_BARS)
    edges = np.arange(low, high + width + 1, width) - 0.5
    centres = edges[:-1] + width / 2
    counts = np.array([np.histogram(values, edges)[0] for values in simulated], dtype=float)
    heights = np.histogram(observed, edges)[0]
    axes.bar(centres, heights, 0.8 * width, color=ACCENT, alpha=0.45, label="observed")
    axes.vlines(centres, *interval_ends(counts, prob, "central").T, color=MAIN, label="_interval")
    axes.plot(centres, np.median(counts, axis=0), "o", color=MAIN, ms=4, label="simulated")
    axes.locator_params(axis="x", integer=True)
    axes.set_ylabel("Rows")


def _name_classes(axes: Axes, fit: Fitted) -> None:
    """Label 0 and 1 with the response's own two values, unless it is counts."""
    classes = [getattr(fit.model.family, name, None) for name in ("other", "event")]
    if None not in classes:
        axes.set_xticks([0, 1], canvas.shortened(classes), **canvas.LITERAL)
        axes.set_xlim(-0.7, 1.9)
