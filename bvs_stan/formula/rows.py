"""Coding rows of data in the way that a model's own rows were coded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bvs_stan.arguments import choices, listing
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.grouping import GroupRows, rows_of
from bvs_stan.formula.limits import check_size
from bvs_stan.formula.missing import describe_gaps, find_gaps
from bvs_stan.formula.subset import checked_weights
from bvs_stan.formula.transforms import Columns
from bvs_stan.formula.variables import Variable, known_rows, response_values

# A frame, a dict of columns, or one case as a dict of single values or a row of a frame.
NewRows: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Rows:
    """Coded rows, in the order given. Where `complete` is false, `x` is NaN.

    `weights` is read along with the response, if the rows have that column.
    """

    x: FloatArray
    offset: FloatArray | None
    trials: FloatArray | None
    response: pd.Series | None
    complete: BoolArray
    index: pd.Index
    weights: FloatArray | None = None
    groups: tuple[GroupRows, ...] = ()


def code_rows(
    coding: Coding,
    frame: pd.DataFrame,
    *,
    allow_unseen: bool,
    with_response: bool,
    idle: Collection[Variable] = (),
) -> tuple[Rows, list[str]]:
    """Every row of the frame, and the reasons for which some are incomplete.

    An `idle` factor may have any level.
    """
    counted = coding.trials is not None and {*coding.trials.expression.columns} <= {*frame.columns}
    weighted = with_response and coding.weights is not None and coding.weights in frame.columns
    weights = checked_weights(frame[coding.weights]) if weighted else None
    names = coding.inputs(response=with_response, trials=counted)
    if absent := [name for name in names if name not in frame.columns]:
        raise DataError(f"The new data lacks {listing(absent)}, which the model uses.")
    numeric = sum(variable.size for variable in coding.variables if variable.levels is None)
    check_size(len(frame), max(len(coding.cells), numeric))
    frame = frame[names]
    columns = dict(frame.items())  # quicker than asking the frame for each
    # The outcome of a row that is to be predicted may be unknown, and with cbind() its trials too.
    own_trials = counted and (with_response or not _reads_response(coding.trials, coding.response))
    expressions = coding.expressions(response=with_response, trials=own_trials)
    needed = {name for one in expressions for name in one.needs} - set(coding.filled)
    complete, gaps = find_gaps(frame, needed)
    reasons = [f"missing values ({describe_gaps(gaps)})"] if gaps else []
    values = [variable.values(columns) for variable in coding.variables]
    checked = {v: own for v, own in zip(coding.variables, values, strict=True) if v not in idle}
    for variable, codes in (checked | {v: v.values(frame) for v in coding.varying}).items():
        if variable.levels is not None and (unseen := _unseen(variable, codes, frame)).any():
            reasons.append(_unseen_reason(variable, frame, unseen, allow_unseen))
            complete &= ~unseen
    rows = Rows(
        x=coding.matrix(values, frame.index, complete),
        offset=summed(coding.offsets, frame),
        trials=summed([coding.trials] * counted, frame),
        response=_response(coding.response, frame) if with_response else None,
        complete=complete,
        index=frame.index,
        weights=weights,
        groups=group_rows(coding, frame, complete),
    )
    return rows, reasons


def group_rows(
    coding: Coding, frame: pd.DataFrame, complete: BoolArray | None = None
) -> tuple[GroupRows, ...]:
    """Each grouping factor's part of the rows."""

    def matrix(term: Coding) -> FloatArray:
        return term.matrix([v.values(frame) for v in term.variables], frame.index, complete)

    return tuple(rows_of(one, frame, matrix) for one in coding.groups)


def summed(variables: Sequence[Variable | None], columns: Columns) -> FloatArray | None:
    """The sum of the offsets, or a copy of the trials; NaN where a value is missing."""
    parts = [variable.values(columns) for variable in filter(None, variables)]
    return np.hstack(parts).sum(axis=1, dtype=np.float64) if parts else None


def _reads_response(trials: Variable | None, response: Variable) -> bool:
    return bool(trials and {*trials.expression.columns} & {*response.expression.columns})


def _unseen(variable: Variable, codes: np.ndarray, columns: Columns) -> BoolArray:
    present = known_rows(variable.expression, columns)[0]
    return codes < 0 if present is None else (codes < 0) & present


def _unseen_reason(variable: Variable, columns: Columns, rows: BoolArray, allowed: bool) -> str:
    found = listing(variable.unseen(columns, rows))
    if not allowed:
        raise DataError(
            f"{variable.label} has the level {found}, which the model never saw. Its levels are "
            f'{choices(variable.levels or ())}. Pass unseen="nan" to get NaN in such rows.'
        )
    return f"unseen levels of {variable.label} ({found})"


def _response(response: Variable, frame: pd.DataFrame) -> pd.Series:
    present, known = known_rows(response.expression, frame)
    values = response_values(response, known)
    if present is None:
        return values
    # By position, since the user's index may repeat labels.
    return values.set_axis(np.flatnonzero(present)).reindex(range(len(frame))).set_axis(frame.index)
