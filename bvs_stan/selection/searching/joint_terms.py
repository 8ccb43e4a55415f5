"""Finding terms that matter only together, which flips of one term at a time would never reach.

These are guesses at starts and at moves. They decide how soon a model is found, not its weight.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, Singles, blocks
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.sparse_fit import sparse_fit

Sets = list[tuple[int, ...]]

# Less correlated columns cannot hide each other's effect.
LEAST_CORRELATION = 0.4
# By how much a set's chi-square must exceed the sum of its members' own.
LEAST_SURPLUS = 8
MOST_SETS, MOST_GROWN, MOST_LEADERS, MOST_FITTED = 10, 2000, 30, 2000
# Sets are grown to three columns, or to as many of these as so much work pays for.
MOST_MEMBERS, GROWING_WORK = 20, 4e10
# A chi-square that exceeds the largest of many by chance, 2 log(many), by this much is no accident.
BEYOND_CHANCE = 4
# Keeps twins apart in single precision.
LEAST_RIDGE = 1e-5
BLOCK_VALUES = 2**20
APART = 0.95


@dataclass(frozen=True)
class Scout:
    """The regression of a chain's residual on the columns, which are centred and of length one."""

    problem: Problem
    columns: Singles
    scores: Singles  # each column's z statistic
    diagonal: Singles  # one, plus the prior's precision
    response: Singles  # that of the regression: the residual, and all that the chain has fitted

    @classmethod
    def at(cls, problem: Problem, predictor: FloatArray, values: FloatArray) -> Self:
        """For a chain with this linear predictor and parameter vector."""
        first, (residual, weights) = problem.starts[0], problem.derivatives(predictor, values)
        ones = problem.columns[0] if first else problem.ones if problem.shift else 0 * weights
        ridge = problem.ridge[first:] / (np.exp(2 * values[-1]) if problem.scaled else 1)
        columns = np.empty(problem.columns[first:].shape, dtype=np.float32)
        scores, diagonal = np.empty((2, len(columns)), dtype=np.float32)
        for block in blocks(len(columns), len(weights), BLOCK_VALUES):
            own = problem.columns[first:][block]
            own = own - np.outer(own @ (weights * ones) / (weights @ ones**2 or 1), ones)
            lengths = np.sqrt(own**2 @ weights).clip(1e-10)
            columns[block] = own * np.sqrt(weights) / lengths[:, None]
            scores[block] = own @ residual / lengths
            diagonal[block] = 1 + LEAST_RIDGE + ridge[block] / lengths**2
        roots = np.sqrt(weights)
        response = roots * (predictor - problem.offset) + residual / np.where(roots, roots, np.inf)
        response -= roots * ones * (response @ (roots * ones)) / (weights @ ones**2 or 1)
        response /= np.linalg.norm(response) or 1
        return cls(problem, columns, scores, diagonal, response.astype(np.float32))

    def sets(self) -> Sets:
        """The sets of terms that explain far more together than apart."""
        pairs, closeness = self._pairs()
        tightest = np.argsort(-closeness, kind="stable")[:MOST_GROWN]
        tightest = tightest[closeness[tightest] ** 2 >= min(LEAST_CORRELATION**2, self._chance)]
        return self._best([pairs]) + self._best(self._grown(tightest))

    def sparse_model(self) -> BoolArray | None:
        """The terms of a sparse fit, if the columns are too many for a start with them all."""
        (width, rows), count = self.columns.shape, self.problem.count
        if width <= count / 2 or rows > MOST_FITTED:
            return None
        chosen = self.problem.prior.forced.copy()
        chosen[self._owners(sparse_fit(self.columns, self.response, count))] = True
        return chosen

    def leaders(self) -> BoolArray:
        """The terms with the largest t statistics in a ridge regression on all the columns."""
        chosen = np.zeros(len(self.problem.prior.names), dtype=bool)
        if len(self.columns) <= min(2 * self.problem.count, MOST_FITTED):
            covariance = np.linalg.inv(self._precisions(np.arange(len(self.columns))[None])[0])
            squares = (covariance @ self.scores) ** 2 / covariance.diagonal()
            most = min(MOST_LEADERS, int(self.problem.count / 4))
            chosen[self._owners(np.argsort(-squares, kind="stable")[:most])] = True
        return chosen

    @property
    def _chance(self) -> float:
        """The squared correlation with a column that none of the others reaches by accident."""
        return (2 * math.log(len(self.columns)) + BEYOND_CHANCE) / self.problem.count

    def _pairs(self) -> tuple[IntArray, FloatArray]:
        """Correlated columns with their best partners; and each column's largest correlation.

        A block of columns looks only at itself and those after it, which covers every pair.
        """
        width = len(self.columns)
        best, closeness = np.arange(width), np.zeros(width)
        for block in blocks(width, width, BLOCK_VALUES):
            rest, places = slice(block.start, None), np.arange(block.stop - block.start)
            rho = self.columns[block] @ self.columns[rest].T
            rho[places, places] = 0
            size = np.abs(rho)
            largest = size.max(axis=1)
            closeness[rest] = np.maximum(closeness[rest], size.max(axis=0))
            closeness[block] = np.maximum(closeness[block], largest)
            near = np.flatnonzero(largest >= LEAST_CORRELATION)
            z, diagonal, rho = self.scores[rest], self.diagonal[rest], rho[near]
            slope = rho / diagonal[near, None]
            surplus = (z - slope * z[near, None]) ** 2 / (diagonal - slope * rho) - z**2 / diagonal
            best[block.start + near] = block.start + surplus.argmax(axis=1)
        pairs = np.column_stack([np.arange(width), best])
        return pairs[pairs[:, 0] != best], closeness

    def _grown(self, firsts: IntArray) -> list[IntArray]:
        """Sets of three columns or more, a row each: one of `firsts`, and those that explain it."""
        (width, rows), sets = self.columns.shape, []
        most = min(
            max(GROWING_WORK // (max(len(firsts), 1) * width * rows), 3), MOST_MEMBERS, width
        )
        for block in blocks(len(firsts), max(width, MOST_MEMBERS * rows), BLOCK_VALUES):
            sets += self._forward_steps(firsts[block], int(most))
        return sets

    def _forward_steps(self, firsts: IntArray, most: int) -> list[IntArray]:
        """Regress each of these columns on the others, for as long as one more explains it."""
        sets, members = [], firsts[:, None]
        # What the later members leave of the first one's products with all columns, and of their
        # squares; and an orthonormal basis of those members.
        products = self.columns[firsts] @ self.columns.T
        squares = np.tile(self.diagonal, (len(firsts), 1))
        basis = np.zeros((len(firsts), 0, self.columns.shape[1]), dtype=np.float32)
        while len(members) and members.shape[1] < most:
            places, explained = np.arange(len(members)), products**2 / squares.clip(LEAST_RIDGE)
            explained[places[:, None], members] = -1
            best = explained.argmax(axis=1)
            going = explained[places, best] > self._chance * squares[places, members[:, 0]]
            going |= members.shape[1] < 3
            members = np.column_stack([members, best])[going]
            new, basis = self.columns[best[going]], basis[going]
            new -= ((basis @ new[:, :, None]).mT @ basis)[:, 0]
            new /= np.linalg.norm(new, axis=1, keepdims=True).clip(LEAST_RIDGE)
            basis = np.concatenate([basis, new[:, None]], axis=1)
            if members.shape[1] < most:
                along = new @ self.columns.T
                products = products[going] - along[places[: len(new)], members[:, 0], None] * along
                squares = squares[going] - along**2
            sets.append(members)
        return sets[1:]

    def _best(self, stacks: list[IntArray]) -> Sets:
        """The terms of the sets of columns with the largest surplus. A stack's are of one size."""
        surpluses: dict[tuple[int, ...], float] = {}
        for stack in stacks:
            sets = np.sort(stack)
            z = self.scores[sets]
            slopes = np.linalg.solve(self._precisions(sets), z[:, :, None])[:, :, 0]
            surplus = (z * slopes - z**2 / self.diagonal[sets]).sum(axis=1)
            # The prior charges a large set about twice this.
            surplus -= max(sets.shape[1] - 3, 0) * math.log(len(self.columns))
            good = surplus > LEAST_SURPLUS
            surpluses.update(zip(map(tuple, sets[good].tolist()), surplus[good], strict=True))
        best = sorted(surpluses, key=surpluses.__getitem__, reverse=True)[:MOST_SETS]
        forced = self.problem.prior.forced
        owners = (
            np.unique(terms[~forced[terms]]) for terms in map(self._owners, map(np.array, best))
        )
        return [tuple(terms.tolist()) for terms in owners if len(terms) > 1]

    def _precisions(self, sets: IntArray) -> FloatArray:
        size = sets.shape[1]
        precisions = np.empty((len(sets), size, size))
        for block in blocks(len(sets), size * self.columns.shape[1], BLOCK_VALUES):
            chosen = self.columns[sets[block]].astype(float)
            precisions[block] = chosen @ chosen.mT
        precisions[:, np.arange(size), np.arange(size)] = self.diagonal[sets]
        return precisions

    def _owners(self, columns: IntArray) -> IntArray:
        starts = self.problem.starts
        return np.searchsorted(starts, columns + starts[0], side="right") - 1


def crossings(pip: FloatArray) -> Sets:
    """From inclusion by chain: for chains that sit apart, the terms whose flip joins them."""
    gaps = (np.flatnonzero(np.abs(one - two) > APART) for one, two in combinations(pip, 2))
    return sorted({tuple(terms.tolist()) for terms in gaps if len(terms)})
