"""Settling a model's three priors against its data."""

from dataclasses import replace

from bvs_stan.errors import PriorError
from bvs_stan.model.families import Auxiliary, AuxiliaryPrior
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.default import default_slopes
from bvs_stan.model.priors.fixed import DEFAULT_SCALE, Distribution, OnSigma
from bvs_stan.model.priors.resolved import CoefficientPrior, Independent, Prior, Priors


def resolve_priors(
    observations: Observations,
    prior: Prior | None = None,
    prior_intercept: Prior | None = None,
    prior_aux: Prior | None = None,
) -> tuple[Observations, Priors]:
    """The observations, centred where the intercept's prior applies, and the priors in raw units.

    A prior that is None gets its default.
    """
    given = {"prior": prior, "prior_intercept": prior_intercept, "prior_aux": prior_aux}
    for name, value in given.items():
        if value is not None and not isinstance(value, Prior):
            raise PriorError(f"{name} must be a prior, such as normal(0, 1), not {value!r}.")
    family = observations.family
    if prior_aux is not None and "prior_aux" not in [one.option for one in family.auxiliaries]:
        raise PriorError(f"prior_aux is for sigma, which the {family.name} family lacks.")
    intercept = _intercept(observations, prior_intercept)
    slopes: CoefficientPrior
    if prior is None:
        slopes, centre = default_slopes(observations)
    else:
        slopes = prior.resolve(observations)
        centre = observations.default_centre if prior.default_scales else observations.centre
    auxiliary = {
        one.name: _auxiliary(observations, one, given[one.option]) for one in family.auxiliaries
    }
    if prior_intercept is None:
        observations = observations.centred_at(centre)
    return observations, Priors(intercept, slopes, auxiliary)


def _intercept(observations: Observations, prior: Prior | None) -> Independent:
    origin, unit = observations.prior_scale
    if not observations.design.intercept:
        if prior is not None:
            raise PriorError("prior_intercept was given, but the formula has no intercept.")
        return Independent.of("normal", 0)
    if prior is None:
        return Independent.of("normal", 1, origin, DEFAULT_SCALE * unit)
    if not isinstance(prior, Distribution):
        raise PriorError(f"{prior!r} cannot be the prior of the intercept.")
    return Independent.of(prior.kind, 1, **prior.scalars("prior_intercept", unit))


def _auxiliary(
    observations: Observations, parameter: Auxiliary, prior: Prior | None
) -> AuxiliaryPrior:
    prior = prior or OnSigma(parameter.default, autoscale=True)
    unit = observations.prior_scale[1] if parameter.scales_with_response else 1.0
    if isinstance(prior, OnSigma):
        factor = unit ** (2 if prior.prior.kind == "inv_gamma" else 1) if prior.autoscale else 1
        return replace(prior.prior, scale=prior.prior.scale * factor)
    if isinstance(prior, Distribution) and prior.kind in ("flat", "normal", "student_t"):
        return AuxiliaryPrior(prior.kind, **prior.scalars(parameter.option, unit))
    raise PriorError(
        f"{prior!r} cannot be the prior of {parameter.name}: use exponential, inv_gamma, normal, "
        "student_t, cauchy or flat."
    )
