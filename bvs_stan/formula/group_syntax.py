"""Finding the group terms, such as (1 + x | g), in the right side of a formula."""

from collections.abc import Sequence
from typing import NamedTuple

from bvs_stan.errors import FormulaError
from bvs_stan.formula.tokens import Token, spell, split_at, tokenize

FORM = "as in y ~ x + (1 | g), (1 + x | g) or (x || g)"


class WrittenGroupTerm(NamedTuple):
    """The tokens on each side of the bar. With a double bar the effects are not `correlated`."""

    columns: list[Token]
    factors: list[Token]
    correlated: bool


def split_group_terms(tokens: Sequence[Token]) -> tuple[list[Token], list[WrittenGroupTerm]]:
    """The right side without its group terms, and those."""
    if all(token.source != "|" for token in tokens):
        return list(tokens), []
    rest, found = [], []
    for sign, part in split_at(tokens, "+", "-"):
        enclosed = part and part[0].source == "(" and len(split_at(part, ":", "*", "/", "^")) == 1
        sides = [side for _, side in split_at(part[1:-1], "|")] if enclosed else []
        if sign != "-" and len(sides) > 1:
            found.append(_term(sides, spell(part)))
            rest += [] if sign else tokenize("1")
        else:
            rest += [*tokenize(sign), *part]
    return rest, found


def _term(sides: list[list[Token]], source: str) -> WrittenGroupTerm:
    columns, *between, factors = sides
    words = {token.source for token in (*columns, *factors)}
    if not columns or not factors or between not in ([], [[]]) or words & {".", "offset"}:
        raise FormulaError(
            f"{source} is not a group term. Write what varies, a bar, and the column that names "
            f"the groups, {FORM}."
        )
    return WrittenGroupTerm(columns, factors, not between)
