"""Excel and OpenDocument workbooks, from bytes to a grid."""

import io
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from math import prod
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

import numpy as np

from bvs_stan.errors import DataError
from bvs_stan.tables import limits
from bvs_stan.tables.grid import Grid, tidy, to_columns
from bvs_stan.tables.sources import pick

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(data: bytes, name: str | None) -> Grid:
    """The cells of the named sheet, or of the only visible one that holds a table."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(b"PK"):
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        shown = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        names = shown if name is None else [pick(book.sheet_names, name)]
        sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in names]
    filled: dict[str, Any] = {sheet.name: sheet for sheet in sheets if sheet.start is not None}
    sheet = filled[pick([one for one in filled if _holds_table(filled[one])] or filled, None)]
    limits.check_size(sheet.height * sheet.width, limits.MAX_WORKBOOK_CELLS, "cells in a sheet")
    rows = sheet.to_python()
    return Grid(
        columns=to_columns((list(map(_text, row)) for row in rows), len(rows[0])),
        lines=sheet.start[0] + 1 + np.arange(len(rows)),
        fields=np.full(len(rows), len(rows[0])),
        stored=np.array([[type(cell) in (float, time, timedelta) for cell in row] for row in rows]),
    )


def _holds_table(sheet: Any) -> bool:
    """A page of notes has its text in one column, and hardly a number."""
    rows = [[cell for cell in row if cell != ""] for row in sheet.to_python(nrows=100)]
    return sum(len(row) > 1 or not {int, float}.isdisjoint(map(type, row)) for row in rows) > 1


def _text(cell: object) -> str:
    """The cell as a CSV file would hold it, with every digit. An error cell comes as empty text."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) else tidy(str(cell))


def _check_size(archive: zipfile.ZipFile) -> None:
    """calamine fills a sheet's whole rectangle, and copies shared text into each cell that uses it.

    A small file could thus abort the process.
    """
    size = sum(member.file_size for member in archive.infolist())
    limits.check_size(size, limits.MAX_WORKBOOK_BYTES, "bytes once unpacked")
    names = archive.namelist()
    if "content.xml" not in names and "xl/workbook.xml" not in names:
        raise DataError("This is a binary workbook or a document. Save the table as .xlsx or CSV.")
    lengths = [
        len("".join(entry.itertext()))
        for name in names
        if name.lower().endswith("sharedstrings.xml")
        for entry in _elements(archive.open(name), "si")
    ]
    cells = text = 0
    for name in names:
        if name == "content.xml":
            area, copied = _ods_size(archive.open(name))
        elif "sheets/" in name and name.endswith(".xml"):
            area, copied = _xlsx_size(archive.open(name), lengths, quick=size > 5_000_000)
        else:
            continue
        cells, text = cells + area, text + copied
        limits.check_size(cells, limits.MAX_WORKBOOK_CELLS, "cells, counting from A1")
        limits.check_size(text, limits.MAX_WORKBOOK_BYTES, "bytes of text")


def _xlsx_size(xml: IO[bytes], lengths: list[int], quick: bool) -> tuple[int, int]:
    """The cells from A1 to the last value, and the shared text that they use.

    With `quick`, the size that the sheet states is believed, which spares a second pass.
    """
    height = width = text = 0
    for row in _elements(xml, "row", "dimension"):
        if quick and ":" in row.get("ref", ""):
            # The stated size also covers empty cells with a format, so only a small one settles it.
            area = prod(_place(row.attrib["ref"].partition(":")[2]))
            if area < 2_000_000 and area * max(lengths, default=0) < limits.MAX_WORKBOOK_BYTES:
                return area, 0
        if cells := [cell for cell in row if len(cell)]:
            height, width = map(max, (height, width), _place(cells[-1].get("r", "")))
            text += sum(lengths[int(c[-1].text or 0)] for c in cells if c.get("t") == "s")
    return height * width, text


def _ods_size(xml: IO[bytes]) -> tuple[int, int]:
    """The same for all sheets of an OpenDocument file, where a row or a cell can stand for many."""
    cells = height = width = rows = text = 0
    for row in _elements(xml, "table-row", "table"):
        if row.tag == f"{_ODS}table":
            cells, height, width, rows = cells + height * width, 0, 0, 0
            continue
        down, column = int(row.get(f"{_ODS}number-rows-repeated", 1)), 0
        rows += down
        for cell in row:
            column += (across := int(cell.get(f"{_ODS}number-columns-repeated", 1)))
            if any("value" in attribute for attribute in cell.attrib):
                height, width = rows, max(width, column)
                text += down * across * len("".join([*cell.itertext(), *cell.attrib.values()]))
    return cells, text


def _elements(xml: IO[bytes], *tags: str) -> Iterator[Element]:
    for _, element in iterparse(xml):
        if element.tag.endswith(tags) and element.tag.rpartition("}")[2] in tags:
            yield element
            element.clear()


def _place(reference: str) -> tuple[int, int]:
    """The row and the column of a cell such as AB12."""
    letters = reference.rstrip("0123456789")
    column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))
    return int(reference[len(letters) :] or 0), column
