"""How the chains mixed, drawn by arviz-plots on axes of ours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from bvs_stan.criteria.user_program import Bayesian
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import MUTED, Plot
from bvs_stan.display.plots.subsets import PANELS, Shown, choose_parameters
from bvs_stan.display.rounding import percent
from bvs_stan.posterior import arviz

LAGS = 30
MOST_DRAWS_TRACED = 5000

# Lines are quicker to write than pixels, but many of them make a large file.
_MOST_VECTOR_POINTS = 50_000


def trace(fit: Bayesian, pars: object) -> Plot:
    """Each chain's draws in order, with a tick under each divergence."""
    shown, posterior = choose_parameters(fit, pars, PANELS, worst_mixed=True), fit.posterior
    plot, grid = canvas.panels("Trace", shown.labels)
    length = shown.draws.shape[1]
    diverging = posterior.stats.get("diverging", np.zeros(posterior.shape)).astype(bool)
    step = -(-length // MOST_DRAWS_TRACED)
    kept = np.flatnonzero((np.arange(length) % step == 0) | diverging.any(axis=0))
    tree = _tree(shown, sample_stats={"diverging": diverging}).isel(draw=kept)
    lines = {"width": 0.5, "alpha": 0.7, "rasterized": shown.draws.size > _MOST_VECTOR_POINTS}
    _draw("plot_trace", tree, grid, {"trace": lines, "ticklabels": False})
    canvas.add_notes(
        plot,
        "Draws after warm-up, one colour a chain. Converged chains overlap, and are level.",
        "Ticks mark divergences." * bool(diverging.any()),
        f"One draw in {step} is shown." * (step > 1),
        shown.note,
    )
    return plot


def autocorrelation(fit: Bayesian, pars: object, prob: float) -> Plot:
    """Each chain's autocorrelation by lag, over the band of independent draws."""
    shown = choose_parameters(fit, pars, PANELS, worst_mixed=True)
    plot, grid = canvas.panels("Autocorrelation by lag", shown.labels)
    length = shown.draws.shape[1]
    visuals = {"lines": {"width": 1}, "credible_interval": False, "ref_line": False}
    lags = min(LAGS + 1, length)
    _draw("plot_autocorr", _tree(shown), grid, visuals, max_lag=lags)
    # ArviZ's own band is too wide: it counts the lags, where it should count the draws.
    band = ndtri((1 + prob) / 2) / np.sqrt(length)
    for axes in grid:
        axes.axhspan(-band, band, color=MUTED, alpha=0.3, linewidth=0)
        axes.set(xlim=(0, lags - 1), ylim=(min(-0.2, axes.get_ylim()[0]), 1.05))
    canvas.add_notes(
        plot,
        f"One colour a chain. Independent draws stay in the band at {percent(prob)} of the lags.",
        "A chain that never moves has no line." * bool((np.ptp(shown.draws, axis=1) == 0).any()),
        shown.note,
    )
    return plot


def _tree(shown: Shown, **groups: dict[str, np.ndarray]) -> Any:
    """The draws along a numbered dimension, so that users' labels never reach ArviZ."""
    return arviz.data_tree(
        {"posterior": {"value": shown.draws}, **groups}, {}, {"value": ["panel"]}
    )


def _draw(name: str, tree: Any, grid: list[Axes], visuals: dict[str, Any], **options: Any) -> None:
    """Left to make its own figure, arviz-plots would leave it in pyplot's registry."""
    import arviz_plots
    import xarray

    draws = tree["posterior"].to_dataset()
    parts = {"figure": np.array(grid[0].figure, dtype=object), "plot": ("panel", np.array(grid))}
    targets = xarray.DataTree(xarray.Dataset(parts, {"panel": draws["panel"]}))
    by_chain = {"color": ["chain"], "overlay": ["chain"]}
    getattr(arviz_plots, name)(
        tree,
        sample_dims=["chain", "draw"],
        plot_collection=arviz_plots.PlotCollection(
            draws, targets, aes=by_chain, backend="matplotlib"
        ),
        visuals={"title": False, "xlabel": False, **visuals},
        **options,
    )
