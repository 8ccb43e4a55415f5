"""Recognising a fitted group in new rows that store its column as another type.

An id of 007 is text in one file and the number 7 in the next. An unseen level of a grouping factor
is no error, so such a group would otherwise lose its effects in silence.
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation

import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError
from bvs_stan.formula.columns import level_label

_TRUTHS = {"false": 0, "true": 1}


def as_fitted(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """The column, with each value that is a fitted one in another type replaced by that."""
    if _kind(column) == _kind(fitted):
        return column
    known, by_meaning, matched = _by_label(fitted), defaultdict(list), {}
    for label in known:
        by_meaning[_meaning(label)].append(label)
    for label in _by_label(column):
        alike = [] if label in known else by_meaning[_meaning(label)]
        if len(alike) > 1:
            raise DataError(
                f"{column.name} is {label} in the new data, which could be any of the fitted "
                f"groups {listing(alike)}. Store the column as text."
            )
        if alike:
            matched[label] = known[alike[0]]
    if not matched:
        return column
    values = [matched.get(level_label(value), value) for value in column]
    return pd.Series(values, column.index, object, column.name)


def _kind(column: pd.Series) -> str:
    """NumPy's letter for the type of its values, in which all text is "O"."""
    dtype = column.dtype
    kind = (dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype).kind
    return {"U": "O", "u": "f", "i": "f"}.get(kind, kind)


def _by_label(column: pd.Series) -> dict[str, Hashable]:
    return {level_label(value): value for value in column.dropna().drop_duplicates()}


def _meaning(label: str) -> Hashable:
    """The number or time that a label spells, or else the label."""
    with suppress(InvalidOperation):
        if (number := Decimal(label)).is_finite():
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(label)
    return _TRUTHS.get(label.lower(), label)
