"""How the kernels are compiled."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit
from numba.core import event

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
COMPILING = "Compiling the search, which later runs of its kind need not do"


class _Notice(event.Listener):
    """Says on a progress bar why nothing moves. numba calls it only if its cache has failed it."""

    def __init__(self, bar: Any) -> None:
        self.bar = bar

    def on_start(self, _: event.Event) -> None:
        if not self.bar.disable and self.bar.desc != COMPILING:
            self.bar.set_description_str(COMPILING)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation(bar: Any) -> Iterator[None]:
    """A context in which this progress bar tells of any compiling."""
    label = getattr(bar, "desc", "")
    with event.install_listener("numba:compile", _Notice(bar)):
        yield
    bar.set_description_str(label, refresh=False)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk.

    numba tries the package's folder and then the user's cache. It notices changes to the
    function's own file only, so the name under which it files the result covers all of ours.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    try:
        kernel = njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither folder is writable, so each process compiles for itself
        return njit(**OPTIONS)(function)

    def call(*arguments: Any) -> Any:
        try:
            return kernel(*arguments)
        except OSError:  # the disk is full: the kernel was compiled, and only not saved
            return kernel(*arguments)
        except (EOFError, UnpicklingError):  # a file of the cache was cut short
            kernel.recompile()
            return kernel(*arguments)

    return call


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that allocates nothing.

    Without numba's runtime, a call does not count references to every array that it is given.
    That makes a search up to three times as fast. The option is private, and a test watches it.
    """
    options: dict[str, Any] = OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
    return njit(**options)(function)
