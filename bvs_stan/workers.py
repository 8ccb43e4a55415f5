"""Running a function on joblib's workers."""

import atexit
import io
import os
import pickle
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property, partial
from multiprocessing import resource_tracker
from typing import Any

import cloudpickle
from joblib import Parallel, delayed
from joblib.externals.loky.backend import resource_tracker as loky_tracker


def in_parallel(
    function: Callable[[int], Any], numbers: list[int], workers: int, keep: Callable[[Any], None]
) -> None:
    """`keep` the function of each number, singly and in any order, so that no result waits."""
    run = Parallel(workers, batch_size=1, return_as="generator_unordered")
    with ExitStack() as stack:
        with ExitStack() as starting:
            if workers != 1:
                starting.enter_context(_interrupts_held())
                # A worker that joblib kills cannot remove its temporary files itself.
                starting.enter_context(_passing_on("TMPDIR", _scratch()))
                _stand_in_for_console(starting)
            results = run(map(delayed(_Parcel(function)), numbers))
            stack.enter_context(_cancelled_by_errors(results))
        for result in results:
            keep(result)


@contextmanager
def _cancelled_by_errors(results: Generator[Any, None, None]) -> Iterator[None]:
    """Tell joblib of an error on our side, or its workers would go on with the remaining tasks."""
    try:
        yield
    except BaseException as error:
        results.throw(error)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. Processes that start within it never see one.

    A terminal sends Ctrl-C to the workers too, and one that is starting or idle would print a
    traceback. They need not hear it, because joblib kills them when this process does.
    """
    if sys.platform == "win32":
        yield
        return
    # Starting either tracker, as the first worker does, would let interrupts through again.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _passing_on(name: str, value: str) -> Iterator[None]:
    """Processes that start within the block have this environment variable."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def _stand_in_for_console(starting: ExitStack) -> None:
    """joblib cannot start a worker without the standard streams, which pythonw lacks."""
    if sys.stdout is None:
        starting.enter_context(redirect_stdout(io.StringIO()))
    if sys.stderr is None:
        starting.enter_context(redirect_stderr(io.StringIO()))
        # Or else each worker would fail as it sets out to report its crashes there.
        starting.enter_context(_passing_on("PYTHONFAULTHANDLER", ""))


@cache
def _scratch() -> str:
    """It lasts as long as this process, because joblib keeps its workers for the next study."""
    folder = tempfile.mkdtemp(prefix="bvs_stan-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@dataclass(frozen=True, eq=False)
class _Parcel:
    """A function that a worker unpickles when it is called, and not when it arrives.

    A Dask worker that cannot import what it is sent never answers, and joblib waits for ever. The
    same failure within the call comes back as an error.
    """

    function: Callable[[int], Any]

    def __call__(self, number: int) -> Any:
        return self.function(number)

    def __reduce__(self) -> tuple[Any, ...]:
        # A lambda travels by value, so arriving needs nothing of this package.
        return partial, (lambda packed, number: pickle.loads(packed)(number), self._packed)

    @cached_property
    def _packed(self) -> bytes:
        return cloudpickle.dumps(self.function)
