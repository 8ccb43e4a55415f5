"""What the families for counts share: the log link, and the checks of a count."""

import math

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray, log_sum_exp
from bvs_stan.errors import DataError
from bvs_stan.model.families.base import Family

# NumPy draws no Poisson count with a larger mean. Only a wild prior comes near it.
LARGEST_MEAN = 1e18


class Counts(Family):
    """A family for whole numbers from zero up, with no upper limit."""

    link = "log"
    discrete = True

    def encode(self, response: pd.Series, trials: FloatArray | None) -> FloatArray:
        y = super().encode(response, trials)
        if len(wrong := np.flatnonzero((y < 0) | (y % 1 > 0))):
            raise DataError(
                f"A {self.name} response must be whole counts from 0 up, but {response.name!r} "
                f"is {y[wrong[0]]:.15g} in {rows_named(response.index[wrong[:1]])}. For a rate, "
                "give the count, and its exposure as offset(log(exposure))."
            )
        return y

    def check_variation(self, name: str, y: FloatArray, frequency: FloatArray) -> None:
        if not y.any():
            raise DataError(f"The response {name!r} is 0 in every row: nothing was counted.")

    def prior_scale(
        self, y: FloatArray, weights: FloatArray, offset: FloatArray
    ) -> tuple[float, float]:
        """The origin is the log of the overall rate, which may be as small as 1 in 100,000."""
        return math.log(weights @ y) - float(log_sum_exp(offset + np.log(weights))), 1.0

    def open_side(self, y: FloatArray) -> FloatArray:
        return -(y == 0).astype(float)
