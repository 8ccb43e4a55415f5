"""Passing the horseshoe's large slopes between columns that are nearly equal.

The horseshoe gives such columns' effect to one of them, so each has a mode of its own. The surer
the effect, the more rarely a Hamiltonian path crosses, and chains that all stay in one mode pass
every diagnostic. The prior treats all columns and both signs alike, so the likelihood alone says
which column should hold a draw's slope.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray

# In standard errors: a slope below the first size crosses by itself, and a column that would move
# the fit by more than the second, or by that share of the slope's own effect, is no twin.
_SURE_SLOPE, _FARTHEST_TWIN, _FARTHEST_SHARE = 15.0, 6.0, 0.15
# Each column of a set costs one more likelihood for every draw.
_MOST_TWINS = 12


def twin_sets(root: FloatArray, size: FloatArray) -> Iterator[tuple[IntArray, FloatArray]]:
    """Columns that can stand in for one another, and the signs that align them.

    `root` is a root of the likelihood's curvature, and `size` the usual size of each slope.
    """
    squares = np.einsum("ij,ij->j", root, root)
    effects, free = size * np.sqrt(squares), np.ones(len(size), bool)
    for leader in np.argsort(-effects)[: np.sum(effects > _SURE_SLOPE)]:
        if not free[leader]:
            continue
        products = root[:, leader] @ root
        apart = size[leader] * np.sqrt(np.abs(squares[leader] + squares - 2 * np.abs(products)))
        near = free & (apart < min(_FARTHEST_TWIN, _FARTHEST_SHARE * effects[leader]))
        columns = np.argsort(np.where(near, apart, np.inf))[: min(near.sum(), _MOST_TWINS)]
        if len(columns) > 1:
            free[columns] = False
            yield columns, np.sign(products[columns])


def turned(
    draws: FloatArray, columns: IntArray, signs: FloatArray | float, by: IntArray
) -> FloatArray:
    """The draws, each with the values in these columns moved round by so many places."""
    sources = (np.arange(len(columns)) - by[:, None]) % len(columns)
    moved = draws.copy()
    moved[:, columns] = signs * np.take_along_axis(signs * draws[:, columns], sources, axis=1)
    return moved


def drawn_turns(
    log_lik: Callable[[FloatArray], FloatArray],
    b: FloatArray,
    columns: IntArray,
    signs: FloatArray,
    rng: np.random.Generator,
) -> IntArray:
    """How far to turn each draw. As a Gibbs step among the turns, it keeps the posterior."""
    heights = np.array(
        [log_lik(turned(b, columns, signs, np.full(len(b), by))) for by in range(len(columns))]
    )
    heights[np.isnan(heights)] = -np.inf
    return np.argmax(heights + rng.gumbel(size=heights.shape), axis=0)
