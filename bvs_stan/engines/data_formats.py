"""Stan's formats: JSON on the way in, and flat columns on the way out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from bvs_stan.arrays import FloatArray


def stan_json(values: Mapping[str, Any]) -> bytes:
    """Scalars and arrays as the JSON that Stan reads, at full precision."""
    plain = {name: _serialisable(value) for name, value in values.items()}
    return orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)


def gather(
    columns: Sequence[str], values: FloatArray, variables: Sequence[str]
) -> dict[str, FloatArray]:
    """Each variable in its declared shape, from a last axis with columns such as `m.2.1`.

    Stan writes no column for a variable of size zero: it comes back as an empty vector.
    """
    places = defaultdict(list)
    for place, column in enumerate(columns):
        places[column.partition(".")[0]].append(place)
    gathered = {}
    for name in variables:
        own = places[name]
        shape = [int(size) for size in columns[own[-1]].split(".")[1:]] if own else [0]
        # Stan varies the first index fastest.
        index = np.array(own, dtype=np.intp).reshape(shape, order="F")
        gathered[name] = values.take(index, axis=-1)
    return gathered


def _serialisable(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    array = np.asarray(value)
    array = np.asarray(array, np.int64 if array.dtype.kind in "biu" else np.float64, order="C")
    if not np.isfinite(array).all():
        # JSON has no such numbers; both engines take these spellings.
        spelled = array.astype(object)
        spelled[np.isposinf(array)] = "Inf"
        spelled[np.isneginf(array)] = "-Inf"
        spelled[np.isnan(array)] = "NaN"
        return spelled.tolist()
    return array if array.ndim and array.size else array.tolist()
