"""The independence sampler for a posterior with separate modes, which NUTS would not weigh.

NUTS runs from each mode, in the coordinates that suit it, and a few t distributions are fitted to
each run's draws. Together they make one proposal, so a chain can go from any mode to any other in
one step. The draws of NUTS also show whether that proposal leaves any part of the posterior out.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from bvs_stan.arrays import FloatArray, blocks, log_sum_exp
from bvs_stan.model import Settings
from bvs_stan.model.settings import SEED_LIMIT
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.diagnostics import convergence_table
from bvs_stan.programs.modes import MOST_MODES
from bvs_stan.programs.target import Target
from bvs_stan.progress import progress_bar
from bvs_stan.sampling.independence import (
    HEAVIEST_WEIGHT,
    PILOT_DRAWS,
    chains_through,
    comfortable,
    too_long,
)
from bvs_stan.sampling.nuts import run_nuts
from bvs_stan.sampling.proposal import Proposal, Weighed
from bvs_stan.sampling.runs import planned_run, with_metric

MOST_DIMENSIONS = 100
_CHAINS, _WARMUP, _DRAWS = 4, 150, 1000
# With so many rows, draws are costly, and fewer will do as each mode is nearer to a normal.
_MANY_ROWS, _FEWER_DRAWS = 2000, 250
_MOST_PARTS, _ROUNDS_OF_FITTING = 8, 12
# The share of proposals that is spread evenly over the parts, whatever mass they seem to have.
_EVEN_SHARE = 0.4
_TRIAL_PROPOSALS, _BATCH = 8000, 8000
# All but this share of the draws of NUTS must hold a chain for at most so many kept draws.
_UNCOVERED, _LONGEST_HOLD = 0.005, 4
_MOST_THINNING = 256
# A point this far below the log density of all its run's draws has no weight, and may overflow.
_DEPTH = 100.0
# Runs from different modes whose R-hat passes this have not crossed between them.
_SEPARATE_R_HAT = 1.05


def across_separate_modes(target: Target, settings: Settings) -> Posterior | None:
    """Draws that pass every check, or None. There is still a caution if the modes lie far apart."""
    if target.width > MOST_DIMENSIONS or not (rivalry := target.rivalry):
        return None
    if len(target.modes) > MOST_MODES:
        return None
    rng = settings.rng("separate modes")
    runs = [_explored(one, settings, rng) for one in target.by_mode]
    with np.errstate(all="ignore"):  # a point that overflows has no weight
        mixture, thinning = _Mixture.of(target.by_mode, runs, rng).tuned(runs, rng)
        while thinning <= _MOST_THINNING and not too_long(target, settings, thinning):
            offered = mixture.offers(thinning, settings, rng)
            posterior = chains_through(offered, mixture.targets[0], settings, rng)
            stuck = softmax(offered.log_weight).max() * posterior.size > HEAVIEST_WEIGHT
            slow = settings.open_ended and posterior.problems and not comfortable(posterior)
            if not (stuck or slow):
                return replace(posterior, cautions=(rivalry.weighed,) * _separate(runs))
            thinning *= 4
    return None


def _explored(target: Target, settings: Settings, rng: np.random.Generator) -> Posterior:
    draws = _FEWER_DRAWS if len(target.model.conditioning_data.y) > _MANY_ROWS else _DRAWS
    lengths = {"chains": _CHAINS, "iter": _WARMUP + draws, "warmup": _WARMUP, "thin": 1}
    own = settings.changed(**lengths, seed=int(rng.integers(SEED_LIMIT)))
    run = with_metric(planned_run(own, _WARMUP, target.adapt_delta))
    return run_nuts(target, own, replace(run, label="Exploring a mode"))


def _separate(runs: list[Posterior]) -> bool:
    table = convergence_table(np.concatenate([run.parameters() for run in runs]), runs[0].labels)
    return not (table["r_hat"] <= _SEPARATE_R_HAT).all()


class _Part(NamedTuple):
    """A multivariate t in the z of one mode."""

    mode: int
    t: Proposal

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        return self.t.mean + self.t.draw(rng, count) @ self.t.root.T

    def log_density(self, z: FloatArray) -> FloatArray:
        u = solve_triangular(self.t.root, (z - self.t.mean).T, lower=True, check_finite=False)
        return self.t.log_density(u.T) - np.log(self.t.root.diagonal()).sum()


def _fitted(mode: int, z: FloatArray, rng: np.random.Generator) -> list[_Part]:
    """Parts for these draws by the EM algorithm, and one at the mode in case they all left it."""
    size, dimension = z.shape
    identity, df = np.eye(dimension), 4 + dimension
    count = int(np.clip(size / dimension**2, 1, _MOST_PARTS))
    gaps = np.linalg.norm((z[:, None] - rng.choice(z, count)) / z.std(axis=0), axis=2)
    belonging = np.eye(count)[gaps.argmin(axis=1)].T
    for _ in range(_ROUNDS_OF_FITTING):
        parts, sizes = [], belonging.sum(axis=1) + 1
        for weights, total in zip(belonging, sizes, strict=True):
            centred = z - (mean := weights @ z / total)
            scatter = (centred.T * weights) @ centred + dimension * identity
            root = np.linalg.cholesky(scatter / (total + dimension))
            parts.append(_Part(mode, Proposal(mean, root, df)))
        belonging = softmax(np.log(sizes)[:, None] + [one.log_density(z) for one in parts], axis=0)
    return [*parts, _Part(mode, Proposal(np.zeros(dimension), identity, df=4))]


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Its points are reported in the z of the first of the `targets`."""

    targets: list[Target]
    floors: list[float]
    parts: list[_Part]
    shares: FloatArray

    @classmethod
    def of(cls, targets: list[Target], runs: list[Posterior], rng: np.random.Generator) -> Self:
        """Fitted to every other draw, which leaves the rest to test it."""
        parts, floors = [], []
        for mode, (target, run) in enumerate(zip(targets, runs, strict=True)):
            z = np.concatenate(target.coordinates(run)[:, ::2])
            parts += _fitted(mode, z, rng)
            floors.append(target.log_densities(z).min() - _DEPTH)
        return cls(targets, floors, parts, np.full(len(parts), 1 / len(parts)))

    def tuned(self, runs: list[Posterior], rng: np.random.Generator) -> tuple[Self, int]:
        """With shares that follow the parts' masses; and the offers to make for each draw."""
        trial, by_part = self._proposed(rng, _TRIAL_PROPOSALS)
        weights, log_mean = softmax(trial.log_weight), log_sum_exp(trial.log_weight)
        masses = np.nan_to_num(softmax(by_part, axis=0)) @ weights
        mixture = replace(self, shares=(1 - _EVEN_SHARE) * masses + _EVEN_SHARE * self.shares)
        at_runs = np.concatenate([mixture._weighed(run)[0].log_weight[1::2] for run in runs])
        # A chain holds a point for about as many offers as its weight is times the mean.
        holds = _TRIAL_PROPOSALS * np.exp(at_runs - log_mean)
        usual, long = np.minimum(holds, _MOST_THINNING).mean(), np.quantile(holds, 1 - _UNCOVERED)
        needed = np.maximum(2 * usual, long / _LONGEST_HOLD)
        return mixture, math.ceil(np.fmin(needed, _MOST_THINNING + 1))

    def offers(self, thinning: int, settings: Settings, rng: np.random.Generator) -> Weighed:
        total, found = PILOT_DRAWS + thinning * settings.chains * settings.draws, []
        with progress_bar(total, "Sampling", settings.progress, "draw") as bar:
            for batch in blocks(total, 1, _BATCH):
                found.append(self._proposed(rng, batch.stop - batch.start)[0])
                bar.update(batch.stop - batch.start)
        return Weighed(*map(np.concatenate, zip(*found, strict=True)))

    def _proposed(self, rng: np.random.Generator, count: int) -> tuple[Weighed, FloatArray]:
        picks = rng.choice(len(self.parts), count, p=self.shares)
        points = np.empty((count, len(self.parts[0].t.mean)))
        for place, part in enumerate(self.parts):
            points[picks == place] = part.draw(rng, int((picks == place).sum()))
        found = Weighed(points, *np.full((2, count), -np.inf))
        by_part = np.full((len(self.parts), count), np.nan)
        modes = np.array([part.mode for part in self.parts])[picks]
        for mode, (target, floor) in enumerate(zip(self.targets, self.floors, strict=True)):
            own = np.flatnonzero(modes == mode)
            if len(own := own[target.log_densities(points[own]) > floor]):
                weighed, by_part[:, own] = self._weighed(
                    target.posterior_at(points[None, own], algorithm="")
                )
                for whole, values in zip(found, weighed, strict=True):
                    whole[own] = values
        return found, by_part

    def _weighed(self, draws: Posterior) -> tuple[Weighed, FloatArray]:
        """With the log of each part's density, times its share, over the posterior's.

        That ratio is the same in any coordinates, so each part is compared in its own.
        """
        z = [np.concatenate(target.coordinates(draws)) for target in self.targets]
        heights = [target.log_densities(own) for target, own in zip(self.targets, z, strict=True)]
        by_part = np.array([one.log_density(z[one.mode]) - heights[one.mode] for one in self.parts])
        by_part += np.log(self.shares)[:, None]
        log_weight = np.nan_to_num(-log_sum_exp(by_part), nan=-np.inf, neginf=-np.inf)
        return Weighed(z[0], heights[0], log_weight), by_part
