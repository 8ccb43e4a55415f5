"""Finding terms that matter only together, which flips of one term at a time would never reach.

These are guesses at starts and at moves. They decide how soon a model is found, not its weight.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, Singles, blocks
from bvs_stan.selection.problem import Problem

Sets = list[tuple[int, ...]]

# Less correlated columns cannot hide each other's effect.
LEAST_CORRELATION = 0.4
# By how much a set's chi-square must exceed the sum of its members' own.
LEAST_SURPLUS = 8
MOST_SETS, MOST_TRIPLES, MOST_LEADERS, MOST_FITTED = 10, 2000, 30, 2000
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
        return cls(problem, columns, scores, diagonal)

    def sets(self) -> Sets:
        """The pairs and triples of terms that explain far more together than apart."""
        pairs, closest, closeness = self._pairs()
        tightest = np.argsort(-closeness, kind="stable")[:MOST_TRIPLES]
        tightest = tightest[closeness[tightest] >= LEAST_CORRELATION]
        triples = self._triples(tightest, closest[tightest])
        return self._best(pairs) + self._best(triples)

    def leaders(self) -> BoolArray:
        """The terms with the largest t statistics in a ridge regression on all the columns."""
        chosen = np.zeros(len(self.problem.prior.names), dtype=bool)
        if len(self.columns) <= min(2 * self.problem.count, MOST_FITTED):
            covariance = np.linalg.inv(self._precisions(np.arange(len(self.columns))[None])[0])
            squares = (covariance @ self.scores) ** 2 / covariance.diagonal()
            most = min(MOST_LEADERS, int(self.problem.count / 4))
            chosen[self._owners(np.argsort(-squares, kind="stable")[:most])] = True
        return chosen

    def _pairs(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Correlated columns with their best partners; each column's closest, and how close.

        A block of columns looks only at itself and those after it, which covers every pair.
        """
        width = len(self.columns)
        best, closest, closeness = np.arange(width), np.arange(width), np.zeros(width)
        for block in blocks(width, width, BLOCK_VALUES):
            rest, places = slice(block.start, None), np.arange(block.stop - block.start)
            rho = self.columns[block] @ self.columns[rest].T
            rho[places, places] = 0
            size = np.abs(rho)
            closest[block], closeness[block] = block.start + size.argmax(axis=1), size.max(axis=1)
            near = np.flatnonzero(closeness[block] >= LEAST_CORRELATION)
            z, diagonal, rho = self.scores[rest], self.diagonal[rest], rho[near]
            slope = rho / diagonal[near, None]
            surplus = (z - slope * z[near, None]) ** 2 / (diagonal - slope * rho) - z**2 / diagonal
            best[block.start + near] = block.start + surplus.argmax(axis=1)
        pairs = np.column_stack([np.arange(width), best])
        return pairs[pairs[:, 0] != best], closest, closeness

    def _triples(self, ones: IntArray, twos: IntArray) -> IntArray:
        """Each pair, with the column that best explains what the second leaves of the first."""
        threes = np.zeros_like(ones)
        for block in blocks(len(ones), len(self.columns), BLOCK_VALUES):
            one, two, places = ones[block], twos[block], np.arange(len(ones[block]))
            rho = self.columns[two] @ self.columns.T
            left = self.columns[one] - rho[places, one, None] * self.columns[two]
            explained = (left @ self.columns.T) ** 2 / (self.diagonal - rho**2)
            explained[places, one] = explained[places, two] = -1
            threes[block] = explained.argmax(axis=1)
        return np.column_stack([ones, twos, threes])[(threes != ones) & (threes != twos)]

    def _best(self, sets: IntArray) -> Sets:
        """The terms of the sets of columns with the largest surplus."""
        sets = np.unique(np.sort(sets), axis=0)
        z = self.scores[sets]
        slopes = np.linalg.solve(self._precisions(sets), z[:, :, None])[:, :, 0]
        surplus = (z * slopes - z**2 / self.diagonal[sets]).sum(axis=1)
        best = np.argsort(-surplus, kind="stable")[
            : min(MOST_SETS, (surplus > LEAST_SURPLUS).sum())
        ]
        forced = self.problem.prior.forced
        owners = (np.unique(terms[~forced[terms]]) for terms in self._owners(sets[best]))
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
