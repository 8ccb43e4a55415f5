"""Projecting a reference's draws, one by one, on a submodel's columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families import Family, Gaussian
from bvs_stan.projection.alike import fit_alike
from bvs_stan.projection.closest import Objective, Solution, fit_one, information_of, typical

# The least share of a row's own fit that the other rows are taken to supply.
LEAST_SUPPORT = 1e-6


def fitting_family(family: Family) -> Family:
    """The family whose likelihood fits a submodel. Expected responses have no outliers."""
    return Gaussian() if family.link == "identity" else family


@dataclass(frozen=True, eq=False)
class ProjectedDraws:
    """A reference's `eta`, by draw and row, and its projection on the orthonormal columns `x`.

    `aux` are the reference's auxiliaries, and `fitted_with` those that the projection held fixed.
    Each has a row for each draw.
    """

    family: Family
    objective: Objective
    x: FloatArray
    eta: FloatArray
    aux: Blocks
    fitted_with: Blocks
    coefficients: FloatArray

    @classmethod
    def of(
        cls, family: Family, objective: Objective, x: FloatArray, eta: FloatArray, aux: Blocks
    ) -> Self:
        if objective.family.linear:
            exact = (eta - objective.offset) @ (objective.weights[:, None] * x)
            return cls(family, objective, x, eta, aux, objective.family.nominal, exact)
        targets, (usual, starts) = family.mean(eta), _first_order(objective, x, eta, aux)
        coefficients = fit_alike(objective, x, targets, aux, starts, usual)
        first = cls(family, objective, x, eta, aux, aux, coefficients)
        if not aux:
            return first
        # A wider noise weighs the rows differently.
        wider = first.auxiliaries()
        usual = fit_one(objective, x, eta.mean(axis=0), typical(wider))
        coefficients = fit_alike(objective, x, targets, wider, coefficients, usual)
        return cls(family, objective, x, eta, aux, wider, coefficients)

    def auxiliaries(self) -> Blocks:
        """The submodel's own, by draw."""
        if not self.aux:
            return {}
        parts = self.family.discrepancy(self.eta, self._own_eta())
        gaps, sizes = (part @ self.objective.weights for part in parts)
        return self.family.widened(self.aux, (gaps / sizes)[:, None])

    def without(self, rows: IntArray, removed: FloatArray) -> tuple[FloatArray, Blocks]:
        """Each row's linear predictor and auxiliaries, had it so much less weight in the fit.

        This is one Newton step from the fit to all rows, which is exact under least squares.
        """
        if not removed.any():
            unmoved = self.coefficients @ self.x[rows].T + self.objective.offset[rows]
            return unmoved, self.auxiliaries()
        whole, x = self._own_eta(), self.x[rows]
        eta, own = self.eta[:, rows], whole[:, rows]
        score, curvature = self.objective.family.derivatives(
            self.family.mean(eta), own, self.fitted_with
        )
        reach = removed * ((x @ np.linalg.inv(self._information(whole))) * x).sum(axis=-1)
        support = 1 - reach * curvature
        # A row that alone sets a coefficient has nothing to be moved by but rounding.
        move = np.where(support > LEAST_SUPPORT, reach * score, 0) / support.clip(LEAST_SUPPORT)
        left_out = own - move
        if not self.aux:
            return left_out, {}
        gaps, sizes = self.family.discrepancy(self.eta, whole)
        own_gaps = np.sqrt(gaps[:, rows] * self.family.discrepancy(eta, left_out)[0])
        gaps = (gaps @ self.objective.weights)[:, None] - removed * own_gaps
        sizes = (sizes @ self.objective.weights)[:, None] - removed * sizes[:, rows]
        return left_out, self.family.widened(self.aux, gaps.clip(0) / sizes)

    def _own_eta(self) -> FloatArray:
        return self.objective.eta(self.x, self.coefficients)

    def _information(self, own_eta: FloatArray) -> FloatArray:
        if self.objective.family.linear:
            return np.eye(self.x.shape[1])[None]
        _, curvature = self.family.score_and_curvature(
            self.family.mean(self.eta), self.objective.weights, own_eta, self.fitted_with
        )
        return information_of(self.x, curvature)


def _first_order(
    objective: Objective, x: FloatArray, eta: FloatArray, aux: Blocks
) -> tuple[Solution, FloatArray]:
    """The mean draw's projection, and each draw's to first order about that."""
    middle, usual = eta.mean(axis=0), typical(aux)
    centre = fit_one(objective, x, middle, usual)
    _, curvature = objective.family.score_and_curvature(
        objective.family.mean(middle), objective.weights, middle[None], usual
    )
    pull = (eta - middle) @ (x * curvature.T)
    return centre, centre.coefficients + np.linalg.solve(centre.information[0], pull.T).T
