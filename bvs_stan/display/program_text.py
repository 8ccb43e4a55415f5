"""The fit of a user's own program, in words."""

import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.display.fit_text import converged_remark, run_facts
from bvs_stan.display.page import Page
from bvs_stan.user_programs import ProgramDraws


def program_page(fit: ProgramDraws, summary: pd.DataFrame) -> Page:
    """What it prints."""
    program = fit.program
    facts = {"program": program.name, "observed": observed_text(fit)}
    remarks = [] if fit.posterior.problems else [converged_remark(fit.posterior)]
    if len(summary) > len(fit.posterior.labels):
        remarks.append(f"Convergence is judged by the parameters: {listing(program.parameters)}.")
    remarks += [f"Warning: {caution}" for caution in cautions_of(fit)]
    return Page(facts | run_facts(fit.posterior, fit.settings), [summary], remarks)


def observed_text(fit: ProgramDraws) -> str:
    return f"{len(fit.program.y)} values of {listing(fit.program.observed)}"
