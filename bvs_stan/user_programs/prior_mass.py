"""How much of each parameter's prior lies within its bounds."""

import math

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.user_programs.audit import Audit
from bvs_stan.user_programs.distributions import UNIVARIATE, log_mass
from bvs_stan.user_programs.program_draws import ProgramDraws
from bvs_stan.user_programs.terms import Terms

# In the log evidence.
_NEGLIGIBLE = 1e-3


def log_prior_mass(fit: ProgramDraws, terms: Terms, books: Audit, name: str) -> FloatArray:
    """At each audited point, the log of what this parameter's prior must be divided by."""
    program, declared = fit.program, fit.program.parameters[name]
    count, lower, upper = (books.of(name, entry) for entry in ("count", "lower", "upper"))
    own = [term for term in terms.priors if term.subject == name]
    if (count > 1).any():
        lines = dict.fromkeys(str(program.lines[term.statement.line][1]) for term in own)
        program.refuse(
            own[-1].statement.line,
            f"`{name}` is given more than one prior (line {' and line '.join(lines)}), and their "
            "product has no known total. Give each element exactly one.",
        )
    if declared.kind == "simplex":
        # Without a prior a simplex is uniform, and its volume is 1 / (K - 1)!.
        size = fit.variables[name].shape[-1]
        return -math.lgamma(size) * (count == 0).sum(axis=1) / max(size, 1)
    # So is anything between two bounds.
    masses = np.where(count == 0, np.log(upper - lower), 0)
    if not np.isfinite(masses).all():
        which = "some elements of " * bool(count.any())
        program.refuse(
            declared.name.line,
            f"no prior is stated for {which}`{name}`, so it is flat and has no normalising "
            "constant. Give it a proper prior in the model block.",
        )
    by_response = _bounded_by_response(terms, name, lower, upper)
    lower = np.maximum(lower, books.of(name, "cut_lower"))
    upper = np.minimum(upper, books.of(name, "cut_upper"))
    for term in own:
        if term.distribution in UNIVARIATE:
            at = (count == 1) & (books.of(name, "term") == terms.priors.index(term))
            arguments = [books.of(name, f"argument{j}")[at] for j in range(len(term.arguments))]
            masses[at] = log_mass(term.distribution, arguments, lower[at], upper[at])
            if by_response and not term.truncation and (masses[at] < -_NEGLIGIBLE).any():
                program.refuse(
                    term.statement.line,
                    f"a bound of `{name}` comes from the observed values and cuts this prior, so "
                    "it may belong to the prior or to the likelihood. To make it the prior's, "
                    "write T[lower, upper] here. If it is the likelihood's, do the same, and then "
                    "add the log of the prior's share within the bounds to the log evidence.",
                )
    return masses.sum(axis=1)


def _bounded_by_response(terms: Terms, name: str, lower: FloatArray, upper: FloatArray) -> bool:
    """As a shift is by `upper=min(y)`, or by that minimum passed as data of its own."""
    program = terms.program
    if terms.observed_in(*program.parameters[name].bounds.values()):
        return True
    # These are usual bounds, which an end of the response may equal by chance.
    ends = np.setdiff1d([program.y.min(), program.y.max()], (-1, 0, 1))
    return bool(np.isin([lower, upper], ends).any()) and not terms.discrete
