"""The change of variables under which a posterior is close to a standard normal.

Stan makes the change, in glm_whitening.stanfunctions. Here it is worked out, and undone.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray, tall_blocks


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

    @property
    def dense(self) -> bool:
        return self.vectors.shape[0] == self.vectors.shape[1]

    def along(self, gradient: FloatArray) -> FloatArray:
        """A gradient's components along the whitened directions."""
        return self.shrink * ((self.unit * gradient) @ self.vectors)

    def fit_variance(self, x: FloatArray) -> FloatArray:
        """About the posterior variance of each row's linear predictor."""
        return np.concatenate(
            [np.square(self.along(x[rows])).sum(axis=1) for rows in tall_blocks(*x.shape)]
        )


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
