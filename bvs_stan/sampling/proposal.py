"""What the independence sampler proposes from: a multivariate t, shaped to fit the posterior."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bvs_stan.arrays import FloatArray
from bvs_stan.programs.target import Target

# The skew levels off this many SDs out. The largest leaves the short tail a fifth of its length.
_SKEW_SDS, _MOST_SKEW = 4.0, 0.1
_ROUNDS_OF_FITTING = 2
# Where a long-tailed coordinate's density is looked up, and how many SDs out that is trusted.
_GRID, _FURTHEST_KNOT = np.sinh(np.linspace(-3.5, 5.5, 73)), 6.0


class Weighed(NamedTuple):
    """Points, the target's log density at each, and its log ratio to the proposal's."""

    points: FloatArray
    log_density: FloatArray
    log_weight: FloatArray


class _Bend(NamedTuple):
    """A map of the last coordinate, straight between its `plain` and `bent` knots.

    On each piece between two knots, the other coordinates have their own `shift` and `scale`.
    """

    plain: FloatArray
    bent: FloatArray
    shift: FloatArray
    scale: FloatArray

    def apply(self, points: FloatArray) -> FloatArray:
        """Move the points, and give the log Jacobian at each."""
        piece = np.searchsorted(self.plain[1:-1], points[:, -1])
        slope = np.diff(self.bent) / np.diff(self.plain)
        points[:, -1] = self.bent[piece] + slope[piece] * (points[:, -1] - self.plain[piece])
        points[:, :-1] = self.shift[piece] + self.scale[piece] * points[:, :-1]
        return (np.log(slope) + np.log(self.scale).sum(axis=1))[piece]


@dataclass(frozen=True, eq=False)
class Proposal:
    """A multivariate t. Its tails outlast a log-concave posterior's, so the weights are bounded.

    Each coordinate u gains about its `skew` times u squared, but less far out, to stay in order.
    """

    mean: FloatArray
    root: FloatArray
    df: float
    skew: FloatArray | None = None
    bend: _Bend | None = None

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Points in the proposal's own standard coordinates."""
        normal = rng.standard_normal((count, len(self.mean)))
        return normal / np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)

    def log_density(self, u: FloatArray) -> FloatArray:
        """At such points, but for a constant that does not depend on `df`."""
        df, half = self.df, u.shape[1] / 2
        height = math.lgamma(df / 2 + half) - math.lgamma(df / 2) - half * math.log(df)
        return height - (df / 2 + half) * np.log1p(np.vecdot(u, u) / df)

    def weigh(self, target: Target, u: FloatArray) -> Weighed:
        log_proposal = self.log_density(u)
        if self.skew is not None:
            gain, length = 2 * _SKEW_SDS * self.skew, np.sqrt(_SKEW_SDS**2 + u * u)
            log_proposal -= np.log1p(gain * u / length).sum(axis=1)
            u = u + gain * (length - math.hypot(_SKEW_SDS, 1))
        points = u.copy() if target.standard_normal else self.mean + u @ self.root.T
        if self.bend is not None:
            log_proposal -= self.bend.apply(points)
        log_density = target.log_densities(points)
        return Weighed(points, log_density, log_density - log_proposal)


def fit_proposal(target: Target, rng: np.random.Generator) -> Proposal | None:
    """The normal whose gradient best matches the target's, or None if no normal does.

    Unlike the curvature at the mode, this sees the posterior's skew. Points come in opposite
    pairs, which keeps the skew out of the estimate of the curvature.
    """
    dimension = target.starts(rng, 1).shape[1]
    # More degrees of freedom in more dimensions keep the cost of the heavy tails constant.
    proposal = Proposal(np.zeros(dimension), np.eye(dimension), df=15 + 4 * dimension)
    if target.long_tailed:
        proposal = replace(proposal, bend=_bend(target, dimension))
    if target.standard_normal:
        return proposal
    # A bent coordinate is held at its mode, and takes no part.
    fitted = dimension - target.long_tailed
    for _ in range(_ROUNDS_OF_FITTING):
        u = rng.standard_normal((16 + 2 * fitted, fitted))
        u = np.linalg.qr(u)[0] * math.sqrt(len(u))
        u, root = np.vstack([u, -u]), proposal.root[:, :fitted]
        slope = target.leading_gradients(proposal.mean + u @ root.T, fitted) @ root[:fitted]
        curvature = -(slope.T @ u + u.T @ slope) / (2 * len(u))
        if not np.isfinite(curvature).all() or (np.linalg.eigvalsh(curvature) < 1e-3).any():
            return None
        correction = np.linalg.inv(np.linalg.cholesky(curvature)).T
        root = root @ correction
        mean = proposal.mean + root @ (slope.mean(axis=0) @ correction)
        proposal = replace(proposal, mean=mean, root=np.hstack([root, proposal.root[:, fitted:]]))
        if np.abs(curvature - np.eye(fitted)).max() < 0.05:
            break
    # Outliers can give a posterior a thin spur, which a closer fit to the bulk would only hide.
    return _skewed(proposal, u, slope) if target.model.family.log_concave else proposal


def _skewed(proposal: Proposal, u: FloatArray, slope: FloatArray) -> Proposal:
    """With the skew that the slopes at opposite points share, along its own principal axes."""
    half, fitted = len(u) // 2, u.shape[1]
    root, skew = proposal.root.copy(), np.zeros_like(proposal.mean)
    shared = (slope[:half] + slope[half:]) / 2 - slope.mean(axis=0)
    axes = np.linalg.eigh(shared.T @ shared)[1]
    squares = (u[:half] @ axes) ** 2 - 1
    root[:, :fitted] = root[:, :fitted] @ axes
    skew[:fitted] = (shared @ axes * squares).sum(axis=0) / (3 * (squares**2).sum(axis=0))
    return replace(proposal, root=root, skew=skew.clip(-_MOST_SKEW, _MOST_SKEW))


def _bend(target: Target, dimension: int) -> _Bend | None:
    """From a standard normal's quantiles to the last coordinate's, by Laplace's approximation.

    Counts that are simply Poisson give the dispersion a wall on one side and a long tail on the
    other, which no t matches. And the more dispersed the counts, the less they say of the rest.
    """
    middles = (_GRID[1:] + _GRID[:-1]) / 2
    shape = len(middles), dimension - 1
    shift, scale = target.given_last(middles) or (np.zeros(shape), np.ones(shape))
    log_mass = target.log_densities(np.column_stack([shift, middles])) + np.log(scale).sum(axis=1)
    log_mass[~np.isfinite(log_mass)] = -np.inf
    mass = np.exp(log_mass - log_mass.max()) * np.diff(_GRID)
    plain = ndtri(np.cumsum(mass)[:-1] / mass.sum())
    kept = np.flatnonzero(np.abs(plain) < _FURTHEST_KNOT)
    if len(kept) < 2 or not (np.diff(plain[kept]) > 0).all():
        return None
    return _Bend(plain[kept], _GRID[1 + kept], shift[kept[1:]], scale[kept[1:]])
