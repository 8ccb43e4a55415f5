"""Whether models describe the same observations, without which no criterion compares them."""

from collections.abc import Mapping

import numpy as np

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import IntArray
from bvs_stan.errors import ComparisonError
from bvs_stan.model.observations import Observations

_COMMON_ROWS = "Give compare the formulas and the data, and it uses the rows that they all have."


def align(models: Mapping[str, Observations]) -> dict[str, IntArray]:
    """For each model, the order that puts its rows as the first model's are; or else refuse."""
    first = next(iter(models))
    return {
        name: _order(models[first], one, f"{first!r} and {name!r}") for name, one in models.items()
    }


def _order(a: Observations, b: Observations, pair: str) -> IntArray:
    if a.family.name != b.family.name:
        raise ComparisonError(
            f"{pair} have different families, {a.family.name} and {b.family.name}: a density "
            "cannot be compared with a probability."
        )
    if (a.trials == 1).all() != (b.trials == 1).all():
        raise ComparisonError(
            f"{pair} hold the response differently, as counts with trials and as single rows. "
            "Their evidence and LOO are in different units, so use one form for both."
        )
    order = _matching_rows(a, b, pair)
    if not (np.array_equal(a.y, b.y[order]) and np.array_equal(a.trials, b.trials[order])):
        names = a.design.response.name, b.design.response.name
        if names[0] != names[1]:
            cause = f"they model {names[0]!r} and {names[1]!r}"
        elif a.family != b.family:
            cause = f"one is {a.family.describe()} and the other {b.family.describe()}"
        else:
            cause = f"the values of {names[0]!r}, or its trials, differ between their rows"
        raise ComparisonError(f"{pair} have different responses: {cause}.")
    return order


def _matching_rows(a: Observations, b: Observations, pair: str) -> IntArray:
    ours, theirs = a.design.response.index, b.design.response.index
    if a.n != b.n:
        raise ComparisonError(
            f"{pair} were fitted to different rows, {a.n} and {b.n}. {_COMMON_ROWS}"
        )
    if ours.is_unique and theirs.is_unique:
        order = np.arange(a.n) if ours.equals(theirs) else theirs.get_indexer(ours)
        unmatched = ours[order < 0]
    else:
        # Repeated labels do not identify rows, so their places in the data must agree as well.
        order = np.arange(a.n)
        same = ours.equals(theirs)
        unmatched = ours[a.design.positions != b.design.positions] if same else ours
    if len(unmatched):
        raise ComparisonError(
            f"{pair} were fitted to different rows: the second lacks the "
            f"{rows_named(unmatched)}. {_COMMON_ROWS}"
        )
    return order
