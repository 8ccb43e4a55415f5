"""The densities in a program, what each of them scores, and what its variables depend on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from bvs_stan.user_programs.distributions import is_discrete
from bvs_stan.user_programs.program import Program
from bvs_stan.user_programs.syntax import Statement, Tokens, closing, code, inside, places, split

_DENSITY = re.compile(r"(\w+)_(lu?p[dm]f|lcc?df)")
# These take a container's shape and not its values.
_SHAPES = ("size", "num_elements", "rows", "cols", "dims")
_RESHAPES = ("to_vector", "to_row_vector", "to_array_1d")


@dataclass(frozen=True, eq=False)
class Term:
    """One density, written with `~` or called as a function.

    Attributes
    ----------
    suffix
        "lpdf", "lpmf", "lcdf" or "lccdf".
    truncation
        The two sides of a `T[,]`, either of which may be empty.
    value
        Stan for its value, with every constant.
    """

    statement: Statement
    distribution: str
    suffix: str
    variate: Tokens
    arguments: list[Tokens]
    truncation: list[Tokens]
    value: str

    @property
    def is_density(self) -> bool:
        return self.suffix in ("lpdf", "lpmf")

    @cached_property
    def indexed(self) -> Tokens:
        """The variate as a variable and its indices; empty if it is any other expression."""
        tokens = self.variate
        while tokens[0] in _RESHAPES or tokens[-1] == "'":
            if tokens[-1] == "'":
                tokens = tokens[:-1]
            elif closing(tokens, 1) == len(tokens) - 1:
                tokens = inside(tokens, 1)
            else:
                return ()
        place = 1
        while place < len(tokens) and tokens[place] == "[":
            place = closing(tokens, place) + 1
        return tokens if place == len(tokens) else ()

    @property
    def subject(self) -> str:
        """The variable that it scores as it is, if there is one."""
        return str(self.indexed[0]) if self.indexed else ""


class Terms:
    """A program's densities, and the flow of values between its variables.

    The flow ignores the order of statements and the elements of containers, so it may find a
    dependence that is not there, but misses none. It ends in the model block, or if asked in the
    `generated` quantities.
    """

    def __init__(self, program: Program, generated: bool = False) -> None:
        self.program, blocks = program, program.blocks
        self.statements = blocks["transformed parameters"].statements + blocks["model"].statements
        self.with_generated = self.statements + blocks["generated quantities"].statements
        self._own_densities = _defined_densities(blocks["functions"].tokens)
        self._inputs: dict[str, set[str]] = defaultdict(set)
        last = blocks["generated quantities" if generated else "model"].statements
        for earlier in ("transformed data", "transformed parameters"):
            self._add_flow(blocks[earlier].statements)
        self._add_flow(last)

    def sources(self, *expressions: Tokens) -> set[str]:
        """Every variable on which these expressions may depend."""
        found: set[str] = set()
        waiting = {name for tokens in expressions for name in _names(tokens)}
        while waiting:
            found |= waiting
            waiting = {name for one in waiting for name in self._inputs.get(one, ())} - found
        return found

    def parameters_in(self, *expressions: Tokens) -> set[str]:
        return self.sources(*expressions) & self.program.parameters.keys()

    def observed_in(self, *expressions: Tokens) -> set[str]:
        return self.sources(*expressions) & set(self.program.observed)

    @cached_property
    def in_target(self) -> list[Term]:
        """The densities that may be added to `target`."""
        feeding = self.sources(["target"])  # type: ignore[list-item]
        return [
            term
            for statement in self.statements
            if any(name in feeding for name, _ in statement.assignments)
            for term in self.of(statement)
        ]

    @cached_property
    def priors(self) -> list[Term]:
        """The densities of parameters as they are declared."""
        parameters = self.program.parameters
        return [term for term in self.in_target if term.is_density and term.subject in parameters]

    @cached_property
    def likelihood(self) -> list[Term]:
        """Stan's own distributions, of the observed values as they are given."""
        return [term for term in self.in_target if self.scores_observed(term)]

    @cached_property
    def discrete(self) -> bool:
        """Whether the observed values have probabilities, and not densities."""
        observed = self.program.observed
        known = [term for term in self.in_target if term.is_density and term.subject in observed]
        if known:
            return all(term.suffix == "lpmf" for term in known)
        return all(self.program.data[name].dtype.kind == "i" for name in observed)

    def scores_observed(self, term: Term) -> bool:
        return term.subject in self.program.observed and not self.is_own(term)

    def is_own(self, term: Term) -> bool:
        """Whether the program defines this density, or a component of this mixture."""
        return not self._own_densities.isdisjoint(term.distribution.split(" or "))

    def of(self, statement: Statement) -> list[Term]:
        """The densities in one statement."""
        tokens = statement.tokens
        if not (tildes := places(tokens, "~")):
            return list(_calls(statement, tokens))
        variate, name, opening = tokens[: tildes[0]], tokens[tildes[0] + 1], tildes[0] + 2
        arguments = [part for part in split(inside(tokens, opening), ",") if part]
        after = tokens[closing(tokens, opening) + 1 : -1]
        counts = is_discrete(name) or f"{name}_lpmf" in self.program.blocks["functions"].tokens
        suffix = "lpmf" if counts else "lpdf"
        value = f"{name}_{suffix}({code(variate)} | {', '.join(map(code, arguments))})"
        truncation = split(inside(after, 1), ",") if after else []
        return [Term(statement, str(name), suffix, variate, arguments, truncation, value)]

    def _add_flow(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            guards = {name for guard in statement.guards for name in _names(guard)}
            for name, tokens in statement.assignments:
                self._inputs[name] |= guards | set(_names(tokens))
            for guard in statement.guards:
                if guard[0] == "for":
                    self._inputs[guard[2]] |= set(_names(guard[4:]))


def with_constants(tokens: Iterable[str]) -> str:
    """The tokens as Stan, with `_lupdf` and `_lupmf` keeping their constants."""
    return code([re.sub(r"_lu(p[dm]f)$", r"_l\1", token) for token in tokens])


def _defined_densities(functions: Tokens) -> set[str]:
    heads = (functions[place - 1] for place in places(functions, "("))
    return {match[1] for head in heads if (match := _DENSITY.fullmatch(head))}


def _names(tokens: Tokens) -> Iterator[str]:
    place = 0
    while place < len(tokens):
        called = "(" in tokens[place + 1 : place + 2]
        if called and tokens[place] in _SHAPES:
            place = closing(tokens, place + 1)
        elif tokens[place][0].isalpha() and not called:
            yield tokens[place]
        place += 1


def _calls(statement: Statement, tokens: Tokens) -> Iterator[Term]:
    place = 0
    while place < len(tokens) - 1:
        call = tokens[place : closing(tokens, place + 1) + 1] if tokens[place + 1] == "(" else ()
        term = call and (_density(statement, call) or _mixture(statement, call))
        if term:
            yield term
        place += len(call) if term else 1


def _density(statement: Statement, call: Tokens) -> Term | None:
    match = _DENSITY.fullmatch(call[0])
    if not match or closing(call, 1) != len(call) - 1:
        return None
    variate, *arguments = (part for part in split(inside(call, 1), "|", ",") if part)
    suffix = match[2].replace("u", "")
    return Term(statement, match[1], suffix, variate, arguments, [], with_constants(call))


def _mixture(statement: Statement, call: Tokens) -> Term | None:
    """`log_mix` of two densities of one variate, which is again a density of it."""
    if call[0] != "log_mix" or len(parts := split(inside(call, 1), ",")) != 3:
        return None
    first, second = (_density(statement, part) for part in parts[1:])
    if not (first and second and first.is_density):
        return None
    if (first.variate, first.suffix) != (second.variate, second.suffix):
        return None
    arguments = [parts[0], *first.arguments, *second.arguments]
    name = f"{first.distribution} or {second.distribution}"
    return replace(first, distribution=name, arguments=arguments, value=with_constants(call))
