"""Rows whose linear predictor hardly varies between draws, as is so for most rows of large data.

Over so narrow a range a smooth function is all but a parabola, and its mean over the draws follows
from their mean and covariance. So three points in each direction can stand in for all the draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, blocks
from bvs_stan.model.blocks import Blocks, Predictors
from bvs_stan.model.families.auxiliary import Auxiliary
from bvs_stan.posterior.posterior import Fitted

# Fewer rows take every draw in a fraction of a second.
FEWEST_ROWS = 10_000
# How far from its mean any draw may take a linear predictor, in sigmas if there is a sigma. That is
# an SD of about 0.1.
REACH = 0.75
# With more coefficients than this share of the draws, finding the narrow rows saves nothing.
_WIDEST = 0.1
# Points at the mean and this many SDs to each side can match a normal's first five moments.
NODE = np.sqrt(3)
_HULL_ROUNDS = 4


class NarrowRows(NamedTuple):
    """Their places among those asked about. Their linear predictor is `mean + loadings @ z`.

    No draw takes it further from the mean than `reach`.
    """

    places: IntArray
    mean: FloatArray
    loadings: FloatArray
    reach: FloatArray

    @property
    def sd(self) -> FloatArray:
        return _lengths(self.loadings)


def is_large(fit: Fitted) -> bool:
    """Whether it has the rows for intervals that are not exactly those of its draws."""
    return fit.model.observations.n >= FEWEST_ROWS


@dataclass(frozen=True, eq=False)
class StandardDraws:
    """The draws of some auxiliaries and then of the coefficients, as `mean + z @ root`.

    `z` has uncorrelated columns of variance 1. As `root` is upper triangular, the auxiliaries
    depend on its first columns alone. Each is held as its log, or as its reciprocal if the
    likelihood levels off as it grows, for it is then straight in that.
    """

    auxiliaries: tuple[Auxiliary, ...]
    mean: FloatArray
    root: FloatArray
    z: FloatArray
    unit: float

    @classmethod
    def of(cls, fit: Fitted, rows: int, auxiliaries: tuple[Auxiliary, ...] = ()) -> Self | None:
        """For work on so many rows, or None if it should take every draw."""
        posterior, family, pooled = fit.posterior, fit.model.family, fit.posterior.pooled
        wide = posterior.theta.shape[2] > _WIDEST * posterior.size
        if rows < FEWEST_ROWS or wide or fit.model.observations.groups:
            return None
        # In the first place, a reciprocal has a column to itself, which the grid keeps in range.
        auxiliaries = tuple(sorted(auxiliaries, key=lambda one: not one.levels_off))
        own = [
            (np.reciprocal if one.levels_off else np.log)(pooled[one.name]) for one in auxiliaries
        ]
        draws = np.column_stack([*own, pooled["theta"]])
        # A selection may have left a column out of every draw.
        mean, varies = draws.mean(axis=0), np.ptp(draws, axis=0) > 0
        if not (varies.any() and varies[: len(own)].all()):
            return None
        orthonormal, upper = np.linalg.qr((draws - mean)[:, varies] / np.sqrt(len(draws)))
        z, root = orthonormal * np.sqrt(len(draws)), np.zeros((len(upper), len(mean)))
        root[:, varies] = upper
        unit = pooled[family.auxiliaries[0].name].min() if family.has_sigma else 1.0
        return cls(auxiliaries, mean, root, z, unit)

    def narrow(self, cases: Predictors, rows: IntArray) -> Iterator[NarrowRows]:
        """Those of these rows that are narrow, a block at a time. An incomplete one is not."""
        theta = np.vstack([self.mean, self.root])[:, len(self.auxiliaries) :]
        for part in blocks(len(rows), max(len(theta), len(self.grid[0]))):
            products = cases.x[rows[part]] @ theta.T
            mean, loadings = products[:, 0] + cases.offset[rows[part]], products[:, 1:]
            reach = _lengths(loadings @ self._hull)
            kept = np.flatnonzero((reach < REACH * self.unit) & (reach > 0) & np.isfinite(mean))
            yield NarrowRows(part.start + kept, mean[kept], loadings[kept], reach[kept])

    @cached_property
    def _hull(self) -> FloatArray:
        """The root of a small ellipsoid that holds every row of `z` (Titterington 1976).

        A sphere would be far too large, as a rare model's draws are many SDs out in one direction.
        """
        weights = np.ones(len(self.z))
        for _ in range(_HULL_ROUNDS):
            root = np.linalg.cholesky(self.z.T * weights @ self.z / weights.sum())
            distances = _lengths(self.z @ np.linalg.inv(root).T)
            weights *= distances**2
        return root * distances.max()

    @cached_property
    def grid(self) -> tuple[FloatArray, FloatArray]:
        """Points as rows, with chances that give each coordinate mean 0 and variance 1.

        The coordinates are the auxiliaries' columns of `z`, and then the one direction among the
        others that moves a row's linear predictor.
        """
        own = self.z[:, : len(self.auxiliaries)].T
        axes = [np.clip([0.9 * one.min(), 0, 0.9 * one.max()], -NODE, NODE) for one in own]
        axes.append(np.array([-NODE, 0, NODE]))
        chances = [np.linalg.solve(np.vander(axis).T, [1, 0, 1]) for axis in axes]
        return np.array([*product(*axes)]), np.prod([*product(*chances)], axis=1)

    def on_grid(self, mean: FloatArray, loadings: FloatArray) -> tuple[FloatArray, Blocks]:
        """The linear predictor as rows by the grid's points, and the auxiliaries at those."""
        points, count = self.grid[0], len(self.auxiliaries)
        own = _lengths(loadings[:, count:])
        eta = mean[:, None] + np.column_stack([loadings[:, :count], own]) @ points.T
        held = self.mean[:count] + points[:, :count] @ self.root[:count, :count]
        return eta, {
            one.name: (np.reciprocal if one.levels_off else np.exp)(values)
            for one, values in zip(self.auxiliaries, held.T, strict=True)
        }


def _lengths(rows: FloatArray) -> FloatArray:
    """Several times quicker than `np.linalg.norm` on short rows."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
