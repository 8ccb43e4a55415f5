"""The data as single outcomes, in an order that its content alone decides, to split into folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, distinct_rows
from bvs_stan.model.observations import Observations

# Far coarser than the rounding that another order of the rows, or other units, can bring.
_DIGITS = 8


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Row i of `rows` stands for `counts[i]` single observations, whose response is `y[i]`.

    Equal trials are pooled, so counts and their single rows give the same outcomes.
    """

    rows: Observations
    y: FloatArray
    counts: IntArray

    @classmethod
    def of(cls, observations: Observations) -> Self:
        columns, keys = _sort_keys(observations)
        rows, y, counts = _single_outcomes(observations)
        order = np.lexsort([observations.offset[rows], *keys[rows].T[::-1], y])
        return cls(observations.take(rows[order]).keep_columns(columns), y[order], counts[order])

    def deal(self, k: int, rng: np.random.Generator) -> IntArray:
        """How many of each outcome go to each of `k` random folds, which share out any events."""
        # Sharing an outcome's copies evenly would make each fold a copy of the rest, in which
        # noise predicts well. Past the first few, they are drawn without being listed.
        listed = np.minimum(self.counts, k)
        shuffled = rng.permutation(np.repeat(np.arange(len(listed)), listed))
        if self.rows.family.has_events:
            shuffled = shuffled[np.argsort(self.y[shuffled], kind="stable")]
        dealt = rng.multinomial(self.counts - listed, np.full(k, 1 / k)).T
        np.add.at(dealt, (np.arange(len(shuffled)) % k, shuffled), 1)
        return dealt

    def observations(self, counts: IntArray) -> Observations:
        """The data with this many of each outcome."""
        kept = np.flatnonzero(counts)
        part = self.rows.take(kept)
        design = replace(part.design, trials=None, weights=counts[kept].astype(float))
        return replace(part, design=design, y=self.y[kept])


def _sort_keys(observations: Observations) -> tuple[IntArray, FloatArray]:
    """The columns from the most correlated with the response, and their values free of units."""
    design, y, trials = observations.design, observations.y, observations.trials
    standard = (design.x - np.average(design.x, 0, trials)) / observations.spread
    residual = (y - trials * y.sum() / trials.sum()) / observations.prior_scale[1]
    strength = np.round(residual @ standard / trials.sum(), _DIGITS)
    standard *= np.where(strength < 0, -1, 1)
    order = np.lexsort([design.columns, -np.abs(strength)])
    return order, standard.round(_DIGITS, out=standard)[:, order]


def _single_outcomes(observations: Observations) -> tuple[IntArray, FloatArray, IntArray]:
    """Each outcome's row, response and count."""
    y, n = observations.y, observations.n
    if not observations.family.has_events:
        return np.arange(n), y, np.ones(n, np.int64)
    first, cell = distinct_rows(observations.design.x, observations.offset)
    counts = np.r_[np.bincount(cell, observations.trials - y), np.bincount(cell, y)]
    seen = np.flatnonzero(counts)
    event, cell = np.divmod(seen, len(first))
    return first[cell], event.astype(float), counts[seen].astype(np.int64)
