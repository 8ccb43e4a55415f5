"""Numbers as text, to the digits that they warrant."""

import numpy as np
import pandas as pd

# The level of the intervals in prints, plots and reports.
PROB = 0.95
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
    """The table as text, to these decimals or else to what each row's `sd` or `se` warrants."""
    spreads = table.get("sd", table.get("se", np.full(len(table), np.nan)))

    def cell(column: str, value: object, spread: float) -> str:
        if not isinstance(value, float):
            return str(value)
        if np.isnan(value):
            return "-"
        if column in _FORMATS:
            return f"{value:z{_FORMATS[column]}}"
        if decimals is not None:
            return f"{value:z.{decimals}f}"
        return f"{value:.2g}" if column == "mcse" else number_text(value, spread)

    cells = {
        column: [cell(column, *pair) for pair in zip(values, spreads, strict=True)]
        for column, values in table.items()
    }
    return pd.DataFrame(cells, table.index)


def number_text(value: float, spread: float = np.nan) -> str:
    """The value, down to the second digit of its spread, or else to four digits."""
    if np.isnan(value):
        return "-"
    if not (spread > 0 and np.isfinite(spread)):
        return f"{value:.4g}"
    places = max(0, 1 - int(np.floor(np.log10(spread))))
    return f"{value:z.{places}f}" if places <= 7 and spread < 1e9 else f"{value:.3g}"


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"
