"""One prior for several formulas, which need not all have the terms that it names."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from bvs_stan.formula import Design
from bvs_stan.formula.names import Spelling, spelling
from bvs_stan.model.groups import Covariances
from bvs_stan.model.priors import Prior
from bvs_stan.model.priors.fixed import Distribution, MultiNormal
from bvs_stan.model.priors.groups import unspaced
from bvs_stan.model.priors.selection.written import SpikeAndSlab

T = TypeVar("T", bound=Any)


def prior_for(design: Design, prior: Prior | None, compared: Iterable[Design]) -> Prior | None:
    """The prior without the names that only the other designs have.

    A name that none has stays, to be refused: leaving it out would change the prior in silence.
    """
    foreign = {name for other in compared for name in _names(other)} - _names(design)
    match prior:
        case SpikeAndSlab() | MultiNormal() if not design.columns:
            return None
        case SpikeAndSlab(candidates=candidates):
            always = tuple(name for name in candidates.always if spelling(name) not in foreign)
            return replace(prior, candidates=replace(_without(candidates, foreign), always=always))
        case MultiNormal(labels=labels) if labels:
            return _marginal(prior, foreign)
        case Distribution():
            return _without(prior, foreign)
    return prior


def group_priors_for(
    design: Design, options: Mapping[str, Any], compared: Iterable[Design]
) -> dict[str, Any]:
    """`prior_sd` and `prior_cor`, without what only the other designs have a parameter for."""
    own = Covariances(design.coding.groups)
    others = [Covariances(other.coding.groups) for other in compared]
    foreign = {label for other in others for label in other.sd_labels} - {*own.sd_labels}
    prior_sd, prior_cor = options.get("prior_sd"), options.get("prior_cor")
    if isinstance(prior_sd, Mapping):
        dropped = set(map(unspaced, foreign))
        prior_sd = {key: one for key, one in prior_sd.items() if unspaced(key) not in dropped}
    return {
        "prior_sd": None if foreign and not own.columns else prior_sd,
        "prior_cor": None if any(one.pairs for one in others) and not own.pairs else prior_cor,
    }


def _names(design: Design) -> set[Spelling]:
    return set(map(spelling, [*design.columns, *(term.name for term in design.terms)]))


def _without(options: T, names: set[Spelling]) -> T:
    """The dataclass, with these names taken out of each of its dicts."""
    kept = {
        field.name: {name: value for name, value in values.items() if spelling(name) not in names}
        for field in fields(options)
        if isinstance(values := getattr(options, field.name), Mapping)
    }
    return replace(options, **kept)


def _marginal(prior: MultiNormal, foreign: set[Spelling]) -> MultiNormal:
    kept = [j for j, label in enumerate(prior.labels) if spelling(label) not in foreign]
    if isinstance(prior.mean, tuple) and len(prior.mean) == len(prior.labels):
        prior = replace(prior, mean=tuple(prior.mean[j] for j in kept))
    cov = tuple(tuple(prior.cov[i][j] for j in kept) for i in kept)
    return replace(_without(prior, foreign), cov=cov, labels=tuple(prior.labels[j] for j in kept))
