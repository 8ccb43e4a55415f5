"""What the independence sampler proposes from: a multivariate t, shaped to fit the posterior."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bvs_stan.arrays import FloatArray, log_sum_exp
from bvs_stan.programs.target import Target

# The skew levels off this many SDs out. The largest leaves the short tail a fifth of its length.
_SKEW_SDS, _MOST_SKEW = 4.0, 0.1
_ROUNDS_OF_FITTING = 2
# The intercept's arch is fitted if it moves the usual point by this many SDs.
_LEAST_ARCH = 0.1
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


class Arch(NamedTuple):
    """A shift along `axis` that is quadratic in the coordinates across it, and so keeps volumes."""

    axis: FloatArray
    curve: FloatArray

    def height(self, u: FloatArray) -> FloatArray:
        return (np.vecdot(u @ self.curve, u) - self.curve.trace()) / 2

    def slopes(self, u: FloatArray) -> FloatArray:
        """What it adds to a standard normal's gradient, to first order."""
        return np.outer(self.height(u), self.axis) + (u @ self.axis)[:, None] * (u @ self.curve)

    def turned(self, axes: FloatArray) -> "Arch":
        return Arch(self.axis @ axes, axes.T @ self.curve @ axes)


class Outposts(NamedTuple):
    """Copies of the t that are moved to `centres` in long tails, and their shares of the draws."""

    centres: FloatArray
    shares: FloatArray


@dataclass(frozen=True, eq=False)
class Proposal:
    """A multivariate t. Its tails outlast a log-concave posterior's, so the weights are bounded.

    Each coordinate u gains about its `skew` times u squared, but less far out, to stay in order.
    """

    mean: FloatArray
    root: FloatArray
    df: float
    skew: FloatArray | None = None
    arch: Arch | None = None
    bend: _Bend | None = None
    outposts: Outposts | None = None

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Points in the proposal's own standard coordinates."""
        normal = rng.standard_normal((count, len(self.mean)))
        u = normal / np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)
        if self.outposts is None:
            return u
        centres, shares = self._components(self.outposts)
        return u + rng.choice(centres, count, p=shares)

    def log_density(self, u: FloatArray) -> FloatArray:
        """At such points, but for a constant that depends on their dimension alone."""
        df, half, squares = self.df, u.shape[-1] / 2, np.vecdot(u, u)
        height = math.lgamma(df / 2 + half) - math.lgamma(df / 2) - half * math.log(df)
        if self.outposts is None:
            return height - (df / 2 + half) * np.log1p(squares / df)
        centres, shares = self._components(self.outposts)
        squares = squares[..., None] - 2 * u @ centres.T + np.vecdot(centres, centres)
        each = np.log(shares) - (df / 2 + half) * np.log1p(squares / df)
        return height + log_sum_exp(np.moveaxis(each, -1, 0))

    def weigh(self, target: Target, u: FloatArray) -> Weighed:
        log_proposal = self.log_density(u)
        if self.skew is not None:
            gain, length = 2 * _SKEW_SDS * self.skew, np.sqrt(_SKEW_SDS**2 + u * u)
            log_proposal -= np.log1p(gain * u / length).sum(axis=1)
            u = u + gain * (length - math.hypot(_SKEW_SDS, 1))
        if self.arch is not None:
            u = u + np.outer(self.arch.height(u), self.arch.axis)
        points = u.copy() if target.standard_normal else self.mean + u @ self.root.T
        if self.bend is not None:
            log_proposal -= self.bend.apply(points)
        log_density = target.log_densities(points)
        return Weighed(points, log_density, log_density - log_proposal)

    def _components(self, outposts: Outposts) -> tuple[FloatArray, FloatArray]:
        centres = np.vstack([np.zeros_like(self.mean), outposts.centres])
        return centres, np.append(1 - outposts.shares.sum(), outposts.shares)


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
    if not target.model.family.log_concave:
        return proposal
    # What the slopes at opposite points share is the posterior's lack of symmetry.
    half, bent = len(u) // 2, [(0, 0), (0, dimension - fitted)]
    shared = (slope[:half] + slope[half:]) / 2 - slope.mean(axis=0)
    u, shared = np.pad(u[:half], bent), np.pad(shared, bent)
    if (arch := _arch(target, proposal, u, shared, fitted)) is not None:
        proposal, shared = replace(proposal, arch=arch), shared - arch.slopes(u)
    return _skewed(proposal, u, shared, fitted)


def _arch(
    target: Target, proposal: Proposal, u: FloatArray, shared: FloatArray, fitted: int
) -> Arch | None:
    """How the intercept follows the other coordinates, from how it changes their curvature.

    Larger slopes, of either sign, predict more rare events, so the intercept must fall to match.
    """
    if (intercept := target.intercept_axis) is None:
        return None
    axis = np.linalg.solve(proposal.root, np.pad(intercept, (0, u.shape[1] - len(intercept))))
    axis /= np.linalg.norm(axis)
    if (shared @ axis).std() < _LEAST_ARCH:
        return None
    up, down = (
        target.leading_gradients(proposal.mean + (u + side) @ proposal.root.T, fitted)
        for side in (axis, -axis)
    )
    change = (up - down) @ proposal.root[:fitted] / 2
    across = np.eye(len(axis)) - np.outer(axis, axis)
    curve = across @ (u.T @ change + change.T @ u) @ across / (2 * len(u))
    return Arch(axis, curve) if np.isfinite(curve).all() else None


def _skewed(proposal: Proposal, u: FloatArray, shared: FloatArray, fitted: int) -> Proposal:
    """With the skew that explains the `shared` slopes, along their own principal axes."""
    axes, skew = np.eye(u.shape[1]), np.zeros(u.shape[1])
    axes[:fitted, :fitted] = np.linalg.eigh(shared[:, :fitted].T @ shared[:, :fitted])[1]
    squares = (u @ axes[:, :fitted]) ** 2 - 1
    along = shared @ axes[:, :fitted]
    skew[:fitted] = (along * squares).sum(axis=0) / (3 * (squares**2).sum(axis=0))
    arch = proposal.arch and proposal.arch.turned(axes)
    skew = skew.clip(-_MOST_SKEW, _MOST_SKEW)
    return replace(proposal, root=proposal.root @ axes, skew=skew, arch=arch)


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
