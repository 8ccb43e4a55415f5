"""The coefficients' log prior, up to a constant, made smooth enough for Newton's method.

It serves to find modes and whiten. Stan samples the exact densities of `priors.stanfunctions`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.special import erfcx, log_ndtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model.priors.resolved import Correlated, Independent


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

    def heavy_tailed(self) -> list[tuple[int, float, float, float]]:
        """The place in `theta`, location, df and scale of each coefficient with a t prior."""
        return [
            (start + j, *values)
            for start, part in ((0, self.intercept), (len(self.intercept.scale), self.slopes))
            if isinstance(part, Independent) and part.kind == "student_t"
            for j, values in enumerate(zip(part.location, part.df, part.scale, strict=True))
        ]

    def at(self, theta: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """The value, the gradient, and a root of the curvature: a diagonal, or else a matrix."""
        first, rest = np.split(theta, [len(self.intercept.scale)])
        value, gradient, root = _independent(self.intercept, first)
        if isinstance(self.slopes, Correlated):
            u = self._inverse_cholesky @ (rest - self.slopes.mean)
            more, tail = -0.5 * float(u @ u), -u @ self._inverse_cholesky
            root = block_diag(np.diag(root), self._inverse_cholesky)
        else:
            more, tail, tail_root = _independent(self.slopes, rest)
            root = np.concatenate([root, tail_root])
        return value + more, np.concatenate([gradient, tail]), root

    @cached_property
    def _inverse_cholesky(self) -> FloatArray:
        assert isinstance(self.slopes, Correlated)
        return solve_triangular(self.slopes.cholesky, np.eye(len(self.slopes.mean)), lower=True)


def _independent(prior: Independent, values: FloatArray) -> tuple[float, FloatArray, FloatArray]:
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
            # The kink is rounded off, to give the curvature of a normal of the same variance.
            value = -np.hypot(2, u)
            slope, curvature = u / value, -1 / value
        case _:
            tilt = prior.shape * u
            hazard = np.sqrt(2 / np.pi) / erfcx(-tilt / np.sqrt(2))
            value, slope = -0.5 * u**2 + log_ndtr(tilt), prior.shape * hazard - u
            curvature = 1 + prior.shape**2 * np.clip(hazard * (hazard + tilt), 0, 1)
    return float(value.sum()), slope / prior.scale, np.sqrt(curvature) / prior.scale
