"""A file's rows of text, gathered into columns without any notes below them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.columns import MISSING, is_number

_INVISIBLE = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": "", "\ufeff": ""}
_SENTENCE = re.compile(r"^[*#(]|:|\s\S+\s")
_MOST_NOTES = 50


class Row(NamedTuple):
    """Trimmed cells, and the line where they start, counting from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Body:
    """The rows below a header, in frames indexed by line whose columns are 0, 1, 2 and so on."""

    names: list[str]
    sep: str | None
    """What divides the fields of a text file. A space stands for any run of spaces and tabs."""
    cells: pd.DataFrame
    """Text, except where pandas has parsed plain numbers."""
    text: Callable[[], pd.DataFrame]
    """All of it as text, which may take a second reading."""
    empty_lines: Sequence[int] = ()
    stored: np.ndarray | None = None
    """By line and column, the cells that a workbook holds as numbers or times, and not as text."""


def tidy(text: str) -> str:
    """One spelling for text that looks the same, so that a level is not split in two."""
    for invisible, plain in _INVISIBLE.items():
        text = text.replace(invisible, plain)
    return unicodedata.normalize("NFC", text)


def gather(rows: Iterable[Row], names: list[str], sep: str | None) -> Body:
    """The rows as columns of text."""
    empty, lines, pieces, batch, notes = [], [], [], [], []
    for row in rows:
        if not any(row.cells):
            empty.append(row.line)
            continue
        lines.append(row.line)
        batch.append(row)
        # Python's strings take several times the memory of Arrow's.
        if (len(batch) - _MOST_NOTES) * len(names) > 100_000:
            pieces.append(_cells(batch[:-_MOST_NOTES], names))
            del batch[:-_MOST_NOTES]
    while len(batch) > 1 and _is_note(batch, len(names), sep == " ", lines[-1] - 1 in empty):
        notes.append(batch.pop().line)
        lines.pop()
    if notes:
        warn(f"Skipped the notes below the data (line {listing(notes[::-1])}).", DataWarning)
    cells = pa.concat_arrays([*pieces, _cells(batch, names)])
    columns = [cells.take(np.arange(j, len(cells), len(names))) for j in range(len(names))]
    text = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))), lines)
    return Body(names, sep, text, lambda: text, empty)


def _cells(rows: list[Row], names: list[str]) -> pa.Array:
    """The cells, row after row. A line with too few or too many has them under the wrong names."""
    width, named = len(names), max((j for j, name in enumerate(names, 1) if name), default=0)
    flat: list[str] = []
    for line, cells in rows:
        if len(cells) < named or any(cells[width:]):
            raise DataError(
                f"Line {line} ({', '.join(filter(None, cells))[:60]!r}) has {len(cells)} fields "
                f"where the table has {named}. Complete the line, quote any value that contains "
                "the separator, or pass sep= (such as sep='whitespace')."
            )
        flat += cells if len(cells) == width else (cells + [""] * width)[:width]
    return pa.array([None if cell in MISSING else cell for cell in flat], pa.large_string())


def _is_note(rows: list[Row], width: int, spaced: bool, after_gap: bool) -> bool:
    """Whether the last row is a remark, a label with its text, or prose split at its commas."""
    first, cells = rows[0].cells, rows[-1].cells
    place, *others = (j for j, cell in enumerate(cells) if cell)
    text = cells[place]
    repeated = any(row.cells[place : place + 1] == [text] for row in rows[:-1])
    if width == 1 or is_number(text) or text in MISSING or repeated:
        return False
    sentence = bool(_SENTENCE.search(" ".join(cells) if spaced else text))
    apart = after_gap or len(cells) < width
    if not others:
        return sentence or apart or (place == 0 and is_number(first[0]))
    prose = not any(map(is_number, cells)) and any(map(is_number, first))
    labelled = text.endswith(":") and (len(others) == 1 or spaced)
    return labelled or (prose and sentence and (apart or len(cells) > width))
