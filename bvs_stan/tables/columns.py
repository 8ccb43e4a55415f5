"""One column of a file, as it is written and as typed values."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.tables.arrow import Cells
from bvs_stan.tables.numbers import MISSING, Numbers

_TRUE, _FALSE = ("TRUE", "True", "true"), ("FALSE", "False", "false")
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"


@dataclass(frozen=True)
class Column:
    """A column's cells and, if most of them are numbers, those."""

    cells: Cells
    numbers: Numbers | None

    def written(self) -> pd.Series:
        """The cells as text, so that 007 stays 007."""
        return self.cells.where(~self.cells.is_in(MISSING)).to_series()

    def values(self) -> np.ndarray | pd.Series:
        """The cells as numbers, booleans or dates if all of them are such, or else as text."""
        return _from_words(self.cells) if self.numbers is None else _from_numbers(self.numbers)


def _from_numbers(numbers: Numbers) -> np.ndarray | pd.Series:
    values, text = numbers.values, numbers.text
    if numbers.words.any():
        # Left as text, spelled so that a formula that uses it can tell numbers from strays.
        return text.to_series()
    if (values != np.floor(values)).any() or any(map(text.contains, ".eE")):
        return values
    if np.abs(values).max() < 2**53:
        return values.astype(np.int64)
    exact = text.to_numbers("int64")
    return values if exact is None else exact


def _from_words(cells: Cells) -> np.ndarray | pd.Series:
    present = ~cells.is_in(MISSING)
    if not present.any():
        return np.full(len(cells), np.nan)
    first, text = cells[int(present.argmax())], cells.where(present).to_series()
    if first in _TRUE + _FALSE and (cells.is_in(_TRUE + _FALSE) == present).all():
        truth = cells.is_in(_TRUE)
        return truth if present.all() else pd.Series(pd.arrays.BooleanArray(truth, ~present))
    if re.fullmatch(_ISO_DATE, first) and (cells.matches(_ISO_DATE) == present).all():
        with suppress(ValueError):
            return pd.to_datetime(text, format="ISO8601")
    return text
