"""Importance sampling of models, one term after another, for many normal posteriors at once.

Each term in turn goes in or out, with about its probability given those already settled: its Bayes
factor is a ratio of normal densities at zero (Dickey 1971). The weight makes up for the difference,
so its mean is the sum over all the models. Until its turn a term is damped, by a prior as wide
as its likely size. Were it fully in, it would stand in for any term that it resembles.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.selection.importance import efficiency
from bvs_stan.selection.problem import Problem

# Damping leaves every term this share of the slab's variance.
_LEAST_SHARE = 1e-5
# The share of choices that go by the guess alone, which bounds what one choice adds to a weight.
_DEFENCE, _LEAST_GUESS = 0.05, 0.05


class Drawn(NamedTuple):
    """Indicators and coefficients, and the log weight relative to the damped model."""

    models: BoolArray
    values: FloatArray
    log_weights: FloatArray


@dataclass(frozen=True, eq=False)
class Guide:
    """Guesses at each term's probability, and at each coefficient's mean square.

    `tilt` is what to add to a term's log odds when its turn comes. Under a prior on g, `widths`
    has the chances of its grid.
    """

    problem: Problem
    pip: FloatArray
    squares: FloatArray
    tilt: FloatArray
    widths: FloatArray | None = None

    @classmethod
    def plain(cls, problem: Problem) -> Self:
        pip = problem.prior.inclusion()
        return cls(problem, pip, np.full(len(problem.columns), np.inf), np.zeros(len(pip)))

    @property
    def order(self) -> list[int]:
        """The candidates, parents first and then the likeliest."""
        space = self.problem.prior
        free = np.flatnonzero(~space.forced).tolist()
        return sorted(free, key=lambda term: (len(space.parents[term]), -self.pip[term]))

    def damping(self, variances: FloatArray) -> FloatArray:
        """What to add to the precision of a slab with these variances, to give it the `squares`."""
        widths = np.diff(self.problem.starts, prepend=0)
        waits = np.repeat([False, *~self.problem.prior.forced], widths)
        return waits * (
            1 / np.clip(self.squares, _LEAST_SHARE * variances, variances) - 1 / variances
        )

    def chance(self, term: int, log_odds: FloatArray) -> FloatArray:
        """The probability with which to put a term in, given these odds of it."""
        guess = np.clip(self.pip[term], _LEAST_GUESS, 1 - _LEAST_GUESS)
        tilted = expit(log_odds + self.tilt[term])
        return np.where(np.isinf(log_odds), tilted, tilted + _DEFENCE * (guess - tilted))

    def improved(self, drawn: Drawn, copies: int) -> Self:
        """The guide under which terms are drawn about as often as their weights say.

        Each posterior gave `copies` models. No tilt can even out the weights between posteriors.
        """
        weights = softmax(drawn.log_weights)
        pip, worth = weights @ drawn.models, len(weights) * efficiency(drawn.log_weights)
        # The margins keep noise and the defence from moving a term that is nearly certain.
        margin = 0.01 + 1 / worth
        offered = weights.reshape(-1, copies).mean(axis=1).repeat(copies) @ drawn.models
        wanted, got = (logit((one + margin) / (1 + 2 * margin)) for one in (pip, offered))
        return type(self)(self.problem, pip, weights @ drawn.values**2, self.tilt + wanted - got)


@dataclass(eq=False)
class Normals:
    """A stack of normal distributions, with a draw from each."""

    mean: FloatArray
    covariance: FloatArray
    draw: FloatArray

    def log_density_at_zero(self, own: slice, blur: float) -> FloatArray:
        """Of these coordinates plus a noise of variance `blur`, up to a constant."""
        block = self.covariance[:, own, own] + blur * np.eye(own.stop - own.start)
        mean = self.mean[:, own]
        if mean.shape[1] == 1:
            return -(mean[:, 0] ** 2 / block[:, 0, 0] + np.log(block[:, 0, 0])) / 2
        distance = (mean * np.linalg.solve(block, mean[..., None])[..., 0]).sum(axis=1)
        return -(distance + np.linalg.slogdet(block)[1]) / 2

    def pin(self, own: slice, blur: float, which: BoolArray, rng: np.random.Generator) -> None:
        """Condition some of the distributions, and their draws, on that sum's being zero."""
        for j in range(own.start, own.stop):
            column = self.covariance[:, j].copy()
            gain = column * (which / np.where(which, column[:, j] + blur, 1))[:, None]
            noise = np.sqrt(blur) * rng.standard_normal(len(which))
            self.mean -= gain * self.mean[:, j, None]
            self.draw -= gain * (self.draw[:, j] + noise)[:, None]
            self.covariance -= gain[:, :, None] * column[:, None]

    def undamped(self, damping: FloatArray, rng: np.random.Generator) -> Self:
        """With `damping` taken from the precision."""
        precision = _inverse(self.covariance)
        covariance = _inverse(precision - damping[..., None] * np.eye(damping.shape[1]))
        mean = np.einsum("dij,djk,dk->di", covariance, precision, self.mean)
        root = np.sqrt(covariance) if mean.shape[1] == 1 else np.linalg.cholesky(covariance)
        draw = mean + np.einsum("dij,dj->di", root, rng.standard_normal(mean.shape))
        return type(self)(mean, covariance, draw)


class _Settling:
    """Normals whose coordinates are given new marginals, each at most once.

    A turn needs only its own rows of the covariances, so their changes are kept as factors.
    """

    def __init__(self, normals: Normals) -> None:
        self.normals, self.settled = normals, 0
        self.slopes, self.changes = np.empty((2, *normals.covariance.shape))

    def marginals(self, own: slice) -> Normals:
        """Those of these coordinates, whose turn it then is."""
        normals, done = self.normals, slice(self.settled)
        change = self.changes[:, done, own].mT @ self.slopes[:, done]
        self.own, self.rows = own, normals.covariance[:, own] + change
        return Normals(normals.mean[:, own], self.rows[..., own], normals.draw[:, own])

    def follow(self, marginals: Normals) -> None:
        """Give them other marginals. The rest keep their distribution given them."""
        normals, own, block = self.normals, self.own, self.rows[..., self.own]
        new = slice(self.settled, self.settled + own.stop - own.start)
        self.slopes[:, new] = slopes = np.einsum("dij,djk->dik", _inverse(block), self.rows)
        self.changes[:, new] = np.einsum("dij,djk->dik", marginals.covariance - block, slopes)
        normals.mean += np.einsum("di,dij->dj", marginals.mean - normals.mean[:, own], slopes)
        normals.draw += np.einsum("di,dij->dj", marginals.draw - normals.draw[:, own], slopes)
        self.settled = new.stop


def _inverse(matrices: FloatArray) -> FloatArray:
    return 1 / matrices if matrices.shape[-1] == 1 else np.linalg.inv(matrices)


def draw_models(
    problem: Problem,
    posterior: Normals,
    damping: FloatArray,
    prior: Normals,
    guide: Guide,
    uniforms: FloatArray,
    rng: np.random.Generator,
) -> Drawn:
    """One model from each posterior, which is overwritten.

    That has every term in, with `damping` added to the candidates' precision.
    `uniforms` has a number for each posterior and term.
    """
    space, size = problem.prior, len(uniforms)
    # A spike is the slab times a normal likelihood of this variance, observed at zero.
    blur = problem.spike**2 / (1 - problem.spike**2)
    models, log_weights = np.tile(space.forced, (size, 1)), np.zeros(size)
    ins, seen = np.full(size, space.a), np.full(size, space.a + space.b)
    settling = _Settling(posterior)
    for term in guide.order:
        own = slice(problem.starts[term], problem.starts[term + 1])
        eligible = models[:, list(space.parents[term])].all(axis=1)
        chance = eligible * (ins / seen if space.shared[term] else space.chance[term])
        damped, whole = settling.marginals(own), slice(0, own.stop - own.start)
        alone = damped.undamped(damping[:, own], rng)
        log_weights += damped.log_density_at_zero(whole, 0) - alone.log_density_at_zero(whole, 0)
        factor = alone.log_density_at_zero(whole, blur) - prior.log_density_at_zero(own, blur)
        with np.errstate(divide="ignore"):
            log_in, log_out = np.log(chance), np.log1p(-chance) + factor
        offered = guide.chance(term, log_in - log_out)
        models[:, term] = kept = uniforms[:, term] < offered
        log_weights += np.where(kept, log_in, log_out) - np.log(
            np.where(kept, offered, 1 - offered)
        )
        if space.shared[term]:
            ins, seen = ins + kept, seen + eligible
        alone.pin(whole, blur, ~kept, rng)
        settling.follow(alone)
        if problem.coupling:
            prior.pin(own, blur, ~kept, rng)
    values = posterior.draw if blur else posterior.draw * problem.included(models)
    return Drawn(models, values, log_weights)
