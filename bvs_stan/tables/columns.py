"""Typed values from text, with numbers as people write them: 1.234,5, $12 and 7%."""

import re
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


def _grammar(mark: str, group: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (group, " ", "'\u2019"))
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?:e-2)?"
_SYMBOL = re.compile(r"R\$|US\$|[$€£¥%]")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}", re.ASCII)
_TRUE, _FALSE = ("TRUE", "True", "true"), ("FALSE", "False", "false")
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Column:
    """A column's cells and, if most of them are numbers, those."""

    cells: Cells
    numbers: np.ndarray | None = None
    """NaN where a cell is missing or a word."""
    respelled: Cells | None = None
    """Numbers in Python's spelling, words as they were, and no value where a cell is missing."""
    marks: frozenset[str] = frozenset()
    """The decimal marks that its cells prove."""
    doubt: int | None = None
    """The first row such as 1,234 or 1.234, which was read as if with a decimal point."""
    stored: bool = False
    """Whether a workbook holds its cells as times."""

    def written(self) -> pd.Series:
        """The cells as text, so that 007 stays 007."""
        return only(self.cells, ~is_in(self.cells, MISSING)).to_pandas()

    def values(self) -> np.ndarray | pd.Series:
        """The cells as numbers, booleans, dates or times if all of them are such, else as text."""
        if self.numbers is None or self.respelled is None:
            return self._from_words() if self.numbers is None else self.numbers
        # With a stray word, it is spelled so that a formula can tell the numbers from the strays.
        strays = np.isnan(self.numbers).sum() > self.respelled.null_count
        return self.respelled.to_pandas() if strays else self.numbers

    def _from_words(self) -> np.ndarray | pd.Series:
        cells, present = self.cells, ~is_in(self.cells, MISSING)
        if not present.any():
            return np.full(len(cells), np.nan)
        first, text = cells[int(present.argmax())].as_py(), only(cells, present).to_pandas()
        if first in _TRUE + _FALSE and (is_in(cells, _TRUE + _FALSE) == present).all():
            truth = is_in(cells, _TRUE)
            return truth if present.all() else pd.Series(pd.arrays.BooleanArray(truth, ~present))
        with suppress(ValueError):
            if re.fullmatch(_ISO_DATE, first) and (matches(cells, _ISO_DATE) == present).all():
                return pd.to_datetime(text, format="ISO8601")
            if self.stored and ":" in first:
                return pd.to_timedelta(text)
        return text


def is_number(cell: str) -> bool:
    """Whether one cell is a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(_SYMBOL.sub("", cell).replace("\u2212", "-").strip()))


def read_columns(grid: Grid, decimal: str | None) -> list[Column]:
    """Without `decimal`, a cell such as 1,234 follows the rest of its column, or else its file."""
    pairs = list(zip(grid.columns, grid.stored.T, strict=True))
    columns = [_plain(*pair, decimal, grid.sep) or _any(*pair, decimal) for pair in pairs]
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
            columns[position] = _any(*pairs[position], ",")
    return columns


def _plain(cells: Cells, stored: np.ndarray, decimal: str | None, sep: str | None) -> Column | None:
    """The usual column, without patterns: only numbers, no thousands, and no room for doubt."""
    sample = cells[:20].to_pylist()
    top = " ".join(sample)
    mark = "," if "," in top and sep != "," and not stored.any() else "."
    if mark == "," and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    text = pc.replace_substring(cells, ",", ".") if mark == "," else cells
    gaps = not set(sample).isdisjoint(MISSING_AMONG_NUMBERS)
    if (numbers := None if gaps else _cast(text)) is None or np.isnan(numbers).any():
        numbers = _cast(text := only(text, ~is_in(cells, MISSING_AMONG_NUMBERS)))
    if numbers is None or np.isnan(numbers).all():
        return None
    typed = (cell for cell, held in zip(sample, stored, strict=False) if mark in cell and not held)
    if not decimal and any(is_number(c) and not re.fullmatch(_EITHER_WAY, c) for c in typed):
        return Column(cells, numbers, text, frozenset(mark))
    settled = decimal == mark or numbers.dtype.kind == "i" or (stored | np.isnan(numbers)).all()
    if settled or not pc.any(pc.match_substring(text, ".")).as_py():
        return Column(cells, numbers, text)
    return None


def _any(cells: Cells, stored: np.ndarray, decimal: str | None) -> Column:
    """Each cell read the only way that it can be, and with a point wherever both marks will do."""
    present = ~is_in(cells, MISSING_AMONG_NUMBERS)
    rows = np.flatnonzero(present)
    sample = cells.take(rows[:: len(rows) // _SAMPLE_ROWS + 1]).to_pylist()
    if not (sample := list(filter(is_number, sample))):
        return Column(cells, stored=bool(stored.any()))
    bare = pc.replace_substring(cells, "\u2212", "-")
    # A currency sign is dropped, and percent becomes an exponent, if every number has the same.
    if symbol := _SYMBOL.search("".join(sample)):
        sign = re.escape(symbol[0])
        if (matches(bare, rf"\D*|.*{sign}.*") | stored).all():
            bare = pc.replace_substring_regex(bare, f" ?{sign} ?", "e-2" * (sign == "%"))
    point = matches(bare, _WITH_POINT) & (stored | (decimal != ","))
    comma = matches(bare, _WITH_COMMA) & ~stored & (decimal != ".")
    if 2 * (point | comma).sum() < len(rows):
        return Column(cells)

    bare = pc.replace_substring_regex(bare, "^\\+|[ '\u2019]", "")
    by_comma = pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", ".")
    plain = pc.coalesce(only(pc.replace_substring(bare, ",", ""), point), only(by_comma, comma))
    proofs = {".": point & ~comma & ~stored, ",": comma & ~point}
    marks = frozenset(mark for mark, cells_with in proofs.items() if cells_with.any())
    doubt = next(map(int, np.flatnonzero(point & comma & matches(bare, _EITHER_WAY))), None)
    return Column(cells, _cast(plain), pc.coalesce(plain, only(cells, present)), marks, doubt)


def _cast(cells: Cells) -> np.ndarray | None:
    """Integers, else correctly rounded floats; or None unless every cell is a plain number."""
    # A cast that fails is slow and runs to the end, so the top decides which to try.
    top = "".join(cells[:20].drop_null().to_pylist())
    for dtype, alphabet in [("int64", r"[-\d]*"), ("float64", r"(?i)[-+.\deinfty]*")]:
        if re.fullmatch(alphabet, top):
            with suppress(pa.ArrowInvalid):
                return cells.cast(dtype).to_numpy()
    return None
