"""Settling the prior of a positive parameter, such as sigma or a group SD."""

from dataclasses import replace

from bvs_stan.errors import PriorError
from bvs_stan.model.families import Auxiliary, AuxiliaryPrior
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.fixed import Distribution, OnPositive


def auxiliary_prior(
    observations: Observations, parameter: Auxiliary, prior: object = None, per: float = 1.0
) -> AuxiliaryPrior:
    """The prior as written, or else the default. The parameter is of a column whose SD is `per`."""
    prior = prior or OnPositive(parameter.default, autoscale=True)
    unit = observations.prior_scale[1] / per if parameter.scales_with_response else 1.0
    resolved = None
    if isinstance(prior, OnPositive):
        factor = unit ** (2 if prior.prior.kind == "inv_gamma" else 1) if prior.autoscale else 1
        resolved = replace(prior.prior, scale=prior.prior.scale * factor)
    elif isinstance(prior, Distribution):
        resolved = AuxiliaryPrior(prior.kind, **prior.scalars(parameter.option, unit))
    kinds = ["exponential", "gamma", "normal", "student_t"]
    kinds += ["inv_gamma"] * parameter.scales_with_response + ["flat"] * (not parameter.levels_off)
    if resolved is None or resolved.kind not in (*kinds, parameter.default.kind):
        raise PriorError(
            f"{prior!r} cannot be the prior of {parameter.name}: use {', '.join(kinds)} or cauchy."
        )
    return replace(resolved, lower=parameter.default.lower)
