"""The kinds of plot that a fit has, and which fits each suits."""

from collections.abc import Callable
from dataclasses import dataclass

from bvs_stan.arguments import listing, number, suggestion
from bvs_stan.criteria.user_program import Bayesian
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
    suits_programs: bool = False
    needs_posterior: bool = False
    needs_events: bool = False


_NEW = ("new", "unseen")
KINDS = {
    "intervals": Kind(parameters.intervals, ("pars", "prob"), suits_programs=True),
    "effects": Kind(effects.effects, ("pars", "prob", "by")),
    "ratios": Kind(effects.ratios, ("pars", "prob", "per")),
    "densities": Kind(parameters.densities, ("pars", "prob"), suits_programs=True),
    "group_effects": Kind(groups.effects, ("pars", "prob")),
    "trace": Kind(chains.trace, ("pars",), suits_programs=True),
    "autocorrelation": Kind(chains.autocorrelation, ("pars", "prob"), suits_programs=True),
    "prior_posterior": Kind(parameters.prior_posterior, ("pars", "prob"), needs_posterior=True),
    "residuals": Kind(residuals.residuals, ("prob", *_NEW), needs_posterior=True),
    "ppc": Kind(replicates.predictive_check, ("prob",)),
    "rootogram": Kind(replicates.rootogram, ("prob",)),
    "pareto_k": Kind(left_out.pareto_k, suits_programs=True, needs_posterior=True),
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


def plot_fit(
    fit: Bayesian, kind: str = "intervals", pars: object = None, prob: float = PROB, **more: object
) -> Plot:
    """Draw one kind of plot. `pars` holds labels or names of terms, and `prob` sizes intervals."""
    name, prob = _known_kind(kind), number("prob", prob, 0, 1)
    chosen, given = KINDS[name], {key: value for key, value in more.items() if value is not None}
    if pars is not None and "pars" not in chosen.takes:
        raise OptionError(f"The {name!r} plot is of the whole model, so leave pars out.")
    for option in given:
        if option not in chosen.takes:
            takers = listing(one for one in KINDS if option in KINDS[one].takes)
            raise OptionError(f"The {name!r} plot takes no {option}=, which is for {takers}.")
    _check_suited(fit, name)
    options = {"pars": pars, "prob": prob, "unseen": "error"} | given
    plot = chosen.draw(fit, **{option: options.get(option) for option in chosen.takes})
    if fit.posterior.problems:
        add_notes(plot, "Warning: this fit failed its diagnostics; see its problems.")
    if isinstance(fit, Fitted) and fit.model.selected_from and "new" not in given:
        add_notes(plot, "Warning: the same data chose these terms, which flatters the fit.")
    return plot


def _known_kind(kind: object) -> str:
    name = str(kind).lower().replace("-", "_").replace(" ", "_")
    name = name.removeprefix("mcmc_").removeprefix("ppc_")
    name = SPELLINGS.get(name, name)
    if name == "stat":
        raise OptionError("For a statistic, use fit.predictive_check('sd').plot().")
    if name not in KINDS:
        raise OptionError(f"There is no plot of kind {kind!r}. {suggestion(name, KINDS)}")
    return name


def _check_suited(fit: Bayesian, name: str) -> None:
    kind, needs = KINDS[name], f"The {name!r} plot needs"
    if not isinstance(fit, Fitted):
        if not kind.suits_programs:
            others = listing(one for one in KINDS if KINDS[one].suits_programs)
            raise UnavailableError(f"{needs} a regression. A Stan program has {others}.")
    elif kind.needs_events and not fit.model.family.has_events:
        raise UnavailableError(
            f"{needs} a binomial model, and this one is {fit.model.family.name}. "
            "Try 'residuals' or 'ppc'."
        )
    elif kind.needs_posterior and fit.model.prior_only:
        raise UnavailableError(
            f"{needs} a posterior, and this fit is prior_only. Try 'densities' or 'ppc'."
        )
