"""Applying a formula to a user's data."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from bvs_stan.arrays import BoolArray
from bvs_stan.errors import DataError
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.columns import as_frame
from bvs_stan.formula.contrasts import term_cells
from bvs_stan.formula.design import Design
from bvs_stan.formula.expressions import column_expression
from bvs_stan.formula.limits import check_size
from bvs_stan.formula.missing import Dropped, blanks_as_missing, find_gaps, rows_to_keep
from bvs_stan.formula.missing_codes import check_no_codes
from bvs_stan.formula.parsing import Formula, parse_formula
from bvs_stan.formula.rows import column_values
from bvs_stan.formula.suspects import check_not_identifier
from bvs_stan.formula.transforms import Columns, width
from bvs_stan.formula.variables import Variable, learn_response, learn_variable, response_values


def build_designs(
    formulas: Sequence[str],
    data: object,
    *,
    trials: str | None = None,
    offset: str | None = None,
    missing: str | None = None,
) -> list[Design]:
    """The design of each formula, on the rows that all of them can use.

    Parameters
    ----------
    formulas : sequence of str
        Such as ``"y ~ log(x) + a * b"``.
    data : DataFrame or dict of columns
    trials, offset : str, optional
        Names of columns.
    missing : {None, "drop", "indicator"}
        By default incomplete rows are dropped with a warning, unless they are over 10% of all.
        "drop" drops any number. "indicator" fills the predictors and marks where it did.
    """
    frame, parsed = _read(formulas, data, trials, offset)
    keep, gaps = rows_to_keep(frame, {name for one in parsed for name in one.essential}, missing)
    positions = np.flatnonzero(keep)
    for one in parsed:
        check_size(len(positions), max(len(one.terms), sum(width(v.root) for v in one.variables)))
    common = frame.take(positions) if gaps else frame.copy()
    columns = dict(common.items())
    _check_identifiers(parsed, frame if gaps else columns)
    check_no_codes((e for one in parsed for e in (one.response, *one.variables)), columns)
    lost = frame.loc[~keep] if gaps else None
    del frame  # it may be a copy, which should not outlive the making of `common`

    def design(formula: str, one: Formula) -> Design:
        kept = common if len(parsed) == 1 else common.loc[:, common.columns.isin(one.columns)]
        coding, values = _learn(one, columns, find_gaps(kept) if missing == "indicator" else {})
        response = response_values(coding.response, columns)
        return Design(
            formula=formula,
            coding=coding,
            x=coding.matrix(values, kept.index),
            response=response,
            trials=column_values(columns, one.trials),
            offset=column_values(columns, one.offset),
            missing=missing,
            data=kept,
            positions=positions,
            dropped=Dropped(0, {}, response.iloc[:0])
            if lost is None
            else _dropped(lost, gaps, coding),
        )

    return [design(*pair) for pair in zip(formulas, parsed, strict=True)]


def _read(
    formulas: Iterable[str], data: object, trials: str | None, offset: str | None
) -> tuple[pd.DataFrame, list[Formula]]:
    """The columns that the formulas use, and the formulas."""
    frame = as_frame(data)
    if frame.empty:
        raise DataError(f"The data is empty: {len(frame)} rows and {frame.shape[1]} columns.")
    names = frame.columns.tolist()
    parsed = [parse_formula(formula, names, trials, offset) for formula in formulas]
    used = {name for one in parsed for name in one.columns}
    if len(used) < len(names):
        frame = frame.take([j for j, name in enumerate(names) if name in used], axis=1)
    return blanks_as_missing(frame, used), parsed


def _check_identifiers(formulas: list[Formula], every_row: Columns | pd.DataFrame) -> None:
    for formula in formulas:
        for name in formula.implied:
            check_not_identifier(every_row[name], alone=len(formula.variables) == 1)


def _dropped(lost: pd.DataFrame, gaps: dict[str, BoolArray], coding: Coding) -> Dropped:
    # By position, since the user's index may repeat labels.
    index, lost = lost.index, lost.reset_index(drop=True)
    known = dict(lost[list(coding.response.expression.columns)].dropna().items())
    counts = {name: int(gap.sum()) for name, gap in gaps.items()}
    response = response_values(coding.response, known, strict=False)
    trials = None if coding.trials is None else lost.loc[response.index, coding.trials].to_numpy()
    return Dropped(len(lost), counts, response.set_axis(index[response.index]), trials)


def _learn(
    formula: Formula, columns: Columns, gaps: dict[str, BoolArray]
) -> tuple[Coding, list[np.ndarray]]:
    """The coding that suits these rows, and the values of its variables in them."""
    response = learn_response(formula.response, columns)
    learnt = [learn_variable(expression, columns, gaps) for expression in formula.variables]
    numeric = (v.expression for v, _ in learnt if v.levels is None)
    marked = dict.fromkeys(name for one in numeric for name in one.columns if name in gaps)
    terms = [*formula.terms, *((len(learnt) + k,) for k in range(len(marked)))]
    terms.sort(key=len)
    for name in marked:
        learnt.append((Variable(column_expression(name), indicator=True), gaps[name][:, None]))
    variables = tuple(variable for variable, _ in learnt)
    rows = len(columns[formula.response.columns[0]])
    cells = term_cells(terms, variables, formula.intercept, rows)
    coding = Coding(
        response=response,
        variables=variables,
        cells=tuple(cell for own in cells for cell in own),
        owners=tuple(term for term, own in zip(terms, cells, strict=True) for _ in own),
        intercept=formula.intercept,
        trials=formula.trials,
        offset=formula.offset,
        filled=tuple(gaps),
    )
    coding.check_names()
    return coding, [values for _, values in learnt]
