"""Exact evidence and draws for Gaussian models whose slab has a learnt width.

Given the width, the data enters the integral over sigma through one sum of squares. So that
integral is tabulated, and only the sum over widths is left for each model.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.quadrature import Spectra
from bvs_stan.selection.slab_width import pick

_TABLE_POINTS = 129


class SpectraOverG(Spectra):
    """Models whose integral and draws are over the width too."""

    @staticmethod
    def room(problem: Problem, size: int, drawing: bool) -> int:
        assert problem.width is not None
        # The table costs a batch as much as some hundreds of models, so batches are made larger.
        return (size + 1) * (size + len(problem.width.logs) + len(problem.response)) // 8

    def log_integral(self) -> FloatArray:
        return logsumexp(self._by_width()[0], axis=1)

    def draws(
        self, counts: IntArray, rng: np.random.Generator
    ) -> Iterator[tuple[FloatArray, FloatArray]]:
        assert self.problem.width is not None
        (heights, squares), owners = self._by_width(), np.repeat(np.arange(len(counts)), counts)
        chosen = pick(rng, heights[owners])
        grid, mass = Spectra.leaving(self.problem, squares[owners, chosen]).cumulative()
        log_sigma = np.array(list(map(np.interp, rng.random(len(owners)), mass, grid)))
        for model in range(len(counts)):
            own = owners == model
            widths = self.problem.width.values[chosen[own], None]
            yield self.coefficients(model, log_sigma[own], widths, rng), log_sigma[own]

    def _by_width(self) -> tuple[FloatArray, FloatArray]:
        """By model and width: the log joint density with the data, and the sum of squares left."""
        from scipy.interpolate import CubicSpline

        problem, width = self.problem, self.problem.width
        assert width is not None
        inflation = 1 + self.lengths[:, :, None] ** 2 * width.values
        squares = self.squares(inflation)
        logs = np.log(squares)
        knots = np.linspace(logs.min() - 0.1, logs.max() + 0.1, _TABLE_POINTS)
        over_sigma = CubicSpline(knots, Spectra.leaving(problem, np.exp(knots)).log_integral())
        # The stand-in for a flat intercept was widened with the slopes, which is undone.
        log_prior = width.log_prior(-width.lead)
        return over_sigma(logs) - np.log(inflation).sum(axis=1) / 2 + log_prior, squares
