"""Reasons to think that a program's `log_lik` would spoil a comparison by LOO."""

from contextlib import suppress

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.errors import EngineError
from bvs_stan.user_programs.audit import audit
from bvs_stan.user_programs.distributions import paired_argument
from bvs_stan.user_programs.likelihood_mass import density_fault
from bvs_stan.user_programs.program_draws import ProgramDraws
from bvs_stan.user_programs.terms import Terms

_TOLERANCE = 1e-4


def doubts_of_log_lik(fit: ProgramDraws) -> tuple[str, ...]:
    """It may be of something else, such as log(y), or of another model than the one sampled."""
    program, terms = fit.program, Terms(fit.program)
    if not program.log_lik:
        return ()
    scored = (term for statement in terms.with_generated for term in terms.of(statement))
    if any(map(terms.scores_observed, scored)):
        with suppress(EngineError, RuntimeError):
            if _differs_from_model(fit, terms):
                return (
                    f"`{program.log_lik}` does not sum to the likelihood in the model block, so "
                    "its LOO is not this model's. Give both the same distribution and arguments.",
                )
        return ()
    try:
        fault = density_fault(program, fit.coordinates(slice(1))[0, 0], terms.discrete)
    except RuntimeError:
        fault = "the embedded engine cannot evaluate it"
    if not fault:
        return ()
    return (
        f"`{program.log_lik}` is not known to be a log density of {listing(program.observed)}: "
        f"{fault}. If it lacks a constant or a Jacobian, its LOO cannot be compared with others'.",
    )


def _differs_from_model(fit: ProgramDraws, terms: Terms) -> bool:
    """Whether the model block is just priors and Stan's densities, and `log_lik` is not those."""
    program, name = fit.program, str(fit.program.log_lik)
    if _may_differ(fit, terms, name):
        return False
    points = np.vstack([*fit.coordinates(fit.spaced)])
    books, written = audit(fit, terms, points), program.density.log_density(points)
    own = program.density.constrain(points, [name])[name].reshape(len(points), -1).sum(axis=1)
    likelihood = written - books.jacobian - books.prior
    tolerance = _TOLERANCE + 1e-11 * np.abs(written).max()
    # The books leave out a truncation, but where only `~` scores, nothing else can be missing.
    known = {one.statement for one in (*terms.priors, *terms.likelihood)}
    only_tildes = not any(one.truncation for one in terms.priors) and all(
        one in known and "~" in one.tokens for one in terms.statements if one.sets("target")
    )
    with np.errstate(invalid="ignore"):
        plain = only_tildes or np.ptp(books.likelihood - likelihood) < tolerance
        return bool(plain and np.ptp(own - likelihood) > tolerance)


def _may_differ(fit: ProgramDraws, terms: Terms, name: str) -> bool:
    """Rightly so: if rows depend on each other, or it integrates out a parameter of each row."""
    arguments = [part for one in terms.likelihood for part in one.arguments]
    joint = any(paired_argument(one.distribution) is not None for one in terms.likelihood)
    if joint or terms.observed_in(*arguments):
        return True
    used = Terms(fit.program, generated=True).sources([name])  # type: ignore[list-item]
    omitted = terms.parameters_in(*arguments) - used
    return any(fit.variables[one].size >= fit.variables[name].size for one in omitted)
