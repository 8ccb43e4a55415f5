"""The terms among which a projection chooses, as columns that no coding of the model changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.selection.basis import whitened
from bvs_stan.model.priors.selection.terms import Candidates


@dataclass(frozen=True, eq=False)
class TermColumns:
    """Term t has the columns `starts[t]:starts[t + 1]`. Those before are in every submodel."""

    x: FloatArray
    starts: IntArray
    parents: Sequence[Collection[int]]

    @classmethod
    def of(cls, observations: Observations, rows: IntArray) -> Self:
        prior = Candidates(None, "term", (), heredity=True).resolve(observations).prior
        basis, first = whitened(observations, prior), int(observations.design.intercept)
        x = observations.x[rows]
        slopes = x[:, first:] @ basis.matrix(x.shape[1] - first)
        return cls(np.hstack([x[:, :first], slopes]), basis.starts + first, prior.parents)

    @property
    def widths(self) -> IntArray:
        return np.diff(self.starts)

    def of_submodel(self, terms: Collection[int]) -> FloatArray:
        """The columns of the submodel with these terms."""
        own = (np.arange(self.starts[term], self.starts[term + 1]) for term in sorted(terms))
        return self.x[:, np.concatenate([np.arange(self.starts[0]), *own])]

    def stacked(self, terms: IntArray) -> FloatArray:
        """By term, row and column: the columns of terms that are equally wide."""
        places = self.starts[terms, None] + np.arange(self.widths[terms[0]])
        return self.x[:, places].swapaxes(0, 1)

    def eligible(self, terms: frozenset[int]) -> IntArray:
        """The terms that can join these, because all their lower terms are in."""
        ready = (t for t, lower in enumerate(self.parents) if not lower or terms.issuperset(lower))
        return np.array([term for term in ready if term not in terms], np.int64)
