"""The plots that need only draws, for a user's own program."""

import numpy as np

from bvs_stan.arguments import listing, number
from bvs_stan.criteria.user_program import loo
from bvs_stan.display.plots import chains, left_out, parameters
from bvs_stan.display.plots.canvas import Plot, add_notes
from bvs_stan.display.plots.kinds import FAILED_DIAGNOSTICS, known_kind
from bvs_stan.display.plots.subsets import PANELS, ROWS, Shown, choose_by_ess
from bvs_stan.errors import UnavailableError
from bvs_stan.user_programs import ProgramDraws

KINDS = ("intervals", "densities", "trace", "autocorrelation", "pareto_k")


def plot_program(fit: ProgramDraws, kind: str, pars: object, prob: float) -> Plot:
    """Draw one kind of plot. `pars` holds the names of variables or of their elements."""
    prob = number("prob", prob, 0, 1)
    match known_kind(kind, pars):
        case "intervals":
            plot = parameters.draw_intervals(_shown(fit, pars, ROWS), prob)
        case "densities":
            plot = parameters.draw_densities(_shown(fit, pars, PANELS), prob)
        case "trace":
            plot = chains.draw_trace(_shown(fit, pars, PANELS), fit.posterior)
        case "autocorrelation":
            plot = chains.draw_autocorrelation(_shown(fit, pars, PANELS), prob)
        case "pareto_k":
            result = loo(fit)
            k = result.pareto_k
            plot = left_out.draw_pareto_k(result, np.arange(len(k)), k.to_numpy(), k.index)
        case name:
            raise UnavailableError(
                f"The {name!r} plot needs a regression. A Stan program has {listing(KINDS)}."
            )
    if fit.posterior.problems:
        add_notes(plot, FAILED_DIAGNOSTICS)
    return plot


def _shown(fit: ProgramDraws, pars: object, limits: tuple[int, int]) -> Shown:
    posterior = fit.posterior if pars is None else fit.reported
    labels, names = posterior.labels, dict[str, list[int]]()
    for place, label in enumerate(labels):
        for name in {label, label.partition("[")[0]}:
            names.setdefault(name, []).append(place)
    places, note = choose_by_ess(posterior, pars, names, limits)
    return Shown(places, [labels[place] for place in places], posterior.theta[..., places], note)
