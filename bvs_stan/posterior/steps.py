"""The rise in a number for which an effect or a ratio is given."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np

from bvs_stan.arguments import number
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import OptionError
from bvs_stan.formula.names import by_known_name

Per: TypeAlias = float | str | Mapping[str, float | str] | None


def steps_by_name(per: Per, numbers: Collection[str]) -> dict[str, float | str]:
    """The rise that `per` gives each of these numbers, if any: a positive number, or "sd"."""
    if per is None:
        return {}
    if not isinstance(per, Mapping):
        return dict.fromkeys(numbers, _checked(per))
    named = by_known_name("per", per, numbers, otherwise="not a number with many values")
    return {name: _checked(step) for name, step in named.items()}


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
    return f"+{size:.3g} (1 SD)" if isinstance(step, str) else f"+{size:g}"


def _checked(step: object) -> float | str:
    if not isinstance(step, str):
        return number("per", step, above=0)
    if step.lower() != "sd":
        raise OptionError(f"per must be 'sd', a number, or a dict of those by name, not {step!r}.")
    return "sd"
