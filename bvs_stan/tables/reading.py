"""Reading a table from a file."""

import os
from pathlib import Path

import pandas as pd

from bvs_stan.arguments import one_of, whole_number
from bvs_stan.errors import DataError, LimitError, OptionError
from bvs_stan.tables import arrow, delimited, limits, workbook
from bvs_stan.tables.frames import Table, check_names, to_table
from bvs_stan.tables.paths import file_path

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | bool | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, OpenDocument or Parquet file.

    Titles, empty rows, closing notes and totals are left out. The options are needed only when
    a file is ambiguous, and the error then says which one to pass.

    Parameters
    ----------
    path : path-like
        The file. Its content decides the format, whatever its extension.
    sheet : str, optional
        The name of a workbook's sheet. By default, the only visible one that holds a table.
    sep : str, optional
        The character between fields. By default a comma, semicolon, tab or bar.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text; the other one then separates thousands.
    encoding : str, optional
        A text file's encoding, if it is not UTF-8, Windows-1252 or UTF-16.
    header : int or False, optional
        The line with the column names, counting from 1 as an editor or spreadsheet does.
        With False, the columns are named `column1`, `column2` and so on.

    Returns
    -------
    DataFrame
        A column of numbers with a stray word stays text, which a formula refuses to use.

    Raises
    ------
    DataError
        If the file is missing, damaged or ambiguous.
    LimitError
        Past 1 GB, 50 million cells (10 million in a workbook) or 100,000 columns.
    """
    return read_file(
        path, sheet=sheet, sep=sep, decimal=decimal, encoding=encoding, header=header
    ).frame


def read_file(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | bool | None = None,
) -> Table:
    """The frame of `read_table`, with the lines and the text that it came from."""
    file, line, sep = file_path(path), _header_line(header), _separator(sep)
    if decimal is not None:
        one_of("decimal", decimal, [".", ","])
    try:
        data = _content(file)
        if data.startswith(_PARQUET):
            _refuse_options(
                "a Parquet file",
                sheet=sheet,
                sep=sep,
                decimal=decimal,
                encoding=encoding,
                header=header,
            )
            frame = arrow.read_parquet(data).rename(columns=str)
            check_names(list(frame))
            return Table.of(frame)
        if data.startswith(_WORKBOOK):
            _refuse_options("a workbook", sep=sep, encoding=encoding)
            return to_table(workbook.read_sheet(data, sheet), line, decimal)
        _refuse_options("a text file", sheet=sheet)
        text = delimited.decode(data, encoding)
        del data  # Each form of a large file is freed as soon as the next exists.
        grid = delimited.split(text, sep)
        del text
        return to_table(grid, line, decimal)
    except (DataError, LimitError) as error:
        raise type(error)(f"{file}: {error}") from error.__cause__


def _content(file: Path) -> bytes:
    try:
        limits.check_size(file.stat().st_size, limits.MAX_BYTES, "bytes")
        if not file.is_file():
            raise DataError("This is a folder or a device. Give the name of a file.")
        return file.read_bytes()
    except OSError as error:
        raise DataError(f"{error.strerror}. Check the name and the folder.") from error


def _header_line(header: int | bool | None) -> int | None:
    """The checked `header` option as a line number, 0 for none."""
    if header is None:
        return None
    if isinstance(header, bool):
        return int(header)
    return whole_number("header (a line number)", header)


def _separator(sep: str | None) -> str | None:
    if sep in ("\\t", "tab"):  # A real tab is hard to type in a shell.
        return "\t"
    if sep is not None and sep not in list("\t !#$%&*,/:;@\\^_|~"):
        raise OptionError(f"sep must be one character such as ',', ';' or 'tab', not {sep!r}.")
    return sep


def _refuse_options(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise OptionError(f"{name}= does not apply to {kind}; leave it out.")
