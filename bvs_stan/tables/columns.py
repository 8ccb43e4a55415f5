"""Typed values from text, with numbers as people write them: 1.234,5, $12 and 7%."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bvs_stan.errors import DataError
from bvs_stan.tables.grid import Cells, Grid, is_in, matches, only

_EXCEL_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #N/D #VALOR! #NOME? #NÚM!"
)
MISSING = ("", *["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>"], *_EXCEL_ERRORS.split())
# These could be levels of a factor. "-" and "None" are in neither list: they often mean zero.
MISSING_AMONG_NUMBERS = (*MISSING, ".", "..", "?", "na", "n.a.", "N.A.", "NAN")
_GAPS = frozenset(MISSING_AMONG_NUMBERS)


def _grammar(mark: str, group: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (group, " ", "'\u2019"))
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?:e-2)?")
_PLAIN = re.compile(r"[-+.,\deE]*")
_SYMBOL = re.compile(r"R\$|US\$|[$€£¥%]")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}", re.ASCII)
_TRUE, _FALSE = ("TRUE", "True", "true"), ("FALSE", "False", "false")
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Column:
    """A column's cells, and what they were read as."""

    cells: Cells
    values: np.ndarray | pd.Series
    """Numbers, booleans, dates or times if all cells are such, and else text."""
    numbers: np.ndarray | None = None
    """If most cells are numbers: those, with NaN where a cell is missing or a word."""
    respelled: Cells | None = None
    """Numbers in Python's spelling, words as they were, and no value where a cell is missing."""
    marks: frozenset[str] = frozenset()
    """The decimal marks that its cells prove."""
    doubt: int | None = None
    """The first row such as 1,234 or 1.234, which was read as if with a decimal point."""

    def written(self) -> pd.Series:
        """The cells as text, so that 007 stays 007."""
        return only(self.cells, ~is_in(self.cells, MISSING)).to_pandas()


def is_number(cell: str) -> bool:
    """Whether one cell is a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(_SYMBOL.sub("", cell).replace("\u2212", "-").strip()))


def read_columns(grid: Grid, decimal: str | None) -> list[Column]:
    """Without `decimal`, a cell such as 1,234 follows the rest of its column, or else its file."""

    def read(cells: Cells, stored: np.ndarray) -> Column:
        return _plain(cells, stored, decimal, grid.sep) or _any(cells, stored, decimal)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        each = threads.map if len(grid.lines) > 20_000 else map
        columns = list(each(read, grid.columns, grid.stored.T))
    in_file = frozenset().union(*(column.marks for column in columns))
    for position, column in enumerate(columns):
        if column.doubt is None:
            continue
        value, marks = column.cells[column.doubt].as_py(), column.marks or in_file
        # Commas seldom serve as both separator and decimal mark, and R writes no thousands.
        if grid.sep in (",", " ") and "." in value and marks != {","}:
            continue
        if len(marks) != 1 or (grid.sep == "," and "," in marks and "." in {*value, *in_file}):
            raise DataError(
                f"Line {grid.lines[column.doubt]}, column {position + 1}: {value!r} could have a "
                "decimal mark or a thousands separator. Name the file's decimal mark with "
                "decimal='.' or decimal=','."
            )
        if "," in marks:
            columns[position] = _any(column.cells, grid.stored[:, position], ",")
    return columns


def _plain(cells: Cells, stored: np.ndarray, decimal: str | None, sep: str | None) -> Column | None:
    """The usual column, without patterns: only numbers, no thousands, and no room for doubt."""
    top = cells.slice(0, 20).to_pylist()
    known = [cell for cell in top if cell not in _GAPS]
    if not _PLAIN.fullmatch(joined := "".join(known)):
        return None
    mark = "," if "," in joined else "."
    if mark == "," and (sep == "," or stored.any() or _holds_point(cells)):
        return None
    text = pc.replace_substring(cells, ",", ".") if mark == "," else cells
    numbers = _cast(text, joined) if known == top else None
    if numbers is None or np.isnan(numbers.min()):
        present = ~is_in(cells, MISSING_AMONG_NUMBERS)
        numbers = _cast(text := only(text, present), joined) if present.any() else None
    if numbers is None:
        return None
    typed = (cell for cell, held in zip(top, stored, strict=False) if mark in cell and not held)
    if not decimal and any(cell not in _GAPS and not _EITHER_WAY.fullmatch(cell) for cell in typed):
        return Column(cells, numbers, numbers, text, frozenset(mark))
    settled = decimal == mark or numbers.dtype.kind == "i" or (stored | np.isnan(numbers)).all()
    return Column(cells, numbers, numbers, text) if settled or not _holds_point(text) else None


def _holds_point(cells: Cells) -> bool:
    return bool(pc.any(pc.match_substring(cells, ".")).as_py())


def _any(cells: Cells, stored: np.ndarray, decimal: str | None) -> Column:
    """Each cell read the only way that it can be, and with a point wherever both marks will do."""
    present = ~is_in(cells, MISSING_AMONG_NUMBERS)
    rows = np.flatnonzero(present)
    sample = cells.take(rows[:: len(rows) // _SAMPLE_ROWS + 1]).to_pylist()
    if not (sample := list(filter(is_number, sample))):
        return Column(cells, _from_words(cells, present, stored))
    bare = pc.replace_substring(cells, "\u2212", "-")
    # A currency sign is dropped, and percent becomes an exponent, if every number has the same.
    if symbol := _SYMBOL.search("".join(sample)):
        sign = re.escape(symbol[0])
        if (matches(bare, rf"\D*|.*{sign}.*") | stored).all():
            bare = pc.replace_substring_regex(bare, f" ?{sign} ?", "e-2" * (sign == "%"))
    point = matches(bare, _WITH_POINT) & (stored | (decimal != ","))
    comma = matches(bare, _WITH_COMMA) & ~stored & (decimal != ".")
    if 2 * (point | comma).sum() < len(rows):
        return Column(cells, _from_words(cells, present, stored))

    bare = pc.replace_substring_regex(bare, "^\\+|[ '\u2019]", "")
    by_comma = pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", ".")
    plain = pc.coalesce(only(pc.replace_substring(bare, ",", ""), point), only(by_comma, comma))
    proofs = {".": point & ~comma & ~stored, ",": comma & ~point}
    marks = frozenset(mark for mark, cells_with in proofs.items() if cells_with.any())
    doubt = next(map(int, np.flatnonzero(point & comma & matches(bare, _EITHER_WAY.pattern))), None)
    numbers = _cast(plain, "".join(plain.slice(0, 20).drop_null().to_pylist()))
    respelled = pc.coalesce(plain, only(cells, present))
    # With a stray word, it is spelled so that a formula can tell the numbers from the strays.
    values = (
        respelled.to_pandas() if numbers is None or (present & ~point & ~comma).any() else numbers
    )
    return Column(cells, values, numbers, respelled, marks, doubt)


def _cast(cells: Cells, sample: str) -> np.ndarray | None:
    """Integers, else correctly rounded floats; or None unless every cell is a plain number."""
    # A cast that fails is slow and runs to the end, so the sample decides which to try.
    for dtype in [pa.float64()] if re.search("[.,]", sample) else [pa.int64(), pa.float64()]:
        with suppress(pa.ArrowInvalid):
            return np.require(cells.cast(dtype).to_numpy(), requirements="W")
    return None


def _from_words(cells: Cells, present: np.ndarray, stored: np.ndarray) -> np.ndarray | pd.Series:
    present = present if present.all() else ~is_in(cells, MISSING)
    if not present.any():
        return np.full(len(cells), np.nan)
    first, text = cells[int(present.argmax())].as_py(), only(cells, present).to_pandas()
    if first in _TRUE + _FALSE and (is_in(cells, _TRUE + _FALSE) == present).all():
        truth = is_in(cells, _TRUE)
        return truth if present.all() else pd.Series(pd.arrays.BooleanArray(truth, ~present))
    with suppress(ValueError):
        if re.fullmatch(_ISO_DATE, first) and (matches(cells, _ISO_DATE) == present).all():
            return pd.to_datetime(text, format="ISO8601")
        if ":" in first and stored.any():
            return pd.to_timedelta(text)
    return text
