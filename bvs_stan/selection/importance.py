"""Evidence and draws by Laplace's approximation, corrected by importance sampling.

Proposals come from the mixture of all the models' approximations, so the correction is spent
where the posterior's mass is.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.selection import quadrature, quadrature_over_g
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.laplace_over_g import AtOtherWidths
from bvs_stan.selection.model_stacks import batches, half_log_det, quadratic
from bvs_stan.selection.problem import Problem

# A few proposals from a t distribution keep the weights bounded. Auxiliaries are skewed, and need
# more.
HEAVY_SHARE, SKEWED_SHARE, HEAVY_DF = 0.05, 0.5, 4
# Coefficients spread as about this power of sigma: under 1, since nu and the prior hold them too.
SPREAD = 0.6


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
        self.method = quadrature_over_g if problem.width else quadrature
        self.log_joint = problem.prior.log_probability(models)
        self.log_joint += self.method.log_evidence(problem, models, bar)

    def propose(self, rng: np.random.Generator, size: int) -> Proposals:
        """Independent draws, which need no weights."""
        picks = rng.choice(len(self.models), size, p=softmax(self.log_joint))
        values = self.method.draw(self.problem, self.models, picks, rng)
        return Proposals(picks, values, np.zeros(size))


class Mixture:
    """The same for any other family, by Laplace's approximation of each model."""

    def __init__(self, problem: Problem, models: BoolArray, bar: Any) -> None:
        self.problem = problem
        self.parts: list[Normals] = []
        self.log_joint = problem.prior.log_probability(models) + problem.constant
        self.log_joint += len(problem.auxiliaries) * np.log(2 * np.pi) / 2
        for batch in batches(problem, models, lambda size: (size + 1) * len(problem.response)):
            part, prior = Normals.of(problem, batch), np.linalg.cholesky(batch.precision)
            volume = half_log_det(prior) + half_log_det(part.root)
            self.log_joint[batch.places] += part.log_joint + volume
            if problem.width:
                heights = AtOtherWidths.of(problem.width, part, slice(None)).heights()
                self.log_joint[batch.places] += logsumexp(heights, axis=1)
            self.parts.append(part)
            bar.update(len(batch.places))

    def propose(self, rng: np.random.Generator, size: int) -> Proposals:
        """Independent draws, with weights that would all be 1 if Laplace were exact."""
        picks = rng.choice(len(self.log_joint), size, p=softmax(self.log_joint))
        order = np.argsort(picks, kind="stable")
        edges = np.searchsorted(picks[order], np.arange(len(self.log_joint) + 1))
        width = len(self.problem.columns)
        values, log_weights = np.zeros((size, width + len(self.problem.scalars))), np.empty(size)
        for part in self.parts:
            for index, model in enumerate(part.batch.places):
                own = order[edges[model] : edges[model + 1]]
                if len(own):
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
        noise, log_proposal = _standard_proposals(rng, size, len(columns), HEAVY_SHARE)
        if problem.width:
            widened = AtOtherWidths.of(problem.width, part, slice(index, index + 1))
            noise, change = widened.moved(rng, noise)
            log_proposal += change
        for _ in problem.auxiliaries:
            more, log_density = _standard_proposals(rng, size, 1, SKEWED_SHARE)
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


def efficiency(log_weights: FloatArray) -> float:
    """The effective share of the draws."""
    weights = softmax(log_weights)
    return float(1 / (weights @ weights) / len(weights))


def _standard_proposals(
    rng: np.random.Generator, size: int, width: int, share: float
) -> tuple[FloatArray, FloatArray]:
    """Normal draws with a share of t ones, and their log density less the normal's constant."""
    heavy = rng.random(size) < share
    stretch = np.where(heavy, np.sqrt(HEAVY_DF / rng.chisquare(HEAVY_DF, size)), 1)
    noise = rng.standard_normal((size, width)) * stretch[:, None]
    squares, power = (noise**2).sum(axis=1), (HEAVY_DF + width) / 2
    constant = gammaln(power) - gammaln(HEAVY_DF / 2) - width / 2 * np.log(HEAVY_DF / 2)
    student = constant - power * np.log1p(squares / HEAVY_DF)
    return noise, np.logaddexp(np.log1p(-share) - squares / 2, np.log(share) + student)
