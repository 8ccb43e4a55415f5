"""Files that keep their own types: Parquet, Stata, SPSS, SAS and R."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bvs_stan.arguments import listing
from bvs_stan.errors import DataWarning, warn
from bvs_stan.tables import limits
from bvs_stan.tables.frames import check_names
from bvs_stan.tables.sources import arrow_file, pick

# For each column, the labels of its codes.
Labels = dict[str, dict[Any, str]]


def read(data: bytes, kind: str, sheet: str | None) -> tuple[pd.DataFrame, Labels]:
    """The table in a file of this kind, and any labels that are yet to be applied."""
    if kind.endswith(")"):
        return _statistical(data, kind.partition("(")[2][:-1])
    return _r(data, sheet) if kind == "R file" else _parquet(data), {}


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    file = parquet.ParquetFile(arrow_file(data))
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    # A cell may hold a list.
    cells = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    limits.check_size(cells, limits.MAX_CELLS, "cells")
    limits.check_size(
        sum(g.total_byte_size for g in groups), limits.MAX_BYTES, "bytes once unpacked"
    )
    # Text is stored once and referred to, so it is measured before it is spelled out.
    text = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    coded = parquet.ParquetFile(arrow_file(data), read_dictionary=text).read(text) if text else []
    size = sum(_spelled_size(chunk) for column in coded for chunk in column.chunks)
    limits.check_size(size, limits.MAX_BYTES, "bytes of text")
    table = file.read()
    table.validate(full=True)
    frame = table.to_pandas(date_as_object=False, use_threads=False)
    decimals = [field.name for field in table.schema if pa.types.is_decimal(field.type)]
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    return frame.astype(dict.fromkeys(decimals, float)) if decimals else frame


def _spelled_size(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return chunk.nbytes
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()


def _statistical(data: bytes, suffix: str) -> tuple[pd.DataFrame, Labels]:
    """A Stata, SPSS or SAS file, in which the values that it declares missing are NaN."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{suffix}")
    about = read(io.BytesIO(data), metadataonly=True)[1]
    limits.check_shape(about.number_rows or 0, about.number_columns)
    frame, about = read(io.BytesIO(data), dates_as_pandas_datetime=True)
    limits.check_shape(*frame.shape)  # Not every format states its number of rows.
    return frame.mask(frame.isin([""])), about.variable_value_labels


def _r(data: bytes, sheet: str | None) -> pd.DataFrame:
    """A data frame or a matrix, saved alone, in a list or in a workspace. No R code is run."""
    import rdata

    from bvs_stan.tables import r_vectors

    classes = r_vectors.classes() | {"haven_labelled": _from_haven, "data.frame": _from_data_frame}
    # It warns of every class that it does not know, such as a tibble's.
    with warnings.catch_warnings(action="ignore"):
        saved = r_vectors.parse(data)
        convert = rdata.conversion.SimpleConverter(
            classes, default_encoding=saved.extra.encoding
        ).convert
        # A workspace also holds functions and models, which are never looked into.
        objects = (
            {
                convert(tag): convert(one)
                for tag, one in _pairs(saved.object)
                if {"row.names", "dim"} & {convert(name) for name, _ in _pairs(one.attributes)}
            }
            if data.startswith(b"RD")
            else convert(saved)
        )
    objects = objects if isinstance(objects, dict) else {"": objects}
    tables = {str(name): one for name, one in objects.items() if getattr(one, "ndim", 0) == 2}
    table = tables[pick(tables, sheet)]
    limits.check_shape(*table.shape)
    frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    whole = frame.select_dtypes([pd.Int32Dtype(), pd.Int64Dtype()])
    frame = frame.astype({name: float if whole[name].hasnans else np.int64 for name in whole})
    counted = list(map(str, frame.index)) == list(map(str, range(1, len(frame) + 1)))
    return frame.reset_index(drop=True) if counted else frame


def with_labels(frame: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The frame, with a factor for each column whose values all have a label."""
    columns = {name: _labelled(frame[name], labels[name]) for name in frame if labels.get(name)}
    if partly := [
        f"{name} ({listing(label for code, label in labels[name].items() if code in column.array)})"
        for name, column in columns.items()
        if column.dtype != "category" and column.isin(labels[name]).any()
    ]:
        warn(
            f"Only some values have a label in {listing(partly)}, so the numbers were kept. "
            "Write C(x) for a factor, and name any missing-value codes with na=.",
            DataWarning,
        )
    return pd.DataFrame(dict(frame.items()) | columns)


def _labelled(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    codes = sorted(column.dropna().unique())
    if not all(labels.get(code) for code in codes):
        return column
    return column.map(labels).astype(pd.CategoricalDtype([*dict.fromkeys(map(labels.get, codes))]))


def _pairs(node: Any) -> Iterator[tuple[Any, Any]]:
    """The names and values in one of R's linked lists."""
    while node is not None and node.tag is not None:
        yield node.tag, node.value[0]
        node = node.value[1]


def _from_data_frame(columns: Any, attributes: Any) -> pd.DataFrame:
    from rdata.conversion import dataframe_constructor

    check_names(list(attributes["names"]))
    # scale() leaves a matrix of one column, and a vector may carry names of its own.
    plain = {name: c.values if hasattr(c, "dims") else c for name, c in columns.items()}
    flat = {name: c.ravel() if np.shape(c)[1:] == (1,) else c for name, c in plain.items()}
    return dataframe_constructor(flat, attributes)


def _from_haven(values: Any, attributes: Any) -> Any:
    """A column that R's haven package took from Stata or SPSS, with labels and missing codes."""
    column, codes = pd.Series(values), attributes.get("labels")
    column = column.mask(column.isin(attributes.get("na_values", [])))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    return _labelled(column, {c.item(): str(c.dim_0.item()) for c in getattr(codes, "T", [])}).array
