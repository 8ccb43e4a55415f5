"""What a command hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """A result, as the work of presenting it, which is left until its `files` are written."""

    text: Callable[[], str]
    document: Callable[[], dict[str, Any]]  # what `--json` prints in place of the text
    files: Sequence[Callable[[], object]] = ()  # each writes one
    is_data: bool = False  # whether the text is CSV, for a program to read
