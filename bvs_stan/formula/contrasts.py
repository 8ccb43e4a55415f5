"""Which levels and cells of each term get a column, so that no term repeats an earlier one."""

import math
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import combinations, product
from typing import TypeAlias, TypeVar

from bvs_stan.formula.limits import check_size
from bvs_stan.formula.variables import Variable

T = TypeVar("T")
# A column of the matrix: a product of (variable, which of its levels or columns). Part -k of a
# factor is level k less the first level: such contrasts sum to zero.
Cell: TypeAlias = tuple[tuple[int, int], ...]
# A product of numeric variables and of the contrasts of factors.
Component: TypeAlias = frozenset[int]
CONSTANT: Component = frozenset()
# For each variable in a block of columns, how it is coded.
_Block: TypeAlias = dict[int, int]
_WHOLE, _TREATMENT, _SUM_TO_ZERO = 0, 1, -1


def components_of(product: Collection[int], variables: Sequence[Variable]) -> list[Component]:
    """All that a product spans: its numbers, times the contrasts of each subset of its factors."""
    factors = [i for i in product if variables[i].levels is not None]
    numeric = frozenset(product).difference(factors)
    return [numeric.union(subset) for subset in subsets(factors)]


def subsets(items: Collection[T]) -> list[tuple[T, ...]]:
    """From the empty one to the whole, smallest first."""
    return [part for size in range(len(items) + 1) for part in combinations(items, size)]


def term_cells(
    terms: Sequence[tuple[int, ...]],
    variables: Sequence[Variable],
    intercept: bool,
    rows: int,
    absent: Set[Component] = frozenset(),
) -> tuple[tuple[Cell, ...], tuple[tuple[int, ...], ...]]:
    """The columns under treatment contrasts, and each one's term, given lower orders first.

    The `absent` components get no columns. Those above them take contrasts that sum to zero,
    since with treatment contrasts the model would depend on the reference levels.
    """
    spanned = {*absent, *[CONSTANT] * intercept}
    cells: list[Cell] = []
    owners: list[tuple[int, ...]] = []
    for term in terms:
        blocks = _blocks(term, variables, spanned, absent)
        widths = (math.prod(variables[i].size - abs(one[i]) for i in one) for one in blocks)
        check_size(rows, len(cells) + sum(widths))
        cells += [cell for block in blocks for cell in _cells(term, block, variables)]
        owners += [term] * (len(cells) - len(owners))
    return tuple(cells), tuple(owners)


def _blocks(
    term: tuple[int, ...],
    variables: Sequence[Variable],
    spanned: set[Component],
    absent: Set[Component],
) -> list[_Block]:
    """The components of a term that are still lacking, in as few blocks as they make."""
    factors = [i for i in term if variables[i].levels is not None]
    if not factors:  # Numbers alone make one component, and wide tables have thousands of those.
        is_new = frozenset(term) not in spanned
        spanned.add(frozenset(term))
        return [dict.fromkeys(term, _WHOLE)] * is_new
    blocks: list[_Block] = []
    for component in components_of(term, variables):
        if component not in spanned:
            spanned.add(component)
            whole = absent.isdisjoint(components_of(component, variables))
            contrasts = _TREATMENT if whole else _SUM_TO_ZERO
            blocks.append({i: contrasts if i in factors else _WHOLE for i in component})
    # A block, with the same block times a factor's contrasts, is that block times all its levels.
    for factor in factors:
        for block in [block for block in blocks if factor in block]:
            if (rest := {i: coded for i, coded in block.items() if i != factor}) in blocks:
                blocks.remove(rest)
                block[factor] = _WHOLE
    return blocks


def _cells(term: tuple[int, ...], block: _Block, variables: Sequence[Variable]) -> Iterator[Cell]:
    parts = [
        [(i, k * (block[i] or 1)) for k in range(abs(block[i]), variables[i].size)]
        for i in term
        if i in block
    ]
    # The first variable changes fastest, as in R.
    return (cell[::-1] for cell in product(*parts[::-1]))
