"""Tables of what a selection found."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.formula.names import find_name
from bvs_stan.model import Model
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.model.priors.selection.terms import Terms
from bvs_stan.model.priors.values import term_places
from bvs_stan.posterior import Posterior, Selection
from bvs_stan.posterior.selection import INCLUDED, RESOLVING_ERRORS
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.enumeration import summarise


def terms_and_selection(model: Model, posterior: Posterior) -> tuple[Terms, Selection]:
    """The terms and what was found of them, if the model selects at all."""
    slopes = model.priors.slopes
    if not isinstance(slopes, ExactZero) or posterior.selection is None:
        raise UnavailableError(
            "This fit has no inclusion probabilities, because its prior keeps every term in. "
            "Use select, or fit with prior=ssvs()."
        )
    return slopes.terms, posterior.selection


def inclusion(model: Model, posterior: Posterior, groups: Any = None) -> pd.DataFrame:
    """By term: `pip`, `mcse`, `r_hat`, `prior`, and `log_bf` for its being in.

    If the models were sampled, `bound` says where `log_bf` is only "at least" or "at most" that.
    A group's row takes the place of its members' rows, and is for at least one of them being in.
    `groups` is a dict or a list of lists of terms, or True for the near-copies that were found.
    """
    terms, selection = terms_and_selection(model, posterior)
    table = _table(terms.prior.names, selection, terms.prior.inclusion())
    members = _members(model, terms, selection, groups)
    if not members:
        return table
    places = list(members.values())
    prior = np.array([terms.prior.any_of(np.array(group)) for group in places])
    together = _table(members, any_included(posterior, places, prior == 1), prior)
    if selection.method == "prior":
        together = together.assign(pip=prior, mcse=0.0, r_hat=np.nan, log_bf=0.0)
    alone = np.setdiff1d(np.arange(len(table)), np.concatenate(places))
    return pd.concat([together, table.iloc[alone]])


def any_included(posterior: Posterior, groups: list[list[int]], certain: BoolArray) -> Selection:
    """The inclusion of some term of each group."""
    selection = posterior.selection
    assert selection is not None
    models = selection.models if len(selection.models) else posterior.extras[INCLUDED]
    events = np.stack([models[..., group].any(axis=-1) for group in groups], axis=-1)
    if not len(selection.models):
        return BatchMeans.of_draws(events).selection(selection.method, certain)
    pip, mcse, log_odds = summarise(events, selection.log_joint, selection.variance)
    return Selection(selection.method, pip, mcse, np.full(len(pip), np.nan), log_odds)


def top_models(model: Model, posterior: Posterior, n: int = 10) -> pd.DataFrame:
    """The most probable models, best first: `terms`, `size`, `probability`, `mcse` and `prior`."""
    terms, selection = terms_and_selection(model, posterior)
    n = whole_number("n", n)
    if len(selection.models):
        best = np.argsort(-selection.log_joint, kind="stable")[:n]
        weights = softmax(selection.log_joint)
        models, probability, spread = (
            selection.models[best],
            weights[best],
            weights**2 * selection.variance,
        )
        rest = np.maximum(spread.sum() - spread[best], 0)
        mcse = np.sqrt(spread[best] * (1 - probability) ** 2 + rest * probability**2)
    else:
        models, visits = distinct_models(posterior.extras[INCLUDED])
        models = models[:n]
        events = visits[..., None] == np.arange(len(models))
        probability, mcse = events.mean(axis=(0, 1)), BatchMeans.of_draws(events).mcse
    names = np.array(terms.prior.names, dtype=object)
    columns = {
        "terms": [tuple(names[row]) for row in models],
        "size": models.sum(axis=1),
        "probability": probability,
        "mcse": mcse,
        "prior": np.exp(terms.prior.log_probability(models)),
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(models) + 1, name="rank"))


def given_inclusion(model: Model, posterior: Posterior) -> BoolArray:
    """By pooled draw and slope: whether the slope's term is in."""
    terms, _ = terms_and_selection(model, posterior)
    return np.concatenate(posterior.extras[INCLUDED])[:, terms.owners]


def distinct_models(draws: BoolArray) -> tuple[BoolArray, IntArray]:
    """The models among draws of indicators, commonest first, and each draw's place among them."""
    pooled = np.concatenate(draws)
    places: dict[bytes, int] = {}
    owners = np.array([places.setdefault(row.tobytes(), len(places)) for row in pooled])
    order = np.argsort(-np.bincount(owners), kind="stable")
    firsts = np.unique(owners, return_index=True)[1]
    return pooled[firsts[order]], np.argsort(order)[owners].reshape(draws.shape[:2])


def _table(names: Iterable[str], selection: Selection, prior: FloatArray) -> pd.DataFrame:
    sampled = selection.method in ("search", "nuts", "reweighting")
    log_odds, bound = _bounded(selection) if sampled else (selection.log_odds, None)
    with np.errstate(invalid="ignore"):
        log_bf = np.where(prior < 1, log_odds - logit(prior), np.nan)
    columns = {name: getattr(selection, name) for name in ("pip", "mcse", "r_hat")}
    columns |= {"prior": prior, "log_bf": log_bf}
    if bound is not None:
        columns["bound"] = np.where(np.isnan(log_bf), "", bound)
    return pd.DataFrame(columns, index=pd.Index(list(names), name="term"))


def _bounded(selection: Selection) -> tuple[FloatArray, np.ndarray]:
    """Sampled log odds, with the bound that the run supports in place of each that it missed.

    The models without a term that is surely in are never visited, and can be quite unlike those
    that are. So no average over the sweeps can be trusted to say how unlikely they are.
    """
    pip, margin = selection.pip, RESOLVING_ERRORS * selection.mcse
    weighed = np.isin(np.arange(len(pip)), selection.weighed)
    sides = [(pip + margin >= 1) & ~weighed, np.isnan(selection.log_odds)]
    log_odds = np.select(sides, [logit(pip - margin), logit(pip + margin)], selection.log_odds)
    return log_odds, np.select(sides, ["at least", "at most"], "")


def _members(model: Model, terms: Terms, selection: Selection, groups: Any) -> dict[str, list[int]]:
    names = terms.prior.names
    if groups is None or isinstance(groups, bool):
        groups = [[names[term] for term in group] for group in selection.copies] if groups else []
    if not isinstance(groups, Mapping):
        lists = isinstance(groups, Iterable) and not isinstance(groups, str)
        groups = list(groups) if lists else [groups]
        if not all(isinstance(group, list | tuple | set) for group in groups):
            raise OptionError(
                "groups must be a dict of lists of terms, a list of such lists, or True for the "
                "near-copies that were found."
            )
        groups = {" | ".join(map(str, group)): group for group in groups}
    places, members = term_places(model.design, list(names)), {}
    for name, group in groups.items():
        listed = group if isinstance(group, Iterable) and not isinstance(group, str) else [group]
        members[name] = [k for term in listed for k in places[find_name("groups", term, places)]]
        if not members[name]:
            raise OptionError(f"The group {name!r} has no terms.")
    return members
