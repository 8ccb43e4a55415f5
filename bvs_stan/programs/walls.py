"""Coordinates that slow down towards the walls of a posterior.

A row with an extreme predictor, or a level without events, leaves its coefficients free on one side
and stops them dead on the other. Steps that suit the free side would crash into that wall, so the
coordinate across it is warped, much as a positive parameter is sampled by its log.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families import Family, Reduced
from bvs_stan.programs.whitening import Whitening

# A row makes a wall if its linear predictor has such an SD, and is within so many of them of zero.
_LEAST_SD, _FURTHEST_SDS = 2.5, 3.0
# Walls are warped one by one, which needs them to stand at nearly right angles.
_MOST_COSINE, _MOST_WALLS = 0.3, 30
# The warp is a softplus of this slope and shift, which takes a normal to nearly a half-normal.
_SLOPE, _SHIFT = 1.6, 0.9
# It is matched to the posterior at these SDs. At the wall, one SD moves the row by `_CREEP`.
_MATCHED, _CREEP = np.array([-2.7, 2.5]), 0.7
# The posterior is traced at so many points, from the wall to this many SDs away from it.
_TRACED_POINTS, _TRACED_SDS = 120, 30.0


class WallRows(NamedTuple):
    """For each row: the direction in z that leads away from its wall, how far its linear predictor
    is from that wall at the mode, and its SD."""

    normals: FloatArray
    clearance: FloatArray
    sd: FloatArray


def wall_rows(family: Family, data: Reduced, at: Whitening) -> WallRows:
    """The rows that make walls, the sharpest first."""
    side, sd = family.open_side(data.y), np.sqrt(at.basis.fit_variance(data.x))
    clearance = side * (data.offset + data.x @ at.mode)
    near = (side != 0) & (data.weights > 0) & (np.abs(clearance) < _FURTHEST_SDS * sd)
    rows = np.flatnonzero(near & (sd > _LEAST_SD))
    rows = rows[np.argsort(-sd[rows])]
    normals = at.basis.along(data.x[rows]) * (side[rows] / sd[rows])[:, None]
    return WallRows(normals, clearance[rows], sd[rows])


class Unwarped(NamedTuple):
    """Points z; and for each wall the warp's slope, and the gradient of that slope's log."""

    z: FloatArray
    slopes: FloatArray
    turns: FloatArray


@dataclass(frozen=True, eq=False)
class Walls:
    """Along each of the orthonormal `axes`, t becomes `start + creep t + reach softplus(t)`."""

    axes: FloatArray
    start: FloatArray
    creep: FloatArray
    reach: FloatArray

    @classmethod
    def of(
        cls,
        family: Family,
        data: Reduced,
        at: Whitening,
        log_densities: Callable[[FloatArray], FloatArray],
    ) -> Self:
        """Those of a posterior that `at` whitens, which has at least one."""
        axes, shapes = np.zeros((0, len(at.mode))), []
        for normal, clearance, sd in zip(*wall_rows(family, data, at), strict=True):
            if np.linalg.norm(shared := axes @ normal) < _MOST_COSINE and len(axes) < _MOST_WALLS:
                axis = (normal - shared @ axes) / np.sqrt(1 - shared @ shared)
                axes = np.vstack([axes, axis])
                shapes.append(_shape(log_densities, axis, clearance, sd))
        return cls(axes, *np.transpose(shapes))

    def unwarp(self, points: FloatArray) -> Unwarped:
        t = points @ self.axes.T
        rise = expit(_SLOPE * t + _SHIFT)
        across = self.start + self.creep * t + self.reach * _softplus(t)
        slopes = self.creep + self.reach * rise
        turns = _SLOPE * self.reach * rise * (1 - rise) / slopes
        return Unwarped(points + (across - t) @ self.axes, slopes, turns)

    def gradients(self, at: Unwarped, in_z: FloatArray) -> FloatArray:
        """Those of the warped log density, Jacobian included, from those in z."""
        return in_z + ((at.slopes - 1) * (in_z @ self.axes.T) + at.turns) @ self.axes


def _softplus(t: FloatArray) -> FloatArray:
    return np.logaddexp(0, _SLOPE * t + _SHIFT) / _SLOPE


def _shape(
    log_densities: Callable[[FloatArray], FloatArray], axis: FloatArray, clearance: float, sd: float
) -> tuple[float, float, float]:
    """A wall's start, creep and reach, from the posterior along its axis through the mode."""
    moves = np.sinh(np.linspace(-3, np.arcsinh(_TRACED_SDS * sd), _TRACED_POINTS))
    grid = (moves - clearance) / sd
    heights = log_densities(np.outer(grid, axis))
    mass = np.exp(heights - heights.max()) * np.gradient(grid)
    ends = np.interp(ndtr(_MATCHED), (mass.cumsum() - mass / 2) / mass.sum(), grid)
    creep = _CREEP / sd
    rest, soft = ends - creep * _MATCHED, _softplus(_MATCHED)
    reach = max((rest[1] - rest[0]) / (soft[1] - soft[0]), 0)
    return rest[0] - reach * soft[0], creep, reach
