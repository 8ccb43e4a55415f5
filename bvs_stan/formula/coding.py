"""The coding of a model: all that turns rows of data into rows of its matrix."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import FormulaError
from bvs_stan.formula.columns import check_finite
from bvs_stan.formula.contrasts import Cell
from bvs_stan.formula.expressions import Expression
from bvs_stan.formula.powers import lower_products, multiplied, powers_of
from bvs_stan.formula.variables import Variable

INTERCEPT = "(Intercept)"
# A level has one label for each column of its factor: two, for a:b.
Level = tuple[str, ...]


@dataclass(frozen=True)
class Term:
    """A term's name, its columns of the matrix, and its lower terms: x, for x:g or I(x^2)."""

    name: str
    columns: tuple[int, ...]
    parents: tuple[int, ...]


class GroupTerm(NamedTuple):
    """The columns to the left of one bar, and whether their effects are correlated."""

    columns: "Coding"
    correlated: bool

    @property
    def labels(self) -> tuple[str, ...]:
        return ("1",) * self.columns.intercept + self.columns.labels


@dataclass(frozen=True)
class Grouping:
    """A grouping factor, which crosses the columns `by`, with all of its terms."""

    by: tuple[Expression, ...]
    levels: tuple[Level, ...]
    terms: tuple[GroupTerm, ...]

    @property
    def name(self) -> str:
        return ":".join(one.columns[0] for one in self.by)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names of a level's effects. The intercept's is "1"."""
        return tuple(label for term in self.terms for label in term.labels)

    @property
    def set_sizes(self) -> list[int]:
        """The lengths of the runs of `labels` within which effects are correlated."""
        sizes = []
        for term in self.terms:
            sizes += [len(term.labels)] if term.correlated else [1] * len(term.labels)
        return sizes

    @property
    def size(self) -> int:
        """The number of effects."""
        return len(self.levels) * len(self.labels)

    @property
    def expressions(self) -> list[Expression]:
        """All that it computes from a row."""
        return [*self.by, *(v.expression for term in self.terms for v in term.columns.variables)]

    def describe(self) -> str:
        """Its terms as a formula would give them."""
        factor = ":".join(one.source for one in self.by)
        return " + ".join(
            f"({columns.describe()} {'|' if correlated else '||'} {factor})"
            for columns, correlated in self.terms
        )


@dataclass(frozen=True)
class Coding:
    """Column j is the product `cells[j]`, and belongs to the term of the variables `owners[j]`."""

    response: Variable
    variables: tuple[Variable, ...]
    cells: tuple[Cell, ...]
    owners: tuple[tuple[int, ...], ...]
    intercept: bool
    trials: Variable | None
    offsets: tuple[Variable, ...]
    weights: str | None
    filled: tuple[str, ...]  # the data's columns whose missing values are filled
    groups: tuple[Grouping, ...] = ()  # fewest effects first

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names of the matrix's columns."""
        return tuple(
            ":".join(_label(self.variables[i], part) for i, part in cell) for cell in self.cells
        )

    @cached_property
    def products(self) -> tuple[tuple[int, ...], ...]:
        """The variables of each term."""
        return tuple(dict.fromkeys(self.owners))

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms, in the order of their first columns."""
        columns: dict[tuple[int, ...], list[int]] = {product: [] for product in self.products}
        for j, owner in enumerate(self.owners):
            columns[owner].append(j)
        parents = self.lower(self.products)
        return tuple(
            Term(self.name(product), tuple(own), lower)
            for (product, own), lower in zip(columns.items(), parents, strict=True)
        )

    @property
    def varying(self) -> list[Variable]:
        """The variables whose coefficients vary by group."""
        return [v for one in self.groups for term in one.terms for v in term.columns.variables]

    def name(self, product: Sequence[int]) -> str:
        """The name of a product of variables, as a term."""
        return ":".join(self.variables[i].label for i in product)

    def lower(self, products: Collection[Collection[int]]) -> list[tuple[int, ...]]:
        """For each product of variables, the places of the others that it contains."""
        if all(v.expression.is_column for v in self.variables) and {*map(len, products)} == {1}:
            return [()] * len(products)
        powers = [powers_of(variable) for variable in self.variables]
        return lower_products([multiplied(powers[i] for i in one) for one in products])

    def expressions(self, *, response: bool, trials: bool) -> list[Expression]:
        """All that is computed from a row."""
        counts = [self.trials] if trials and self.trials else []
        variables = (*[self.response] * response, *self.variables, *self.offsets, *counts)
        grouped = (expression for one in self.groups for expression in one.expressions)
        return [*(variable.expression for variable in variables), *grouped]

    def inputs(self, *, response: bool, trials: bool) -> list[str]:
        """The data's columns that the coding reads, but for the weights."""
        expressions = self.expressions(response=response, trials=trials)
        return list(dict.fromkeys(name for one in expressions for name in one.columns))

    def variables_outside(self, columns: BoolArray) -> set[Variable]:
        """The variables that none of the marked columns uses."""
        used = {i for j in np.flatnonzero(columns) for i in self.owners[j]}
        return {variable for i, variable in enumerate(self.variables) if i not in used}

    def check_names(self) -> None:
        """Refuse a name that two columns or two terms would share."""
        for names in (self.labels, [term.name for term in self.terms]):
            if shared := [name for name, n in Counter([INTERCEPT, *names]).items() if n > 1]:
                raise FormulaError(
                    f"The name {listing(shared)} would stand for two things in the model. "
                    "Rename the column of the data, or the level, that is spelt this way."
                )

    def matrix(
        self, values: Sequence[np.ndarray], index: pd.Index, complete: BoolArray | None = None
    ) -> FloatArray:
        """The read-only matrix, given each variable's values; NaN outside the complete rows."""
        x = np.empty((len(index), len(self.cells)), order="F")
        for j, cell in enumerate(self.cells):
            first, *others = (_part(values[i], part) for i, part in cell)
            column = x[:, j]
            column[:] = first
            if others:
                with np.errstate(all="ignore"):
                    for other in others:
                        column *= other
                known = column if complete is None else np.where(complete, column, 0)
                check_finite(known, self.labels[j], index)
        if complete is not None:
            x[~complete] = np.nan
        x.flags.writeable = False
        return x

    def keep(self, columns: Sequence[int]) -> "Coding":
        """The coding of these columns alone, without the variables that they do not use."""
        used = sorted({i for j in columns for i in self.owners[j]})
        number = {old: new for new, old in enumerate(used)}
        return replace(
            self,
            variables=tuple(self.variables[i] for i in used),
            cells=tuple(tuple((number[i], part) for i, part in self.cells[j]) for j in columns),
            owners=tuple(tuple(number[i] for i in self.owners[j]) for j in columns),
        )

    def describe(self, columns: Sequence[int] | None = None) -> str:
        """The right side of the model of these columns, or all. Part of a term goes by column."""
        kept = set(range(len(self.cells)) if columns is None else columns)
        pieces = [] if self.intercept else ["0"]
        for term in self.terms:
            usual = all(part >= 0 for j in term.columns for _, part in self.cells[j])
            if usual and kept.issuperset(term.columns):
                variables = (self.variables[i] for i in self.owners[term.columns[0]])
                pieces.append(
                    ":".join(v.label if v.indicator else v.expression.source for v in variables)
                )
            else:
                pieces += [self.labels[j] for j in term.columns if j in kept]
        pieces = (pieces or ["1"]) + [one.describe() for one in self.groups]
        return " + ".join([*pieces, *(f"offset({v.expression.source})" for v in self.offsets)])


def _part(values: np.ndarray, part: int) -> np.ndarray:
    """One column of a numeric variable, or of a factor's indicators or contrasts."""
    if values.ndim == 2:
        return values[:, part]
    return values == part if part >= 0 else (values == -part) - (values == 0).astype(float)


def _label(variable: Variable, part: int) -> str:
    label = variable.part_label(abs(part))
    return label if part >= 0 else f"{label[:-1]} vs mean]"
