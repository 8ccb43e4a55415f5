"""As much of Stan's grammar as it takes to find declarations and statements.

The compiler has already accepted the text, so nothing here checks it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/
    |("[^"]*"|[A-Za-z]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    |(?:\.?[*/]|[-+!=])=|\|\||&&|\S)""",
    re.VERBOSE | re.DOTALL,
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", ".*=", "./="}
_TYPE = re.compile(
    r"int|real|array|tuple|complex|simplex|cholesky_factor_(corr|cov)|(positive_)?ordered"
    r"|((complex_)?(row_)?|unit_|sum_to_zero_)vector"
    r"|(complex_|corr_|cov_|sum_to_zero_|(row|column)_stochastic_)?matrix"
)


class Token(str):
    """A word, number or sign, with the index of its line in the program."""

    line: int


Tokens = Sequence[Token]


@dataclass(frozen=True, eq=False)
class Declaration:
    """A variable. `kind` is its elements' type, and `bounds` its `lower` and `upper`, if any."""

    name: Token
    kind: str
    is_array: bool
    bounds: dict[str, Tokens]
    value: Tokens


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement with its semicolon, and the heads of the `if`, `for` and `while` around it."""

    tokens: Tokens
    guards: tuple[Tokens, ...]

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @cached_property
    def declarations(self) -> list[Declaration]:
        return list(_declarations(self.tokens[:-1])) if _TYPE.fullmatch(self.tokens[0]) else []

    @cached_property
    def assignments(self) -> list[tuple[str, Tokens]]:
        """The variables that it sets, `target` included, each with the tokens that decide it."""
        if self.declarations:
            return [(one.name, one.value) for one in self.declarations if one.value]
        if places(self.tokens, "~"):
            return [("target", self.tokens)]
        return [(self.tokens[0], self.tokens[1:])] if places(self.tokens, *_ASSIGNMENTS) else []

    def sets(self, variable: str | None) -> bool:
        return any(name == variable for name, _ in self.assignments)


@dataclass(frozen=True, eq=False)
class Block:
    """What stands between the braces of `data`, `model` or another block."""

    tokens: Tokens = ()

    @cached_property
    def statements(self) -> list[Statement]:
        """The statements at every depth, in order."""
        found: list[Statement] = []
        _read_all(self.tokens, (), found)
        return found

    @cached_property
    def declarations(self) -> dict[str, Declaration]:
        """The variables that are declared outside any braces, by name."""
        outer = {id(self.tokens[place]) for place in places(self.tokens, ";")}
        own = (one for one in self.statements if id(one.tokens[-1]) in outer)
        return {str(one.name): one for statement in own for one in statement.declarations}


def read_blocks(text: str) -> dict[str, Block]:
    """A program's blocks by name. Those that it lacks are empty."""
    names = "functions,data,transformed data,parameters,transformed parameters,model"
    blocks = dict.fromkeys([*names.split(","), "generated quantities"], Block())
    tokens, start = list(_tokenize(text)), 0
    while start < len(tokens):
        brace = tokens.index("{", start)  # type: ignore[arg-type]
        end = closing(tokens, brace)
        blocks[" ".join(tokens[start:brace])] = Block(_with_branches(tokens[brace + 1 : end]))
        start = end + 1
    return blocks


def code(tokens: Sequence[str]) -> str:
    """The tokens as Stan again."""
    return re.sub(r"([<>]) =|% / %|\. ([*/^])", lambda m: m[0].replace(" ", ""), " ".join(tokens))


def closing(tokens: Tokens, opening: int) -> int:
    """The place of the bracket that closes the one at `opening`."""
    depth = 0
    for place in range(opening, len(tokens)):
        depth += _DEPTH.get(tokens[place], 0)
        if not depth:
            break
    return place


def places(tokens: Tokens, *wanted: str) -> list[int]:
    """Where these tokens stand outside all brackets."""
    depth, found = 0, []
    for place, token in enumerate(tokens):
        if not depth and token in wanted:
            found.append(place)
        depth += _DEPTH.get(token, 0)
    return found


def split(tokens: Tokens, *separators: str) -> list[Tokens]:
    """The parts between separators that stand outside all brackets."""
    cuts = places(tokens, *separators)
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def inside(tokens: Tokens, opening: int) -> Tokens:
    """What the bracket at `opening` encloses."""
    return tokens[opening + 1 : closing(tokens, opening)]


def _tokenize(text: str) -> Iterator[Token]:
    line = position = 0
    for match in _TOKEN.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match[1]:
            token = Token(match[1])
            token.line = line
            yield token


def _with_branches(tokens: Tokens) -> Tokens:
    """With each `target += a ? b : c;` written as `if` and `else`, which only score one side."""
    for start in range(len(tokens) - 1):
        if list(tokens[start : start + 2]) != ["target", "+="]:
            continue
        head, end = tokens[start : start + 2], tokens.index(";", start)
        value = tokens[start + 2 : end]
        while value[0] == "(" and closing(value, 0) == len(value) - 1:
            value = inside(value, 0)
        marks = places(value, "?", ":")
        if [value[place] for place in marks[:2]] != ["?", ":"]:
            continue
        test, first, second = (
            value[: marks[0]],
            value[marks[0] + 1 : marks[1]],
            value[marks[1] + 1 :],
        )
        text = f"if ({code(test)}) {code([*head, *first])}; else {code([*head, *second])};"
        branches = list(_tokenize("\n" * head[0].line + f"{{ {text} }}"))
        return [*tokens[:start], *_with_branches([*branches, *tokens[end + 1 :]])]
    return tokens


def _read_all(tokens: Tokens, guards: tuple[Tokens, ...], found: list[Statement]) -> None:
    start = 0
    while start < len(tokens):
        start = _read_one(tokens, start, guards, found)


def _read_one(
    tokens: Tokens, start: int, guards: tuple[Tokens, ...], found: list[Statement]
) -> int:
    """Read the statement at `start`, and give the place after it."""
    if tokens[start] == "{":
        _read_all(inside(tokens, start), guards, found)
        return closing(tokens, start) + 1
    if tokens[start] in ("if", "for", "while", "profile"):
        body = closing(tokens, start + 1) + 1
        guards = (*guards, tokens[start:body])
        end = _read_one(tokens, body, guards, found)
        if tokens[start] == "if" and "else" in tokens[end : end + 1]:
            return _read_one(tokens, end + 1, guards, found)
        return end
    end = tokens.index(";", start) + 1
    found.append(Statement(tokens[start:end], guards))
    return end


def _declarations(tokens: Tokens) -> Iterator[Declaration]:
    if is_array := tokens[0] == "array":
        tokens = tokens[closing(tokens, 1) + 1 :]
    kind, rest, bounds = tokens[0], tokens[1:], {}
    if rest[0] == "<":
        end = places(rest, ">")[0]
        limits = (part for part in split(rest[1:end], ",") if part[0] in ("lower", "upper"))
        bounds, rest = {str(part[0]): part[2:] for part in limits}, rest[end + 1 :]
    if rest[0] in ("[", "("):
        rest = rest[closing(rest, 0) + 1 :]
    for part in split(rest, ","):
        yield Declaration(part[0], str(kind), is_array, bounds, part[2:])
