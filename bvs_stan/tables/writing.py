"""CSV output that a spreadsheet can open without running anything."""

import os
import re
from numbers import Number
from typing import TextIO

import pandas as pd

from bvs_stan.arguments import flag
from bvs_stan.tables.atomic import atomic_write

# Where the list separator is not a comma, a spreadsheet starts new cells inside ours.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\t)')
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(
    frame: pd.DataFrame | pd.Series,
    file_or_path: TextIO | str | os.PathLike[str],
    *,
    index: bool = True,
) -> None:
    """Write CSV in which no text can become a spreadsheet formula.

    A cell, column name or row label that starts like a formula gets a leading apostrophe.
    Numbers, negative ones included, are written in full and unchanged.

    Parameters
    ----------
    frame : DataFrame or Series
        The table.
    file_or_path : text file or path-like
        A path is written atomically, in UTF-8, with a byte-order mark if it has accents.
    index : bool
        Write the row labels as the first column.
    """
    table = pd.DataFrame(frame)
    safe = table.set_axis(_safe_labels(table.index)).set_axis(_safe_labels(table.columns), axis=1)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _safe_values(table.iloc[:, position]).array)
    text = safe.to_csv(index=flag("index", index), lineterminator="\n")
    if isinstance(file_or_path, str | os.PathLike):
        with atomic_write(file_or_path) as temporary:
            # Without a byte-order mark, Excel takes accents for those of the system's encoding.
            temporary.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    else:
        file_or_path.write(text)


def _safe_labels(labels: pd.Index) -> pd.Index:
    levels = [_safe_values(labels.get_level_values(i)) for i in range(labels.nlevels)]
    safe = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    return safe.set_names([_safe(name) for name in labels.names])


def _safe_values(values: pd.Series | pd.Index) -> pd.Index:
    if values.dtype.kind in "biufM":
        return pd.Index(values)
    return pd.Index([_safe(value) for value in values], dtype=object)


def _safe(value: object) -> object:
    if isinstance(value, Number) or pd.isna(value) is True:
        return value
    # The csv module of Python 3.11 leaves a lone carriage return unquoted, which ends the row.
    text = re.sub("\r\n?", "\n", str(value))
    return text if _SIGNED_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)
