"""Average effects in words."""

import pandas as pd

from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.display.page import Page
from bvs_stan.display.rounding import percent
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.effects import Effects

_KINDS = {"difference": "differences in", "ratio": "ratios of"}


def effects_page(fit: Fitted, effects: Effects, prob: float, table: pd.DataFrame) -> Page:
    """The table, with what each row compares."""
    changes = pd.Series(effects.changes, effects.draws.columns, dtype=str)
    facts = {
        "effects": f"{_KINDS[effects.kind]} {expected_response(fit)}, averaged over {effects.rows}"
        + " and over models" * fit.model.selects,
        "intervals": f"central {percent(prob)}" + ", of the prior alone" * fit.model.prior_only,
    }
    remarks = [f"Note: {note}" for note in effects.notes]
    remarks += [f"Warning: {caution}" for caution in cautions_of(fit)]
    return Page(facts, [table.assign(change=changes)], remarks)


def expected_response(fit: Fitted) -> str:
    """What the model predicts, as "the probability that bad is 1" or "the expected price"."""
    design, family = fit.model.design, fit.model.family
    if not family.has_events:
        return f"the expected {design.response.name}"
    if design.trials is not None:
        return f"the probability of {design.response.name}"
    return f"the probability that {design.response.name} is {family.classes[1]}"
