"""From a file's cells to a frame of named, typed columns."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.codes import Codes, without_codes
from bvs_stan.tables.columns import read_columns
from bvs_stan.tables.rows import Body
from bvs_stan.tables.summaries import summary_lines

# pandas calls an unnamed index "Unnamed: 0", once it has read the file and written it again.
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, with what else its file showed."""

    frame: pd.DataFrame
    lines: np.ndarray
    """Where each row starts in the file."""
    row_names: pd.Index | None
    """The file's own labels, even those that only count the rows, which the frame leaves out."""
    empty_lines: list[int] = field(default_factory=list)
    written: Callable[[], pd.DataFrame] | None = None
    """The frame as text, so that 007 stays 007; None if the source keeps its own types."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        """A frame that was never text, with its rows counted from 1."""
        names = None if isinstance(frame.index, pd.RangeIndex) else frame.index
        return cls(frame, np.arange(1, len(frame) + 1), names)


def to_table(body: Body, decimal: str | None, na: Codes) -> Table:
    """The table, without its missing-value codes and its summary rows."""

    def typed(cells: pd.DataFrame) -> pd.DataFrame:
        # A code may be given as it is written, or as the number that it stands for.
        values = read_columns(without_codes(cells, body.names, na), body.stored, decimal, body.sep)
        return without_codes(values, body.names, na)

    frame = typed(body.cells)
    while summaries := summary_lines(frame):
        warn(f"Skipped the totals and other summaries (line {listing(summaries)}).", DataWarning)
        frame = typed(body.text().loc[frame.index.drop(summaries)])
    lines, (given, row_names) = frame.index, _named(frame, body.names)

    def named(cells: pd.DataFrame) -> pd.DataFrame:
        cells = cells.copy(deep=False) if len(given) == cells.shape[1] else cells[list(given)]
        cells.columns, cells.index = list(given.values()), pd.RangeIndex(len(cells))
        return cells

    def written() -> pd.DataFrame:
        return named(without_codes(body.text().loc[lines], body.names, na))

    frame = named(frame)
    if row_names is not None and not any(row_names.equals(frame.index + k) for k in (0, 1)):
        frame.index = row_names
    empty = [line for line in body.empty_lines if line < lines[-1]]
    return Table(frame, lines.to_numpy(), row_names, empty, written)


def check_names(names: list[str]) -> None:
    """Refuse columns that a formula could not tell apart."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"More than one column is named {listing(repeated)}. Rename them or, if that line is "
            "not the header, pass header=."
        )


def _named(frame: pd.DataFrame, names: list[str]) -> tuple[dict[int, str], pd.Index | None]:
    """The name of each column that is data, and any row names."""
    used = [j for j, name in enumerate(names) if name or frame[j].notna().any()]
    row_names = None
    while len(used) > 1 and _UNNAMED.fullmatch(names[used[0]]):
        labels = pd.Index(frame[used[0]]).rename(None)
        if labels.dtype.kind == "f" or not labels.is_unique:
            break
        row_names, used = labels, used[1:]
    given = {j: names[j] or f"column{j + 1}" for j in used}
    if unnamed := [given[j] for j in used if not names[j]]:
        warn(f"Columns with no name in the header were named {listing(unnamed)}.", DataWarning)
    check_names(list(given.values()))
    return given, row_names
