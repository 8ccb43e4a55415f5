"""The methods of selection, and the cautions that go with their posteriors."""

from dataclasses import replace

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.posterior import Posterior, Selection
from bvs_stan.posterior.diagnostics import LOWEST_ESS
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.programs.rivalry import ROWS_DISAGREE
from bvs_stan.selection.batch_means import least_ess
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.grouped import reweigh
from bvs_stan.selection.limits import tolerance
from bvs_stan.selection.problem import Problem, Solution
from bvs_stan.selection.similar_terms import near_copies
from bvs_stan.selection.solver import solve
from bvs_stan.selection.stan_target import sample_with_stan
from bvs_stan.selection.sure_terms import with_sure_odds

SPLIT_R_HAT = 1.05


def ssvs_by_nuts(model: Model, settings: Settings) -> Posterior:
    """The posterior by ssvs.stan, if Stan alone samples it well."""
    try:
        posterior = sample_with_stan(model, settings)
    except UnavailableError as error:
        raise OptionError(f"algorithm='nuts' cannot be used. {error}") from None
    return _judged(Coordinates.of(model).problem, posterior, settings)


def enumerate_or_search(model: Model, settings: Settings) -> Posterior:
    """The posterior over models and coefficients, under SSVS or an exact-zero prior."""
    coordinates = Coordinates.of(model)
    solution = solve(coordinates, settings)
    blocks = coordinates.raw(solution.values)
    learnt = _learnt_g(coordinates.problem, solution, settings)
    rivals = (ROWS_DISAGREE.unweighed,) if solution.rival_modes else ()
    posterior = Posterior(
        model.layout,
        {"theta": blocks["theta"], **learnt, **blocks, INCLUDED: solution.models},
        algorithm="gibbs" if solution.selection.method == "search" else solution.selection.method,
        cautions=rivals + _slow_coefficients(coordinates.problem, solution),
        selection=with_sure_odds(coordinates.problem, solution, settings),
    )
    return _judged(coordinates.problem, posterior, settings)


def with_group_terms(model: Model, settings: Settings) -> Posterior:
    """The same for a model with group terms, which are always in."""
    return _judged(*reweigh(model, settings), settings)


def gibbs(model: Model, settings: Settings) -> Posterior:
    """The posterior under fixed normal priors, by the same sampler with nothing to select."""
    coordinates = Coordinates.of(model)
    blocks = coordinates.raw(solve(coordinates, settings).values)
    return Posterior(model.layout, blocks, "gibbs", cautions=_rival_modes(coordinates.problem))


def _learnt_g(problem: Problem, solution: Solution, settings: Settings) -> dict[str, FloatArray]:
    """Draws of log g, if g has a prior. g itself may have no mean."""
    if problem.width is None:
        return {}
    models, values = np.concatenate(solution.models), np.concatenate(solution.values)
    logs = problem.width.log_g(settings.rng("g"), *problem.slope_lengths(models, values))
    return {"log_g": logs.reshape(solution.models.shape[:2])}


def _rival_modes(problem: Problem) -> tuple[str, ...]:
    return (ROWS_DISAGREE.unweighed,) if len(problem.full_fits) > 1 else ()


def _slow_coefficients(problem: Problem, solution: Solution) -> tuple[str, ...]:
    if solution.selection.method != "search":
        return ()
    ess = least_ess(solution.values[..., problem.likely(solution.selection.pip)])
    if ess >= LOWEST_ESS:
        return ()
    return (
        f"The effective sample size (ESS) of the likely terms' coefficients is below {LOWEST_ESS} "
        f"(down to {ess:.0f}): their means and intervals are imprecise. Raise iter.",
    )


def _judged(problem: Problem, posterior: Posterior, settings: Settings) -> Posterior:
    """The posterior with its groups of near-copies, and what is wrong with it."""
    assert posterior.selection is not None
    selection = replace(posterior.selection, copies=near_copies(problem, posterior.selection.pip))
    cautions = (
        *posterior.cautions,
        *_cautions(problem, selection, tolerance(problem.prior, settings)),
    )
    return replace(posterior, selection=selection, cautions=tuple(dict.fromkeys(cautions)))


def _cautions(problem: Problem, selection: Selection, goal: float) -> list[str]:
    names = problem.prior.names
    worst_first = (-selection.mcse).argsort(kind="stable")
    loose = [names[term] for term in worst_first if selection.mcse[term] >= goal]
    split = [names[term] for term in worst_first if selection.r_hat[term] > SPLIT_R_HAT]
    cautions = list(_rival_modes(problem))
    if loose:
        ended = "Sampling ended"
        # A search also ends, far short of its budget, when its chains stay apart.
        if 0 < selection.budget < 2 * selection.effort:
            ended = f"The search's budget of {selection.budget:,} sweeps ended"
        cautions.append(
            f"{ended} before the Monte Carlo error of inclusion came under {goal} for "
            f"{listing(loose, 3)} (up to {selection.mcse.max():.3f}). Raise iter, which raises "
            "the budget in proportion."
        )
    if split:
        cautions.append(
            f"R-hat is above {SPLIT_R_HAT} for the inclusion of {listing(split, 3)}: the chains "
            "have not converged, and are stuck in different models. Raise iter."
        )
    return cautions
