"""A file's cells, before anything is known of their meaning."""

import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from bvs_stan.tables.arrow import Cells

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
    """Rows by columns: the cells that a workbook holds as numbers, which no locale affects."""
    sep: str | None = None
    """What divides the fields of a text file."""

    def row(self, position: int) -> list[str]:
        return [column[position] for column in self.columns]

    def take(self, rows: np.ndarray) -> "Grid":
        columns = [column.take(rows) for column in self.columns]
        lines, fields, stored = self.lines[rows], self.fields[rows], self.stored[rows]
        return replace(self, columns=columns, lines=lines, fields=fields, stored=stored)

    def without_empty_rows(self) -> "Grid":
        filled = self.fields > len(self.columns)
        for column in self.columns:
            filled |= column.is_filled()
            if filled.all():
                return self
        return self.take(np.flatnonzero(filled))


def tidy(text: str) -> str:
    """One spelling for text that looks the same, so that a level is not split in two."""
    if text.isascii():
        return text
    for invisible, plain in _INVISIBLE.items():
        text = text.replace(invisible, plain)
    return unicodedata.normalize("NFC", text)
