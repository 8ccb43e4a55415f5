"""Folds that keep together the rows that share a value of a column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named, suggestion
from bvs_stan.arrays import IntArray
from bvs_stan.errors import DataError, OptionError
from bvs_stan.formula import Design
from bvs_stan.formula.columns import as_frame, level_label, levels
from bvs_stan.posterior import Fitted


def fold_column(fits: Sequence[Fitted], name: object, data: object = None) -> pd.Series:
    """The column's values in the rows that the fits share. `data` is the whole frame fitted."""
    designs = [(fit.model.selected_from or fit.model).design for fit in fits]
    for design in designs:
        if isinstance(name, str) and name in design.data:
            return design.data[name]
    frames = [getattr(fit, "frame", None) if data is None else data for fit in fits]
    if not (live := [pair for pair in zip(designs, frames, strict=True) if pair[1] is not None]):
        raise OptionError(
            f"folds={name!r} is not among the columns that the fit used, which are all that a "
            "loaded fit holds. Give the data that it was fitted to as data=."
        )
    design, frame = live[0][0], as_frame(live[0][1])
    check_fold_name(name, frame)
    if len(frame) <= design.positions.max() or not _same_rows(design, frame.take(design.positions)):
        raise DataError("data must be the rows that were fitted, in the same order.")
    return frame[name].take(design.positions).set_axis(design.data.index)


def check_fold_name(name: object, frame: pd.DataFrame) -> None:
    """Refuse what does not name a column of the frame."""
    if not isinstance(name, str):
        raise OptionError(f"folds must be the name of a column, not a {type(name).__name__}.")
    if name not in frame:
        raise OptionError(f"folds={name!r} names no column. {suggestion(name, frame.columns)}")


def folds_of_values(column: pd.Series, k: int | None, rng: np.random.Generator) -> IntArray:
    """Each row's fold, from 0: one for each value, or `k` sets of values, of like size."""
    codes, labels = levels(column)
    if (codes < 0).any():
        raise DataError(
            f"folds={column.name!r} is missing in {rows_named(column.index[codes < 0])}."
        )
    if len(labels) < (k or 2):
        raise OptionError(
            f"{k or 2} folds need as many values, and {column.name!r} has {len(labels)}."
        )
    if k is None:
        return codes
    order = rng.permutation(len(labels))
    order = order[np.argsort(-np.bincount(codes)[order], kind="stable")]
    return (np.argsort(order) % k)[codes]


def _same_rows(design: Design, rows: pd.DataFrame) -> bool:
    """Whether the rows have the fitted ones' response, and so line up with them."""
    names = design.coding.response.expression.columns
    return all(name in rows and _labels(rows[name]) == _labels(design.data[name]) for name in names)


def _labels(column: pd.Series) -> list[str]:
    return list(map(level_label, column.tolist()))
