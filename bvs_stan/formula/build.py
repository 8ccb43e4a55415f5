"""Applying a formula to a user's data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvs_stan.arrays import BoolArray
from bvs_stan.errors import DataError
from bvs_stan.formula.coding import Coding, Grouping, GroupTerm
from bvs_stan.formula.columns import as_frame
from bvs_stan.formula.contrasts import term_cells
from bvs_stan.formula.design import Design
from bvs_stan.formula.expressions import Expression, column_expression
from bvs_stan.formula.grouping import check_group_size, learn_grouping
from bvs_stan.formula.limits import check_size
from bvs_stan.formula.missing import Dropped, Gaps, blanks_as_missing, find_gaps, rows_to_keep
from bvs_stan.formula.missing_codes import check_no_codes
from bvs_stan.formula.parsing import Formula, parse_formula
from bvs_stan.formula.rows import summed
from bvs_stan.formula.subset import checked_weights, wanted_rows
from bvs_stan.formula.suspects import check_not_identifier
from bvs_stan.formula.transforms import Columns, width
from bvs_stan.formula.variables import (
    Repeats,
    Variable,
    known_rows,
    learn_number,
    learn_response,
    learn_variable,
    response_values,
)


def build_designs(
    formulas: Sequence[str],
    data: object,
    *,
    trials: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
    subset: str | None = None,
    missing: str | None = None,
) -> list[Design]:
    """The design of each formula, on the rows that all of them can use.

    The options are those of `stan_glm`.
    """
    frame = as_frame(data)
    if frame.empty:
        raise DataError(f"The data is empty: {len(frame)} rows and {frame.shape[1]} columns.")
    names = frame.columns.tolist()
    parsed = [parse_formula(formula, names, trials, offset, weights) for formula in formulas]
    wanted = wanted_rows(frame, subset, weights)
    frame = _used(frame, parsed, wanted)
    needed = (one.essential if missing == "indicator" else one.needs for one in parsed)
    counts = None if weights is None else checked_weights(frame[weights])
    keep, gaps = rows_to_keep(frame, set().union(*needed), missing, counts)
    positions = np.flatnonzero(wanted)[keep]
    for one in parsed:
        check_size(len(positions), max(len(one.terms), sum(width(v.root) for v in one.variables)))
    common = frame.take(np.flatnonzero(keep)) if gaps else frame.copy()
    columns = dict(common.items())
    for one in parsed:
        for name in one.implied:
            check_not_identifier((frame if gaps else columns)[name], alone=len(one.variables) == 1)
    check_no_codes((e for f in parsed for e in (f.response, *f.predictors, *f.offsets)), columns)
    lost = frame.loc[~keep] if gaps else None
    del frame  # it may be a copy, which should not outlive the making of `common`
    counts = None if counts is None else counts[keep]
    # Only whole weights stand for repeated rows, from which transforms should learn.
    repeats = None if counts is None or (counts % 1).any() else counts

    def design(formula: str, one: Formula) -> Design:
        kept = common if len(parsed) == 1 else common.loc[:, common.columns.isin(one.columns)]
        filled = tuple(find_gaps(kept, one.needs)[1]) if missing == "indicator" else ()
        coding, values = _learn(one, columns, filled, repeats)
        return Design(
            formula=formula,
            coding=coding,
            x=coding.matrix(values, kept.index),
            response=response_values(coding.response, columns),
            trials=summed([coding.trials], columns),
            offset=summed(coding.offsets, columns),
            weights=counts,
            subset=subset,
            missing=missing,
            data=kept,
            positions=positions,
            dropped=_dropped(lost, gaps, coding) if gaps else Dropped(),
        )

    return [design(*pair) for pair in zip(formulas, parsed, strict=True)]


def _used(frame: pd.DataFrame, formulas: list[Formula], wanted: BoolArray) -> pd.DataFrame:
    """The wanted rows of the columns that the formulas use."""
    used = {name for one in formulas for name in one.columns}
    if len(used) < frame.shape[1]:
        frame = frame.take([j for j, name in enumerate(frame.columns) if name in used], axis=1)
    return blanks_as_missing(frame if wanted.all() else frame.take(np.flatnonzero(wanted)), used)


def _dropped(lost: pd.DataFrame, gaps: Gaps, coding: Coding) -> Dropped:
    # By position, since the user's index may repeat labels.
    index, lost = lost.index, lost.reset_index(drop=True)
    known = known_rows(coding.response.expression, lost)[1]
    response = response_values(coding.response, known, strict=False)
    answered = lost.loc[response.index]
    counts = {name: int(gap.sum()) for name, gap in gaps.items()}
    trials = summed([coding.trials], answered)
    weights = None if coding.weights is None else checked_weights(answered[coding.weights])
    return Dropped(len(lost), counts, response.set_axis(index[response.index]), trials, weights)


def _learn(
    formula: Formula, columns: Columns, filled: tuple[str, ...], repeats: Repeats, mark: bool = True
) -> tuple[Coding, list[np.ndarray]]:
    """The coding that suits these rows, and the values of its variables in them.

    With `mark`, each `filled` column that is read as a number gets an indicator of its gaps.
    """
    response = learn_response(formula.response, columns, repeats)
    learnt = [learn_variable(one, columns, repeats, bool(filled)) for one in formula.variables]
    numeric = (v.expression for v, _ in learnt if v.levels is None and mark)
    marked = dict.fromkeys(name for one in numeric for name in one.needs if name in filled)
    terms = [*formula.terms, *((len(learnt) + k,) for k in range(len(marked)))]
    terms.sort(key=len)
    for name in marked:
        indicator = Variable(column_expression(name), indicator=True)
        learnt.append((indicator, indicator.values(columns)))
    variables = tuple(variable for variable, _ in learnt)
    rows = len(columns[formula.response.columns[0]])
    cells, owners = term_cells(terms, variables, formula.intercept, rows)
    coding = Coding(
        response=response,
        variables=variables,
        cells=cells,
        owners=owners,
        intercept=formula.intercept,
        trials=None if formula.trials is None else learn_number(formula.trials, columns, repeats),
        offsets=tuple(learn_number(offset, columns, repeats) for offset in formula.offsets),
        weights=formula.weights,
        filled=filled,
        groups=_learn_groups(formula, columns, filled, repeats),
    )
    coding.check_names()
    return coding, [values for _, values in learnt]


def _learn_groups(
    formula: Formula, columns: Columns, filled: tuple[str, ...], repeats: Repeats
) -> tuple[Grouping, ...]:
    """The group terms, gathered by factor. a:b and b:a are one factor."""
    factors: dict[frozenset[str], tuple[tuple[Expression, ...], list[GroupTerm]]] = {}
    for by, own, correlated in formula.groups:
        term = GroupTerm(_learn(own, columns, filled, repeats, mark=False)[0], correlated)
        factors.setdefault(frozenset(one.columns[0] for one in by), (by, []))[1].append(term)
    groupings = [learn_grouping(by, terms, columns) for by, terms in factors.values()]
    check_group_size(groupings)
    return tuple(sorted(groupings, key=lambda one: one.size))
