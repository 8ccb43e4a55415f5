"""The regression that the Gibbs sweeps solve, with all else that the chains share."""

from functools import cached_property

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.gibbs_sweep import Data
from bvs_stan.kernels.slice_sampling import Table
from bvs_stan.kernels.spike import Spike
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.selection.laplace import mode_of
from bvs_stan.selection.limits import MOST_GRAM_COLUMNS
from bvs_stan.selection.problem import Problem, Scalar
from bvs_stan.selection.searching.likelihood_table import LikelihoodTable
from bvs_stan.selection.searching.surrogate import Expansion, surrogate_of

EMPTY, NO_MATRIX = np.zeros(0), np.zeros((0, 0))
NO_TABLE = Table(EMPTY, EMPTY)


class WorkingRegression:
    """The problem as the weighted Gaussian regression that the Gibbs sweeps solve.

    That is exact for a Gaussian or a logit. For any other family it is an expansion about the mode
    of the model with every term, and only serves the opening sweeps.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.weights: FloatArray = np.ones(len(problem.response))
        self.start: FloatArray = np.append(
            np.zeros(len(problem.columns)), [one.centre if one else 0 for one in problem.scalars]
        )
        if problem.log_sigma:
            response = problem.response
        elif problem.logistic:
            response = problem.weights * (problem.response - 0.5)
        else:
            self.start = self.full_mode
            response, self.weights = self.expansion.response, self.expansion.weight
        ridge = problem.ridge.copy()
        ridge[problem.starts[0] :] /= 1 - problem.spike**2
        # Copies, since numba would compile again for an array that is read-only or strided.
        self.trials = problem.weights.copy() if problem.logistic else None
        self.data = Data(
            response.copy(),
            problem.offset.copy(),
            problem.ones.copy(),
            ridge,
            float(problem.coupling),
            float(problem.count),
            bool(problem.scaled),
        )
        self.shift_prior, self.log_sigma_prior = _table(problem.shift), _table(problem.log_sigma)

    @cached_property
    def full_mode(self) -> FloatArray:
        return mode_of(self.problem, np.ones_like(self.problem.prior.forced))

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion.over(self.problem, self.full_mode[None])

    @cached_property
    def table(self) -> LikelihoodTable:
        return LikelihoodTable(self.problem)

    @cached_property
    def sigma_prior(self) -> Table:
        """That of the log of a sigma that only stretches the likelihood's table; else empty."""
        stretches = self.problem.family.has_sigma and self.table.of_residual
        return Table(*self.problem.auxiliaries["sigma"].table()) if stretches else NO_TABLE

    def surrogate(self, expansion: Expansion) -> Surrogate:
        """The one that has this expansion of the likelihood."""
        curves, prior = self.table.at(self.start[None])[0], self.shift_prior or NO_TABLE
        return surrogate_of(self.problem, expansion, self.data.ridge, curves, prior)

    @cached_property
    def grams(self) -> tuple[FloatArray, FloatArray]:
        """The Gram matrices that never change: a posterior's with fixed weights, and a prior's."""
        problem = self.problem
        if len(problem.columns) > MOST_GRAM_COLUMNS:
            return NO_MATRIX, NO_MATRIX
        prior = problem.coupling * problem.gram if problem.coupling else NO_MATRIX
        if problem.logistic:
            return NO_MATRIX, prior
        weights = self.weights + problem.coupling * problem.weights
        return (problem.columns * weights) @ problem.columns.T, prior

    @cached_property
    def spike(self) -> Spike | None:
        """With the principal axes of the columns that have one."""
        problem, first = self.problem, self.problem.starts[0]
        if not problem.spike:
            return None
        weighted = problem.columns[first:] * np.sqrt(problem.weights)
        axes = np.pad(np.linalg.svd(weighted, full_matrices=False)[0].T, [(0, 0), (first, 0)])
        return Spike(problem.spike, problem.wide_spike, axes.copy(), axes @ problem.columns)


def _table(prior: Scalar | None) -> Table | None:
    return Table(*prior.table()) if prior else None
