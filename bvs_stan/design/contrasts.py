"""Which levels and cells of each term get a column, so that no term repeats an earlier one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import TypeAlias

from bvs_stan.design.limits import check_size
from bvs_stan.design.variables import Variable

# A column of the matrix: a product of (variable, which of its levels or columns).
Cell: TypeAlias = tuple[tuple[int, int], ...]
# For each variable in a block of columns, the first part used: 1 leaves out a reference level.
_Block: TypeAlias = dict[int, int]
_Term: TypeAlias = tuple[int, ...]


def term_cells(
    terms: Sequence[_Term],
    variables: Sequence[Variable],
    as_factor: Mapping[int, int],
    intercept: bool,
    rows: int,
) -> dict[_Term, list[Cell]]:
    """The columns of each term under treatment contrasts, given lower orders first.

    `as_factor` gives, for each boolean variable, the variable that is the same as a factor.
    """
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    blocks, total = {}, 0
    for term in terms:
        factors = [i for i in term if variables[i].levels is not None or i in as_factor]
        owner, own = _with_booleans(term, _blocks(term, factors, spanned), as_factor)
        blocks[owner] = own
        for block in own:
            total += math.prod(variables[i].size - first for i, first in block.items())
        check_size(rows, total)
    return {
        term: [cell for block in own for cell in _cells(term, block, variables)]
        for term, own in blocks.items()
    }


def _with_booleans(
    term: _Term, blocks: list[_Block], as_factor: Mapping[int, int]
) -> tuple[_Term, list[_Block]]:
    """A boolean is its own 0/1 column in a term that needs only its contrast, and else a factor."""
    plain = {i for i in term if i in as_factor and all(block.get(i) == 1 for block in blocks)}
    number = {i: i if i in plain else as_factor.get(i, i) for i in term}
    return tuple(number.values()), [
        {number[i]: 0 if i in plain else first for i, first in block.items()} for block in blocks
    ]


def _blocks(term: _Term, factors: list[int], spanned: set[frozenset[int]]) -> list[_Block]:
    """A term spans the contrasts of each subset of its factors: it supplies those still lacking."""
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


def _cells(term: _Term, block: _Block, variables: Sequence[Variable]) -> Iterator[Cell]:
    parts = [[(i, k) for k in range(block[i], variables[i].size)] for i in term if i in block]
    # The first variable changes fastest, as in R.
    return (cell[::-1] for cell in product(*parts[::-1]))
