"""What every estimate of out-of-sample predictive accuracy has."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray

# Where LOO and DIC both send the reader. What troubles one of them often troubles the other.
KFOLD_CURE = "Use k-fold cross-validation instead: compare with criteria='kfold'."


@dataclass(frozen=True, eq=False, repr=False)
class Elpd:
    """The expected log predictive density of rows that the fit has not seen.

    `pointwise` has each row's share, and `problems` the reasons, if any, to distrust it.
    """

    pointwise: pd.Series
    problems: tuple[str, ...]

    @property
    def elpd(self) -> float:
        """The total; higher is better."""
        return float(self.pointwise.to_numpy().sum())

    @property
    def se(self) -> float:
        """Its standard error, from the variation between rows."""
        return standard_error_of_sum(self.pointwise.to_numpy())


def standard_error_of_sum(values: FloatArray) -> float:
    return math.sqrt(len(values) * np.var(values, ddof=1)) if len(values) > 1 else math.nan
