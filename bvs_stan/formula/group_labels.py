"""Recognising a fitted group in new rows that store or spell it in another way.

An id of 007 is text in one file and the number 7 in the next. An unseen level of a grouping factor
is no error, so such a group would otherwise lose its effects in silence.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation

import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError
from bvs_stan.formula.columns import level_label, plain_label
from bvs_stan.formula.suspects import check_digits_kept

_TRUTHS = {"false": 0, "true": 1}


def as_fitted(column: pd.Series, fitted: pd.Series, levels: Collection[str]) -> pd.Series:
    """The column, with each value that is surely a fitted one replaced by that.

    A value that only resembles a fitted one is refused, unless it is among the model's `levels`.
    """
    if fitted.dtype.kind != "f":
        check_digits_kept(column)
    strangers = {label: one for label, one in _by_label(column).items() if label not in levels}
    if not strangers:
        return column
    known, by_look, matched = _by_label(fitted), defaultdict(list), {}
    for label in known:
        by_look[_look(label)].append(label)
    # Where only their spelling tells fitted groups apart, it may mark a new one too.
    spelling_counts = len(by_look) < len(known)
    for label, value in strangers.items():
        verdicts = {one: _is_same(value, known[one]) for one in by_look.get(_look(label), ())}
        same = [one for one, verdict in verdicts.items() if verdict]
        doubtful = [one for one, verdict in verdicts.items() if verdict is None]
        if len(same) > 1:
            raise DataError(
                f"{column.name} is {label!r} in the new data, which could be any of the fitted "
                f"groups {listing(same)}. Store the column as text, spelt as it was."
            )
        if same:
            matched[label] = known[same[0]]
        elif doubtful and not spelling_counts:
            raise DataError(
                f"{column.name} is {label!r} in the new data, which is nearly the fitted group "
                f"{doubtful[0]!r}. Write it the same way or, if it is a new group, rename it."
            )
    if not matched:
        return column
    values = [matched.get(level_label(value), value) for value in column]
    return pd.Series(values, column.index, object, column.name)


def _is_same(value: Hashable, fitted: Hashable) -> bool | None:
    """Whether two values that look alike name one group; None if there is no telling."""
    label, other = level_label(value).strip(), level_label(fitted).strip()
    if label == other:
        return True
    if isinstance(value, str) and isinstance(fitted, str):
        # Section 1.10 is not section 1.1.
        return False if isinstance(_look(label), float) else None
    return _meaning(label) == _meaning(other) or None


def _look(label: str) -> Hashable:
    """What labels share if they differ only by type, spelling or the rounding of a fraction."""
    meaning = _meaning(label.strip())
    if isinstance(meaning, Decimal) and meaning != meaning.to_integral_value():
        return float(f"{meaning:.6g}")
    return plain_label(meaning) if isinstance(meaning, str) else meaning


def _by_label(column: pd.Series) -> dict[str, Hashable]:
    return {level_label(value): value for value in column.dropna().drop_duplicates()}


def _meaning(label: str) -> Hashable:
    """The number or time that a label spells, or else the label."""
    with suppress(InvalidOperation):
        # Python would read plot 1_12 and plot 11_2 as one number.
        if "_" not in label and (number := Decimal(label)).is_finite():
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(label)
    return _TRUTHS.get(label.lower(), label)
