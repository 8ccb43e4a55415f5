"""The sections of a fit's report: the answer first, and how it was reached last."""

from typing import Any

import pandas as pd

from bvs_stan.checks.scores import Classification
from bvs_stan.comparison.candidates import Candidate, observations_of
from bvs_stan.display import fit_text, report_effects, report_findings, tables
from bvs_stan.display.effects_text import expected_response
from bvs_stan.display.plots import left_out
from bvs_stan.display.report_parts import Section, pictures
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.display.salience import MOST_ROWS, leading_parameters
from bvs_stan.errors import UnavailableError
from bvs_stan.formula import NewRows
from bvs_stan.posterior import Fitted


def fit_sections(fit: Fitted, new: NewRows | None, unseen: str) -> list[Section]:
    """With `new`, the fit is scored on those rows."""
    holdout: dict[str, Any] = {} if new is None else {"new": new, "unseen": unseen}
    model, scored = fit.model, _performance(fit, holdout)
    effects, notes = report_effects.leading_effects(fit)
    verdict = [*report_findings.verdict(fit, effects), *fit_text.trust_remarks(fit)]
    sampling = fit_text.sampler_facts(fit) | report_findings.diagnostics(fit)
    return [
        Section("Verdict", remarks=verdict),
        *([_effects(fit, effects, notes)] if len(effects) else []),
        scored,
        *([_selection(fit)] if model.selects else []),
        _estimates(fit),
        Section("Data", data_facts(fit)),
        Section("Checks", remarks=[fit_text.ppd_remark(fit)], pictures=_checks(fit, holdout)),
        Section("Criteria", *report_findings.criteria(fit)),
        _priors(fit),
        Section("Sampling", sampling, pictures=pictures(fit, ["trace"])),
    ]


def data_facts(model: Candidate) -> dict[str, str]:
    """The rows that were used and dropped."""
    observations, shown = observations_of(model), None
    if isinstance(model, Fitted):
        shown = leading_parameters(model)[0] - observations.design.intercept
    dropped = observations.design.dropped
    counts = ", ".join(f"{name} ({count:,})" for name, count in dropped.by_column.items())
    missing = f"{dropped.count:,}, missing {counts}" if dropped.count else "no rows"
    return fit_text.data_facts(observations, shown) | {"dropped": missing}


def _effects(fit: Fitted, effects: pd.DataFrame, notes: list[str]) -> Section:
    caption = (
        f"Average differences in {expected_response(fit)}, with central {percent(PROB)} intervals"
    )
    key = "A slope is for each unit of its variable, and a level is compared with its reference."
    table = {caption: effects.drop(columns="variable")}
    return Section("Effects", {}, [key, *notes], table, pictures(fit, ["effects"]))


def _performance(fit: Fitted, holdout: dict[str, Any]) -> Section:
    try:
        scored, note = left_out.scores(fit, **holdout)
    except UnavailableError as reason:
        return Section("Performance", {"scores": f"Not available. {reason}"})
    rows = f"{len(scored.predictions):,} ({scored.method})" + f". {note}" * bool(note)
    facts, doubts = {"rows scored": rows} | scored.scores(), report_findings.doubts(fit, scored)
    if not isinstance(scored, Classification):
        return Section("Performance", facts, doubts)
    confusion = scored.confusion.add_prefix("predicted ").add_prefix("observed ", axis=0)
    decisions = {
        "Predicting the event from each of several probabilities": scored.thresholds_text(),
        f"Predicting it from a probability of {scored.threshold:g}": confusion,
    }
    drawn = pictures(fit, ["calibration", "roc"], **holdout)
    return Section("Performance", facts, doubts, decisions, drawn)


def _selection(fit: Fitted) -> Section:
    shown, folded = report_findings.selected(fit)
    kinds = ["inclusion", *["top_models"] * (not folded), "sensitivity"]
    return Section("Selection", tables=shown, pictures=pictures(fit, kinds), folded=folded)


def _estimates(fit: Fitted) -> Section:
    shown, folded, note = report_findings.estimates(fit)
    ratios = fit.model.family.ratio and fit.model.design.columns
    drawn = pictures(fit, ["ratios"], per="sd") if ratios else []
    if all(isinstance(one, str) for one in drawn):
        drawn = pictures(fit, ["intervals"])
    else:
        # The forest prints the ratios beside it.
        summary, *others = shown.items()
        shown, folded = dict([summary]), folded or dict(others)
    drawn += pictures(fit, ["group_effects"] * bool(fit.model.observations.groups))
    return Section("Estimates", {}, [note] * bool(note), shown, drawn, folded)


def _checks(fit: Fitted, holdout: dict[str, Any]) -> list[Any]:
    family = fit.model.family
    others = ["rootogram"] * (family.discrete and not family.has_events)
    others += ["pareto_k"] * report_findings.loo_in_doubt(fit)
    return pictures(fit, ["ppc"]) + pictures(fit, ["residuals"], **holdout) + pictures(fit, others)


def _priors(fit: Fitted) -> Section:
    facts = fit_text.prior_facts(fit.model)
    if fit.model.projected:
        return Section("Priors", facts)
    table = tables.prior_summary(fit.model)
    each = {"Each parameter's prior, in the data's units": table}
    drawn = pictures(fit, ["prior_posterior"])
    if len(table) > MOST_ROWS // 2:
        return Section("Priors", facts, pictures=drawn, folded=each)
    return Section("Priors", facts, tables=each, pictures=drawn)
