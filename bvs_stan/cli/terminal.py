"""Results on standard output, and everything else on standard error."""

import io
import json
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stderr,
    suppress,
)
from typing import Any, TextIO

from bvs_stan import __version__
from bvs_stan.cli.option_spelling import in_options
from bvs_stan.errors import BvsError, BvsWarning, StorageError, printable


class Terminal:
    """The two streams, and a record of what went wrong."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.failed = False

    def warn(self, message: Warning | str, *_: object) -> None:
        """Show a warning on one line, unless it has been shown."""
        line = in_options(" ".join(str(message).splitlines()))
        if line not in self.warnings:
            self.warnings.append(line)
            print(f"warning: {line}", file=sys.stderr)

    def fail(self, error: Exception) -> None:
        """Show an error, which makes the exit status 1."""
        self.failed = True
        if os.environ.get("BVS_STAN_DEBUG"):
            traceback.print_exception(error)
        print(f"error: {_explanation(error)}", file=sys.stderr)

    def print(self, text: str, data: bool = False) -> None:
        """Print a result. A character that the terminal lacks is escaped; piped data is UTF-8."""
        stream = sys.stdout
        try:
            if isinstance(stream, io.TextIOWrapper):
                encoding = "utf-8" if data and not stream.isatty() else None
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
            # A level or a name from a file must not be able to move the cursor or set colours.
            shown = text if data else printable(text)
            with _buffered(stream) as whole:
                print(shown, end="" if data or not text else "\n", file=whole, flush=True)
        except OSError as error:
            _discard(stream)
            if isinstance(error, BrokenPipeError):
                raise
            raise StorageError(f"Could not print the result: {error.strerror}.") from error

    def print_json(self, document: dict[str, Any]) -> None:
        """Print one document, with the warnings so far."""
        whole = {"version": __version__, **document, "warnings": self.warnings}
        self.print(json.dumps(whole, indent=2, allow_nan=False))


@contextmanager
def open_terminal() -> Iterator[Terminal]:
    """A terminal that takes over Python's warnings for the length of a block."""
    terminal = Terminal()
    with warnings.catch_warnings(), redirect_stderr(_Dispensable(sys.stderr)):
        warnings.simplefilter("always", BvsWarning)
        warnings.showwarning = terminal.warn  # type: ignore[assignment]
        yield terminal


class _Dispensable(io.TextIOBase):
    """Standard error, whose reader may leave without ending the work."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            _discard(self._stream)
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()


def _buffered(stream: TextIO) -> AbstractContextManager[TextIO]:
    """The stream with a buffer, without which Python ignores a write that only partly succeeds."""
    if not isinstance(getattr(stream, "buffer", None), io.RawIOBase):
        return nullcontext(stream)
    return open(stream.fileno(), "w", encoding=stream.encoding, errors=stream.errors, closefd=False)


def _explanation(error: Exception) -> str:
    if isinstance(error, BvsError):
        return in_options(str(error))
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, terms or draws."
    return (
        f"Unexpected {type(error).__name__}: {error}. "
        "To see where it arose, run again with BVS_STAN_DEBUG=1."
    )


def _discard(stream: TextIO) -> None:
    """Send a broken stream to nowhere, or Python would complain as it flushes it on exit."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
