"""The constant that makes a program's density a prior times a likelihood, or else a refusal.

The density is built afresh from the priors, each divided by its mass within bounds, and the
likelihood. Whatever constants the program adds or drops play no part, so none is counted twice.
The result counts only if it differs from the program's own density by the same amount everywhere.
"""

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import EngineError, UnavailableError
from bvs_stan.user_programs.audit import Audit, audit
from bvs_stan.user_programs.exploring import check_modes, check_support
from bvs_stan.user_programs.likelihood_mass import density_fault
from bvs_stan.user_programs.prior_mass import log_prior_mass
from bvs_stan.user_programs.prior_rules import check_priors, looks_back
from bvs_stan.user_programs.program_draws import ProgramDraws
from bvs_stan.user_programs.terms import Terms

_POINTS = 16
_TOLERANCE = 1e-6


def normalise(fit: ProgramDraws) -> tuple[FloatArray, float]:
    """The unconstrained draws, and what to add to `program.density` for it to integrate to the
    evidence."""
    terms = Terms(fit.program)
    check_priors(terms)
    if not np.isfinite(fit.stats["lp"]).all():
        raise UnavailableError("The evidence is refused, because some draws' density is infinite.")
    try:
        draws = fit.coordinates()
        pooled = draws.reshape(-1, draws.shape[2])
        constant = _constant(fit, terms, _points(fit, pooled))
    except (EngineError, RuntimeError) as error:
        raise UnavailableError(
            f"The evidence is refused, because the embedded engine, which checks it, could not "
            f"evaluate {fit.program.name}: {error}"
        ) from error
    if not is_density_of_draws(fit):
        raise UnavailableError(
            "The evidence is refused, because the program's density is not the one that was "
            "sampled. Move any random numbers from transformed data into the data."
        )
    check_support(fit, terms, pooled)
    check_modes(fit)
    return draws, constant


def is_density_of_draws(fit: ProgramDraws) -> bool:
    """Whether the program and its data give the log density that the sampler recorded."""
    recorded = fit.stats["lp"][:, fit.spaced].ravel()
    points = np.vstack([*fit.coordinates(fit.spaced)])
    gaps = np.abs(fit.program.density.log_density(points) - recorded)
    # CmdStan's files may have as few as six digits.
    return bool(np.median(gaps) < 0.01 + 1e-5 * np.abs(recorded).max())


def _points(fit: ProgramDraws, draws: FloatArray) -> FloatArray:
    """Some draws, the most extreme among them, and points half as far out again."""
    if not np.isfinite(draws).all():
        raise UnavailableError(
            "The evidence is refused, because some draws were rounded onto their bounds. Use "
            "priors that keep clear of them, or sample with sig_figs=17."
        )
    some = fit.settings.rng("audit").choice(draws, _POINTS)
    extremes = draws[np.concatenate([draws.argmin(axis=0), draws.argmax(axis=0)])]
    points = np.vstack([some, extremes[:: max(1, len(extremes) // _POINTS)]])
    points = np.vstack([points, 1.5 * some[:4] - 0.5 * draws.mean(axis=0)])
    return points[np.isfinite(fit.program.density.log_density(points))]


def _constant(fit: ProgramDraws, terms: Terms, points: FloatArray) -> float:
    program, books = fit.program, audit(fit, terms, points)
    masses = {name: log_prior_mass(fit, terms, books, name) for name in program.parameters}
    written = program.density.log_density(points)
    tolerance = _TOLERANCE + 1e-11 * np.abs(written).max()
    likelihood = books.likelihood
    if program.log_lik:
        pointwise = program.density.constrain(points, [program.log_lik])[program.log_lik]
        likelihood = pointwise.reshape(len(points), -1).sum(axis=1)
    doubt = _doubt_of_likelihood(terms, books)
    if doubt and not program.log_lik:
        _refuse_likelihood(terms, f"{doubt}, and there is no log_lik to check")
    plain = not doubt and np.allclose(likelihood, books.likelihood, 0, tolerance)
    gaps = books.jacobian + books.prior - sum(masses.values()) + likelihood - written
    if not np.ptp(gaps) < tolerance:
        _refuse_mismatch(terms, gaps, masses, books.likelihood - likelihood, tolerance)
    if not plain and (fault := density_fault(program, points[0], terms.discrete)):
        _refuse_likelihood(terms, fault)
    return float(gaps.mean())


def _doubt_of_likelihood(terms: Terms, books: Audit) -> str | None:
    """None if Stan's own distributions score each observed value once, from earlier ones alone."""
    counts = np.hstack([books.of(name, "count") for name in terms.program.observed])
    if not counts.any():
        return "none of Stan's own distributions scores it as it is given"
    if (counts > 1).any():
        return "some values are scored more than once"
    if (counts == 0).any():
        return "some values are not scored (pass any that are only predictors as other data)"
    for term in terms.likelihood:
        used = terms.observed_in(*term.arguments, *term.statement.guards)
        if used and not (used == {term.subject} and looks_back(terms, term)):
            return "its distribution depends on its own values"
        if term.truncation:
            return "it is truncated"
    return None


def _likelihood_line(terms: Terms) -> int:
    """Where `log_lik` is set, or else the first statement that scores the observed values."""
    program = terms.program
    for statement in terms.with_generated:
        if statement.sets(program.log_lik):
            return statement.line
    for statement in terms.statements:
        if statement.sets("target") and terms.observed_in(statement.assignments[0][1]):
            return statement.line
    return program.blocks["data"].declarations[program.observed[0]].name.line


def _refuse_likelihood(terms: Terms, fault: str) -> None:
    terms.program.refuse(
        _likelihood_line(terms),
        f"the likelihood is not known to be a density of {listing(terms.program.observed)}: "
        f"{fault}. Score each observed value once, as it is given, with one of Stan's own "
        "distributions; or give a log_lik that has every constant and Jacobian.",
    )


def _refuse_mismatch(
    terms: Terms,
    gaps: FloatArray,
    masses: dict[str, FloatArray],
    likelihood_gap: FloatArray,
    tolerance: float,
) -> None:
    """Name the likeliest reason why the two densities differ by more than a constant."""
    program = terms.program
    moving = {name: mass for name, mass in masses.items() if not np.ptp(mass) < tolerance}
    for name, mass in moving.items():
        if min(np.ptp(gaps + part) for part in (mass, sum(moving.values()))) < tolerance:
            lines = [term.statement.line for term in terms.priors if term.subject == name]
            program.refuse(
                [*lines, program.parameters[name].name.line][0],
                f"the share of the prior of `{name}` within its bounds depends on other "
                "parameters, and the program does not divide by it. State the prior with those "
                f"bounds, as in `{name} ~ normal(m, s) T[lower, upper]`. But if `{name}` holds "
                "censored values, put their limits among the observed values instead, and score "
                "those by the distribution's lccdf or lcdf.",
            )
    known = {term.statement for term in (*terms.priors, *terms.likelihood)}
    for statement in terms.statements:
        tokens, own = statement.tokens, terms.of(statement)
        accumulated = len(tokens) == 4 and tokens[2] not in program.parameters
        stray = tokens[0] == "target" and statement not in known and not (own or accumulated)
        if stray and terms.parameters_in(tokens[1:]) and not terms.observed_in(tokens[1:]):
            program.refuse(
                statement.line,
                "this term is neither a prior nor the likelihood, so the total is unknown. Remove "
                "it, or write it as one of Stan's distributions of a parameter.",
            )
    if program.log_lik and (np.ptp(likelihood_gap) > tolerance):
        program.refuse(
            _likelihood_line(terms),
            f"`{program.log_lik}` does not sum to the likelihood in the model block. Give both "
            "the same distribution, arguments and observations.",
        )
    program.refuse(
        _likelihood_line(terms),
        "the model block is not just the priors plus this likelihood. Remove any weights, powers "
        "and further terms, or tighten the tolerances of any solver. Censored values must be "
        "among the observed ones, each with an lccdf or lcdf of its own.",
    )
