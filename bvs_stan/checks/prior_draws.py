"""Draws from a fit's prior, to set beside its posterior."""

from dataclasses import replace

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.inference import infer
from bvs_stan.model import Model
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.priors import Independent
from bvs_stan.posterior import Fitted


def prior_draws(fit: Fitted) -> FloatArray:
    """Draws by parameters from the prior, with the intercept centred."""
    settings = replace(fit.settings, iter=None, warmup=None, thin=1, algorithm="auto")
    prior = infer(replace(_made_proper(fit.model), prior_only=True), settings)
    theta = prior.pooled["theta"]
    return np.hstack([theta, prior.parameters().reshape(prior.size, -1)[:, theta.shape[1] :]])


def _made_proper(model: Model) -> Model:
    """Stand-ins for a flat intercept and scales, so that the slopes' prior can be sampled."""
    if not model.priors.intercept.proper:
        model = model.with_priors(intercept=Independent.of("normal", 1))
    if groups := model.priors.groups:
        model = model.with_priors(groups=replace(groups, sd=_proper(groups.sd)))
    return model.with_priors(auxiliary=_proper(model.priors.auxiliary))


def _proper(priors: dict[str, AuxiliaryPrior]) -> dict[str, AuxiliaryPrior]:
    stand_in = AuxiliaryPrior("exponential")
    return {name: one if one.proper else stand_in for name, one in priors.items()}
