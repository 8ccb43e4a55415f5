"""What every estimate of out-of-sample predictive accuracy has."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray

# Where LOO and DIC both send the reader. What troubles one of them often troubles the other.
KFOLD_CURE = "Use k-fold cross-validation instead: compare with criteria='kfold'."


@dataclass(frozen=True, eq=False, repr=False)
class Elpd:
    """The expected log predictive density of rows that the fit has not seen.

    `pointwise` has each row's share, which covers all its `copies` if it is weighted, and
    `problems` the reasons, if any, to distrust it.
    """

    pointwise: pd.Series
    problems: tuple[str, ...]
    copies: FloatArray

    @property
    def elpd(self) -> float:
        """The total; higher is better."""
        return float(self.pointwise.to_numpy().sum())

    @property
    def clusters(self) -> IntArray | None:
        """Each row's set, if sets of rows were predicted together, and so err together."""
        return None

    @property
    def se(self) -> float:
        """Its standard error, from the variation between rows, or between their `clusters`."""
        return standard_error_of_sum(self.pointwise.to_numpy(), self.copies, self.clusters)


def standard_error_of_sum(
    totals: FloatArray, copies: FloatArray, clusters: IntArray | None = None
) -> float:
    """From the total of each row's equal copies. Only different `clusters` are independent."""
    gaps = totals - copies * (totals.sum() / copies.sum())
    if clusters is None:
        count, squares = copies.sum(), gaps @ (gaps / copies)
    else:
        count, squares = clusters.max() + 1, (np.bincount(clusters, gaps) ** 2).sum()
    return math.sqrt(count * squares / (count - 1)) if count > 1 else math.nan
