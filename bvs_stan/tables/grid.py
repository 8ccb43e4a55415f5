"""A file's cells, before anything is known of their meaning."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# A column of text. pandas' string methods cost too much per call for 10,000 columns.
Cells: TypeAlias = pa.ChunkedArray

_INVISIBLE = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": "", "\ufeff": ""}


@dataclass(frozen=True)
class Grid:
    """Trimmed text in rows and columns."""

    columns: list[Cells]
    lines: np.ndarray
    """Where each row starts in the file, counting from 1."""
    fields: np.ndarray
    """How many fields each row had before it was padded or cut to the common width."""
    stored: np.ndarray
    """Rows by columns: the cells that a workbook holds as numbers or times, and not as text."""
    sep: str | None = None
    """What divides the fields of a text file. A space stands for any run of spaces and tabs."""
    quoted: bool = False
    """Whether its lines begin with a quotation mark."""

    def row(self, position: int) -> list[str]:
        return [column[position].as_py() for column in self.columns]

    def take(self, rows: np.ndarray) -> "Grid":
        """The rows at increasing positions, with no copy if those are consecutive."""
        if len(rows) == len(self.lines):
            return self
        consecutive = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
        at = slice(rows[0], rows[-1] + 1) if consecutive else rows
        columns = [column[at] if consecutive else column.take(at) for column in self.columns]
        lines, fields, stored = self.lines[at], self.fields[at], self.stored[at]
        return replace(self, columns=columns, lines=lines, fields=fields, stored=stored)


def to_columns(rows: Iterable[list[str]], width: int) -> list[Cells]:
    """The columns of rows that each have `width` cells."""
    cells = chain.from_iterable(rows)
    batches = iter(lambda: list(islice(cells, 1_000_000)), [])
    text = pc.ascii_trim_whitespace(pa.chunked_array(batches, pa.string())).combine_chunks()
    return [pa.chunked_array([text.take(np.arange(j, len(text), width))]) for j in range(width)]


def is_filled(cells: Cells) -> np.ndarray:
    return pc.binary_length(cells).to_numpy() > 0


def is_in(cells: Cells, words: Sequence[str]) -> np.ndarray:
    return pc.is_in(cells, pa.array(words, pa.string())).to_numpy()


def matches(cells: Cells, pattern: str) -> np.ndarray:
    """Whether each whole cell matches an RE2 pattern."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False).to_numpy()


def only(cells: Cells, keep: np.ndarray) -> Cells:
    """The cells, with no value where `keep` is false. Arrow 18's if_else corrupts sliced text."""
    return cells if keep.all() else cells.take(pa.array(np.arange(len(cells)), mask=~keep))


def tidy(text: str) -> str:
    """One spelling for text that looks the same, so that a level is not split in two."""
    if text.isascii():
        return text
    for invisible, plain in _INVISIBLE.items():
        text = text.replace(invisible, plain)
    simple = len(text.encode("latin_1", "ignore")) == len(text)
    return text if simple else unicodedata.normalize("NFC", text)
