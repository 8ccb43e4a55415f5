"""The coordinates of a selection, in which its terms are alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.formula import Design
from bvs_stan.formula.components import shared_components
from bvs_stan.formula.contrasts import CONSTANT
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.variation import Variation
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.spans import Mixture, Span, candidate_spans

RANK_TOLERANCE = 1e-10
# In slabs: a constant that terms share is as free as an intercept.
CONSTANT_SD = 2.5

# Some slopes, and the matrix that takes coordinates to them.
_Block: TypeAlias = tuple[list[int], FloatArray]


@dataclass(frozen=True, eq=False)
class Basis:
    """A sparse matrix that takes coordinates to raw slopes, as the places and values of entries.

    Term t has the coordinates `starts[t]:starts[t + 1]`: as many as its columns have rank. Those
    before `starts[0]` are of what terms share, and are in every model.
    """

    slopes: IntArray
    coordinates: IntArray
    values: FloatArray
    starts: IntArray

    @classmethod
    def of(cls, blocks: list[_Block], shared: int = 0) -> Self:
        """From a block for each term, after the `shared` first ones."""
        starts = np.cumsum([0] + [block.shape[1] for _, block in blocks])
        slopes, coordinates = [], []
        for (rows, block), start in zip(blocks, starts.tolist(), strict=False):
            slopes += [row for row in rows for _ in range(block.shape[1])]
            coordinates += [*range(start, start + block.shape[1])] * len(rows)
        values = np.concatenate([block.ravel() for _, block in blocks])
        places = np.array(slopes, np.int64), np.array(coordinates, np.int64)
        return cls(*places, values, starts[shared:])

    def matrix(self, slopes: int) -> Any:
        """The matrix, with a row for each of the model's slopes."""
        from scipy.sparse import csr_array

        return csr_array((self.values, (self.slopes, self.coordinates)), (slopes, self.starts[-1]))

    def slopes_of(self, terms: IntArray) -> IntArray:
        """The slopes that the coordinates of these terms move."""
        owners = np.searchsorted(self.starts, self.coordinates, side="right") - 1
        return np.unique(self.slopes[np.isin(owners, terms)])


def slab_measure(observations: Observations, default: bool) -> str:
    """What a whitened slab is measured in, for printing."""
    return f"per {'robust ' * (default and not observations.family.linear)}SD of the term"


def slab_unit(observations: Observations) -> float:
    """The unit of a whitened slab. It need not reach the mean if a shared constant does."""
    design = observations.design
    shares = not design.intercept and CONSTANT in shared_components(design.coding)
    return observations.prior_scale[1] if shares else observations.slope_unit


def whitened(observations: Observations, prior: ModelPrior, default: bool = False) -> Basis:
    """Coordinates in which each term is orthogonal to those below it, and has variance 1 in all.

    A standard normal prior on them is free of units, origins and reference levels. The `default`
    slab's variances allow for wild values and rare levels; a written slab's are as observed.
    """
    spread = observations.variation if default else observations.plain_variation
    shared, terms = candidate_spans(observations.design, prior)
    blocks = [_whitened(span, spread) for span in shared + terms]
    if shared and shared[0].constant:
        reach = CONSTANT_SD * observations.slope_unit / slab_unit(observations)
        blocks[0] = blocks[0][0], reach * blocks[0][1]
    return Basis.of(blocks, len(shared))


def scaled(design: Design, prior: ModelPrior, spread: Variation | None) -> Basis:
    """A coordinate for each column, over its size if there is a `spread`.

    One of size zero gets no coordinate, and stays at zero.
    """
    shared, terms = candidate_spans(design, prior)
    sizes = np.ones(len(design.columns)) if spread is None else spread.sizes
    blocks = []
    for span in shared + terms:
        columns, matrix = _dense(span.own, sizes)
        if spread is not None and columns:
            mixed = np.count_nonzero(matrix) > len(columns) or len(matrix) > len(span.own)
            images = spread.rows(columns) @ matrix if mixed else sizes[columns, None] * matrix
            lengths = np.linalg.norm(images, axis=0)
            kept = lengths > RANK_TOLERANCE * (sizes[columns] @ np.abs(matrix))
            matrix = matrix[:, kept] / lengths[kept]
        blocks.append((columns, matrix[:, matrix.any(axis=0)]))
    return Basis.of(blocks, len(shared))


def _dense(mixtures: Sequence[Mixture], sizes: FloatArray) -> _Block:
    """The columns of some size that the mixtures use, and a matrix of those by mixtures."""
    columns = [j for j in dict.fromkeys(j for one in mixtures for j in one) if sizes[j]]
    row = {j: place for place, j in enumerate(columns)}
    matrix = np.zeros((len(columns), len(mixtures)))
    for k, mixture in enumerate(mixtures):
        for j in mixture.keys() & row.keys():
            matrix[row[j], k] = mixture[j]
    return columns, matrix


def _whitened(span: Span, spread: Variation) -> _Block:
    """The mixtures of a span's directions that are orthogonal to its lower ones and each other."""
    count = len(span.own)
    # Wide data has thousands of terms that are one column and nothing more.
    if count == 1 == len(span.own[0]) and not span.lower and spread.sizes[j := min(span.own[0])]:
        return [j], np.array([[1 / spread.sizes[j]]])
    columns, matrix = _dense(span.own + span.lower, spread.sizes)
    if not matrix[:, :count].any():
        return [], np.zeros((0, 0))
    matrix /= np.where(matrix.any(axis=0), spread.sizes[columns] @ np.abs(matrix), 1)
    own, lower = np.hsplit(spread.rows(columns, count) @ matrix, [count])
    overlap = np.linalg.lstsq(lower, own, rcond=RANK_TOLERANCE)[0]
    _, lengths, axes = np.linalg.svd(own - lower @ overlap, full_matrices=False)
    kept = lengths > RANK_TOLERANCE
    mixtures = axes[kept].T / (lengths[kept] * np.sqrt(kept.sum()))
    return columns, matrix @ np.vstack([mixtures, -overlap @ mixtures])
