"""What HMC learns of the posterior's shape, beyond what the whitening has foreseen."""

import math
from typing import NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray

_PRIOR_DRAWS = 10
# An SD within this factor of the usual one is mostly noise, and would cost more than it gains.
_LEAST_RATIO = 1.25


class Metric(NamedTuple):
    """The posterior's SD is about `scale`, plus `excess` along each of a few orthonormal `axes`."""

    scale: float
    axes: FloatArray
    excess: FloatArray

    @classmethod
    def unit(cls, dimension: int) -> Self:
        return cls(1.0, np.zeros((0, dimension)), np.zeros(0))

    @classmethod
    def of(cls, draws: FloatArray, gradients: FloatArray) -> Self:
        """From the geometric mean of the draws' covariance and the gradients' precision.

        For a normal posterior both are its covariance, and their errors of sampling cancel. nutpie
        chooses its metric in the same way.
        """
        factor = np.linalg.cholesky(_scatter(gradients))
        values, vectors = np.linalg.eigh(factor.T @ _scatter(draws) @ factor)
        axes, sds, _ = np.linalg.svd(np.linalg.solve(factor.T, vectors * values**0.25))
        scale = float(np.median(sds))
        unusual = np.abs(np.log(sds / scale)) > math.log(_LEAST_RATIO)
        return cls(scale, axes.T[unusual], sds[unusual] - scale)

    def stretch(self, rows: FloatArray) -> FloatArray:
        """Each row times the symmetric root of that covariance."""
        return self.scale * rows + (rows @ self.axes.T * self.excess) @ self.axes


def _scatter(rows: FloatArray) -> FloatArray:
    """Sums of squares and products, drawn towards the identity that the whitening aims at."""
    centred = rows - rows.mean(axis=0)
    return centred.T @ centred + _PRIOR_DRAWS * np.eye(rows.shape[1])
