"""Box plots of a study's estimates."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.subsets import choose

PANELS = 24, 60


def box_plots(
    replications: pd.DataFrame, beta: pd.Series, pars: str | Iterable[str] | None
) -> canvas.Plot:
    """A panel for each coefficient, with a box for each method and a line at the truth."""
    by_label = {label: [place] for place, label in enumerate(beta.index)}
    real, rule = (beta != 0).to_numpy(float), "first those that are not zero"
    places, note = choose(pars, by_label, "coefficients", PANELS, real, rule)
    labels, methods = list(beta.index[places]), list(replications["method"].unique())
    names = canvas.shortened(methods, 16)
    height = 0.6 + 0.06 * len(names) + canvas.rows_height(names)
    plot, grid = canvas.panels("Estimates over the replications", labels, height)
    for axes, label in zip(grid, labels, strict=True):
        estimates = replications.loc[replications["parameter"] == label, "estimate"]
        for row, values in enumerate(estimates.to_numpy().reshape(-1, len(methods)).T):
            _box(axes, values[~np.isnan(values)], row)
        axes.axvline(beta[label], **canvas.REFERENCE)
        canvas.name_rows(axes, names)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    canvas.add_notes(
        plot,
        "The dashed line is the true value.",
        "Failed fits are left out." * bool(replications["estimate"].isna().any()),
        note,
    )
    return plot


def _box(axes: Axes, values: np.ndarray, row: int) -> None:
    axes.boxplot(
        values,
        positions=[row],
        orientation="horizontal",
        widths=0.6,
        manage_ticks=False,
        medianprops={"color": canvas.MAIN},
        flierprops={"markersize": 2, "markeredgecolor": canvas.MUTED},
    )
