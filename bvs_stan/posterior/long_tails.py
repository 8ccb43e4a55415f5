"""Quantities whose draws have no mean worth reporting.

One is an auxiliary such as a negative binomial's. Where the likelihood levels off as a parameter
grows, the posterior has the tail of the prior. If the data makes that tail unlikely, no draw
reaches it, and the draws' mean serves. Another is the exponential of anything very uncertain.
"""

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.model import Model, without_mean
from bvs_stan.model.blocks import Blocks, mean_draw
from bvs_stan.posterior.posterior import Fitted

# The draws' SD in interquartile ranges, past which a few of them make the mean.
_LONG = 2.5
# A draw is huge if it is this many times the mean size. Huge draws are capped if that takes this
# share off the mean size. Among a few draws, none could be so many times their mean.
HUGE, _HUGE_AMONG_FEW, _LEAST_CUT = 100, 10, 0.2


def tamed(draws: FloatArray, usual: FloatArray | float = 0.0) -> tuple[FloatArray, BoolArray]:
    """Rows of draws, capped where a few huge ones would make the mean; and which rows those are.

    The cap is `HUGE` times the mean size after capping, or times what is `usual` if that is more.
    Zeros are not counted, as they would make all draws of a rarely included term look huge.
    """
    sizes = np.sort(np.abs(draws), axis=1)
    capped = np.arange(sizes.shape[1])[::-1]
    counts = np.count_nonzero(sizes, axis=1)[:, None]
    room = counts / np.clip(counts / 4, _HUGE_AMONG_FEW, HUGE) - capped
    with np.errstate(all="ignore"):
        caps = sizes.cumsum(axis=1) / room
        fewest = np.where(
            (room > 0) & (caps >= sizes) & (caps < np.inf), capped, sizes.shape[1] - 1
        ).min(axis=1)
        cap = np.fmax(caps[np.arange(len(caps)), -1 - fewest], HUGE * usual)[:, None]
        cut = np.minimum(sizes, cap).sum(axis=1) < (1 - _LEAST_CUT) * sizes.sum(axis=1)
    return np.where(cut[:, None], draws.clip(-cap, cap), draws), cut


def unbounded(model: Model) -> list[str]:
    """The auxiliaries whose prior has no mean, and whose likelihood does not bound them."""
    priors = {
        one.name: model.priors.auxiliary[one.name]
        for one in model.family.auxiliaries
        if one.levels_off
    }
    return [
        name
        for name, prior in priors.items()
        if {"frechet": prior.shape, "student_t": prior.df}.get(prior.kind, np.inf) <= 1
    ]


def long_tailed(fit: Fitted) -> list[str]:
    """The labels of those whose draws reach the tail."""
    draws = {name: fit.posterior.blocks[name] for name in unbounded(fit.model)}
    return [
        fit.model.layout.name(name)
        for name, values in draws.items()
        if values.std() > _LONG * np.ptp(np.quantile(values, [0.25, 0.75]))
    ]


def meanless(fit: Fitted) -> list[str]:
    """The labels of all the parameters whose draws' mean is not to be reported."""
    return [*without_mean(fit.model), *long_tailed(fit)]


def central_draw(fit: Fitted) -> Blocks:
    """The mean of every block as a single draw, but the median of an unbounded auxiliary."""
    pooled = fit.posterior.pooled
    medians = {name: np.median(pooled[name], keepdims=True) for name in unbounded(fit.model)}
    return {**mean_draw(pooled), **medians}
