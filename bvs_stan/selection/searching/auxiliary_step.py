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

# Candidates for each auxiliary. On few rows Python's own share is most of the cost, so there are as
# many as take this number of values of the likelihood.
FEWEST_CANDIDATES, MOST_CANDIDATES, CHEAP_VALUES = 6, 48, 8000
# In SDs. The usual scatter is this times the cube root of the number of candidates. One move in
# three is wide, for the long tail of a parameter at which the likelihood levels off.
USUAL_SCATTER, WIDE_SCATTER = 0.72, 8.0
# Inclusion depends much on the number of these moves, unless the sweeps move sigma themselves.
# Then a move, which costs as much as sweeping about so many rows, can come less often.
FEWEST_SWEEPS, MOST_SWEEPS, ROWS_PER_MOVE = 2, 16, 4500


@dataclass(frozen=True)
class AuxiliaryStep:
    """A move for every so many `sweeps`. `root` is that of the covariance of the logs."""

    problem: Problem
    root: FloatArray
    sweeps: int

    @classmethod
    def suited_to(cls, problem: Problem, values: FloatArray, rescaled: bool) -> Self:
        """For chains that are near this parameter vector, and whose sweeps may move sigma."""
        eta, logs = problem.predictor(values), values[len(problem.columns) + 1 :]
        roots = fit_auxiliaries(problem, eta[None], logs[None], np.zeros(1))[1]
        sweeps = ROWS_PER_MOVE // len(eta) if rescaled else 0
        return cls(problem, roots[0], min(max(sweeps, FEWEST_SWEEPS), MOST_SWEEPS))

    def move(self, rng: np.random.Generator, eta: FloatArray, values: FloatArray) -> None:
        """Update the logs that end `values`."""
        size = len(self.root)
        count = min(max(CHEAP_VALUES // (len(eta) * size), FEWEST_CANDIDATES), MOST_CANDIDATES)
        scatter = USUAL_SCATTER * count ** (1 / 3) if rng.integers(3) else WIDE_SCATTER
        noise = scatter * rng.standard_normal((count * size, size))
        candidates = values[-size:] + (noise - noise[0]) @ self.root.T
        heights = self.problem.log_joint(np.tile(eta, (len(noise), 1)), candidates)
        values[-size:] = candidates[np.argmax(heights + rng.gumbel(size=len(noise)))]
