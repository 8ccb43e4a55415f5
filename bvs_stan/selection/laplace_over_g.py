"""Carrying a model's normal approximation, made at a slab of width 1, to every other width.

The likelihood's quadratic stays, and only the prior's changes. Along axes that make both diagonal
that needs no more fitting.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.slab_width import Width, pick


@dataclass(frozen=True)
class AtOtherWidths:
    """Some models' approximations, in coordinates in which each is standard normal at width 1.

    `axes` turn those into the coordinates of `Normals.root`, and `mode` is measured from zero
    coefficients. `precision` is by model, width and axis.
    """

    width: Width
    axes: FloatArray
    mode: FloatArray
    precision: FloatArray

    @classmethod
    def of(cls, width: Width, normals: Normals, models: slice) -> Self:
        size = normals.batch.columns.shape[1]
        root, mode = normals.root[models, :size, :size], normals.mode[models, :size, None]
        # The prior's share of the posterior's precision, which is none for a flat intercept.
        shares, axes = np.linalg.eigh(root.mT @ normals.batch.precision[models] @ root)
        shares = shares.clip(0, 1)[:, None]
        precision = 1 - shares + shares / width.values[:, None]
        return cls(width, axes, (axes.mT @ np.linalg.solve(root, mode))[..., 0], precision)

    def heights(self) -> FloatArray:
        """By model and width: the log of its chance times its evidence over that at width 1."""
        pull = self.mode[:, None] ** 2 * (1 - 1 / self.precision)
        slopes = self.mode.shape[1] - self.width.lead
        return self.width.log_prior(slopes) - (np.log(self.precision) + pull).sum(axis=2) / 2

    def moved(self, rng: np.random.Generator, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The one model's standard proposals, each at a width of its own.

        Also what to add to their log density, for them to be weighed against the joint density at
        width 1. All else that the width changes cancels.
        """
        heights = np.broadcast_to(self.heights(), (len(noise), len(self.width.logs)))
        precision, mode = self.precision[0, pick(rng, heights)], self.mode[0]
        gaps = mode / precision + noise / np.sqrt(precision) - mode
        return gaps @ self.axes[0].T, ((noise**2).sum(axis=1) - (gaps**2).sum(axis=1)) / 2
