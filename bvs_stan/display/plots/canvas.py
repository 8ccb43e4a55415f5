"""Figures, their layouts, and users' names on them."""

import io
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bvs_stan.errors import OptionError, printable

WIDTH = 8.0
MAIN, ACCENT, MUTED = "C0", "C1", "0.55"
# Matplotlib would otherwise typeset what lies between two dollar signs.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
REFERENCE: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": "--", "zorder": 1}

_NOTE_WIDTH = 125
_LINE_HEIGHT = 0.15
_MOST_TALL_ROWS = 15
# The user's axes, while a plot is being drawn on them.
_LENT: ContextVar[list[Axes] | None] = ContextVar("lent", default=None)


class Plot(Figure):
    """A figure outside pyplot: it needs no display, and is freed with its last reference."""

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, which opens its window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()
        if not pyplot.isinteractive():
            pyplot.close(self)

    def _repr_png_(self) -> bytes:
        # A notebook only learns to show figures once pyplot has made one.
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def drawn_on(ax: Any, draw: Callable[[], Plot]) -> Any:
    """The figure that `draw` makes; or, given axes, the user's figure with the plot on those.

    The user's own figure keeps its size, and gets only the notes that a reader must not miss.
    """
    if ax is None:
        return draw()
    lent = np.ravel(np.array(ax, dtype=object)).tolist()
    if not lent or not all(isinstance(axes, Axes) for axes in lent):
        raise OptionError(f"ax must be matplotlib axes, or a list of them, not {ax!r}.")
    token = _LENT.set(lent)
    try:
        plot = draw()
    finally:
        _LENT.reset(token)
    if not lent[0].get_title():
        lent[0].set_title(plot.get_suptitle(), fontsize=10, **LITERAL)
    sentences = " ".join(plot.get_supxlabel().split()).split(". ")
    if vital := [one for one in sentences if one.startswith(("Warning", "Showing", "From"))]:
        note, below = textwrap.fill(". ".join(vital), 70), lent[-1].xaxis.label
        where = ("axes fraction", below), "offset points"
        lent[-1].annotate(note, (0, 0), (0, -4), *where, va="top", size=7, **LITERAL)
    return lent[0].get_figure(root=True)


def on_one_axes() -> bool:
    """Whether the user lent a single axes."""
    return len(_LENT.get() or ()) == 1


def new_plot(
    title: str,
    height: float,
    rows: int = 1,
    columns: int = 1,
    *,
    used: int | None = None,
    width: float = WIDTH,
    **options: Any,
) -> tuple[Plot, list[Axes]]:
    """A figure, and the first `used` of a grid of axes that is `height` inches high."""
    plot = Plot(figsize=(width, height + 0.9), layout=ConstrainedLayoutEngine(h_pad=0.07))
    plot.suptitle(title, fontsize=11, **LITERAL)
    used, lent = used or rows * columns, _LENT.get()
    if lent is None:
        grid = plot.subplots(rows, columns, squeeze=False, **options).ravel().tolist()
        for axes in grid[used:]:
            axes.remove()
    else:
        grid = lent if len(lent) >= used else _divided(lent, rows, columns, used, options)
    grid = grid[:used]
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4 if columns > 1 else 7)
        axes.ticklabel_format(scilimits=(-4, 6))
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set(fontsize=9, **LITERAL)
            axis.get_offset_text().set_fontsize(8)
    return plot, grid


def _divided(
    lent: list[Axes], rows: int, columns: int, used: int, options: dict[str, Any]
) -> list[Axes]:
    """A single axes becomes the first of several panels, which share its place."""
    if len(lent) > 1 or (place := lent[0].get_subplotspec()) is None:
        raise OptionError(f"This plot has {used} panels, so give ax a list of {used} axes.")
    cells = place.subgridspec(rows, columns, height_ratios=options.get("height_ratios"))
    lent[0].set_subplotspec(cells[0])
    shared = lent[0] if options.get("sharex") else None
    lent += [lent[0].figure.add_subplot(cells[k], sharex=shared) for k in range(1, used)]
    return lent


def panels(title: str, labels: Sequence[str], height: float = 1.6) -> tuple[Plot, list[Axes]]:
    """A figure with one titled panel for each label."""
    columns = 2 if len(labels) == 4 else min(len(labels), 3)
    rows = -(-len(labels) // columns)
    plot, grid = new_plot(title, max(rows * height, 2.2), rows, columns, used=len(labels))
    for axes, label in zip(grid, shortened(labels, 84 // columns), strict=False):
        axes.set_title(label, fontsize=9, **LITERAL)
    return plot, grid


def labelled_rows(title: str, labels: Collection[object], margin: float = 0.2) -> tuple[Plot, Axes]:
    """A figure with one axes, whose rows have these labels."""
    names = row_names(labels)
    plot, (axes,) = new_plot(title, rows_height(names) + margin)
    name_rows(axes, names)
    return plot, axes


def shortened(labels: Iterable[object], width: int = 34, lines: int = 2) -> list[str]:
    """Each label on one or two lines, losing its middle if need be, and still distinct."""
    short = [_fitted(str(label), width, lines) for label in labels]
    copies = Counter(short)
    return [
        label if copies[label] == 1 else f"{label} #{place}" for place, label in enumerate(short, 1)
    ]


def row_names(labels: Collection[object]) -> list[str]:
    """The labels, shortened for rows: to one line each, if they are many."""
    return shortened(labels) if len(labels) <= _MOST_TALL_ROWS else shortened(labels, 44, lines=1)


def probability_text(value: float) -> str:
    """Two decimals, which never pass a doubt off as a certainty."""
    return "<0.01" if value < 0.005 else ">0.99" if value >= 0.995 else f"{value:.2f}"


def rows_height(names: Sequence[str]) -> float:
    """The inches that these names need, in rows as high as the tallest."""
    return len(names) * (0.06 + _LINE_HEIGHT * max(name.count("\n") + 1 for name in names))


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label the rows 0, 1, ... from the top."""
    axes.set_yticks(np.arange(len(names)), names, **LITERAL)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def beside_row(axes: Axes, row: int, text: str) -> None:
    """Write to the right of the axes."""
    axes.text(1.01, row, text, transform=axes.get_yaxis_transform(), va="center", size=8)


def add_notes(plot: Figure, *notes: str) -> None:
    """Add sentences to the small print under the figure, which grows to hold them."""
    before = plot.get_supxlabel().splitlines()
    width = round(_NOTE_WIDTH * plot.get_figwidth() / WIDTH)
    added = textwrap.wrap(printable(" ".join(filter(None, notes))), width)
    plot.supxlabel("\n".join(before + added), x=0.01, ha="left", fontsize=8, **LITERAL)
    plot.set_figheight(plot.get_figheight() + _LINE_HEIGHT * len(added))


def _fitted(label: str, width: int, most_lines: int) -> str:
    label = "".join(character if character.isprintable() else " " for character in label)
    lines = textwrap.wrap(label, width, break_on_hyphens=False)
    if len(lines) <= most_lines:
        return "\n".join(lines)
    half = min(width * most_lines, len(label)) // 2 - 1
    return label[:half] + "…" + "\n" * (most_lines - 1) + label[-half:]
