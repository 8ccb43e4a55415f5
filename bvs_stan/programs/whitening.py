"""The change of variables under which a posterior is close to a standard normal.

Stan makes the change, in glm.stan. This module works out its pieces, and undoes it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bvs_stan.arrays import FloatArray, triangular_factor, weighted_factor


@dataclass(frozen=True, eq=False)
class Basis:
    """A matrix L for which L L' is the inverse of the posterior's curvature.

    Usually `vectors` is L. For wide data, which informs few directions, L is instead the prior's
    SDs `unit`, times a matrix that scales each of the orthonormal `vectors` by `shrink`.
    `data_share` is the part of each direction's curvature that comes from the data.
    """

    vectors: FloatArray
    unit: FloatArray
    shrink: FloatArray
    data_share: FloatArray
    log_determinant: float

    @classmethod
    def of(cls, x: FloatArray, weight: FloatArray, prior_root: FloatArray) -> Self:
        """For the curvature X' diag(weight) X + A'A. A is `prior_root`, or has it as diagonal."""
        rows, width = x.shape
        wide = 0 < rows < width / 4 and prior_root.ndim == 1 and prior_root[1:].all()
        if wide:
            return cls._low_rank(np.sqrt(weight)[:, None] * x, prior_root)
        if prior_root.ndim == 1:
            prior_root = np.diag(prior_root)
        factor = triangular_factor([weighted_factor(x, weight), prior_root])
        inverse = solve_triangular(factor, np.eye(width), check_finite=False)
        from_prior = prior_root @ inverse
        prior_share, rotation = np.linalg.eigh(from_prior.T @ from_prior)
        log_determinant = -float(np.log(np.abs(np.diag(factor))).sum())
        ones = np.ones(width)
        return cls(inverse @ rotation, ones, ones, np.clip(1 - prior_share, 0, 1), log_determinant)

    @classmethod
    def _low_rank(cls, data_root: FloatArray, prior_root: FloatArray) -> Self:
        # Only an intercept can be flat here. A weak stand-in for its prior costs no exactness.
        unit = 1 / np.where(prior_root > 0, prior_root, 0.01 * np.linalg.norm(data_root[:, 0]))
        vectors, strength, _ = np.linalg.svd((data_root * unit).T, full_matrices=False)
        shrink = 1 / np.hypot(1, strength)
        log_determinant = float(np.log(unit).sum() + np.log(shrink).sum())
        return cls(vectors, unit, shrink, np.minimum((strength * shrink) ** 2, 1), log_determinant)

    @property
    def dense(self) -> bool:
        return self.vectors.shape[0] == self.vectors.shape[1]

    def along(self, gradient: FloatArray) -> FloatArray:
        """A gradient's components along the whitened directions."""
        return self.shrink * ((self.unit * gradient) @ self.vectors)

    def newton_step(self, gradient: FloatArray) -> FloatArray:
        """The inverse curvature times the gradient."""
        if self.dense:
            return self.vectors @ self.along(gradient)
        scaled = self.unit * gradient
        return self.unit * (scaled - self.vectors @ (self.data_share * (scaled @ self.vectors)))


@dataclass(frozen=True, eq=False)
class Whitening:
    """`pull` is the log likelihood's gradient at `mode`, along the basis."""

    mode: FloatArray
    basis: Basis
    pull: FloatArray
    sigma_mode: float = 1.0
    log_sigma_sd: float = 1.0

    def stan_data(self) -> dict[str, Any]:
        return {
            "R": self.basis.vectors.shape[1],
            "mode": self.mode,
            "basis": self.basis.vectors,
            "unit": self.basis.unit,
            "shrink": self.basis.shrink,
            "data_share": self.basis.data_share,
            "pull": self.pull,
            "sigma_mode": self.sigma_mode,
            "log_sigma_sd": self.log_sigma_sd,
            "log_determinant_whitening": self.basis.log_determinant,
        }

    def given_sigma(self, sigma: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean and precision along each direction of the basis, one row for each sigma."""
        gain = (self.sigma_mode / sigma[:, None]) ** 2
        precision = (1 - self.basis.data_share) + gain * self.basis.data_share
        return (gain - 1) * self.pull / precision, precision

    def whiten(self, theta: FloatArray, sigma: FloatArray | None) -> FloatArray:
        """The z that Stan turns into each row of `theta`, with its sigma."""
        basis = self.basis
        scaled = (theta - self.mode) / basis.unit
        if basis.dense:
            moved = np.linalg.solve(basis.vectors, scaled.T).T
        else:
            moved = scaled @ basis.vectors / basis.shrink
        along = moved
        if sigma is not None:
            mean, precision = self.given_sigma(sigma)
            along = (moved - mean) * np.sqrt(precision)
        z = along if basis.dense else scaled + (along - basis.shrink * moved) @ basis.vectors.T
        if sigma is None:
            return np.asarray(z, float)
        return np.column_stack([z, np.log(sigma / self.sigma_mode) / self.log_sigma_sd])
