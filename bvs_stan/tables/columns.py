"""Typed values from text, with numbers as people write them: 1.234,5, $12 and 7%."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bvs_stan.errors import DataError

# A column of text. pandas' string methods cost too much per call for 10,000 columns.
Cells: TypeAlias = pa.Array | pa.ChunkedArray

_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #N/D #VALOR! #NOME? #NÚM!"
MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", *_ERRORS.split()}
# These could be levels of a factor. "-" and "None" are in neither list: they often mean zero.
MISSING_AMONG_NUMBERS = {*MISSING, ".", "..", "?", "na", "n.a.", "N.A.", "NAN"}


def _grammar(mark: str, group: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (group, " ", "'\u2019"))
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}", re.ASCII)
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?:e-2)?"
_SYMBOL = re.compile(r"R\$|US\$|[$€£¥%]")
_TRUE, _FALSE = ("TRUE", "True", "true"), ("FALSE", "False", "false")


class Column(NamedTuple):
    """A column's values, the decimal marks that it proves, and its first row such as 1,234."""

    values: Any
    marks: frozenset[str] = frozenset()
    doubt: int | None = None


def is_number(cell: str) -> bool:
    """Whether one cell is a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(_SYMBOL.sub("", cell).replace("\u2212", "-").strip()))


def proves(cell: str, mark: str) -> bool:
    """Whether a cell is a plain number that can only have this decimal mark."""
    return bool(re.fullmatch(rf"(?!{_EITHER_WAY}$)-?\d*[{mark}]\d+([eE][+-]?\d+)?", cell))


def has_numbers(cells: Cells) -> bool:
    """Whether a column's first cells leave it open that it is one of numbers."""
    return not (sample := _sample(cells)) or any(map(is_number, sample))


def read_columns(
    cells: pd.DataFrame, stored: np.ndarray | None, decimal: str | None, sep: str | None
) -> pd.DataFrame:
    """The frame with its text typed. A cell such as 1,234 follows its column, or else its file."""
    text = {j: cells[j] for j, dtype in enumerate(cells.dtypes) if dtype.kind not in "bif"}
    frame = cells.copy(deep=False) if text else cells

    def read(j: int, decimal: str | None = decimal) -> Column:
        held = np.False_ if stored is None else stored[cells.index, j]
        return _column(pa.array(text[j], pa.large_string()), held, decimal)

    with ThreadPoolExecutor(pa.cpu_count() if len(cells) > 20_000 else 1) as threads:
        columns = dict(zip(text, threads.map(read, text), strict=True))
    in_file = frozenset().union(*(column.marks for column in columns.values()))
    for j, (values, own, doubt) in columns.items():
        frame.isetitem(j, values)
        if doubt is None:
            continue
        value, marks = text[j].iloc[doubt], own or in_file
        # Commas seldom serve as both separator and decimal mark, and R writes no thousands.
        if sep in (",", " ") and "." in value and marks != {","}:
            continue
        if len(marks) != 1 or (sep == "," and "," in marks and "." in {*value, *in_file}):
            raise DataError(
                f"Line {cells.index[doubt]}, column {j + 1}: {value!r} could have a decimal mark "
                "or a thousands separator. Name the file's decimal mark with decimal='.' or "
                "decimal=','."
            )
        if "," in marks:
            frame.isetitem(j, read(j, ",").values)
    return frame


def _column(cells: Cells, stored: Any, decimal: str | None) -> Column:
    """Each cell read the only way that it can be, and with a point wherever both marks will do."""
    if not has_numbers(cells):
        return Column(_words(cells, stored))
    sample = _sample(cells)
    # The usual column needs no patterns. A cast that fails is slow, so the sample decides.
    with suppress(pa.ArrowInvalid):
        if "." not in "".join(sample) and _matches(cells, r"-?\d+").all():
            return Column(np.array(cells.cast(pa.int64())))
        if stored.all():
            return Column(np.array(cells.cast(pa.float64())))
        if decimal != "," and not stored.any() and any(proves(cell, ".") for cell in sample):
            return Column(np.array(cells.cast(pa.float64())), frozenset("."))
    present = cells.is_valid().to_numpy(False) & ~_is_in(cells, MISSING_AMONG_NUMBERS)
    bare = pc.replace_substring(cells, "\u2212", "-")
    # A currency sign is dropped, and percent becomes an exponent, if every number has the same.
    if symbol := _SYMBOL.search("".join(filter(is_number, sample))):
        sign = re.escape(symbol[0])
        if (_matches(bare, rf"\D*|.*{sign}.*") | stored | ~present).all():
            bare = pc.replace_substring_regex(bare, f" ?{sign} ?", "e-2" * (sign == "%"))
    point = _matches(bare, _WITH_POINT) & (stored | (decimal != ","))
    comma = _matches(bare, _WITH_COMMA) & ~stored & (decimal != ".")
    if 2 * (point | comma).sum() < (present.sum() or len(cells) - cells.null_count):
        return Column(_words(cells, stored))

    proofs = {".": point & ~comma & ~stored, ",": comma & ~point}
    marks = frozenset(mark for mark, cells_with in proofs.items() if cells_with.any())
    doubt = next(map(int, np.flatnonzero(point & comma & _matches(bare, _EITHER_WAY))), None)
    bare = pc.replace_substring_regex(bare, "^\\+|[ '\u2019]", "")
    by_comma = pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", ".")
    plain = pc.coalesce(_only(pc.replace_substring(bare, ",", ""), point), _only(by_comma, comma))
    if (present & ~point & ~comma).any():
        # With a stray word, it is spelled so that a formula can tell the numbers from the strays.
        return Column(pc.coalesce(plain, _only(cells, present)).to_pandas().array, marks, doubt)
    with suppress(pa.ArrowInvalid):
        if present.all() and "." not in plain[0].as_py():
            return Column(np.array(plain.cast(pa.int64())), marks, doubt)
    return Column(np.array(plain.cast(pa.float64())), marks, doubt)


def _words(cells: Cells, stored: Any) -> Any:
    """Booleans, dates or a workbook's times if all cells are such, and else text."""
    known = pc.drop_null(cells)
    first, text = known[0].as_py(), cells.to_pandas().array
    if first in _TRUE + _FALSE and _is_in(known, _TRUE + _FALSE).all():
        truth = _is_in(cells, _TRUE)
        return pd.arrays.BooleanArray(truth, text.isna()) if cells.null_count else truth
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d", first):
            return np.array(cells.cast(pa.timestamp("ns" if len(first) > 26 else "us")))
        if ":" in first and stored.any():
            return pd.to_timedelta(text).array
    return text


def _sample(cells: Cells) -> list[str]:
    return [c for c in pc.drop_null(cells)[:200].to_pylist() if c not in MISSING_AMONG_NUMBERS]


def _is_in(cells: Cells, words: Collection[str]) -> np.ndarray:
    return pc.is_in(cells, pa.array(list(words), cells.type)).to_numpy(False)


def _matches(cells: Cells, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False).to_numpy(False)


def _only(cells: Cells, keep: np.ndarray) -> Cells:
    """The cells, with no value where `keep` is false. Arrow 18's if_else corrupts sliced text."""
    return cells if keep.all() else cells.take(pa.array(np.arange(len(cells)), mask=~keep))
