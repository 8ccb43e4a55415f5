"""Which levels and cells of each term get a column, so that no term repeats an earlier one."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import TypeAlias

from bvs_stan.formula.limits import check_size
from bvs_stan.formula.variables import Variable

# A column of the matrix: a product of (variable, which of its levels or columns).
Cell: TypeAlias = tuple[tuple[int, int], ...]
# For each variable in a block of columns, the first part used: 1 leaves out a reference level.
_Block: TypeAlias = dict[int, int]


def term_cells(
    terms: Sequence[tuple[int, ...]], variables: Sequence[Variable], intercept: bool, rows: int
) -> list[list[Cell]]:
    """The columns of each term under treatment contrasts, given lower orders first."""
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    blocks, total = [], 0
    for term in terms:
        blocks.append(_blocks(term, variables, spanned))
        for block in blocks[-1]:
            total += math.prod(variables[i].size - first for i, first in block.items())
        check_size(rows, total)
    return [
        [cell for block in own for cell in _cells(term, block, variables)]
        for term, own in zip(terms, blocks, strict=True)
    ]


def _blocks(
    term: tuple[int, ...], variables: Sequence[Variable], spanned: set[frozenset[int]]
) -> list[_Block]:
    """A term spans the contrasts of each subset of its factors: it supplies those still lacking."""
    factors = [i for i in term if variables[i].levels is not None]
    numeric = {i: 0 for i in term if i not in factors}
    blocks: list[_Block] = []
    for size in range(len(factors) + 1):
        for subset in combinations(factors, size):
            if (key := frozenset([*numeric, *subset])) not in spanned:
                spanned.add(key)
                blocks.append(numeric | dict.fromkeys(subset, 1))
    # A block, with the same block times a factor's contrasts, is that block times all its levels.
    for factor in factors:
        for block in [block for block in blocks if factor in block]:
            if (rest := {i: first for i, first in block.items() if i != factor}) in blocks:
                blocks.remove(rest)
                block[factor] = 0
    return blocks


def _cells(term: tuple[int, ...], block: _Block, variables: Sequence[Variable]) -> Iterator[Cell]:
    parts = [[(i, k) for k in range(block[i], variables[i].size)] for i in term if i in block]
    # The first variable changes fastest, as in R.
    return (cell[::-1] for cell in product(*parts[::-1]))
