"""Excel and OpenDocument workbooks, from bytes to rows."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, time, timedelta
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

import numpy as np

from bvs_stan.errors import DataError
from bvs_stan.tables import limits
from bvs_stan.tables.header import split_header
from bvs_stan.tables.rows import Body, Row, gather, tidy
from bvs_stan.tables.sources import pick

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(data: bytes, name: str | None, header: int | None) -> Body:
    """The names and cells of the named sheet, or of the only visible one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(b"PK"):
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        shown = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        names = shown if name is None else [pick(book.sheet_names, name)]
        try:
            sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in names]
        except CalamineError as error:
            if cells := re.search(r"(\d+) cells requested", str(error)):
                limits.check_size(int(cells[1]), limits.MAX_WORKBOOK_CELLS, "cells")
            raise
    filled: dict[str, Any] = {sheet.name: sheet for sheet in sheets if sheet.start is not None}
    area = sum((sheet.end[0] + 1) * (sheet.end[1] + 1) for sheet in filled.values())
    limits.check_size(area, limits.MAX_WORKBOOK_CELLS, "cells, counting from A1")
    sheet = filled[pick([one for one in filled if _holds_table(filled[one])] or filled, None)]
    values, first = sheet.to_python(), sheet.start[0] + 1
    stored = [[type(cell) in (float, time, timedelta) for cell in row] for row in values]
    rows = [Row(line, list(map(_text, row))) for line, row in enumerate(values, first)]
    top = split_header(rows, len(values[0]), header, None, False)
    body = gather((row for row in rows if row.line > top.end), top.names, None)
    return replace(body, stored=np.pad(stored, [(first, 0), (0, 0)]))


def _holds_table(sheet: Any) -> bool:
    """A page of notes has its text in one column, and hardly a number."""
    rows = [[cell for cell in row if cell != ""] for row in sheet.to_python(nrows=100)]
    return sum(len(row) > 1 or not {int, float}.isdisjoint(map(type, row)) for row in rows) > 1


def _text(cell: object) -> str:
    """The cell as a CSV file would hold it, with every digit. An error cell comes as empty text."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) else tidy(str(cell)).strip()


def _check_size(archive: zipfile.ZipFile) -> None:
    """calamine copies a text into each cell that uses it, so a small file could fill the memory."""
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
    text = 0
    for name in names:
        if name == "content.xml":
            runs = [run for row in _elements(archive.open(name), "table-row") for run in _runs(row)]
            limits.check_size(sum(cells for cells, _ in runs), limits.MAX_WORKBOOK_CELLS, "cells")
            text += sum(cells * length for cells, length in runs)
        # A cell that uses a text takes 20 bytes or more, so few sheets need to be counted.
        elif "sheets/" in name and max(lengths, default=0) * size / 20 > limits.MAX_WORKBOOK_BYTES:
            cells = (cell for row in _elements(archive.open(name), "row") for cell in row)
            text += sum(
                lengths[int(c[-1].text or 0)] for c in cells if len(c) and c.get("t") == "s"
            )
    limits.check_size(text, limits.MAX_WORKBOOK_BYTES, "bytes of text")


def _runs(row: Element) -> Iterator[tuple[int, int]]:
    """For how many cells each value stands in an OpenDocument row, and its length."""
    down = int(row.get(f"{_ODS}number-rows-repeated", 1))
    for cell in row:
        if any("value" in attribute for attribute in cell.attrib):
            across = int(cell.get(f"{_ODS}number-columns-repeated", 1))
            yield down * across, len("".join([*cell.itertext(), *cell.attrib.values()]))


def _elements(xml: IO[bytes], tag: str) -> Iterator[Element]:
    for _, element in iterparse(xml):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()
