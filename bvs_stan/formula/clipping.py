"""A copy of a design in which wild values are pulled in, for default priors to be measured on.

A variable is clipped after transforms such as `log`, but before powers and products. So the copy of
`year + I(year^2)` spans the same columns wherever the years start. Splines and tests are bounded
already, and stay as they are.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.formula.design import Design
from bvs_stan.formula.expressions import Node
from bvs_stan.formula.transforms import Evaluation
from bvs_stan.formula.variables import Variable, known_rows

# In median absolute deviations: five SDs of a normal variable.
FENCE = 7.5
# A level is rare if it has under this share of the rows.
RARE = 0.25
_KEEP_POLYNOMIALS = ("I", "+", "-", "*", "negative", "scale", "center", "poly")


@dataclass(frozen=True, eq=False)
class Clipped:
    """A design's clipped copy. Row i counts `frequency[i]` times."""

    design: Design
    frequency: FloatArray

    @cached_property
    def x(self) -> FloatArray:
        """The copy of the model matrix: the design's own array, if no value is wild."""
        raw, coding = self.design.x, self.design.coding
        plain = np.fromiter(self._plain.values(), np.int64)
        x = raw
        for block in blocks(len(plain), len(raw)):
            values = raw[:, plain[block]]
            if (clipped := clip(values, self.frequency)) is not values:
                x = raw.copy(order="F") if x is raw else x
                x[:, plain[block]] = clipped
        wild = {i for i, j in self._plain.items() if x is not raw and (x[:, j] != raw[:, j]).any()}
        wild |= {i for i, (_, atoms) in self._derived.items() if atoms.wild}
        stale = sorted({j for j, cell in enumerate(coding.cells) for i, _ in cell if i in wild})
        stale = np.setdiff1d(stale, plain).astype(np.int64).tolist()
        if stale:
            used = sorted({i for j in stale for i in coding.owners[j]})
            x = raw.copy(order="F") if x is raw else x
            parts = [self._values(i, x) for i in used]
            x[:, stale] = coding.keep(stale).matrix(parts, self.design.data.index)
        return x

    def many_valued(self) -> FloatArray:
        """The clipped quantities that the columns are made of, but for those that have levels."""
        atoms = {node: one for _, own in self._derived.values() for node, one in own.found.items()}
        for i, j in self._plain.items():
            atoms[self.design.coding.variables[i].expression.root] = self.x[:, j]
        kept = [one for one in atoms.values() if _two_levels(one, self.frequency) is None]
        return np.array(kept).reshape(len(kept), len(self.frequency)).T

    def levels(self, i: int) -> tuple[Hashable, IntArray] | None:
        """What variable i is made of, and each row's level of that; None if it has no levels."""
        variable = self.design.coding.variables[i]
        if variable.levels is not None:
            return i, self._coded[i][self._values(i, self.design.x)]
        source: Hashable = i if variable.indicator else variable.expression.root
        values = self._values(i, self.design.x)[:, 0]
        if i in self._derived and len(atoms := self._derived[i][1].found) == 1:
            [(source, values)] = atoms.items()
        codes = _two_levels(values, self.frequency)
        return None if codes is None else (source, codes)

    @cached_property
    def _plain(self) -> dict[int, int]:
        """The variables that are clipped whole and are columns of the matrix, with those."""
        coding, plain = self.design.coding, {}
        for j, ((i, _), *others) in enumerate(coding.cells):
            variable = coding.variables[i]
            whole = variable.levels is None and variable.fill is None and variable.size == 1
            if whole and not others and not _keeps_polynomials(variable.expression.root):
                plain[i] = j
        return plain

    @cached_property
    def _derived(self) -> dict[int, tuple[FloatArray, "_Atoms"]]:
        """The other numeric variables: their clipped values, and what those are made of."""
        return {
            i: self._derive(variable)
            for i, variable in enumerate(self.design.coding.variables)
            if variable.levels is None and not variable.indicator and i not in self._plain
        }

    def _derive(self, variable: Variable) -> tuple[FloatArray, "_Atoms"]:
        present, known = known_rows(variable.expression, self.design.data)
        rows = slice(None) if present is None else present
        atoms = _Atoms(variable.expression, known, list(variable.state), False, False)
        atoms.frequency = self.frequency[rows]
        values = np.empty((len(self.frequency), variable.size))
        with np.errstate(all="ignore"):
            values[rows] = atoms.finite(variable.expression.root).reshape(-1, variable.size)
        if present is not None:
            values[~present], atoms.found = variable.fill, {}
        return values, atoms

    def _values(self, i: int, x: FloatArray) -> np.ndarray:
        if i in self._plain:
            return x[:, self._plain[i], None]
        if i in self._derived:
            return self._derived[i][0]
        return self.design.coding.variables[i].values(self.design.data)

    @cached_property
    def _coded(self) -> dict[int, IntArray]:
        """A number for each level of each factor. Those that a submodel merges share the 0."""
        variables = self.design.coding.variables
        coded = {i: np.zeros(v.size, np.int64) for i, v in enumerate(variables) if v.levels}
        for i, part in chain.from_iterable(self.design.coding.cells):
            if i in coded:
                coded[i][abs(part)] = abs(part) + 1
        return coded


def clip(values: FloatArray, frequency: FloatArray) -> FloatArray:
    """Each column, with what lies beyond its fences pulled in; the same array if nothing does.

    The fences are `FENCE` median non-zero deviations from the median. Values beyond them keep
    their order, so that no column is emptied, but one a million deviations out ends up at ten.
    """
    middle = _medians(values, frequency)
    distance = np.abs(values - middle)
    unit = _medians(distance, frequency, skip_zeros=True)
    rows, columns = np.nonzero(distance > FENCE * np.where(unit > 0, unit, np.inf))
    if not len(rows):
        return values
    excess = np.log1p(np.log1p(distance[rows, columns] / unit[columns] - FENCE))
    side = np.sign(values[rows, columns] - middle[columns])
    clipped = values.astype(float)
    clipped[rows, columns] = middle[columns] + side * unit[columns] * (FENCE + excess)
    return clipped


def _two_levels(values: FloatArray, frequency: FloatArray) -> IntArray | None:
    """A number has two levels if it has two values, or if rows away from one value are rare."""
    if ((values == values.min()) | (top := values == values.max())).all():
        return top.astype(np.int64)
    away = rare_rows(values[:, None], frequency)[:, 0]
    return away.astype(np.int64) if away.any() else None


def rare_rows(values: FloatArray, frequency: FloatArray) -> BoolArray:
    """In each column, the rows away from its commonest value, if they are rare."""
    away = values != _medians(values, frequency)
    return away & (frequency @ away < RARE * frequency.sum())


def _medians(values: FloatArray, frequency: FloatArray, skip_zeros: bool = False) -> FloatArray:
    """Each column's median, as if its rows were repeated. Zeros can be skipped among sizes."""
    every = np.arange(values.shape[1])
    if (frequency == 1).all():
        ordered = np.sort(values, axis=0)
        last = len(values) - 1
        first = np.minimum((ordered == 0).sum(axis=0), last) if skip_zeros else 0
        low, high = (first + last) // 2, (first + last + 1) // 2
    else:
        order = np.argsort(values, axis=0)
        ordered = values[order, every]
        below = np.cumsum(frequency[order] * (ordered != 0 if skip_zeros else 1), axis=0)
        low, high = (below >= below[-1] / 2).argmax(axis=0), (below > below[-1] / 2).argmax(axis=0)
    return ordered[low, every] / 2 + ordered[high, every] / 2


@dataclass
class _Atoms(Evaluation):
    """Evaluates a polynomial in some quantities, its atoms, with each of those clipped."""

    frequency: FloatArray = field(default_factory=lambda: np.zeros(0))
    found: dict[Node, FloatArray] = field(default_factory=dict)
    wild: bool = False
    within_atom: bool = False

    def value(self, node: Node) -> Any:
        if self.within_atom or _keeps_polynomials(node):
            return super().value(node)
        self.within_atom = True
        values = super().value(node)
        self.within_atom = False
        if np.ndim(values) != 1:
            return values
        column = values[:, None]
        clipped = clip(column, self.frequency)
        self.wild |= clipped is not column
        self.found[node] = clipped[:, 0]
        return self.found[node]


def _keeps_polynomials(node: Node) -> bool:
    """Whether the node is a polynomial in its operands."""
    if node.op == "^":
        power = node.args[1]
        return power.op == "constant" and power.value >= 1 and power.value % 1 == 0
    if node.op == "/":
        return all(part.op != "column" for part in node.args[1].walk())
    return node.op in _KEEP_POLYNOMIALS
