"""Responses that could be fitted, but not as the user meant them to be."""

import re

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula import Design
from bvs_stan.formula.missing import Dropped
from bvs_stan.model.families import Family

MOST_OF_A_CLASS_LOST = 0.1

_NOUNS = "non-events", "events"
_CLASS_CODES = ((0, 1), (1, 2), (-1, 1))
_MOST_STRAY_CODES, _FEWEST_CODED_ROWS = 4, 6
# Counts and ratings go on from two values to the next, while codes such as 9 or -99 stand apart.
_MOST_STRAYS_ADJOINING, _MOST_STRAYS_APART = 0.1, 1 / 3


def are_counts(y: FloatArray) -> bool:
    """Whether every value is a whole number from zero up."""
    return bool(y.min() >= 0 and (y == np.floor(y)).all())


def check_counts_with_exposure(design: Design, y: FloatArray) -> None:
    """Refuse to add the log of an exposure to counts that would be taken for measurements."""
    if re.search(r"\blog(2|10|1p)?\(", design.offset_name or "") and are_counts(y):
        raise DataError(
            f"The response {design.response.name!r} holds counts, and the offset "
            f"{design.offset_name} suggests a model of rates. Name the family: family='poisson' or "
            "family='negative_binomial', or family='gaussian' for measurements."
        )


def check_stray_codes(response: pd.Series, y: FloatArray) -> None:
    """Refuse to take two classes and a few other codes for measurements."""
    for codes in _CLASS_CODES:
        stray = (y != codes[0]) & (y != codes[1])
        if stray.mean() > _MOST_STRAYS_APART or (~stray).sum() < _FEWEST_CODED_ROWS:
            continue
        others = np.unique(y[stray])
        adjoining = ((others >= codes[0] - 1) & (others <= codes[1] + 1)).any()
        few = not adjoining or stray.sum() <= max(1, _MOST_STRAYS_ADJOINING * len(y))
        if few and 0 < len(others) <= _MOST_STRAY_CODES and np.isin(codes, y).all():
            raise DataError(
                f"The response {response.name!r} is {codes[0]} or {codes[1]} in all but "
                f"{stray.sum()} of its {len(y)} rows, which hold "
                f"{', '.join(f'{code:g}' for code in others)} ({rows_named(response.index[stray])})"
                ". Correct those values or mark them as missing. If they are real, name the "
                "family, as in family='poisson' or family='gaussian'."
            )


def check_lost_classes(
    family: Family, rate: FloatArray, frequency: FloatArray, dropped: Dropped
) -> None:
    """Refuse to lose, unasked, a large share of either class along with the incomplete rows."""
    if not family.has_events or dropped.response is None:
        return
    if dropped.trials is None:
        lost = [dropped.response.astype(object) == label for label in family.classes]
        nouns = [f"{noun} ({label!r})" for noun, label in zip(_NOUNS, family.classes, strict=True)]
    else:
        events, tried = (
            pd.to_numeric(v, errors="coerce") for v in (dropped.response, dropped.trials)
        )
        lost, nouns = [tried - events, events], list(_NOUNS)
    weights = 1 if dropped.weights is None else dropped.weights
    for by_row, kept, noun in zip(
        lost, (frequency @ (1 - rate), frequency @ rate), nouns, strict=True
    ):
        gone = np.nansum(weights * by_row)
        if gone > MOST_OF_A_CLASS_LOST * (gone + kept):
            raise DataError(
                f"Dropping the rows with missing values would lose {gone:g} of the {gone + kept:g} "
                f"{noun}. Choose missing='drop' to accept that, or missing='indicator' to keep the "
                "rows."
            )
