"""A copy of a program that keeps books: which elements each density scores, and with what.

The model block moves to generated quantities, where nothing is dropped and results can be read.
Each parameter and observed variable gets a twin that holds its elements' numbers, so the twin under
a variate's own indices tells which elements were scored. The copy's own density is the Jacobian.
"""

import io
import math
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.errors import EngineError
from bvs_stan.user_programs.distributions import (
    MOST_ARGUMENTS,
    UNIVARIATE,
    is_elementwise,
    paired_argument,
)
from bvs_stan.user_programs.program_draws import ProgramDraws
from bvs_stan.user_programs.syntax import Block, Statement, code
from bvs_stan.user_programs.terms import Term, Terms, with_constants

_FUNCTIONS = """
vector audit_flat(real x) { return rep_vector(x, 1); }
vector audit_flat(vector x) { return x; }
vector audit_flat(row_vector x) { return x'; }
vector audit_flat(matrix x) { return to_vector(x'); }
vector audit_flat(array[] real x) { return to_vector(x); }
"""
_OPEN = {"lower": "negative_infinity()", "upper": "positive_infinity()"}
# For each element: how often it was scored, the last prior that did so, with its truncation and
# its arguments, and the declared bounds.
_ARGUMENTS = [f"argument{j}" for j in range(MOST_ARGUMENTS)]
_BY_ELEMENT = ["count", "term", "cut_lower", "cut_upper", *_ARGUMENTS, "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Audit:
    """The books at several points, which are the first axis of every array.

    Attributes
    ----------
    elements
        Where each parameter and observed variable lies along the arrays of `by_element`.
    prior, likelihood
        The sums of `Terms.priors` and of `Terms.likelihood`, with constants, and untruncated.
    """

    elements: dict[str, slice]
    by_element: dict[str, FloatArray]
    jacobian: FloatArray
    prior: FloatArray
    likelihood: FloatArray

    def of(self, name: str, entry: str) -> FloatArray:
        """One entry of the books for each element of a variable."""
        return self.by_element[entry][:, self.elements[name]]


def audit(fit: ProgramDraws, terms: Terms, points: FloatArray) -> Audit:
    """Run the copy at these unconstrained points."""
    program = fit.program
    shapes = {name: fit.variables[name].shape[2:] for name in program.parameters}
    shapes |= {name: program.data[name].shape for name in program.observed}
    elements, twins, total = {}, {}, 0
    for name, shape in shapes.items():
        elements[name] = slice(total, total := total + math.prod(shape))
        twins[f"audit_of_{name}"] = 1 + np.arange(total)[elements[name]].reshape(shape)
    # stanli's remarks on the copy are no concern of the user's, unless it cannot run it at all.
    with (
        program.as_file(_copy(terms, twins, total)) as path,
        redirect_stdout(io.StringIO()) as said,
    ):
        density = Density(path, program.data | twins)
        names = [*_BY_ELEMENT, "prior", "likelihood"]
        found = density.constrain(points, [f"audit_{name}" for name in names])
        books = dict(zip(names, found.values(), strict=True))
        jacobian = density.log_density(points)
    if not books["prior"].size:
        raise EngineError(said.getvalue().partition(", so ")[0])
    return Audit(elements, books, jacobian, books.pop("prior"), books.pop("likelihood"))


def _copy(terms: Terms, twins: dict[str, np.ndarray], total: int) -> str:
    program, blocks = terms.program, terms.program.blocks
    declared = "".join(
        f"array{list(twin.shape)} " * bool(twin.shape) + f"int {name};\n"
        for name, twin in twins.items()
    )
    books = "".join(f"vector[{total}] audit_{n} = rep_vector(0, {total});\n" for n in _BY_ELEMENT)
    bounds = ""
    for name, one in program.parameters.items():
        if twins[f"audit_of_{name}"].size:
            sides = {side: code(one.bounds.get(side, [_OPEN[side]])) for side in _OPEN}
            bounds += _entries(f"audit_of_{name}", sides)
    live = {t for t in (*terms.priors, *terms.likelihood) if twins[f"audit_of_{t.subject}"].size}
    return f"""
    functions {{ {_FUNCTIONS} {code(blocks["functions"].tokens)} }}
    data {{ {code(blocks["data"].tokens)} {declared} }}
    transformed data {{ {code(blocks["transformed data"].tokens)} }}
    parameters {{ {code(blocks["parameters"].tokens)} }}
    generated quantities {{
      {books} real audit_prior = 0; real audit_likelihood = 0;
      {bounds}
      {_kept_books(terms, blocks["transformed parameters"], live)}
      {{ {_kept_books(terms, blocks["model"], live)} }}
    }}"""


def _kept_books(terms: Terms, block: Block, live: set[Term]) -> str:
    """The block with its densities entered in the books, and nothing added to `target`."""
    starting = {id(statement.tokens[0]): statement for statement in block.statements}
    parts, place = [], 0
    while place < len(block.tokens):
        statement = starting.get(id(block.tokens[place]))
        parts.append(_statement(terms, statement, live) if statement else block.tokens[place])
        place += len(statement.tokens) if statement else 1
    return code(parts)


def _statement(terms: Terms, statement: Statement, live: set[Term]) -> str:
    own = [term for term in terms.in_target if term.statement is statement and term in live]
    entries = "".join(_term(terms, term) for term in own)
    text = entries + ("" if statement.sets("target") else with_constants(statement.tokens))
    return f"{text}\n" if statement.declarations else f"{{ {text} }}\n"


def _term(terms: Terms, term: Term) -> str:
    twin = f"audit_of_{code(term.indexed)}"
    arguments = list(map(code, term.arguments)) * is_elementwise(term.distribution)
    values = dict(zip(_ARGUMENTS, arguments, strict=False))
    count = "1"
    if (paired := paired_argument(term.distribution)) is not None:
        count = f"(num_elements({code(term.arguments[paired])}) > size(audit_e) ? 2 : 1)"
    if term not in terms.priors:
        return _entries(twin, values, count) + f"audit_likelihood += {term.value};\n"
    values["term"] = str(terms.priors.index(term))
    if term.distribution in UNIVARIATE:
        for side, cut in zip(_OPEN, term.truncation or [(), ()], strict=True):
            values[f"cut_{side}"] = code(cut) or _OPEN[side]
    return _entries(twin, values, count) + f"audit_prior += {term.value};\n"


def _entries(twin: str, values: dict[str, str], count: str = "0") -> str:
    """Stan that enters these values for the twin's elements, repeating scalars as Stan does."""
    lines = [f"array[num_elements({{{twin}}})] int audit_e = to_array_1d({{{twin}}});"]
    lines += [
        f"vector[rows(audit_flat({value}))] audit_v{name} = audit_flat({value});"
        for name, value in values.items()
    ]
    # Written without min and max, which would leave stanli to interpret it, with fewer functions.
    longest = "size(audit_e)"
    for name in values:
        lines += [f"int audit_n{name} = rows(audit_v{name}) > 1 ? rows(audit_v{name}) : {longest};"]
        longest = f"audit_n{name}"
    element = "audit_e[size(audit_e) > 1 ? audit_i : 1]"
    lines += [f"if (size(audit_e) > 0) for (audit_i in 1:{longest}) {{"]
    lines += [f"audit_count[{element}] += {count};"]
    lines += [
        f"audit_{name}[{element}] = audit_v{name}[rows(audit_v{name}) > 1 ? audit_i : 1];"
        for name in values
    ]
    return "\n".join(["{", *lines, "}}\n"])
