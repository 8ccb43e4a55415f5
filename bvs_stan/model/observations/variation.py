"""How the predictors vary, which is what default priors are measured against.

A Gaussian fit cannot vary more than its response, so the columns' own covariance serves. A linear
predictor behind a link has no such bound, and two things then mislead. Wild values inflate a
column's SD, so that the prior overrules the data; they are clipped. A rare level deflates it, so
that a level with no events gets an absurd interval; it counts as if it were not rare.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from bvs_stan.arrays import (
    CentredRows,
    FloatArray,
    IntArray,
    blocks,
    tall_blocks,
    triangular_factor,
)
from bvs_stan.formula import Design
from bvs_stan.formula.clipping import RARE, Clipped, rare_rows
from bvs_stan.formula.contrasts import subsets
from bvs_stan.model.observations.joint_outliers import tamed_frequency


@dataclass(frozen=True, eq=False)
class Variation:
    """Rows `x` with these frequencies, about `centre`: their mean, or zero without an intercept.

    `degrees` divides sums of squares. If `x` is that of a clipped `copy`, each of its levels counts
    as having at least the share `rarest`.
    """

    x: FloatArray
    frequency: FloatArray
    centre: FloatArray
    degrees: float
    copy: Clipped | None = None
    rarest: float = 0.0

    @classmethod
    def robust(cls, design: Design, discrete: bool) -> Self:
        """That of the design's clipped copy. Only a `discrete` response can lack events."""
        frequency = design.frequency
        copy = Clipped(design, frequency)
        centre = column_moments(copy.x, frequency)[0] * design.intercept
        return cls(copy.x, frequency, centre, max(frequency.sum() - 1, 1), copy, RARE * discrete)

    def about_zero(self, mean: FloatArray) -> Self:
        """The same plain variation, had this mean not been taken from the columns."""
        frequency = np.append(self.frequency, self.degrees)
        return replace(self, x=np.vstack([self.x, mean]), frequency=frequency)

    def tamed(self) -> Self:
        """With less weight on rows that are wild in a combination of the variables, if any are."""
        assert self.copy is not None
        frequency = tamed_frequency(self.copy.many_valued(), self.frequency)
        return self if frequency is self.frequency else replace(self, frequency=frequency)

    @cached_property
    def sizes(self) -> FloatArray:
        """Each column's root mean square about `centre`, with its own rare rows as a level."""
        squares, total = np.zeros(len(self.centre)), self.frequency.sum()
        for block in blocks(len(squares), len(self.x)):
            x = self.x[:, block] - self.centre[block]
            squares[block] = self.frequency @ x**2 / self.degrees
            if self.rarest:
                weight = rare_rows(self.x[:, block], self.frequency) * self.frequency[:, None]
                count = weight.sum(axis=0)
                mean = (weight * (x - self.frequency @ x / total)).sum(axis=0)
                squares[block] += (RARE - count / total) * (mean / np.where(count, count, 1)) ** 2
        return np.sqrt(squares)

    def rows(self, columns: Sequence[int], shared_by: int = 1) -> FloatArray:
        """A matrix R for which R'R is the covariance of these columns.

        A prior that divides its variance among `shared_by` directions lets levels be that many
        times rarer.
        """
        x = self.x[:, columns]
        own = np.sqrt(self.frequency / self.degrees)[:, None] * (x - self.centre[columns])
        return np.vstack([own, *self._rare_levels(x, columns, self.rarest / shared_by)])

    def factor(self, x: CentredRows) -> FloatArray:
        """The triangular R for which R'R is the mean square of a model matrix, levels included."""
        weight, slopes = np.sqrt(self.frequency / self.degrees)[:, None], len(x.centre)
        rare = self._rare_levels(x.raw, range(slopes), self.rarest)
        levels = np.vstack([np.zeros((0, slopes)), *rare])
        own = (weight[rows] * x[rows] for rows in tall_blocks(len(weight), x.width))
        return triangular_factor(chain(own, [np.pad(levels, ((0, 0), (x.width - slopes, 0)))]))

    def _rare_levels(
        self, x: FloatArray, columns: Sequence[int], rarest: float
    ) -> Iterator[FloatArray]:
        """For each rare level its mean centred row, times the root of the share that it lacks."""
        total, mean = self.frequency.sum(), None
        for codes in self._groupings(columns):
            share = np.bincount(codes, self.frequency) / total
            rare = (share > 0) & (share < rarest)
            if not rare.any():
                continue
            if mean is None:
                mean = column_moments(x, self.frequency)[0]
            rows = np.flatnonzero(rare[codes])
            rows = rows[np.argsort(codes[rows], kind="stable")]
            starts = np.searchsorted(codes[rows], np.flatnonzero(rare))
            sums = np.add.reduceat((x[rows] - mean) * self.frequency[rows, None], starts)
            yield sums * (np.sqrt(rarest - share[rare]) / (share[rare] * total))[:, None]

    def _groupings(self, columns: Sequence[int]) -> Iterator[IntArray]:
        """Each row's cell, for the columns' terms whose variables all have levels.

        Only the finest count, so that `a * b` and `a:b` have the same.
        """
        if self.copy is None or not self.rarest:
            return
        owners, crossed = self.copy.design.coding.owners, {}
        for owner in dict.fromkeys(owners[j] for j in columns):
            self._levels.update({i: self.copy.levels(i) for i in owner if i not in self._levels})
            if len(found := [own for i in owner if (own := self._levels[i])]) == len(owner):
                crossed[frozenset(dict(found))] = dict(found).values()
        coarser = {frozenset(part) for sources in crossed for part in subsets(sources)[:-1]}
        for sources, (codes, *others) in crossed.items():
            if sources not in coarser:
                for other in others:
                    codes = np.unique(codes * (other.max() + 1) + other, return_inverse=True)[1]
                yield codes

    @cached_property
    def _levels(self) -> dict[int, tuple[Hashable, IntArray] | None]:
        """What `Clipped.levels` has given so far, by variable."""
        return {}


def column_moments(x: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and SD."""
    # Measuring from a row of the data keeps digits, and gives a constant column an SD of exactly 0.
    origin = x[np.argmax(weights)]
    first, second = np.zeros((2, x.shape[1]))
    for rows in blocks(*x.shape):
        part = x[rows] - origin
        first += weights[rows] @ part
        second += weights[rows] @ np.square(part, out=part)
    total = max(weights.sum(), 1)
    variance = np.maximum(second - first**2 / total, 0) / max(total - 1, 1)
    return origin + first / total, np.sqrt(variance)
