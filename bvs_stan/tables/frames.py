"""From a grid of text to a frame of named, typed columns."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.codes import Codes, codes_by_column, is_code
from bvs_stan.tables.columns import MISSING, Column, is_number, read_columns
from bvs_stan.tables.grid import Grid, is_filled, is_in, only
from bvs_stan.tables.header import split_header
from bvs_stan.tables.summaries import summary_rows

_SENTENCE = re.compile(r"^[*#(]|:|\s\S+\s")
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


def to_table(grid: Grid, header: int | None, decimal: str | None, na: Codes) -> Table:
    """The table in the grid, without whatever surrounds it."""
    used = grid.fields > len(grid.columns)
    for cells in grid.columns:
        used = used if used.all() else used | is_filled(cells)
    if not used.any():
        raise DataError("The file is empty.")
    names, body = split_header(grid.take(np.flatnonzero(used)), header)
    if not len(body.lines):
        raise DataError("The file has a header but no rows of data.")
    top = grid.lines[used & (grid.lines < body.lines[0])].max(initial=0)
    body = _without(body, _notes(body), "notes below the data")
    _check_fields(body, names)
    typed = read_columns(body, decimal)
    if codes := codes_by_column(na, names):
        body = _blanked(body, typed, codes)
        typed = read_columns(body, decimal)
    if (summaries := summary_rows(body.lines, typed)).any():
        body = _without(body, summaries, "totals and other summaries")
        typed = read_columns(body, decimal)
    frame, index, columns = _to_frame(names, typed)
    empty = grid.lines[~used & (grid.lines > top) & (grid.lines < body.lines[-1])]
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
            "value that contains the separator, or pass sep= (such as sep='whitespace')."
        )


def _to_frame(
    names: list[str], columns: list[Column]
) -> tuple[pd.DataFrame, pd.Index | None, dict[str, Column]]:
    """The frame, any row names, and the columns by name, without empty ones that have none."""
    used = [j for j, name in enumerate(names) if name or is_filled(columns[j].cells).any()]
    index = None
    while len(used) > 1 and _UNNAMED.fullmatch(names[used[0]]):
        labels = pd.Index(columns[used[0]].values).rename(None)
        if labels.dtype.kind == "f" or not labels.is_unique:
            break
        index, used = labels, used[1:]
    given = {j: names[j] or f"column{j + 1}" for j in used}
    if unnamed := [given[j] for j in used if not names[j]]:
        warn(f"Columns with no name in the header were named {listing(unnamed)}.", DataWarning)
    check_names(list(given.values()))
    frame = pd.DataFrame({name: columns[j].values for j, name in given.items()}, copy=False)
    if index is not None and not any(index.equals(frame.index + start) for start in (0, 1)):
        frame.index = index
    return frame, index, {name: columns[j] for j, name in given.items()}


def _without(body: Grid, rows: np.ndarray, what: str) -> Grid:
    if rows.any():
        warn(f"Skipped the {what} (line {listing(body.lines[rows].tolist())}).", DataWarning)
    return body.take(np.flatnonzero(~rows)) if rows.any() else body


def _notes(body: Grid) -> np.ndarray:
    notes = np.zeros(len(body.lines), bool)
    for row in range(len(notes) - 1, max(0, len(notes) - 50), -1):
        if not _is_note(body, row):
            break
        notes[row] = True
    return notes


def _is_note(body: Grid, row: int) -> bool:
    cells = body.row(row)
    filled = [position for position, cell in enumerate(cells) if cell]
    if len(cells) == 1 or not filled:
        return False
    text, column = cells[filled[0]], body.columns[filled[0]]
    if is_number(text) or text in MISSING or is_in(column[-10_000:], [text]).sum() > 1:
        return False
    sentence = bool(_SENTENCE.search(" ".join(cells) if body.sep == " " else text))
    follows = body.lines[row - 1] + "".join(body.row(row - 1)).count("\n") + 1
    apart = body.fields[row] < len(cells) or body.lines[row] > follows
    if len(filled) == 1:
        return sentence or apart or (filled == [0] and is_number(column[0].as_py()))
    # Prose that its own commas or spaces have split, or a label and its text.
    prose = not any(map(is_number, cells)) and any(map(is_number, body.row(0)))
    opening = text.endswith(":") and (len(filled) == 2 or body.sep == " ")
    return opening or (prose and sentence and (apart or body.fields[row] > len(cells)))


def _blanked(body: Grid, typed: list[Column], codes: dict[int, set[str]]) -> Grid:
    """The rows, with empty cells for the user's missing-value codes, as written or as numbers."""
    columns = list(body.columns)
    for j, own in codes.items():
        for cells in filter(None, (typed[j].cells, typed[j].respelled)):
            found = [cell for cell in cells.unique().drop_null().to_pylist() if is_code(cell, own)]
            columns[j] = only(columns[j], ~is_in(cells, found)).fill_null("")
    return replace(body, columns=columns)
