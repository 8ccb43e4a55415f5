"""Columns that would give a plausible but senseless model: numbers held as text, identifiers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, rows_named
from bvs_stan.arrays import BoolArray, IntArray
from bvs_stan.errors import DataError
from bvs_stan.formula.columns import dates_error, is_numeric, levels, numbers
from bvs_stan.formula.tokens import quote
from bvs_stan.tables.columns import is_number

# A number among signs, brackets or a currency, and any unit.
# 1st, 12B, 0_placebo and "2. College" are labels.
_QUANTITY = re.compile(
    r"""(?:[-+\u2212\s(<>=≤≥~'€£¥₹]|[A-Z]{0,2}\$|USD|EUR|GBP|BRL|CHF|JPY|CAD|AUD|INR|Rs\.?)*+
    (?!\d+[.)]\s+[^\W\d])[.,]?\d(?:[\d.,'\u2019]|\s(?=\d))*+(?:[eE][-+]?\d+)?
    (?!(?:st|nd|rd|th|[A-F])\b|[ºª]|_[^\W\d])[-)\s]*+(?P<unit>\D{0,20}?|\D{0,9}m[23])[)\s]*""",
    re.VERBOSE,
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?|\d+:\d\d:\d\d(\.\d+)?"
)
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|idx|rowid|rownames?|row([\W_]?(number|num|no))?"
    r"|unnamed: \d+|)|.*[a-z](Id|ID)"
)
# Numbers held as text may be a factor's codes or labels, if they repeat no more values than this.
AS_NUMBERS = "store the column as numbers (in Python, pandas.to_numeric)"
_MOST_LEVELS = 20
# So few labels such as "2 rooms" are a factor even if they hardly repeat.
_FEW_LEVELS = 5
# Such as kg, Kg and g. Numbers before many different words are names, as addresses are.
_MOST_UNITS = 4
# In fewer rows, 1..n is as likely a dose or a toy predictor as a row number.
_COUNTER_ROWS = 50


def check_text(column: pd.Series, codes: IntArray, labels: list[str]) -> None:
    """Refuse text that looks like numbers or dates, which would otherwise become a factor."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    most = min(_MOST_LEVELS, len(codes) / 2)
    dates = np.array([bool(_DATE.fullmatch(label)) for label in labels])
    if dates.all() or (dates.sum() > _MOST_LEVELS and _mostly(dates, codes)):
        raise dates_error(column)
    quantities = are_quantities(labels)
    bare = quantities & np.array(list(map(is_number, labels)))
    if _mostly(bare, codes) and not (len(labels) <= most and all(map(str.isdigit, labels))):
        raise _numbers_error(column, codes, labels, bare)
    if _mostly(quantities, codes) and quantities.sum() > max(most, _FEW_LEVELS):
        example = labels[(quantities & ~bare).argmax()]
        raise DataError(
            f"The column {column.name!r} holds numbers with a unit or a sign, such as {example!r}, "
            f"and would become a factor with {len(labels)} levels. Keep only the numbers, and "
            f"{AS_NUMBERS}. {_as_factor(column)}"
        )


def check_digits_kept(column: pd.Series) -> None:
    """Refuse to take levels from long whole numbers that a float has rounded, and so merged.

    pandas makes floats of whole numbers as soon as one is missing. A round number is as written.
    """
    if (column := column.infer_objects()).dtype.kind != "f":
        return
    values = np.asarray(column.dropna().unique())
    kind = np.finfo(values.dtype)
    long = values[np.abs(values) >= 2.0 ** (kind.nmant + 1)]
    if any(values.dtype.type(f"{value:.{kind.precision}g}") != value for value in long):
        raise DataError(
            f"The column {column.name!r} has numbers as long as {long[0]:.0f}, stored as floats. "
            "Their last digits are lost, so different ones would count as the same. Read the "
            "column as text, with pandas, or put a letter before each number in the file."
        )


def are_quantities(labels: Sequence[str]) -> BoolArray:
    """Which labels are a number, bare or as in "12 kg" and "(350.25)"."""
    units = [found and found["unit"] for found in map(_QUANTITY.fullmatch, labels)]
    usual = {"", *dict(Counter(filter(None, units)).most_common(_MOST_UNITS))}
    return np.array([unit in usual for unit in units])


def check_not_identifier(column: pd.Series, alone: bool) -> None:
    """Refuse a column that `.` brought in, if it only tells the rows apart."""
    if len(column) < 4:
        return
    if reason := _numbers_rows(column, alone) if is_numeric(column) else _names_rows(column):
        name = quote(str(column.name))
        raise DataError(
            f"The column {column.name!r} looks like an identifier: {reason}. Leave it out with "
            f"'. - {name}', or keep it as a predictor with '. + {name}'."
        )


def _mostly(marked: BoolArray, codes: IntArray) -> bool:
    """Whether the marked labels fill most rows, or are most of the labels and many."""
    return bool(marked[codes].mean() > 0.5 or (marked.mean() > 0.5 and marked.sum() > _MOST_LEVELS))


def _numbers_error(
    column: pd.Series, codes: IntArray, labels: list[str], bare: BoolArray
) -> DataError:
    if bare.all():
        return DataError(
            f"The column {column.name!r} holds numbers as text, such as {labels[0]!r}. Remove any "
            f"symbols and {AS_NUMBERS}, or read the file with the right "
            f"decimal=. {_as_factor(column)}"
        )
    words = [label for label, number in zip(labels, bare, strict=True) if not number]
    return DataError(
        f"The column {column.name!r} is mostly numbers, but has {listing(words)} (first in "
        f"{rows_named(column.index[~bare[codes]][:1])}). Correct those values or mark them as "
        f"missing, and {AS_NUMBERS}. {_as_factor(column)}"
    )


def _as_factor(column: pd.Series) -> str:
    return f"If it is a factor, write C({quote(str(column.name))}) in its place."


def _names_rows(column: pd.Series) -> str | None:
    codes, labels = levels(column)
    present = codes >= 0
    if len(labels) < max(4, 0.95 * present.sum()):
        return None
    check_text(column[present], codes[present], labels)
    return f"it has {len(labels)} different labels in {present.sum()} rows"


def _numbers_rows(column: pd.Series, alone: bool) -> str | None:
    if _ID_NAME.fullmatch(str(column.name)):
        values = numbers(column.dropna())
        if values.size >= 4 and (values % 1 == 0).all() and pd.Index(values).is_unique:
            return "it has a different whole number in each row"
    if len(column) >= _COUNTER_ROWS and not alone and column.dtype.kind in "iuf":
        values = column.to_numpy()
        if values[0] in (0, 1) and values[1] == values[0] + 1 and (np.diff(values) == 1).all():
            return "it counts the rows"
    return None
