"""The kinds of plot that a fit has, and which fits each suits."""

from collections.abc import Callable
from dataclasses import dataclass

from bvs_stan.arguments import listing, number, suggestion
from bvs_stan.display.plots import (
    chains,
    effects,
    groups,
    left_out,
    parameters,
    replicates,
    residuals,
    selection,
)
from bvs_stan.display.plots.canvas import Plot, add_notes
from bvs_stan.display.rounding import PROB
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.posterior import Fitted


@dataclass(frozen=True)
class Kind:
    """`draw` is called with the fit, and with the options that it `takes`."""

    draw: Callable[..., Plot]
    takes: tuple[str, ...] = ()
    needs_posterior: bool = False
    needs_events: bool = False


_NEW = ("new", "unseen")
KINDS = {
    "intervals": Kind(parameters.intervals, ("pars", "prob")),
    "effects": Kind(effects.effects, ("pars", "prob", "by")),
    "ratios": Kind(effects.ratios, ("pars", "prob", "per")),
    "densities": Kind(parameters.densities, ("pars", "prob")),
    "group_effects": Kind(groups.effects, ("pars", "prob")),
    "trace": Kind(chains.trace, ("pars",)),
    "autocorrelation": Kind(chains.autocorrelation, ("pars", "prob")),
    "prior_posterior": Kind(parameters.prior_posterior, ("pars", "prob"), needs_posterior=True),
    "residuals": Kind(residuals.residuals, ("prob", *_NEW), needs_posterior=True),
    "ppc": Kind(replicates.predictive_check, ("prob",)),
    "rootogram": Kind(replicates.rootogram, ("prob",)),
    "pareto_k": Kind(left_out.pareto_k, needs_posterior=True),
    "inclusion": Kind(selection.inclusion, ("pars",)),
    "top_models": Kind(selection.top_models),
    "sensitivity": Kind(selection.sensitivity, ("pars",)),
    "calibration": Kind(
        left_out.calibration, ("prob", *_NEW), needs_posterior=True, needs_events=True
    ),
    "roc": Kind(left_out.roc, _NEW, needs_posterior=True, needs_events=True),
}
# As bayesplot, rstanarm and ArviZ spell them, without the prefix "mcmc_" or "ppc_".
SPELLINGS = {
    "acf": "autocorrelation",
    "autocorr": "autocorrelation",
    "areas": "densities",
    "dens": "densities",
    "density": "densities",
    "forest": "intervals",
    "groups": "group_effects",
    "conditional_effects": "effects",
    "odds_ratios": "ratios",
    "rate_ratios": "ratios",
    "khat": "pareto_k",
    "posterior_vs_prior": "prior_posterior",
    "pp_check": "ppc",
    "dens_overlay": "ppc",
}
FAILED_DIAGNOSTICS = "Warning: this fit failed its diagnostics; see its problems."


def plot_fit(
    fit: Fitted, kind: str = "intervals", pars: object = None, prob: float = PROB, **more: object
) -> Plot:
    """Draw one kind of plot. `pars` holds labels or names of terms, and `prob` sizes intervals."""
    name = known_kind(kind, pars)
    chosen, options = KINDS[name], {"pars": pars, "prob": number("prob", prob, 0, 1)}
    for option in (one for one, value in more.items() if value is not None):
        if option not in chosen.takes:
            takers = listing(one for one in KINDS if option in KINDS[one].takes)
            raise OptionError(f"The {name!r} plot takes no {option}=, which is for {takers}.")
    options |= {"unseen": "error"} | {
        one: value for one, value in more.items() if value is not None
    }
    if chosen.needs_events and not fit.model.family.has_events:
        raise UnavailableError(
            f"The {name!r} plot needs a binomial model, and this one is {fit.model.family.name}. "
            "Try 'residuals' or 'ppc'."
        )
    if chosen.needs_posterior and fit.model.prior_only:
        raise UnavailableError(
            f"The {name!r} plot needs a posterior, and this fit is prior_only. "
            "Try 'densities' or 'ppc'."
        )
    plot = chosen.draw(fit, **{option: options.get(option) for option in chosen.takes})
    if fit.posterior.problems:
        add_notes(plot, FAILED_DIAGNOSTICS)
    if fit.model.selected_from and more.get("new") is None:
        add_notes(plot, "Warning: the same data chose these terms, which flatters the fit.")
    return plot


def known_kind(kind: object, pars: object) -> str:
    """Our name for this kind of plot, if it exists and takes any `pars` that were given."""
    name = str(kind).lower().replace("-", "_").replace(" ", "_")
    name = name.removeprefix("mcmc_").removeprefix("ppc_")
    name = SPELLINGS.get(name, name)
    if name == "stat":
        raise OptionError("For a statistic, use fit.predictive_check('sd').plot().")
    if name not in KINDS:
        raise OptionError(f"There is no plot of kind {kind!r}. {suggestion(name, KINDS)}")
    if pars is not None and "pars" not in KINDS[name].takes:
        raise OptionError(f"The {name!r} plot is of the whole model, so leave pars out.")
    return name
