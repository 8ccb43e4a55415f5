"""What the variables do to the response: curves, and a forest of ratios."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from bvs_stan.display import tables
from bvs_stan.display.effects_text import expected_response
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import LITERAL, MAIN, MUTED, REFERENCE, Plot
from bvs_stan.display.plots.subsets import PANELS, ROWS, choose_parameters
from bvs_stan.display.rounding import percent, rounded
from bvs_stan.display.salience import leading_predictors
from bvs_stan.errors import DataError, OptionError, UnavailableError
from bvs_stan.formula.names import find_name
from bvs_stan.formula.predictors import Predictor, predictors_of
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.curves import Curve, response_curves
from bvs_stan.posterior.effects import named_predictors
from bvs_stan.posterior.steps import Per
from bvs_stan.posterior.summaries import interval_ends

MOST_CURVES = 9
# The characters that fit side by side under a figure's whole width.
_AXIS_CHARACTERS = 96


def effects(fit: Fitted, pars: object, prob: float, by: object) -> Plot:
    """The expected response along each variable, with a line for each of a few values of `by`."""
    along, second, note = _chosen(fit, pars, by)
    try:
        curves, notes = response_curves(fit, along, second)
    except DataError as reason:
        cause = str(reason).partition(". ")[0]
        raise UnavailableError(f"Along these variables, {cause}. Name others with pars=.") from None
    title = canvas.shortened([expected_response(fit)], 80, lines=1)[0]
    plot, grid = canvas.panels(
        title[0].upper() + title[1:], [one.name for one in along], 2.2 if len(along) > 1 else 3.0
    )
    for axes, curve in zip(grid, curves, strict=True):
        _draw_curve(axes, curve, prob, _AXIS_CHARACTERS // min(len(grid), 3))
        axes.set(xlabel=axes.get_title(), title="")
        axes.locator_params(axis="y", nbins=6)
    # One scale lets the eye compare the variables.
    limits = np.array([axes.get_ylim() for axes in grid])
    for axes in grid:
        axes.set_ylim(limits.min(), limits.max())
    if second:
        names = canvas.shortened([second.name, *curves[0].lines], 24, lines=1)
        handles = [line for line in grid[0].lines if line.get_label() == "mean"]
        legend = grid[0].legend(handles, names[1:], title=names[0], frameon=False, fontsize=8)
        for text in (legend.get_title(), *legend.get_texts()):
            text.set(fontsize=8, **LITERAL)
    canvas.add_notes(
        plot,
        f"Means and {percent(prob)} intervals, with every row given the value shown, and averaged "
        f"over the rows{' and models' * fit.model.selects}.",
        "Ticks mark the deciles of the data." * any(not one.classes for one in along),
        *notes,
        note,
    )
    return plot


def ratios(fit: Fitted, pars: object, prob: float, per: Per) -> Plot:
    """Each slope's odds or rate ratio, on a log scale, with its numbers beside it."""
    if not (ratio := fit.model.family.ratio):
        raise UnavailableError(
            f"Ratios need a logit model or one of counts, and this one is "
            f"{fit.model.family.describe()}. Try 'effects'."
        )
    table = tables.ratios(fit, ratio, prob, "central", per)
    shown = choose_parameters(fit, pars, ROWS)
    # One column of a spline or polynomial means nothing alone.
    coding = fit.model.design.coding
    bases = {i for i, one in enumerate(coding.variables) if one.levels is None and one.size > 1}
    curved = [bool(bases.intersection(owner)) and pars is None for owner in coding.owners]
    table = table[~np.array(curved, bool)]
    table = table.loc[[label for label in shown.labels if label in table.index]]
    rare, table = len(table) - table["lower"].count(), table.dropna(subset="lower")
    if table.empty:
        raise UnavailableError(
            "No slope here has a ratio: each is a curve's, or is seldom in. Try 'effects'."
        )
    steps = table.get("per", [""] * len(table))
    labels = [f"{k}, {s}" if s else k for k, s in zip(table.index, steps, strict=True)]
    title = f"{ratio.capitalize()} ratios: medians and {percent(prob)} intervals"
    plot, axes = canvas.labelled_rows(title, labels)
    rows, ends = np.arange(len(table)), table.iloc[:, :3].clip(1e-12, 1e12).to_numpy().T
    axes.hlines(rows, *ends[1:], color=MAIN, linewidth=1.2, label="interval")
    axes.plot(ends[0], rows, "s", color=MAIN, ms=4.5, label="median")
    axes.axvline(1, **REFERENCE)
    _ratio_axis(axes)
    for row, cells in enumerate(rounded(table).itertuples(index=False)):
        canvas.beside_row(axes, row, "{} ({} to {})".format(*cells))
    canvas.add_notes(
        plot,
        "A level is compared with its factor's reference, and a number rises by 1 unless marked.",
        "Each ratio is given that its term is in the model." * fit.model.selects,
        f"Showing all but {rare} that are too seldom in." * bool(rare),
        "Where variables interact, a ratio holds the other at zero or at its reference."
        * any(len(owner) > 1 for owner in coding.owners),
        "For splines and polynomials, see plot('effects')." * any(curved),
        shown.note,
    )
    return plot


def _chosen(fit: Fitted, pars: object, by: object) -> tuple[list[Predictor], Predictor | None, str]:
    every = predictors_of(fit.model.design)
    if not every:
        raise UnavailableError("The model has no predictors.")
    second = None if by is None else every[find_name("by", by, every, otherwise="not a predictor")]
    if pars is None:
        along, total = leading_predictors(fit, MOST_CURVES)
        note = f"Showing the {len(along)} strongest of {total:,} variables. Name others with pars=."
    else:
        named = named_predictors(fit.model.design, every, pars, "pars")
        along, total = [every[name] for name in named][: PANELS[1]], len(named)
        note = f"Showing the first {len(along)} of the {total:,} variables asked for."
    note *= len(along) < total
    if not (along := [one for one in along if not second or one.name != second.name]):
        raise OptionError("by must name another variable than the one that is drawn.")
    return along, second, note


def _draw_curve(axes: Axes, curve: Curve, prob: float, characters: int) -> None:
    count = len(curve.lines)
    for line, draws in enumerate(curve.means):
        mean, ends, colour = draws.mean(axis=1), interval_ends(draws.T, prob, "central"), f"C{line}"
        if isinstance(curve.places, list):
            x = np.arange(len(mean)) + 0.5 * (line - (count - 1) / 2) / count
            axes.vlines(x, *ends.T, color=colour, linewidth=1.2, label="interval")
            axes.plot(x, mean, "o", color=colour, ms=4, label="mean")
        else:
            axes.fill_between(curve.places, *ends.T, color=colour, alpha=0.2, lw=0, label="band")
            axes.plot(curve.places, mean, color=colour, label="mean")
    if isinstance(curve.places, list):
        _name_levels(axes, curve.places, characters)
    else:
        deciles = np.quantile(curve.predictor.known, np.arange(1, 10) / 10)
        axes.vlines(deciles, 0, 0.04, MUTED, linewidth=1, transform=axes.get_xaxis_transform())


def _name_levels(axes: Axes, levels: list[str], characters: int) -> None:
    style: dict[str, Any] = {"size": min(8.0, 4.5 * characters / len(levels)), **LITERAL}
    if (max(map(len, levels)) + 1) * len(levels) <= characters:
        names = canvas.shortened(levels, _AXIS_CHARACTERS)
    else:
        names = canvas.shortened(levels, 18, lines=1)
        angle, anchor = (40, "top") if len(levels) <= 8 else (90, "center")
        style |= {"rotation": angle, "rotation_mode": "anchor", "ha": "right", "va": anchor}
    axes.set_xticks(range(len(names)), names, **style)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _ratio_axis(axes: Axes) -> None:
    """A log scale, labelled with plain numbers."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1.0,) if high / low > 500 else (1.0, 2.0, 5.0)
    axes.xaxis.set_major_locator(LogLocator(subs=steps) if high / low > 8 else MaxNLocator(6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.8g}"))
    axes.xaxis.set_minor_locator(NullLocator())
