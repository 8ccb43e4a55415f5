"""The rows that a user asks for: those that pass `subset` and have some weight."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError, DataWarning, OptionError, warn
from bvs_stan.formula.columns import numbers_or_nan
from bvs_stan.formula.expressions import Node
from bvs_stan.formula.missing import blanks_as_missing
from bvs_stan.formula.parsing import parse_option
from bvs_stan.formula.transforms import evaluate


def wanted_rows(frame: pd.DataFrame, subset: str | None, weights: str | None) -> BoolArray:
    """Which rows to go on with. A weight outside the subset is not looked at."""
    wanted = np.ones(len(frame), dtype=bool) if subset is None else _passing(frame, subset)
    if weights is not None:
        wanted[wanted] = checked_weights(blanks_as_missing(frame, [weights])[weights][wanted]) > 0
        if not wanted.any():
            raise DataError(f"Every weight in {weights!r} is zero, so no row is left.")
    return wanted


def checked_weights(column: pd.Series) -> FloatArray:
    """The column's numbers, if none is missing or negative."""
    values = numbers_or_nan(column)
    for problem, bad in (("missing", np.isnan(values)), ("negative", values < 0)):
        if bad.any():
            raise DataError(
                f"The weight {column.name!r} is {problem} in {rows_named(column.index[bad])}. "
                "A weight is a number from zero up, and zero leaves a row out."
            )
    return values


def _passing(frame: pd.DataFrame, subset: str) -> BoolArray:
    test = parse_option("subset", subset, frame.columns, 'a test, as in "age > 30"')
    columns = dict(blanks_as_missing(frame[list(test.columns)], test.columns).items())
    # Within I(), a bare column may have gaps as well.
    passed = evaluate(replace(test, root=Node("I", (test.root,))), columns, None, strict=False)[0]
    unknown = np.isnan(passed)
    if not np.isin(passed[~unknown], (0, 1)).all():
        raise OptionError(f'subset={subset!r} is not true or false. Write a test, as in "x > 0".')
    if not (passed == 1).any():
        raise DataError(f"No row of the data passes subset={subset!r}.")
    if unknown.any():
        warn(
            f"Left out {unknown.sum()} of {len(frame)} rows, for which subset={subset!r} cannot be "
            f"told because a value is missing or undefined ({rows_named(frame.index[unknown])}).",
            DataWarning,
        )
    return passed == 1
