"""Evidence and draws without sigma: Laplace's approximation, corrected by importance sampling.

Proposals come from the mixture of all the models' approximations, so the correction is spent
where the posterior's mass is.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, softmax

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, blocks
from bvs_stan.selection.model_stacks import Batch, batches, half_log_det
from bvs_stan.selection.problem import Problem

NEWTON_STEPS = 100
SETTLED = 1e-2
# A few proposals from a t distribution keep the weights bounded.
HEAVY_SHARE, HEAVY_DF = 0.05, 4


@dataclass(frozen=True)
class Normals:
    """A batch of models' modes, and roots R of their covariances R R'."""

    batch: Batch
    mode: FloatArray
    root: FloatArray
    log_joint: FloatArray

    @classmethod
    def of(cls, problem: Problem, batch: Batch) -> Self:
        """Find the modes by Newton's method, halving any step that goes downhill."""
        columns = problem.columns[batch.columns]
        mode = np.zeros(batch.columns.shape)
        step, best = np.zeros_like(mode), np.full(len(mode), -np.inf)
        hessian = np.empty_like(batch.precision)
        todo = np.arange(len(mode))
        for _ in range(NEWTON_STEPS):
            z = columns if len(todo) == len(mode) else columns[todo]
            height, slope, curve = _expand(
                problem, z, batch.precision[todo], mode[todo] + step[todo]
            )
            rose = height >= best[todo]
            up, down = todo[rose], todo[~rose]
            mode[up], best[up], hessian[up] = mode[up] + step[up], height[rose], curve[rose]
            step[up] = np.linalg.solve(curve[rose], slope[rose, :, None])[:, :, 0]
            step[down] /= 2
            todo = np.union1d(down, up[(step[up] * slope[rose]).sum(axis=1) > SETTLED])
            if not len(todo):
                break
        root = np.linalg.inv(np.linalg.cholesky(hessian)).mT
        return cls(batch, mode + step, root, best + _quadratic(hessian, step) / 2)


@dataclass(frozen=True)
class Proposals:
    """Draws from the mixture: the model, its coefficients, and the log importance weight."""

    picks: IntArray
    values: FloatArray
    log_weights: FloatArray

    def joined(self, other: Self) -> Self:
        """These draws, and then the other's."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


class Mixture:
    """Laplace approximations of some models, weighted by their approximate posterior."""

    def __init__(self, problem: Problem, models: BoolArray, bar: Any) -> None:
        self.problem = problem
        self.parts: list[Normals] = []
        self.log_laplace = problem.prior.log_probability(models) + problem.constant
        for batch in batches(problem, models, lambda size: (size + 1) * len(problem.response)):
            part, prior = Normals.of(problem, batch), np.linalg.cholesky(batch.precision)
            volume = half_log_det(prior) + half_log_det(part.root)
            self.log_laplace[batch.places] += part.log_joint + volume
            self.parts.append(part)
            bar.update(len(batch.places))

    def propose(self, rng: np.random.Generator, size: int) -> Proposals:
        """Independent draws, with weights that would all be 1 if Laplace were exact."""
        picks = rng.choice(len(self.log_laplace), size, p=softmax(self.log_laplace))
        order = np.argsort(picks, kind="stable")
        edges = np.searchsorted(picks[order], np.arange(len(self.log_laplace) + 1))
        values, log_weights = np.zeros((size, len(self.problem.columns) + 2)), np.empty(size)
        for part in self.parts:
            for index, model in enumerate(part.batch.places):
                own = order[edges[model] : edges[model + 1]]
                if len(own):
                    beta, log_weights[own] = self._propose_within(rng, part, index, len(own))
                    values[own[:, None], part.batch.columns[index]] = beta
        return Proposals(picks, values, log_weights)

    def correct(self, proposals: Proposals) -> tuple[FloatArray, FloatArray]:
        """Each model's log of prior times evidence, and the variance of that.

        A model too unlikely to have been proposed is given the others' mean weight.
        """
        picks, top, models = proposals.picks, proposals.log_weights.max(), len(self.log_laplace)
        weights = np.exp(proposals.log_weights - top)
        counts = np.bincount(picks, minlength=models)
        totals = np.bincount(picks, weights, models)
        means = np.where(totals > 0, totals / np.maximum(counts, 1), weights.mean())
        squares = np.bincount(picks, (weights - means[picks]) ** 2, models) + weights.var()
        variance = squares / np.maximum(counts, 1) ** 2 / np.maximum(means, 1e-100) ** 2
        return self.log_laplace + top + np.log(means), variance

    def _propose_within(
        self, rng: np.random.Generator, part: Normals, index: int, size: int
    ) -> tuple[FloatArray, FloatArray]:
        problem, width = self.problem, part.mode.shape[1]
        noise, log_proposal = _standard_proposals(rng, size, width)
        beta = part.mode[index] + noise @ part.root[index].T
        columns = problem.columns[part.batch.columns[index]]
        log_joint = -_quadratic(part.batch.precision[index], beta) / 2
        for block in blocks(size, len(problem.response)):
            log_joint[block] += _log_likelihood(problem, beta[block] @ columns + problem.offset)
        return beta, log_joint - part.log_joint[index] - log_proposal


def efficiency(log_weights: FloatArray) -> float:
    """The effective share of the draws."""
    weights = softmax(log_weights)
    return float(1 / (weights @ weights) / len(weights))


def _standard_proposals(
    rng: np.random.Generator, size: int, width: int
) -> tuple[FloatArray, FloatArray]:
    """Mostly standard normal draws, and their log density, with the normal's constant left out."""
    heavy = rng.random(size) < HEAVY_SHARE
    stretch = np.where(heavy, np.sqrt(HEAVY_DF / rng.chisquare(HEAVY_DF, size)), 1)
    noise = rng.standard_normal((size, width)) * stretch[:, None]
    squares, power = (noise**2).sum(axis=1), (HEAVY_DF + width) / 2
    constant = gammaln(power) - gammaln(HEAVY_DF / 2) - width / 2 * np.log(HEAVY_DF / 2)
    student = constant - power * np.log1p(squares / HEAVY_DF)
    return noise, np.logaddexp(np.log1p(-HEAVY_SHARE) - squares / 2, np.log(HEAVY_SHARE) + student)


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is halved
def _expand(
    problem: Problem, columns: FloatArray, precision: FloatArray, beta: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each model's log joint density at its `beta`, the gradient, and minus the Hessian."""
    eta = (beta[:, None] @ columns)[:, 0] + problem.offset
    score, weight = problem.family.score_and_curvature(
        problem.response, problem.weights, eta, problem.family.nominal
    )
    slope = (columns @ score[:, :, None] - precision @ beta[:, :, None])[:, :, 0]
    curve = (columns * weight[:, None]) @ columns.mT + precision
    return _log_likelihood(problem, eta) - _quadratic(precision, beta) / 2, slope, curve


@np.errstate(over="ignore")
def _log_likelihood(problem: Problem, eta: FloatArray) -> FloatArray:
    """For each row of linear predictors, which it overwrites: this is where the time goes."""
    return problem.family.summed_kernel(
        problem.response, problem.weights, eta.T, problem.family.nominal
    )


def _quadratic(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    return ((vectors[:, None] @ matrix)[:, 0] * vectors).sum(axis=1)
