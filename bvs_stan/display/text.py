"""Fits and comparisons in words."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.comparison.candidates import observations_of
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.comparison.rankings import Verdict
from bvs_stan.comparison.table import CRITERIA, Compared
from bvs_stan.display.printing import MOST_ROWS, WIDTH, Page, table_text
from bvs_stan.display.rounding import number_text, rounded
from bvs_stan.display.tables import likeliest_first
from bvs_stan.model import Model, model_notes
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import Independent
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.diagnostics import HIGHEST_R_HAT, LOWEST_ESS
from bvs_stan.posterior.prediction import mean_ppd

_SAMPLERS = {
    "nuts": "NUTS",
    "independence": "independence Metropolis-Hastings",
    "hmc": "Hamiltonian Monte Carlo",
    "metropolis": "random-walk Metropolis-Hastings",
    "gibbs": "Gibbs",
    "quadrature": "enumeration of the models, by quadrature",
    "importance": "enumeration of the models, by importance sampling",
}
# These ask which model is the more probable. The other criteria ask which predicts best.
_STERN = ("evidence", "bic")


def fit_page(fit: Fitted, summary: pd.DataFrame) -> Page:
    """What a fit prints. Of many terms, the likeliest come first."""
    tables = [summary]
    if fit.model.selects:
        inclusion = selection.inclusion(fit.model, fit.posterior)
        if len(summary) > MOST_ROWS:
            inclusion = inclusion.sort_values("pip", ascending=False, kind="stable")
            summary = likeliest_first(fit, summary)
        tables = [rounded(inclusion, decimals=4), summary]
    return Page(fit_facts(fit), tables, fit_remarks(fit))


def comparison_page(compared: Compared) -> Page:
    """What a comparison prints. A table too wide for a terminal is cut between criteria."""
    tables: list[pd.DataFrame] = []
    for part in criterion_tables(compared).values():
        joined = pd.concat([*tables[-1:], part], axis=1)
        if tables and table_text(joined).index("\n") <= WIDTH:
            tables[-1] = joined
        else:
            tables.append(part)
    return Page(comparison_facts(compared), tables, comparison_remarks(compared))


def criterion_tables(compared: Compared) -> dict[str, pd.DataFrame]:
    """Each criterion's columns of the table, as text, by its key."""
    table = rounded(compared.table, decimals=1)
    keys = {criterion.column: key for key, criterion in CRITERIA.items()}
    owners = pd.Series(table.columns.map(keys), table.columns).ffill()
    return {key: table.loc[:, owners == key] for key in owners.unique()}


def data_facts(observations: Observations) -> dict[str, str]:
    """The family, and the rows used and dropped."""
    design = observations.design
    rows = f"{observations.n} used"
    if observations.family.has_events:
        trials = f" in {observations.trials.sum():.0f} trials" * (design.trials is not None)
        rows += f", {observations.y.sum():.0f} events{trials}"
    if design.dropped.count:
        rows += f"; {design.dropped.count} dropped for missing {listing(design.dropped.by_column)}"
    facts = {"formula": design.formula, "family": observations.family.describe(), "rows": rows}
    return facts | ({"offset": design.offset_name} if design.offset_name else {})


def prior_facts(model: Model) -> dict[str, str]:
    """The resolved priors."""
    priors, facts = model.priors, {}
    if model.design.intercept:
        facts["intercept prior"] = f"{priors.intercept.describe()}, with the predictors centred"
    if model.design.columns:
        facts["slope prior"] = _slope_prior(model)
    return facts | {f"{name} prior": one.describe() for name, one in priors.auxiliary.items()}


def sampler_facts(fit: Fitted) -> dict[str, str]:
    """How the draws were made."""
    posterior, (chains, draws) = fit.posterior, fit.posterior.shape
    sampler = _SAMPLERS.get(posterior.algorithm, posterior.algorithm)
    if posterior.engine:
        sampler += f" on the {posterior.engine} engine"
    if "acceptance_rate" in posterior.tuning:
        sampler += f", acceptance rate {posterior.tuning['acceptance_rate']:.2f}"
    source = " of the prior alone" * fit.model.prior_only
    run = f"{chains} chain{'s' * (chains > 1)} of {draws}{source}, seed {fit.settings.seed}"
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
    observed = number_text(fit.model.observations.y.mean(), ppd.std())
    return (
        f"mean_PPD {number_text(ppd.mean(), ppd.std())} (SD {ppd.std():.2g}): the mean of "
        f"simulated responses, against {observed} observed."
    )


def trust_remarks(fit: Fitted) -> list[str]:
    """How far the fit can be trusted: its diagnostics, and notes on the data."""
    model, posterior, remarks = fit.model, fit.posterior, []
    if model.selects:
        remarks += selection.describe(model, posterior)
    elif not posterior.problems:
        nuts = ", with no divergences" * (posterior.algorithm in ("nuts", "hmc"))
        limits = f"every R-hat is at most {HIGHEST_R_HAT} and every ESS at least {LOWEST_ESS}"
        remarks.append(f"Converged: {limits}{nuts}.")
    remarks += [f"Note: {note}" for note in model_notes(model)]
    return remarks + [f"Warning: {caution}" for caution in cautions_of(fit)]


def comparison_facts(compared: Compared) -> dict[str, str]:
    """The data that the models share, and what stands behind each name."""
    observations = {name: observations_of(model) for name, model in compared.models.items()}
    shared = data_facts(next(iter(observations.values())))
    facts = {"family": shared["family"], "rows": shared["rows"]}
    formulas = [one.design.formula for one in observations.values()]
    for (name, model), formula in zip(compared.models.items(), formulas, strict=True):
        if formulas.count(formula) > 1 and isinstance(model, Fitted) and model.model.design.columns:
            facts[f"model {name}"] = f"{formula}, slopes {_slope_prior(model.model)}"
        elif name != formula:
            facts[f"model {name}"] = formula
    return facts


def comparison_remarks(compared: Compared) -> list[str]:
    """The verdict: what each criterion prefers, whether they agree, and what not to trust."""
    remarks = [
        _sentence(f"{CRITERIA[key].title} prefers {verdict.model!r}, {verdict.reason}")
        for key, verdict in compared.verdicts.items()
    ]
    remarks.append(_overall(compared.verdicts))
    remarks += _by_reason("Not available for", compared.unavailable)
    if "evidence" in compared.verdicts and compared.table["post_prob"].hasnans:
        remarks.append("post_prob is shared among the models that have an evidence.")
    return remarks + _by_reason("Do not trust, for", compared.cautions)


def _slope_prior(model: Model) -> str:
    """Scales that differ only by their columns' units read better as one number."""
    slopes = model.priors.slopes
    if isinstance(slopes, Independent) and slopes.proper and np.ptp(slopes.scale) > 0:
        per_sd = slopes.scale * model.observations.spread
        if np.allclose(per_sd, per_sd[0], rtol=1e-9, atol=0):
            return f"{replace(slopes, scale=per_sd).describe()}, the scale per SD of each column"
    return slopes.describe()


def _overall(verdicts: Mapping[str, Verdict]) -> str:
    if not verdicts:
        return "Verdict: none, because no criterion could measure two of the models."
    backers: dict[str, list[str]] = {}
    for key, verdict in verdicts.items():
        backers.setdefault(verdict.model, []).append(key)
    # A criterion that cannot tell a model from its own choice does not dissent from it.
    unopposed = [
        verdict
        for verdict in verdicts.values()
        if all(verdict.model in other.tied for other in verdicts.values())
    ]
    if not unopposed:
        sides = "; ".join(f"{_titles(keys)} for {model!r}" for model, keys in backers.items())
        return f"Verdict: the criteria disagree ({sides}).{_usual_reason(verdicts)}"
    model = min(unopposed, key=lambda verdict: round(verdict.size)).model
    keys = backers.pop(model)
    words = f"{_titles(keys)} {'agree on' if len(keys) > 1 else 'chooses'} {model!r}"
    if all(verdict.near_tie for verdict in verdicts.values()):
        words += ", though only in a near tie"
    if backers:
        others = _titles(key for key in verdicts if key not in keys)
        words += f"; {others} cannot tell it from {_and(map(repr, backers))}"
    return f"Verdict: {words}."


def _usual_reason(verdicts: Mapping[str, Verdict]) -> str:
    """Why criteria disagree, if a stern one chose a smaller model than a lenient one did."""
    stern = {key: verdict.size for key, verdict in verdicts.items() if key in _STERN}
    lenient = {key: verdict.size for key, verdict in verdicts.items() if key not in _STERN}
    if not (stern and lenient and min(stern.values()) < max(lenient.values())):
        return ""
    wide = ", the more so under wide priors" * ("evidence" in stern)
    return (
        f" Which model predicts best ({_titles(lenient)}) and which is the more probable "
        f"({_titles(stern)}) are two questions. The second charges more for extra terms{wide}."
    )


def _by_reason(lead: str, notes: Mapping[str, list[str]]) -> list[str]:
    return [f"{lead} {_and(map(repr, names))}: {reason}" for reason, names in notes.items()]


def _titles(keys: Iterable[str]) -> str:
    return _and(CRITERIA[key].title for key in keys)


def _and(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
