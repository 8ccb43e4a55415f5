"""Effective sample size and R-hat, for many quantities at once.

They equal ArviZ's. It takes them one quantity at a time, which costs more than most fits do.
Every array is shaped (..., chain, draw), and a quantity that never varies gets NaN.

References
----------
Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16, 667-718.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bvs_stan.arrays import FloatArray


def halves(chains: FloatArray) -> FloatArray:
    """Each chain as two, so that a drift shows as a disagreement."""
    half = chains.shape[-1] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], axis=-2)


def normal_scores(chains: FloatArray) -> FloatArray:
    """The normal quantile of each draw's rank among all. Ties share their mean rank."""
    size = math.prod(chains.shape[-2:])
    pooled = chains.reshape(-1, size)
    order = (pooled.argsort(axis=1) + size * np.arange(len(pooled))[:, None]).ravel()
    ordered = pooled.ravel()[order]
    fresh = np.append(True, ordered[1:] != ordered[:-1])
    fresh[::size] = True
    starts = np.flatnonzero(fresh)
    ties = np.diff(starts, append=len(order))
    scores = np.empty(len(order))
    scores[order] = _scores_of_half_ranks(size)[2 * (starts % size) + ties - 1].repeat(ties)
    return scores.reshape(chains.shape)


def r_hat(chains: FloatArray) -> FloatArray:
    """The root of the pooled variance over the variance within chains."""
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(_pooled_variance(chains, within) / within)


def ess(chains: FloatArray) -> FloatArray:
    """The effective sample size of the mean, by Geyer's initial monotone sequence."""
    count, length = chains.shape[-2:]
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - chains.mean(axis=-1, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariance = fft.irfft(power, padded)[..., :length] / length
    within = covariance[..., 0] * length / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rho = 1 - (within[..., None] - covariance) / _pooled_variance(chains, within)[..., None]
    rho[..., 0] = 1
    # The estimate is capped, because chains that alternate could make it anything.
    return count * length / np.maximum(_correlation_time(rho), 1 / math.log10(count * length))


def _correlation_time(rho: FloatArray) -> FloatArray:
    """From pairs of lags, for as long as their sums are positive, and never letting those rise."""
    even = rho[..., : max(rho.shape[-1] - 2, 1) : 2]
    pairs = even + rho[..., 1 : 2 * even.shape[-1] : 2]
    ended = pairs <= 0
    ended[..., -1] = True
    last = ended.argmax(axis=-1)[..., None]
    total = (np.minimum.accumulate(pairs, axis=-1) * (np.arange(pairs.shape[-1]) < last)).sum(-1)
    spare, whole = (np.take_along_axis(part, last, axis=-1)[..., 0] for part in (even, pairs))
    return 2 * total - 1 + np.where(whole >= 0, spare, np.maximum(spare, 0))


def _pooled_variance(chains: FloatArray, within: FloatArray) -> FloatArray:
    length = chains.shape[-1]
    return within * (length - 1) / length + chains.mean(axis=-1).var(axis=-1, ddof=1)


@lru_cache(maxsize=1)
def _scores_of_half_ranks(size: int) -> FloatArray:
    """For the ranks 1, 1.5, 2 and so on, with Blom's offset."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
