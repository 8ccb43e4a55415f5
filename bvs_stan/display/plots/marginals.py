"""One parameter's distribution as a curve: from its draws, or from its prior's formula."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import ndimage

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.checks.prior_draws import prior_draws
from bvs_stan.errors import UnavailableError
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.summaries import FEWEST_INCLUDED_DRAWS

GRID_POINTS = 300


@dataclass(frozen=True, eq=False)
class Marginal:
    """`zero` is the probability of exactly 0. The two functions describe the rest.

    `density` takes an even grid, and integrates to one less `zero`. Both are None where too few
    draws are left for a curve.
    """

    density: Callable[[FloatArray], FloatArray] | None
    quantile: Callable[[Any], FloatArray] | None
    zero: float = 0.0

    @classmethod
    def of(cls, draws: FloatArray) -> Self:
        rest = draws[draws != 0]
        share = len(rest) / len(draws)
        if len(rest) < min(FEWEST_INCLUDED_DRAWS, len(draws)) or not np.ptp(rest):
            return cls(None, None, 1 - share)
        return cls(lambda grid: share * smoothed(rest, grid), partial(np.quantile, rest), 1 - share)

    def span(self) -> FloatArray:
        """The ends of a window on the curve, which heavy tails do not stretch."""
        assert self.quantile
        lowest, low, high, highest = self.quantile([0.0005, 0.1, 0.9, 0.9995])
        return np.clip([lowest, highest], low - 3 * (high - low), high + 3 * (high - low))


def smoothed(values: FloatArray, grid: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """A kernel density on an even grid, with Silverman's bandwidth."""
    step = grid[1] - grid[0]
    low, high = np.quantile(values, [0.25, 0.75])
    spread = min(values.std(), (high - low) / 1.34 or np.inf)
    width = float(np.clip(0.9 * spread * len(values) ** -0.2 / step, 0.5, 10 * len(grid)))
    margin = int(4 * width) + 1
    cells = np.rint((values - grid[0]) / step) + margin
    size = len(grid) + 2 * margin
    inside = (cells >= 0) & (cells < size)
    weights = np.ones(len(values)) if weights is None else weights
    counts = np.bincount(cells[inside].astype(int), weights[inside], size)
    return ndimage.gaussian_filter1d(counts / (weights.sum() * step), width)[margin:-margin]


def prior_marginals(fit: Fitted, places: IntArray) -> list[Marginal | None]:
    """The priors of the parameters at these places; None for an improper one.

    The intercept's is the one that applies with the predictors centred.
    """
    model, labels = fit.model, fit.posterior.labels
    priors, first = model.priors, int(model.design.intercept)
    improper = set(model.improper)
    conjugate = getattr(priors.slopes, "conjugate", False)
    fixed = isinstance(priors.slopes, Independent | Correlated)
    scaled_by_sigma = conjugate or not (fixed or model.selects)
    auxiliary = {model.layout.name(name): one for name, one in priors.auxiliary.items()}
    if scaled_by_sigma and model.family.has_sigma and not priors.auxiliary["sigma"].proper:
        raise UnavailableError(
            "There is no prior to draw: the slopes' prior scales with sigma, whose own is "
            "improper. Give a proper prior_aux, or plot 'densities'."
        )
    draws = cache(partial(prior_draws, fit))

    def marginal(place: int) -> Marginal | None:
        if labels[place] in improper:
            return None
        if labels[place] in auxiliary:
            return _auxiliary(auxiliary[labels[place]])
        prior = priors.intercept if place < first else priors.slopes
        if (
            conjugate
            or place >= len(model.layout.labels)
            or not isinstance(prior, Independent | Correlated)
        ):
            return Marginal.of(draws()[:, place])
        frozen = prior.distribution(max(place - first, 0))
        return Marginal(frozen.pdf, frozen.ppf)

    return [marginal(place) for place in places]


def _auxiliary(prior: AuxiliaryPrior) -> Marginal:
    def density(grid: FloatArray) -> FloatArray:
        heights, above = np.zeros(len(grid)), grid > prior.lower
        heights[above] = np.exp(prior.log_density(grid[above]))
        return heights

    return Marginal(density, prior.quantile)
