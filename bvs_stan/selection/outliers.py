"""Which rows a heavy-tailed family takes for outliers, where there is more than one answer.

A few rows with extreme predictors can hold a fit at a lesser mode, and neither importance sampling
nor a search would ever leave it. So every model starts from the best mode of the full one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.priors import Correlated, resolve_priors
from bvs_stan.programs.modes import APART, find_modes, log_posterior_of

# Two log sigmas that are nearer than this are taken to be of one mode.
LEAST_LOG_RATIO = 0.4


class FullFit(NamedTuple):
    """A linear predictor and the auxiliaries' logs, such as a mode of the model with every term."""

    eta: FloatArray
    logs: FloatArray


def full_fits(model: Model, slab: Callable[[], Correlated] | None) -> list[FullFit]:
    """The best such mode and its rivals. None, if there can be but one, or the rows are too few.

    A fixed `slab` can make outliers of rows that a far larger slope would fit. A mode that the data
    alone would choose is then a rival, however little the slab leaves it.
    """
    few = model.observations.count <= 2 * len(model.observations.labels)
    if model.family.log_concave or model.prior_only or few:
        return []
    observations, priors = resolve_priors(model.observations)
    free = Model(observations, replace(priors, auxiliary=model.priors.auxiliary))
    modes = find_modes(free)
    if slab and model.design.columns:
        held = free.with_priors(slopes=slab())
        climb = log_posterior_of(held).climb
        chosen, modes = climb(modes[0].mode, modes[0].auxiliaries.mode).whitening, find_modes(held)
        if min(one.distance_to(chosen) for one in modes) > APART:
            modes.append(chosen)
    data = observations.reduced
    return [FullFit(data.offset + data.x @ one.mode, one.auxiliaries.mode) for one in modes]
