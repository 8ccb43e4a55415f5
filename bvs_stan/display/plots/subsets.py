"""Which parameters, terms, rows and draws a plot shows, and the note that says so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bvs_stan.arguments import one_or_several
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.user_program import Bayesian
from bvs_stan.display.salience import leading_parameters
from bvs_stan.display.tables import inclusion_by_parameter
from bvs_stan.errors import OptionError
from bvs_stan.formula.names import find_name
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.posterior.long_tails import long_tailed
from bvs_stan.selection.results import terms_and_selection
from bvs_stan.user_programs import ProgramDraws

# How many rows or panels a figure has by default, and at most when the user names them.
ROWS, PANELS = (30, 250), (12, 60)

_MOST_VALUES, _FEWEST_DRAWS = 40_000_000, 200


@dataclass(frozen=True, eq=False)
class Shown:
    """Parameters: their places among all, their labels, and draws by chain, draw and parameter.

    Those of one term have the same number in `terms`. `pip` is NaN but after a selection.
    """

    places: IntArray
    labels: list[str]
    draws: FloatArray
    note: str
    terms: IntArray
    pip: FloatArray
    source: str = "Posterior"
    # Which of them are shown as logarithms to base 10, for their long tails.
    logged: tuple[int, ...] = ()

    @property
    def pooled(self) -> FloatArray:
        """The draws, one row a parameter."""
        return self.draws.reshape(-1, len(self.labels)).T


def choose_parameters(
    fit: Bayesian, pars: object, limits: tuple[int, int], worst_mixed: bool = False
) -> Shown:
    """The parameters that `pars` names or, of too many, those of most interest."""
    if isinstance(fit, ProgramDraws):
        return _choose_variables(fit, pars, limits)
    labels, draws = fit.posterior.labels, fit.posterior.parameters()
    first = int(fit.model.design.intercept)
    names = {term.name: [first + j for j in term.columns] for term in fit.model.design.terms}
    names |= {label: [place] for place, label in enumerate(labels)}

    if pars is not None or (worst_mixed and not fit.model.selects):
        places, note = _choose_by_ess(fit.posterior, pars, names, limits)
    else:
        places = leading_parameters(fit, limits[0])[0][: limits[0]]
        note = (
            f"Showing {len(places)} of {len(labels):,} parameters, the strongest terms first. "
            "Name others with pars=."
        ) * (len(places) < len(labels))
    terms = np.arange(len(labels))
    for term in fit.model.design.terms:
        terms[[first + j for j in term.columns]] = first + term.columns[0]
    chosen, long = [labels[place] for place in places], long_tailed(fit)
    draws, logged = draws[..., places], tuple(j for j, name in enumerate(chosen) if name in long)
    for j in logged:
        chosen[j], draws[..., j] = f"log10 of {chosen[j]}", np.log10(draws[..., j])
    pip, source = inclusion_by_parameter(fit), "Prior" if fit.model.prior_only else "Posterior"
    return Shown(places, chosen, draws, note, terms[places], pip[places], source, logged)


def _choose_variables(fit: ProgramDraws, pars: object, limits: tuple[int, int]) -> Shown:
    """A program's parameters, unless `pars` names any of its variables or of their elements."""
    posterior = fit.posterior if pars is None else fit.reported
    names = places_by_name((label.partition("[")[0], label) for label in posterior.labels)
    places, note = _choose_by_ess(posterior, pars, names, limits)
    labels, pip = np.array(posterior.labels)[places].tolist(), np.full(len(places), np.nan)
    return Shown(places, labels, posterior.theta[..., places], note, places, pip)


def _choose_by_ess(
    posterior: Posterior, pars: object, names: Mapping[str, list[int]], limits: tuple[int, int]
) -> tuple[IntArray, str]:
    # The diagnostics of a wide selection are slow, and nothing else here needs them.
    ess = posterior.convergence["ess_bulk"].fillna(0).to_numpy() if pars is None else np.zeros(0)
    rule = "those with the lowest effective sample size"
    return choose(pars, names, "parameters", limits, -ess, rule)


def choose_terms(fit: Fitted, pars: object) -> tuple[IntArray, str]:
    """The places of the terms that `pars` names or else, likeliest first, of the likeliest."""
    terms, selection = terms_and_selection(fit.model, fit.posterior)
    design, owners = fit.model.design, terms.owners.tolist()
    names = {label: [owner] for label, owner in zip(design.columns, owners, strict=True)}
    names |= {term.name: [owners[j] for j in term.columns] for term in design.terms}
    pip = selection.pip
    places, note = choose(pars, names, "terms", ROWS, pip, "the likeliest")
    return places[np.argsort(-pip[places], kind="stable")] if pars is None else places, note


def choose(
    pars: object,
    names: Mapping[str, list[int]],
    noun: str,
    limits: tuple[int, int],
    interest: FloatArray,
    rule: str,
) -> tuple[IntArray, str]:
    """The places that `pars` names or else those of most `interest`, which `rule` puts in words."""
    (by_default, most), total = limits, len(interest)
    if pars is not None:
        places = _named(pars, names, noun)
        note = f"Showing the first {most} of the {len(places):,} {noun} asked for."
        return places[:most], note * (len(places) > most)
    note = f"Showing {by_default} of {total:,} {noun}: {rule}. Name others with pars=."
    return np.sort(np.argsort(-interest, kind="stable")[:by_default]), note * (total > by_default)


def places_by_name(spellings: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    """From the names that each place answers to, the places that each name stands for."""
    names: dict[str, list[int]] = {}
    for place, own in enumerate(spellings):
        for name in own:
            names.setdefault(name, []).append(place)
    return names


def random_rows(fit: Fitted, most: int, rows: int | None = None) -> IntArray:
    """Every row's position or, of too many, a sample's. The fit's seed fixes it."""
    rows = rows or fit.model.observations.n
    return np.sort(fit.settings.rng("plot rows").choice(rows, min(rows, most), replace=False))


def with_draws(fit: Fitted) -> Fitted:
    """The fit thinned to what is quick over all its rows."""
    draws = max(_FEWEST_DRAWS, _MOST_VALUES // fit.model.observations.n)
    step = fit.posterior.size // draws
    return Fitted(fit.model, fit.settings, fit.posterior.thin(step)) if step > 1 else fit


def _named(pars: object, names: Mapping[str, list[int]], noun: str) -> IntArray:
    listed = one_or_several(pars)
    if not listed:
        raise OptionError(f"pars is empty. Name some {noun}, or leave it out.")
    known = (find_name("pars", name, names, otherwise=f"not among the {noun}") for name in listed)
    return np.array(list(dict.fromkeys(place for name in known for place in names[name])))
