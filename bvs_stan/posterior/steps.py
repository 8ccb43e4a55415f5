"""The rise in a number for which an effect or a ratio is given."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np

from bvs_stan.arguments import number
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import OptionError
from bvs_stan.formula.names import by_known_name
from bvs_stan.model.observations import Observations

Per: TypeAlias = float | str | Mapping[str, float | str] | None


def steps_by_name(per: Per, numbers: Collection[str]) -> dict[str, float | str]:
    """The rise that `per` gives each of these numbers, if any: a positive number, or "sd"."""
    if per is None:
        return {}
    if not isinstance(per, Mapping):
        return dict.fromkeys(numbers, _checked(per))
    named = by_known_name("per", per, numbers, otherwise="not a number with many values")
    return {name: _checked(step) for name, step in named.items()}


def column_steps(observations: Observations, per: Per) -> tuple[FloatArray, list[str]]:
    """The rise in each column of the matrix, and that in words, when its numbers rise by `per`."""
    design, rises = observations.design, {}
    single = (v for v in design.coding.variables if v.levels is None and v.size == 1)
    numbers = {v.label: v.values(design.data).ravel().astype(float) for v in single}
    numbers = {label: values for label, values in numbers.items() if len(np.unique(values)) > 2}
    for label, step in steps_by_name(per, numbers).items():
        size = step_size(step, numbers[label], observations.frequency)
        rises[label] = size, step_text(step, size)
    labels = ([design.coding.variables[i].label for i in owner] for owner in design.coding.owners)
    own = [[rises[label] for label in owner if label in rises] for owner in labels]
    sizes = np.array([np.prod([size for size, _ in one]) for one in own])
    return sizes, [" by ".join(text for _, text in one) for one in own]


def step_size(step: float | str, values: FloatArray, frequency: FloatArray) -> float:
    """The rise in the values' own units. An SD counts each value `frequency` times."""
    if not isinstance(step, str):
        return step
    known = ~np.isnan(values)
    values, frequency = values[known], frequency[known]
    variance = np.average((values - np.average(values, weights=frequency)) ** 2, weights=frequency)
    # Weights that are not counts say nothing of how many values there are.
    count = len(values) if (frequency % 1).any() else frequency.sum()
    return float(np.sqrt(variance * count / max(count - 1, 1)))


def step_text(step: float | str, size: float) -> str:
    """The rise in words."""
    return f"+{float(f'{size:.3g}'):g} (1 SD)" if isinstance(step, str) else f"+{size:g}"


def _checked(step: object) -> float | str:
    if not isinstance(step, str):
        return number("per", step, above=0)
    if step.lower() != "sd":
        raise OptionError(f"per must be 'sd', a number, or a dict of those by name, not {step!r}.")
    return "sd"
