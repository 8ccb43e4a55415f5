"""The maximum of a likelihood, found by statsmodels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from statsmodels.base.model import LikelihoodModel

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families import Family, Reduced
from bvs_stan.model.observations.separation import BOUNDED_MOVE, curvature

# The distance that may remain to the maximum, in standard errors.
_SETTLED = 1e-4
# Past this condition number of the curvature, a short Newton step may be rounding.
_WELL_CONDITIONED = 1e6
_QUIETLY = {"disp": False, "skip_hessian": True, "warn_convergence": False}


@dataclass(frozen=True, eq=False)
class Maximum:
    """`root @ root.T` is the coefficients' covariance, with sigma at 1.

    `rules_out_separation` is the test of `separating_columns`, made where it costs nothing more.
    """

    coefficients: FloatArray
    root: FloatArray
    rules_out_separation: bool


def solve(family: Family, data: Reduced) -> Maximum | None:
    """Where the likelihood levels off, if that can be found. The columns must be orthonormal."""
    model, found = _Model(family, data), np.zeros(data.x.shape[1])
    try:
        if not family.linear:
            # Newton's method alone overshoots where a few rows have extreme predictors or offsets.
            options = {"min_method": "trust-exact", "gtol": 1e-9, "maxiter": 500}
            found = model.fit(found, method="minimize", **options, **_QUIETLY).params
        found = model.fit(found, method="newton", maxiter=2, ridge_factor=0, **_QUIETLY).params
        information = -model.hessian(found)
        root = np.linalg.inv(np.linalg.cholesky(information)).T
    except np.linalg.LinAlgError:
        return None
    if family.linear:
        return Maximum(found, root, rules_out_separation=True)
    whitened = model.score(found) @ root
    if not np.linalg.norm(whitened) < _SETTLED:
        return None
    still = np.abs(data.x @ (root @ whitened)).max() < BOUNDED_MOVE
    return Maximum(found, root, bool(still and np.linalg.cond(information) < _WELL_CONDITIONED))


@dataclass(frozen=True, eq=False)
class _Point:
    """The likelihood at one linear predictor. Each pass over the rows is made once, if at all."""

    family: Family
    data: Reduced
    eta: FloatArray

    @cached_property
    def score_and_curvature(self) -> tuple[FloatArray, FloatArray]:
        return self.family.score_and_curvature(
            self.data.y, self.data.weights, self.eta, self.family.nominal
        )

    @cached_property
    def curvature(self) -> FloatArray:
        return curvature(self.data.x, self.score_and_curvature[1])


class _Model(LikelihoodModel):
    """Our family's likelihood. That of statsmodels' GLM clips probabilities near 0 and 1."""

    def __init__(self, family: Family, data: Reduced) -> None:
        super().__init__(data.y, data.x, hasconst=False)
        self._params, self._point = np.zeros(data.x.shape[1]), _Point(family, data, data.offset)

    def loglike(self, params: FloatArray) -> float:
        at = self._at(params)
        return float(
            at.family.log_kernel(at.data.y, at.data.weights, at.eta, at.family.nominal).sum()
        )

    def score(self, params: FloatArray) -> FloatArray:
        return self._at(params).score_and_curvature[0] @ self.exog

    def hessian(self, params: FloatArray) -> FloatArray:
        return -self._at(params).curvature

    def _at(self, params: FloatArray) -> _Point:
        """The optimisers ask for each point several times over, so the last one is kept."""
        if not np.array_equal(params, self._params):
            eta = self._point.data.offset + self.exog @ params
            self._params, self._point = params.copy(), replace(self._point, eta=eta)
        return self._point
