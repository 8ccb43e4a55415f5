"""The parameters of group terms, and their part of the linear predictor.

The block EFFECTS holds the factors one after another; within a factor, every level's first effect,
then every level's second. The block ROOT is a matrix whose product with its transpose is the
covariance of a level's effects, with a row for each varying coefficient of each factor.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bvs_stan.arrays import FloatArray
from bvs_stan.formula import INTERCEPT
from bvs_stan.formula.coding import Grouping
from bvs_stan.formula.grouping import GroupRows

EFFECTS, ROOT = "effects", "effects_root"


def spans(sizes: Sequence[int]) -> list[slice]:
    """The places of parts of these sizes, laid end to end."""
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]


def placed(groups: Sequence[GroupRows]) -> Iterator[tuple[GroupRows, slice, slice]]:
    """Each factor's rows, with its place in EFFECTS and its place in ROOT."""
    sizes, widths = [one.size for one in groups], [one.width for one in groups]
    return zip(groups, spans(sizes), spans(widths), strict=True)


def effects_index(groupings: Sequence[Grouping]) -> pd.MultiIndex:
    """The factor, level and term of each entry of EFFECTS."""
    entries = [
        (one.name, ":".join(level), INTERCEPT if label == "1" else label)
        for one in groupings
        for label in one.labels
        for level in one.levels
    ]
    return pd.MultiIndex.from_tuples(entries, names=["factor", "level", "term"])


def add_group_effects(
    eta: FloatArray, groups: Sequence[GroupRows], rows: slice, parameters: Mapping[str, np.ndarray]
) -> None:
    """Add the group terms to the linear predictor of these rows, which is by row and draw."""
    for group, effects, columns in placed(groups):
        level, x = group.level[rows], group.x[rows]
        known = np.where((level < group.count)[:, None], x, 0)
        for column in range(group.width):
            slots = effects.start + column * group.count + level % group.count
            eta += known[:, column, None] * parameters[EFFECTS].T[slots]
        for new in np.unique(level[level >= group.count]).tolist():
            root = parameters[ROOT][:, columns, columns]
            eta[level == new] += x[level == new] @ _new_effects(
                root, group.seeds[new - group.count]
            )


def standardised(groups: Sequence[GroupRows], effects: FloatArray, root: FloatArray) -> FloatArray:
    """Rows of EFFECTS as their prior's standard normals, given one draw of ROOT or one for each."""
    parts = (
        np.linalg.inv(root[:, columns, columns]) @ effects[:, at].reshape(-1, one.width, one.count)
        for one, at, columns in placed(groups)
    )
    return np.hstack([part.reshape(len(effects), -1) for part in parts])


def _new_effects(root: FloatArray, seed: int) -> FloatArray:
    """An unseen level's effects, by column and draw.

    The normal's quantiles in a random order add far less noise to a mean than normal draws would.
    They also give a single draw, such as the parameters' mean, effects of zero.
    """
    draws, width = root.shape[:2]
    quantiles = np.tile(ndtri((np.arange(draws) + 0.5) / draws), (width, 1))
    return np.einsum("dab,bd->ad", root, np.random.default_rng(seed).permuted(quantiles, axis=1))


@dataclass(frozen=True)
class Covariances:
    """The SDs and correlations of a model's group terms. Columns are counted as in ROOT."""

    groupings: tuple[Grouping, ...]

    @cached_property
    def columns(self) -> list[tuple[str, str]]:
        """Each varying coefficient's name, and its factor's."""
        return [(label, one.name) for one in self.groupings for label in one.labels]

    @cached_property
    def sets(self) -> list[range]:
        """The runs of columns within which effects are correlated."""
        sizes = [size for one in self.groupings for size in one.set_sizes]
        return [range(span.start, span.stop) for span in spans(sizes)]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The row and column of each correlation, below the diagonal and row by row."""
        return [(row, column) for one in self.sets for row in one for column in one if column < row]

    @property
    def sd_labels(self) -> list[str]:
        return [f"sd({label} | {factor})" for label, factor in self.columns]

    @property
    def cor_labels(self) -> list[str]:
        names = self.columns
        return [f"cor({names[b][0]}, {names[a][0]} | {names[a][1]})" for a, b in self.pairs]

    def centring(self, centre: FloatArray) -> FloatArray:
        """The matrix from a level's effects with the variables less `centre` to those as given.

        Minus the centre gives its inverse.
        """
        matrix = np.eye(len(centre))
        for first, *others in self.sets:
            matrix[first, others] = -centre[others]
        return matrix

    def reported(self, root: FloatArray) -> dict[str, FloatArray]:
        """The SDs and correlations by label, from draws of ROOT."""
        sd = np.moveaxis(np.linalg.norm(root, axis=-1), -1, 0)
        products = [
            (root[..., a, :] * root[..., b, :]).sum(-1) / sd[a] / sd[b] for a, b in self.pairs
        ]
        return dict(zip(self.sd_labels + self.cor_labels, [*sd, *products], strict=True))
