"""The empirical-Bayes Lasso's estimate, with `a` and `b` chosen by cross-validation."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError
from bvs_stan.estimates.cross_validation import Splits, cross_validate, sparsest_of_the_best
from bvs_stan.estimates.estimate import Estimate
from bvs_stan.estimates.variance_search import Peak, ScaledRegression, climb
from bvs_stan.model.observations import Observations, separating_columns


@dataclass(frozen=True, eq=False, repr=False)
class EbLasso(Estimate):
    """`cross_validation` has a row for each `a` and `b` tried; it is None if both were given."""

    a: float
    b: float
    center: bool
    seed: int
    cross_validation: pd.DataFrame | None

    @property
    def selected(self) -> list[str]:
        """The columns whose coefficients are not zero."""
        design = self.observations.design
        slopes = self.theta[int(design.intercept) :]
        return [design.columns[j] for j in np.flatnonzero(slopes)]


def fit_eb_lasso(
    observations: Observations,
    a: float | None,
    b: float | None,
    center: bool,
    seed: int,
    progress: bool | None,
) -> EbLasso:
    """The estimate, with whichever of `a` and `b` is None chosen by cross-validation."""
    observations.refuse_groups("eb_lasso")
    if not observations.design.columns:
        raise DataError("eb_lasso selects among predictors, and the formula has none.")
    tried = None
    if a is None or b is None:
        splits = Splits.of(observations, center, np.random.default_rng(seed))
        tried = cross_validate(splits, a, b, progress)
        a, b = sparsest_of_the_best(tried)
    regression = ScaledRegression.of(observations, center)
    peak, reached = climb(regression, a, b)
    problems = _problems(observations, peak, reached)
    auxiliary = {name: one.item() for name, one in regression.scale.blocks(peak.logs).items()}
    if observations.family.linear:
        auxiliary["sigma"] = math.sqrt(peak.noise)
    theta = peak.theta / regression.norms
    return EbLasso(observations, theta, auxiliary, problems, a, b, center, seed, tried)


def _problems(observations: Observations, peak: Peak, reached: bool) -> tuple[str, ...]:
    if not reached:
        return (
            f"The search did not settle, and stopped with {len(peak.active)} coefficients for "
            f"{observations.n} rows. Raise a, or lower b, to let fewer in.",
        )
    columns = separating_columns(observations.family, observations.reduced, peak.active)
    if slopes := [observations.labels[j] for j in columns if j >= observations.design.intercept]:
        return (
            f"Separation: {listing(slopes)} can predict some rows perfectly, so a and b, not the "
            "data, set the coefficients' size.",
        )
    return ()
