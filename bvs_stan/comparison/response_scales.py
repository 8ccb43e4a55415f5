"""Models of one measurement on different scales, such as y and log(y).

Their densities are per unit of different things. Adding the log of the transformation's slope, its
Jacobian, puts each on the measurement's own scale, where they can be compared.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray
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
            return label, found
    return None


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
    centred = response - response.mean()
    allowed = _ROUNDING * np.ptp(response) + 1e-14 * np.abs(response).max()
    for shift, (transform, log_slope) in product(shifts, _TRANSFORMATIONS):
        made = transform(measurement + shift)
        made = made - made.mean()
        factor = made @ centred / (made @ made)
        if np.abs(centred - factor * made).max() <= allowed:
            found = np.log(abs(factor)) + log_slope(measurement + shift)
            return found if np.isfinite(found).all() else None
    return None
