"""A log posterior's curvature in the coefficients: Newton's step, and the basis that undoes it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bvs_stan.arrays import (
    FloatArray,
    sound_cholesky,
    tall_blocks,
    triangular_factor,
    weighted_factor,
)
from bvs_stan.programs.whitening import Basis


@dataclass(frozen=True, eq=False)
class Curvature:
    """X' diag(weight) X + A'A, where A is `prior_root`, or has it as its diagonal."""

    x: FloatArray
    weight: FloatArray
    prior_root: FloatArray

    def newton_step(self, gradient: FloatArray) -> FloatArray:
        """Its inverse times the gradient."""
        if not self._wide:
            return cho_solve((self._factor, False), gradient, check_finite=False)
        basis = self.basis
        scaled = basis.unit * gradient
        return basis.unit * (scaled - basis.vectors @ (basis.data_share * (scaled @ basis.vectors)))

    @cached_property
    def basis(self) -> Basis:
        if self._wide:
            return self._low_rank_basis()
        ones = np.ones(self.x.shape[1])
        inverse = solve_triangular(self._factor, np.diag(ones), check_finite=False)
        from_prior = self._prior_matrix @ inverse
        prior_share, rotation = np.linalg.eigh(from_prior.T @ from_prior)
        log_determinant = -float(np.log(np.abs(self._factor.diagonal())).sum())
        data_share = np.clip(1 - prior_share, 0, 1)
        return Basis(inverse @ rotation, ones, ones, data_share, log_determinant)

    def _low_rank_basis(self) -> Basis:
        data_root, prior_root = np.sqrt(self.weight)[:, None] * self.x, self.prior_root
        # Only an intercept can be flat here. A weak stand-in for its prior costs no exactness.
        unit = 1 / np.where(prior_root > 0, prior_root, 0.01 * np.linalg.norm(data_root[:, 0]))
        vectors, strength, _ = np.linalg.svd((data_root * unit).T, full_matrices=False)
        shrink = 1 / np.hypot(1, strength)
        log_determinant = float(np.log(unit).sum() + np.log(shrink).sum())
        return Basis(
            vectors, unit, shrink, np.minimum((strength * shrink) ** 2, 1), log_determinant
        )

    @property
    def _wide(self) -> bool:
        (rows, width), root = self.x.shape, self.prior_root
        return bool(0 < rows < width / 4 and root.ndim == 1 and root[1:].all())

    @property
    def _prior_matrix(self) -> FloatArray:
        return np.diag(self.prior_root) if self.prior_root.ndim == 1 else self.prior_root

    @cached_property
    def _factor(self) -> FloatArray:
        x, weight, prior_root = self.x, self.weight, self._prior_matrix
        parts = (np.sqrt(weight[rows, None]) * x[rows] for rows in tall_blocks(*x.shape))
        if (factor := sound_cholesky(chain([prior_root], parts))) is not None:
            return factor
        return triangular_factor([weighted_factor(x, weight), prior_root])
