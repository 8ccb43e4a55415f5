"""A fit's marginal likelihood."""

from functools import partial

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.criteria.bridge import Evidence, bridge, error_problems
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted
from bvs_stan.programs import target_of


@criterion
def bridge_sampler(fit: Fitted) -> Evidence:
    """The evidence, by bridge sampling on the Stan program's density or from a search."""
    if fit.model.observations.pseudo:
        raise UnavailableError(
            "The evidence is undefined, because some weights are not whole numbers, so the "
            "weighted likelihood is not the probability of any data. Compare by LOO."
        )
    if improper := fit.model.improper:
        raise UnavailableError(
            f"The evidence is undefined, because the prior of {listing(improper)} is flat and "
            "has no normalising constant. Give every parameter a proper prior."
        )
    settings = fit.settings
    if fit.model.selects:
        log_ml, mcse = map(float, selection.log_evidence(fit.model, fit.posterior, settings))
        return Evidence(log_ml, mcse, error_problems(mcse))
    target = target_of(fit.model)
    return bridge(
        partial(target.log_densities, cores=settings.cores),
        target.coordinates(fit.posterior),
        settings.rng("bridge"),
    )
