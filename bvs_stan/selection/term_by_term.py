"""Importance sampling of models, one term after another, for many normal posteriors at once.

Every term starts in. Each in turn stays in, or goes out, with about its probability given those
already settled: its Bayes factor is a ratio of normal densities at zero (Dickey 1971). The weight
makes up for the difference, so its mean is the sum over all the models.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.selection.importance import efficiency
from bvs_stan.selection.problem import Problem


class Drawn(NamedTuple):
    """Indicators and coefficients, and the log weight relative to the model with every term in."""

    models: BoolArray
    values: FloatArray
    log_weights: FloatArray


@dataclass(frozen=True, eq=False)
class Guide:
    """A guess at each term's probability, and what to add to its log odds when its turn comes."""

    problem: Problem
    pip: FloatArray
    tilt: FloatArray

    @classmethod
    def plain(cls, problem: Problem) -> Self:
        return cls(problem, problem.prior.inclusion(), np.zeros(len(problem.prior.names)))

    @property
    def order(self) -> list[int]:
        """The candidates, parents first and then the likeliest."""
        space = self.problem.prior
        free = np.flatnonzero(~space.forced).tolist()
        return sorted(free, key=lambda term: (len(space.parents[term]), -self.pip[term]))

    def improved(self, drawn: Drawn) -> Self:
        """The guide under which terms are drawn about as often as their weights say."""
        pip, size = softmax(drawn.log_weights) @ drawn.models, len(drawn.models)
        # One draw more on either side keeps noise from moving a term that is nearly certain.
        worth = size * efficiency(drawn.log_weights)
        wanted, got = (
            logit((worth * one + 1) / (worth + 2)) for one in (pip, drawn.models.mean(0))
        )
        return type(self)(self.problem, pip, self.tilt + wanted - got)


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


def draw_models(
    problem: Problem,
    posterior: Normals,
    prior: Normals,
    guide: Guide,
    uniforms: FloatArray,
    rng: np.random.Generator,
) -> Drawn:
    """One model from each posterior, which is that with every term in and is overwritten.

    `uniforms` has a number for each posterior and term.
    """
    space, size = problem.prior, len(uniforms)
    # A spike is the slab times a normal likelihood of this variance, observed at zero.
    blur = problem.spike**2 / (1 - problem.spike**2)
    models, log_weights = np.tile(space.forced, (size, 1)), np.zeros(size)
    ins, seen = np.full(size, space.a), np.full(size, space.a + space.b)
    for term in guide.order:
        own = slice(problem.starts[term], problem.starts[term + 1])
        eligible = models[:, list(space.parents[term])].all(axis=1)
        chance = eligible * (ins / seen if space.shared[term] else space.chance[term])
        factor = posterior.log_density_at_zero(own, blur) - prior.log_density_at_zero(own, blur)
        with np.errstate(divide="ignore"):
            log_in, log_out = np.log(chance), np.log1p(-chance) + factor
        odds = log_in - log_out + guide.tilt[term]
        models[:, term] = kept = uniforms[:, term] < expit(odds)
        log_weights += np.where(kept, log_in, log_out) - log_expit(np.where(kept, odds, -odds))
        if space.shared[term]:
            ins, seen = ins + kept, seen + eligible
        for normals in (posterior, prior) if problem.coupling else (posterior,):
            normals.pin(own, blur, ~kept, rng)
    values = posterior.draw if blur else posterior.draw * problem.included(models)
    return Drawn(models, values, log_weights)
