"""The coefficients' log prior under fixed priors: smoothed for Newton's method, or exact.

The exact density is that of `priors.stanfunctions`, for many points at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, erfcx, log_ndtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model.priors.resolved import Correlated, Independent

# A Laplace prior's kink, rounded off this much, has the curvature of a normal of the same variance.
_ROUNDING = 2.0


@dataclass(frozen=True, eq=False)
class SmoothPrior:
    """The log prior of `theta`."""

    intercept: Independent
    slopes: Independent | Correlated

    @property
    def location(self) -> FloatArray:
        slopes = self.slopes.mean if isinstance(self.slopes, Correlated) else self.slopes.location
        return np.concatenate([self.intercept.location, slopes])

    @property
    def log_concave(self) -> bool:
        return not self.heavy_tailed()

    @cached_property
    def normal(self) -> bool:
        """Whether its curvature is the same everywhere."""
        parts = (part for part in (self.intercept, self.slopes) if isinstance(part, Independent))
        return all(part.kind in ("flat", "normal") for part in parts)

    def heavy_tailed(self) -> list[tuple[int, float, float, float]]:
        """The place in `theta`, location, df and scale of each coefficient with a t prior."""
        return [
            (start + j, *values)
            for start, part in ((0, self.intercept), (len(self.intercept.scale), self.slopes))
            if isinstance(part, Independent) and part.kind == "student_t"
            for j, values in enumerate(zip(part.location, part.df, part.scale, strict=True))
        ]

    def at(self, theta: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Smoothed, and up to a constant: the value, the gradient, and a root of the curvature,
        which is a diagonal, or else a matrix."""
        first, rest = self._parts(theta)
        value, gradient, root = _independent(self.intercept, first, _ROUNDING)
        more: FloatArray
        tail: FloatArray
        if isinstance(self.slopes, Correlated):
            u = self._inverse_cholesky @ (rest - self.slopes.mean)
            more, tail = -0.5 * u @ u, -u @ self._inverse_cholesky
            diagonal, root = root, np.zeros((len(theta), len(theta)))
            root[: len(first), : len(first)] = diagonal
            root[len(first) :, len(first) :] = self._inverse_cholesky
        else:
            more, tail, tail_root = _independent(self.slopes, rest, _ROUNDING)
            root = np.concatenate([root, tail_root])
        return float(value + more), np.concatenate([gradient, tail]), root

    def log_densities(self, theta: FloatArray) -> FloatArray:
        """The exact log density at each row, with every constant."""
        first, rest = self._parts(theta)
        total = _independent(self.intercept, first)[0] + self._log_constant
        if isinstance(self.slopes, Independent):
            return total + _independent(self.slopes, rest)[0]
        u = (rest - self.slopes.mean) @ self._inverse_cholesky.T
        return total - (u * u).sum(axis=1) / 2

    def gradients(self, theta: FloatArray) -> FloatArray:
        """Its gradient at each."""
        first, rest = self._parts(theta)
        if isinstance(self.slopes, Independent):
            tail = _independent(self.slopes, rest)[1]
        else:
            tail = (self.slopes.mean - rest) @ self._inverse_cholesky.T @ self._inverse_cholesky
        return np.hstack([_independent(self.intercept, first)[1], tail])

    def _parts(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        start = len(self.intercept.scale)
        return theta[..., :start], theta[..., start:]

    @cached_property
    def _log_constant(self) -> float:
        slopes = self.slopes
        if isinstance(slopes, Correlated):
            slopes = Independent.of("normal", len(slopes.mean), 0, slopes.cholesky.diagonal())
        return _log_constant(self.intercept) + _log_constant(slopes)

    @cached_property
    def _inverse_cholesky(self) -> FloatArray:
        assert isinstance(self.slopes, Correlated)
        return solve_triangular(self.slopes.cholesky, np.eye(len(self.slopes.mean)), lower=True)


def _log_constant(prior: Independent) -> float:
    if prior.kind == "flat":
        return 0.0
    if prior.kind == "student_t":
        mass = np.sqrt(prior.df) * np.exp(betaln(prior.df / 2, 0.5))
    else:
        root = np.sqrt(2 * np.pi)
        mass = {"normal": root, "laplace": 2, "skew_normal": root / 2}[prior.kind]
    return -float(np.log(prior.scale * mass).sum())


def _independent(
    prior: Independent, values: FloatArray, rounding: float = 1e-100
) -> tuple[FloatArray, FloatArray, FloatArray]:
    u = (values - prior.location) / prior.scale
    match prior.kind:
        case "flat":
            value = slope = curvature = np.zeros_like(u)
        case "normal":
            value, slope, curvature = -0.5 * u**2, -u, np.ones_like(u)
        case "student_t":
            # The curvature of the normal that touches the t at u: positive, unlike the t's own.
            curvature = (prior.df + 1) / (prior.df + u**2)
            value, slope = -0.5 * (prior.df + 1) * np.log1p(u**2 / prior.df), -curvature * u
        case "laplace":
            value = -np.hypot(rounding, u)
            slope, curvature = u / value, -1 / value
        case _:
            tilt = prior.shape * u
            hazard = np.sqrt(2 / np.pi) / erfcx(-tilt / np.sqrt(2))
            value, slope = -0.5 * u**2 + log_ndtr(tilt), prior.shape * hazard - u
            curvature = 1 + prior.shape**2 * np.clip(hazard * (hazard + tilt), 0, 1)
    return value.sum(axis=-1), slope / prior.scale, np.sqrt(curvature) / prior.scale
