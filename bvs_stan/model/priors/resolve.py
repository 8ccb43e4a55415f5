"""Settling a model's priors against its data."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

from bvs_stan.errors import PriorError
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.default import default_slopes
from bvs_stan.model.priors.fixed import DEFAULT_SCALE, Distribution
from bvs_stan.model.priors.groups import resolve_group_priors
from bvs_stan.model.priors.positive import auxiliary_prior
from bvs_stan.model.priors.resolved import CoefficientPrior, Independent, Prior, Priors
from bvs_stan.model.priors.selection.slabs import Selecting
from bvs_stan.model.priors.values import positive


def resolve_priors(
    observations: Observations,
    prior: Prior | None = None,
    prior_intercept: Prior | None = None,
    prior_aux: Prior | None = None,
    prior_nu: Prior | float | None = None,
    prior_sd: Prior | Mapping[str, Prior] | None = None,
    prior_cor: Prior | None = None,
) -> tuple[Observations, Priors]:
    """The observations, centred where the intercept's prior applies, and the priors in raw units.

    A prior that is None gets its default.
    """
    if isinstance(prior_nu, Real):
        fixed = observations.family.fixing("prior_nu", positive("prior_nu", prior_nu))
        observations, prior_nu = replace(observations, family=fixed), None
    family, given = observations.family, {"prior_aux": prior_aux, "prior_nu": prior_nu}
    for name, value in {"prior": prior, "prior_intercept": prior_intercept, **given}.items():
        if value is not None and not isinstance(value, Prior):
            raise PriorError(f"{name} must be a prior, such as normal(0, 1), not {value!r}.")
    for name in given.keys() - {one.option for one in family.auxiliaries}:
        if given[name] is not None:
            raise PriorError(
                f"The {family.name} family lacks a parameter for {name}: leave it out."
            )
    by_default = prior is None or prior.default_scales
    intercept = _intercept(observations, prior_intercept, by_default)
    slopes: CoefficientPrior
    if prior is None:
        slopes, centre = default_slopes(observations)
    else:
        slopes = prior.resolve(observations)
        centre = observations.default_centre if by_default else observations.centre
    auxiliary = {
        one.name: auxiliary_prior(observations, one, given[one.option])
        for one in family.auxiliaries
    }
    groups = resolve_group_priors(observations, prior_sd, prior_cor)
    if prior_intercept is None:
        observations = observations.centred_at(centre)
    priors = Priors(intercept, slopes, auxiliary, groups)
    if isinstance(prior, Selecting):
        priors = prior.slab.complete(observations, priors, prior_aux is not None)
    return observations, priors


def _intercept(observations: Observations, prior: Prior | None, by_default: bool) -> Independent:
    """`by_default` says that the slopes' scales were left to the default too."""
    origin, unit = observations.prior_scale
    if by_default:
        origin = observations.default_origin
    if not observations.design.intercept:
        if prior is not None:
            raise PriorError("prior_intercept was given, but the formula has no intercept.")
        return Independent.of("normal", 0)
    if prior is None:
        return Independent.of("normal", 1, origin, DEFAULT_SCALE * unit)
    if not isinstance(prior, Distribution):
        raise PriorError(f"{prior!r} cannot be the prior of the intercept.")
    return Independent.of(prior.kind, 1, **prior.scalars("prior_intercept", unit))
