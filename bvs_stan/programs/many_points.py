"""A log likelihood and its gradient at many points at once, as matrix products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bvs_stan.arrays import BLOCK_VALUES, FloatArray, blocks
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.families import Family, Reduced
from bvs_stan.programs.whitening import Whitening

# Gradients only steer a sampler, which accepts on the density, so single precision serves.
GRADIENT_TYPE: type = np.float32
# A sparse product is the quicker if it has to visit less than this share of so many columns.
_SPARSE_SHARE, _FEWEST_SPARSE_COLUMNS = 0.06, 50
_ROWS_EXAMINED = 101
# Collinearity that widens a coefficient by more than this would leave single precision few digits.
_MOST_INFLATION = 1e3


class _Sparse(NamedTuple):
    """A model matrix as one row that most cells agree with, plus the cells that differ."""

    usual: FloatArray
    rest: Any
    transposed: Any

    def astype(self, kind: DTypeLike) -> "_Sparse":
        return _Sparse(*(part.astype(kind) for part in self))

    def times(self, theta: FloatArray) -> FloatArray:
        """The product with each row of `theta`, as a row."""
        return np.add((self.rest @ theta.T).T, (theta @ self.usual)[:, None], order="C")

    def sums(self, scores: FloatArray) -> FloatArray:
        """Each row of `scores` times the matrix."""
        return (self.transposed @ scores.T).T + scores.sum(axis=1, keepdims=True) * self.usual


@dataclass(frozen=True, eq=False)
class ManyPoints:
    """The likelihood of `data`, whose coefficients are whitened by `at`."""

    family: Family
    data: Reduced
    at: Whitening

    def log_lik(self, parameters: Blocks, cores: int) -> FloatArray:
        """Its log at each draw."""
        data, sparse = self.data, self._sparse
        if sparse is None:
            return self.family.total_log_lik(data, parameters, cores)
        total = np.full(len(parameters["theta"]), data.constant)
        for draws in blocks(len(total), len(data.y), 4 * BLOCK_VALUES):
            own = some_draws(parameters, draws)
            eta = (sparse.times(own["theta"]) + data.offset).T
            total[draws] += self.family.summed_kernel(data.y, data.weights, eta, own)
        return total

    @np.errstate(over="ignore", invalid="ignore")
    def gradients(self, z: FloatArray) -> FloatArray:
        """The gradient of its log at each row of z, in a family with no auxiliaries."""
        if self._sparse is None:
            return self._dense_gradients(z)
        vectors = self._steering[0]
        return self._sparse_gradients(z.astype(vectors.dtype) @ vectors.T) @ vectors

    @np.errstate(over="ignore", invalid="ignore")
    def gradients_in_theta(self, theta: FloatArray) -> FloatArray:
        """The same in the coefficients themselves."""
        if self._sparse is None:
            return self._dense_gradients((theta - self.at.mode) @ self._inverse.T) @ self._inverse
        return self._sparse_gradients(theta - self.at.mode).astype(float)

    def _dense_gradients(self, z: FloatArray) -> FloatArray:
        (y, weights, at_mode), total = self._rows, np.zeros(z.shape)
        points: FloatArray = z.astype(GRADIENT_TYPE)
        for rows, x in self._whitened:
            scores = self.family.score(y[rows], weights[rows], points @ x + at_mode[rows], {})
            total += scores.astype(GRADIENT_TYPE, copy=False) @ x.T
        return total

    def _sparse_gradients(self, from_mode: FloatArray) -> FloatArray:
        (y, weights, at_mode), x = self._rows, self._steering[1]
        eta = x.times(from_mode.astype(x.usual.dtype, copy=False)) + at_mode
        return x.sums(self.family.score(y, weights, eta, {}).astype(x.usual.dtype, copy=False))

    @cached_property
    def _steering(self) -> tuple[FloatArray, _Sparse]:
        """The basis and the sparse matrix, in the least precision that serves."""
        assert self._sparse is not None
        data, vectors = self.data, self.at.basis.vectors
        eta = data.offset + data.x @ self.at.mode
        weight = self.family.score_and_curvature(data.y, data.weights, eta, {})[1]
        inflation = np.sqrt(weight @ data.x**2) * np.linalg.norm(vectors, axis=1)
        kind = GRADIENT_TYPE if inflation.max() < _MOST_INFLATION else float
        return vectors.astype(kind), self._sparse.astype(kind)

    @cached_property
    def _inverse(self) -> FloatArray:
        return np.linalg.inv(self.at.basis.vectors)

    @cached_property
    def _rows(self) -> tuple[FloatArray, ...]:
        """The responses, the weights, and eta at the mode. Only a logit's score cannot overflow."""
        data, kind = self.data, GRADIENT_TYPE if self.family.link == "logit" else float
        at_mode = data.offset + data.x @ self.at.mode
        return tuple(part.astype(kind) for part in (data.y, data.weights, at_mode))

    @cached_property
    def _whitened(self) -> list[tuple[slice, np.ndarray]]:
        """The model matrix in the coordinates z, transposed, in blocks that stay in the cache."""
        x, vectors = self.data.x, self.at.basis.vectors
        return [
            (rows, (vectors.T @ x[rows].T).astype(GRADIENT_TYPE))
            for rows in blocks(len(x), x.shape[1], 2 * BLOCK_VALUES)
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
