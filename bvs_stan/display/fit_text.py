"""A fit in words."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.arrays import IntArray
from bvs_stan.checks.counts import count_notes
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.display import tables
from bvs_stan.display.page import MOST_ROWS, Page
from bvs_stan.display.rounding import number_text, rounded
from bvs_stan.display.salience import leading_parameters
from bvs_stan.formula.notes import reference_levels
from bvs_stan.model import Model, Settings, model_notes
from bvs_stan.model.groups import Covariances
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import Independent
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.posterior.diagnostics import HIGHEST_R_HAT, LOWEST_ESS
from bvs_stan.posterior.prediction import mean_ppd

_HEAVY_TAIL = 3
_SAMPLERS = {
    "nuts": "NUTS",
    "independence": "independence Metropolis-Hastings",
    "hmc": "Hamiltonian Monte Carlo",
    "metropolis": "random-walk Metropolis-Hastings",
    "gibbs": "Gibbs",
    "reweighting": "importance sampling of the models, after NUTS",
    "quadrature": "enumeration of the models, by quadrature",
    "importance": "enumeration of the models, by importance sampling",
}


def brief_page(fit: Fitted) -> Page:
    """What a fit prints: the data, the terms that matter, and then how they were estimated."""
    places, folded = leading_parameters(fit)
    facts = data_facts(fit.model.observations, shown=places - fit.model.design.intercept)
    averaged = "Averaged over models; pip is the probability of inclusion. " * fit.model.selects
    footnote = averaged + f"{folded} See summary()." * bool(folded)
    details = prior_facts(fit.model) | sampler_facts(fit)
    return Page(facts, [tables.brief(fit, places)], fit_remarks(fit), footnote.strip(), details)


def fit_page(fit: Fitted, summary: pd.DataFrame) -> Page:
    """What its summary prints. Of many terms, the likeliest come first."""
    parts = [summary]
    if fit.model.selects:
        inclusion = selection.inclusion(fit.model, fit.posterior)
        if len(summary) > MOST_ROWS:
            inclusion = inclusion.sort_values("pip", ascending=False, kind="stable")
            summary = tables.likeliest_first(fit, summary)
        parts = [rounded(inclusion, decimals=4), summary]
    return Page(fit_facts(fit), parts, fit_remarks(fit))


def data_facts(observations: Observations, shown: IntArray | None = None) -> dict[str, str]:
    """The family, the rows used and dropped, and the reference levels of the columns `shown`."""
    design = observations.design
    rows = f"{observations.n} used"
    if design.weights is not None:
        rows += f", with weights that add up to {observations.weights.sum():.7g}"
    if observations.family.has_events and observations.has_response:
        trials = f" in {observations.count:.0f} trials" * (design.trials is not None)
        rows += f", {observations.weights @ observations.y:.0f} events{trials}"
    if design.dropped.count:
        rows += f"; {design.dropped.count} dropped for missing {listing(design.dropped.by_column)}"
    facts = {"formula": design.formula, "family": observations.family.describe(), "rows": rows}
    if groupings := design.coding.groups:
        facts["groups"] = "; ".join(f"{one.name}, {len(one.levels):,} levels" for one in groupings)
    if design.subset:
        facts["subset"] = design.subset
    if design.offset_name:
        facts["offset"] = design.offset_name
    references = reference_levels(design.coding)
    if shown is not None:
        owners = (design.coding.owners[j] for j in shown if 0 <= j < len(design.columns))
        labels = {design.coding.variables[i].label for owner in owners for i in owner}
        references = {label: one for label, one in references.items() if label in labels}
    if references:
        named = [f"{factor} = {listing(levels)}" for factor, levels in references.items()]
        more = [f"and {len(named) - MOST_ROWS} more"] * (len(named) > MOST_ROWS)
        facts["reference levels"] = "; ".join(named[:MOST_ROWS] + more)
    return facts


def prior_facts(model: Model) -> dict[str, str]:
    """The resolved priors."""
    priors, facts = model.priors, {}
    if model.projected:
        return {"priors": priors.slopes.describe()}
    if model.design.intercept:
        facts["intercept prior"] = f"{priors.intercept.describe()}, with the predictors centred"
    if model.design.columns:
        facts["slope prior"] = slope_prior(model)
    facts |= {f"{name} prior": one.describe() for name, one in priors.positive.items()}
    if priors.groups and Covariances(model.design.coding.groups).pairs:
        centred = ", with the varying slopes' variables centred" * bool(priors.groups.centre.any())
        facts["correlation prior"] = f"lkj(eta {priors.groups.eta:g}){centred}"
    return facts


def sampler_facts(fit: Fitted) -> dict[str, str]:
    """How the draws were made."""
    return run_facts(fit.posterior, fit.settings, " of the prior alone" * fit.model.prior_only)


def run_facts(posterior: Posterior, settings: Settings, source: str = "") -> dict[str, str]:
    chains, draws = posterior.shape
    sampler = _SAMPLERS.get(posterior.algorithm, posterior.algorithm)
    if posterior.engine:
        sampler += f" on the {posterior.engine} engine"
    if "acceptance_rate" in posterior.tuning:
        sampler += f", acceptance rate {posterior.tuning['acceptance_rate']:.2f}"
    run = f"{chains} chain{'s' * (chains > 1)} of {draws}{source}, seed {settings.seed}"
    return {"sampler": sampler, "draws": run}


def fit_facts(fit: Fitted) -> dict[str, str]:
    """What was fitted, and how."""
    return data_facts(fit.model.observations) | prior_facts(fit.model) | sampler_facts(fit)


def fit_remarks(fit: Fitted) -> list[str]:
    """The sentences that follow a fit's table."""
    return [ppd_remark(fit), *trust_remarks(fit)]


def ppd_remark(fit: Fitted) -> str:
    """The mean of simulated responses, beside the observed one."""
    ppd = mean_ppd(fit)
    observations = fit.model.observations
    observed = np.average(observations.y, weights=observations.weights)
    # Draws of a mean can have a tail so heavy that their own mean and SD are those of one draw.
    spread = np.median(np.abs(ppd - np.median(ppd))) / ndtri(0.75)
    centre, names = float(np.median(ppd)), ("median ", "MAD SD")
    if ppd.std() < _HEAVY_TAIL * spread or not spread:
        centre, spread, names = float(ppd.mean()), ppd.std(), ("", "SD")
    against = (
        f", against {number_text(float(observed), spread)} observed" * observations.has_response
    )
    return (
        f"mean_PPD {names[0]}{number_text(centre, spread)} ({names[1]} {spread:.2g}): the mean of "
        f"simulated responses{against}."
    )


def trust_remarks(fit: Fitted) -> list[str]:
    """How far the fit can be trusted: its diagnostics, and notes on the data."""
    model, posterior, remarks = fit.model, fit.posterior, []
    if model.selects:
        remarks += selection.describe(model, posterior, fit.settings)
    elif not posterior.problems:
        remarks.append(converged_remark(posterior))
    remarks += [f"Note: {note}" for note in model_notes(model) + count_notes(fit)]
    return remarks + [f"Warning: {caution}" for caution in cautions_of(fit)]


def converged_remark(posterior: Posterior) -> str:
    nuts = ", with no divergences" * (posterior.algorithm in ("nuts", "hmc"))
    limits = f"every R-hat is at most {HIGHEST_R_HAT} and every ESS at least {LOWEST_ESS}"
    return f"Converged: {limits}{nuts}."


def slope_prior(model: Model) -> str:
    """Scales that differ only by their columns' units read better as one number."""
    slopes = model.priors.slopes
    if isinstance(slopes, Independent) and slopes.proper and np.ptp(slopes.scale) > 0:
        per_sd = slopes.scale * model.observations.spread
        if np.allclose(per_sd, per_sd[0], rtol=1e-9, atol=0):
            return f"{replace(slopes, scale=per_sd).describe()}, the scale per SD of each column"
    return slopes.describe()
