"""A Stan program's log density, through BridgeStan."""

import ctypes
import time
from collections.abc import Mapping, Sequence
from itertools import repeat
from math import isnan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bvs_stan.arrays import FloatArray, in_threads
from bvs_stan.engines.data_formats import gather
from bvs_stan.engines.stan_files import stan_errors
from bvs_stan.errors import EngineError

# Below this cost of a point, threads spend what they gain on passing the interpreter's lock.
THREADED_POINT_SECONDS = 25e-6
# A thread's share of work at a time: long enough to repay its start, short enough for Ctrl-C.
BATCH_SECONDS = 0.005
TIMED_POINTS = 12
# Past this, the JSON goes through a file, which spares two copies of it in memory.
INLINE_BYTES = 2**23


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
    """

    def __init__(self, program: Path, data: Mapping[str, Any]) -> None:
        self._model = _bridgestan_model(program, data)
        self.dimension: int = self._model.param_unc_num()
        # BridgeStan's C functions, on bare addresses: its Python methods check their arguments
        # at every point, which takes longer than a small model's density.
        self._c_density = self._c_function("bs_log_density", addresses=3)
        self._c_gradient = self._c_function("bs_log_density_gradient", addresses=4)
        self._c_constrain = self._c_function("bs_param_constrain", addresses=4)

    def log_density(self, points: ArrayLike, cores: int = 1) -> FloatArray:
        """The log density at each row of `points`, and -inf where Stan rejects the point.

        Up to `cores` threads share costly work; the result does not depend on their number.
        """
        rows = self._rows(points)
        if len(rows) < 2 * TIMED_POINTS:
            return self._evaluate(rows)
        # The first evaluations are slow for want of a warm cache, so the later ones are timed.
        cold, timed, rest = np.split(rows, [TIMED_POINTS // 2, TIMED_POINTS])
        done = [self._evaluate(cold)]
        started = time.thread_time()
        done.append(self._evaluate(timed))
        cost = (time.thread_time() - started) / len(timed)
        count = min(len(rest), int(cost * len(rest) / BATCH_SECONDS))
        batches = np.array_split(rest, max(count, 1))
        cores = 1 if cost < THREADED_POINT_SECONDS else cores
        return np.concatenate([*done, *in_threads(self._evaluate, batches, cores)])

    def log_density_gradient(self, point: ArrayLike) -> tuple[float, FloatArray]:
        """The log density and its gradient at one point; -inf and NaN where Stan rejects it."""
        row = self._rows(np.asarray(point)[np.newaxis])
        value, gradient = ctypes.c_double(), np.empty(self.dimension)
        places = row.ctypes.data, ctypes.addressof(value), gradient.ctypes.data
        if self._c_gradient(self._model.model, True, True, *places, None) or isnan(value.value):
            return -np.inf, np.full(self.dimension, np.nan)
        return value.value, gradient

    def constrain(self, points: ArrayLike, variables: Sequence[str]) -> dict[str, FloatArray]:
        """Parameters, transformed parameters or generated quantities, as (point, *shape)."""
        rows = self._rows(points)
        columns = self._model.param_names(include_tp=True, include_gq=True)
        values = np.empty((len(rows), len(columns)))
        rng = self._model.new_rng(seed=0)
        for source, target in zip(_addresses(rows), _addresses(values), strict=True):
            if self._c_constrain(self._model.model, True, True, source, target, rng.ptr, None):
                raise EngineError("Stan rejects one of the points, so it has no constrained value.")
        return gather(columns, values, variables)

    def _c_function(self, name: str, addresses: int) -> Any:
        """A C function that takes the model, two flags and then addresses."""
        function = self._model.stanlib[name]
        function.argtypes = [ctypes.c_void_p, *[ctypes.c_bool] * 2, *[ctypes.c_void_p] * addresses]
        return function

    def _rows(self, points: ArrayLike) -> FloatArray:
        rows = np.ascontiguousarray(points, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.dimension:
            raise EngineError(
                f"Points must have the shape (any, {self.dimension}), not {rows.shape}."
            )
        return rows

    def _evaluate(self, rows: FloatArray) -> FloatArray:
        values = np.empty(len(rows))
        model, yes = repeat(self._model.model), repeat(True)
        places = _addresses(rows), _addresses(values)
        failed = np.fromiter(map(self._c_density, model, yes, yes, *places, repeat(None)), bool)
        values[failed | np.isnan(values)] = -np.inf
        return values


class _UnreadPath(str):
    """A JSON file's path that BridgeStan's Python side hands on to C++, and does not read."""

    def endswith(self, *_: Any) -> bool:
        return False


def _bridgestan_model(program: Path, data: Mapping[str, Any]) -> Any:
    import bridgestan

    from bvs_stan.engines.embedded import bridgestan_arguments

    # Else, on Windows, BridgeStan downloads its own sources for libraries that stanli never needs.
    bridgestan.compile.WINDOWS_PATH_SET = True
    with stan_errors(program):
        library, document = bridgestan_arguments(program, data)
        if len(document) <= INLINE_BYTES:
            return bridgestan.StanModel(library, document.decode(), warn=False)
        with TemporaryDirectory(prefix="bvs_stan-") as folder:
            path = Path(folder) / "data.json"
            path.write_bytes(document)
            del document
            return bridgestan.StanModel(library, _UnreadPath(path), warn=False)


def _addresses(array: FloatArray) -> list[int]:
    """Where each row of a C-ordered array starts."""
    return (array.ctypes.data + array[:1].nbytes * np.arange(len(array), dtype=np.uintp)).tolist()
