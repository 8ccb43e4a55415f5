"""The numeric value of an expression, and what its transforms learn from the fitted rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bvs_stan.arguments import suggestion
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula import bases, intervals
from bvs_stan.formula.columns import check_finite, level_label, levels, numbers, numbers_or_nan
from bvs_stan.formula.expressions import Expression, Node
from bvs_stan.formula.functions import ARITHMETIC, BASES, CONNECTIVES, LOGICAL, SPLINE_DEGREE

Columns: TypeAlias = Mapping[str, pd.Series] | pd.DataFrame
# One list of numbers for each transform that learns, in the order of evaluation.
State: TypeAlias = tuple[tuple[float, ...], ...]


def evaluate(
    expression: Expression,
    columns: Columns,
    state: State | None,
    *,
    strict: bool = True,
    repeats: FloatArray | None = None,
) -> tuple[np.ndarray, State]:
    """The values on rows that have what it needs, and the state, which is learnt if None.

    If `strict`, a transform that gives an infinite or undefined value is refused. The state is
    that of the rows repeated `repeats` times each.
    """
    if expression.is_column:
        return numbers(columns[expression.label]), ()
    evaluation = Evaluation(expression, columns, list(state or ()), state is None, strict, repeats)
    with np.errstate(all="ignore"):
        values = evaluation.finite(expression.root)
    return values, tuple(evaluation.state)


def width(node: Node) -> int:
    """How many columns a numeric expression gives."""
    if node.op not in BASES:
        return 1
    options = dict(node.value)
    return int(options.get("df", _degree(node) + len(options.get("knots", ()))))


def is_logical(node: Node) -> bool:
    """Whether the expression is a test, true or false in each row."""
    if node.op == "I":
        return is_logical(node.args[0])
    return node.op in (*LOGICAL, *CONNECTIVES, "is.na") or node.op.startswith("among")


@dataclass
class Evaluation:
    """One walk through an expression, which uses or learns its state in order."""

    expression: Expression
    columns: Columns
    state: list[tuple[float, ...]]
    learning: bool
    strict: bool
    repeats: FloatArray | None = None
    used: int = 0

    def finite(self, node: Node) -> FloatArray:
        index = self.columns[self.expression.columns[0]].index
        values = self.value(node)
        values = values if np.ndim(values) else np.full(len(index), values)
        if self.strict:
            check_finite(values, self.expression.label, index)
        return values

    def value(self, node: Node) -> Any:
        match node.op:
            case "column":
                return numbers_or_nan(self.columns[node.value])
            case "constant":
                return np.float64(node.value)
            case "among levels":
                return self.among_levels(self.columns[node.args[0].value], node.value)
            case "scale" | "center" | "poly" | "bs" | "ns" | "cut":
                return self.stateful(node, self.finite(node.args[0]), dict(node.value))
            case "is.na" if node.args[0].op == "column":
                return self.columns[node.args[0].value].isna().to_numpy(np.float64)
        operands = [self.value(arg) for arg in node.args]
        if node.op == "is.na":
            return np.isnan(operands[0]).astype(np.float64)
        if node.op in CONNECTIVES:
            return _connected(CONNECTIVES[node.op], operands)
        if node.op == "among numbers":
            self.check_limits(operands[0], node.value)
            return _undefined_where(np.isin(operands[0], node.value), *operands)
        if node.op in LOGICAL:
            *limits, values = sorted(operands, key=np.ndim)
            self.check_limits(values, [limit for limit in limits if not np.ndim(limit)])
            return _undefined_where(LOGICAL[node.op](*operands), *operands)
        return ARITHMETIC[node.op](*operands, **dict(node.value or ()))

    def check_limits(self, values: FloatArray, limits: Iterable[float]) -> None:
        """Refuse to set 0.1 against a 0.1 that was stored in single precision, which is more."""
        for limit in limits if self.learning else ():
            single = float(np.float32(limit))
            if single != limit and single % 1 and np.any(values == single):
                raise DataError(
                    f"In {self.expression.label}, the data's {limit:.7g} is really {single:.12g}, "
                    "because it was stored in single precision, as Stata does. It would not count "
                    f"as {limit:.7g}. Round the column first, as in round(x, 4) in place of x."
                )

    def among_levels(self, column: pd.Series, values: tuple[object, ...]) -> FloatArray:
        codes, labels = levels(column)
        wanted = [level_label(value) for value in values]
        for label in wanted if self.learning else ():
            if label not in labels:
                raise DataError(
                    f"{self.expression.label} asks for {label!r}, which the column "
                    f"{column.name!r} never holds. {suggestion(label, labels)}"
                )
        return np.array([*(label in wanted for label in labels), np.nan])[codes]

    def stateful(self, node: Node, x: FloatArray, options: dict[str, Any]) -> FloatArray:
        degree = _degree(node)
        if options.get("raw"):
            return x[:, None] ** np.arange(1, degree + 1)
        if isinstance(options.get("breaks"), tuple):
            self.check_limits(x, options["breaks"])
            return intervals.interval_numbers(x, options["breaks"], options)
        if self.learning:
            self.state.append(tuple(map(float, self.learn(node, x, options))))
            if not np.isfinite(self.state[-1]).all():
                raise DataError(f"{self.expression.label} overflows. Rescale its column.")
        learnt = self.state[self.used]
        self.used += 1
        if node.op == "poly":
            return bases.polynomial(x, degree, learnt)
        if node.op == "bs":
            return bases.spline(x, degree, learnt)
        if node.op == "ns":
            return bases.natural_spline(x, learnt)
        if node.op == "cut":
            return intervals.interval_numbers(x, learnt, options)
        return (x - learnt[0]) / learnt[1]

    def learn(self, node: Node, x: FloatArray, options: dict[str, Any]) -> Any:
        repeats = np.ones(len(x)) if self.repeats is None else self.repeats
        if node.op == "cut":
            return intervals.equal_breaks(x, int(options["breaks"]))
        if node.op in ("scale", "center"):
            return _location_and_scale(x, repeats, **({"scale": node.op == "scale"} | options))
        if (distinct := pd.unique(x).size) <= width(node):
            raise DataError(
                f"{self.expression.label} needs more than {width(node)} different values, and "
                f"the data has {distinct}. Ask for fewer columns."
            )
        if node.op == "poly":
            return bases.learn_polynomial(x, _degree(node), repeats)
        low, high = options.get("Boundary.knots", (x.min(), x.max()))
        if not (inside := (low <= x) & (x <= high)).any():
            raise DataError(f"No value lies within the boundary of {self.expression.label}.")
        probs = np.linspace(0, 1, width(node) - _degree(node) + 2)[1:-1]
        inner = options.get("knots") or bases.quantiles(x[inside], probs, repeats[inside])
        knots = np.array([low, *inner, high])
        if knots[1] <= knots[0] or knots[-2] >= knots[-1]:
            raise DataError(
                f"The knots of {self.expression.label} must lie strictly between {low:g} and "
                f"{high:g}. Give such knots=, or a smaller df."
            )
        return knots


def _undefined_where(result: Any, *operands: FloatArray) -> FloatArray:
    """A test's result as 0 or 1, but NaN where an operand is: NumPy would answer false there."""
    return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, result)


def _connected(settling: bool, tests: list[FloatArray]) -> FloatArray:
    """As in R, an unknown operand leaves & or | unknown only if no other settles it."""
    settled = reduce(np.logical_or, (((t != 0) == settling) & ~np.isnan(t) for t in tests))
    return np.where(settled, settling, _undefined_where(not settling, *tests))


def _degree(node: Node) -> int:
    return int(dict(node.value).get("degree", SPLINE_DEGREE if node.op == "bs" else 1))


def _location_and_scale(
    x: FloatArray, repeats: FloatArray, center: bool | float = True, scale: bool | float = True
) -> tuple[float, float]:
    # The mean of a constant can be off by a rounding error, which scaling would blow up.
    location = x[0] + np.average(x - x[0], weights=repeats) if center is True else float(center)
    if scale is True:
        unit = np.abs(x - location).max() or 1.0  # so that no square overflows or vanishes
        squares = np.sum(repeats * np.square((x - location) / unit))
        scale = unit * np.sqrt(squares / max(repeats.sum() - 1, 1))
    return location, float(scale) or 1.0
