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
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import ndtri

from bvs_stan.arrays import BoolArray, FloatArray

# So many lags are quicker summed one by one than all are by Fourier transform, and usually suffice.
_NEAR_LAGS = 26


def halves(chains: FloatArray) -> FloatArray:
    """Each chain as two, so that a drift shows as a disagreement."""
    half = chains.shape[-1] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], axis=-2)


def normal_scores(chains: FloatArray) -> FloatArray:
    """The normal quantile of each draw's rank among all. Ties share their mean rank."""
    size = math.prod(chains.shape[-2:])
    pooled = chains.reshape(-1, size)
    before = size * np.arange(len(pooled))[:, None]
    order = (pooled.argsort(axis=1) + before).ravel()
    ordered = pooled.take(order)
    fresh = np.ones(len(order) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=fresh[1:-1])
    fresh[::size] = True
    edges = fresh.nonzero()[0]
    twice_ranks = (edges[:-1] + edges[1:]).repeat(np.diff(edges)).reshape(-1, size)
    twice_ranks -= 2 * before + 1
    scores = np.empty(len(order))
    scores[order] = _scores_of_half_ranks(size).take(twice_ranks.ravel())
    return scores.reshape(chains.shape)


def r_hat(chains: FloatArray) -> FloatArray:
    """The root of the pooled variance over the variance within chains."""
    count, length = chains.shape[-2:]
    centred, between = _centred(chains)
    spread = np.vecdot(centred, centred).sum(axis=-1) / (count * length)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((1 + between / spread) * (length - 1) / length)


def ess(chains: FloatArray) -> FloatArray:
    """The effective sample size of the mean, by Geyer's initial monotone sequence."""
    count, length = chains.shape[-2:]
    centred, between = _centred(chains.reshape(-1, count, length), _NEAR_LAGS)
    # The zeros after each chain keep its products apart from those of the next.
    joined = centred.reshape(len(centred), count * (length + _NEAR_LAGS))
    lagged = sliding_window_view(joined, joined.shape[1] - _NEAR_LAGS, axis=1)
    products = np.vecdot(lagged[:, :1], lagged[:, : min(_NEAR_LAGS, length)])
    time, unfinished = _correlation_time(products / (count * length), between, length)
    if unfinished.any():
        padded = fft.next_fast_len(2 * length, real=True)
        spectrum = fft.rfft(centred[unfinished, :, :length], padded)
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
        covariance = fft.irfft(power, padded)[:, :length] / length
        time[unfinished] = _correlation_time(covariance, between[unfinished], length)[0]
    # The estimate is capped, because chains that alternate could make it anything.
    time = np.maximum(time, 1 / math.log10(count * length))
    return (count * length / time).reshape(chains.shape[:-2])


def _centred(chains: FloatArray, zeros: int = 0) -> tuple[FloatArray, FloatArray]:
    """Each chain less its mean, and followed by zeros; and the variance of those means."""
    means, length = chains.mean(axis=-1, keepdims=True), chains.shape[-1]
    centred = np.zeros((*chains.shape[:-1], length + zeros))
    np.subtract(chains, means, out=centred[..., :length])
    return centred, means[..., 0].var(axis=-1, ddof=1)


@np.errstate(divide="ignore", invalid="ignore")
def _correlation_time(
    covariance: FloatArray, between: FloatArray, length: int
) -> tuple[FloatArray, BoolArray]:
    """From pairs of lags, for as long as their sums are positive, and never letting those rise.

    With it comes whether they were still positive at the last lag given.
    """
    spread = covariance[:, :1]
    rho = 1 - (spread * length / (length - 1) - covariance) / (spread + between[:, None])
    rho[:, 0] = 1
    even = rho[:, : max(rho.shape[1] - 2, 1) : 2]
    pairs = even + rho[:, 1 : 2 * even.shape[1] : 2]
    ended = pairs <= 0
    unfinished = np.asarray(~ended.any(axis=1))
    ended[:, -1] = True
    last, every = ended.argmax(axis=1), np.arange(len(rho))
    counted = np.minimum.accumulate(pairs, axis=1) * (np.arange(pairs.shape[1]) < last[:, None])
    spare = np.where(pairs[every, last] >= 0, even[every, last], np.maximum(even[every, last], 0))
    return 2 * counted.sum(axis=1) - 1 + spare, unfinished


@lru_cache(maxsize=1)
def _scores_of_half_ranks(size: int) -> FloatArray:
    """For the ranks 1, 1.5, 2 and so on, with Blom's offset."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
