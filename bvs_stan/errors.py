"""The errors and warnings that bvs_stan raises."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType

# Codes that would move a terminal's cursor, or turn the direction of its text.
_CONTROLS = {
    code: repr(chr(code))[1:-1]
    for code in (*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
}
_CONTROLS_BUT_LAYOUT = {code: text for code, text in _CONTROLS.items() if chr(code) not in "\t\n"}


def printable(text: str, *, one_line: bool = False) -> str:
    """The text with control codes spelt out; tabs and line breaks too, if it is `one_line`."""
    return text.translate(_CONTROLS if one_line else _CONTROLS_BUT_LAYOUT)


class BvsError(Exception):
    """Base of every error of ours."""

    def __str__(self) -> str:
        return printable(super().__str__())


class DataError(BvsError, ValueError):
    """The data, or the file that holds it, cannot be used as it is."""


class FormulaError(BvsError, ValueError):
    """The formula is malformed, ambiguous, or names something that the data lacks."""


class PriorError(BvsError, ValueError):
    """A prior is invalid, or does not suit the model."""


class OptionError(BvsError, ValueError):
    """An argument has a value that the call does not take."""


class LimitError(BvsError, ValueError):
    """The job is past a documented size limit."""


class ComparisonError(BvsError, ValueError):
    """The models cannot be compared with each other."""


class UnavailableError(BvsError, ValueError):
    """The quantity is undefined or unreliable for this model; the message says why."""


class EngineError(BvsError, RuntimeError):
    """Stan could not be found, built or run."""


class StorageError(BvsError, OSError):
    """A result could not be written, or a saved one could not be read."""


class BvsWarning(UserWarning):
    """Base of every warning of ours."""


class DataWarning(BvsWarning):
    """Rows were dropped, or the data leaves part of the model undetermined."""


class PriorWarning(BvsWarning):
    """A prior probably does not say what was meant, or it contradicts the data."""


class SamplingWarning(BvsWarning):
    """A Monte Carlo result failed its diagnostics."""


def warn(message: str, category: type[BvsWarning]) -> None:
    """Issue a warning that points at the caller's own line, however deep we are."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(printable(message), category, stacklevel=level)


def with_warnings(lines: Iterable[str], problems: Iterable[str]) -> str:
    """What a result prints: its lines, then each reason to distrust it."""
    return printable("\n".join([*lines, *(f"Warning: {problem}" for problem in problems)]))
