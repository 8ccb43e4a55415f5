"""The data that every Stan program shares: the observations, and the fixed priors."""

from collections.abc import Collection
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import LimitError
from bvs_stan.model import Model
from bvs_stan.model.families import AuxiliaryPrior, Reduced
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.resolved import CoefficientPrior

# The kinds' codes in priors.stanfunctions and glm.stan.
COEFFICIENT_KINDS = ("flat", "normal", "student_t", "laplace", "skew_normal", "multi_normal")
AUXILIARY_KINDS = (
    "flat", "normal", "student_t", "exponential", "inv_gamma", "jeffreys", "gamma", "frechet"
)  # fmt: skip
# Stan's data passes through JSON, at about 130 bytes a value.
MOST_STAN_VALUES = 30_000_000


def common_data(model: Model, data: Reduced | None = None) -> dict[str, Any]:
    """The data of shared_data.stanpart, but for the auxiliaries' whitening.

    `data` stands in for the model's own rows, if a program wants them in another form.
    """
    data, family, priors = data or model.conditioning_data, model.family, model.priors
    if not model.prior_only:
        check_stan_size(model.observations)
    integers, summaries = family.integer_response(data), family.stan_summaries(data)
    auxiliary = [priors.auxiliary[one.name] for one in family.auxiliaries]
    kinds, settings = positive_data(auxiliary)
    return {
        "family": family.stan_code,
        "has_intercept": int(model.design.intercept),
        "M": len(data.y),
        "P": len(model.design.columns),
        "X": data.x,
        "y": data.y,
        "M_int": len(integers),
        "y_int": integers,
        "weights": data.weights,
        "offsets": data.offset,
        "M_summaries": len(summaries),
        "summaries": summaries,
        "log_constant": data.constant,
        "centre": model.observations.centre,
        "intercept_kind": COEFFICIENT_KINDS.index(priors.intercept.kind),
        "intercept_settings": prior_settings(priors.intercept),
        "A": len(auxiliary),
        "has_sigma": int(family.has_sigma),
        "aux_lower": np.array([one.lower for one in auxiliary], float),
        "aux_kind": kinds,
        "aux_settings": settings,
    }


def positive_data(priors: Collection[AuxiliaryPrior]) -> tuple[IntArray, FloatArray]:
    """The kinds and the settings that Stan's `auxiliary_prior` takes."""
    settings = [(one.location, one.scale, one.df, one.shape) for one in priors]
    kinds = [AUXILIARY_KINDS.index(one.kind) for one in priors]
    return np.array(kinds, np.int64), np.reshape(settings, (-1, 4))


def slope_data(slopes: CoefficientPrior) -> dict[str, Any]:
    """The data of a fixed prior on the slopes."""
    if isinstance(slopes, Correlated):
        kind, cholesky = "multi_normal", slopes.cholesky / slopes.sd[:, None]
        slopes = Independent.of("normal", len(slopes.mean), slopes.mean, slopes.sd)
    else:
        assert isinstance(slopes, Independent)
        kind, cholesky = slopes.kind, np.zeros((0, 0))
    return {
        "slope_kind": COEFFICIENT_KINDS.index(kind),
        "slope_settings": prior_settings(slopes),
        "slope_correlation": cholesky,
    }


def check_stan_size(observations: Observations) -> None:
    """Refuse more data than Stan can be handed."""
    rows, columns = observations.n, len(observations.labels)
    if rows * columns > MOST_STAN_VALUES:
        rows = len(observations.reduced.y)
    if rows * columns > MOST_STAN_VALUES:
        raise LimitError(
            f"{rows:,} distinct rows by {columns:,} columns pass the limit of "
            f"{MOST_STAN_VALUES:,} values that Stan can be given. Use fewer rows or columns."
        )


def prior_settings(prior: Independent) -> FloatArray:
    """A row of location, scale, df and shape for each coefficient."""
    return np.column_stack([prior.location, prior.scale, prior.df, prior.shape])
