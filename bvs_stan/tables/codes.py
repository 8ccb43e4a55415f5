"""The values that a user declares missing."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from bvs_stan.arguments import suggestion
from bvs_stan.errors import OptionError

# The spelling of each code by column, and under None those of every column.
Codes = dict[str | None, set[str]]

# Not those of 99.000, which may be thousands.
_NEEDLESS_ZEROS = re.compile(r"(?<=\d)\.(?!000$)0+$|(?<=\.\d)0$")


def checked_codes(na: Any) -> Codes:
    """The `na` option: a code, a list of them, or either by column."""
    given = {} if na is None else na if isinstance(na, Mapping) else {None: na}
    lists = {name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in given.items()}
    if not all(isinstance(code, str | Real) for codes in lists.values() for code in codes):
        raise OptionError(f"na must be numbers or text, or a dict of them by column, not {na!r}.")
    return {name: set(map(_spelling, codes)) for name, codes in lists.items()}


def without_codes(frame: pd.DataFrame, names: list[str], na: Codes) -> pd.DataFrame:
    """The frame, whose columns have these names, with its codes missing."""
    for name in na.keys() - {None, *names}:
        raise OptionError(f"na names {name!r}, which is not a column. {suggestion(name, names)}")
    for position, name in enumerate(names):
        if codes := na.get(None, set()) | na.get(name, set()):
            column = frame.iloc[:, position]
            if found := [value for value in column.dropna().unique() if _spelling(value) in codes]:
                frame.isetitem(position, column.mask(column.isin(found)))
    return frame


def _spelling(value: object) -> str:
    """One text for -99, -99.0 and "-99.00"."""
    return _NEEDLESS_ZEROS.sub("", str(value).strip())
