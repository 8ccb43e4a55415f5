"""The words and signs of a formula."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bvs_stan.errors import FormulaError, LimitError
from bvs_stan.formula.limits import MAX_DEPTH, MAX_TOKENS

# \w leaves out combining accents, which many scripts need.
_NAME = r"\.?(?:[^\W0-9]|[^\x00-\x7f\s])(?:[\w.]|[^\x00-\x7f\s])*+"
_TOKEN = re.compile(
    rf"""(?P<space>\s*+)(?:
        (?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{_NAME})
      | (?P<quoted>`[^`]*`)
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|[<>=!]=|%in%|[-+*/:^~(),.<>=!&|])
      | (?P<other>\S)
    )""",
    re.VERBOSE,
)


class Token(NamedTuple):
    """A number, name, quoted name, text or sign, and whether a space came before it."""

    kind: str
    source: str
    spaced: bool

    @property
    def content(self) -> str:
        """The token without its quotes or backticks."""
        return self.source[1:-1] if self.kind in ("quoted", "text") else self.source


def tokenize(text: str) -> list[Token]:
    """The tokens of `text`, whose parentheses are checked to balance."""
    tokens: list[Token] = []
    depth = 0
    for match in _TOKEN.finditer(text.strip()):
        kind = str(match.lastgroup)
        source = match[kind]
        if kind == "other":
            problem = "an unclosed" if source in "`'\"" else "an unexpected"
            raise FormulaError(
                f"The formula has {problem} {source!r}. Put backticks around a column name that "
                "has spaces or signs, as in `loan amount`."
            )
        depth += (source == "(") - (source == ")")
        if depth < 0:
            raise FormulaError("The formula has a ')' with no '(' before it.")
        if depth > MAX_DEPTH:
            raise LimitError(f"The formula nests parentheses more than {MAX_DEPTH} deep.")
        if len(tokens) == MAX_TOKENS:
            raise LimitError(f"The formula has over {MAX_TOKENS:,} words and signs. Use `.` in it.")
        tokens.append(Token(kind, source, bool(match["space"])))
    if depth:
        raise FormulaError("The formula has a '(' that is never closed.")
    return tokens


def spell(tokens: Sequence[Token], *, backticks: bool = True) -> str:
    """The tokens as they were typed, with single spaces."""
    return "".join(
        " " * (token.spaced and i > 0)
        + (token.content if token.kind == "quoted" and not backticks else token.source)
        for i, token in enumerate(tokens)
    )


def split_at(tokens: Sequence[Token], *signs: str) -> list[tuple[str, list[Token]]]:
    """The parts between these signs, outside parentheses, each with the sign before it."""
    parts: list[tuple[str, list[Token]]] = [("", [])]
    depth = 0
    for token in tokens:
        depth += (token.source == "(") - (token.source == ")")
        if depth == 0 and token.source in signs:
            parts.append((token.source, []))
        else:
            parts[-1][1].append(token)
    return parts


def left_of(formula: str) -> str:
    """The text before the ~. What follows need not be readable: a submodel's may name columns."""
    tilde = next(match for match in _TOKEN.finditer(formula) if match["sign"] == "~")
    return formula[: tilde.start()].strip()


def quote(name: str) -> str:
    """A column's name as a formula must give it."""
    return name if re.fullmatch(_NAME, name) else f"`{name}`"
