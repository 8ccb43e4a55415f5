"""Group terms: learning a grouping factor's levels, and finding each row's."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError, FormulaError, LimitError
from bvs_stan.formula.coding import Coding, Grouping, GroupTerm, Level
from bvs_stan.formula.columns import levels
from bvs_stan.formula.expressions import Expression
from bvs_stan.formula.limits import MAX_GROUP_COLUMNS, MAX_GROUP_EFFECTS
from bvs_stan.formula.suspects import check_digits_kept
from bvs_stan.formula.transforms import Columns
from bvs_stan.formula.variables import MISSING_LEVEL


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


def rows_of(
    grouping: Grouping, columns: Columns, matrix: Callable[[Coding], FloatArray]
) -> GroupRows:
    """These rows of data, given a function that makes a term's matrix from them."""
    codes, found = observed_levels(grouping.by, columns)
    numbers = {level: number for number, level in enumerate(grouping.levels)}
    places = np.array([numbers.setdefault(level, len(numbers)) for level in found], np.int64)
    unseen = list(numbers)[len(grouping.levels) :]
    seeds = tuple(zlib.crc32(repr((grouping.name, level)).encode()) for level in unseen)
    parts = []
    for term in grouping.terms:
        parts += [np.ones((len(codes), int(term.columns.intercept))), matrix(term.columns)]
    return GroupRows(places[codes], np.hstack(parts), len(grouping.levels), seeds)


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


def _check_names_groups(factor: Expression, columns: Columns) -> None:
    if not factor.is_relabelling:
        raise FormulaError(
            f"Groups are named by a column, not by {factor.source}. Make it a column of the data."
        )
    column = columns[factor.columns[0]].infer_objects()
    check_digits_kept(column)
    if factor.is_column and column.dtype.kind == "f":
        values = column.dropna().to_numpy(float)
        if len(fractions := values[values != np.round(values)]):
            raise DataError(
                f"{factor.label} has values such as {fractions[0]:g}, so it looks like a "
                "measurement, and the right of a bar must name groups. For a slope that varies, "
                f"write ({factor.source} | g); if each value is a group, (1 | C({factor.source}))."
            )
