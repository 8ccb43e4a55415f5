"""Codes such as -99 and 9999, which stand for missing values and would be fitted as numbers."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from bvs_stan.errors import DataError
from bvs_stan.formula.expressions import Expression, Node
from bvs_stan.formula.tokens import quote
from bvs_stan.formula.transforms import Columns, is_logical

_WHOLE = [
    float(lead * length + last)
    for length in range(1, 9)
    for lead, last in ("99", "98", "97", "88", "77")
]
_POSITIVE = [*_WHOLE, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9]
_CODES = frozenset([*_POSITIVE, *(-code for code in _POSITIVE), -9.0, -9.99])
# These take a value as a label, or put another in its place.
_RECODING = ("C", "ifelse", "is.na", "cut", "pmin", "pmax")
_FEWEST_OTHERS = 8
# The key in a frame's `attrs` that marks values from which a response is simulated.
SIMULATED = "bvs_stan.simulated"


def check_no_codes(expressions: Iterable[Expression], columns: Columns) -> None:
    """Refuse a repeated code that lies far from the other values of a column in use."""
    roots = [one.root for one in expressions]
    meant = {name for root in roots for node in root.walk() for name in _meant(node)}
    for name in dict.fromkeys(n for root in roots for n in _measured(root) if n not in meant):
        if (column := columns[name]).attrs.get(SIMULATED):
            return
        if column.dtype.kind in "iuf" and (code := _find_code(column)) is not None:
            others = column[~column.isin(_CODES)]
            raise DataError(
                f"The column {name!r} has {code:.10g} in {(column == code).sum()} rows, far from "
                f"its other values ({others.min():g} to {others.max():g}), so it looks like a code "
                f"for a missing value. Declare it with read_table(file, na={code:.10g}) or "
                f"--na {code:.10g}, or replace it with NaN. If it is a real value, write "
                f"I({quote(name)}) in its place, which keeps the values as they are (after a dot: "
                f". - {quote(name)} + I({quote(name)}))."
            )


def _find_code(column: pd.Series) -> float | None:
    """The first such code in a column of numbers."""
    values = column.to_numpy(dtype=float)
    if not len(values) or _CODES.isdisjoint([np.fmin.reduce(values), np.fmax.reduce(values)]):
        return None
    coded = np.isin(values, list(_CODES))
    others = values[~coded & ~np.isnan(values)]
    # Among prices such as 199 and 299, 999 is one more.
    if len(others) < _FEWEST_OTHERS or (others % 10 >= 9).mean() > 0.5:
        return None
    low, high = others.min(), others.max()
    for code, count in zip(*np.unique(values[coded], return_counts=True), strict=True):
        gap = max(low - code, code - high)
        far = gap > max(high - low, abs(code) / 2) or code < 0 <= low
        if count > 1 and far and low < high:
            return float(code)
    return None


def _measured(node: Node) -> Iterator[str]:
    if node.op == "column":
        yield node.value
    elif node.op not in _RECODING and not is_logical(node):
        for arg in node.args:
            yield from _measured(arg)


def _meant(node: Node) -> list[str]:
    """The column whose code the user has seen, if the node is `I(x)` or such as `x == 999`."""
    names = [arg.value for arg in node.args if arg.op == "column"]
    if not names or not is_logical(node):
        return names if node.op == "I" else []
    constants = [one.value for one in node.walk() if one.op == "constant"]
    listed = node.value if node.op == "among numbers" else ()
    return [] if _CODES.isdisjoint([*constants, *listed, *(-c for c in constants)]) else names
