"""The data as single outcomes, in an order that its content alone decides, to split into folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, distinct_rows
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.folds import deal_folds

# Far coarser than the rounding that another order of the rows, or other units, can bring.
_DIGITS = 8


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Row i of `rows` stands for `counts[i]` single observations, whose response is `y[i]`.

    Equal ones are pooled, so counts, whole weights and repeated rows give the same outcomes.
    `weights` are 1, unless the user's are not whole.
    """

    rows: Observations
    y: FloatArray
    counts: IntArray
    weights: FloatArray

    @classmethod
    def of(cls, observations: Observations) -> Self:
        columns, keys = _sort_keys(observations)
        rows, y, counts = _single_outcomes(observations)
        offset, weights = observations.offset[rows], _fractional_weights(observations)[rows]
        order = np.lexsort(np.vstack([weights, offset, keys[rows].T[::-1], y]))
        taken = observations.take(rows[order]).keep_columns(columns)
        return cls(taken, y[order], counts[order], weights[order])

    def deal(self, k: int, rng: np.random.Generator) -> IntArray:
        """How many of each outcome go to each of `k` random folds, which share out any events."""
        strata = np.sign(self.y) if self.rows.family.discrete else None
        return deal_folds(self.counts, strata, k, rng)

    def observations(self, counts: IntArray) -> Observations:
        """The data with this many of each outcome."""
        kept = np.flatnonzero(counts)
        part = self.rows.take(kept)
        design = replace(part.design, trials=None, weights=(counts * self.weights)[kept])
        return replace(part, design=design, y=self.y[kept])


def _sort_keys(observations: Observations) -> tuple[IntArray, FloatArray]:
    """The columns from the most correlated with the response, and their values free of units."""
    design, frequency = observations.design, observations.frequency
    standard = (design.x - np.average(design.x, 0, frequency)) / observations.spread
    residual = frequency * (observations.rate - np.average(observations.rate, weights=frequency))
    strength = residual @ standard / (observations.prior_scale[1] * observations.count)
    strength = strength.round(_DIGITS)
    standard *= np.where(strength < 0, -1, 1)
    order = np.lexsort([np.array(design.columns), -np.abs(strength)])
    return order, standard.round(_DIGITS, out=standard)[:, order]


def _single_outcomes(observations: Observations) -> tuple[IntArray, FloatArray, IntArray]:
    """Each outcome's row, response and count."""
    rows, y, counts = np.arange(observations.n), observations.y, observations.copies
    if observations.family.has_events:
        both = np.r_[counts * (observations.trials - y), counts * y]
        event, rows = np.divmod(np.flatnonzero(both), observations.n)
        y, counts = event.astype(float), both[both > 0]
    weights = _fractional_weights(observations)
    _, cell = distinct_rows(observations.design.x, observations.offset, weights)
    first, outcome = distinct_rows(cell[rows].astype(float), y)
    return rows[first], y[first], np.bincount(outcome, counts).astype(np.int64)


def _fractional_weights(observations: Observations) -> FloatArray:
    return observations.weights if observations.pseudo else np.ones(observations.n)
