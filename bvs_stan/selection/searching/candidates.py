"""Candidates for a family's auxiliaries, among which the sweeps of a search may move.

One is drawn from each of several equally likely strata of a Cauchy distribution, but the present
values stand for their own stratum. If a candidate is weighed by its posterior over that density,
the posterior is left exact, wherever the Cauchy lies.

References
----------
Tjelmeland (2004), "Using all Metropolis-Hastings proposals to estimate mean values", NTNU.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.auxiliaries import Candidates
from bvs_stan.kernels.likelihood import Curves
from bvs_stan.kernels.record import Position
from bvs_stan.selection.laplace import fit_auxiliaries
from bvs_stan.selection.searching.working_regression import WorkingRegression

# The Cauchy's scale, in posterior SDs, is wide enough that the tails get several strata.
STRATA, SPREAD = 12, 1.5
# Their tables are costly, so candidates serve for this many sweeps.
LIFETIME = 64
# A sweep gives each kind of auxiliary as many steps as read this many rows, within these limits.
CHEAP_ROWS, FEWEST_STEPS, MOST_STEPS = 1000, 1, 4


@dataclass(frozen=True)
class CandidateSource:
    """The Cauchy distribution of the auxiliaries' logs, but for a sigma that moves freely."""

    shared: WorkingRegression
    centre: FloatArray
    spread: FloatArray

    @classmethod
    def near(cls, shared: WorkingRegression, draws: FloatArray) -> Self:
        """For chains that have been at these parameter vectors."""
        problem, free = shared.problem, int(len(shared.sigma_prior.points) > 0)
        eta, logs = problem.predictor(draws.mean(axis=0)), draws[:, len(problem.columns) + 1 :]
        centre = logs.mean(axis=0)
        root = fit_auxiliaries(problem, eta[None], centre[None], np.zeros(1))[1][0]
        spread = SPREAD * np.maximum(np.linalg.norm(root, axis=1), logs.std(axis=0))
        return cls(shared, centre[free:], spread[free:])

    @np.errstate(all="ignore")  # a candidate out of reach may overflow, and is never chosen
    def draw(self, rng: np.random.Generator, at: Position) -> tuple[Candidates, Curves]:
        """Candidates that include the auxiliaries of this position, and their curves."""
        shared, values, size = self.shared, at.values, len(self.centre)
        count, first = STRATA if size else 1, len(values) - size
        levels = rng.random((count, size))
        levels[:, :1] = (levels[:, :1] + np.arange(count)[:, None]) / count
        level = 0.5 + np.arctan((values[first:] - self.centre) / self.spread)[:1].sum() / np.pi
        chosen, points = min(int(level * count), count - 1), np.tile(values, (count, 1))
        points[:, first:] = self.centre + self.spread * np.tan(np.pi * (levels - 0.5))
        points[chosen] = values
        logs, free = points[:, first:].copy(), len(shared.sigma_prior.points) > 0
        curves, scales = shared.table.at(points, chosen)
        log_weights = shared.table.lacking(curves, points, at.predictor)
        log_weights += np.log1p(((logs - self.centre) / self.spread) ** 2).sum(axis=1)
        weights = shared.problem.weights
        steps = min(max(CHEAP_ROWS // len(weights), FEWEST_STEPS), MOST_STEPS) * (free + (size > 0))
        scales /= np.exp(values[first - 1]) if free else 1
        rest = shared.sigma_prior, float(weights.sum()), steps
        return Candidates(logs, log_weights, scales, *rest), curves
