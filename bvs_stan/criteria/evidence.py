"""A fit's marginal likelihood."""

import math
from functools import partial

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.criteria.bridge import Evidence, bridge, error_problems
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Settings
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.programs import Target, target_of
from bvs_stan.selection.grouped import Plan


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
    if fit.model.selects and fit.model.observations.groups:
        return _of_grouped_selection(fit)
    if fit.model.selects:
        log_ml, mcse = map(float, selection.log_evidence(fit.model, fit.posterior, settings))
        return Evidence(log_ml, mcse, error_problems(mcse))
    return _bridged(target_of(fit.model), fit.posterior, settings)


def _of_grouped_selection(fit: Fitted) -> Evidence:
    """The evidence of the model with every term, times the selection's Bayes factor over it."""
    plan = Plan.of(fit.model, fit.settings)
    run = plan.run(0)
    whole = _bridged(plan.method.reference, run.reference, fit.settings)
    log_bf, error = run.log_bayes_factor
    mcse = math.hypot(whole.mcse, error)
    return Evidence(whole.log_ml + log_bf, mcse, whole.problems or error_problems(mcse))


def _bridged(target: Target, posterior: Posterior, settings: Settings) -> Evidence:
    return bridge(
        partial(target.stan_log_densities, cores=settings.cores),
        target.coordinates(posterior),
        settings.rng("bridge"),
        target.independent_coordinates,
    )
