"""A g-prior whose g is learnt. Its covariance is that of g = n, times a `width` of g / n.

The width is summed over a grid of its logs. The steps are no longer than the SD of that log given
the coefficients, so the trapezoid rule is exact to about 1e-8.

References
----------
Liang, Paulo, Molina, Clyde and Berger (2008), JASA 103, 410-423.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from bvs_stan.arrays import FloatArray, IntArray, blocks
from bvs_stan.model import Model
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.model.priors.selection.slabs import PRIORS_ON_G

# The largest width. Measurements can be fitted almost exactly. Where predictors separate a
# discrete response the likelihood never falls, and the limit keeps a search within reach.
WIDEST, WIDEST_IF_DISCRETE = 1e14, 1e6
# Below this g the slopes are zero to all purposes.
LEAST_G = 1e-3
_LONGEST_STEP, _DRAWING_STEP = 0.5, 0.02
# The share of proposals that come from the prior, which bounds their weights.
_DEFENCE = 0.05


@dataclass(frozen=True, eq=False)
class Width:
    """The prior of the width. It does not apply to the first `lead` columns, the intercept's."""

    name: str
    rows: float
    widest: float
    lead: int
    step: float

    @classmethod
    def of(cls, model: Model, lead: int, columns: int) -> Self | None:
        """For a problem of so many columns; None unless the model has a prior on g."""
        slopes = model.priors.slopes
        if not (isinstance(slopes, ExactZero) and slopes.g_prior):
            return None
        widest = WIDEST_IF_DISCRETE if model.family.discrete else WIDEST
        step = min(_LONGEST_STEP, math.sqrt(2 / (columns + 1)))
        return cls(slopes.g_prior, slopes.rows, widest, lead, step)

    @cached_property
    def _grid(self) -> tuple[FloatArray, FloatArray]:
        logs = np.arange(math.log(self.widest), math.log(LEAST_G / self.rows), -self.step)
        log_chances = PRIORS_ON_G[self.name](logs) + math.log(self.step)
        # Zellner and Siow's density vanishes so fast that the smallest widths can never matter.
        return logs[log_chances > -1e4], log_chances[log_chances > -1e4]

    @property
    def logs(self) -> FloatArray:
        """The logs of the grid's widths."""
        return self._grid[0]

    @cached_property
    def values(self) -> FloatArray:
        return np.exp(self.logs)

    def log_prior(self, sizes: IntArray | int) -> FloatArray:
        """For each number of slopes and width: the log chance, and the slopes' normalising part."""
        return self._grid[1] - np.multiply.outer(sizes, self.logs) / 2

    def heights(self, sizes: IntArray, squares: FloatArray) -> FloatArray:
        """Each width's log posterior, given a number of slopes and their squared length at 1."""
        return self.log_prior(sizes) - np.outer(squares / 2, 1 / self.values)

    def given(self, rng: np.random.Generator, sizes: IntArray, squares: FloatArray) -> FloatArray:
        """Draws of the width from those."""
        return self.values[pick(rng, self.heights(sizes, squares))]

    def proposed(
        self, rng: np.random.Generator, guess: FloatArray | None, size: int
    ) -> tuple[FloatArray, FloatArray]:
        """Logs of widths, drawn mostly by a guess at the grid's chances, and their log weights."""
        prior = softmax(self._grid[1])
        chances = prior if guess is None else guess + _DEFENCE * (prior - guess)
        cells = rng.choice(len(chances), size, p=chances)
        logs = self.logs[cells] + self.step * rng.uniform(-0.5, 0.5, size)
        return logs, PRIORS_ON_G[self.name](logs) - np.log(chances[cells] / self.step)

    def log_g(self, rng: np.random.Generator, sizes: IntArray, squares: FloatArray) -> FloatArray:
        """Draws as the log of g, and off the grid, for the reader."""
        fine = replace(self, step=min(_DRAWING_STEP, self.step / 4))
        parts = blocks(len(sizes), len(fine.logs))
        widths = np.concatenate([fine.given(rng, sizes[part], squares[part]) for part in parts])
        return np.log(self.rows * widths) + fine.step * rng.uniform(-0.5, 0.5, len(widths))


def pick(rng: np.random.Generator, heights: FloatArray) -> IntArray:
    """A place in each row, with chances in proportion to exp(heights)."""
    mass = np.exp(heights - heights.max(axis=1, keepdims=True)).cumsum(axis=1)
    return (mass < rng.random((len(mass), 1)) * mass[:, -1:]).sum(axis=1)
