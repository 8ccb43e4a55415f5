"""A selection problem as plain arrays, in the coordinates in which it is solved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.model.families import Family
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.posterior import Selection

# Offsets from a density's centre, in scales: dense nearby, and reaching very far.
TABLE_OFFSETS = np.sinh(np.linspace(-20, 20, 2**15 + 1))
LEAST_LOG_DENSITY = -1e300


@dataclass(frozen=True)
class Scalar:
    """The prior of one parameter, with a rough centre and scale."""

    log_density: Callable[[FloatArray], FloatArray]
    centre: float
    scale: float
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def table(self) -> tuple[FloatArray, FloatArray]:
        """Points, and the log density at them, for linear interpolation."""
        points = np.unique(np.clip(self.centre + self.scale * TABLE_OFFSETS, *self.bounds))
        return points, np.fmax(self.log_density(points), LEAST_LOG_DENSITY)


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression on the columns of Z, whose included coefficients are normal with mean zero.

    Their precision is the included block of `coupling Z' diag(weights) Z + diag(ridge)`.
    A parameter vector holds the coefficients, then that of `ones`, then log sigma.

    Attributes
    ----------
    columns : ndarray
        Z', of the rows or, if Gaussian, of their triangular factor.
    response, weights, offset : ndarray
        As in `Reduced`. If Gaussian, the offset is already taken from the response.
    count : float
        The number of observations.
    constant : float
        The part of the log likelihood that no parameter touches.
    starts : ndarray
        Term t owns the columns `starts[t]:starts[t + 1]`. Any before them is the intercept's.
    spike : float
        The SD of a coefficient that is out. If it is not zero, the slab's precision is 1.
    wide_spike : bool
        Whether that is more than a standard error.
    scaled : bool
        Whether the prior's covariance is times sigma squared.
    log_sigma : Scalar or None
        None unless Gaussian.
    ones, shift : ndarray, and Scalar or None
        The intercept's column and prior, if that prior is not normal.
    """

    family: Family
    columns: FloatArray
    response: FloatArray
    weights: FloatArray
    offset: FloatArray
    count: float
    constant: float
    starts: IntArray
    prior: ModelPrior
    ridge: FloatArray
    coupling: float
    spike: float
    wide_spike: bool
    scaled: bool
    log_sigma: Scalar | None
    ones: FloatArray
    shift: Scalar | None

    @cached_property
    def gram(self) -> FloatArray:
        """Z' diag(weights) Z."""
        return (self.columns * self.weights) @ self.columns.T

    @cached_property
    def design(self) -> FloatArray:
        """Z', and after it `ones` if there is a shift."""
        return np.vstack([self.columns, self.ones]) if self.shift else self.columns

    @property
    def logistic(self) -> bool:
        """Whether Polya-Gamma weights make the likelihood Gaussian."""
        return self.family.has_events and self.family.link == "logit"

    def likely(self, pip: FloatArray) -> BoolArray:
        """Which parameters are more often in than out."""
        return np.append(self.included(pip[None] > 0.5)[0], [True, True])

    def included(self, models: BoolArray) -> BoolArray:
        """For each row of indicators, which columns are in."""
        always = np.ones((len(models), 1), dtype=bool)
        return np.repeat(np.hstack([always, models]), np.diff(self.starts, prepend=0), axis=1)


@dataclass(frozen=True, eq=False)
class Solution:
    """Draws of the parameters and of the indicators, by chain and draw, and what was found."""

    values: FloatArray
    models: BoolArray
    selection: Selection
