"""Reversible moves of every draw of the horseshoe, under a normal approximation to the likelihood.

A draw jumps along the lines that join the modes, and its scales settle to where it lands.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, accepts, blocks
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.programs.stand_ins import Line

# How often a walk offers each mode of a line, and how often it moves the scales and slopes.
_JUMPS, _SETTLINGS = 3, 6
# How many slopes are drawn together: at most on a line, and otherwise.
_MOST_SETTLED, _GROUP = 12, 4
# A thorough walk makes a line's moves once more for every so many columns.
_COLUMNS_PER_ROUND = 16
# The share of the likelihood's curvature that keeps collinear columns from a singular matrix.
_RIDGE = 1e-12


class Draws(NamedTuple):
    """A row for each draw. `scales` are tau times the local ones, and `noise` is sigma or 1."""

    b: FloatArray
    scales: FloatArray
    tau: FloatArray
    slab: FloatArray
    noise: FloatArray

    def where(self, taken: BoolArray, others: "Draws") -> "Draws":
        """These draws where they are taken, and the others elsewhere."""
        return Draws(*(np.where(taken[:, None], *pair) for pair in zip(self, others, strict=True)))


class Walk:
    """Densities are of the slopes and the scales' logs. Every move is reversible."""

    def __init__(
        self,
        start: Draws,
        prior: Horseshoe,
        root: FloatArray,
        response: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        self.at, self.prior, self.root, self.rng = Draws(*map(np.copy, start)), prior, root, rng
        self.misfit = response - start.b @ root.T

    def along(self, lines: list[Line], thorough: bool) -> FloatArray:
        """Walk, and return the gain in the approximate log likelihood.

        A `thorough` walk also moves tau, the slab and the slopes that are on no line.
        """
        moves: list[Callable[[], None]] = []
        for line in lines:
            moves += [partial(self._jump, line)] * (_JUMPS * len(line.zeros))
            some = self.rng.permutation(line.columns)[:_MOST_SETTLED]
            moves += self._settling(some) * math.ceil(_SETTLINGS / len(lines))
        if thorough:
            every = self.rng.permutation(self.root.shape[1])
            # Among many columns the rest is most of the cost, and a small tau refuses most jumps.
            moves *= math.ceil(len(every) / (_COLUMNS_PER_ROUND * len(lines)))
            moves += [self._stretch] * (2 * _SETTLINGS)
            for group in blocks(len(every), 1, _GROUP):
                moves += self._settling(every[group]) * 2
        before = self._log_lik(self.misfit)
        # In a fixed order, the moves would not be reversible together.
        for place in self.rng.permutation(len(moves)):
            moves[place]()
        return self._log_lik(self.misfit) - before

    def _settling(self, columns: IntArray) -> list[Callable[[], None]]:
        return [partial(self._draw_slopes, columns), partial(self._rescale, columns)]

    def _jump(self, line: Line) -> None:
        """Offer a point near a mode of the line. Each scale keeps its ratio to its slope."""
        now, (columns, direction, zeros) = self._of(line.columns), line
        zero, draws = self.rng.choice(zeros, len(now.b)), np.arange(len(now.b))
        near_zero = now.tau[:, 0] * self.rng.standard_cauchy(len(zero))
        b = now.b + np.outer((near_zero - now.b[draws, zero]) / direction[zero], direction)
        old, new = now.b**2 + now.tau**2, b**2 + now.tau**2
        back, forth = (1 / squares[:, zeros] @ np.abs(direction[zeros]) for squares in (old, new))
        offer = now._replace(b=b, scales=now.scales * np.sqrt(new / old))
        self._consider(columns, now, offer, np.log(back / forth))

    def _stretch(self) -> None:
        """Offer another slab, and another tau with the slopes that the prior holds."""
        now, rng = self.at, self.rng
        gain, slab_gain = (rng.lognormal(0, step, now.tau.shape) for step in (0.8, 0.3))
        data_over_prior = now.scales**2 * (self.root**2).sum(axis=0) / now.noise**2
        held = rng.random(now.b.shape) * (1 + data_over_prior) < 1
        gains = np.where(held, gain, 1)
        offer = Draws(
            gains * now.b, gains * now.scales, gain * now.tau, slab_gain * now.slab, now.noise
        )
        # The Jacobian, and the odds of taking the same slopes for held on the way back.
        log_ratio = np.log(gains * (1 + data_over_prior) / (1 + gains**2 * data_over_prior))
        self._consider(slice(None), now, offer, log_ratio.sum(axis=1))

    def _rescale(self, columns: IntArray) -> None:
        now = self._of(columns)
        offer = now._replace(scales=now.scales * self.rng.lognormal(0, 1.5, now.b.shape))
        taken = accepts(self.rng, self._log_priors(offer) - self._log_priors(now))
        self.at.scales[:, columns] = np.where(taken, offer.scales, now.scales)

    def _draw_slopes(self, columns: IntArray) -> None:
        """Given their scales, as the best fit to a perturbed response and prior mean."""
        now, root, normal = self._of(columns), self.root[:, columns], self.rng.standard_normal
        from_prior = (now.noise / self.prior.slope_sd(now.scales, now.slab)) ** 2
        information = root.T @ root
        # Centred on a noisy copy of the slopes, the ridge changes no distribution.
        ridge = _RIDGE * information.diagonal()
        pull = (self.misfit + now.noise * normal(self.misfit.shape)) @ root - from_prior * now.b
        pull += now.noise * np.sqrt(from_prior + 2 * ridge) * normal(pull.shape)
        precision = information + (from_prior[:, None] + ridge) * np.eye(len(ridge))
        change = np.linalg.solve(precision, pull[..., None])[..., 0]
        self.at.b[:, columns] += change
        self.misfit -= change @ root.T

    def _consider(
        self, columns: IntArray | slice, now: Draws, offer: Draws, log_ratio: FloatArray
    ) -> None:
        """Metropolis's test of an offer that changes only these columns and the shared scales."""
        misfit = self.misfit - (offer.b - now.b) @ self.root[:, columns].T
        log_ratio += self._height(offer, misfit) - self._height(now, self.misfit)
        taken = accepts(self.rng, log_ratio)
        b, scales, tau, slab, _ = offer.where(taken, now)
        self.at.b[:, columns], self.at.scales[:, columns] = b, scales
        self.at = self.at._replace(tau=tau, slab=slab)
        np.copyto(self.misfit, misfit, where=taken[:, None])

    def _height(self, at: Draws, misfit: FloatArray) -> FloatArray:
        shared = self.prior.log_prior_of_logs(at.tau, at.slab, at.noise)[:, 0]
        return self._log_lik(misfit) + shared + self._log_priors(at).sum(axis=1)

    def _log_lik(self, misfit: FloatArray) -> FloatArray:
        return -np.vecdot(misfit, misfit) / (2 * self.at.noise[:, 0] ** 2)

    def _log_priors(self, at: Draws) -> FloatArray:
        """Of each slope with its scale."""
        local, sd = at.scales / at.tau, self.prior.slope_sd(at.scales, at.slab)
        return -np.log((local + 1 / local) * sd) - (at.b / sd) ** 2 / 2

    def _of(self, columns: IntArray) -> Draws:
        return self.at._replace(b=self.at.b[:, columns], scales=self.at.scales[:, columns])
