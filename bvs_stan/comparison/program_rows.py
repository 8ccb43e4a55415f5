"""Lining users' own programs up with each other, and with regressions of the same response."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.comparison.candidates import Contender, observations_of
from bvs_stan.comparison.same_data import Alignment, align
from bvs_stan.errors import ComparisonError
from bvs_stan.model.observations import Observations
from bvs_stan.user_programs import ProgramDraws
from bvs_stan.user_programs.likelihood_mass import has_point_masses
from bvs_stan.user_programs.terms import Terms

_MEASURES = {False: "a density", True: "a probability"}
_MIXED = "a density with censoring or a point mass"


def align_all(models: Mapping[str, Contender | Observations]) -> Alignment:
    """How the models match; or else refuse. A program's rows are known only by their order."""
    programs = {name: one for name, one in models.items() if isinstance(one, ProgramDraws)}
    regressions = {
        name: one if isinstance(one, Observations) else observations_of(one)
        for name, one in models.items()
        if not isinstance(one, ProgramDraws)
    }
    scored = {n: one.log_likelihood.shape[2] for n, one in programs.items() if one.program.log_lik}
    if regressions:
        alignment = align(regressions)
        responses = {
            name: (one.y, _MEASURES[one.family.discrete]) for name, one in regressions.items()
        }
    else:
        first, rows = next(iter(programs)), next(iter(scored.values()), 0)
        alignment = Alignment({first: np.arange(rows)}, np.ones(rows), {first: np.zeros(rows)})
        responses = {first: _response(programs[first])}
    if programs and any((one.weights != 1).any() for one in regressions.values()):
        raise ComparisonError("A Stan program cannot be compared with a fit that has weights.")
    twins = {name: _twin(name, one, responses) for name, one in programs.items()}
    for name, rows in scored.items():
        if rows != len(alignment.copies):
            raise ComparisonError(
                f"The log_lik of {name!r} has {rows} entries, where {twins[name]!r} has "
                f"{len(alignment.copies)} rows. LOO must leave out the same things in each model."
            )
    twins = {name: twins.get(name, name) for name in models}
    return replace(
        alignment,
        order={name: alignment.order[twin] for name, twin in twins.items()},
        log_jacobian={name: alignment.log_jacobian[twin] for name, twin in twins.items()},
    )


def _response(fit: ProgramDraws) -> tuple[FloatArray, str]:
    terms = Terms(fit.program)
    mixed = not terms.discrete and (
        not all(term.is_density for term in terms.likelihood) or has_point_masses(fit)
    )
    return fit.program.y, _MIXED if mixed else _MEASURES[terms.discrete]


def _twin(name: str, fit: ProgramDraws, responses: Mapping[str, tuple[FloatArray, str]]) -> str:
    """The model whose response is this program's."""
    y, measure = _response(fit)
    for other, (values, theirs) in responses.items():
        if values.shape == y.shape and np.allclose(values, y, rtol=1e-12, atol=0, equal_nan=True):
            if theirs == measure:
                return other
            raise ComparisonError(
                f"{name!r} gives the response {measure} and {other!r} gives it {theirs}, and those "
                "cannot be compared."
            )
    other, (values, _) = next(iter(responses.items()))
    cause = "their values or their order differ"
    if len(values) != len(y):
        cause = f"they have {len(y)} and {len(values)} values"
    raise ComparisonError(
        f"{name!r}, which scores {listing(fit.program.observed)}, and {other!r} have different "
        f"responses: {cause}."
    )
