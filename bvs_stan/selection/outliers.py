"""Which rows a heavy-tailed family takes for outliers, where there is more than one answer.

A few rows with extreme predictors can hold a fit at a lesser mode, and neither importance sampling
nor a search would ever leave it. So every model starts from the best mode of the full one.
"""

from dataclasses import replace
from typing import NamedTuple

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.priors import resolve_priors
from bvs_stan.programs.modes import find_modes


class FullFit(NamedTuple):
    """A mode of the model with every term: its linear predictor, and the auxiliaries' logs."""

    eta: FloatArray
    logs: FloatArray


def full_fits(model: Model) -> list[FullFit]:
    """The best such mode and its rivals. None, if there can be but one, or the rows are too few."""
    few = model.observations.count <= 2 * len(model.observations.labels)
    if model.family.log_concave or model.prior_only or few:
        return []
    observations, priors = resolve_priors(model.observations)
    modes = find_modes(Model(observations, replace(priors, auxiliary=model.priors.auxiliary)))
    data = observations.reduced
    return [FullFit(data.offset + data.x @ one.mode, one.auxiliaries.mode) for one in modes]
