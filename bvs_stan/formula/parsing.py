"""From the text of a formula to its response and its terms."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bvs_stan.arguments import suggestion
from bvs_stan.errors import FormulaError, OptionError
from bvs_stan.formula.algebra import Atom, Symbol, expand
from bvs_stan.formula.expressions import Expression, column_expression, parse_expression
from bvs_stan.formula.tokens import Token, spell, tokenize

_OPERATORS = {"+": "+", "-": "-", "*": "*", "/": "/", ":": ":", "^": "^", "**": "^"}


@dataclass(frozen=True)
class Formula:
    """A formula read against a frame's columns. Each term is a product of `variables`."""

    response: Expression
    variables: tuple[Expression, ...]
    terms: tuple[tuple[int, ...], ...]
    intercept: bool
    trials: str | None
    offset: str | None
    implied: tuple[str, ...]  # the columns that only `.` brought in

    @property
    def essential(self) -> set[str]:
        """The columns whose missing values can never be filled."""
        names = (*self.response.columns, self.trials, self.offset)
        return {name for name in names if name is not None}

    @property
    def columns(self) -> set[str]:
        """Every column in use."""
        return self.essential.union(*(variable.columns for variable in self.variables))


def parse_formula(
    text: object, names: Sequence[str], trials: str | None, offset: str | None
) -> Formula:
    """Read `text`, given the names of the frame's columns."""
    left, right = _sides(text)
    response = parse_response(left)
    atoms, symbols = _skeleton(right)
    named = [atom for atom in atoms if isinstance(atom, Expression)]
    known = dict.fromkeys(names)
    _check_known([response, *named], known)
    reserved = _reserved(response, known, trials=trials, offset=offset)
    offset = _offset(named, offset)
    if offset in response.columns and response.is_column:
        raise FormulaError(f"The column {offset!r} cannot be both the response and the offset.")
    rest = [name for name in names if name not in reserved and name != offset]
    dot = [column_expression(name) for name in rest] if "." in atoms else []
    terms, intercept = expand(symbols, atoms, dot)
    numbers: dict[Expression, int] = {}
    numbered = [tuple(numbers.setdefault(part, len(numbers)) for part in term) for term in terms]
    _check_not_circular(response, numbers)
    if not terms and not intercept:
        raise FormulaError("The formula has neither a term nor an intercept: nothing to estimate.")
    implied = (numbers.keys() & dot) - set(named)
    in_order = tuple(variable.label for variable in dot if variable in implied)
    return Formula(response, tuple(numbers), tuple(numbered), intercept, trials, offset, in_order)


def parse_response(tokens: Sequence[Token]) -> Expression:
    """The left side of a formula."""
    response = parse_expression(tokens)
    if response.root.op in _OPERATORS:
        raise FormulaError(
            f"A model has one response. For the arithmetic, write I({response.source}) ~ ...; "
            "for a name with signs in it, use backticks; for counts out of a total, trials=."
        )
    if response.root.op in ("poly", "bs", "offset"):
        raise FormulaError(f"{response.source} cannot be a response.")
    return response


def _sides(text: object) -> tuple[list[Token], list[Token]]:
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not a {type(text).__name__}. "
            "It comes first, and the data second."
        )
    tokens = tokenize(text)
    tildes = [i for i, token in enumerate(tokens) if token.source == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(
            "A formula is a response, one ~, and predictors, as in 'y ~ x1 + x2'. "
            "'y ~ 1' has no predictor, and 'y ~ .' has every other column."
        )
    return tokens[: tildes[0]], tokens[tildes[0] + 1 :]


def _skeleton(tokens: Sequence[Token]) -> tuple[list[Atom], list[Symbol]]:
    """The right side's atoms, and its signs around their numbers, after a leading `1 +`."""
    atoms: list[Atom] = [1.0]
    symbols: list[Symbol] = [0, "+"]
    for piece in _pieces(tokens):
        first = piece[0]
        after_operand = isinstance(symbols[-1], int) or symbols[-1] == ")"
        if first.source in ("+", "-") and symbols[-1] == "+":
            symbols[-1] = first.source
        elif after_operand and first.source in (*_OPERATORS, ")"):
            symbols.append(_OPERATORS.get(first.source, ")"))
        elif not after_operand and first.source == "(":
            symbols.append("(")
        elif not after_operand and (first.kind != "sign" or first.source == "."):
            symbols.append(len(atoms))
            atoms.append(_atom(piece))
        else:
            raise _misplaced(piece)
        if symbols[-1] == "^" and symbols[-3:-2] == ["^"]:
            raise _misplaced(piece)
    if symbols[-1] in _OPERATORS:
        raise FormulaError(f"The formula ends in {symbols[-1]!r}: a term must follow it.")
    return atoms, symbols


def _pieces(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Single tokens, except that a call stays in one piece."""
    piece, depth = [], 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        piece.append(token)
        if len(piece) > 1:
            depth += (token.source == "(") - (token.source == ")")
        if depth == 0 and not (token.kind == "name" and following and following.source == "("):
            yield piece
            piece = []


def _atom(piece: Sequence[Token]) -> Atom:
    if piece[0].kind == "number":
        return float(piece[0].source)
    return "." if piece[0].source == "." else parse_expression(piece)


def _misplaced(piece: Sequence[Token]) -> FormulaError:
    if piece[0].source == "|":
        return FormulaError("Group-level terms such as (1 | g) are not supported. Use C(g).")
    return FormulaError(
        f"The formula has {spell(piece)!r} out of place. Join terms with +, put arithmetic and "
        "comparisons inside I(), and put backticks around a name such as `loan amount`."
    )


def _check_known(expressions: Sequence[Expression], names: Collection[str]) -> None:
    for expression in expressions:
        for name in expression.columns:
            if name not in names:
                raise FormulaError(f"The data has no column {name!r}. {suggestion(name, names)}")


def _check_not_circular(response: Expression, variables: Collection[Expression]) -> None:
    for variable in variables:
        if set(response.columns) <= set(variable.columns):
            raise FormulaError(
                f"The response {response.label} is also among the predictors, as "
                f"{variable.label}. Remove it from the right of the ~."
            )


def _reserved(response: Expression, names: Collection[str], **options: str | None) -> set[str]:
    """The columns that `.` leaves out."""
    given = {option: name for option, name in options.items() if name is not None}
    for option, name in given.items():
        if not isinstance(name, str):
            raise OptionError(
                f"{option} must be the name of a column of the data, not a {type(name).__name__}."
            )
        if name not in names:
            raise OptionError(f"{option}={name!r} names no column. {suggestion(name, names)}")
    return {*response.columns, *given.values()}


def _offset(named: Sequence[Expression], option: str | None) -> str | None:
    """The one offset column, whether `offset=` or `offset()` names it."""
    calls = [expression for expression in named if expression.root.op == "offset"]
    found = [call.columns[0] for call in calls]
    if option is not None and option not in found:
        found.append(option)
    if len(found) > 1 or any(call.root.args[0].op != "column" for call in calls):
        raise FormulaError(
            "A model takes one offset, a bare column. Compute the whole offset as a column of "
            "the data and name it with offset=."
        )
    return found[0] if found else None
