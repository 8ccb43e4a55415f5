"""From a grid of text to a frame of named, typed columns."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.columns import Column
from bvs_stan.tables.footer import without_notes, without_totals
from bvs_stan.tables.grid import Grid
from bvs_stan.tables.header import split_header
from bvs_stan.tables.numbers import read_numbers

# pandas calls an unnamed index "Unnamed: 0", once it has read the file and written it again.
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, with what else its file showed.

    Attributes
    ----------
    lines, empty_lines : ndarray
        Where each row starts in the file, and where there are empty rows among them.
    columns : dict
        The text behind each column of the frame; none if the source keeps its own types.
    row_names : Index or None
        The file's own labels, even those that only count the rows, which the frame leaves out.
    """

    frame: pd.DataFrame
    lines: np.ndarray
    empty_lines: np.ndarray
    columns: dict[str, Column]
    row_names: pd.Index | None

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        """A frame that was never text, with its rows counted from 1."""
        names = None if isinstance(frame.index, pd.RangeIndex) else frame.index
        return cls(frame, np.arange(1, len(frame) + 1), np.arange(0), {}, names)


def to_table(grid: Grid, header: int | None, decimal: str | None) -> Table:
    """The table in the grid, without whatever surrounds it."""
    filled = grid.without_empty_rows()
    if not len(filled.lines):
        raise DataError("The file is empty.")
    names, body = split_header(filled, header)
    if not len(body.lines):
        raise DataError("The file has a header but no rows of data.")
    body = without_notes(body)
    _check_fields(body, names)
    body, numbers = without_totals(body, read_numbers(body, decimal))
    index, columns = _labelled(names, list(map(Column, body.columns, numbers)))
    frame = pd.DataFrame({name: column.values() for name, column in columns.items()})
    if index is not None and not any(index.equals(frame.index + start) for start in (0, 1)):
        frame.index = index
    empty = _empty_lines(grid.lines, filled.lines, body.lines)
    return Table(frame, body.lines, empty, columns, index)


def check_names(names: list[str]) -> None:
    """Refuse columns that a formula could not tell apart."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"More than one column is named {listing(repeated)}. Rename them or, if that line is "
            "not the header, pass header=."
        )


def _check_fields(body: Grid, names: list[str]) -> None:
    """A line with a field too few or too many has values under the wrong names."""
    named = max((position + 1 for position, name in enumerate(names) if name), default=0)
    ragged = np.flatnonzero((body.fields < named) | (body.fields > len(names)))
    if len(ragged):
        row = int(ragged[0])
        raise DataError(
            f"Line {body.lines[row]} ({', '.join(filter(None, body.row(row)))[:60]!r}) has "
            f"{body.fields[row]} fields where the table has {named}. Complete the line, quote any "
            "value that contains the separator, or pass sep=."
        )


def _labelled(names: list[str], columns: list[Column]) -> tuple[pd.Index | None, dict[str, Column]]:
    """Any row names, and the other columns by name, without the empty ones that have none."""
    used = [j for j, name in enumerate(names) if name or columns[j].cells.is_filled().any()]
    index = None
    while len(used) > 1 and _UNNAMED.fullmatch(names[used[0]]):
        labels = pd.Index(columns[used[0]].values()).rename(None)
        if labels.dtype.kind == "f" or not labels.is_unique:
            break
        index, used = labels, used[1:]
    given = {j: names[j] or f"column{j + 1}" for j in used}
    if unnamed := [given[j] for j in used if not names[j]]:
        warn(f"Columns with no name in the header were named {listing(unnamed)}.", DataWarning)
    check_names(list(given.values()))
    return index, {name: columns[j] for j, name in given.items()}


def _empty_lines(every: np.ndarray, filled: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The lines of the empty rows between the header and the last row of data."""
    top = filled[filled < body[0]].max(initial=0)
    return np.setdiff1d(every[(every > top) & (every < body[-1])], body, assume_unique=True)
