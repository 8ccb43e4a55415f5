"""The Gaussian family, with the identity link."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import CentredRows, FloatArray, tall_blocks, triangular_factor
from bvs_stan.errors import DataError, OptionError
from bvs_stan.model.families.base import Family, Reduced


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    link = "identity"
    stan_code = 1
    has_sigma = True
    linear = True

    @classmethod
    def for_response(cls, response: pd.Series, counts: bool, event: object) -> Self:
        if counts or event is not None:
            option = "trials" if counts else "event"
            raise OptionError(f"{option}= belongs to the binomial family, not the gaussian one.")
        return cls()

    def encode(self, response: pd.Series, trials: FloatArray | None) -> FloatArray:
        numbers = pd.to_numeric(response, errors="coerce")
        words = response[numbers.isna() & response.notna()]
        if len(words):
            raise DataError(
                f"A gaussian response must be numbers, but {response.name!r} holds "
                f"{listing(words.unique())}."
            )
        return numbers.to_numpy(float, na_value=np.nan)

    def check_variation(self, name: str, y: FloatArray, trials: FloatArray) -> None:
        if y.min() == y.max():
            raise DataError(f"The response {name!r} is {y[0]:g} in every row: nothing varies.")

    def prior_scale(self, y: FloatArray, offset: FloatArray) -> tuple[float, float]:
        target = y - offset
        if target.min() == target.max():
            raise DataError("The response minus the offset is the same in every row.")
        return float(target.mean()), float(target.std(ddof=1))

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta

    def log_kernel(
        self, y: FloatArray, trials: FloatArray, eta: FloatArray, sigma: FloatArray | None
    ) -> FloatArray:
        assert sigma is not None
        value = y - eta
        value *= value
        value *= -0.5 / sigma**2
        value -= np.log(sigma)
        return value

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return np.broadcast_to(-0.5 * math.log(2 * math.pi), y.shape)

    def score_and_weight(
        self, y: FloatArray, trials: FloatArray, eta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return y - eta, np.ones_like(eta)

    def simulate(
        self,
        rng: np.random.Generator,
        trials: FloatArray,
        eta: FloatArray,
        sigma: FloatArray | None,
    ) -> FloatArray:
        assert sigma is not None
        return eta + sigma * rng.standard_normal(eta.shape)

    def reduce(
        self, x: CentredRows, y: FloatArray, trials: FloatArray, offset: FloatArray
    ) -> Reduced:
        """Replace the rows by their QR factor, so that a gradient's cost does not depend on n."""
        n, k = len(y), x.width
        constant = float(self.log_constant(y, trials).sum())
        target = y - offset
        if n <= k:
            return Reduced(x[:], target, trials, np.zeros(n), constant)
        # Factoring the centred response keeps the residuals' digits when its mean is huge.
        origin = target.mean() if x.intercept else 0.0
        factor = triangular_factor(
            np.column_stack([x[rows], target[rows] - origin]) for rows in tall_blocks(n, k + 1)
        )
        rotated = factor[:k, k] + origin * factor[:k, 0]
        rss = float(factor[k, k] ** 2)
        return Reduced(factor[:k, :k], rotated, np.ones(k), np.zeros(k), constant, n - k, rss)
