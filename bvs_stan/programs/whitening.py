"""The change of variables under which a posterior is close to a standard normal.

Stan makes the change, in glm_whitening.stanfunctions. Here it is worked out, and undone.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from bvs_stan.arrays import FloatArray, tall_blocks, triangular_factor, weighted_factor

# Columns are collinear if those before one leave less than this share of its curvature.
_LEAST_OWN_SHARE = 1e-4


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
        factor = _curvature_factor(x, weight, prior_root)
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


@np.errstate(over="ignore", invalid="ignore")
def _curvature_factor(x: FloatArray, weight: FloatArray, prior_root: FloatArray) -> FloatArray:
    """Cholesky's takes a third of the time of QR, but loses twice the digits to collinearity."""
    parts = (np.sqrt(weight[rows, None]) * x[rows] for rows in tall_blocks(*x.shape))
    curvature = sum((part.T @ part for part in parts), prior_root.T @ prior_root)
    with suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(curvature).T
        if (factor.diagonal() ** 2 > _LEAST_OWN_SHARE * curvature.diagonal()).all():
            return factor
    return triangular_factor([weighted_factor(x, weight), prior_root])


class AuxiliaryWhitening(NamedTuple):
    """The auxiliaries' logs are `mode + root @ z`, in every program. `root` is lower triangular."""

    mode: FloatArray
    root: FloatArray

    def stan_data(self) -> dict[str, Any]:
        return {"aux_mode": self.mode, "aux_root": self.root}

    def whiten(self, logs: FloatArray) -> FloatArray:
        """The z of each row of `logs`."""
        return np.asarray(np.linalg.solve(self.root, (logs - self.mode).T).T, float)


@dataclass(frozen=True, eq=False)
class Whitening:
    """`pull` is the log likelihood's gradient at `mode`, along the basis."""

    mode: FloatArray
    basis: Basis
    pull: FloatArray
    auxiliaries: AuxiliaryWhitening
    has_sigma: bool

    @property
    def noise(self) -> float:
        """Sigma at the mode, or 1 in a family without it."""
        return float(np.exp(self.auxiliaries.mode[0])) if self.has_sigma else 1.0

    def stan_data(self) -> dict[str, Any]:
        return {
            **self.auxiliaries.stan_data(),
            "R": self.basis.vectors.shape[1],
            "mode": self.mode,
            "basis": self.basis.vectors,
            "log_determinant_whitening": self.basis.log_determinant,
            "unit": self.basis.unit,
            "shrink": self.basis.shrink,
            "data_share": self.basis.data_share,
            "pull": self.pull,
        }

    def whiten(self, theta: FloatArray, logs: FloatArray) -> FloatArray:
        """The z that Stan turns into each row of `theta`, and of the auxiliaries' logs."""
        basis = self.basis
        scaled = (theta - self.mode) / basis.unit
        if basis.dense:
            moved = np.linalg.solve(basis.vectors, scaled.T).T
        else:
            moved = scaled @ basis.vectors / basis.shrink
        mean, sd = self.given_sigma(logs)
        along = (moved - mean) / sd
        z = along if basis.dense else scaled + (along - basis.shrink * moved) @ basis.vectors.T
        return np.hstack([z, self.auxiliaries.whiten(logs)])

    def unwhiten(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The inverse, for a dense basis: as Stan has it, but for many rows at once."""
        moves, logs = self.moves(z)
        return self.coefficients(moves), logs

    def moves(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How far from the mode each row of z lies along the basis, and its auxiliaries' logs."""
        along, rest = z[:, : len(self.mode)], z[:, len(self.mode) :]
        logs = self.auxiliaries.mode + rest @ self.auxiliaries.root.T
        mean, sd = self.given_sigma(logs)
        return mean + sd * along, logs

    def coefficients(self, moves: FloatArray) -> FloatArray:
        return self.mode + moves @ self.basis.vectors.T

    def log_jacobian(self, logs: FloatArray) -> FloatArray | float:
        """That of `unwhiten`, at each row of the auxiliaries' logs."""
        fixed = self.basis.log_determinant + np.log(self.auxiliaries.root.diagonal()).sum()
        return fixed + (np.log(self.given_sigma(logs)[1]).sum(axis=1) if self.has_sigma else 0)

    def position_of(self, other: Self) -> FloatArray:
        """Where another mode lies in these coordinates."""
        return self.whiten(other.mode[None], other.auxiliaries.mode[None])[0]

    def distance_to(self, other: Self) -> float:
        """How many SDs away it is."""
        return float(np.linalg.norm(self.position_of(other)))

    def given_sigma(self, logs: FloatArray) -> tuple[FloatArray | float, FloatArray | float]:
        """The coefficients' mean and SD along the basis, at each row's sigma."""
        if not self.has_sigma:
            return 0.0, 1.0
        gain = (self.noise / np.exp(logs[:, :1])) ** 2
        variance = 1 / ((1 - self.basis.data_share) + gain * self.basis.data_share)
        return (gain - 1) * self.pull * variance, np.sqrt(variance)
