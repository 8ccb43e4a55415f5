"""The Gaussian family, with the identity link."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bvs_stan.arrays import CentredRows, FloatArray, tall_blocks, triangular_factor
from bvs_stan.errors import DataError
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.auxiliary import SIGMA
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.reduced import Reduced


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    link = "identity"
    stan_code = 1
    auxiliaries = (SIGMA,)
    linear = True
    wider = "student_t"

    def prior_scale(
        self, y: FloatArray, weights: FloatArray, offset: FloatArray
    ) -> tuple[float, float]:
        target, count = y - offset, weights.sum()
        if target.min() == target.max():
            raise DataError("The response minus the offset is the same in every row.")
        mean = float(np.average(target, weights=weights))
        return mean, math.sqrt(weights @ (target - mean) ** 2 / max(count - 1, count / 2))

    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        value = y - eta
        value *= value
        value *= -0.5 / aux["sigma"] ** 2
        value -= np.log(aux["sigma"])
        return value

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return np.broadcast_to(-0.5 * math.log(2 * math.pi), y.shape)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        precision = aux["sigma"] ** -2.0
        return (y - eta) * precision, np.ones_like(eta) * precision

    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        return np.ones_like(eta) * aux["sigma"] ** 2

    def widened(self, aux: Blocks, discrepancy: FloatArray) -> Blocks:
        return {"sigma": np.sqrt(aux["sigma"] ** 2 + discrepancy)}

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        return ndtr((y - eta) / aux["sigma"])

    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        return eta + aux["sigma"] * rng.standard_normal(eta.shape)

    def reduce(
        self,
        x: CentredRows,
        y: FloatArray,
        weights: FloatArray,
        offset: FloatArray,
        constant: float,
    ) -> Reduced:
        """Replace the rows by their QR factor, so that a gradient's cost does not depend on n."""
        n, k = len(y), x.width
        target, root = y - offset, np.sqrt(weights)[:, None]
        removed = float(weights.sum()) - min(n, k)
        if n <= k:
            whole = root * x[:], root[:, 0] * target
            return Reduced(*whole, np.ones(n), np.zeros(n), constant, removed)
        # Factoring the centred response keeps the residuals' digits when its mean is huge.
        origin = target.mean() if x.intercept else 0.0
        parts = (
            (np.column_stack([x[rows], target[rows] - origin]), root[rows])
            for rows in tall_blocks(n, k + 1)
        )
        factor = triangular_factor(np.multiply(part, by, out=part) for part, by in parts)
        rotated = factor[:k, k] + origin * factor[:k, 0]
        rss = float(factor[k, k] ** 2)
        return Reduced(factor[:k, :k], rotated, np.ones(k), np.zeros(k), constant, removed, rss)

    def stan_summaries(self, data: Reduced) -> FloatArray:
        """The rows that the QR factor replaced, and their residual sum of squares."""
        return np.array([data.removed_rows, data.removed_rss])

    def total_log_lik(self, data: Reduced, parameters: Blocks, cores: int = 1) -> FloatArray:
        sigma = parameters["sigma"]
        removed = data.removed_rows * np.log(sigma) + data.removed_rss / (2 * sigma**2)
        return super().total_log_lik(data, parameters, cores) - removed
