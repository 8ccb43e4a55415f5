"""Numbers as text, to the digits that they warrant."""

import numpy as np
import pandas as pd

# The level of the intervals in prints, plots and reports.
PROB = 0.95
_LARGEST_IN_FULL, _MOST_DIGITS = 1e12, 15
# These columns mean the same in every table.
_FORMATS = {
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
    "r_hat": ".3f",
    "pip": ".3f",
    "prior": ".3g",
    "weight": ".2f",
    "post_prob": ".3f",
    "log_ml": ".2f",
    "log_ml_mcse": ".3f",
    "log_bf": ".2f",
}


def rounded(table: pd.DataFrame, decimals: int | None = None) -> pd.DataFrame:
    """The table as text, to these decimals or else to what each row's error warrants."""

    def cell(column: str, value: object, spread: float) -> str:
        if not isinstance(value, float):
            return str(value)
        if relative and 0 < value < np.inf:
            spread = min(spread, 0.5) * 10 ** np.trunc(np.log10(value))
        if np.isnan(value) or abs(value) >= _LARGEST_IN_FULL:
            return number_text(value, spread)
        if column in _FORMATS:
            return f"{value:z{_FORMATS[column]}}"
        if decimals is not None:
            return f"{value:z.{decimals}f}"
        return f"{value:.2g}" if column == "mcse" else number_text(value, spread)

    spreads, relative = _spreads(table), _holds_ratios(table)
    cells = {
        column: [cell(column, *pair) for pair in zip(values, spreads, strict=True)]
        for column, values in table.items()
    }
    return pd.DataFrame(cells, table.index)


def number_text(value: float, spread: float = np.nan) -> str:
    """The value, down to the second digit of its spread, or else to four digits."""
    if np.isnan(value):
        return "-"
    if not (0 < spread < np.inf and np.isfinite(value)):
        return f"{value:z.4g}"
    places = 1 - int(np.floor(np.log10(spread)))
    digits = places + int(np.floor(np.log10(abs(value) or spread))) + 1
    if places <= 7 and spread < 1e9 and abs(value) < _LARGEST_IN_FULL and digits <= _MOST_DIGITS:
        return f"{value:z.{max(places, 0)}f}"
    return f"{value:z#.{np.clip(digits, 2, _MOST_DIGITS)}g}" if value else "0"


def _spreads(table: pd.DataFrame) -> np.ndarray:
    """Each row's error or, failing that, what its interval implies."""
    for column in ("sd", "mad_sd", "se"):
        if column in table:
            return table[column].to_numpy()
    if not all(end in table and table[end].dtype.kind == "f" for end in ("lower", "upper")):
        return np.full(len(table), np.nan)
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    with np.errstate(all="ignore"):
        return np.log(upper / lower) / 4 if _holds_ratios(table) else (upper - lower) / 4


def _holds_ratios(table: pd.DataFrame) -> bool:
    """A ratio's error is a share of it, so that each end of a wide interval has a few digits."""
    return any(str(column).endswith("_ratio") for column in table.columns)


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"
