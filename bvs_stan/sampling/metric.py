"""What HMC learns of the posterior's shape, beyond what the whitening has foreseen."""

import math
from typing import NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray

_PRIOR_DRAWS = 10
# With as many dimensions as draws, noise alone moves the log of an SD by up to about this much.
_NOISE = 0.3


class Metric(NamedTuple):
    """The posterior's SD is about `scale`, plus `excess` along some orthonormal `axes`."""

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
        chooses its metric in the same way. Only the axes that stand out from the noise are kept.
        """
        factor = np.linalg.cholesky(_scatter(gradients))
        values, vectors = np.linalg.eigh(factor.T @ _scatter(draws) @ factor)
        root = np.linalg.solve(factor.T, vectors * values**0.25)
        variances, axes = np.linalg.eigh(root @ root.T)
        sds = np.sqrt(variances)
        scale = float(np.median(sds))
        unusual = np.abs(np.log(sds / scale)) > _NOISE * math.sqrt(len(sds) / len(draws))
        return cls(scale, axes.T[unusual], sds[unusual] - scale)

    def stretch(self, rows: FloatArray) -> FloatArray:
        """Each row times the symmetric root of that covariance."""
        return self.scale * rows + (rows @ self.axes.T * self.excess) @ self.axes


def _scatter(rows: FloatArray) -> FloatArray:
    """Sums of squares and products, drawn towards the identity that the whitening aims at."""
    centred = rows - rows.mean(axis=0)
    return centred.T @ centred + _PRIOR_DRAWS * np.eye(rows.shape[1])
