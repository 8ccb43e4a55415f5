"""What a report says of the variables."""

import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.display.effects_text import expected_response
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.display.salience import MOST_ROWS, Salience, folded_note, leading_predictors
from bvs_stan.formula.predictors import predictors_of
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.effects import average_effects

MOST_VARIABLES, MOST_NAMED = 25, 12
# About a second of expected responses.
MOST_VALUES = 500_000_000

_WAYS = ("rises with", "falls with", "varies, in no one direction, with", "differs by")


def leading_effects(fit: Fitted) -> tuple[pd.DataFrame, list[str]]:
    """The effects of the strongest variables, each row with its `variable`; and notes."""
    shown, total = leading_predictors(fit, MOST_VARIABLES)
    names = [one.name for one in shown] or None
    effects = average_effects(fit, names, most_values=MOST_VALUES)
    table = effects.table(PROB).assign(change=effects.changes, variable=effects.variables)
    cut: list[str] = []
    if len(table) > MOST_ROWS:
        counts, own = table["variable"].value_counts(), table["variable"]
        sets, rows = [one.columns for one in shown], [counts[one.name] for one in shown]
        kept = {shown[k].name: n for k, n in Salience.of(fit).allot(sets, rows, MOST_ROWS).items()}
        strength = (table["mean"] / table["sd"]).abs().fillna(0).groupby(own)
        table = table[strength.rank(method="first", ascending=False) <= own.map(kept)]
        cut = [name for name, count in kept.items() if count < counts[name]]
    absent = total - table["variable"].nunique()
    folded = folded_note(absent, f"variable{'s' * (absent > 1)}", cut)
    return table, [f"{folded} fit.effects() gives them all."] * bool(folded) + effects.notes


def variables_verdict(fit: Fitted, effects: pd.DataFrame) -> list[str]:
    """Which variables clearly matter, each judged by all its coefficients, and in which way."""
    salience, every = Salience.of(fit), predictors_of(fit.model.design)
    clear = {name for name, one in every.items() if salience.matters(one.columns)}
    ways: dict[str, list[str]] = {way: [] for way in _WAYS}
    firsts = effects[effects["variable"].isin(clear)].drop_duplicates("variable")
    for label, own in firsts.head(MOST_NAMED).iterrows():
        signs = [own["lower"] >= 0, own["upper"] <= 0, True]
        ways[_WAYS[-1 if label != own["variable"] else signs.index(True)]].append(own["variable"])
    said = "; ".join(f"{way} {listing(names, MOST_NAMED)}" for way, names in ways.items() if names)
    others = len(clear) - len(firsts.head(MOST_NAMED))
    rest = f" The strongest {len(clear) - others} of {len(clear)} are named." * bool(others)
    sentences = [f"On average, {expected_response(fit)} {said}.{rest}"] * bool(said)
    if fit.model.selects:
        return sentences
    counted = f"{len(clear)} of {len(every):,}"
    return [*sentences, f"Variables with a clear effect, at the {percent(PROB)} level: {counted}."]
