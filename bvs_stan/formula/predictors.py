"""The data's columns as an analyst thinks of them: `age`, whatever terms it enters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bvs_stan.arrays import IntArray
from bvs_stan.formula.columns import is_numeric, levels, numbers_or_nan
from bvs_stan.formula.design import Design
from bvs_stan.formula.expressions import Node
from bvs_stan.formula.transforms import is_logical
from bvs_stan.formula.variables import MISSING_LEVEL, Variable

_STAIRS = ("C", "cut", "sign", "floor", "ceiling", "round")


@dataclass(frozen=True, eq=False)
class Predictor:
    """A column of the fitted data, the variables that read it, and their columns of the matrix."""

    name: str
    values: pd.Series
    variables: tuple[Variable, ...]
    columns: tuple[int, ...]

    @cached_property
    def classes(self) -> dict[str, int]:
        """If the model sees only a few kinds of value: a row with each, the reference first."""
        own = [v for v in self.variables if v.expression.columns == (self.name,)]
        factors = [v for v in own if v.levels is not None]
        if by_value := [v for v in factors if v.expression.is_relabelling]:
            return self._classes_of(by_value[:1])
        if not self.is_number or (self.is_two_valued and not factors):
            codes, labels = levels(self.values)
            return {labels[c]: row for c, row in _first_rows(codes).items() if c >= 0}
        used = [v for v in self.variables if not v.indicator]
        tests = [v for v in own if is_logical(v.expression.root)]
        return self._classes_of(used) if used and len(factors + tests) == len(used) else {}

    @cached_property
    def is_number(self) -> bool:
        """Whether the model reads it as a quantity, so that it can rise."""
        factors = (v for v in self.variables if v.levels is not None)
        return not any(v.expression.is_relabelling for v in factors) and is_numeric(self.values)

    @cached_property
    def is_two_valued(self) -> bool:
        """Whether it is a number or a boolean with just two values."""
        if not self.is_number:
            return False
        known = self.known
        low, high = known.min(), known.max()
        return bool(low < high and ((known == low) | (known == high)).all())

    @cached_property
    def known(self) -> np.ndarray:
        """A number's values, without the missing ones."""
        values = numbers_or_nan(self.values)
        return values[~np.isnan(values)]

    @property
    def missing_row(self) -> int | None:
        """A fitted row that lacks it, if there is one."""
        absent = self.values.isna().to_numpy()
        return int(absent.argmax()) if absent.any() else None

    @property
    def jumps(self) -> list[str]:
        """The variables that change by jumps as a number rises."""
        roots = ((v.label, v.expression.root) for v in self.variables)
        return [label for label, root in roots if _jumps_with(root, self.name)]

    def _classes_of(self, variables: list[Variable]) -> dict[str, int]:
        codes = [v.values({self.name: self.values}).ravel().astype(np.int64) for v in variables]
        joint = np.ravel_multi_index(codes, [one.max() + 1 for one in codes])
        joint[self.values.isna().to_numpy()] = -1
        rows = [row for code, row in _first_rows(joint).items() if code >= 0]
        pairs = list(zip(variables, codes, strict=True))
        return {", ".join(_class_name(v, one[row]) for v, one in pairs): row for row in rows}

    def label(self, level: str) -> str:
        """What its effect at one of its classes is called. A two-valued number is just its name."""
        plain = self.is_two_valued and all(v.levels is None for v in self.variables)
        return self.name if plain and level != MISSING_LEVEL else f"{self.name}[{level}]"


def predictors_of(design: Design) -> dict[str, Predictor]:
    """Each column that a coefficient depends on, in the order of the formula."""
    coding = design.coding
    variables: dict[str, dict[Variable, None]] = defaultdict(dict)
    columns: dict[str, dict[int, None]] = defaultdict(dict)
    for j, owner in enumerate(coding.owners):
        for variable in (coding.variables[i] for i in owner):
            for name in variable.expression.columns:
                variables[name][variable] = columns[name][j] = None
    for variable in coding.varying:
        for name in variable.expression.columns:
            variables[name][variable] = None
    for offset in coding.offsets:
        for name in variables.keys() & offset.expression.columns:
            variables[name][offset] = None
    return {
        name: Predictor(name, design.data[name], tuple(own), tuple(columns[name]))
        for name, own in variables.items()
    }


def is_jump(node: Node) -> bool:
    """Whether the operation is flat between jumps, so that it has no slope."""
    return node.op in _STAIRS or (node.op not in ("I", "is.na") and is_logical(node))


def patterns(columns: Iterable[pd.Series], rows: int) -> tuple[IntArray, IntArray]:
    """Group the rows that agree in these columns: each group's first row, and each row's group."""
    group = np.zeros(rows, np.int64)
    for column in columns:
        codes, found = pd.factorize(column, use_na_sentinel=False)
        group, combinations = pd.factorize(group * len(found) + codes)
        if len(combinations) == rows:
            break
    return np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1)), group


def _first_rows(codes: IntArray) -> dict[int, int]:
    found, first = np.unique(codes, return_index=True)
    return dict(zip(found.tolist(), first.tolist(), strict=True))


def _class_name(variable: Variable, code: int) -> str:
    if variable.levels is not None:
        return variable.levels[code]
    test = variable.label[2:-1] if variable.expression.root.op == "I" else variable.label
    return test if code else f"not {test}"


def _jumps_with(root: Node, name: str) -> bool:
    jumps = (node for node in root.walk() if is_jump(node))
    return any(below.op == "column" and below.value == name for n in jumps for below in n.walk())
