"""A large, clean CSV file, whose numbers Arrow can read without their being held as text."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from bvs_stan.errors import BvsError, DataWarning
from bvs_stan.tables import delimited, limits
from bvs_stan.tables.columns import Column
from bvs_stan.tables.frames import to_frame, to_table
from bvs_stan.tables.grid import Cells, is_filled, raw, tidy
from bvs_stan.tables.summaries import summary_rows

SMALLEST_BYTES = 1_000_000


def read_clean(data: bytes) -> pd.DataFrame | None:
    """What the full reading would give, or None if the file holds anything that needs it."""
    if len(data) < max(SMALLEST_BYTES, 500 * data.find(b"\n")):
        return None
    try:
        with warnings.catch_warnings(action="error", category=DataWarning):
            return _frame(data)
    except (BvsError, DataWarning, pa.ArrowInvalid, UnicodeError):
        return None


def _frame(data: bytes) -> pd.DataFrame | None:
    # The full reading of both ends finds any title, units or notes.
    top, foot = data.find(b"\n", data.find(b"\n") + 4000) + 1, data.rfind(b"\n", 0, -2000) + 1
    grid = delimited.split(delimited.decode(data[:top] + data[max(top, foot) :], None), None)
    ends, names = to_table(grid, None, None, {}), [" ".join(n.split()) for n in grid.row(0)]
    regular = ends.lines[0] == 2 and (grid.fields == len(names)).all()
    if grid.sep != "," or not regular or (b'"' in data and b' "' in data):
        return None
    # The full reading counts the lines of a file that may be past the limit.
    if len(data) / top * data.count(b"\n", 0, top) * len(names) > limits.MAX_CELLS / 2:
        return None
    words = {
        j
        for j, name in enumerate(names)
        if name in ends.columns and ends.columns[name].numbers is None
    }
    arrays = delimited.read_regular(data, ",", len(names), words, skip=1)
    limits.check_shape(len(arrays[0]), len(names))
    columns, filled = [], np.zeros(len(arrays[0]), bool)
    for j, array in enumerate(arrays):
        if not (_is_tidy(array) if j in words else array.type in (pa.int64(), pa.float64())):
            return None
        columns.append(Column(array, None if j in words else array.to_numpy()))
        if not filled.all():
            filled |= is_filled(array)
    if not filled.all() or summary_rows(np.arange(len(filled)), columns).any():
        return None
    return to_frame(names, columns)[0]


def _is_tidy(cells: Cells) -> bool:
    texts = (str(raw(chunk).data, "utf-8") for chunk in cells.chunks)
    return all(tidy(text) == text and "\r" not in text and "\0" not in text for text in texts)
