"""What a report says of the variables, and of how well they predict."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.checks.performance import performance
from bvs_stan.checks.scores import Classification, Regression
from bvs_stan.display.effects_text import expected_response
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.display.salience import MOST_OF_A_TERM, MOST_ROWS, Salience, leading_predictors
from bvs_stan.formula import NewRows
from bvs_stan.formula.predictors import predictors_of
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.effects import average_effects

MOST_VARIABLES = 20
# About a second of expected responses.
MOST_VALUES = 500_000_000


def leading_effects(fit: Fitted) -> tuple[pd.DataFrame, list[str]]:
    """The effects of the strongest variables, each row with its `variable`; and notes."""
    shown, total = leading_predictors(fit, MOST_VARIABLES)
    names = [one.name for one in shown] or None
    effects = average_effects(fit, names, most_values=MOST_VALUES)
    table = effects.table(PROB).assign(change=effects.changes, variable=effects.variables)
    if (rows := len(table)) > MOST_ROWS:
        strength = (table["mean"] / table["sd"]).abs().fillna(0)
        rank = strength.groupby(table["variable"]).rank(method="first", ascending=False)
        table = table[rank <= MOST_OF_A_TERM]
        whole = table.groupby("variable", sort=False).size().cumsum() <= MOST_ROWS
        table = table[table["variable"].map(whole)]
    count = table["variable"].nunique()
    folded = (
        f"These are the strongest effects, of {count} of the {total:,} variables. "
        "fit.effects() gives them all."
    )
    return table, [folded] * (count < total or len(table) < rows) + effects.notes


def variables_verdict(fit: Fitted, effects: pd.DataFrame) -> list[str]:
    """Which variables clearly matter, each judged by all its coefficients, and in which way."""
    salience, every = Salience.of(fit), list(predictors_of(fit.model.design).values())
    sets, rows = [one.columns for one in every], dict(list(effects.groupby("variable")))
    clear = []
    for one in (every[place] for place in salience.order(sets)):
        if fit.model.selects:
            matters = salience.pip[list(one.columns)].max(initial=0) > 0.5
        else:
            matters = salience.is_clear(one.columns, PROB)
        clear += [one.name] * bool(matters)
    ways: dict[str, list[str]] = {"rises with": [], "falls with": [], "differs by": []}
    for name in filter(rows.__contains__, clear):
        own = rows[name].iloc[0]
        if own.name != name:
            ways["differs by"].append(name)
        elif own["lower"] >= 0 or own["upper"] <= 0:
            ways["rises with" if own["mean"] > 0 else "falls with"].append(name)
    placed = {name for names in ways.values() for name in names}
    ways["depends on"] = [n for n in clear if n not in placed]
    said = "; ".join(
        f"{way} {listing(names, MOST_VARIABLES)}" for way, names in ways.items() if names
    )
    sentences = [f"On average, {expected_response(fit)} {said}."] * bool(clear)
    if fit.model.selects:
        return sentences
    rule = f"zero lies outside the {percent(PROB)} region of their coefficients"
    return [*sentences, f"Variables for which {rule}: {len(clear)} of {len(every):,}."]


def performance_tables(scored: Classification | Regression) -> dict[str, pd.DataFrame]:
    """What a decision would come to, by caption."""
    if not isinstance(scored, Classification):
        return {}
    named = scored.confusion.add_prefix("predicted ").add_prefix("observed ", axis=0)
    return {
        "Predicting the event from each of several probabilities": scored.thresholds_text(),
        f"Predicting it from a probability of {scored.threshold:g}": named,
    }


def scores_by_model(fits: Mapping[str, Fitted], new: NewRows, unseen: str) -> pd.DataFrame:
    """Each model's scores on the new rows."""
    scored = {name: performance(fit, new, unseen=unseen) for name, fit in fits.items()}
    rows = {
        name: {"rows": str(len(one.predictions))} | one.scores() for name, one in scored.items()
    }
    return pd.DataFrame.from_dict(rows, "index").replace(np.nan, "-")
