"""Whether models describe the same observations, without which no criterion compares them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.comparison.response_scales import common_scale
from bvs_stan.errors import ComparisonError
from bvs_stan.model.observations import Observations

_COMMON_ROWS = "Give compare the formulas and the data, and it uses the rows that they all have."


@dataclass(frozen=True, eq=False)
class Alignment:
    """What makes the criteria of several models comparable.

    Attributes
    ----------
    order
        For each model, the order that puts its rows as the first model's are.
    copies
        How many rows each of those stands for.
    log_jacobian
        For each model, what to add to those rows' weighted log likelihood to put it on `scale`.
    scale
        The measurement that the responses transform, if they differ.
    """

    order: dict[str, IntArray]
    copies: FloatArray
    log_jacobian: dict[str, FloatArray]
    scale: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        if self.scale is None:
            return ()
        return (
            f"The responses are on different scales. The Jacobian was added to put every model on "
            f"that of {self.scale!r}, so the figures differ from those of each fit alone.",
        )


def align(models: Mapping[str, Observations]) -> Alignment:
    """How the models' rows and responses match; or else refuse."""
    first, reference = next(iter(models.items()))
    pairs = {name: f"{first!r} and {name!r}" for name in models}
    order = {name: _order(reference, one, pairs[name]) for name, one in models.items()}
    unequal = [name for name, one in models.items() if (one.y[order[name]] != reference.y).any()]
    if not unequal:
        return Alignment(order, reference.copies, dict.fromkeys(models, np.zeros(reference.n)))
    if reference.family.discrete or not (found := common_scale(models, order)):
        odd = min(
            unequal,
            key=lambda name: bool(common_scale({first: reference, name: models[name]}, order)),
        )
        cause = _difference(reference, models[odd])
        raise ComparisonError(f"{pairs[odd]} have different responses: {cause}.")
    scale, slopes = found
    return Alignment(
        order, reference.copies, {name: reference.weights * slopes[name] for name in models}, scale
    )


def _order(a: Observations, b: Observations, pair: str) -> IntArray:
    if a.family.discrete != b.family.discrete:
        raise ComparisonError(
            f"{pair} have different families, {a.family.name} and {b.family.name}: a density "
            "cannot be compared with a probability."
        )
    binomial = a.family.has_events and b.family.has_events
    if binomial and (a.trials == 1).all() != (b.trials == 1).all():
        raise ComparisonError(
            f"{pair} hold the response differently, as counts with trials and as single rows. "
            "Their evidence and LOO are in different units, so use one form for both."
        )
    order = _matching_rows(a, b, pair)
    if binomial and not np.array_equal(a.trials, b.trials[order]):
        raise ComparisonError(f"{pair} have different responses: their trials differ.")
    if not np.array_equal(a.weights, b.weights[order]):
        raise ComparisonError(f"{pair} weight their rows differently. Give both the same weights=.")
    return order


def _difference(a: Observations, b: Observations) -> str:
    names = a.design.response.name, b.design.response.name
    if names[0] != names[1]:
        rule = (
            ". Only a rescaling, log, log1p or sqrt of one measurement can be compared with it, "
            "where that has a finite slope in every row; write it in the formula"
        )
        return f"they model {names[0]!r} and {names[1]!r}" + rule * (not a.family.discrete)
    if a.family.has_events and a.family.classes != b.family.classes:
        return f"one is {a.family.describe()} and the other {b.family.describe()}"
    return f"the values of {names[0]!r} differ between their rows"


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
