"""One self-contained HTML page about a fit, a selection, a projection or a comparison."""

import platform
from collections.abc import Mapping
from functools import partial
from importlib import metadata, resources

import jinja2
import pandas as pd

from bvs_stan import __version__
from bvs_stan.arguments import listing
from bvs_stan.checks.performance import performance
from bvs_stan.comparison.candidates import Contender
from bvs_stan.comparison.table import CRITERIA, Compared
from bvs_stan.display import comparison_text, fit_text, projection_text, report_findings
from bvs_stan.display.estimate_text import estimate_page
from bvs_stan.display.page import facts_html, table_html
from bvs_stan.display.plots import plot_comparison, plot_projection
from bvs_stan.display.program_text import program_page
from bvs_stan.display.report_fit import data_facts, fit_sections
from bvs_stan.display.report_parts import Section, picture, pictures
from bvs_stan.display.tables import SUMMARY_PROBS, posterior_summary
from bvs_stan.errors import printable
from bvs_stan.formula import NewRows
from bvs_stan.posterior import Fitted
from bvs_stan.projection.submodel import projected
from bvs_stan.projection.validated import Validated
from bvs_stan.user_programs import ProgramDraws

MOST_ROWS = 250
MOST_MODELS_PLOTTED = 6
LIBRARIES = ("numpy", "scipy", "pandas", "arviz-stats", "matplotlib", "stanli", "cmdstanpy")


def render(
    result: Fitted | Compared | Validated, new: NewRows | None = None, unseen: str = "error"
) -> str:
    """The page. It has no script, and refers to no other file."""
    rivals: Mapping[str, Contender] = {}
    if isinstance(result, Compared):
        title, subject = "Model comparison", f"{len(result.models)} models"
        sections, rivals = _comparison_sections(result), result.models
    elif isinstance(result, Validated):
        title, subject = "Projection", result.reference.model.design.formula
        # Without an intercept, no terms make no model.
        exists = result.size or (result.size == 0 and result.reference.model.design.intercept)
        submodel = projected(result, None) if exists else None
        sections = _projection_sections(result, submodel if result.size else None)
        rivals = {"the full fit": result.reference} | (
            {"the submodel": submodel} if submodel else {}
        )
    else:
        title = "Variable selection" if result.model.selects else "Bayesian regression"
        subject, sections = result.model.design.formula, fit_sections(result, new, unseen)
    if new is not None and rivals:
        sections.insert(1, _on_new_rows(rivals, new, unseen))
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        subject=subject,
        sections=[*sections, Section("Versions", _versions())],
        facts_html=facts_html,
        table_html=partial(table_html, most_rows=MOST_ROWS),
    )


def _projection_sections(found: Validated, submodel: Fitted | None) -> list[Section]:
    reference, (path,) = found.reference, projection_text.projection_page(found).tables
    sections = [
        Section("Verdict", remarks=projection_text.projection_remarks(found)),
        Section("Data", data_facts(reference)),
        Section(
            "Search",
            projection_text.search_facts(found),
            tables={"Each size against the full fit, on rows that were left out": path},
            pictures=[picture("path", partial(plot_projection, found))],
        ),
        _candidate("the full fit", reference, plotted=False),
    ]
    if submodel:
        sections.insert(-1, _candidate("the suggested submodel", submodel, plotted=True))
    return sections


def _comparison_sections(compared: Compared) -> list[Section]:
    tables = comparison_text.criterion_tables(compared)
    parts = {CRITERIA[key].heading: table for key, table in tables.items()}
    drawn = picture("comparison", partial(plot_comparison, compared))
    return [
        Section("Verdict", remarks=comparison_text.comparison_remarks(compared)),
        Section("Data", comparison_text.comparison_facts(compared)),
        Section("Criteria", tables=parts, pictures=[drawn]),
        *(
            _candidate(name, compared.models[name], rank < MOST_MODELS_PLOTTED)
            for rank, name in enumerate(compared.table.index)
        ),
    ]


def _candidate(name: str, model: Contender, plotted: bool) -> Section:
    title = f"Model: {name}"
    if isinstance(model, ProgramDraws):
        page = program_page(model, posterior_summary(model.reported, SUMMARY_PROBS))
        return Section(title, page.facts, page.remarks, {"Posterior summary": page.tables[0]})
    data = data_facts(model)
    if not isinstance(model, Fitted):
        page = estimate_page(model)
        return Section(title, {**data, **page.facts}, page.remarks, {"Estimates": page.tables[0]})
    facts = data | fit_text.fit_facts(model) | report_findings.diagnostics(model)
    parts, folded = report_findings.selected(model) if model.model.selects else ({}, {})
    shown, whole, note = report_findings.estimates(model)
    remarks = fit_text.fit_remarks(model) + [note] * bool(note)
    drawn = pictures(model, ["intervals"] * plotted)
    return Section(title, facts, remarks, parts | shown, drawn, folded | whole)


def _on_new_rows(models: Mapping[str, Contender], new: NewRows, unseen: str) -> Section:
    rows, others = {}, []
    for name, model in models.items():
        if isinstance(model, Fitted):
            scored = performance(model, new, unseen=unseen)
            rows[name] = {"rows": str(len(scored.predictions))} | scored.scores()
        else:
            others.append(name)
    note = [f"Only Bayesian regressions are scored, and so not {listing(others)}."] * bool(others)
    scores = {"Scores on the new rows": pd.DataFrame.from_dict(rows, "index").fillna("-")}
    return Section("Performance", remarks=note, tables=scores if rows else {})


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


def _versions() -> dict[str, str]:
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    return {"bvs_stan": __version__, "Python": platform.python_version(), "libraries": libraries}
