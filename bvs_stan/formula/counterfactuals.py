"""How the linear predictor of some rows would change, were their predictors different.

Only the columns of the matrix that read those predictors are coded again, and only for the rows
that differ in them. So the work does not grow with the rest of the formula.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.columns import numbers_or_nan
from bvs_stan.formula.expressions import Node
from bvs_stan.formula.grouping import GroupRows, rows_of
from bvs_stan.formula.predictors import Predictor, is_jump, patterns
from bvs_stan.formula.rows import summed
from bvs_stan.formula.variables import Variable

# A derivative's step, as a share of the value or, if that is less, of the SD.
_STEP = 1e-5
# Values nearer to zero than this many SDs take the step that they would there.
_SMALLEST = 1e-6
# The name of a column's moved copy, which no formula can spell.
_MOVED = "\0moved"


@dataclass(frozen=True, eq=False)
class Part:
    """Part of the linear predictor: `x` holds the matrix's `columns`, uncentred.

    It has one row for each pattern, and `pattern` gives each row's, unless there is only one.
    """

    x: FloatArray
    offset: FloatArray
    groups: tuple[GroupRows, ...]
    columns: IntArray
    pattern: IntArray | None

    def take(self, rows: slice) -> "Part":
        """These rows, in full."""
        assert self.pattern is not None
        own = self.pattern[rows]
        groups = tuple(one.take(own) for one in self.groups)
        return Part(self.x[own], self.offset[own], groups, self.columns, np.arange(len(own)))

    def minus(self, other: "Part", per: FloatArray) -> "Part":
        """The difference between two parts in full, each row divided by `per`."""
        groups = tuple(
            replace(a, x=(a.x - b.x) / per[:, None])
            for a, b in zip(self.groups, other.groups, strict=True)
        )
        x, offset = (self.x - other.x) / per[:, None], (self.offset - other.offset) / per
        return replace(self, x=x, offset=offset, groups=groups)

    def compact(self) -> "Part":
        """Without its columns of zeros, and as one row if its rows differ only by rounding."""
        used = self.x.any(axis=0)
        x, columns = self.x[:, used], self.columns[used]
        alike = all(np.allclose(one, one[0], rtol=1e-10, atol=0) for one in (x, self.offset))
        if alike and not self.groups:
            return Part(x[:1].copy(), self.offset[:1].copy(), (), columns, None)
        return replace(self, x=x, columns=columns)


NOTHING = Part(np.zeros((1, 0)), np.zeros(1), (), np.zeros(0, np.int64), None)


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """The part of a model that reads the `changed` predictors, on the rows of `frame`."""

    whole: Coding
    changed: Sequence[Predictor]
    frame: pd.DataFrame

    @cached_property
    def columns(self) -> IntArray:
        """The columns of the matrix that read them."""
        return np.unique([j for one in self.changed for j in one.columns]).astype(np.int64)

    @cached_property
    def coding(self) -> Coding:
        whole, own = self.whole, {v for one in self.changed for v in one.variables}
        groups = whole.groups if own.intersection(whole.varying) else ()
        offsets = tuple(offset for offset in whole.offsets if offset in own)
        return replace(whole.keep(self.columns.tolist()), offsets=offsets, groups=groups)

    def observed(self) -> Part:
        """The part as the rows have it."""
        return self._coded(self.coding, self._data).compact()

    def at(self, values: Mapping[str, pd.Series]) -> Part:
        """The part with each of these columns set, in every row, to its series's one value."""
        others, pattern = self._others
        size = pattern.max() + 1
        every = np.zeros(size, np.int64)
        fixed = {name: one.take(every).reset_index(drop=True) for name, one in values.items()}
        return replace(self._coded(self.coding, others | fixed), pattern=pattern).compact()

    def rise(self, step: float) -> Part:
        """The change in the part when the one predictor rises by `step`."""
        name = self.changed[0].name
        moved = self._data | {name: self._series(self._numbers + step)}
        higher, lower = (self._coded(self.coding, one) for one in (moved, self._data))
        return higher.minus(lower, np.ones(len(self.frame))).compact()

    def slope(self) -> Part:
        """The part's derivative in the one predictor, between any jumps; 0 where it is missing."""
        predictor, x = self.changed[0], self._numbers
        sd = predictor.known.std() or 1.0
        step = np.maximum(_STEP * np.clip(np.abs(x), _SMALLEST * sd, sd), 64 * np.spacing(abs(x)))
        coding, ends = _moving(self.coding, predictor.name), (x + step, x - step)
        higher, lower = (self._coded(coding, self._data | {_MOVED: self._series(e)}) for e in ends)
        return higher.minus(lower, np.nan_to_num(ends[0] - ends[1], nan=1.0)).compact()

    @cached_property
    def _data(self) -> dict[str, pd.Series]:
        return {name: self.frame[name] for name in self.coding.inputs(response=False, trials=False)}

    @cached_property
    def _numbers(self) -> FloatArray:
        return numbers_or_nan(self._data[self.changed[0].name])

    @cached_property
    def _others(self) -> tuple[dict[str, pd.Series], IntArray]:
        """The different rows of the other columns that the part reads, and which each row is."""
        names = {one.name for one in self.changed}
        others = {name: column for name, column in self._data.items() if name not in names}
        first, pattern = patterns(others.values(), len(self.frame))
        return {name: c.take(first).reset_index(drop=True) for name, c in others.items()}, pattern

    def _series(self, values: FloatArray) -> pd.Series:
        return pd.Series(values, self.frame.index, name=self.changed[0].name)

    def _coded(self, coding: Coding, data: dict[str, pd.Series]) -> Part:
        index = next(iter(data.values())).index

        def matrix(own: Coding) -> FloatArray:
            values = [v.values(data) for v in own.variables]
            for variable, codes in zip(own.variables, values, strict=True):
                computed = not variable.expression.is_relabelling
                if variable.levels is not None and computed and (codes < 0).any():
                    raise DataError(f"{variable.label} has a level that the model never saw")
            return own.matrix(values, index)

        offset = summed(coding.offsets, data)
        groups = tuple(rows_of(one, data, matrix) for one in coding.groups)
        offset = np.zeros(len(index)) if offset is None else offset
        return Part(matrix(coding), offset, groups, self.columns, np.arange(len(index)))


def _moving(coding: Coding, name: str) -> Coding:
    """The coding that reads a column's moved copy, except where it would jump."""

    def moved(node: Node) -> Node:
        if node.op == "column" and node.value == name:
            return Node("I", (Node("column", value=_MOVED),))
        return node if is_jump(node) else node._replace(args=tuple(map(moved, node.args)))

    def variable(one: Variable) -> Variable:
        old = one.expression
        if name not in old.columns or one.indicator or one.levels is not None:
            return one
        root = moved(old.root)
        read = tuple(dict.fromkeys(node.value for node in root.walk() if node.op == "column"))
        return replace(one, expression=replace(old, root=root, columns=read))

    groups = tuple(
        replace(g, terms=tuple(t._replace(columns=_moving(t.columns, name)) for t in g.terms))
        for g in coding.groups
    )
    variables, offsets = (tuple(map(variable, one)) for one in (coding.variables, coding.offsets))
    return replace(coding, variables=variables, offsets=offsets, groups=groups)
