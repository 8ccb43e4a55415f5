"""A family's auxiliaries as one vector without bounds, which is how solvers and samplers move."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.auxiliary import AuxiliaryPrior
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.reduced import Reduced


@dataclass(frozen=True, eq=False)
class LogScale:
    """`logs` holds the log of each auxiliary's excess over its lower bound, along its last axis."""

    family: Family
    priors: Mapping[str, AuxiliaryPrior]

    def start(self, unit: float) -> FloatArray:
        """The logs of the nominal values, for a response whose SD is `unit`."""
        nominal = [
            one.nominal * (unit if one.scales_with_response else 1)
            for one in self.family.auxiliaries
        ]
        return np.log(np.where(nominal > self.lower, nominal - self.lower, 1))

    @property
    def lower(self) -> FloatArray:
        return np.array([one.default.lower for one in self.family.auxiliaries], float)

    def blocks(self, logs: FloatArray) -> dict[str, FloatArray]:
        """The auxiliaries by name, with a draw for each row of `logs`."""
        values = self.lower + np.exp(np.atleast_2d(logs))
        return {one.name: values[..., a] for a, one in enumerate(self.family.auxiliaries)}

    def logs(self, parameters: Blocks) -> FloatArray:
        """The inverse of `blocks`, for parameters that include "theta"."""
        columns = [parameters[one.name] for one in self.family.auxiliaries]
        values = np.reshape(columns, (len(columns), len(parameters["theta"])))
        return np.log(values.T - self.lower)

    def noise(self, logs: FloatArray) -> float:
        """Sigma at one point, or 1 in a family without it."""
        return float(np.exp(logs[0])) if self.family.has_sigma else 1.0

    def log_lik(self, data: Reduced, theta: FloatArray, logs: FloatArray) -> FloatArray:
        """The log likelihood at one `theta`, for each row of `logs`."""
        parameters = {"theta": np.tile(theta, (len(logs), 1)), **self.blocks(logs)}
        return self.family.total_log_lik(data, parameters)

    def log_prior(self, logs: FloatArray) -> FloatArray:
        """The prior density of each row of `logs`, with the Jacobian."""
        densities = (self.priors[name].log_density(x) for name, x in self.blocks(logs).items())
        return sum(densities, logs.sum(axis=-1))
