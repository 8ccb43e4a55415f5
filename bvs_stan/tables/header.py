"""Finding the line that names the columns, among titles, export details and units."""

import numpy as np

from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.columns import MISSING_AMONG_NUMBERS, is_number
from bvs_stan.tables.grid import Grid, is_filled

_SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 100


def split_header(grid: Grid, header: int | None) -> tuple[list[str], Grid]:
    """The column names, and the rows below them. `header` is a line number, or 0 for none."""
    if header == 0:
        names = [f"column{j}" if is_filled(c).any() else "" for j, c in enumerate(grid.columns, 1)]
        return names, grid
    if header is not None and header not in grid.lines:
        raise DataError(f"header={header}, but that line is empty. Lines count from 1.")
    start = int(np.searchsorted(grid.lines, header or 0))
    top = _Top(grid.take(np.arange(start, min(start + _SAMPLE_ROWS, len(grid.lines)))))
    found = below = top.find_header() if header is None else 0
    while top.holds_labels(below := below + 1):
        warn(f"Skipped line {top.lines[below]}, which holds units or labels.", DataWarning)
    body = grid.take(np.arange(start + below, len(grid.lines)))
    return _names(grid, start + found, body), body


class _Top:
    """The first rows of a file, with each cell marked as a number, a word or neither."""

    def __init__(self, grid: Grid) -> None:
        self.lines, self.spaced = grid.lines, grid.sep == " "
        self.whole = grid.fields == len(grid.columns)
        columns = [column.to_pylist() for column in grid.columns[:_SAMPLE_COLUMNS]]
        self.cells = np.array(columns, dtype=object).T
        self.filled = self.cells != ""
        self.numbers = np.vectorize(is_number)(self.cells)
        words = ~self.numbers & ~np.isin(self.cells, MISSING_AMONG_NUMBERS)
        from_first_number = np.logical_or.accumulate(self.numbers)
        self.numeric = self.numbers.sum(0) > (words & from_first_number).sum(0)
        # Words above numbers are what tells a header from data.
        self.labels = (words & self.numeric).sum(1)
        # A remark beside the table must not make its row look wider than the header.
        in_use = 2 * self.filled.sum(0) >= self.filled.sum(0).max()
        self.spread = (self.filled & in_use).sum(1)
        # R and pandas leave the column of row names unnamed.
        one_short = grid.fields == len(grid.columns) - 1
        unnamed_first = ~self.filled[:, 0] & self.filled[:, 1:2].any(1)
        self.spread += in_use[0] & (unnamed_first | (one_short & (self.spread > 1)))
        self.spread[[cell.startswith("# ") for cell in columns[0]]] = 0  # Comments lose any tie.

    def find_header(self) -> int:
        """The first row with most words above numbers, and then with most cells."""
        row = max(range(len(self.lines)), key=lambda i: (self.labels[i], self.spread[i]))
        data = np.flatnonzero(self.whole & self.numbers.any(1) & (self.labels == 0))
        # Any sentence splits at its spaces, so there the header is the last line above the data.
        if self.spaced and len(data) and data[0]:
            last = int(data[0]) - 1
            last -= bool(last and self._annotates(last))
            if not self.numbers[last].any():
                return last
        if not self.labels[row] and self.numbers[row].any():
            value = self.cells[row, self.numbers[row].argmax()]
            raise DataError(
                f"Line {self.lines[row]} holds {value!r}, which looks like data and not a column "
                "name. Pass header=False if the file has no header, or else the number of the "
                f"line with the names, such as header={self.lines[row]}."
            )
        if (rival := self._rival(row)) is not None:
            first, second = sorted([row, rival])
            raise DataError(
                f"Line {self.lines[first]} ({self._opening(first)!r}) and line "
                f"{self.lines[second]} ({self._opening(second)!r}) could each name the columns. "
                f"Pass header={self.lines[first]} or header={self.lines[second]}."
            )
        return row

    def holds_labels(self, row: int) -> bool:
        """Whether the row is a second line of labels, and not data with a stray word or two."""
        if row >= len(self.lines) or self.numbers[row].any():
            return False
        # A survey's export describes its questions in JSON, or leaves out the respondent's number.
        if any(cell.startswith('{"ImportId"') for cell in self.cells[row : row + 2].flat):
            return True
        first = self.filled[row:, 0]
        if self.labels[row] and len(first) > 2 and first[1:].all() and not first[0]:
            return True
        asks = [any(" " in c and c.endswith("?") for c in cells) for cells in self.cells[row:]]
        if self.labels[row] < 2 and not (asks[0] and len(asks) > 2 and sum(asks) == 1):
            return False
        words = self.cells[row, self.filled[row]]
        seen_below = (self.cells[row + 1 :, self.filled[row]] == words).any()
        return not seen_below and (self._annotates(row) or len(set(words)) > 1)

    def _annotates(self, row: int) -> bool:
        """Whether a row is a rule, or has units in brackets or a survey's codes."""
        cells = self.cells[row]
        return not "".join(cells).strip("-") or any(c.startswith(("(", "[", "{")) for c in cells)

    def _rival(self, row: int) -> int | None:
        """Another row with as good a claim, or one above that would be lost as a title."""
        like_data = self.numbers[row].any()
        enough = (
            self.spread[row] if self.labels[row] and not like_data else self.spread[row] // 2 + 1
        )
        for above in range(row):
            touching = self.lines[row] - self.lines[above] == row - above
            if (touching or like_data) and self.spread[above] >= enough:
                return above
        below = row + 1
        coded = any(cell.startswith("{") for cell in self.cells[below + 1 : below + 2].flat)
        if self.holds_labels(below) and not (coded or self._annotates(below)):
            distinct = [len(set(self.cells[i]) - {""}) for i in (row, below)]
            # A survey has its short names first, and its questions under them.
            spaces = ["".join(self.cells[i]).count(" ") for i in (row, below)]
            return below if distinct[1] >= distinct[0] and spaces[1] < spaces[0] + 3 else None
        # In a narrow table, export details are as wide as the header, but an empty line follows.
        for after_gap in np.flatnonzero(np.diff(self.lines) > 1) + 1:
            alike = self.labels[after_gap] == self.labels[row] and not self.numbers[after_gap].any()
            if after_gap > row and alike and self.labels[row] and self.spread[after_gap] >= enough:
                repeated = (self.cells[after_gap] == self.cells[row]).all()
                return None if repeated else int(after_gap)
        return None

    def _opening(self, row: int) -> str:
        return ", ".join(self.cells[row, self.filled[row]][:3])[:60]


def _names(grid: Grid, row: int, body: Grid) -> list[str]:
    """The header's cells, moved right if it leaves out the row names, as R's write.table does."""
    names, count = [" ".join(cell.split()) for cell in grid.row(row)], grid.fields[row]
    if count <= len(names) and not any(is_filled(c).any() for c in body.columns[count:]):
        return names
    labels = body.columns[0].to_pandas()
    counted = labels.str.isdecimal().all() and labels[0] in ("0", "1")
    # A header that has merely lost a name looks the same, so the labels must be as R writes them.
    spelled = grid.sep in (" ", "\t") and not is_number(labels[0]) and " " not in "".join(names)
    if count == len(names) - 1 and labels.is_unique and (grid.quoted or counted or spelled):
        if not (grid.quoted or grid.sep == " " or (counted and grid.sep == "\t")):
            warn(
                f"The header is one name short, so {labels[0]!r} and the rest of the first column "
                f"were taken for R's row names. If they are {names[0]!r}, complete the header.",
                DataWarning,
            )
        return ["", *names[:-1]]
    raise DataError(
        f"The header on line {grid.lines[row]} has {count} fields, but most lines have "
        f"{len(names)}. Give every column a name, quote values that contain the separator, or "
        "pass header= or sep= (sep='whitespace' if spaces and tabs are mixed)."
    )
