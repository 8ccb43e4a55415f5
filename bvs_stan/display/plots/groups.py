"""The effects of the levels of grouping factors."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import MAIN, REFERENCE, Plot
from bvs_stan.display.plots.subsets import PANELS, choose, places_by_name
from bvs_stan.display.rounding import percent
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.group_effects import group_effects

MOST_NAMED_LEVELS = 30


def effects(fit: Fitted, pars: object, prob: float) -> Plot:
    """A panel for each varying coefficient, with its levels' effects in order of size."""
    tables = list(group_effects(fit, prob).groupby(["factor", "term"], sort=False))
    titles = [f"{term} | {factor}" for (factor, term), _ in tables]
    names = places_by_name((*key, title) for (key, _), title in zip(tables, titles, strict=True))
    places, note = choose(pars, names, "group terms", PANELS, np.zeros(len(tables)), "the first")
    tallest = min(max(len(tables[place][1]) for place in places), MOST_NAMED_LEVELS)
    title = f"Group effects: means and {percent(prob)} intervals"
    plot, grid = canvas.panels(title, [titles[place] for place in places], 0.8 + 0.14 * tallest)
    for axes, place in zip(grid, places, strict=True):
        _draw(axes, tables[place][1].sort_values("mean", ascending=False))
    canvas.add_notes(plot, "An effect is a level's departure from the population's value.", note)
    return plot


def _draw(axes: Axes, table: pd.DataFrame) -> None:
    rows, few = np.arange(len(table)), len(table) <= MOST_NAMED_LEVELS
    axes.hlines(rows, table["lower"], table["upper"], color=MAIN, lw=1.2 if few else 0.5, alpha=0.7)
    axes.plot(table["mean"], rows, "o", color="black", ms=3 if few else 1, label="mean")
    axes.axvline(0, **REFERENCE)
    if few:
        canvas.name_rows(axes, canvas.shortened(table.index.get_level_values("level"), 20, lines=1))
    else:
        axes.set(yticks=[], ylim=(len(table), -1), ylabel=f"{len(table):,} levels")
