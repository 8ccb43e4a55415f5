"""One self-contained HTML page about a fit, a selection, a projection or a comparison."""

import base64
import io
import platform
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata, resources

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from bvs_stan import __version__
from bvs_stan.comparison.candidates import Candidate, Contender, observations_of
from bvs_stan.comparison.table import Compared
from bvs_stan.display import comparison_text, fit_text, projection_text, report_findings, tables
from bvs_stan.display.estimate_text import estimate_page
from bvs_stan.display.page import facts_html, table_html
from bvs_stan.display.plots import plot_comparison, plot_fit
from bvs_stan.display.plots.comparison import HEADINGS
from bvs_stan.display.plots.projection import plot_projection
from bvs_stan.display.program_text import program_page, program_summary
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted
from bvs_stan.projection.submodel import projected
from bvs_stan.projection.validated import Validated
from bvs_stan.user_programs import ProgramDraws

MOST_ROWS = 250
MOST_MODELS_PLOTTED = 6
LIBRARIES = ("numpy", "scipy", "pandas", "arviz-stats", "matplotlib", "stanli", "cmdstanpy")

_SAVING = {
    # Text is left to the browser, whose fonts cover more scripts than matplotlib's.
    "svg.fonttype": "none",
    "svg.hashsalt": "bvs_stan",
    "svg.image_inline": True,
    "savefig.dpi": 160,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


@dataclass(frozen=True)
class Picture:
    """A plot as a data address, and its width in inches."""

    title: str
    source: str
    width: float


@dataclass(frozen=True)
class Section:
    """A heading and what follows it, in this order. A text among `pictures` explains a gap."""

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pictures: list[Picture | str] = field(default_factory=list)


def render(result: Fitted | Compared | Validated) -> str:
    """The page. It has no script, and refers to no other file."""
    if isinstance(result, Compared):
        title, subject = "Model comparison", f"{len(result.models)} models"
        sections = _comparison_sections(result)
    elif isinstance(result, Validated):
        title, subject = "Projection", result.reference.model.design.formula
        sections = _projection_sections(result)
    else:
        title = "Variable selection" if result.model.selects else "Bayesian regression"
        subject, sections = result.model.design.formula, _fit_sections(result)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        subject=subject,
        sections=[*sections, Section("Versions", _versions())],
        facts_html=facts_html,
        table_html=partial(table_html, most_rows=MOST_ROWS),
    )


def _fit_sections(fit: Fitted) -> list[Section]:
    model = fit.model
    sampling = fit_text.sampler_facts(fit) | report_findings.diagnostics(fit)
    scores, doubts, confusion = report_findings.criteria(fit)
    checks = ["ppc", "residuals", *["pareto_k"] * report_findings.loo_in_doubt(fit)]
    checks += (
        ["calibration", "roc"] if model.family.has_events else ["rootogram"] * model.family.discrete
    )
    return [
        Section("Verdict", remarks=[*report_findings.verdict(fit), *fit_text.trust_remarks(fit)]),
        Section("Data", _data_facts(fit)),
        *([_selection(fit)] if model.selects else []),
        Section(
            "Estimates",
            tables=report_findings.estimates(fit, MOST_ROWS),
            pictures=_pictures(fit, ["intervals"]),
        ),
        _priors(fit),
        Section("Sampling", sampling, pictures=_pictures(fit, ["trace"])),
        Section("Criteria", scores, doubts, confusion),
        Section("Checks", remarks=[fit_text.ppd_remark(fit)], pictures=_pictures(fit, checks)),
    ]


def _priors(fit: Fitted) -> Section:
    facts = fit_text.prior_facts(fit.model)
    if fit.model.projected:
        return Section("Priors", facts)
    each = {"Each parameter's prior, in the data's units": tables.prior_summary(fit.model)}
    return Section("Priors", facts, tables=each, pictures=_pictures(fit, ["prior_posterior"]))


def _projection_sections(found: Validated) -> list[Section]:
    reference, path = found.reference, projection_text.path_text(found)
    sections = [
        Section("Verdict", remarks=projection_text.projection_remarks(found)),
        Section("Data", _data_facts(reference)),
        Section(
            "Search",
            projection_text.search_facts(found),
            tables={"Each size against the full fit, on rows that were left out": path},
            pictures=[_picture("path", partial(plot_projection, found))],
        ),
        _candidate("the full fit", reference, plotted=False),
    ]
    if found.size:
        sections.insert(-1, _candidate("the suggested submodel", projected(found, None), True))
    return sections


def _selection(fit: Fitted) -> Section:
    pictures = _pictures(fit, ["inclusion", "top_models", "sensitivity"])
    return Section("Selection", tables=report_findings.selected(fit), pictures=pictures)


def _comparison_sections(compared: Compared) -> list[Section]:
    parts = {
        HEADINGS[key]: table for key, table in comparison_text.criterion_tables(compared).items()
    }
    picture = _picture("comparison", partial(plot_comparison, compared))
    return [
        Section("Verdict", remarks=comparison_text.comparison_remarks(compared)),
        Section("Data", comparison_text.comparison_facts(compared)),
        Section("Criteria", tables=parts, pictures=[picture]),
        *(
            _candidate(name, compared.models[name], rank < MOST_MODELS_PLOTTED)
            for rank, name in enumerate(compared.table.index)
        ),
    ]


def _candidate(name: str, model: Contender, plotted: bool) -> Section:
    title = f"Model: {name}"
    if isinstance(model, ProgramDraws):
        page = program_page(model, program_summary(model))
        parts = {"Posterior summary": page.tables[0]}
        return Section(title, dict(page.facts), page.remarks, parts)
    data = _data_facts(model)
    if not isinstance(model, Fitted):
        page = estimate_page(model)
        return Section(title, {**data, **page.facts}, page.remarks, {"Estimates": page.tables[0]})
    facts = data | fit_text.fit_facts(model) | report_findings.diagnostics(model)
    parts = report_findings.selected(model) if model.model.selects else {}
    parts |= report_findings.estimates(model, MOST_ROWS)
    pictures = _pictures(model, ["intervals"] * plotted)
    return Section(title, facts, fit_text.fit_remarks(model), parts, pictures)


def _data_facts(model: Candidate) -> dict[str, str]:
    observations = observations_of(model)
    return fit_text.data_facts(observations) | report_findings.missing_facts(observations)


def _pictures(fit: Fitted, kinds: Iterable[str]) -> list[Picture | str]:
    def draw(kind: str) -> Figure:
        report_findings.check_quick(fit, kind)
        return plot_fit(fit, kind)

    return [_picture(kind, partial(draw, kind)) for kind in kinds]


def _picture(kind: str, draw: Callable[[], Figure]) -> Picture | str:
    try:
        figure = draw()
    except UnavailableError as reason:
        return f"No {kind!r} plot. {reason}"
    source = f"data:image/svg+xml;base64,{base64.b64encode(_svg(figure)).decode()}"
    return Picture(figure.get_suptitle(), source, figure.get_figwidth())


def _svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        # A figure that still has a layout engine is drawn twice to be saved once.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def _versions() -> dict[str, str]:
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    return {"bvs_stan": __version__, "Python": platform.python_version(), "libraries": libraries}
