"""The weighted least-squares form of the likelihood, from which glmer.stan takes its coordinates.

The coefficients and the effects of small factors are `joint`: they are one normal vector given the
scales. Every other factor is taken level by level, given those. With one such factor this is the
exact posterior of a Gaussian model. Like every whitening it can cost time, and never exactness.

References
----------
Tan (2021), JRSS B 83, 30-57.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from scipy.linalg import block_diag

from bvs_stan.arrays import FloatArray
from bvs_stan.formula.grouping import GroupRows
from bvs_stan.model.families import Reduced
from bvs_stan.model.groups import placed, spans

_SOLVER_TOLERANCE, _MOST_ITERATIONS = 1e-8, 500


def indicators(groups: Sequence[GroupRows]) -> Any:
    """The sparse matrix that takes the effects to their part of the linear predictor."""
    values = np.hstack([one.x for one in groups])
    slots = np.hstack([at.start + one.slots for one, at, _ in placed(groups)])
    starts = np.arange(len(values) + 1) * values.shape[1]
    shape = len(values), sum(one.size for one in groups)
    return scipy.sparse.csr_array((values.ravel(), slots.ravel(), starts), shape)


def level_by_level(matrices: Sequence[FloatArray]) -> Any:
    """The sparse matrix that applies to each level its own matrix, given each factor's stack."""
    entries = []
    for stack, at in zip(matrices, spans([one[..., 0].size for one in matrices]), strict=True):
        level, row, column = np.indices(stack.shape).reshape(3, -1)
        first = at.start + level
        entries.append((stack.ravel(), first + row * len(stack), first + column * len(stack)))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return scipy.sparse.csr_array((values, (rows, columns)))


@dataclass(frozen=True, eq=False)
class Expansion:
    """The least squares of a working response on the effects and on `x`, at one covariance.

    Attributes
    ----------
    z
        The `indicators` of the rows.
    joint
        The number of small factors, which come first.
    weighted_response
        The working response times `weight`.
    precisions
        Each factor's inverse covariance.
    """

    rows: Reduced
    z: Any
    joint: int
    x: FloatArray
    weight: FloatArray
    weighted_response: FloatArray
    precisions: Sequence[FloatArray]

    @property
    def first(self) -> int:
        """The number of the small factors' effects."""
        return sum(one.size for one in self.rows.groups[: self.joint])

    @cached_property
    def cross(self) -> Any:
        """Z' W Z."""
        return (self.z.T @ self.z.multiply(self.weight[:, None])).tocsr()

    @cached_property
    def _weighted(self) -> FloatArray:
        return np.column_stack([self.weight[:, None] * self.x, self.weighted_response])

    @cached_property
    def _with_effects(self) -> FloatArray:
        own = self.z.T @ self._weighted
        return np.hstack([self.cross[:, : self.first].toarray(), own]) if self.joint else own

    @cached_property
    def information(self) -> FloatArray:
        """The joint parameters' normal equations, with the right side as the last column."""
        upper = self._with_effects[: self.first]
        lower = np.hstack([upper[:, self.first : -1].T, self.x.T @ self._weighted])
        return np.vstack([upper, lower])

    @property
    def coupling(self) -> FloatArray:
        """The other effects' equations in the same columns."""
        return self._with_effects[self.first :]

    @cached_property
    def grams(self) -> list[FloatArray]:
        """Every level's own block of Z' W Z, as a stack for each factor."""
        return [_grams(one, self.weight) for one in self.rows.groups]

    @property
    def spread(self) -> FloatArray:
        """The SD of each row's group terms, each factor's effects being given all else."""
        variance = np.zeros(len(self.weight))
        for one, gram, precision in zip(self.rows.groups, self.grams, self.precisions, strict=True):
            covariance = np.linalg.inv(gram + precision)[one.level]
            variance += np.einsum("ia,iab,ib->i", one.x, covariance, one.x)
        return np.sqrt(variance)

    @cached_property
    def response(self) -> FloatArray:
        """How the other effects' mean follows each column of `coupling`."""
        pairs = zip(self.grams[self.joint :], self.precisions[self.joint :], strict=True)
        own = [np.linalg.inv(gram + precision) for gram, precision in pairs]
        if len(own) == 1:
            by_level = self.coupling.reshape(*own[0].shape[1::-1], -1)
            return np.einsum("jab,bjn->ajn", own[0], by_level).reshape(self.coupling.shape)
        from scipy.sparse.linalg import cg

        pairs = zip(self.precisions, self.grams, strict=True)
        prior = level_by_level([np.broadcast_to(one, gram.shape) for one, gram in pairs])
        whole, apart = (self.cross + prior)[self.first :, self.first :], level_by_level(own)
        options = {"M": apart, "rtol": _SOLVER_TOLERANCE, "maxiter": _MOST_ITERATIONS}
        return np.column_stack([cg(whole, side, **options)[0] for side in self.coupling.T])

    @cached_property
    def marginal(self) -> FloatArray:
        """`information`, with the other effects integrated out."""
        marginal = self.information - self.coupling[:, :-1].T @ self.response
        marginal[:, :-1] = (marginal[:, :-1] + marginal[:, :-1].T) / 2
        return marginal

    def solve(self, prior: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The best coefficients and effects, given the former's prior as normal equations."""
        equations, first = self._with_priors(prior), self.first
        joint = np.linalg.solve(equations[:, :-1], equations[:, -1])
        return joint[first:], np.append(joint[:first], self.response @ np.append(-joint, 1))

    def tilts(self, prior: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
        """How those move with each of the last `count` coefficients, if these are given."""
        equations, first = self._with_priors(prior)[:-count, :-1], self.first
        others = -np.linalg.solve(equations[:, :-count], equations[:, -count:])
        joint = np.vstack([others, np.eye(count)])
        return joint[first:], np.vstack([joint[:first], -self.response[:, :-1] @ joint])

    def precision(self, prior: FloatArray) -> FloatArray:
        """That of the coefficients, with every effect integrated out."""
        whole, first = self._with_priors(prior)[:, :-1], self.first
        own, shared = whole[:first, :first], whole[:first, first:]
        return whole[first:, first:] - shared.T @ np.linalg.solve(own, shared)

    def _with_priors(self, prior: FloatArray) -> FloatArray:
        equations = self.marginal.copy()
        small = zip(self.precisions[: self.joint], self.rows.groups, strict=False)
        effects = [np.kron(precision, np.eye(one.count)) for precision, one in small]
        equations[:, :-1] += block_diag(*effects, prior[:, :-1])
        equations[self.first :, -1] += prior[:, -1]
        return equations

    def in_turn(self) -> tuple[list[FloatArray], FloatArray]:
        """`grams` and `coupling` for drawing the factors in turn.

        The last is drawn given all the others. One before it sees its rows as they are once the
        last is integrated out, and follows the joint parameters as its posterior mean does here.
        """
        groups, grams, coupling = self.rows.groups, list(self.grams), self.coupling.copy()
        if self.joint + 1 == len(groups):
            return grams, coupling
        last = slice(-groups[-1].size, None)
        covariance = level_by_level([np.linalg.inv(grams[-1] + self.precisions[-1])])
        for f, (one, at, _) in list(enumerate(placed(groups)))[self.joint : -1]:
            shared = self.cross[at, last]
            left, parts = shared @ covariance, spans([one.count] * one.width)
            taken = [[left[a].multiply(shared[b]).sum(axis=1) for a in parts] for b in parts]
            grams[f] = grams[f] - np.transpose(taken)
            own = slice(at.start - self.first, at.stop - self.first)
            coupling[own] = level_by_level([grams[f] + self.precisions[f]]) @ self.response[own]
        return grams, coupling


def _grams(group: GroupRows, weight: FloatArray) -> FloatArray:
    stack = np.empty((group.count, group.width, group.width))
    for a in range(group.width):
        for b in range(a + 1):
            products = weight * group.x[:, a] * group.x[:, b]
            stack[:, a, b] = stack[:, b, a] = np.bincount(group.level, products, group.count)
    return stack
