"""A log likelihood and its gradient at many points at once, as matrix products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bvs_stan.arrays import BLOCK_VALUES, FloatArray, blocks
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.families import Family, Reduced
from bvs_stan.programs.whitening import Whitening

# Gradients only steer a sampler, which accepts on the density, so single precision serves.
GRADIENT_TYPE: type = np.float32
# It does not if collinearity widens a coefficient by this factor, or its SD is this far from 1.
_MOST_INFLATION, _FURTHEST_SD = 1e3, 1e15
# A sparse product is the quicker if it has to visit less than this share of so many columns.
_SPARSE_SHARE, _FEWEST_SPARSE_COLUMNS = 0.06, 50
_ROWS_EXAMINED = 101


class _Dense(NamedTuple):
    """Some rows of a model matrix, transposed."""

    transposed: FloatArray

    def times(self, theta: FloatArray) -> FloatArray:
        """The product with each row of `theta`, as a row."""
        return theta @ self.transposed

    def sums(self, scores: FloatArray) -> FloatArray:
        """Each row of `scores` times the matrix."""
        return scores @ self.transposed.T


class _Sparse(NamedTuple):
    """A model matrix as one row that most cells agree with, plus the cells that differ."""

    usual: FloatArray
    rest: Any
    transposed: Any

    def times(self, theta: FloatArray) -> FloatArray:
        return np.add((self.rest @ theta.T).T, (theta @ self.usual)[:, None], order="C")

    def sums(self, scores: FloatArray) -> FloatArray:
        # Stacking is a quicker transposition than the one that SciPy would make.
        by_row = np.stack([*scores], axis=1)
        return (self.transposed @ by_row).T + scores.sum(axis=1, keepdims=True) * self.usual


@dataclass(frozen=True, eq=False)
class ManyPoints:
    """The likelihood of `data`, whose coefficients are whitened by `at`."""

    family: Family
    data: Reduced
    at: Whitening

    @np.errstate(all="ignore")
    def log_posterior(self, log_prior: FloatArray, parameters: Blocks, cores: int) -> FloatArray:
        """The log prior plus the log likelihood, at each draw."""
        total = log_prior + self._log_lik(parameters, cores)
        # Far out, an auxiliary overflows, and Stan would reject the point.
        return np.where(np.isfinite(total), total, -np.inf)

    def _log_lik(self, parameters: Blocks, cores: int) -> FloatArray:
        data, sparse = self.data, self._sparse
        if sparse is None:
            return self.family.total_log_lik(data, parameters, cores)
        total = np.full(len(parameters["theta"]), data.constant)
        for draws in blocks(len(total), len(data.y), 4 * BLOCK_VALUES):
            own = some_draws(parameters, draws)
            eta = (sparse.times(own["theta"]) + data.offset).T
            total[draws] += self.family.summed_kernel(data.y, data.weights, eta, own)
        return total

    def gradients(self, z: FloatArray) -> FloatArray:
        """The gradient of its log at each row of z, in a family with no auxiliaries."""
        vectors = self._vectors
        return self._gradients(z.astype(vectors.dtype) @ vectors.T) @ vectors

    def gradients_in_theta(self, theta: FloatArray) -> FloatArray:
        """The same in the coefficients themselves."""
        return self._gradients((theta - self.at.mode).astype(self._vectors.dtype))

    @np.errstate(over="ignore", invalid="ignore")
    def _gradients(self, from_mode: FloatArray) -> FloatArray:
        total = np.zeros_like(from_mode)
        for x, y, weights, at_mode in self._parts:
            scores = self.family.score(y, weights, x.times(from_mode) + at_mode, {})
            total += x.sums(scores.astype(total.dtype, copy=False))
        return total

    @cached_property
    def _vectors(self) -> FloatArray:
        """The basis, in the precision that gradients are worked out in."""
        data, vectors = self.data, self.at.basis.vectors
        eta = data.offset + data.x @ self.at.mode
        weight = self.family.score_and_curvature(data.y, data.weights, eta, {})[1]
        sd = np.linalg.norm(vectors, axis=1)
        inflation = sd * np.sqrt(np.einsum("i,ij,ij->j", weight, data.x, data.x))
        tame = inflation.max() < _MOST_INFLATION and np.maximum(sd, 1 / sd).max() < _FURTHEST_SD
        return vectors.astype(GRADIENT_TYPE if tame else float)

    @cached_property
    def _parts(self) -> list[tuple[Any, ...]]:
        """For rows that stay in the cache: the matrix, responses, weights and eta at the mode."""
        data, kind = self.data, self._vectors.dtype
        # Only a logit's score cannot overflow.
        columns = np.array(
            [data.y, data.weights, data.offset + data.x @ self.at.mode],
            kind if self.family.link == "logit" else float,
        )
        if self._sparse is not None:
            return [(_Sparse(*(part.astype(kind) for part in self._sparse)), *columns)]
        return [
            (_Dense(data.x[rows].T.astype(kind, order="C")), *columns[:, rows])
            for rows in blocks(len(data.x), data.x.shape[1], 2 * BLOCK_VALUES)
        ]

    @cached_property
    def _sparse(self) -> _Sparse | None:
        """The model matrix, if it is mostly the columns of factors with many levels."""
        x = self.data.x
        if self.family.linear or len(x) < _ROWS_EXAMINED or x.shape[1] < _FEWEST_SPARSE_COLUMNS:
            return None
        usual = np.median(x[np.linspace(0, len(x) - 1, _ROWS_EXAMINED).astype(int)], axis=0)
        if np.mean(x != usual) > _SPARSE_SHARE:
            return None
        from scipy.sparse import csr_array

        rows, columns = np.nonzero(x != usual)
        rest = csr_array((x[rows, columns] - usual[columns], (rows, columns)), shape=x.shape)
        # SciPy's products with a few vectors are quickest by column, either way round.
        return _Sparse(usual, rest.tocsc(), rest.T)
