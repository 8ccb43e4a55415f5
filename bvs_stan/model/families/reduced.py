"""The data in the fewest rows that give the same likelihood, which is what Stan receives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import CentredRows, FloatArray, distinct_rows
from bvs_stan.formula import GroupRows

EXACT_FIT = 1e-13


@dataclass(frozen=True, eq=False)
class Reduced:
    """Row i stands for `weights[i]` single observations, whose mean response is `y[i]`.

    So a binomial count is a proportion here, weighted by its trials. `x` holds the intercept's
    column, if there is one, and the centred predictors. `constant` is the part of the log
    likelihood that no parameter touches. The Gaussian family also keeps how many observations its
    reduction removed, and their residual sum of squares.
    """

    x: FloatArray
    y: FloatArray
    weights: FloatArray
    offset: FloatArray
    constant: float
    removed_rows: float = 0.0
    removed_rss: float = 0.0
    groups: tuple[GroupRows, ...] = ()

    @classmethod
    def pooled(
        cls, x: CentredRows, y: FloatArray, weights: FloatArray, offset: FloatArray, constant: float
    ) -> Self:
        """With rows of equal predictors averaged, where that at least halves the rows.

        That keeps the likelihood only if the family's kernel is linear in y.
        """
        first, group = distinct_rows(x.raw, offset)
        if 2 * len(first) > len(y):
            return cls(x[:], y, weights, offset, constant)
        sums, total = (np.bincount(group, part).astype(float) for part in (weights * y, weights))
        return cls(x[first], per_trial(sums, total), total, offset[first], constant)

    def rss(self, theta: FloatArray) -> float:
        """The residual sum of squares of the Gaussian family."""
        residual = self.y - self.offset - self.x @ theta
        return float(residual @ residual) + self.removed_rss

    @property
    def fits_exactly(self) -> bool:
        """Whether the removed rows' residuals are no more than rounding."""
        return bool(np.sqrt(self.removed_rss) <= EXACT_FIT * np.linalg.norm(self.y))


def per_trial(y: FloatArray, trials: FloatArray) -> FloatArray:
    """Counts as proportions; zero where there are no trials, for such a row has no weight."""
    return y / np.where(trials == 0, 1, trials)
