"""What messages call the rows of a file."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import Line
from bvs_stan.tables.frames import Table


def row_labels(table: Table, lines: np.ndarray) -> pd.Index:
    """The rows at these lines by name, or else by line. A table that has no text counts from 1."""
    if table.row_names is None:
        return pd.Index(list(map(Line, lines)), object) if table.columns else pd.Index(lines)
    if len(lines) == len(table.lines):
        return table.row_names
    names = dict(zip(table.lines, table.row_names, strict=True))
    return pd.Index([names.get(line, Line(line)) for line in lines], object)
