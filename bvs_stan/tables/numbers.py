"""Numbers as people write them: decimal commas, thousands separators, currency and percent."""

import re
from dataclasses import dataclass

import numpy as np

from bvs_stan.errors import DataError
from bvs_stan.tables.arrow import Cells
from bvs_stan.tables.grid import Grid

_EXCEL_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #N/D #VALOR! #NOME? #NÚM!"
)
MISSING = ("", *["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>"], *_EXCEL_ERRORS.split())
# These could be levels of a factor. "-" and "None" are in neither list: they often mean zero.
_MISSING_AMONG_NUMBERS = (*MISSING, ".", "..", "?", "na", "n.a.", "N.A.", "NAN")


def _grammar(mark: str, group: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (group, " ", "'\u2019"))
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_SYMBOL = re.compile(r"R\$|US\$|[$€£¥%]")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}", re.ASCII)
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Numbers:
    """A column that is mostly numbers."""

    values: np.ndarray
    """NaN where a cell is missing or a word."""
    words: np.ndarray
    """Which cells are neither numbers nor missing."""
    text: Cells
    """Numbers in Python's spelling, words as they were, and no value where a cell is missing."""

    def head(self, rows: int) -> "Numbers":
        return Numbers(self.values[:rows], self.words[:rows], self.text.take(np.arange(rows)))


@dataclass(frozen=True)
class _Reading:
    """A column with each cell read the only way it can be, and a point wherever both will do."""

    numbers: Numbers
    marks: frozenset[str]
    """The decimal marks that its cells prove."""
    doubt: int | None
    """The first row such as 1,234 or 1.234."""


def is_number(cell: str) -> bool:
    """Whether one cell is a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(_SYMBOL.sub("", cell).replace("\u2212", "-").strip()))


def read_numbers(grid: Grid, decimal: str | None) -> list[Numbers | None]:
    """The numbers of each column, or None for a column of text.

    Without `decimal`, a cell such as 1,234 follows the rest of its column, or else of its file.
    """
    columns = list(zip(grid.columns, grid.stored.T, strict=True))
    readings = [
        _read_plain(cells, stored, decimal, grid.sep) or _read_any(cells, stored, decimal)
        for cells, stored in columns
    ]
    in_file = frozenset().union(*(reading.marks for reading in readings if reading))
    for position, reading in enumerate(readings):
        if reading is None or reading.doubt is None:
            continue
        value = grid.columns[position][reading.doubt]
        marks = _likely_marks(value, reading.marks, in_file, grid.sep)
        if len(marks) != 1:
            raise DataError(
                f"Line {grid.lines[reading.doubt]}, column {position + 1}: {value!r} could have a "
                "decimal mark or a thousands separator. Name the file's decimal mark with "
                "decimal='.' or decimal=','."
            )
        if "," in marks:
            readings[position] = _read_any(*columns[position], ",")
    return [reading.numbers if reading else None for reading in readings]


def _likely_marks(
    value: str, in_column: frozenset[str], in_file: frozenset[str], sep: str | None
) -> frozenset[str]:
    """The decimal marks that a doubtful value may have. It is settled if there is just one."""
    marks = in_column or in_file
    if sep != ",":
        return marks
    # Commas seldom serve as both separator and decimal mark, so that takes a clear case.
    if marks == {","}:
        return frozenset() if "." in value or "." in in_file else marks
    return frozenset(".") if "." in value else marks


def _read_plain(
    cells: Cells, stored: np.ndarray, decimal: str | None, sep: str | None
) -> _Reading | None:
    """The usual column, without patterns: only numbers, no thousands, and no room for doubt."""
    text, mark = cells, "."
    if sep != "," and cells.contains(",") and not (stored.any() or cells.contains(".")):
        text, mark = cells.replace(",", "."), ","
    if (values := text.to_numbers()) is None:
        text = text.where(~cells.is_in(_MISSING_AMONG_NUMBERS))
        values = text.to_numbers()
    if values is None or np.isnan(values).all():
        return None
    numbers = Numbers(values, np.zeros(len(values), bool), text)
    typed = ~stored & ~np.isnan(values)
    if not typed.any() or decimal == mark or not text.contains("."):
        return _Reading(numbers, frozenset(), None)
    tried = (text[row] for row in np.flatnonzero(typed)[:_SAMPLE_ROWS])
    if decimal is None and any(
        "." in cell and not re.fullmatch(_EITHER_WAY, cell) for cell in tried
    ):
        return _Reading(numbers, frozenset(mark), None)
    return None


def _read_any(cells: Cells, stored: np.ndarray, decimal: str | None) -> _Reading | None:
    present = ~cells.is_in(_MISSING_AMONG_NUMBERS)
    rows = np.flatnonzero(present)
    sample = cells.take(rows[:: len(rows) // _SAMPLE_ROWS + 1]).to_list()
    if not any(map(is_number, sample)):
        return None
    bare = _without_symbol(cells.replace("\u2212", "-"), sample, stored)
    point, comma = bare.matches(_WITH_POINT), bare.matches(_WITH_COMMA) & ~stored
    if decimal == ",":
        point &= stored
    elif decimal == ".":
        comma[:] = False
    if 2 * (point | comma).sum() < len(rows):
        return None

    for gap in " '\u2019":
        bare = bare.replace(gap, "")
    plain = bare.replace(",", "").where(point, bare.replace(".", "").replace(",", "."))
    plain = plain.where(point | comma)
    words = present & ~point & ~comma
    numbers = Numbers(np.asarray(plain.to_numbers()), words, plain.where(~words, cells))
    if decimal:
        return _Reading(numbers, frozenset(), None)
    proofs = {".": point & ~comma & ~stored, ",": comma & ~point}
    doubts = np.flatnonzero(point & comma & bare.matches(f"{_EITHER_WAY}(?:e-2)?"))
    marks = frozenset(mark for mark, cells_with in proofs.items() if cells_with.any())
    return _Reading(numbers, marks, int(doubts[0]) if len(doubts) else None)


def _without_symbol(cells: Cells, sample: list[str], stored: np.ndarray) -> Cells:
    """Drop a currency sign, or turn percent into an exponent, if every number has the same one."""
    found = next(filter(None, map(_SYMBOL.search, filter(is_number, sample))), None)
    if found is None:
        return cells
    symbol = found[0]
    has_symbol = cells.matches(f".*{re.escape(symbol)}.*")
    if (cells.matches(r".*\d.*") & ~has_symbol & ~stored).any():
        return cells
    for spelling in (f" {symbol}", f"{symbol} ", symbol):
        cells = cells.replace(spelling, "e-2" if symbol == "%" else "")
    return cells
