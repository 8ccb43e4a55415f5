"""Group terms: a grouping factor's levels, and the columns whose coefficients vary by level."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError, FormulaError, LimitError
from bvs_stan.formula.columns import levels
from bvs_stan.formula.expressions import Expression
from bvs_stan.formula.limits import MAX_GROUP_COLUMNS, MAX_GROUP_EFFECTS
from bvs_stan.formula.transforms import Columns
from bvs_stan.formula.variables import MISSING_LEVEL

if TYPE_CHECKING:
    from bvs_stan.formula.coding import Coding

# A level has one label for each column of its factor: two, for a:b.
Level = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class GroupRows:
    """One factor's part of some rows: each row's `level`, and the `x` that its effects multiply.

    The model has `count` levels. Any that it never saw are numbered on from there, and each has
    one of the `seeds`, which depends only on its label.
    """

    level: IntArray
    x: FloatArray
    count: int
    seeds: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        """The number of effects that each level has."""
        return self.x.shape[1]

    @property
    def size(self) -> int:
        """The number of effects."""
        return self.count * self.width

    @property
    def slots(self) -> IntArray:
        """For each value of `x`, the place among this factor's effects of the one it multiplies."""
        return self.level[:, None] + self.count * np.arange(self.width)

    def take(self, rows: slice | IntArray) -> Self:
        return replace(self, level=self.level[rows], x=self.x[rows])


class GroupTerm(NamedTuple):
    """The columns to the left of one bar, and whether their effects are correlated."""

    columns: "Coding"
    correlated: bool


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
        return tuple(label for term in self.terms for label in _labels(term.columns))

    @property
    def set_sizes(self) -> list[int]:
        """The lengths of the runs of `labels` within which effects are correlated."""
        sizes = []
        for columns, correlated in self.terms:
            width = len(_labels(columns))
            sizes += [width] if correlated else [1] * width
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

    def rows(self, columns: Columns, matrices: Sequence[FloatArray]) -> GroupRows:
        """These rows of data, given the matrix of each term."""
        codes, found = observed_levels(self.by, columns)
        numbers = {level: number for number, level in enumerate(self.levels)}
        places = np.array([numbers.setdefault(level, len(numbers)) for level in found], np.int64)
        unseen = list(numbers)[len(self.levels) :]
        seeds = tuple(zlib.crc32(repr((self.name, level)).encode()) for level in unseen)
        parts = []
        for term, x in zip(self.terms, matrices, strict=True):
            parts += [np.ones((len(codes), int(term.columns.intercept))), x]
        return GroupRows(places[codes], np.hstack(parts), len(self.levels), seeds)


def learn_grouping(
    by: tuple[Expression, ...], terms: Sequence[GroupTerm], columns: Columns
) -> Grouping:
    """The grouping with the levels that these rows have."""
    for one in by:
        _check_names_groups(one, columns)
    grouping = Grouping(by, tuple(observed_levels(by, columns)[1]), tuple(terms))
    if len(grouping.levels) < 2:
        raise DataError(
            f"The grouping factor {grouping.name} has only one level, "
            f"{':'.join(grouping.levels[0])!r}, in the rows used, so nothing can vary between "
            "its groups. Leave its term out."
        )
    if twice := [label for label, count in Counter(grouping.labels).items() if count > 1]:
        raise FormulaError(
            f"{grouping.describe()} gives each level of {grouping.name} the effect "
            f"{listing(twice)} twice. A term has an intercept, 1, unless it starts with 0 +."
        )
    return grouping


def check_group_size(groupings: Sequence[Grouping]) -> None:
    """Refuse more effects than can be sampled and held."""
    if (size := sum(one.size for one in groupings)) > MAX_GROUP_EFFECTS:
        raise LimitError(
            f"The group terms have {size:,} effects (levels times varying coefficients), and the "
            f"limit is {MAX_GROUP_EFFECTS:,}. Use fewer groups, or let fewer coefficients vary."
        )
    for one in groupings:
        if len(one.labels) > MAX_GROUP_COLUMNS:
            raise LimitError(
                f"{len(one.labels)} coefficients vary by {one.name}, and the limit is "
                f"{MAX_GROUP_COLUMNS}. For a factor f with many levels, write (1 | {one.name}/f)."
            )


def observed_levels(by: Sequence[Expression], columns: Columns) -> tuple[IntArray, list[Level]]:
    """Each row's place among the combinations that occur, and those. Missing counts as a label."""
    joint = np.zeros(len(columns[by[0].columns[0]]), np.int64)
    found: list[Level] = [()]
    for one in by:
        codes, labels = levels(columns[one.columns[0]])
        labels, size = [*labels, MISSING_LEVEL], len(labels) + 1
        pairs, joint = np.unique(joint * size + codes.astype(np.int64) % size, return_inverse=True)
        found = [(*found[pair // size], labels[pair % size]) for pair in pairs.tolist()]
    return joint, found


def _labels(columns: "Coding") -> tuple[str, ...]:
    return ("1",) * columns.intercept + columns.labels


def _check_names_groups(factor: Expression, columns: Columns) -> None:
    if not factor.is_relabelling:
        raise FormulaError(
            f"Groups are named by a column, not by {factor.source}. Make it a column of the data."
        )
    column = columns[factor.columns[0]].infer_objects()
    if factor.is_column and column.dtype.kind == "f":
        values = column.dropna().to_numpy(float)
        if len(fractions := values[values != np.round(values)]):
            raise DataError(
                f"{factor.label} has values such as {fractions[0]:g}, so it looks like a "
                "measurement, and the right of a bar must name groups. For a slope that varies, "
                f"write ({factor.source} | g); if each value is a group, (1 | C({factor.source}))."
            )
