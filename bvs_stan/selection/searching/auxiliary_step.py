"""Moving a family's auxiliaries between the sweeps of a search, given the linear predictor.

Candidates are scattered about a point that is itself scattered about the present values. They and
the present values are then alike in every way, so one is chosen in proportion to its posterior.
That needs only the family's own Python, and one call of it.

References
----------
Tjelmeland (2004), "Using all Metropolis-Hastings proposals to estimate mean values", NTNU.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.selection.laplace import fit_auxiliaries
from bvs_stan.selection.problem import Problem

CANDIDATES_PER_AUXILIARY = 6
SCATTER_IN_SDS = 1.3
# Some moves are wide, for the long tail of a parameter at which the likelihood levels off.
STRETCHES = (1, 1, 6)


@dataclass(frozen=True)
class AuxiliaryStep:
    """`root` is that of the scatter's covariance, in the auxiliaries' logs."""

    problem: Problem
    root: FloatArray

    @classmethod
    def suited_to(cls, problem: Problem, values: FloatArray) -> Self:
        """For chains that are near this parameter vector."""
        eta, logs = problem.predictor(values), values[len(problem.columns) + 1 :]
        roots = fit_auxiliaries(problem, eta[None], logs[None], np.zeros(1))[1]
        return cls(problem, SCATTER_IN_SDS * roots[0])

    def move(self, rng: np.random.Generator, eta: FloatArray, values: FloatArray) -> None:
        """Update the logs that end `values`."""
        size = len(self.root)
        noise = rng.standard_normal((CANDIDATES_PER_AUXILIARY * size, size))
        noise *= STRETCHES[rng.integers(len(STRETCHES))]
        candidates = values[-size:] + (noise - noise[0]) @ self.root.T
        heights = self.problem.log_joint(np.tile(eta, (len(noise), 1)), candidates)
        values[-size:] = candidates[np.argmax(heights + rng.gumbel(size=len(noise)))]
