"""What a report says of the variables."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.display.effects_text import expected_response
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.display.salience import MOST_ROWS, Salience, folded_note, leading_predictors
from bvs_stan.errors import DataError
from bvs_stan.formula.predictors import Predictor, predictors_of
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.curves import response_curves
from bvs_stan.posterior.effects import average_effects

MOST_VARIABLES, MOST_NAMED = 25, 12
# About a second of expected responses.
MOST_VALUES = 500_000_000

_RISES, _FALLS, _DIFFERS = "rises with", "falls with", "differs by"
_VARIES = "varies, in no one direction, with"
# The odds at which a change has a direction: those of a 95% interval or, if none has, of an 80%.
_CLEAR_ODDS = (39, 9)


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
    ways: dict[str, list[str]] = {way: [] for way in (_RISES, _FALLS, _VARIES, _DIFFERS)}
    firsts = effects[effects["variable"].isin(clear)].drop_duplicates("variable")
    for label, own in firsts.head(MOST_NAMED).iterrows():
        name = own["variable"]
        ways[_way(fit, every[name]) if label == name else _DIFFERS].append(name)
    said = "; ".join(f"{way} {listing(names, MOST_NAMED)}" for way, names in ways.items() if names)
    others = len(clear) - len(firsts.head(MOST_NAMED))
    rest = f" The strongest {len(clear) - others} of {len(clear)} are named." * bool(others)
    sentences = [f"On average, {expected_response(fit)} {said}.{rest}"] * bool(said)
    if fit.model.selects:
        return sentences
    counted = f"{len(clear)} of {len(every):,}"
    return [*sentences, f"Variables with a clear effect, at the {percent(PROB)} level: {counted}."]


def _way(fit: Fitted, predictor: Predictor) -> str:
    """From its curve. An average slope can have the sign of one short, steep stretch."""
    try:
        means = response_curves(fit, [predictor], coarse=True)[0][0].means[0]
    except DataError:
        return _DIFFERS
    # The class of missing values comes last, and has no place in the order.
    earlier, later = np.triu_indices(len(predictor.classes) or len(means), 1)
    changes = means[later] - means[earlier]
    up, down = (changes > 0).sum(axis=1), (changes < 0).sum(axis=1)
    for odds in _CLEAR_ODDS:
        rises, falls = (up > odds * down).any(), (down > odds * up).any()
        if rises or falls:
            return _VARIES if rises and falls else _RISES if rises else _FALLS
    return _DIFFERS
