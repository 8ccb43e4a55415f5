"""A shrinkage program's density, with the priors and whitening in Stan and the rows in NumPy.

Stan takes one point at a time, where many points can share NumPy's pass over the rows. So the
program runs without rows, and with the `tilt` of shrinkage_whitening.stanfunctions in their place.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.programs.many_points import ManyPoints
from bvs_stan.programs.shared_data import common_data
from bvs_stan.programs.target import Target
from bvs_stan.programs.whitening import Whitening


@dataclass(frozen=True, eq=False)
class SplitDensity:
    """That of `target`, whose coefficients lie near the mode of `at`. Points are rows of z."""

    target: Target
    at: Whitening

    @property
    def has_gradients(self) -> bool:
        return self.at.basis.dense and not self.target.model.family.auxiliaries

    def parameters(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """The log prior of z, the coefficients, the prior's scales, and the auxiliaries."""
        prior, gradients = self._stan.log_density_gradients(np.hstack([z, np.zeros_like(z)]))
        values, ends = gradients[:, z.shape[1] :], (len(self.at.mode), self.target.data["S"])
        return prior, values[:, : ends[0]], values[:, ends[0] : sum(ends)], values[:, sum(ends) :]

    @np.errstate(all="ignore")
    def log_densities(self, z: FloatArray, cores: int) -> FloatArray:
        prior, theta, _, aux = self.parameters(z)
        names = [one.name for one in self.target.model.family.auxiliaries]
        blocks = {"theta": theta, **dict(zip(names, aux.T, strict=True))}
        total = prior + self._likelihood.log_lik(blocks, cores)
        return np.where(np.isfinite(total), total, -np.inf)

    def gradients(self, z: FloatArray) -> FloatArray:
        size = z.shape[1]
        coefficients = slice(size, size + len(self.at.mode))
        points = np.zeros((len(z), 2 * size))
        points[:, :size] = z
        theta = self._stan.log_density_gradients(points)[1][:, coefficients]
        points[:, coefficients] = self._likelihood.gradients_in_theta(theta)
        return self._stan.log_density_gradients(points)[1][:, :size]

    @cached_property
    def _stan(self) -> Density:
        no_rows = common_data(replace(self.target.model, prior_only=True))
        return Density(self.target.program, self.target.data | no_rows | {"tilted": 1})

    @cached_property
    def _likelihood(self) -> ManyPoints:
        model = self.target.model
        return ManyPoints(model.family, model.conditioning_data, self.at)
