"""pandas' reading of a text file, which is quick but holds only if each line is one whole row."""

import io
import mmap
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bvs_stan.tables.columns import MISSING, has_numbers, proves
from bvs_stan.tables.header import Header
from bvs_stan.tables.rows import Body

# Before 3.1, pandas gets the last digit of a float right only on request.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def read_clean(
    data: bytes, file: Path, header: Header, height: int, sep: str, decimal: str | None
) -> Body | None:
    """The rows from the header down to line `height`, or None if they need a closer look."""
    sample = [cell for row in header.below for cell in row.cells[:100]]
    proven = next((m for m in ".,".replace(sep, "") if any(proves(c, m) for c in sample)), None)
    padded = f"{sep} ".encode() in data[:5000]
    layout = {"sep": sep, "header": None, "skiprows": header.end, "skipinitialspace": padded}
    layout["low_memory"] = len(data) > 5 * 2**20  # Reading in parts costs time for each column.
    mark = decimal or proven or "."
    spelling = {"decimal": mark, "na_values": MISSING, "keep_default_na": False, **_EXACT}

    def parse(dtype: type | None) -> pd.DataFrame:
        # Only a file that pandas opens itself is read by several threads.
        source = file if isinstance(data, mmap.mmap) else io.BytesIO(data)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(source, dtype=dtype, compression=None, **layout, **spelling)
        cells.index = pd.RangeIndex(header.end + 1, height + 1)
        return cells

    try:
        cells = parse(None)
    except ValueError:  # A line has too many fields, is empty, or continues a quoted cell.
        return None
    # With hardly a cell, and no number, the last row could be a note.
    last = cells.iloc[-1, :100].dropna().tolist()
    if cells.shape[1] != len(header.names) or (len(last) < 3 and {*map(type, last)} <= {str}):
        return None
    # 1.234 may have thousands, and any number that pandas could not read may show that it has.
    in_doubt = not (decimal or proven or sep == ",") and (cells.dtypes == "float64").any()
    if in_doubt or (text := _words(cells)) is None:
        cells = parse(str)
        text = [pa.array(column, pa.large_string()) for _, column in cells.items()]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        if any(threads.map(_is_padded, text)) or not _is_whole(data, cells, text, sep):
            return None
    return Body(header.names, sep, cells, partial(parse, str))


def count(data: bytes, character: str) -> int:
    """As bytes.count, which takes half the time that parsing does."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**18 + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _words(cells: pd.DataFrame) -> list[pa.Array] | None:
    """The columns that pandas left as text, or None if there are numbers among them."""
    others = [cells[j] for j, dtype in enumerate(cells.dtypes) if dtype.kind not in "bif"]
    if any(pd.api.types.infer_dtype(column) != "string" for column in others):
        return None
    text = [pa.array(column, pa.large_string()) for column in others]
    return None if any(map(has_numbers, text)) else text


def _is_padded(cells: pa.Array) -> bool:
    return any(pc.any(has(cells, " ")).as_py() for has in (pc.starts_with, pc.ends_with))


def _is_whole(data: bytes, cells: pd.DataFrame, text: list[pa.Array], sep: str) -> bool:
    """pandas fills a short line with missing values, and takes an empty row for data."""
    if not cells.iloc[:, -1].hasnans:
        return True
    above = b"".join(data[: 2**20].splitlines()[: cells.index[0] - 1])
    inside = [part.buffers()[2] or b"" for one in text for part in pa.chunked_array(one).chunks]
    dividers = count(data, sep) - sum(count(other, sep) for other in [above, *inside])
    return dividers == cells.size - len(cells) and not cells.isna().all(axis=1).any()
