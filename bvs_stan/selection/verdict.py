"""The one model that a selection points to, and the selection in words."""

from dataclasses import replace

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray, IntArray
from bvs_stan.errors import DataWarning, warn
from bvs_stan.formula.components import shared_components
from bvs_stan.model import Model, Settings
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import resolve_priors
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.selection import EVEN_ODDS
from bvs_stan.selection.limits import tolerance
from bvs_stan.selection.results import any_included, terms_and_selection

MOST_GROUPS_SHOWN = 5


def median_model(model: Model, posterior: Posterior) -> list[str]:
    """The terms more likely in than out, and one of any near-copies that are so as a group."""
    names = terms_and_selection(model, posterior)[0].prior.names
    chosen, remarks = _median(model, posterior)
    for remark in remarks:
        warn(remark, DataWarning)
    return [names[term] for term in np.flatnonzero(chosen)]


def submodel(model: Model, posterior: Posterior) -> Model:
    """The median model with `stan_glm`'s default slopes' prior, marked as selected."""
    observations = _observations(model, np.flatnonzero(_median(model, posterior)[0]))
    centred, priors = resolve_priors(observations)
    assert isinstance(model.priors.slopes, ExactZero)
    priors = replace(priors, groups=model.priors.groups)
    if not model.priors.slopes.conjugate:
        priors = replace(priors, auxiliary=model.priors.auxiliary)
        if model.design.intercept and not model.priors.intercept.same_as(priors.intercept):
            centred, priors = observations, replace(priors, intercept=model.priors.intercept)
    return Model(centred, priors, model.prior_only, model)


def describe(model: Model, posterior: Posterior, settings: Settings) -> list[str]:
    """How the models were explored, how exactly, and which terms stand in for each other."""
    terms, selection = terms_and_selection(model, posterior)
    goal = tolerance(terms.prior, settings)
    error = f"largest error of inclusion {selection.mcse.max():.2g} (goal {goal})"
    count, effort = len(selection.models), selection.effort
    how = {
        "prior": "Models drawn from their prior",
        "quadrature": f"All {count:,} models weighed exactly",
        "importance": f"All {count:,} models weighed, with {effort:,} importance draws; {error}",
        "search": f"Searched in {effort:,} sweeps of a budget of {selection.budget:,}; {error}",
        "reweighting": f"Models weighed at {effort:,} draws of the group terms; {error}",
        "nuts": f"Indicators summed out in Stan; {error}",
    }[selection.method]
    groups = [
        f"Near-copies {listing(terms.prior.names[term] for term in group)}: at least one is in "
        f"with probability {pip:.3f}."
        for group, pip in _copies(posterior)[:MOST_GROUPS_SHOWN]
    ]
    return [f"{how}.", *_shared(model), *groups, *_median(model, posterior)[1]]


def _observations(model: Model, chosen: IntArray) -> Observations:
    """The model of these terms as the selection weighed it, which may not be their own columns."""
    slopes = model.priors.slopes
    assert isinstance(slopes, ExactZero)
    columns = np.flatnonzero(np.isin(slopes.terms.owners, chosen))
    if not slopes.basis.starts[0] and np.isin(slopes.basis.slopes_of(chosen), columns).all():
        return model.observations.keep_columns(columns)
    return Observations.of(model.design.keep_terms(chosen.tolist()), model.family)


def _shared(model: Model) -> list[str]:
    assert isinstance(model.priors.slopes, ExactZero)
    if not model.priors.slopes.basis.starts[0]:
        return []
    coding = model.design.coding
    names = (coding.name(sorted(one)) or "the constant" for one in shared_components(coding))
    return [f"What the terms share is in every model: {', '.join(names)}."]


def _copies(posterior: Posterior) -> list[tuple[list[int], float]]:
    """The groups of near-copies with their inclusion, the likeliest first."""
    assert posterior.selection is not None
    groups = [list(group) for group in posterior.selection.copies]
    if not groups:
        return []
    pip = any_included(posterior, groups, np.zeros(len(groups), dtype=bool)).pip
    return sorted(zip(groups, pip.tolist(), strict=True), key=lambda pair: -pair[1])


def _median(model: Model, posterior: Posterior) -> tuple[BoolArray, list[str]]:
    terms, selection = terms_and_selection(model, posterior)
    prior, chosen, remarks = terms.prior, selection.pip > EVEN_ODDS, []
    assert isinstance(model.priors.slopes, ExactZero)
    # A term without coordinates is constant, and only its prior could have put it in.
    chosen &= (np.diff(model.priors.slopes.basis.starts) > 0) | prior.forced
    for group, pip in _copies(posterior) if not model.prior_only else []:
        if pip > 0.5 and not chosen[group].any():
            best = group[np.argmax(selection.pip[group] > selection.pip[group].max() - 1e-9)]
            chosen[best] = True
            remarks.append(
                f"The median model keeps {prior.names[best]!r} for the near-copies "
                f"{listing(prior.names[term] for term in group)}, which are each below 0.5 but "
                f"together at {pip:.3f}."
            )
    for term in np.flatnonzero(chosen):
        chosen[list(prior.parents[term])] = True
    return chosen, remarks
