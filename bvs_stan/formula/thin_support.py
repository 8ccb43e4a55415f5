"""New rows whose prediction the fitted rows can say little about."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, rows_named
from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.rows import Rows

# Beyond this many multiplications, aliased levels are not looked for.
MOST_WORK = 2e10
# The share of draws from which a prediction is said to rest on a column.
_OFTEN = 0.1
_NULL, _OFF = 1e-10, 1e-4
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Support:
    """The fitted rows: their matrix, their data, and how many observations each stands for."""

    coding: Coding
    x: FloatArray
    data: pd.DataFrame
    frequency: FloatArray

    def beyond(self, x: FloatArray, columns: IntArray | slice) -> BoolArray:
        """Which values of these columns are outside the fitted range by more than its width."""
        low, high = (ends[columns] for ends in self._ranges)
        return (x < 2 * low - high) | (x > 2 * high - low)

    def far_out(self, rows: Rows) -> Iterator[str]:
        """A sentence on any rows that are `beyond` the fitted range."""
        (low, high), far = self._ranges, self.beyond(rows.x, slice(None))
        ranges = [
            f"{self.coding.labels[j]} is {rows.x[far[:, j].argmax(), j]:.6g}, and was fitted from "
            f"{low[j]:.6g} to {high[j]:.6g}"
            for j in np.flatnonzero(far.any(axis=0))[:_MOST_NAMED]
        ]
        if ranges:
            index = rows.index[far.any(axis=1)]
            yield (
                f"{len(index)} of the {len(rows.index)} new rows ({rows_named(index)}) lie far "
                f"outside the fitted range: {'; '.join(ranges)}. Such a prediction rests on the "
                "model's form, not on the data. Check the units."
            )

    def doubts(self, frame: pd.DataFrame, rows: Rows, in_use: FloatArray) -> Iterator[str]:
        """A sentence for each kind of thin support. `in_use` is each column's share of draws."""
        used = in_use >= _OFTEN
        levels: list[str] = []
        lone = np.zeros(len(frame), bool)
        for i, rare in self._lone_levels.items():
            if any(used[j] for j, owner in enumerate(self.coding.owners) if i in owner):
                variable = self.coding.variables[i]
                codes = variable.values(frame)
                found = np.isin(codes, rare) & rows.complete
                levels += map(variable.part_label, np.unique(codes[found]))
                lone |= found
        if levels:
            yield (
                f"{_some(rows, lone)} a level that only one fitted row had ({listing(levels)}). "
                "Such a prediction rests on that row and on the prior."
            )
        columns, centre, scale, null = self._aliases
        null = null[:, (np.abs(null[used[columns]]) > _OFF).any(axis=0)]
        if not null.size:
            return
        off = np.nan_to_num((rows.x[:, columns] - centre) / scale @ null)
        if (aliased := np.abs(off).max(axis=1) > _OFF).any():
            moved = np.abs(null @ off[aliased].T).max(axis=1) > _OFF
            labels = listing(self.coding.labels[j] for j in columns[moved])
            yield (
                f"{_some(rows, aliased)} a combination of levels that the fitted rows cannot "
                f"tell apart (aliased: {labels}). Such a prediction rests on the prior."
            )

    @cached_property
    def _ranges(self) -> tuple[FloatArray, FloatArray]:
        return self.x.min(axis=0), self.x.max(axis=0)

    @cached_property
    def _lone_levels(self) -> dict[int, IntArray]:
        """For each factor that has any, the levels that a single observation had."""
        # A weight below 1 does not make several rows into one.
        counts, found = np.maximum(self.frequency, 1), {}
        for i, variable in enumerate(self.coding.variables):
            if variable.levels is not None:
                found[i] = np.flatnonzero(np.bincount(variable.values(self.data), counts) == 1)
        return {i: rare for i, rare in found.items() if len(rare)}

    @cached_property
    def _aliases(self) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
        """The factors' columns, their centres and scales, and the directions that no row takes."""
        variables, rows = self.coding.variables, len(self.x)
        of_factors = [any(variables[i].levels for i in owner) for owner in self.coding.owners]
        columns = np.flatnonzero(of_factors)
        # With more columns than rows, every prediction is known to rest on the prior.
        if len(columns) >= rows or rows * len(columns) ** 2 > MOST_WORK:
            columns = columns[:0]
        centre = np.array([self.x[:, j].mean() for j in columns]) * self.coding.intercept
        gram = np.zeros((len(columns), len(columns)))
        for part in blocks(rows * bool(len(columns)), len(columns), 2**20):
            centred = self.x[part, columns] - centre
            gram += centred.T @ centred
        scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal() / rows, 1))
        sizes, directions = np.linalg.eigh(gram / np.outer(scale, scale) / rows)
        return columns, centre, scale, directions[:, sizes < _NULL]


def _some(rows: Rows, marked: BoolArray) -> str:
    verb = "has" if marked.sum() == 1 else "have"
    return f"{marked.sum()} of the {len(marked)} new rows ({rows_named(rows.index[marked])}) {verb}"
