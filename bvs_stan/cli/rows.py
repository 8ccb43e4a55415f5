"""The rows of a file: as values, as they are written, and as messages name them.

Values alone lose too much: an id of 007 becomes 7, and so does the level 07 of a factor whose other
levels are not in this file. And a row whose every cell is missing must still get its row of output.
"""

from functools import cache

import numpy as np
import pandas as pd

from bvs_stan.arguments import LINES, Line
from bvs_stan.formula import Design
from bvs_stan.tables.frames import Table


def as_values(table: Table, *designs: Design, with_response: bool = False) -> pd.DataFrame:
    """The rows for the model: a predictor that was text when it was fitted is text."""
    values = table.frame.reset_index(drop=True)
    inputs = {
        name: design.data[name]
        for design in designs
        for name in design.coding.inputs(response=with_response, trials=False)
    }
    written = cache(table.written) if table.written else None
    for name in inputs.keys() & set(values):
        fitted = inputs[name]
        known = [] if fitted.dtype.kind in "biuf" else list(fitted.dropna().unique())
        if written and any(isinstance(label, str) for label in known):
            values[name] = _as_labels(written()[name], values[name], known)
    values = _by_line(values, table)
    return values.set_axis(row_labels(table, values.index.to_numpy()))


def as_written(table: Table, names: list[str], row_names: str) -> pd.DataFrame:
    """These columns as the file has them, after any row names, which are headed `row_names`."""
    cells = table.written() if table.written and names else table.frame
    rows = cells[names].reset_index(drop=True)
    if table.row_names is not None:
        rows.insert(0, row_names, table.row_names.to_numpy(dtype=object))
    return _by_line(rows, table)


def row_labels(table: Table, lines: np.ndarray) -> pd.Index:
    """The rows at these lines by name, or else by line. A table that has no text counts from 1."""
    if table.row_names is None:
        return pd.Index(lines, name=LINES if table.written else None)
    if len(lines) == len(table.lines):
        return table.row_names
    labels, named = np.empty(len(lines), object), np.isin(lines, table.lines)
    labels[named], labels[~named] = table.row_names, pd.Index([*map(Line, lines[~named])], object)
    return pd.Index(labels, object)


def _by_line(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows labelled by their lines, with the file's empty rows among them."""
    return rows.set_axis(table.lines).reindex(np.sort(np.r_[table.lines, *table.empty_lines]))


def _as_labels(written: pd.Series, values: pd.Series, known: list[str]) -> pd.Series:
    """The cells as written, or as the reader respelled those of the fitted file: 1,5 as 1.5."""
    respelled = values
    if values.dtype.kind in "if":
        numbers = pd.to_numeric(known, errors="coerce")
        labels = {n: label for n, label in zip(numbers, known, strict=True) if pd.notna(n)}
        # A plain number is not respelled, so 7 is not the level 07.
        respelled = values.map(labels).where(
            pd.to_numeric(written, errors="coerce").astype(float) != values
        )
    return written.mask(respelled.isin(known) & written.notna() & ~written.isin(known), respelled)
