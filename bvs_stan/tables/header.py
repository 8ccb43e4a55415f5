"""Finding the line that names the columns, among titles, export details and units."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.columns import MISSING_AMONG_NUMBERS, is_number
from bvs_stan.tables.rows import Row

_SAMPLE_COLUMNS = 100


class Header(NamedTuple):
    """The names of the columns, the last line above the data, and the first rows of data."""

    names: list[str]
    end: int
    below: list[Row]


def split_header(
    rows: Iterable[Row], width: int, header: int | None, sep: str | None, quoted: bool
) -> Header:
    """`header` is a line number, 0 if there is none, or None to find it."""
    filled = (row for row in rows if any(row.cells) and row.line >= (header or 0))
    sample = list(islice(filled, 100 if width < 500 else 20))
    if header and (not sample or sample[0].line != header):
        raise DataError(f"header={header}, but that line is empty. Lines count from 1.")
    if not sample:
        raise DataError("The file is empty.")
    if header == 0:
        used = {j for row in sample for j, cell in enumerate(row.cells) if cell}
        return Header([f"column{j + 1}" if j in used else "" for j in range(width)], 0, sample)
    top = _Top(sample, width, sep == " ")
    found = below = top.find_header() if header is None else 0
    while top.holds_labels(below := below + 1):
        warn(f"Skipped line {top.lines[below]}, which holds units or labels.", DataWarning)
    if below == len(sample):
        raise DataError("The file has a header but no rows of data.")
    end = sample[below - 1].line + "".join(sample[below - 1].cells).count("\n")
    return Header(_names(sample[found], sample[below:], width, sep, quoted), end, sample[below:])


class _Top:
    """The first rows of a file, with each cell marked as a number, a word or neither."""

    def __init__(self, rows: list[Row], width: int, spaced: bool) -> None:
        self.lines, self.spaced = [row.line for row in rows], spaced
        fields, shown = np.array([len(row.cells) for row in rows]), min(width, _SAMPLE_COLUMNS)
        self.whole = fields == width
        self.cells = np.array([(row.cells + [""] * shown)[:shown] for row in rows], dtype=object)
        self.filled = self.cells != ""
        self.numbers = np.vectorize(is_number)(self.cells)
        words = ~self.numbers & ~np.isin(self.cells, list(MISSING_AMONG_NUMBERS))
        from_first_number = np.logical_or.accumulate(self.numbers)
        numeric = self.numbers.sum(0) > (words & from_first_number).sum(0)
        # Words above numbers are what tells a header from data.
        self.labels = (words & numeric).sum(1)
        # A remark beside the table must not make its row look wider than the header.
        in_use = 2 * self.filled.sum(0) >= self.filled.sum(0).max()
        self.spread = (self.filled & in_use).sum(1)
        # R and pandas leave the column of row names unnamed.
        one_short = fields == width - 1
        unnamed_first = ~self.filled[:, 0] & self.filled[:, 1:2].any(1)
        self.spread += in_use[0] & (unnamed_first | (one_short & (self.spread > 1)))
        comments = [cell.startswith("# ") for cell in self.cells[:, 0]]
        self.spread[comments] = 0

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
            both = sorted([row, rival])
            lines = [
                f"{self.lines[i]} ({', '.join(self.cells[i, self.filled[i]][:3])[:60]!r})"
                for i in both
            ]
            raise DataError(
                f"Line {lines[0]} and line {lines[1]} could each name the columns. Pass "
                f"header={self.lines[both[0]]} or header={self.lines[both[1]]}."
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
        sure = self.labels[row] and not like_data
        enough = self.spread[row] if sure else self.spread[row] // 2 + 1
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


def _names(header: Row, rows: list[Row], width: int, sep: str | None, quoted: bool) -> list[str]:
    """The header's cells, moved right if it leaves out the row names, as R's write.table does."""
    names = [" ".join(cell.split()) for cell in header.cells]
    if not any(names[width:]) and not any(any(row.cells[len(names) : width]) for row in rows):
        return names[:width]
    labels = [row.cells[0] for row in rows if len(row.cells) == width] or [""]
    counted = "".join(labels).isdecimal() and labels[0] in ("0", "1")
    # A header that has merely lost a name looks the same, so the labels must be as R writes them.
    spelled = sep in (" ", "\t") and not is_number(labels[0]) and " " not in "".join(names)
    distinct = len(set(labels)) == len(labels)
    if len(names) == width - 1 and distinct and (quoted or counted or spelled):
        if not (quoted or sep == " " or (counted and sep == "\t")):
            warn(
                f"The header is one name short, so {labels[0]!r} and the rest of the first column "
                f"were taken for R's row names. If they are {names[0]!r}, complete the header.",
                DataWarning,
            )
        return ["", *names]
    raise DataError(
        f"The header on line {header.line} has {len(names)} fields, but most lines have {width}. "
        "Give every column a name, quote values that contain the separator, or pass header= or "
        "sep= (sep='whitespace' if spaces and tabs are mixed)."
    )
