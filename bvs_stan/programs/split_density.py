"""A shrinkage program's density, with the priors and whitening in Stan and the rows in NumPy.

Stan takes one point at a time, where many points can share NumPy's pass over the rows. So the
program runs without rows, and with the `tilt` of shrinkage_whitening.stanfunctions in their place.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.model.blocks import Blocks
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
        prior, gradients = self._stan.log_density_gradients(_untilted(z))
        values, ends = gradients[:, z.shape[1] :], (len(self.at.mode), self.target.data["S"])
        return prior, values[:, : ends[0]], values[:, ends[0] : sum(ends)], values[:, sum(ends) :]

    def log_densities(self, z: FloatArray, cores: int) -> FloatArray:
        prior, theta, _, aux = self.parameters(z)
        return self._likelihood.log_posterior(prior, self._blocks(theta, aux), cores)

    def gradients(self, z: FloatArray) -> FloatArray:
        return self._gradients(z, self.parameters(z)[1])

    def log_densities_and_gradients(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        prior, theta, _, _ = self.parameters(z)
        return self._likelihood.log_posterior(prior, {"theta": theta}, 1), self._gradients(z, theta)

    def _gradients(self, z: FloatArray, theta: FloatArray) -> FloatArray:
        points, size = _untilted(z), z.shape[1]
        points[:, size : size + theta.shape[1]] = self._likelihood.gradients_in_theta(theta)
        return self._stan.log_density_gradients(points)[1][:, :size]

    def _blocks(self, theta: FloatArray, aux: FloatArray) -> Blocks:
        names = [one.name for one in self.target.model.family.auxiliaries]
        return {"theta": theta, **dict(zip(names, aux.T, strict=True))}

    @cached_property
    def _stan(self) -> Density:
        no_rows = common_data(replace(self.target.model, prior_only=True))
        return Density(self.target.program, self.target.data | no_rows | {"tilted": 1})

    @cached_property
    def _likelihood(self) -> ManyPoints:
        model = self.target.model
        return ManyPoints(model.family, model.conditioning_data, self.at)


def _untilted(z: FloatArray) -> FloatArray:
    points = np.zeros((len(z), 2 * z.shape[1]))
    points[:, : z.shape[1]] = z
    return points
