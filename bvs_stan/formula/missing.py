"""Which rows lack a value, and whether they may be dropped."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from bvs_stan.arguments import one_of
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError, DataWarning, warn

POLICIES = ("drop", "indicator")
_MOST_LOST = 0.1
_MOST_NAMED = 10

Gaps: TypeAlias = dict[str, BoolArray]


@dataclass(frozen=True, eq=False)
class Dropped:
    """How many rows were dropped, how many lacked each column, and what they held."""

    count: int = 0
    by_column: dict[str, int] = field(default_factory=dict)
    response: pd.Series | None = None
    trials: np.ndarray | None = None
    weights: np.ndarray | None = None


def blank_labels(column: pd.Series) -> list[str]:
    """The column's different texts that are empty, or only spaces."""
    if column.dtype.kind in "biufcmM":
        return []
    try:
        values = column.dtype.categories if column.dtype.name == "category" else column.unique()
    except (TypeError, NotImplementedError):  # Lists, which are refused when they are coded.
        return []
    blanks = (value for value in values.tolist() if isinstance(value, str) and not value.strip())
    return [blank for blank in blanks if column.isin([blank]).any()]


def blanks_as_missing(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The frame with blank text missing in these columns, as it is in a file."""
    for name, dtype in frame.dtypes.items():
        if name in names and dtype.kind not in "biuf" and (blanks := blank_labels(frame[name])):
            frame = frame.copy(deep=False)
            frame[name] = frame[name].mask(frame[name].isin(blanks))
    return frame


def find_gaps(frame: pd.DataFrame, names: Collection[str]) -> tuple[BoolArray, Gaps]:
    """The rows that have all these columns, and the missing rows of each that has any."""
    absent = frame.isna().to_numpy(dtype=bool)
    places = [j for j in np.flatnonzero(absent.any(axis=0)) if frame.columns[j] in names]
    return ~absent[:, places].any(axis=1), {frame.columns[j]: absent[:, j] for j in places}


def rows_to_keep(
    frame: pd.DataFrame, needed: Collection[str], missing: str | None, weights: FloatArray | None
) -> tuple[BoolArray, Gaps]:
    """The rows that have the needed columns, and the gaps of the others, with a warning."""
    if missing is not None:
        one_of("missing", missing, POLICIES)
    keep, gaps = find_gaps(frame, needed)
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


def describe_gaps(gaps: Gaps) -> str:
    """The count in each column, largest first."""
    counts = Counter({name: int(gap.sum()) for name, gap in gaps.items()}).most_common(_MOST_NAMED)
    more = len(gaps) - len(counts)
    named = ", ".join(f"{count} in {name!r}" for name, count in counts)
    return f"{named}, and others in {more} more columns" if more else named
