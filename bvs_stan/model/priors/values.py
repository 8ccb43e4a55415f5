"""The numbers that users give a prior: checked, and spread over the columns."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bvs_stan.arguments import number
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.formula import Design
from bvs_stan.formula.names import by_known_name

Values = float | Sequence[float] | Mapping[str, float]


def positive(name: str, value: object) -> float:
    """`value` as a finite float above zero."""
    return number(name, value, above=0, error=PriorError)


def checked_values(name: str, values: object, above: float = -math.inf) -> Values:
    """A number, a tuple or a dict of finite floats, copied from what the user gave."""
    if hasattr(values, "items") and all(isinstance(key, str) for key, _ in values.items()):
        return {key: number(name, value, above, error=PriorError) for key, value in values.items()}
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, list | tuple):
        return tuple(number(name, value, above, error=PriorError) for value in values)
    return number(name, values, above, error=PriorError)


def by_column(name: str, values: Values, design: Design, default: float | FloatArray) -> FloatArray:
    """One value for each column of the design."""
    size = len(design.columns)
    if not isinstance(values, Mapping):
        if isinstance(values, Sequence) and len(values) != size:
            raise PriorError(
                f"The prior's {name} has {len(values)} values, but the model has {size} slopes: "
                f"{list(design.columns)}."
            )
        return np.full(size, values, float)
    spread = np.full(size, default)
    assign_by_name(f"The prior's {name}", values, term_places(design, design.columns), spread)
    return spread


def term_places(design: Design, names: Sequence[str]) -> dict[str, list[int]]:
    """The places among `names` that a user's name stands for. A term's stands for its columns."""
    places = {name: [place] for place, name in enumerate(names)}
    for term in design.terms:
        places.setdefault(term.name, list(term.columns))
    return places


def assign_by_name(
    option: str, values: Mapping[str, float], places: dict[str, list[int]], array: FloatArray
) -> None:
    """Put each value in the places that its key names. A column's own entry beats its term's."""
    given = by_known_name(option, values, places, PriorError)
    for name in sorted(given, key=lambda name: -len(places[name])):
        array[places[name]] = given[name]
