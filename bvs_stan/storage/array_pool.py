"""Where a saved fit's arrays lie.

A netCDF variable costs milliseconds and kilobytes, so the arrays of each type are laid end to end
in one. An array that the file already holds, such as the draws of sigma, is not stored again.
"""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bvs_stan.storage.netcdf import Variable

GROUP, BETA = "bvs_stan", "posterior/beta"
# The manifest's description of one value.
Node = dict[str, Any]


class ArrayPool:
    """Collects arrays, and says where each will be found."""

    def __init__(self, published: Mapping[str, Variable]) -> None:
        self._parts: dict[str, list[np.ndarray]] = {}
        self._sizes: dict[str, int] = {}
        self._places = {
            _fingerprint(_flat(variable.values)): (name, 0)
            for name, variable in published.items()
            if name != BETA and variable.values.dtype.kind in "if"
        }

    def put(self, array: np.ndarray) -> Node:
        """Keep an array of numbers, booleans or times."""
        values = _flat(array)
        if (key := _fingerprint(values)) not in self._places:
            name = f"{GROUP}/{values.dtype.name}"
            self._places[key] = name, self._sizes.get(name, 0)
            self._parts.setdefault(name, []).append(values)
            self._sizes[name] = self._places[key][1] + len(values)
        return reference(array, *self._places[key])

    def variables(self) -> dict[str, Variable]:
        """The variables that hold what was put here."""
        return {
            name: Variable((f"{parts[0].dtype.name}_place",), np.concatenate(parts))
            for name, parts in self._parts.items()
        }


def reference(array: np.ndarray, variable: str, start: int = 0) -> Node:
    """The node of an array whose values, row by row, begin at `start` in a variable."""
    node = {"variable": variable, "start": start, "dtype": array.dtype.str, "shape": array.shape}
    # The order in memory decides how sums round, and a loaded fit must round as the original did.
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return {"$": "array", **node} | ({} if order == sorted(order) else {"order": order})


def fetch(node: Node, variables: Mapping[str, np.ndarray]) -> np.ndarray:
    """A copy of the array that a node refers to."""
    dtype, stored = np.dtype(node["dtype"]), variables[node["variable"]].ravel()
    if dtype.kind not in "biufcmM":
        raise ValueError(f"an array cannot have the type {dtype}")
    size = math.prod(node["shape"]) * dtype.itemsize // stored.itemsize
    array = stored[node["start"] :][:size].view(dtype).reshape(node["shape"])
    order = node.get("order", list(range(array.ndim)))
    return array.transpose(order).copy().transpose(np.argsort(order))


def _flat(array: np.ndarray) -> np.ndarray:
    """The values row by row; as bytes, if netCDF lacks their type."""
    values = np.ascontiguousarray(array).ravel()
    native = values.dtype.isnative and (values.dtype.kind in "iu" or values.dtype.char in "fd")
    return values if native else values.view(np.uint8)


def _fingerprint(values: np.ndarray) -> tuple[str, bytes]:
    return values.dtype.str, hashlib.sha256(values.data).digest()
