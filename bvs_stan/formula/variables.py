"""A variable: an expression with the levels, state and filling learnt from the fitted rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, rows_named, suggestion
from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.errors import DataError, FormulaError
from bvs_stan.formula.columns import is_numeric, level_label, levels, numbers, positions_in
from bvs_stan.formula.expressions import Expression, Node
from bvs_stan.formula.functions import FACTORS
from bvs_stan.formula.intervals import OUTSIDE, interval_labels
from bvs_stan.formula.limits import check_size
from bvs_stan.formula.suspects import check_digits_kept, check_text
from bvs_stan.formula.transforms import Columns, State, evaluate, is_logical, width

MISSING_LEVEL = "(missing)"
# How many times each row counts in what is learnt, if not once.
Repeats: TypeAlias = FloatArray | None


@dataclass(frozen=True)
class Variable:
    """A factor if it has `levels`, a column's missingness if `indicator`, or else numbers."""

    expression: Expression
    levels: tuple[str, ...] | None = None
    state: State = ()
    fill: tuple[float, ...] | None = None
    indicator: bool = False

    @property
    def label(self) -> str:
        """The name of the variable as a term."""
        return f"missing({self.expression.label})" if self.indicator else self.expression.label

    @property
    def size(self) -> int:
        """How many levels or numeric columns it has."""
        return width(self.expression.root) if self.levels is None else len(self.levels)

    def part_label(self, part: int) -> str:
        """The name of one of its levels or columns."""
        if self.levels is not None:
            return f"{self.label}[{self.levels[part]}]"
        return f"{self.label}[{part + 1}]" if self.size > 1 else self.label

    def values(self, columns: Columns) -> np.ndarray:
        """Level numbers, -1 if unknown; or numbers, rows by `size`, NaN if unknown."""
        if self.indicator:
            return columns[self.expression.label].isna().to_numpy()[:, None]
        present, known = known_rows(self.expression, columns)
        if self.levels is None:
            values = evaluate(self.expression, known, self.state)[0].reshape(-1, self.size)
            return _spread(values, present, self.fill or np.nan)
        codes, labels = levels(_factor_column(self.expression, known, self.state)[0])
        return _level_numbers(self.levels, labels, codes, present)

    def unseen(self, columns: Columns, rows: BoolArray) -> list[str]:
        """The labels that a factor has in these rows."""
        known = {name: columns[name][rows] for name in self.expression.columns}
        return levels(_factor_column(self.expression, known, self.state)[0])[1]


def learn_variable(
    expression: Expression, columns: Columns, repeats: Repeats, has_gaps: bool
) -> tuple[Variable, np.ndarray]:
    """A predictor and its values. It learns from the rows that have it, and fills the others."""
    present, known = known_rows(expression, columns) if has_gaps else (None, columns)
    if present is not None and not present.any():
        raise DataError(f"{expression.label} is missing in every row. Leave it out of the formula.")
    repeats = repeats if repeats is None or present is None else repeats[present]
    if expression.root.op in FACTORS or _is_text(expression, known):
        return _learn_factor(expression, known, present, repeats)
    values, state = evaluate(expression, known, None, repeats=repeats)
    values = values.reshape(len(values), -1)
    fill = None if present is None else tuple(np.average(values.astype(float), 0, repeats).tolist())
    return Variable(expression, state=state, fill=fill), _spread(values, present, fill)


def learn_response(expression: Expression, columns: Columns, repeats: Repeats) -> Variable:
    """The response, which is checked and left uncoded."""
    if expression.root.op in FACTORS:
        column, state = _factor_column(expression, columns, None, repeats)
        order = _reorder(expression, expression.root, levels(column)[1])
        return Variable(expression, tuple(order), state)
    if _is_text(expression, columns):
        codes, labels = levels(column := columns[expression.label])
        if len(labels) > 2:
            check_text(column, codes, labels)
        return Variable(expression)
    return learn_number(expression, columns, repeats)


def learn_number(expression: Expression, columns: Columns, repeats: Repeats) -> Variable:
    """One number for each row, such as an offset."""
    return Variable(expression, state=evaluate(expression, columns, None, repeats=repeats)[1])


def response_values(response: Variable, columns: Columns, *, strict: bool = True) -> pd.Series:
    """The response in rows that have it. Unless `strict`, those where it is undefined are lost."""
    expression = response.expression
    first = columns[expression.columns[0]]
    if expression.is_column:
        if strict and first.dtype.kind == "f":
            numbers(first)  # refuses an infinity
        if first.dtype != object or not is_numeric(first):
            return first
        inferred = first.infer_objects()
        return inferred.astype(np.float64) if inferred.dtype == object else inferred
    if response.levels is not None:
        codes, labels = levels(_factor_column(expression, columns, response.state)[0])
        order = list(dict.fromkeys([*response.levels, *labels]))
        factor = pd.Categorical.from_codes(positions_in(order, labels)[codes], order)
        return pd.Series(factor, index=first.index, name=expression.label)
    values = evaluate(expression, columns, response.state, strict=strict)[0]
    series = pd.Series(values, index=first.index, name=expression.label)[np.isfinite(values)]
    return series.astype(bool) if is_logical(expression.root) else series


def known_rows(expression: Expression, columns: Columns) -> tuple[BoolArray | None, Columns]:
    """The rows that have all that the expression needs (None if all do), and its columns there."""
    own = {name: columns[name] for name in expression.columns}
    gaps = [np.asarray(own[name].array.isna()) for name in expression.needs]
    if not any(gap.any() for gap in gaps):
        return None, own
    present = ~np.any(gaps, axis=0)
    return present, {name: column[present] for name, column in own.items()}


def _is_text(expression: Expression, columns: Columns) -> bool:
    return expression.is_column and not is_numeric(columns[expression.label])


def _learn_factor(
    expression: Expression, known: Columns, present: BoolArray | None, repeats: Repeats
) -> tuple[Variable, IntArray]:
    column, state = _factor_column(expression, known, None, repeats)
    if column.dtype.kind in "iuf":
        check_size(0, column.nunique() - 1)  # before a label is made for each of a million values
    if expression.is_relabelling:
        check_digits_kept(column)
    codes, labels = levels(column)
    if expression.is_column:
        check_text(column, codes, labels)
    order = _reorder(expression, expression.root, labels)
    if present is not None and MISSING_LEVEL not in order:
        order = [*order, MISSING_LEVEL]
    if len(order) < 2:
        raise DataError(
            f"The factor {expression.label} has only one level, {order[0]!r}, in the rows used, "
            f"so it can explain nothing. Leave it out, as in 'y ~ . - {expression.source}'."
        )
    return Variable(expression, tuple(order), state), _level_numbers(order, labels, codes, present)


def _level_numbers(
    order: Sequence[str], labels: list[str], codes: IntArray, present: BoolArray | None
) -> IntArray:
    """Each row's place in `order`, or -1, given the codes and labels of the rows present."""
    found = positions_in(order, [*labels, MISSING_LEVEL])
    return _spread(found[codes], present, found[-1])


def _spread(values: np.ndarray, present: BoolArray | None, fill: object) -> np.ndarray:
    if present is None:
        return values
    spread = np.full((len(present), *values.shape[1:]), fill)
    spread[present] = values
    return spread


def _factor_column(
    expression: Expression, columns: Columns, state: State | None, repeats: Repeats = None
) -> tuple[pd.Series, State]:
    """The values whose different labels are a factor's levels."""
    node = expression.root
    while node.op == "C":
        node = node.args[0]
    if node.op == "column":
        if columns[node.value].dtype.kind == "f":
            numbers(columns[node.value])  # refuses an infinity
        return columns[node.value], ()
    values, learnt = evaluate(replace(expression, root=node), columns, state, repeats=repeats)
    if node.op != "cut":
        return pd.Series(values.astype(bool) if is_logical(node) else values), learnt
    options = dict(node.value)
    breaks = options["breaks"] if isinstance(options["breaks"], tuple) else learnt[-1]
    if state is None and (outside := values == len(breaks) - 1).any():
        raise DataError(
            f"{expression.label} has no interval for "
            f"{rows_named(columns[expression.columns[0]].index[outside])}. Widen the breaks, as "
            "with -Inf and Inf, or add include.lowest=TRUE for a value at the open end."
        )
    labels = [*interval_labels(breaks, options), OUTSIDE]
    return pd.Series(pd.Categorical.from_codes(values, labels)), learnt


def _reorder(expression: Expression, node: Node, labels: list[str]) -> list[str]:
    """The labels in the order that the `levels` and `ref` of C() ask for."""
    if node.op != "C":
        return labels
    labels, options = _reorder(expression, node.args[0], labels), dict(node.value)
    if "levels" in options:
        listed = list(dict.fromkeys(map(level_label, options["levels"])))
        if unlisted := [label for label in labels if label not in listed]:
            raise DataError(f"The levels in {expression.label} must include {listing(unlisted)}.")
        labels = [label for label in listed if label in labels]
    if "position" in options:
        _check_position(expression, options["position"], labels)
    if "ref" in options:
        if (first := level_label(options["ref"])) not in labels:
            raise DataError(
                f"{expression.label} has no level {first!r} in the rows used. "
                + suggestion(first, labels)
            )
        labels = [first, *(label for label in labels if label != first)]
    return labels


def _check_position(expression: Expression, number: float, labels: list[str]) -> None:
    """Refuse a number that is one level as a label, and another as R's relevel counts them."""
    counted = next((label for place, label in enumerate(labels, 1) if place == number), None)
    if counted not in (None, level_label(number)):
        raise FormulaError(
            f"{expression.label} is ambiguous: R would take level number {number:g}, which is "
            f"{counted!r}. Put the level's label in quotes, as in ref={counted!r}."
        )
