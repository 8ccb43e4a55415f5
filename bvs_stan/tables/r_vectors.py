"""R's vectors, where rdata alone would misread them or fail."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import rdata

from bvs_stan.tables import limits

_COMPACT = rdata.parser.DEFAULT_ALTREP_MAP
_NA_INTEGER64 = -(2**63)


def parse(data: bytes) -> Any:
    """The objects in a file, with the vectors that R saves in a compact form written out."""
    mended: dict[bytes, Callable[[Any], Any]] = {
        b"compact_intseq": partial(_sequence, b"compact_intseq"),
        b"compact_realseq": partial(_sequence, b"compact_realseq"),
        b"deferred_string": _numbers_as_text,
    }
    return rdata.parser.parse_data(data, altrep_constructor_dict={**_COMPACT, **mended})


def classes() -> dict[Any, Callable[[Any, Any], Any]]:
    """What makes a column of each class, from its values and attributes."""
    return {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s"),
        "integer64": _long_integers,
        "factor": partial(_factor, ordered=False),
        "ordered": partial(_factor, ordered=True),
    }


def _sequence(name: bytes, state: Any) -> Any:
    """R saves 1:1e9 in a few bytes. rdata ends a falling one, such as 5:1, two values early."""
    length, start, step = state.value
    limits.check_size(int(length), limits.MAX_CELLS, "cells")
    info, first = _COMPACT[name](replace(state, value=[1, start, 1]))
    return info, (start + step * np.arange(length)).astype(first.dtype)


def _numbers_as_text(state: Any) -> Any:
    """R puts off `as.character` of numbers. rdata would spell a missing one as text."""
    numbers, *rest = state.value
    values = _floats(numbers.value)
    known = replace(numbers, value=np.where(missing := np.isnan(values), 0, numbers.value))
    info, texts = _COMPACT[b"deferred_string"](replace(state, value=(known, *rest)))
    pairs = zip(texts, missing, strict=True)
    return info, [replace(text, value=None) if absent else text for text, absent in pairs]


def _factor(codes: Any, attributes: Any, ordered: bool) -> pd.Categorical:
    """Its values may have names, and one of its levels may be NA, which is read as missing."""
    labels = np.array([None, *attributes["levels"]], object)
    values = labels[np.nan_to_num(_floats(codes)).astype(np.int64)]
    return pd.Categorical(values, [str(one) for one in labels if one is not None], ordered)


def _long_integers(bits: np.ndarray, _: Any) -> pd.arrays.IntegerArray:
    """They are often identifiers, which have more digits than a float holds."""
    values = np.array(bits).view(np.int64)
    return pd.arrays.IntegerArray(values, values == _NA_INTEGER64)


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, float), np.nan)
