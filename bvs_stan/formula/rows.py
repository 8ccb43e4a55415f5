"""Coding rows of data in the way that a model's own rows were coded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.columns import numbers
from bvs_stan.formula.limits import check_size
from bvs_stan.formula.missing import describe_gaps, find_gaps, without_gaps
from bvs_stan.formula.transforms import Columns
from bvs_stan.formula.variables import Variable, response_values

# A frame, a dict of columns, or one case as a dict of single values or a row of a frame.
NewRows = pd.DataFrame | pd.Series | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Rows:
    """Coded rows, in the order given. Where `complete` is false, `x` is NaN."""

    x: FloatArray
    offset: FloatArray | None
    trials: FloatArray | None
    response: pd.Series | None
    complete: BoolArray
    index: pd.Index


def code_rows(
    coding: Coding, frame: pd.DataFrame, *, allow_unseen: bool, with_response: bool
) -> tuple[Rows, list[str]]:
    """Every row of the frame, and the reasons for which some are incomplete."""
    trials = coding.trials if coding.trials in frame.columns else None
    names = coding.inputs(response=with_response, trials=trials is not None)
    if absent := [name for name in names if name not in frame.columns]:
        raise DataError(f"The new data lacks {listing(absent)}, which the model uses.")
    numeric = sum(variable.size for variable in coding.variables if variable.levels is None)
    check_size(len(frame), max(len(coding.cells), numeric))
    frame = frame[names]
    columns, gaps = dict(frame.items()), find_gaps(frame)
    filled = set(coding.filled)
    unfilled = {name: gap for name, gap in gaps.items() if name not in filled}
    complete = without_gaps(unfilled.values(), len(frame))
    reasons = [f"missing values ({describe_gaps(unfilled)})"] if unfilled else []
    values = [variable.values(columns, gaps) for variable in coding.variables]
    for variable, codes in zip(coding.variables, values, strict=True):
        if variable.levels is not None and (unseen := _unseen(variable, codes, gaps)).any():
            reasons.append(_unseen_reason(variable, columns, unseen, allow_unseen))
            complete &= ~unseen
    rows = Rows(
        x=coding.matrix(values, frame.index, complete),
        offset=column_values(columns, coding.offset),
        trials=column_values(columns, trials),
        response=_response(coding.response, frame) if with_response else None,
        complete=complete,
        index=frame.index,
    )
    return rows, reasons


def column_values(columns: Columns, name: str | None) -> FloatArray | None:
    """A read-only copy of the offsets or the trials, NaN where missing."""
    if name is None:
        return None
    present = columns[name].notna().to_numpy()
    values = np.full(len(present), np.nan)
    values[present] = numbers(columns[name][present])
    values.flags.writeable = False
    return values


def _unseen(variable: Variable, codes: np.ndarray, gaps: dict[str, BoolArray]) -> BoolArray:
    own = [gaps[name] for name in variable.expression.columns if name in gaps]
    return (codes < 0) & without_gaps(own, len(codes))


def _unseen_reason(variable: Variable, columns: Columns, rows: BoolArray, allowed: bool) -> str:
    found = listing(variable.unseen(columns, rows))
    if not allowed:
        raise DataError(
            f"{variable.label} has the level {found}, which the model never saw. Its levels are "
            f'{listing(variable.levels or (), most=12)}. Pass unseen="nan" to get NaN in such rows.'
        )
    return f"unseen levels of {variable.label} ({found})"


def _response(response: Variable, frame: pd.DataFrame) -> pd.Series:
    # By position, since the user's index may repeat labels.
    own = frame[list(response.expression.columns)].reset_index(drop=True)
    present = own.notna().all(axis=1).to_numpy()
    values = response_values(response, dict(frame.loc[present, own.columns].items()))
    return values.set_axis(own.index[present]).reindex(own.index).set_axis(frame.index)
