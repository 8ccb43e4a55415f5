"""Exact evidence and draws for Gaussian models.

Given sigma a model is conjugate, and along its principal axes its evidence is a plain
sum. What is left is an integral over log sigma, which the trapezoid rule does to rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.selection.model_stacks import Batch
from bvs_stan.selection.problem import Problem

COARSE_POINTS = 33
DRAWING_POINTS = 257
MOST_POINTS = 4097
NEGLIGIBLE = 25.0
# Halving a step squares the rule's error at least, so the finer sum is far better than this.
AGREEMENT = 1e-4


@dataclass(frozen=True)
class Spectra:
    """Models by the singular values of their columns, once the prior's covariance is made I.

    Eigenvalues of the Gram matrix would be quicker to find, but would lose the digits on which a
    nearly perfect fit depends. Here every sum of squares is a sum of positive parts.
    """

    problem: Problem
    root: FloatArray
    axes: FloatArray
    lengths: FloatArray
    projections: FloatArray
    residual: FloatArray

    @classmethod
    def of(cls, problem: Problem, batch: Batch) -> Self:
        """Decompose a batch of models."""
        if problem.coupling:
            root = np.linalg.inv(np.linalg.cholesky(batch.precision))
        else:
            diagonal = np.diagonal(batch.precision, axis1=1, axis2=2)
            root = np.eye(diagonal.shape[1]) / np.sqrt(diagonal[:, None])
        axes, lengths, images = np.linalg.svd(root @ problem.columns[batch.columns], False)
        projections = images @ problem.response
        residual = np.square(problem.response - (projections[:, None] @ images)[:, 0]).sum(axis=1)
        return cls(problem, root, axes, lengths, projections, residual)

    @staticmethod
    def room(problem: Problem, size: int, drawing: bool) -> int:
        """The values that a model of this size needs in memory."""
        points = DRAWING_POINTS if drawing else COARSE_POINTS
        return (size + 1) * (size + max(points, len(problem.response)))

    @classmethod
    def leaving(cls, problem: Problem, squares: FloatArray) -> Self:
        """Models of no columns, which leave these sums of squares."""
        nothing = np.zeros((len(squares), 0))
        return cls(problem, nothing, nothing, nothing, nothing, squares)

    def log_integral(self) -> FloatArray:
        """Each model's `log_joint`, with log sigma integrated out."""
        grid, heights = self.locate()
        while True:
            fine = logsumexp(heights, axis=1)
            coarse = logsumexp(heights[:, ::2], axis=1) + np.log(2)
            if np.abs(fine - coarse).max() < AGREEMENT or grid.shape[1] >= MOST_POINTS:
                return fine + np.log(grid[:, 1] - grid[:, 0])
            grid = np.linspace(grid[:, 0], grid[:, -1], 2 * grid.shape[1] - 1, axis=1)
            heights = self.log_joint(grid)

    def cumulative(self) -> tuple[FloatArray, FloatArray]:
        """For each model, a fine grid of log sigma, and its posterior probability up to there."""
        ends = self.locate()[0]
        grid = np.linspace(ends[:, 0], ends[:, -1], DRAWING_POINTS, axis=1)
        heights = self.log_joint((grid[:, 1:] + grid[:, :-1]) / 2)
        mass = np.exp(heights - heights.max(axis=1, keepdims=True)).cumsum(axis=1)
        return grid, np.pad(mass / mass[:, -1:], ((0, 0), (1, 0)))

    def log_joint(self, log_sigma: FloatArray) -> FloatArray:
        """The log density of the data and log sigma, at each model's own row of points."""
        problem, weight = self.problem, np.exp(-2 * log_sigma)
        assert problem.log_sigma is not None
        inflation = 1 + self.lengths[:, :, None] ** 2 * (1.0 if problem.scaled else weight[:, None])
        misfit = np.log(inflation).sum(axis=1) + self.squares(inflation) * weight
        return problem.log_sigma.log_density(log_sigma) - problem.count * log_sigma - misfit / 2

    def squares(self, inflation: FloatArray) -> FloatArray:
        """The sums of squares left, when the prior so inflates the variance along each axis."""
        return self.residual[:, None] + (self.projections[:, None] ** 2 @ (1 / inflation))[:, 0]

    def locate(self) -> tuple[FloatArray, FloatArray]:
        """For each model, a grid that its posterior of log sigma fills, and the heights there."""
        assert self.problem.log_sigma is not None
        low, high = (np.full(len(self.residual), end) for end in self.problem.log_sigma.bounds)
        rows, last = np.arange(len(low)), COARSE_POINTS - 1
        while True:
            grid = np.linspace(low, high, COARSE_POINTS, axis=1)
            heights = self.log_joint(grid)
            # A second mode, from a slab at odds with the data, may rise this far between points.
            hidden = self.problem.count * (grid[:, 1:2] - grid[:, :1]) ** 2 / 2
            matters = heights >= heights.max(axis=1, keepdims=True) - NEGLIGIBLE - hidden
            left = np.maximum(matters.argmax(axis=1) - 1, 0)
            right = np.minimum(last - matters[:, ::-1].argmax(axis=1) + 1, last)
            filled = right - left > 0.7 * last
            if filled.all():
                return grid, heights
            low = np.where(filled, low, grid[rows, left])
            high = np.where(filled, high, grid[rows, right])

    def draws(
        self, counts: IntArray, rng: np.random.Generator
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        """For each model, so many independent draws of its coefficients and of log sigma."""
        for model, (grid, mass) in enumerate(zip(*self.cumulative(), strict=True)):
            log_sigma = np.interp(rng.random(counts[model]), mass, grid)
            yield self.coefficients(model, log_sigma, 1.0, rng), log_sigma

    def coefficients(
        self,
        model: int,
        log_sigma: FloatArray,
        widths: FloatArray | float,
        rng: np.random.Generator,
    ) -> FloatArray:
        """One model's, drawn given each log sigma and multiple of the prior's covariance."""
        axes, lengths, sigma = self.axes[model], self.lengths[model], np.exp(log_sigma)[:, None]
        prior_sd = np.sqrt(widths) * (sigma if self.problem.scaled else 1.0)
        precision = lengths**2 + (sigma / prior_sd) ** 2
        along = rng.normal(
            lengths * self.projections[model] / precision, sigma / np.sqrt(precision)
        )
        # With more columns than rows, the directions off the axes keep their prior.
        free = prior_sd * rng.standard_normal((len(sigma), len(axes)))
        return (free - free @ axes @ axes.T + along @ axes.T) @ self.root[model]
