"""A data frame as nodes of the manifest and arrays, keeping its types and its index."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype, take
from pandas.api.types import pandas_dtype

from bvs_stan.storage.array_pool import ArrayPool, Node, fetch
from bvs_stan.storage.labels import UnsupportedError, read_label, write_label, zone_name


@dataclass(frozen=True, eq=False)
class FrameWriter:
    """`foreign` gathers the names of the types that the format lacks, and had to replace."""

    pool: ArrayPool
    foreign: set[str] = field(default_factory=set)

    def frame(self, frame: pd.DataFrame) -> Node:
        """A frame whose columns have distinct names, all text."""
        columns = [[name, self._column(column)] for name, column in frame.items()]
        return {"$": "frame", "index": self._index(frame.index), "columns": columns}

    def label(self, value: Any) -> Any:
        """One of the user's values; as its text, if it is of a foreign type."""
        try:
            return write_label(value)
        except UnsupportedError as error:
            self.foreign.add(str(error))
            return str(value)

    def _index(self, index: pd.Index) -> Node:
        node: Node = {"names": [self.label(name) for name in index.names]}
        if isinstance(index, pd.RangeIndex):
            return {"$": "range_index", "range": [index.start, index.stop, index.step], **node}
        if isinstance(index, pd.MultiIndex):
            levels, codes = map(self._index, index.levels), map(self.pool.put, index.codes)
            return {"$": "multi_index", "levels": list(levels), "codes": list(codes), **node}
        freq = index.freqstr if index.dtype.kind in "mM" and hasattr(index, "freq") else None
        return {"$": "index", "values": self._column(index), "freq": freq, **node}

    def _column(self, column: pd.Series | pd.Index) -> Node:
        dtype, values = column.dtype, column.array
        if isinstance(dtype, np.dtype):
            values = column.to_numpy()
            return self._objects(values) if dtype.kind == "O" else self.pool.put(values)
        if isinstance(dtype, pd.CategoricalDtype):
            parts = {"levels": self._index(dtype.categories), "ordered": bool(dtype.ordered)}
            return {"$": "categorical", "codes": self.pool.put(values.codes), **parts}
        if isinstance(dtype, pd.SparseDtype):
            dense = self._column(pd.Series(values.to_dense(), dtype=dtype.subtype))
            return {"$": "sparse", "values": dense, "fill": self.label(dtype.fill_value)}
        if isinstance(dtype, pd.DatetimeTZDtype):
            moments = self.pool.put(values.tz_convert(None).to_numpy())
            return {"$": "zoned", "values": moments, "zone": self._zone(dtype.tz)}
        if not _has_name(dtype):
            return self._objects(column.to_numpy(dtype=object))
        codes, found = pd.factorize(values)
        plain = found.to_numpy(dtype.numpy_dtype if dtype.kind in "biuf" else object)
        distinct = self._column(pd.Series(plain, dtype=plain.dtype))
        name = f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)
        return {"$": "typed", "dtype": name, "values": distinct, "codes": self._codes(codes)}

    def _objects(self, values: np.ndarray) -> Node:
        # Only text is pooled by value: 1, 1.0 and True are equal, but are different labels.
        keys = [value if type(value) is str else id(value) for value in values]
        distinct = dict(zip(keys, values, strict=True))
        place = {key: code for code, key in enumerate(distinct)}
        codes = self._codes(np.array([place[key] for key in keys], np.int64))
        return {"$": "objects", "values": list(map(self.label, distinct.values())), "codes": codes}

    def _codes(self, codes: np.ndarray) -> Node:
        return self.pool.put(codes.astype(np.min_scalar_type(-1 - codes.max(initial=0))))

    def _zone(self, zone: Any) -> str:
        try:
            return zone_name(zone)
        except UnsupportedError as error:
            self.foreign.add(str(error))
            return "UTC"


def read_frame(node: Node, variables: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The frame that `FrameWriter.frame` was given."""
    columns = {name: _column(column, variables) for name, column in node["columns"]}
    # Without the dtype, pandas would guess anew what a column of objects holds.
    typed = {name: pd.Series(v, dtype=v.dtype, copy=False) for name, v in columns.items()}
    frame = pd.DataFrame(typed)
    frame.index = _index(node["index"], variables)
    return frame


def _index(node: Node, variables: Mapping[str, np.ndarray]) -> pd.Index:
    names = list(map(read_label, node["names"]))
    if node["$"] == "range_index":
        return pd.RangeIndex(*node["range"], name=names[0])
    if node["$"] == "multi_index":
        levels = [_index(level, variables) for level in node["levels"]]
        codes = [fetch(part, variables) for part in node["codes"]]
        return pd.MultiIndex(levels, codes, names=names)
    values = _column(node["values"], variables)
    index = pd.Index(values, values.dtype, name=names[0], tupleize_cols=False)
    if node["freq"]:
        # The labels matter, and their frequency does not: pandas renames those now and then.
        with suppress(ValueError):
            index = type(index)(index, freq=node["freq"])
    return index


def _column(node: Node, variables: Mapping[str, np.ndarray]) -> Any:
    match node["$"]:
        case "array":
            return fetch(node, variables)
        case "objects":
            distinct = np.fromiter(map(read_label, node["values"]), object)
            return distinct[fetch(node["codes"], variables)]
        case "categorical":
            dtype = pd.CategoricalDtype(_index(node["levels"], variables), node["ordered"])
            return pd.Categorical.from_codes(fetch(node["codes"], variables), dtype=dtype)
        case "sparse":
            dense = _column(node["values"], variables)
            dtype = pd.SparseDtype(dense.dtype, read_label(node["fill"]))
            return pd.arrays.SparseArray(dense, dtype=dtype)
        case "zoned":
            moments = pd.DatetimeIndex(fetch(node["values"], variables), tz="UTC")
            return moments.tz_convert(node["zone"]).array
        case "typed":
            found = pd.Series(_column(node["values"], variables), dtype=node["dtype"])
            return take(
                found.array if isinstance(found.dtype, ExtensionDtype) else found.to_numpy(),
                fetch(node["codes"], variables),
                allow_fill=True,
            )
    raise ValueError(f"a column cannot be a {node['$']!r}")


def _has_name(dtype: Any) -> bool:
    """Whether pandas makes this dtype again from its name, with no other library's help."""
    try:
        return type(pandas_dtype(str(dtype))).__module__.startswith("pandas")
    except (NotImplementedError, TypeError, ValueError):
        return False
