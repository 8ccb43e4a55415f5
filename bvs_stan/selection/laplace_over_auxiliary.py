"""Carrying a model's normal approximation to other values of its one auxiliary.

With few rows for its coefficients, a model fits counts as well with little dispersion as with much.
The more there is, the wider the coefficients spread, and no one normal follows that.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import FloatArray
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.model_stacks import covariance_roots, half_log_det
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.slab_width import pick

# The cells' ends, in SDs of the auxiliary's log. The middle cell is at the mode.
_ENDS = np.sinh(np.linspace(-4, 4, 28))
_WIDTHS, _MIDDLES = np.diff(_ENDS), (_ENDS[1:] + _ENDS[:-1]) / 2
_AT_MODE = len(_MIDDLES) // 2


@dataclass(frozen=True)
class AtOtherAuxiliaries:
    """By cell, one Newton step from the mode, in the coordinates of `Normals.root`.

    `heights` is the log density of the auxiliary over that at the mode. The coefficients there are
    `shift` plus `stretch` times a standard normal.
    """

    heights: FloatArray
    shift: FloatArray
    stretch: FloatArray

    @classmethod
    @np.errstate(all="ignore")  # an auxiliary out of reach has no height
    def of(cls, problem: Problem, normals: Normals, index: int) -> Self:
        columns, mode = problem.columns[normals.batch.columns[index]], normals.mode[index]
        prior, beta = normals.batch.precision[index], mode[:-1]
        logs = mode[-1] + normals.root[index, -1, -1] * _MIDDLES[:, None]
        eta = np.tile(beta @ columns + problem.offset, (len(logs), 1))
        score, weight = np.nan_to_num(problem.derivatives(eta, logs), posinf=0, neginf=0)
        roots = covariance_roots((columns * weight[:, None]) @ columns.T + prior)
        steps = roots.mT @ (score @ columns.T - prior @ beta)[..., None]
        heights = problem.log_joint(eta, logs) + np.square(steps).sum(axis=(1, 2)) / 2
        stretch = np.linalg.inv(roots[_AT_MODE]) @ roots
        heights += half_log_det(stretch) - heights[_AT_MODE]
        shift = (stretch @ steps - steps[_AT_MODE])[..., 0]
        return cls(np.where(np.isfinite(heights), heights, -np.inf), shift, stretch)

    @property
    def log_gain(self) -> float:
        """The log of its mass over that which a normal auxiliary would give."""
        return float(logsumexp(self.heights, b=_WIDTHS / np.sqrt(2 * np.pi)))

    def moved(self, rng: np.random.Generator, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Standard proposals of the coefficients, each moved to suit an auxiliary that follows it.

        Also what to add to their log density. The gain cancels, if the model's mass has it.
        """
        cells = pick(rng, np.tile(self.heights + np.log(_WIDTHS), (len(noise), 1)))
        moved = np.empty((len(noise), noise.shape[1] + 1))
        moved[:, -1] = _ENDS[cells] + _WIDTHS[cells] * rng.random(len(noise))
        for cell in np.unique(cells):
            moved[cells == cell, :-1] = (
                self.shift[cell] + noise[cells == cell] @ self.stretch[cell].T
            )
        return moved, (self.heights - half_log_det(self.stretch))[cells]
