"""What a report is made of: sections, and plots as pictures."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from bvs_stan.display import report_findings
from bvs_stan.display.plots import plot_fit
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted

_SAVING = {
    # Text is left to the browser, whose fonts cover more scripts than matplotlib's.
    "svg.fonttype": "none",
    "svg.hashsalt": "bvs_stan",
    "svg.image_inline": True,
    "savefig.dpi": 160,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


@dataclass(frozen=True)
class Picture:
    """A plot as a data address, and its width in inches."""

    title: str
    source: str
    width: float


@dataclass(frozen=True)
class Section:
    """A heading and what follows it, in this order. A text among `pictures` explains a gap.

    The `folded` tables open on a click, and are not printed.
    """

    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pictures: list[Picture | str] = field(default_factory=list)
    folded: dict[str, pd.DataFrame] = field(default_factory=dict)


def pictures(fit: Fitted, kinds: Iterable[str], **options: Any) -> list[Picture | str]:
    """These plots of the fit."""

    def draw(kind: str) -> Figure:
        report_findings.check_quick(fit, kind)
        return plot_fit(fit, kind, **options)

    return [picture(kind, partial(draw, kind)) for kind in kinds]


def picture(kind: str, draw: Callable[[], Figure]) -> Picture | str:
    """The plot, or why there is none."""
    try:
        figure = draw()
    except UnavailableError as reason:
        return f"No {kind!r} plot. {reason}"
    source = f"data:image/svg+xml;base64,{base64.b64encode(_svg(figure)).decode()}"
    return Picture(figure.get_suptitle(), source, figure.get_figwidth())


def _svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        # A figure that still has a layout engine is drawn twice to be saved once.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
