"""Figures, their layouts, and users' names on them."""

import io
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

WIDTH = 8.0
MAIN, ACCENT, MUTED = "C0", "C1", "0.55"
# Matplotlib would otherwise typeset what lies between two dollar signs.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
REFERENCE: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": "--", "zorder": 1}

_NOTE_WIDTH = 125
_LINE_HEIGHT = 0.15
_MOST_TALL_ROWS = 15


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


def new_plot(title: str, height: float, width: float = WIDTH) -> Plot:
    """An empty figure with this height, in inches, for its axes."""
    plot = Plot(figsize=(width, height + 0.9), layout=ConstrainedLayoutEngine(h_pad=0.07))
    plot.suptitle(title, fontsize=11, **LITERAL)
    return plot


def add_axes(plot: Figure, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
    """A grid of axes, row after row."""
    grid = plot.subplots(rows, columns, squeeze=False, **options).ravel().tolist()
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4 if columns > 1 else 7)
        axes.ticklabel_format(scilimits=(-4, 6))
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set(fontsize=9, **LITERAL)
            axis.get_offset_text().set_fontsize(8)
    return grid


def panels(title: str, labels: Sequence[str], height: float = 1.6) -> tuple[Plot, list[Axes]]:
    """A figure with one titled panel for each label."""
    columns = 2 if len(labels) == 4 else min(len(labels), 3)
    rows = -(-len(labels) // columns)
    plot = new_plot(title, max(rows * height, 2.2))
    grid = add_axes(plot, rows, columns)
    for axes in grid[len(labels) :]:
        axes.remove()
    for axes, label in zip(grid, shortened(labels, 84 // columns), strict=False):
        axes.set_title(label, fontsize=9, **LITERAL)
    return plot, grid[: len(labels)]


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


def row_height(names: Iterable[str]) -> float:
    """The inches that a row needs for the tallest of these names."""
    return 0.06 + _LINE_HEIGHT * max(name.count("\n") + 1 for name in names)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label the rows 0, 1, ... from the top."""
    axes.set_yticks(np.arange(len(names)), names, **LITERAL)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def add_notes(plot: Figure, *notes: str) -> None:
    """Add sentences to the small print under the figure, which grows to hold them."""
    before = plot.get_supxlabel().splitlines()
    width = round(_NOTE_WIDTH * plot.get_figwidth() / WIDTH)
    added = textwrap.wrap(" ".join(filter(None, notes)), width)
    plot.supxlabel("\n".join(before + added), x=0.01, ha="left", fontsize=8, **LITERAL)
    plot.set_figheight(plot.get_figheight() + _LINE_HEIGHT * len(added))


def _fitted(label: str, width: int, most_lines: int) -> str:
    label = "".join(character if character.isprintable() else " " for character in label)
    lines = textwrap.wrap(label, width, break_on_hyphens=False)
    if len(lines) <= most_lines:
        return "\n".join(lines)
    half = min(width * most_lines, len(label)) // 2 - 1
    return label[:half] + "…" + "\n" * (most_lines - 1) + label[-half:]
