"""Excel and OpenDocument workbooks, from bytes to a grid."""

import io
from datetime import date
from typing import Any

import numpy as np

from bvs_stan.arguments import listing, suggestion
from bvs_stan.errors import BvsError, DataError, OptionError
from bvs_stan.tables import arrow, limits
from bvs_stan.tables.expansion import check_expansion
from bvs_stan.tables.grid import Grid, tidy

_SAMPLE_ROWS = 100


def read_sheet(data: bytes, sheet: str | None) -> Grid:
    """The cells of the named sheet, or of the only one that holds a table."""
    try:
        rows, first_row = _load(data, sheet)
    except (BvsError, KeyboardInterrupt, SystemExit):
        raise
    # A panic in calamine's Rust arrives as a BaseException that cannot be imported.
    except BaseException as error:
        raise DataError(
            f"The file is damaged, protected by a password, or not a workbook ({error}). "
            "Save it again as .xlsx or CSV."
        ) from error
    width = len(rows[0])
    return Grid(
        columns=arrow.transpose((list(map(_text, row)) for row in rows), width),
        lines=first_row + np.arange(len(rows)),
        fields=np.full(len(rows), width),
        stored=np.array([[type(cell) is float for cell in row] for row in rows]),
    )


def _load(data: bytes, name: str | None) -> tuple[list[list[Any]], int]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(b"PK"):
        check_expansion(data)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        if name is not None and name not in book.sheet_names:
            raise OptionError(f"No sheet is named {name!r}. {suggestion(name, book.sheet_names)}")
        shown = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        names = shown if name is None else [name]
        sheet = _only_table([book.get_sheet_by_name(n, load_merged_cells=False) for n in names])
    limits.check_size(sheet.height * sheet.width, limits.MAX_WORKBOOK_CELLS, "cells in a sheet")
    return sheet.to_python(), sheet.start[0] + 1


def _only_table(sheets: list[Any]) -> Any:
    filled = [sheet for sheet in sheets if sheet.start is not None]
    tables = [sheet for sheet in filled if _holds_table(sheet)] or filled
    if not tables:
        raise DataError("The sheet is empty.")
    if len(tables) > 1:
        names = [sheet.name for sheet in tables]
        raise DataError(
            f"Several sheets could hold the data: {listing(names, most=12)}. Choose one with "
            f"sheet=, such as sheet={names[0]!r}."
        )
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    """A page of notes has its text in one column, and hardly a number."""
    rows = [[cell for cell in row if cell != ""] for row in sheet.to_python(nrows=_SAMPLE_ROWS)]
    return sum(len(row) > 1 or not {int, float}.isdisjoint(map(type, row)) for row in rows) > 1


def _text(cell: object) -> str:
    """The cell as a CSV file would hold it, with every digit. An error cell comes as empty text."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) else tidy(str(cell))
