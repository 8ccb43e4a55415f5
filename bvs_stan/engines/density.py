"""A Stan program's log density, through BridgeStan."""

import ctypes
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bvs_stan.arrays import FloatArray, in_threads
from bvs_stan.engines.data_formats import gather
from bvs_stan.errors import EngineError

# Below this cost of a point, threads spend what they gain on passing the interpreter's lock.
THREADED_POINT_SECONDS = 50e-6
# A thread's share of work at a time: long enough to repay its start, short enough for Ctrl-C.
BATCH_SECONDS = 0.005
TIMED_POINTS = 6


class Density:
    """The log density of a Stan program with its data, on the unconstrained scale.

    It includes the Jacobian, and every constant that the program adds with `target +=`.

    Parameters
    ----------
    program : Path
        The Stan file.
    data : mapping
        Its data, as scalars and NumPy arrays.

    Attributes
    ----------
    dimension : int
        The number of unconstrained parameters.
    model : bridgestan.StanModel
        For whatever else BridgeStan offers.
    """

    def __init__(self, program: Path, data: Mapping[str, Any]) -> None:
        from bvs_stan.engines.embedded import bridgestan_model

        self.model = bridgestan_model(program, data)
        self.dimension: int = self.model.param_unc_num()

    def log_density(self, points: ArrayLike, cores: int = 1) -> FloatArray:
        """The log density at each row of `points`, and -inf where Stan rejects the point.

        Up to `cores` threads share costly work; the result does not depend on their number.
        """
        rows = self._rows(points)
        if cores == 1 or len(rows) < 4 * TIMED_POINTS:
            return self._evaluate(rows)
        done, cost = [], math.inf
        # The quickest of several, since a cold cache or another process can delay any one.
        for row in np.split(rows[:TIMED_POINTS], TIMED_POINTS):
            started = time.perf_counter()
            done.append(self._evaluate(row))
            cost = min(cost, time.perf_counter() - started)
        rest = rows[TIMED_POINTS:]
        count = int(len(rest) * min(1, cost / BATCH_SECONDS)) * (cost > THREADED_POINT_SECONDS)
        batches = np.array_split(rest, max(count, 1))
        return np.concatenate([*done, *in_threads(self._evaluate, batches, cores)])

    def log_density_gradient(self, point: ArrayLike) -> tuple[float, FloatArray]:
        """The log density and its gradient at one point; -inf and NaN where Stan rejects it."""
        values, gradients = self.log_density_gradients(np.asarray(point)[np.newaxis])
        return float(values[0]), gradients[0]

    def log_density_gradients(self, points: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """The same at each row of `points`."""
        rows = self._rows(points)
        values, gradients = np.empty(len(rows)), np.empty_like(rows)
        for place, (row, out) in enumerate(zip(_c_rows(rows), _c_rows(gradients), strict=True)):
            try:
                value = self.model.log_density_gradient(row, out=out)[0]
            except RuntimeError:
                value = math.nan
            if math.isnan(value):
                value, gradients[place] = -math.inf, math.nan
            values[place] = value
        return values, gradients

    def constrain(
        self, points: ArrayLike, variables: Sequence[str], seed: int = 0
    ) -> dict[str, FloatArray]:
        """Parameters, transformed parameters or generated quantities, as (point, *shape)."""
        rows, rng = self._rows(points), self.model.new_rng(seed)
        columns = self.model.param_names(include_tp=True, include_gq=True)
        values = np.empty((len(rows), len(columns)))
        try:
            for row, out in zip(_c_rows(rows), _c_rows(values), strict=True):
                self.model.param_constrain(row, include_tp=True, include_gq=True, out=out, rng=rng)
        except RuntimeError as error:
            raise EngineError(f"Stan rejects one of the points: {error}") from error
        return gather(columns, values, variables)

    def _rows(self, points: ArrayLike) -> FloatArray:
        rows = np.array(points, dtype=np.float64, order="C")
        if rows.ndim != 2 or rows.shape[1] != self.dimension:
            raise EngineError(
                f"Points must have the shape (any, {self.dimension}), not {rows.shape}."
            )
        return rows

    def _evaluate(self, rows: FloatArray) -> FloatArray:
        values, evaluate = [], self.model.log_density
        for row in _c_rows(rows):
            try:
                values.append(evaluate(row))
            except RuntimeError:
                values.append(math.nan)
        return np.where(np.isnan(values), -np.inf, values)


def _c_rows(table: FloatArray) -> Any:
    """The same memory as C arrays, which BridgeStan checks in half the time of NumPy's."""
    return (ctypes.c_double * table.shape[1] * len(table)).from_buffer(table.data)
