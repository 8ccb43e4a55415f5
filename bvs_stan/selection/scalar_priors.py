"""The prior of an intercept, as a density that the solvers can evaluate."""

from bvs_stan.model.priors import Independent
from bvs_stan.selection.problem import Scalar


def shift_scalar(prior: Independent, origin: float) -> Scalar:
    """The density of the intercept less `origin`, under a prior that is proper and not normal."""
    from scipy import stats

    location, scale = float(prior.location[0]) - origin, float(prior.scale[0])
    frozen = {
        "student_t": stats.t(prior.df[0], location, scale),
        "laplace": stats.laplace(location, scale),
        "skew_normal": stats.skewnorm(prior.shape[0], location, scale),
    }[prior.kind]
    return Scalar(frozen.logpdf, location, scale)
