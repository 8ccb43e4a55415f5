"""A column or a transform of columns, as a tree that holds only listed functions.

Python parses the expression after every name and literal has been replaced by a numbered alias.
Nothing is ever compiled or evaluated by Python: `transforms` walks the tree.
"""

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from bvs_stan.arguments import listing
from bvs_stan.errors import FormulaError, LimitError
from bvs_stan.formula.functions import ALIASES, FACTORS, FUNCTIONS, WHOLE_TERM, checked_options
from bvs_stan.formula.limits import MAX_EXPRESSION_TOKENS
from bvs_stan.formula.tokens import Token, quote, spell

_PYTHON_SIGNS = {"^": "**", "&": "and", "|": "or", "!": "not", "%in%": "in"}
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "&", ast.Or: "|", ast.Not: "!", ast.USub: "negative", ast.UAdd: "I",
}  # fmt: skip


class Node(NamedTuple):
    """An operation on `args`. `value` is a column's name, a constant, or a call's options."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        yield self
        for arg in self.args:
            yield from arg.walk()


@dataclass(frozen=True)
class Expression:
    """A tree, with its text for a formula, its text for a label, and the columns that it reads."""

    root: Node
    source: str = field(compare=False)
    label: str = field(compare=False)
    columns: tuple[str, ...] = field(compare=False)

    @property
    def is_column(self) -> bool:
        """Whether this is a bare column."""
        return self.root.op == "column"

    @property
    def is_relabelling(self) -> bool:
        """Whether this is a column, bare or in C()."""
        return all(node.op in ("C", "column") for node in self.root.walk())

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The columns that must not be missing: all but those of which it asks `is.na`."""
        tests = (node for node in self.root.walk() if node.op == "is.na")
        asked = {node.value for test in tests for node in test.walk() if node.op == "column"}
        return tuple(name for name in self.columns if name not in asked)


def column_expression(name: str) -> Expression:
    """The bare column of this name, whatever characters the name has."""
    return Expression(Node("column", value=name), quote(name), name, (name,))


def parse_expression(tokens: Sequence[Token]) -> Expression:
    """The expression that the tokens spell."""
    if len(tokens) == 1 and tokens[0].kind in ("name", "quoted"):
        return column_expression(tokens[0].content)
    if len(tokens) > MAX_EXPRESSION_TOKENS:
        raise LimitError(
            f"{spell(tokens[:8])}... has over {MAX_EXPRESSION_TOKENS} words and signs. "
            "Compute it as a column of the data."
        )
    reader = _Reader(tokens)
    if (root := reader.read()).op == "column":
        return column_expression(root.value)
    columns = tuple(dict.fromkeys(node.value for node in root.walk() if node.op == "column"))
    if not columns:
        raise reader.error("it uses no column (a column named like a number needs backticks)")
    for node in root.walk():
        for arg in node.args:
            if arg.op in WHOLE_TERM and not (arg.op in FACTORS and node.op == "C"):
                raise reader.error(f"{arg.op}() cannot be used inside another function")
    return Expression(root, spell(tokens), spell(tokens, backticks=False), columns)


@dataclass(frozen=True)
class _Reader:
    tokens: Sequence[Token]

    def read(self) -> Node:
        code = " ".join(
            _PYTHON_SIGNS.get(token.source, token.source) if token.kind == "sign" else f"_{i}"
            for i, token in enumerate(self.tokens)
        )
        try:
            tree = ast.parse(code, mode="eval")
        except SyntaxError:
            raise self.error("it is malformed (a name with spaces needs backticks)") from None
        return self.node(tree.body)

    def error(self, reason: str) -> FormulaError:
        return FormulaError(f"Cannot use {spell(self.tokens)} in a formula: {reason}.")

    def token(self, alias: str) -> Token:
        return self.tokens[int(alias[1:])]

    def node(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Name(alias):
                return self.leaf(self.token(alias))
            case ast.Call(ast.Name(alias)):
                return self.call(self.token(alias).content, tree)
            case ast.Compare(left, [ast.In()], [right]):
                values = self.literal(right)
                return self.member(left, values if isinstance(values, tuple) else (values,))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]) if self.is_text(
                left
            ) or self.is_text(right):
                text, other = (left, right) if self.is_text(left) else (right, left)
                member = self.member(other, (self.literal(text),))
                return member if isinstance(op, ast.Eq) else Node("!", (member,))
            case ast.Compare(left, [sign], [right]) | ast.BinOp(left, sign, right) if (
                type(sign) in _OPERATORS
            ):
                return Node(_OPERATORS[type(sign)], (self.node(left), self.node(right)))
            case ast.BoolOp(logic, operands):
                return Node(_OPERATORS[type(logic)], tuple(map(self.node, operands)))
            case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
                return Node(_OPERATORS[type(unary)], (self.node(operand),))
        raise self.error("only arithmetic, single comparisons and the listed functions are allowed")

    def leaf(self, token: Token) -> Node:
        if token.kind == "text":
            raise self.error("quoted text can only follow ==, != or %in%; columns take backticks")
        if token.kind == "number":
            return Node("constant", value=float(token.source))
        if token.source in _TRUTH:
            return Node("constant", value=float(_TRUTH[token.source]))
        return Node("column", value=token.content)

    def is_text(self, tree: ast.expr) -> bool:
        return isinstance(tree, ast.Name) and self.token(tree.id).kind == "text"

    def member(self, tree: ast.expr, values: tuple[object, ...]) -> Node:
        operand = self.node(tree)
        if not any(isinstance(value, str) for value in values):
            return Node("among numbers", (operand,), values)
        if operand.op != "column":
            raise self.error("only a bare column can be compared with text")
        return Node("among levels", (operand,), values)

    def call(self, typed: str, tree: ast.Call) -> Node:
        if typed == "cbind":
            raise self.error("cbind() can only be the whole response, as in cbind(yes, no) ~ x")
        name = ALIASES.get(typed, typed).removeprefix("np.")
        if name not in FUNCTIONS:
            raise self.error(
                f"{typed}() is not among the functions {listing(FUNCTIONS, most=50)}. "
                "Compute it as a column of the data"
            )
        arity, names = FUNCTIONS[name]
        extra = tree.args[arity:]
        keywords = [self.token(word.arg).content if word.arg else "" for word in tree.keywords]
        given = [*names[: len(extra)], *keywords]
        wrong = len(tree.args) < arity or len(extra) > len(names) or len(set(given)) < len(given)
        if wrong or not set(given) <= set(names):
            usage = ", ".join([*"xyz"[:arity], *(f"{option}=" for option in names)])
            raise self.error(f"the form is {typed}({usage})")
        values = map(self.literal, [*extra, *(word.value for word in tree.keywords)])
        options = checked_options(name, dict(zip(given, values, strict=True)), self.error)
        if typed == "relevel" and isinstance(ref := dict(options).get("ref"), float):
            options += (("position", ref),)
        return Node(name, tuple(map(self.node, tree.args[:arity])), options)

    def literal(self, tree: ast.expr) -> Any:
        match tree:
            case ast.Name(alias):
                token = self.token(alias)
                if token.kind in ("number", "text"):
                    return float(token.source) if token.kind == "number" else token.content
                if token.source in (named := _TRUTH | {"T": True, "F": False, "Inf": math.inf}):
                    return named[token.source]
            case ast.UnaryOp(ast.USub(), operand):
                if isinstance(number := self.literal(operand), float):
                    return -number
            case ast.Call(ast.Name(alias), items, []) if self.token(alias).source == "c":
                values = tuple(map(self.literal, items))
                if values and not any(isinstance(value, tuple) for value in values):
                    return values
        raise self.error("an option must be a number, quoted text, TRUE, FALSE or c(...) of those")
