"""How the kernels are compiled."""

import gc
import signal
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from threading import current_thread, main_thread
from types import FrameType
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


class _AtStart(event.Listener):
    """Acts when numba begins a step of compiling, which it does only if its cache has failed it."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: event.Event) -> None:
        self.action()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation(bar: Any) -> Iterator[None]:
    """A context in which this progress bar tells of any compiling, and Ctrl-C ends that."""
    label = getattr(bar, "desc", "")

    def announce() -> None:
        if not bar.disable and bar.desc != COMPILING:
            bar.set_description_str(COMPILING)

    with (
        _interrupting_between_passes(),
        _not_collecting(),
        event.install_listener("numba:compile", _AtStart(announce)),
    ):
        yield
    bar.set_description_str(label, refresh=False)


@contextmanager
def _interrupting_between_passes() -> Iterator[None]:
    """Hold Ctrl-C until numba's next pass. LLVM calls Python back, and drops what that raises."""
    handler = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(handler):
        yield
        return
    held: list[FrameType | None] = []

    def deliver() -> None:
        if held:
            frame = held.pop()
            held.clear()
            handler(signal.SIGINT, frame)

    signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        with event.install_listener("numba:run_pass", _AtStart(deliver)):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()


@contextmanager
def _not_collecting() -> Iterator[None]:
    """Compiling makes millions of objects that live on, which the collector would keep scanning."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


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


def inner(function: Callable[..., Any], inline: str = "never") -> Any:
    """Compile a function that only kernels call, and that allocates nothing.

    Without numba's runtime, a call does not count references to every array that it is given.
    That makes a search up to three times as fast. The option is private, and a test watches it.
    """
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "inline": inline}
    return njit(**OPTIONS, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile an inner function as part of each caller, of which it should have one or two.

    numba builds a function again within every function above it, so each level of calls is costly.
    """
    return inner(function, "always")
