"""Named parameter blocks: the form in which every part of the package passes parameters.

"theta" is the coefficients: the intercept with the predictors centred, if there is one, and then
the slopes in raw units. A family's auxiliary parameters, such as "sigma", and a prior's own, such
as "lambda", go by their labels. `groups.py` describes the blocks of group terms. The first axis of
every block is the draws.
"""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from bvs_stan.arrays import BLOCK_VALUES, CentredRows, FloatArray, IntArray, blocks
from bvs_stan.formula import GroupRows
from bvs_stan.model.groups import add_group_effects

Blocks = Mapping[str, np.ndarray]


class Predictors(Protocol):
    """Rows as the linear predictor needs them, fitted or new, reduced or not."""

    @property
    def x(self) -> FloatArray | CentredRows: ...

    @property
    def offset(self) -> FloatArray: ...

    @property
    def groups(self) -> tuple[GroupRows, ...]: ...


def linear_predictors(
    rows: Predictors, parameters: Blocks, values: int = BLOCK_VALUES
) -> Iterator[tuple[slice, FloatArray]]:
    """For about `values` values at a time: which rows, and their predictor by row and draw."""
    theta = parameters["theta"]
    coefficients, shifted = np.ascontiguousarray(theta.T), rows.offset.any()
    for part in blocks(len(rows.offset), max(theta.shape), values):
        eta = rows.x[part] @ coefficients
        if shifted:
            eta += rows.offset[part, None]
        if rows.groups:
            add_group_effects(eta, rows.groups, part, parameters)
        yield part, eta


def some_draws(parameters: Blocks, draws: slice | IntArray) -> Blocks:
    """These draws of every block."""
    return {name: values[draws] for name, values in parameters.items()}


def mean_draw(parameters: Blocks) -> Blocks:
    """The mean of every block, as a single draw."""
    return {name: values.mean(axis=0, keepdims=True) for name, values in parameters.items()}
