"""Reading the columns of a user's frame as numbers or as levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError
from bvs_stan.formula.tokens import quote

_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


def is_table(data: object) -> bool:
    """Whether this is a pandas frame, a polars frame or an Arrow table."""
    arrow = hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")
    return arrow or isinstance(data, pd.DataFrame)


def as_frame(data: object) -> pd.DataFrame:
    """`data` as a frame whose columns have different names, all text. Values are not copied."""
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame(dict(data), copy=False)
        except (ValueError, TypeError) as error:
            raise DataError(f"The data must be columns of equal length: {error}.") from None
    elif is_table(data) and not isinstance(data, pd.DataFrame):
        data = _from_arrow(data)
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            "The data must be a pandas or polars DataFrame, an Arrow table or a dict of columns, "
            f"not {type(data).__name__}. Convert it, or read a file with read_table."
        )
    names = list(map(str, data.columns.tolist()))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"The data has more than one column named {listing(repeated)}. "
            "Rename or drop the repeats."
        )
    frame = data.copy(deep=False)
    frame.columns = pd.Index(names)
    return frame


def snapshot(data: object) -> pd.DataFrame:
    """`data` as a frame that the user's later edits do not reach."""
    # From pandas 3, a frame's columns are copied only when they are written to.
    shielded = isinstance(data, pd.DataFrame) and not pd.__version__.startswith("2.")
    return as_frame(data).copy(deep=not shielded)


def as_cases(new: object, inputs: Sequence[str]) -> pd.DataFrame:
    """New data as a frame, given the columns that a model reads. Single values are one case."""
    if isinstance(new, pd.Series):
        if new.name in inputs and new.name not in new.index:
            return new.to_frame()
        new = pd.DataFrame([new.tolist()], None if new.name is None else [new.name], new.index)
    elif isinstance(new, Mapping) and not any(map(pd.api.types.is_list_like, new.values())):
        new = pd.DataFrame([dict(new)])
    return as_frame(new)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers or booleans, rather than levels. Dates are refused."""
    if column.dtype.kind in "biuf":
        return True
    kind = pd.api.types.infer_dtype(column)
    if kind in _DATES or column.dtype.kind in "mM":
        raise dates_error(column)
    if kind == "complex":
        raise DataError(f"The column {column.name!r} holds complex numbers. Use a real part of it.")
    return kind in _NUMERIC


def numbers(column: pd.Series) -> np.ndarray:
    """The finite values of a column without missing ones. NumPy's own types are not copied."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
    elif is_numeric(column):
        values = column.to_numpy(dtype=np.float64)
    else:
        codes, labels = levels(column)
        values = pd.to_numeric(np.array(labels, dtype=object), errors="coerce").astype(float)[codes]
        if (words := np.flatnonzero(np.isnan(values))).size:
            raise DataError(
                f"The column {column.name!r} must hold numbers, but has {labels[codes[words[0]]]!r}"
                f" in {rows_named(column.index[words[:1]])}. Write it as a plain number, or mark "
                "it as missing."
            )
    check_finite(values, f"The column {column.name!r}", column.index)
    return values


def numbers_or_nan(column: pd.Series) -> FloatArray:
    """The values of a column as floats, which are finite but where they are missing."""
    if (present := column.notna().to_numpy()).all():
        return numbers(column).astype(np.float64, copy=False)
    values = np.full(len(present), np.nan)
    values[present] = numbers(column[present])
    return values


def levels(column: pd.Series) -> tuple[IntArray, list[str]]:
    """Each row's level (-1 if missing), and the labels in use: sorted, or a categorical's order.

    Levels are matched by label, so 2, 2.0 and "2" are one level however the column is stored.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, list(column.dtype.categories)
        order = sorted(set(pd.unique(codes).tolist()) - {-1})
    else:
        codes, values, order = _factorized(column)
    labels = list(map(level_label, values))
    ordered = list(dict.fromkeys(labels[i] for i in order))
    return np.append(positions_in(ordered, labels), -1)[codes], ordered


def level_label(value: Any) -> str:
    """The text by which a level is shown and matched."""
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value)


def plain_label(label: str) -> str:
    """The label without what a slip of typing changes: case, spaces and a final full stop."""
    return "".join(label.split()).casefold().removesuffix(".")


def positions_in(known: Sequence[str], labels: list[str]) -> IntArray:
    """Where each label is among the known ones, or -1."""
    position = {label: i for i, label in enumerate(known)}
    return np.array([position.get(label, -1) for label in labels], dtype=np.int64)


def check_finite(values: np.ndarray, what: str, index: pd.Index) -> None:
    """Refuse infinite or undefined values, naming the first row that has one."""
    if not (finite := np.isfinite(values)).all():
        rows = np.flatnonzero(~finite.reshape(len(index), -1).all(axis=1))
        problem = "undefined" if np.isnan(values[rows[0]]).any() else "infinite"
        raise DataError(
            f"{what} is {problem} in {rows_named(index[rows[:1]])}"
            + (f", and not finite in {rows.size - 1} more" if rows.size > 1 else "")
            + ". Correct or remove those rows, or change the formula."
        )


def dates_error(column: pd.Series) -> DataError:
    """The refusal of a column of dates."""
    return DataError(
        f"The column {column.name!r} holds dates or times. Turn it into a number, such as days "
        f"since a start, use C({quote(str(column.name))}) for one level a date, or leave it out."
    )


def _from_arrow(data: Any) -> pd.DataFrame:
    import pyarrow as pa

    frame = (data if hasattr(data, "to_pandas") else pa.table(data)).to_pandas()
    # A polars Categorical lists its levels as it met them, so the reference would follow the rows.
    for position, dtype in enumerate(getattr(data, "dtypes", ())):
        if type(dtype).__name__ == "Categorical":
            column = frame.iloc[:, position].cat
            frame.isetitem(position, column.reorder_categories(sorted(column.categories)))
    return frame


def _factorized(column: pd.Series) -> tuple[IntArray, list[Any], list[int]]:
    """Each row's code, the codes' values, and their order: as numbers if all are, else as text."""
    try:
        codes, found = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise DataError(f"The column {column.name!r} must hold single values, not lists.") from None
    values = list(found)
    numeric = all(isinstance(value, Real) for value in values)
    keys = values if numeric else list(map(level_label, values))
    return codes, values, sorted(range(len(keys)), key=keys.__getitem__)
