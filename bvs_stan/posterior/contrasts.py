"""Which changes to a predictor are compared, to give its effects."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula import Design
from bvs_stan.formula.columns import numbers_or_nan
from bvs_stan.formula.counterfactuals import NOTHING, Counterfactuals, Part
from bvs_stan.formula.predictors import Predictor
from bvs_stan.formula.variables import MISSING_LEVEL
from bvs_stan.posterior.averages import Population, Scenarios
from bvs_stan.posterior.steps import step_size, step_text

SLOPE = "slope"


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A slope, or each of some scenarios against the first; None if they cannot be worked out.

    `changes` maps each effect's label to what is compared, in words.
    """

    predictor: Predictor
    changes: dict[str, str]
    scenarios: Scenarios | None
    notes: tuple[str, ...] = ()


def contrasts_of(
    design: Design,
    predictor: Predictor,
    population: Population,
    step: float | str | None,
    frequency: FloatArray,
) -> list[Contrasts]:
    """Those of a predictor. A number without a `step` gets its slope, if it has one."""
    changed = Counterfactuals(design.coding, [predictor], population.frame)
    if predictor.classes and step is None:
        return [_between_classes(design, predictor, changed, frequency)]
    name, present = predictor.name, population.frame[predictor.name].notna().to_numpy()
    if not present.any():
        return [Contrasts(predictor, {name: ""}, None, (f"{name} is missing in every row.",))]
    own = _slope(predictor, changed) if step is None else None
    found = [own or _rise(predictor, changed, step, frequency)]
    if (row := predictor.missing_row) is not None:
        removed = changed.observed()
        lacking = Scenarios([removed, changed.at({name: predictor.values.iloc[[row]]})], removed)
        found.append(Contrasts(predictor, {predictor.label(MISSING_LEVEL): "vs known"}, lacking))
    if present.all():
        return found
    shares = population.weights * present / (population.weights @ present)
    note = f"The effects of {name} are averaged over the rows that have it."
    return [
        replace(one, scenarios=replace(one.scenarios, shares=shares), notes=(*one.notes, note))
        if one.scenarios
        else one
        for one in found
    ]


def class_values(predictor: Predictor) -> dict[str, pd.Series]:
    """Each class's value as the data holds it, in a series of one; last, the missing value."""
    rows = dict(predictor.classes)
    if predictor.missing_row is not None:
        rows.setdefault(MISSING_LEVEL, predictor.missing_row)
    return {level: predictor.values.iloc[[row]] for level, row in rows.items()}


def _between_classes(
    design: Design, predictor: Predictor, changed: Counterfactuals, frequency: FloatArray
) -> Contrasts:
    values = class_values(predictor)
    reference, *others = values
    changes = {}
    for level in others:
        label = predictor.label(level)
        changes[label] = f"{level} " * (label == predictor.name) + f"vs {reference}"
    try:
        added = [changed.at({predictor.name: value}) for value in values.values()]
    except DataError as error:
        return Contrasts(predictor, changes, None, (_undefined(predictor, error),))
    notes = *_lone_reference(predictor, frequency), *_extrapolation(design, predictor, added)
    return Contrasts(predictor, changes, Scenarios(added, changed.observed()), notes)


def _extrapolation(design: Design, predictor: Predictor, added: list[Part]) -> tuple[str, ...]:
    """A note if a level is given to rows that are unlike any that it had, in an interaction."""
    far = (part.columns[design.support.beyond(part.x, part.columns).any(axis=0)] for part in added)
    if not (labels := [design.coding.labels[j] for own in far for j in own]):
        return ()
    return (
        f"The effects of {predictor.name} take {listing(labels, 3)} far outside the fitted range, "
        "so they rest on the model's form. To average over rows that every level has, pass new.",
    )


def _lone_reference(predictor: Predictor, frequency: FloatArray) -> tuple[str, ...]:
    """A note if every level is compared with one that a single observation had."""
    level, row = next(iter(predictor.classes.items()))
    alike = predictor.values.isin(predictor.values.iloc[[row]]).to_numpy()
    if predictor.is_number or alike.sum() > 1 or frequency[row] > 1:
        return ()
    return (
        f"The effects of {predictor.name} are against {level!r}, which only one fitted row had. "
        "Choose a commoner reference, with ref= in C().",
    )


def _slope(predictor: Predictor, changed: Counterfactuals) -> Contrasts | None:
    """None if the slope is undefined in some row, as that of sqrt(x) is at 0, or only jumps."""
    try:
        part = changed.slope()
    except DataError:
        return None
    name, jumps = predictor.name, predictor.jumps
    if jumps and not (part.x.any() or part.offset.any() or any(g.x.any() for g in part.groups)):
        return None
    note = (
        f"The slope of {name} leaves out the jumps in {listing(jumps)}. To include them, ask for "
        f"a rise, as in per={{{name!r}: 1}}."
    )
    return Contrasts(predictor, {name: SLOPE}, Scenarios([part], slope=True), (note,) * bool(jumps))


def _rise(
    predictor: Predictor, changed: Counterfactuals, step: float | str | None, frequency: FloatArray
) -> Contrasts:
    name, span = predictor.name, np.ptp(predictor.known)
    size = step_size(step or 1.0, numbers_or_nan(predictor.values), frequency)
    notes = [f"{name} has no slope in some rows, so it gets a rise of 1."] * (step is None)
    if size > span:
        notes.append(
            f"A rise of {size:g} in {name} is more than its whole range, {span:.3g}, so it rests "
            "on the model's form. Choose a smaller one, as with per='sd'."
        )
    changes = {name: step_text(step or 1.0, size)}
    try:
        scenarios = Scenarios([NOTHING, changed.rise(size)])
    except DataError as error:
        return Contrasts(predictor, changes, None, (_undefined(predictor, error),))
    return Contrasts(predictor, changes, scenarios, tuple(notes))


def _undefined(predictor: Predictor, error: DataError) -> str:
    cause = str(error).partition(". ")[0]
    return f"{predictor.name} has no such effect: once it is changed, {cause}."
