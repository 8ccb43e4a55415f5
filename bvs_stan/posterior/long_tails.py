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
# The draws' root mean square over their mean size, past which the mean of 4000 errs by a tenth.
_WILD = 6.0


def wild(draws: FloatArray, size: FloatArray) -> BoolArray:
    """For each row of draws, whether a few of them are so far beyond `size` as to make the mean."""
    with np.errstate(over="ignore"):
        return np.sqrt(np.vecdot(draws, draws) / draws.shape[-1]) > _WILD * size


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
