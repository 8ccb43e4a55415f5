"""A selection problem as plain arrays, in the coordinates in which it is solved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, weighted_median
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families import AuxiliaryPrior, Family, LogScale
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.posterior import Selection
from bvs_stan.programs.bulk import closer_fit, logs_of_the_bulk
from bvs_stan.selection.outliers import FullFit
from bvs_stan.selection.slab_width import Width

# Offsets from a density's centre, in scales: dense nearby, and reaching very far.
TABLE_OFFSETS = np.sinh(np.linspace(-20, 20, 2**15 + 1))
LEAST_LOG_DENSITY = -1e300
# An auxiliary is sought from 1e-12 of its usual size to 1e12 times it.
LOG_REACH = 28.0


@dataclass(frozen=True)
class Scalar:
    """The prior of one parameter, with a rough centre and scale."""

    log_density: Callable[[FloatArray], FloatArray]
    centre: float
    scale: float
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of_intercept(cls, prior: Independent, origin: float) -> Self:
        """For the intercept less `origin`."""
        frozen, centre = prior.distribution(0), float(prior.location[0]) - origin
        return cls(lambda shift: frozen.logpdf(shift + origin), centre, float(prior.scale[0]))

    @classmethod
    def of_auxiliary(cls, prior: AuxiliaryPrior, centre: float, power: int) -> Self:
        """For the log of its excess over its bound. The density is times that excess^power."""

        def log_density(logs: FloatArray) -> FloatArray:
            return prior.log_density(prior.lower + np.exp(logs)) + (1 + power) * logs

        return cls(log_density, centre, 0.1, (centre - LOG_REACH, centre + LOG_REACH))

    def table(self) -> tuple[FloatArray, FloatArray]:
        """Points, and the log density at them, for linear interpolation."""
        points = np.unique(np.clip(self.centre + self.scale * TABLE_OFFSETS, *self.bounds))
        return points, np.fmax(self.log_density(points), LEAST_LOG_DENSITY)


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression on the columns of Z, whose included coefficients are normal with mean zero.

    Their precision is the included block of `coupling Z' diag(weights) Z + diag(ridge)`.
    A parameter vector holds the coefficients, then that of `ones`, then the auxiliaries' logs.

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
        Term t owns the columns `starts[t]:starts[t + 1]`. Any before them are always in.
    spike : float
        The SD of a coefficient that is out. If it is not zero, the slab's precision is 1.
    wide_spike : bool
        Whether that is more than a standard error.
    scaled : bool
        Whether the prior's covariance is times sigma squared.
    auxiliaries, log_scale : dict of Scalar, and LogScale
        The priors of their logs, in the family's order; and the way back from those logs.
    ones, shift : ndarray, and Scalar or None
        The intercept's column and prior, if that prior is not normal.
    full_fits : list of FullFit
        Under heavy tails, the best mode of the model with every term, and then its rivals.
    width : Width or None
        The prior of a factor on the slopes' covariance, if that is learnt.
    basin : FullFit or None
        If given, each model's only mode is the one that is reached from this fit.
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
    auxiliaries: dict[str, Scalar]
    log_scale: LogScale
    ones: FloatArray
    shift: Scalar | None
    full_fits: list[FullFit]
    width: Width | None = None
    basin: FullFit | None = None

    @cached_property
    def gram(self) -> FloatArray:
        """Z' diag(weights) Z."""
        return (self.columns * self.weights) @ self.columns.T

    @cached_property
    def design(self) -> FloatArray:
        """Z', and after it `ones` if there is a shift."""
        return np.vstack([self.columns, self.ones]) if self.shift else self.columns

    @property
    def first_fit(self) -> FullFit | None:
        """Where the search for a model's mode begins."""
        return self.basin or next(iter(self.full_fits), None)

    @cached_property
    def bulk_fits(self) -> list[FullFit]:
        """Fits that leave half of the rows out: a flat line, and any that betters the full fit."""
        flat = self.offset + weighted_median(self.response - self.offset, self.weights)
        every = np.ones_like(self.prior.forced)
        closer = [fit for known in self.full_fits[:1] for fit in self.closer_fits(every, known)]
        return [self._fit_of_the_bulk(flat), *closer]

    def closer_fits(self, model: BoolArray, known: FullFit) -> list[FullFit]:
        """That of this model, if it fits half of the rows much better than the known one."""
        x = self.design[self.likely(1.0 * model)[: len(self.design)]].T
        theta = closer_fit(x, self.response - self.offset, self.weights, self.response - known.eta)
        return [] if theta is None else [self._fit_of_the_bulk(self.offset + x @ theta)]

    def _fit_of_the_bulk(self, eta: FloatArray) -> FullFit:
        residuals = self.response - eta
        return FullFit(eta, logs_of_the_bulk(residuals, self.weights, len(self.auxiliaries)))

    @property
    def scalars(self) -> list[Scalar | None]:
        """The priors of the parameters after the coefficients. Without one, a parameter is 0."""
        return [self.shift, *self.auxiliaries.values()]

    @property
    def log_sigma(self) -> Scalar | None:
        """Its prior, if the family is Gaussian."""
        return self.auxiliaries["sigma"] if self.family.linear else None

    @property
    def logistic(self) -> bool:
        """Whether Polya-Gamma weights make the likelihood Gaussian."""
        return self.family.has_events and self.family.link == "logit"

    def predictor(self, values: FloatArray) -> FloatArray:
        """The linear predictor of a parameter vector."""
        used = np.flatnonzero(values[: len(self.design)])
        if len(used) > len(self.design) / 4:  # copying so many columns costs more than it saves
            return self.offset + values[: len(self.design)] @ self.design
        return self.offset + values[used] @ self.design[used]

    def aux(self, values: FloatArray) -> Blocks:
        """The family's auxiliaries, from vectors that end in their logs."""
        return self.log_scale.blocks(values[..., values.shape[-1] - len(self.auxiliaries) :])

    def derivatives(self, eta: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's score and curvature, with the auxiliaries that end `values`."""
        aux = self.aux(values[..., None, :])
        return self.family.score_and_curvature(self.response, self.weights, eta, aux)

    @np.errstate(all="ignore")  # an auxiliary out of reach may overflow
    def log_joint(self, eta: FloatArray, values: FloatArray) -> FloatArray:
        """For each row of `eta` and `values`, the log likelihood and the auxiliaries' log prior.

        This is where the time goes, so `eta` is overwritten.
        """
        total = self.family.summed_kernel(self.response, self.weights, eta.T, self.aux(values))
        for i, prior in enumerate(self.auxiliaries.values(), -len(self.auxiliaries)):
            within = np.abs(values[..., i] - prior.centre) < LOG_REACH
            total = np.where(within, total + prior.log_density(values[..., i]), -np.inf)
        return total

    def slope_lengths(self, models: BoolArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
        """For each draw under a g-prior: the number of slopes, and their squared length in SDs."""
        assert self.width is not None
        lead = self.width.lead
        used = lead + np.flatnonzero(values[:, lead : len(self.columns)].any(axis=0))
        slopes = values[:, used]
        squares = self.coupling * (slopes @ self.gram[used[:, None], used] * slopes).sum(axis=1)
        sizes = self.starts[0] - lead + models @ np.diff(self.starts)
        return sizes, squares * np.exp(-2 * values[:, -1]) if self.scaled else squares

    def likely(self, pip: FloatArray) -> BoolArray:
        """Which parameters are more often in than out."""
        return np.append(self.included(pip[None] > 0.5)[0], [True] * len(self.scalars))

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
    rival_modes: bool = False
