"""Means, Monte Carlo errors and R-hat from sums over batches of sweeps.

A search of ten thousand terms cannot keep every sweep, and needs no more than these sums.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.posterior import Selection, mixing
from bvs_stan.posterior.selection import RESOLVING_ERRORS

BATCHES = 32


@dataclass(frozen=True)
class BatchMeans:
    """Means of estimates and of their squares, as (chain, batch, quantity), over `length` each."""

    means: FloatArray
    squares: FloatArray
    length: int

    @classmethod
    def of_draws(cls, draws: BoolArray | FloatArray) -> Self:
        """From draws as (chain, draw, quantity). The first few may not fill a batch."""
        chains, count, width = draws.shape
        length = max(1, count // BATCHES)
        batched = draws[:, count % length :].reshape(chains, count // length, length, width)
        return cls(batched.mean(axis=2), (batched * batched).mean(axis=2), length)

    @property
    def sweeps(self) -> int:
        """The sweeps of all chains."""
        return self.means.shape[0] * self.means.shape[1] * self.length

    @property
    def mean(self) -> FloatArray:
        return self.means.mean(axis=(0, 1))

    @property
    def lately(self) -> FloatArray:
        """Each chain's means over the second half of its batches."""
        return self.means[:, self.means.shape[1] // 2 :].mean(axis=1)

    @property
    def mcse(self) -> FloatArray:
        """No less than one sweep's share, so that a constant never looks exact."""
        return np.maximum(self.error, 1 / self.sweeps)

    @property
    def error(self) -> FloatArray:
        """From the effective number of batches, with every chain about the common mean.

        Chains that sit apart are then correlated at every lag, and the error is that of their
        few means.
        """
        chains, batches, _ = self.means.shape
        series = np.moveaxis(self.means, 2, 0)
        worth: FloatArray = np.ones(1)
        if batches >= 4:
            worth = mixing.ess(series if chains > 1 else mixing.halves(series))
        worth = np.minimum(np.nan_to_num(worth, nan=1), chains * batches)
        # Centring took one degree of freedom from however many independent batches there are.
        return np.sqrt(self.means.var(axis=(0, 1)) / np.maximum(worth - 1, worth / 2))

    @property
    def r_hat(self) -> FloatArray:
        """Split R-hat: NaN where nothing ever varied, and huge where only the chains differ."""
        half = self.means.shape[1] // 2
        means, squares = (
            values[:, : 2 * half].reshape(-1, half, values.shape[2]).mean(axis=1)
            for values in (self.means, self.squares)
        )
        rounding = 1e-12 * squares.mean(axis=0)
        within, between = (squares - means**2).mean(axis=0), means.var(axis=0, ddof=1)
        with np.errstate(all="ignore"):
            r_hat = np.sqrt(1 + between / np.maximum(within, rounding))
        return np.where(within + between > rounding, r_hat, np.nan)

    def selection(self, method: str, forced: BoolArray, budget: int = 0) -> Selection:
        """The record of these as inclusion probabilities."""
        pip, mcse = np.clip(self.mean, 0, 1), np.where(forced, 0, self.mcse)
        # A mean of small conditional probabilities can be precise far below one sweep's share.
        log_odds = logit(np.where(pip > RESOLVING_ERRORS * self.error, pip, np.nan))
        return Selection(method, pip, mcse, self.r_hat, log_odds, self.sweeps, budget)

    def extended(self, other: Self) -> Self:
        """With further batches of the same length, merged in pairs once there are enough."""
        means = np.concatenate([self.means, other.means], axis=1)
        squares = np.concatenate([self.squares, other.squares], axis=1)
        if means.shape[1] < 2 * BATCHES:
            return type(self)(means, squares, self.length)
        merged = ((values[:, ::2] + values[:, 1::2]) / 2 for values in (means, squares))
        return type(self)(next(merged), next(merged), 2 * self.length)


def mean_error(draws: FloatArray) -> FloatArray:
    """The Monte Carlo errors of the means of draws by chain and draw, which may be mostly zero."""
    unit = np.ptp(draws, axis=(0, 1))
    return unit * BatchMeans.of_draws((draws - draws[0, 0]) / np.where(unit > 0, unit, 1)).mcse


def least_ess(draws: FloatArray) -> float:
    """The smallest effective sample size among the quantities that vary."""
    draws = draws[..., np.ptp(draws, axis=(0, 1)) > 0]
    return float((draws.var(axis=(0, 1)) / mean_error(draws) ** 2).min(initial=np.inf))
