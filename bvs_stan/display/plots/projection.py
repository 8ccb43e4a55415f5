"""A projection's path, and how often the folds chose each term."""

from matplotlib.ticker import MaxNLocator

from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, REFERENCE, Plot
from bvs_stan.projection.validated import Validated

MOST_TERMS_SHOWN = 25
_PATH_HEIGHT = 2.4


def plot_projection(found: Validated) -> Plot:
    """The two panels share their axis of sizes."""
    path, shares = found.path, found.shares.head(MOST_TERMS_SHOWN)
    names = canvas.row_names(shares.index)
    heights = [_PATH_HEIGHT] + ([canvas.rows_height(names) + 0.2] if names else [])
    title = "How well submodels of each size predict"
    plot, grid = canvas.new_plot(
        title, sum(heights), len(heights), sharex=True, height_ratios=heights
    )
    top, difference, error = grid[0], path["elpd_diff"], path["se_diff"]
    top.vlines(path.index, difference - error, difference + error, color=MAIN, label="error")
    top.plot(path.index, difference, "o-", color=MAIN, ms=4, linewidth=0.8, label="difference")
    top.axhline(0, **REFERENCE)
    top.set_ylabel("ELPD, less the full fit's")
    if found.size is not None:
        top.plot(found.size, difference[found.size], "D", color=ACCENT, label="choice")
    if names:
        extent = (0.5, len(path) - 0.5, len(names) - 0.5, -0.5)
        grid[1].imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
        canvas.name_rows(grid[1], names)
    grid[-1].set(xlabel="Terms in the submodel", xlim=(-0.5, len(path) - 0.5))
    grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.add_notes(
        plot,
        "Bars: one standard error.",
        "The diamond marks the suggested size." * (found.size is not None),
        "Below: the share of folds that had chosen a term, from none (white) to all." * bool(names),
        f"Showing {len(shares)} of {len(found.shares)} terms." * (len(shares) < len(found.shares)),
        f"Validated by {found.method}.",
        "Warning: the path has problems; print the projection."
        * bool(found.problems or found.reference.posterior.problems),
    )
    return plot
