"""The progress bar."""

import io
import sys
import threading
from typing import Any

from tqdm import tqdm

from bvs_stan.arguments import flag

QUIET_SECONDS = 1.5
# The packages whose streams show in a notebook's cell.
_NOTEBOOKS = ("ipykernel", "google.colab", "marimo")


class _Bar(tqdm):  # type: ignore[type-arg]
    """tqdm's own lock is a semaphore, which a worker that is stopped would leave behind."""


_Bar.set_lock(threading.RLock())


def progress_bar(total: float | None, label: str, show: bool | None, unit: str = "it") -> Any:
    """A bar on standard error: at once if `show`, and never if False.

    By default it appears on long work, and only where someone is watching: never in a log file.
    """
    show = None if show is None else flag("progress", show)
    # A program without a console, as under pythonw, has no standard error.
    stream = sys.stderr or io.StringIO()
    watched = stream.isatty() or type(stream).__module__.startswith(_NOTEBOOKS)
    return _Bar(
        total=total,
        desc=label,
        unit=unit,
        file=stream,
        disable=not (watched if show is None else show),
        delay=0 if show else QUIET_SECONDS,
        mininterval=0.1 if stream.isatty() else 2,
        leave=False,
    )
