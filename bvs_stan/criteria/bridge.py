"""Bridge sampling: the integral of a density, from draws of it.

References
----------
Meng and Wong (1996), Statistica Sinica 6, 831-860.
Frühwirth-Schnatter (2004), Econometrics Journal 7, 143-167.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.errors import UnavailableError, with_warnings
from bvs_stan.posterior import diagnostics

# Evaluations stop early at the first error, and a result is distrusted beyond the second.
ERROR_SOUGHT, HIGHEST_TRUSTED_ERROR = 0.005, 0.1
FEWEST_DRAWS, FEWEST_DRAWS_A_DIMENSION = 200, 20
_FIRST_STAGE = 600
_MOST_PROPOSALS_A_DRAW = 8
_MOST_ITERATIONS = 1000
_MOST_VALUES = 2**23


@dataclass(frozen=True, repr=False)
class Evidence:
    """The log marginal likelihood, its Monte Carlo error, and any reasons to distrust them."""

    log_ml: float
    mcse: float
    problems: tuple[str, ...] = ()

    def __repr__(self) -> str:
        first = f"Log marginal likelihood {self.log_ml:.3f} (Monte Carlo error {self.mcse:.2g})"
        return with_warnings([first], self.problems)


def bridge(
    log_density: Callable[[FloatArray], FloatArray],
    draws: FloatArray,
    rng: np.random.Generator,
    independent: int = 0,
) -> Evidence:
    """The log integral of a density, given its draws shaped (chain, draw, coordinate).

    The first half of each chain shapes a normal proposal and the second half crosses the bridge:
    using the same draws for both would bias the result downwards. The proposal leaves the last
    `independent` coordinates uncorrelated, so that they may outnumber the draws.
    """
    chains, length, dimension = draws.shape
    proposal = _Normal.fit(draws[:, : length // 2].reshape(-1, dimension), independent)
    held_out = draws[:, length // 2 :]
    available = held_out.shape[1]

    def log_ratio(points: FloatArray) -> FloatArray:
        return log_density(points) - proposal.log_density(points)

    at_draws, at_proposals = np.zeros((chains, 0)), np.zeros(0)
    first = min(available, max(_FIRST_STAGE // chains, 50))
    for used, factor in ((first, 1), (available, 1), (available, _MOST_PROPOSALS_A_DRAW)):
        more = held_out[:, at_draws.shape[1] : used].reshape(-1, dimension)
        at_draws = np.hstack([at_draws, log_ratio(more).reshape(chains, len(more) // chains)])
        for part in blocks(factor * at_draws.size - len(at_proposals), dimension, _MOST_VALUES):
            offers = proposal.sample(rng, part.stop - part.start)
            at_proposals = np.concatenate([at_proposals, log_ratio(offers)])
        log_ml, mcse, settled = solve(at_draws, at_proposals)
        if settled and mcse < ERROR_SOUGHT * (1 if used < available else 3):
            break
    return Evidence(
        log_ml, mcse, _problems(chains * length, dimension - independent, mcse, settled)
    )


@dataclass(frozen=True, eq=False)
class _Normal:
    """`root` is the Cholesky factor of the correlations of the first coordinates."""

    mean: FloatArray
    sd: FloatArray
    root: FloatArray

    @classmethod
    def fit(cls, points: FloatArray, independent: int) -> Self:
        """Correlations are shrunk by their own noise (Schäfer and Strimmer 2005)."""
        mean, sd = points.mean(axis=0), points.std(axis=0)
        if not (sd > 0).all():
            raise UnavailableError("Bridge sampling needs draws that vary, and these are stuck.")
        joint = len(sd) - independent
        u = (points[:, :joint] - mean[:joint]) / sd[:joint]
        count, identity = len(u), np.eye(joint)
        correlation = u.T @ u / count
        noise = (((u**2).T @ u**2 / count - correlation**2) * (1 - identity)).sum() / count
        shrinkage = np.clip(noise / max(((correlation - identity) ** 2).sum(), 1e-300), 1e-6, 1)
        shrunk = (1 - shrinkage) * correlation + shrinkage * identity
        return cls(mean, sd, np.linalg.cholesky(shrunk))

    def sample(self, rng: np.random.Generator, count: int) -> FloatArray:
        u, joint = rng.standard_normal((count, len(self.mean))), len(self.root)
        u[:, :joint] = u[:, :joint] @ self.root.T
        return self.mean + self.sd * u

    def log_density(self, points: FloatArray) -> FloatArray:
        u, joint = (points - self.mean) / self.sd, len(self.root)
        u[:, :joint] = solve_triangular(self.root, u[:, :joint].T, lower=True).T
        volume = np.log(np.diag(self.root)).sum() + np.log(math.sqrt(2 * math.pi) * self.sd).sum()
        return -0.5 * (u * u).sum(axis=1) - volume


def solve(at_draws: FloatArray, at_proposals: FloatArray) -> tuple[float, float, bool]:
    """From log ratios of the two densities: the estimate, its error, and whether it settled."""
    if not np.isfinite(at_draws).all() or not np.isfinite(at_proposals).any():
        raise UnavailableError("Bridge sampling failed: the density is zero where it was tried.")
    # Correlated draws count for fewer; a constant ratio, from a perfect proposal, has no ESS.
    effective = np.fmin(diagnostics.ess_bulk(at_draws), at_draws.size)
    log_odds = math.log(effective / len(at_proposals))
    log_ml, change = float(np.median(at_draws)), math.inf
    for _ in range(_MOST_ITERATIONS):
        above = expit(at_proposals - log_ml + log_odds)
        below = expit(log_ml - at_draws - log_odds)
        if not (above.any() and below.any()):
            raise UnavailableError("Bridge sampling failed: no normal overlaps this posterior.")
        change = math.log(above.mean() / below.mean()) - log_odds
        log_ml += change
        if abs(change) < 1e-7:
            break
    from_draws = float(np.nan_to_num(diagnostics.mcse(below / below.mean())))
    from_proposals = np.std(above / above.mean()) / math.sqrt(len(above))
    return log_ml, math.hypot(from_draws, from_proposals), abs(change) < 1e-3


def _problems(draws: int, dimension: int, mcse: float, settled: bool) -> tuple[str, ...]:
    needed = max(FEWEST_DRAWS, FEWEST_DRAWS_A_DIMENSION * dimension)
    problems = {
        f"{draws} draws are too few for bridge sampling in {dimension} dimensions, so the "
        f"evidence is unreliable. Raise iter, for at least {needed} draws.": draws < needed,
        "The bridge did not settle, so the evidence is unreliable. Raise iter.": not settled,
    }
    return (*(problem for problem, found in problems.items() if found), *error_problems(mcse))


def error_problems(mcse: float) -> tuple[str, ...]:
    """The reason to distrust an evidence with this error, if there is one."""
    if mcse <= HIGHEST_TRUSTED_ERROR:
        return ()
    return (
        f"The evidence is unreliable: its Monte Carlo error is {mcse:.2g}, and an error that large "
        "is itself uncertain. Raise iter.",
    )
