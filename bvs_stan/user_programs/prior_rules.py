"""What a program's text must satisfy for its priors to multiply into one proper density.

Each parameter needs a known distribution whose arguments do not lead back to it. That each of its
elements has exactly one is counted afterwards, by running the program: see `audit`.
"""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from bvs_stan.arguments import listing
from bvs_stan.user_programs.distributions import MULTIVARIATE, UNIVARIATE
from bvs_stan.user_programs.program_draws import PLAIN_KINDS
from bvs_stan.user_programs.syntax import Statement, Tokens, inside, split
from bvs_stan.user_programs.terms import Term, Terms

_KNOWN_KINDS = {kind for kinds in MULTIVARIATE.values() for kind in kinds} | set(PLAIN_KINDS)


def check_priors(terms: Terms) -> None:
    """Refuse the evidence of a program that breaks a rule."""
    program = terms.program
    for name, declared in program.parameters.items():
        if declared.kind not in _KNOWN_KINDS:
            program.refuse(
                declared.name.line,
                f"`{name}` is {declared.kind}, which cuts an unknown share from any prior. Declare "
                "free parameters with priors of their own, such as a first value and positive "
                f"steps, and build `{name}` from them in transformed parameters.",
            )
    for statement in terms.statements:
        _check_statement(terms, statement)
    for term in terms.in_target:
        if term in terms.priors:
            _check_prior(terms, term)
        elif term.is_density and not terms.observed_in(term.variate):
            _check_other_density(terms, term)
    _check_order(terms)


def looks_back(terms: Terms, term: Term) -> bool:
    """Whether its arguments use, of the variable that it scores, only earlier elements."""
    name, own = term.subject, _first_index(term.indexed, 0)
    for argument in [*term.arguments, *term.truncation, *term.statement.guards]:
        uses = [place for place, token in enumerate(argument) if token == name]
        if name not in terms.sources(argument):
            continue
        others = [token for token in argument if token != name]
        if not uses or name in terms.sources(others):
            return False
        # A slice must reach its elements one by one: its mean would hold later ones too.
        if ":" in own and not _is_elementwise(terms, argument, name):
            return False
        if not all(_is_earlier(_first_index(argument, place), own) for place in uses):
            return False
    return True


def _check_statement(terms: Terms, statement: Statement) -> None:
    program, tokens = terms.program, statement.tokens
    hidden = [a for a, b in pairwise(tokens) if b == "(" and a.endswith(("_lp", "_jacobian"))]
    if hidden or list(tokens[:2]) == ["jacobian", "+="]:
        program.refuse(
            statement.line,
            "this changes the density in a way that cannot be checked. Write each prior in the "
            "model block, on a parameter as it is declared.",
        )
    own, conditions = terms.of(statement), [*statement.guards, *[tokens[1:]] * ("?" in tokens)]
    if not terms.parameters_in(*conditions):
        return
    adds = statement.sets("target")
    is_prior = any(term.subject in program.parameters for term in own)
    is_wall = not {"reject", "fatal_error", "negative_infinity"}.isdisjoint(tokens)
    if is_wall or is_prior or (adds and not terms.observed_in(tokens[tokens[0] == "target" :])):
        program.refuse(
            statement.line,
            "whether this runs depends on a parameter, so the prior's total is unknown. Put any "
            "limits in the parameter's declaration, and its prior outside the condition.",
        )


def _check_prior(terms: Terms, term: Term) -> None:
    program, line = terms.program, term.statement.line
    declared = program.parameters[term.subject]
    if terms.is_own(term) or term.distribution not in UNIVARIATE.keys() | MULTIVARIATE:
        program.refuse(
            line,
            f"{term.distribution} is not known to integrate to 1 over `{term.subject}`. Give it "
            "one of Stan's usual distributions, such as normal, student_t or gamma.",
        )
    if declared.kind not in MULTIVARIATE.get(term.distribution, PLAIN_KINDS):
        suited = [name for name, kinds in MULTIVARIATE.items() if declared.kind in kinds]
        program.refuse(
            line,
            f"{term.distribution} does not integrate to 1 over a {declared.kind}. Use "
            f"{listing(suited or ['normal'], 2)}, or declare `{term.subject}` as another type.",
        )
    if term.distribution in MULTIVARIATE and declared.bounds:
        program.refuse(
            line,
            f"the bounds of `{term.subject}` cut an unknown share from {term.distribution}. Remove "
            "them, or give each element a prior of its own.",
        )


def _check_other_density(terms: Terms, term: Term) -> None:
    if parameters := sorted(terms.parameters_in(term.variate)):
        terms.program.refuse(
            term.statement.line,
            f"this is a prior on a quantity made from {listing(parameters)}, which needs a "
            "Jacobian, and none can be checked. Declare that quantity as the parameter, or put the "
            "prior on the parameter itself.",
        )
    if term.subject in terms.program.blocks["data"].declarations:
        terms.program.refuse(
            term.statement.line,
            f"this scores `{term.subject}`, which observed= does not name. Name it there, and "
            "cover it in log_lik if there is one.",
        )


def _check_order(terms: Terms) -> None:
    program = terms.program
    needs = {n: terms.parameters_in(*one.bounds.values()) for n, one in program.parameters.items()}
    for term in terms.priors:
        used = terms.parameters_in(*term.arguments, *term.truncation)
        needs[term.subject] |= used - ({term.subject} if looks_back(terms, term) else set())
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1]
        program.refuse(
            next(term.statement.line for term in reversed(terms.priors) if term.subject in cycle),
            f"the prior of {listing(dict.fromkeys(cycle))} may depend on itself, and then has no "
            "known total. Let each prior use only earlier parameters, or earlier elements written "
            "as `x[t] ~ normal(x[t - 1], s)`.",
        )


def _first_index(tokens: Tokens, name: int) -> list[str]:
    indexed = "[" in tokens[name + 1 : name + 2]
    return list(split(inside(tokens, name + 1), ",")[0]) if indexed else []


def _is_earlier(index: list[str], own: list[str]) -> bool:
    """As `t - 1` is than `t`, 1 than 2, and `1:(T - 1)` than `2:T`."""
    if not (index and own) or (":" in index) != (":" in own):
        return False
    if ":" in own:
        index, own = (one[: one.index(":")] or ["1"] for one in (index, own))
    if len(index) == len(own) == 1:
        return index[0].isdigit() and own[0].isdigit() and int(index[0]) < int(own[0])
    *start, sign, lag = index if len(index) > 1 else ["", ""]
    return len(own) == 1 and (start, sign) == (own, "-") and lag.isdigit() and int(lag) > 0


def _is_elementwise(terms: Terms, argument: Tokens, name: str) -> bool:
    blocks = terms.program.blocks
    declared = blocks["data"].declarations | blocks["parameters"].declarations
    scalars = {n for n, one in declared.items() if one.kind in ("real", "int") and not one.is_array}
    return all(
        token in (name, *scalars) or not (token[0].isalpha() or token == "'") for token in argument
    )
