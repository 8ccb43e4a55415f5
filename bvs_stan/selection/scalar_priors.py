"""The prior of an intercept, as a density that the solvers can evaluate."""

from dataclasses import replace

from bvs_stan.model.priors import Independent
from bvs_stan.selection.problem import Scalar


def shift_scalar(prior: Independent, origin: float) -> Scalar:
    """The density of the intercept less `origin`, under a prior that is proper and not normal."""
    shifted = replace(prior, location=prior.location - origin)
    return Scalar(shifted.distribution(0).logpdf, float(shifted.location[0]), float(prior.scale[0]))
