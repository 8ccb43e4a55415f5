"""Each criterion's differences between models."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bvs_stan.comparison.table import CRITERIA, Compared
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, MUTED, REFERENCE, Plot
from bvs_stan.display.plots.subsets import ROWS

_ERRORS = {"loo": "se_diff", "kfold": "se_diff_kfold"}


def plot_comparison(compared: Compared) -> Plot:
    """A panel for each criterion, with each model's difference from its best."""
    table = compared.table
    keys = [key for key, criterion in CRITERIA.items() if criterion.column in table]
    shown = table.index[: ROWS[0]]
    names = canvas.shortened(shown, 28)
    height, width = canvas.rows_height(names) + 0.12 * len(names) + 0.4, max(8, 2 + 1.7 * len(keys))
    plot, grid = canvas.new_plot(
        "Differences from the best model", height, 1, len(keys), width=width
    )
    for axes, key in zip(grid, keys, strict=True):
        _draw(axes, compared, key, shown)
        canvas.name_rows(axes, names if axes is grid[0] else [""] * len(names))
    canvas.add_notes(
        plot,
        "Further right is better. A diamond marks the model that a criterion prefers.",
        "A hollow one marks the simplest of the models that it cannot separate."
        * any(verdict.near_tie for verdict in compared.verdicts.values()),
        "Bars: two standard errors of the difference." * any(key in _ERRORS for key in keys),
        f"Showing the first {len(shown)} of {len(table)} models." * (len(shown) < len(table)),
        "Warning: some of these numbers are unreliable; print the comparison."
        * bool(compared.cautions),
    )
    return plot


def _draw(axes: Axes, compared: Compared, key: str, shown: pd.Index) -> None:
    table, criterion = compared.table, CRITERIA[key]
    values = table[criterion.column].astype(float)
    best = values.max() if criterion.sign > 0 else values.min()
    difference, rows = (values[shown] - best).to_numpy(), np.arange(len(shown))
    if key in _ERRORS:
        error = 2 * table.loc[shown, _ERRORS[key]].to_numpy(float)
        axes.hlines(rows, difference - error, difference + error, color=MAIN, label="error")
    axes.plot(difference, rows, "o", color=MAIN, ms=5, label="difference")
    if verdict := compared.verdicts.get(key):
        taken, fill = shown == verdict.model, "white" if verdict.near_tie else ACCENT
        axes.plot(difference[taken], rows[taken], "D", color=ACCENT, mfc=fill, label="choice")
    axes.axvline(0, **REFERENCE)
    axes.margins(x=0.15)
    for row, gap in enumerate(difference):
        if np.isnan(gap):
            where = axes.get_yaxis_transform()
            axes.text(0.05, row, "not available", transform=where, va="center", size=8, color=MUTED)
        elif gap:
            axes.annotate(
                f"{gap:+.1f}", (gap, row), (0, 5), "data", "offset points", ha="center", size=7
            )
    axes.set_title(criterion.heading, fontsize=9)
    axes.xaxis.set_inverted(criterion.sign < 0)
