"""Models of one measurement on different scales, such as y and log(y).

Their densities are per unit of different things. Adding the log of the transformation's slope, its
Jacobian, puts each on the measurement's own scale, where they can be compared.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import ComparisonError
from bvs_stan.model.observations import Observations

_Function = Callable[[FloatArray], FloatArray]
# Each transformation, with the log of its slope. Any of them may also be shifted and rescaled.
_TRANSFORMATIONS: list[tuple[_Function, _Function]] = [
    (lambda y: y, np.zeros_like),
    (np.log, lambda y: -np.log(y)),
    (np.log1p, lambda y: -np.log1p(y)),
    (np.sqrt, lambda y: -np.log(4 * y) / 2),
]
# With fewer distinct values, one transformation could pass for another.
_FEWEST_VALUES = 4
_ROUNDING = 1e-9
# Over half a recorded step, a slope may halve. What it loses beyond that, summed over the rows as a
# log, may be this much.
_MOST_BEND, _MOST_EXCESS = np.log(2), 2.0


def common_scale(
    models: Mapping[str, Observations], order: Mapping[str, IntArray]
) -> tuple[str, dict[str, FloatArray]] | None:
    """The name of the measurement that every response transforms, and each model's log Jacobian.

    The transformations are recognised by their values, so a column of logs made beforehand counts.
    """
    for label, measurement in _measurements(models, order):
        slopes = {
            name: _log_slope(measurement, one.y[order[name]], _shifts(one))
            for name, one in models.items()
        }
        found = {name: slope for name, slope in slopes.items() if slope is not None}
        if len(found) == len(models):
            for name, (own, halfway) in found.items():
                weights = models[name].weights[order[name]]
                _check_resolved(name, label, measurement, weights * (own - halfway - _MOST_BEND))
            return label, {name: both[0] for name, both in found.items()}
    return None


def _check_resolved(name: str, label: str, measurement: FloatArray, excess: FloatArray) -> None:
    """A density stands for a recorded value's probability only if the slope holds around it."""
    if excess.clip(0).sum() > _MOST_EXCESS:
        value = measurement[excess.argmax()]
        raise ComparisonError(
            f"{name!r} cannot be put on the scale of {label!r}: its transformation is so steep at "
            f"{value:g}, the value of {np.sum(measurement == value)} rows, that those rows would "
            "decide the comparison. Add a larger number inside it, at least half the step between "
            "recorded values; or model counts with a family for counts."
        )


def _measurements(
    models: Mapping[str, Observations], order: Mapping[str, IntArray]
) -> Iterator[tuple[str, FloatArray]]:
    """The columns of numbers from which the responses are made."""
    for name, one in models.items():
        for column in one.design.coding.response.expression.columns:
            values = pd.to_numeric(one.design.data[column], errors="coerce")
            if values.nunique() >= _FEWEST_VALUES:
                yield column, values.to_numpy(float, na_value=np.nan)[order[name]]


def _shifts(observations: Observations) -> list[float]:
    """What the response may add to the measurement first, as log(y + 0.5) and log(2 * y + 1) do."""
    nodes = observations.design.coding.response.expression.root.walk()
    numbers = {abs(one.value) for one in nodes if one.op == "constant" and one.value}
    return [0, *(by * a / b for a, b, by in product(numbers, numbers | {1}, (1, -1)))]


@np.errstate(divide="ignore", invalid="ignore")
def _log_slope(
    measurement: FloatArray, response: FloatArray, shifts: list[float]
) -> FloatArray | None:
    """At each row's measurement, and halfway to the next value that could have been recorded."""
    centred, step = response - response.mean(), np.diff(np.unique(measurement)).min()
    allowed = _ROUNDING * np.ptp(response) + 1e-14 * np.abs(response).max()
    for shift, (transform, log_slope) in product(shifts, _TRANSFORMATIONS):
        made = transform(measurement + shift)
        made = made - made.mean()
        factor = made @ centred / (made @ made)
        if np.abs(centred - factor * made).max() <= allowed:
            found = np.log(abs(factor)) + log_slope(measurement + shift + [[0], [step / 2]])
            return found if np.isfinite(found).all() else None
    return None
