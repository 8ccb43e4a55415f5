"""Evidence and draws by Laplace's approximation, corrected by importance sampling.

Proposals come from the mixture of all the models' approximations, so the correction is spent
where the posterior's mass is.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.progress import progress_bar
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.laplace_over_auxiliary import AtOtherAuxiliaries
from bvs_stan.selection.laplace_over_g import AtOtherWidths
from bvs_stan.selection.model_stacks import batches, half_log_det, quadratic
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.quadrature import Spectra
from bvs_stan.selection.quadrature_over_g import SpectraOverG
from bvs_stan.selection.variational import refined
from bvs_stan.selection.walls import SHARP_WALL, SOFT_WALL, widened

# A few proposals from a t distribution keep the weights bounded. Auxiliaries are skewed, and need
# more. So does all of a posterior that had to be refined, with heavier tails.
HEAVY_SHARE, SKEWED_SHARE, HEAVY_DF, REFINED_DF = 0.05, 0.5, 4, 2
# Coefficients spread as about this power of sigma: under 1, since nu and the prior hold them too.
SPREAD = 0.6
# Models are refined down to this log of their probability over the best's, and so many rows in all.
REFINED_REACH, MOST_REFINED_ROWS = 10.0, 10**6


@dataclass(frozen=True)
class Proposals:
    """Draws from the mixture: the model, its parameters, and the log importance weight."""

    picks: IntArray
    values: FloatArray
    log_weights: FloatArray

    def joined(self, other: Self) -> Self:
        """These draws, and then the other's."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


class ExactMixture:
    """The posteriors of some Gaussian models. `log_joint` is each one's prior times evidence."""

    def __init__(self, problem: Problem, models: BoolArray, bar: Any) -> None:
        self.problem, self.models = problem, models
        self.kind = kind = SpectraOverG if problem.width else Spectra
        self.log_joint = problem.prior.log_probability(models) + problem.constant
        for batch in batches(problem, models, partial(kind.room, problem, drawing=False)):
            self.log_joint[batch.places] += kind.of(problem, batch).log_integral()
            bar.update(len(batch.places))

    def propose(self, rng: np.random.Generator, size: int) -> Proposals:
        """Independent draws, which need no weights."""
        problem, (picks, rows) = self.problem, _pick_models(rng, self.log_joint, size)
        drawn, counts = np.unique(picks, return_counts=True)
        values = np.zeros((size, len(problem.columns) + 2))
        for batch in batches(
            problem, self.models[drawn], partial(self.kind.room, problem, drawing=True)
        ):
            draws = self.kind.of(problem, batch).draws(counts[batch.places], rng)
            for model, columns, draw in zip(drawn[batch.places], batch.columns, draws, strict=True):
                values[rows[model][:, None], columns], values[rows[model], -1] = draw
        return Proposals(picks, values, np.zeros(size))


class Mixture:
    """The same for any other family, by Laplace's approximation of each model."""

    def __init__(self, problem: Problem, models: BoolArray, bar: Any) -> None:
        self.problem, self.refined, self.gridded = problem, False, np.zeros(len(models), bool)
        self.parts: list[Normals] = []
        self.narrowness = np.ones(len(models))
        self.log_joint = problem.prior.log_probability(models) + problem.constant
        self.log_joint += len(problem.auxiliaries) * np.log(2 * np.pi) / 2
        for batch in batches(problem, models, lambda size: (size + 1) * len(problem.response)):
            part, self.narrowness[batch.places] = widened(problem, Normals.of(problem, batch))
            prior = np.linalg.cholesky(batch.precision)
            self.log_joint[batch.places] += self._log_masses(part) + half_log_det(prior)
            self.parts.append(part)
            bar.update(len(batch.places))
        # A wall's fault may never show in the weights.
        if self.narrowness[self.log_joint > self.log_joint.max() - REFINED_REACH].max() > SOFT_WALL:
            self.refine()

    @property
    def refinable(self) -> bool:
        """Where there can be other modes, uneven weights are a sign of those, and must stay so."""
        return self.problem.family.log_concave and not self.refined

    def refine(self) -> None:
        """Fit the likeliest models more closely, for a posterior that is skewed."""
        ranked, most = (
            np.sort(self.log_joint)[::-1],
            MOST_REFINED_ROWS // len(self.problem.response),
        )
        likely = self.log_joint >= max(ranked[0] - REFINED_REACH, ranked[: most + 1][-1])
        likely &= self.narrowness <= SHARP_WALL
        for place, part in enumerate(self.parts):
            self.parts[place] = better = refined(self.problem, part, likely[part.batch.places])
            self.log_joint[part.batch.places] += self._log_masses(better) - self._log_masses(part)
        alone = len(self.problem.auxiliaries) == 1 and not self.problem.family.has_sigma
        self.refined, self.gridded = True, likely & alone
        for part in self.parts:
            for index in np.flatnonzero(self.gridded[part.batch.places]).tolist():
                gain = AtOtherAuxiliaries.of(self.problem, part, index).log_gain
                self.log_joint[part.batch.places[index]] += gain

    def _log_masses(self, part: Normals) -> FloatArray:
        if (width := self.problem.width) is None:
            return part.log_mass
        return part.log_mass + logsumexp(AtOtherWidths.of(width, part, slice(None)).heights(), 1)

    @property
    def share_of_rivals(self) -> float:
        """The mass of the models' other modes, which is left out, over that which is weighed."""
        chances = softmax(self.log_joint)
        return float(sum(chances[part.batch.places] @ part.rival for part in self.parts))

    def propose(self, rng: np.random.Generator, size: int) -> Proposals:
        """Independent draws, with weights that would all be 1 if Laplace were exact."""
        picks, rows = _pick_models(rng, self.log_joint, size)
        width = len(self.problem.columns)
        values, log_weights = np.zeros((size, width + len(self.problem.scalars))), np.empty(size)
        for part in self.parts:
            for index, model in enumerate(part.batch.places):
                if (own := rows.get(model)) is not None:
                    beta, logs, log_weights[own] = self._propose_within(rng, part, index, len(own))
                    values[own[:, None], part.batch.columns[index]] = beta
                    values[own, width + 1 :] = logs
        return Proposals(picks, values, log_weights)

    def correct(self, proposals: Proposals) -> tuple[FloatArray, FloatArray]:
        """Each model's log of prior times evidence, and the variance of that.

        A model too unlikely to have been proposed is given the others' mean weight.
        """
        picks, top, models = proposals.picks, proposals.log_weights.max(), len(self.log_joint)
        weights = np.exp(proposals.log_weights - top)
        counts = np.bincount(picks, minlength=models)
        totals = np.bincount(picks, weights, models)
        means = np.where(totals > 0, totals / np.maximum(counts, 1), weights.mean())
        squares = np.bincount(picks, (weights - means[picks]) ** 2, models) + weights.var()
        variance = squares / np.maximum(counts, 1) ** 2 / np.maximum(means, 1e-100) ** 2
        return self.log_joint + top + np.log(means), variance

    def _propose_within(
        self, rng: np.random.Generator, part: Normals, index: int, size: int
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        problem, columns = self.problem, self.problem.columns[part.batch.columns[index]]
        share, df = (SKEWED_SHARE, REFINED_DF) if self.refined else (HEAVY_SHARE, HEAVY_DF)
        noise, log_proposal = _standard_proposals(rng, size, len(columns), share, df)
        if problem.width:
            widened = AtOtherWidths.of(problem.width, part, slice(index, index + 1))
            noise, change = widened.moved(rng, noise)
            log_proposal += change
        if self.gridded[part.batch.places[index]]:
            noise, change = AtOtherAuxiliaries.of(problem, part, index).moved(rng, noise)
            log_proposal += change
        while noise.shape[1] < part.mode.shape[1]:
            more, log_density = _standard_proposals(rng, size, 1, SKEWED_SHARE, df)
            noise, log_proposal = np.hstack([noise, more]), log_proposal + log_density
        steps, mode = noise @ part.root[index].T, part.mode[index]
        if problem.family.has_sigma:
            steps[:, : len(columns)] *= np.exp(SPREAD * steps[:, [len(columns)]])
            log_proposal -= SPREAD * len(columns) * steps[:, len(columns)]
        beta, logs = np.hsplit(mode + steps, [len(columns)])
        log_joint = -quadratic(part.batch.precision[index], beta) / 2
        for rows in blocks(size, len(problem.response)):
            log_joint[rows] += problem.log_joint(beta[rows] @ columns + problem.offset, logs[rows])
        return beta, logs, log_joint - part.log_joint[index] - log_proposal


def mixture_of(
    problem: Problem, models: BoolArray, progress: bool | None
) -> ExactMixture | Mixture:
    """Weigh these models, exactly if they are Gaussian."""
    with progress_bar(len(models), "Weighing models", progress, " models") as bar:
        return (ExactMixture if problem.log_sigma else Mixture)(problem, models, bar)


def efficiency(log_weights: FloatArray) -> float:
    """The effective share of the draws."""
    weights = softmax(log_weights)
    return float(1 / (weights @ weights) / len(weights))


def _pick_models(
    rng: np.random.Generator, log_joint: FloatArray, size: int
) -> tuple[IntArray, dict[int, IntArray]]:
    """Draws of the model, and for each model that was drawn, its places among them."""
    picks = rng.choice(len(log_joint), size, p=softmax(log_joint))
    drawn, counts = np.unique(picks, return_counts=True)
    places = np.split(np.argsort(picks, kind="stable"), np.cumsum(counts)[:-1])
    return picks, dict(zip(drawn.tolist(), places, strict=True))


def _standard_proposals(
    rng: np.random.Generator, size: int, width: int, share: float, df: float
) -> tuple[FloatArray, FloatArray]:
    """Normal draws with a share of t ones, and their log density less the normal's constant."""
    heavy = rng.random(size) < share
    stretch = np.where(heavy, np.sqrt(df / rng.chisquare(df, size)), 1)
    noise = rng.standard_normal((size, width)) * stretch[:, None]
    squares, power = (noise**2).sum(axis=1), (df + width) / 2
    constant = gammaln(power) - gammaln(df / 2) - width / 2 * np.log(df / 2)
    student = constant - power * np.log1p(squares / df)
    return noise, np.logaddexp(np.log1p(-share) - squares / 2, np.log(share) + student)
