"""From the text of a formula to its response and its terms."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bvs_stan.arguments import suggestion
from bvs_stan.errors import FormulaError, OptionError
from bvs_stan.formula.algebra import Atom, Symbol, expand
from bvs_stan.formula.expressions import Expression, Node, column_expression, parse_expression
from bvs_stan.formula.functions import BASES, WHOLE_TERM
from bvs_stan.formula.group_syntax import FORM, WrittenGroupTerm, split_group_terms
from bvs_stan.formula.tokens import Token, spell, split_at, tokenize

_OPERATORS = {"+": "+", "-": "-", "*": "*", "/": "/", ":": ":", "^": "^", "**": "^"}


class Varying(NamedTuple):
    """A group term: the coefficients of `columns` vary by the combinations of `by`."""

    by: tuple[Expression, ...]
    columns: "Formula"
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """A formula read against a frame's columns. Each term is a product of `variables`."""

    response: Expression
    variables: tuple[Expression, ...]
    terms: tuple[tuple[int, ...], ...]
    intercept: bool
    trials: Expression | None
    offsets: tuple[Expression, ...]
    weights: str | None
    implied: tuple[str, ...]  # the columns that only `.` brought in
    groups: tuple[Varying, ...] = ()

    @property
    def predictors(self) -> list[Expression]:
        """The variables of all the terms, the group terms' included."""
        return [*self.variables, *(v for one in self.groups for v in one.columns.variables)]

    @property
    def _factors(self) -> list[Expression]:
        return [factor for one in self.groups for factor in one.by]

    @property
    def _fixed(self) -> list[Expression]:
        return [one for one in (self.response, self.trials, *self.offsets) if one is not None]

    @property
    def essential(self) -> set[str]:
        """The columns whose missing values can never be filled."""
        return {name for one in self._fixed for name in one.needs}

    @property
    def needs(self) -> set[str]:
        """The columns whose missing values make a row incomplete."""
        return self.essential.union(*(one.needs for one in (*self.predictors, *self._factors)))

    @property
    def columns(self) -> set[str]:
        """Every column in use."""
        expressions = (*self._fixed, *self.predictors, *self._factors)
        read = {name for one in expressions for name in one.columns}
        return read if self.weights is None else read | {self.weights}


def parse_formula(
    text: object,
    names: Sequence[str],
    trials: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
) -> Formula:
    """Read `text`, given the names of the frame's columns."""
    left, right = sides(text)
    response, total = _left_side(left)
    right, written = split_group_terms(right)
    groups = tuple(one for term in written for one in _varying(response, term, names))
    atoms, symbols = _skeleton(right)
    named = [atom for atom in atoms if isinstance(atom, Expression)]
    known = dict.fromkeys(names)
    _check_known([response, *filter(None, [total]), *named], known)
    if trials is not None and total is not None:
        raise OptionError("cbind() gives the trials already: leave out trials=.")
    total = total if trials is None else parse_option("trials", trials, known)
    offsets = _offsets(response, named, offset, known)
    if weights is not None and parse_option("weights", weights, known).root.value != weights:
        raise OptionError(f"weights={weights!r} is not a column. Compute it as one of the data.")
    fixed = (response, *filter(None, [total]), *offsets, *(f for one in groups for f in one.by))
    reserved = {weights, *(name for one in fixed for name in one.columns)}
    dot = [column_expression(n) for n in names if n not in reserved] if "." in atoms else []
    terms, intercept = expand(symbols, atoms, dot)
    numbers: dict[Expression, int] = {}
    numbered = [tuple(numbers.setdefault(part, len(numbers)) for part in term) for term in terms]
    _check_not_circular(response, numbers)
    if not terms and not intercept:
        if groups:
            raise FormulaError("A group term needs an intercept or a fixed term beside it.")
        raise FormulaError("The formula has neither a term nor an intercept: nothing to estimate.")
    implied = (numbers.keys() & dot) - set(named)
    in_order = tuple(variable.label for variable in dot if variable in implied)
    parts = tuple(numbers), tuple(numbered), intercept
    return Formula(response, *parts, total, offsets, weights, in_order, groups)


def _varying(response: Expression, term: WrittenGroupTerm, names: Sequence[str]) -> list[Varying]:
    """One for each factor on the right of the bar: a/b stands for a and a:b."""
    columns, factors = (
        parse_formula(f"{response.source} ~ {spell(side)}", names)
        for side in (term.columns, term.factors)
    )
    if columns.groups or factors.groups or not factors.terms:
        raise FormulaError(f"A group term has one bar, and a column to the right of it, {FORM}.")
    crossed = (tuple(factors.variables[i] for i in product) for product in factors.terms)
    return [Varying(by, columns, term.correlated) for by in crossed]


def parse_response(tokens: Sequence[Token]) -> Expression:
    """The left side of a formula."""
    response = parse_expression(tokens)
    if response.root.op in _OPERATORS:
        raise FormulaError(
            f"A model has one response. For the arithmetic, write I({response.source}) ~ ...; "
            "for a name with signs in it, use backticks; for counts out of a total, trials=."
        )
    if response.root.op in (*BASES, "offset"):
        raise FormulaError(f"{response.source} cannot be a response.")
    return response


def parse_option(
    option: str, text: object, names: Collection[str], wanted: str = "the name of a column"
) -> Expression:
    """The column of this very name, or else the number that the text computes from columns."""
    if not isinstance(text, str):
        raise OptionError(f"{option} must be {wanted}, not a {type(text).__name__}.")
    if text in names:
        return column_expression(text)
    try:
        expression = parse_expression(_unambiguous(tokenize(text)))
        _check_known([expression], names)
    except FormulaError as error:
        raise OptionError(f"{option}={text!r} cannot be used. {error}") from None
    if expression.root.op in WHOLE_TERM:
        raise OptionError(f"{option}={text!r} is not one number for each row.")
    return expression


def _left_side(tokens: Sequence[Token]) -> tuple[Expression, Expression | None]:
    """The response, and the trials if it is written as cbind(successes, failures)."""
    if tokens[0].source != "cbind" or len(next(_pieces(tokens))) < max(len(tokens), 2):
        return parse_response(tokens), None
    parts = [part for _, part in split_at(tokens[2:-1], ",")]
    if len(parts) != 2 or not all(parts):
        raise FormulaError("The form is cbind(successes, failures), as in cbind(s, n - s) ~ x.")
    successes, failures = map(parse_expression, parts)
    if {successes.root.op, failures.root.op} & {*WHOLE_TERM}:
        raise FormulaError("cbind() takes two counts: the successes and the failures.")
    if successes.root.op in _OPERATORS:
        successes = parse_expression(tokenize(f"I({successes.source})"))
    # With cbind(s, n - s), new rows need only n for their counts to be simulated.
    match failures.root:
        case Node("-", (Node("column", value=total), taken)) if taken == successes.root:
            return successes, column_expression(total)
    counts = (one.source if one.is_column else f"({one.source})" for one in (successes, failures))
    return successes, parse_expression(tokenize(" + ".join(counts)))


def sides(text: object) -> tuple[list[Token], list[Token]]:
    """The tokens before and after the ~."""
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not a {type(text).__name__}. "
            "It comes first, and the data second."
        )
    tokens = _unambiguous(tokenize(text))
    tildes = [i for i, token in enumerate(tokens) if token.source == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(
            "A formula is a response, one ~, and predictors, as in 'y ~ x1 + x2'. "
            "'y ~ 1' has no predictor, and 'y ~ .' has every other column."
        )
    return tokens[: tildes[0]], tokens[tildes[0] + 1 :]


def _unambiguous(tokens: list[Token]) -> list[Token]:
    """Refuse `a * b %in% c(1)`: R would test b alone, and Python's grammar the product.

    A saved formula does not pass through here, so it keeps the meaning that it was fitted with.
    """
    in_arithmetic = [False]  # at each depth of parentheses
    for token in tokens:
        if token.source == "(":
            in_arithmetic.append(False)
        elif token.source == ")":
            in_arithmetic.pop()
        elif token.source == "%in%" and in_arithmetic[-1]:
            raise FormulaError(
                "Arithmetic before %in% needs parentheses, to say what is tested: "
                "a * (b %in% c(1, 2)), as R would read it, or (a * b) %in% c(1, 2)."
            )
        elif token.kind == "sign" and token.source not in ("^", "**"):
            in_arithmetic[-1] = token.source in ("+", "-", "*", "/")
    return tokens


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
        return FormulaError(f"A group term stands in parentheses and is added to the rest, {FORM}.")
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


def _offsets(
    response: Expression, named: Sequence[Expression], option: str | None, names: Collection[str]
) -> tuple[Expression, ...]:
    """What each `offset()` and `offset=` adds. One that is written twice counts once."""
    calls = (tokenize(one.source) for one in named if one.root.op == "offset")
    offsets = [parse_expression(call[2:-1]) for call in calls]
    offsets += [] if option is None else [parse_option("offset", option, names)]
    if response.is_column and any(response.label in one.columns for one in offsets):
        raise FormulaError(
            f"The column {response.label!r} cannot be both the response and the offset."
        )
    return tuple(dict.fromkeys(offsets))
