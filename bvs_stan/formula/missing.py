"""Which rows lack a value, and whether they may be dropped."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arguments import one_of
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError, DataWarning, warn

POLICIES = ("drop", "indicator")
_MOST_LOST = 0.1


@dataclass(frozen=True, eq=False)
class Dropped:
    """How many rows were dropped, how many lacked each column, and what they held."""

    count: int
    by_column: dict[str, int]
    response: pd.Series
    trials: np.ndarray | None = None
    weights: np.ndarray | None = None


def blank_labels(column: pd.Series) -> list[str]:
    """The column's different texts that are empty, or only spaces."""
    if column.dtype.kind in "biufcmM":
        return []
    try:
        values = column.unique()
    except (TypeError, NotImplementedError):  # Lists, which are refused when they are coded.
        return []
    return [value for value in values if isinstance(value, str) and not value.strip()]


def blanks_as_missing(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame with blank text missing in these columns, as it is in a file."""
    frame, kinds = frame.copy(deep=False), dict(frame.dtypes.items())
    for name in names:
        if kinds[name].kind not in "biuf" and (blanks := blank_labels(frame[name])):
            frame[name] = frame[name].mask(frame[name].isin(blanks))
    return frame


def find_gaps(frame: pd.DataFrame) -> dict[str, BoolArray]:
    """The missing rows of each column that has any."""
    absent = frame.isna().to_numpy(dtype=bool)
    return {frame.columns[j]: absent[:, j] for j in np.flatnonzero(absent.any(axis=0))}


def without_gaps(gaps: Collection[BoolArray], rows: int) -> BoolArray:
    """The rows that none of the masks marks."""
    complete = np.ones(rows, dtype=bool)
    for gap in gaps:
        complete &= ~gap
    return complete


def rows_to_keep(
    frame: pd.DataFrame, needed: Collection[str], missing: str | None, weights: FloatArray | None
) -> tuple[BoolArray, dict[str, BoolArray]]:
    """The rows that have the needed columns, and the gaps of the others, with a warning."""
    if missing is not None:
        one_of("missing", missing, POLICIES)
    gaps = {name: gap for name, gap in find_gaps(frame).items() if name in needed}
    keep = without_gaps(gaps.values(), len(frame))
    if count := len(frame) - int(keep.sum()):
        loss = f"{count} of {len(frame)} rows"
        if count == len(frame):
            raise DataError(
                f"Every row has a missing value ({describe_gaps(gaps)}). Leave out the empty "
                'columns, or fill the predictors with missing="indicator".'
            )
        if missing is None and np.average(~keep, weights=weights) > _MOST_LOST:
            measure = "" if weights is None else " by weight"
            raise DataError(
                f"{loss} have missing values ({describe_gaps(gaps)}), which is over "
                f'{_MOST_LOST:.0%}{measure}. Pass missing="drop" to drop them, or '
                'missing="indicator" to fill the predictors and mark where they were missing.'
            )
        warn(f"Dropped {loss} with missing values ({describe_gaps(gaps)}).", DataWarning)
    return keep, gaps


def describe_gaps(gaps: dict[str, BoolArray], most: int = 10) -> str:
    """The count in each column, largest first."""
    counts = sorted(((int(gap.sum()), name) for name, gap in gaps.items()), key=lambda c: -c[0])
    more = f", and others in {len(counts) - most} more columns" if len(counts) > most else ""
    return ", ".join(f"{count} in {name!r}" for count, name in counts[:most]) + more
