"""The expansion of sums, products and powers of terms, within a bounded amount of work."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from bvs_stan.errors import FormulaError, LimitError
from bvs_stan.formula.expressions import Expression
from bvs_stan.formula.limits import MAX_EXPANSION_STEPS, MAX_ORDER, check_size

Atom: TypeAlias = Expression | float | Literal["."]
# The number of an atom, a binary operator or a parenthesis.
Symbol: TypeAlias = int | str
Product: TypeAlias = tuple[Expression, ...]
# a:b and b:a are one term, which keeps the order in which it was first written.
_Terms: TypeAlias = dict[frozenset[int], tuple[int, ...]]
_PRECEDENCE = {")": 0, "+": 1, "-": 1, "*": 2, "/": 2, ":": 3, "^": 4}


def expand(
    symbols: Sequence[Symbol], atoms: Sequence[Atom], dot: Sequence[Expression]
) -> tuple[list[Product], bool]:
    """The terms of a sum that starts with 1, lowest order first, and whether the 1 survives."""
    variables = list(dict.fromkeys([*(a for a in atoms if isinstance(a, Expression)), *dot]))
    numbers = {variable: i for i, variable in enumerate(variables)}
    expansion = _Expansion(atoms, numbers, [numbers[column] for column in dot], "." in atoms)
    terms: _Terms = {}
    intercept = True
    for sign, operand in _chain(deque(symbols)).steps:
        atom = None if operand.steps else atoms[operand.first]
        if atom in (0.0, 1.0):
            intercept = (atom == 1) == (sign == "+")
        elif not (_is_offset(atom) and sign == "+"):
            terms = expansion.apply(terms, sign, operand)
    check_size(0, len(terms))
    ordered = sorted(terms.values(), key=len)
    return [tuple(variables[i] for i in term) for term in ordered], intercept


class _Chain(NamedTuple):
    """Operations applied from left to right to the atom numbered `first`."""

    first: int
    steps: list[tuple[str, "_Chain"]]


def _chain(rest: deque[Any], above: int = 0) -> _Chain:
    """Take from well-formed symbols as far as their operators bind more tightly than `above`."""
    if (first := rest.popleft()) == "(":
        chain = _chain(rest)
        rest.popleft()
    else:
        chain = _Chain(first, [])
    while rest and _PRECEDENCE[rest[0]] > above:
        sign = rest.popleft()
        chain.steps.append((sign, _chain(rest, _PRECEDENCE[sign])))
    return chain


@dataclass
class _Expansion:
    atoms: Sequence[Atom]
    numbers: dict[Expression, int]
    dot: Sequence[int]
    has_dot: bool
    steps: int = 0

    def terms(self, chain: _Chain) -> _Terms:
        terms = self.atom(self.atoms[chain.first])
        for sign, operand in chain.steps:
            if sign == "^" and len(terms) == 1 and self.atoms[chain.first] != ".":
                name = self.spell(terms)
                raise FormulaError(
                    f"In a formula ^ crosses terms, so a power of {name} alone is just {name}. "
                    f"For its square write I({name}^2), or poly({name}, 2)."
                )
            terms = self.apply(terms, sign, operand)
        return terms

    def atom(self, atom: Atom) -> _Terms:
        if isinstance(atom, float):
            raise FormulaError(
                f"The number {atom:g} is not a term. Only 0 and 1 stand alone, outside "
                "parentheses, for the intercept. Put arithmetic inside I(), and backticks around "
                "a column named like a number."
            )
        if _is_offset(atom):
            raise FormulaError("offset() can only be added to a formula, as in y ~ x + offset(z).")
        members = [self.numbers[atom]] if isinstance(atom, Expression) else self.dot
        self.spend(len(members))
        return {frozenset([i]): (i,) for i in members}

    def apply(self, left: _Terms, sign: str, operand: _Chain) -> _Terms:
        if sign == "^":
            return self.power(left, None if operand.steps else self.atoms[operand.first])
        right = self.terms(operand)
        if sign == "+":
            return self.add(left, right)
        if sign == "-":
            return self.remove(left, right)
        if len(left) == 1 and left == right and not self.has_dot:
            name = self.spell(left)
            raise FormulaError(f"{name}{sign}{name} is just {name}. Its square is I({name}^2).")
        if sign == "/":
            self.spend(len(left))
            whole = tuple(dict.fromkeys(i for term in left.values() for i in term))
            return self.add(left, self.cross({frozenset(whole): whole}, right))
        crossed = self.cross(left, right)
        return crossed if sign == ":" else self.add(self.add(left, right), crossed)

    def add(self, left: _Terms, right: _Terms) -> _Terms:
        for key, term in right.items():
            left.setdefault(key, term)
        return left

    def remove(self, left: _Terms, right: _Terms) -> _Terms:
        if not self.has_dot and not any(key in left for key in right):
            raise FormulaError(
                f"The formula removes {self.spell(right)}, which is not among the terms before "
                "it. For a difference, write I(a - b)."
            )
        for key in right:
            left.pop(key, None)
        return left

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        self.spend(len(left) * len(right))
        crossed: _Terms = {}
        for key, term in left.items():
            for other_key, other in right.items():
                if (union := key | other_key) not in crossed:
                    if len(union) > MAX_ORDER:
                        raise LimitError(f"An interaction can have at most {MAX_ORDER} variables.")
                    crossed[union] = tuple(dict.fromkeys(term + other))
            check_size(0, len(crossed))
        return crossed

    def power(self, base: _Terms, exponent: Atom | None) -> _Terms:
        if not isinstance(exponent, float) or not exponent.is_integer() or exponent < 1:
            raise FormulaError(
                "^ must be followed by a positive whole number, as in (a + b + c)^2. "
                "For an arithmetic power, use I()."
            )
        terms = base
        for _ in range(min(int(exponent), len(base)) - 1):
            terms = self.cross(terms, base)
        return terms

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_EXPANSION_STEPS:
            raise LimitError("The formula expands to too many terms. Use fewer interactions.")

    def spell(self, terms: _Terms) -> str:
        variables = list(self.numbers)
        return " + ".join(":".join(variables[i].source for i in term) for term in terms.values())


def _is_offset(atom: Atom | None) -> bool:
    return isinstance(atom, Expression) and atom.root.op == "offset"
