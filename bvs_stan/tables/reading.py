"""Reading a table from a file."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from bvs_stan.arguments import one_of, whole_number
from bvs_stan.errors import DataError, LimitError, OptionError
from bvs_stan.tables import delimited, sources, typed, workbook
from bvs_stan.tables.codes import Codes, checked_codes, without_codes
from bvs_stan.tables.frames import Table, check_names, to_table
from bvs_stan.tables.paths import file_path

# How each format starts. Stata, SPSS and SAS have pyreadstat's name for theirs.
_FORMATS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet file": rb"PAR1\x15",
    "R file": rb"RD[ABX][23]\n|[BX]\n[\0\2\3]\0|A\n[23]\n\d{6}\n",
    "Stata file (dta)": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS file (sav)": rb"\$FL[23]",
    "SPSS file (por)": rb".{40}ASCII SPSS PORT FILE",
    "SAS file (sas7bdat)": rb"\0{12}\xc2\xea\x81",
    "SAS file (xport)": rb"HEADER RECORD\*{7}LIB",
}
_UNREAD = {
    "a web page or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table|head|meta)",
    "JSON": rb'\s*(\[\s*)?\{\s*"',
    "a PDF document or a picture": rb"%PDF|\x89PNG|\xff\xd8\xff",
    "a 7z, RAR, tar or Zstandard archive": rb"7z\xbc\xaf|Rar!|.{257}ustar|\x28\xb5\x2f\xfd",
    "an HDF5 file, such as a saved fit": rb"\x89HDF",
    "an SQLite database": rb"SQLite format",
    "a Feather file": rb"ARROW1|FEA1",
    "a MATLAB file": rb"MATLAB \d",
    "a Python pickle": rb"\x80[\2-\5]",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | bool | None = None,
    na: Any = None,
) -> pd.DataFrame:
    """Read a table from text, a workbook, or a Parquet, Stata, SPSS, SAS or R file.

    Titles, empty rows, closing notes and totals are left out. The options are needed only when
    a file is ambiguous, and the error then says which one to pass.

    Parameters
    ----------
    path : path-like
        The file, which may be zipped, or "-" for standard input. Its content decides the format.
    sheet : str, optional
        Which of several tables: a workbook's sheet, an R object or a file in a zip.
    sep : str, optional
        The character between fields, or "whitespace" for runs of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text; the other one then separates thousands.
    encoding : str, optional
        A text file's encoding, if it is not UTF-8, Windows-1252 or UTF-16.
    header : int or False, optional
        The line with the column names, counting from 1 as an editor or spreadsheet does.
        With False, the columns are named `column1`, `column2` and so on.
    na : value, list or dict, optional
        Codes that stand for missing, such as ``[-99, "refused"]`` or ``{"age": -99}``.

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
    options = {"sheet": sheet, "sep": sep, "decimal": decimal, "encoding": encoding}
    return read_file(path, na, header=header, **options).frame


def read_file(path: str | os.PathLike[str], na: Any = None, **options: Any) -> Table:
    """The frame of `read_table`, with the lines and the text that it came from."""
    file, given = file_path(path), {k: _checked(k, v) for k, v in options.items() if v is not None}
    try:
        data, sheet = sources.content(file, given.pop("sheet", None))
        return _table(data, file, sheet, checked_codes(na), given)
    except (DataError, LimitError) as error:
        name = "Standard input" if str(file) == "-" else file
        raise type(error)(f"{name}: {error}") from error.__cause__


def _table(data: bytes, file: Path, sheet: str | None, na: Codes, given: dict[str, Any]) -> Table:
    if unread := _format(data, _UNREAD):
        raise DataError(f"This is {unread}, which is not read. Save the table in it as CSV.")
    kind = _format(data, _FORMATS) or "text file"
    allowed = {"text file": given, "workbook": ["sheet", "header", "decimal"], "R file": ["sheet"]}
    for name in [*given, *["sheet"] * (sheet is not None)]:
        if name not in allowed.get(kind, []):
            raise OptionError(f"{name}= does not apply to this {kind}; leave it out.")
    if kind == "text file":
        return to_table(delimited.split(data, file, given), given.get("decimal"), na)
    with sources.reading(kind):
        if kind == "workbook":
            body = workbook.read_sheet(bytes(data), sheet, given.get("header"))
            return to_table(body, given.get("decimal"), na)
        frame, labels = typed.read(bytes(data), kind, sheet)
        check_names(names := list(frame := frame.rename(columns=str)))
        # A code may be given as the number or as its label.
        frame = typed.with_labels(without_codes(frame, names, na), labels)
        return Table.of(without_codes(frame, names, na))


def _format(data: bytes, starts: dict[str, bytes]) -> str | None:
    return next((kind for kind in starts if re.match(starts[kind], data[:300], re.DOTALL)), None)


def _checked(name: str, value: Any) -> Any:
    """An option as the readers take it. `header` becomes a line number, 0 for none."""
    if name == "header":
        return (
            int(value) if isinstance(value, bool) else whole_number("header (a line number)", value)
        )
    if name == "sep" and value in ("whitespace", "\\s+", "tab", "\\t"):
        return "\t" if value in ("tab", "\\t") else " "
    if name == "sep" and value not in list("\t !#$%&*,/:;@\\^_|~"):
        raise OptionError(
            f"sep must be a character such as ';', 'tab' or 'whitespace', not {value!r}."
        )
    return one_of(name, value, [".", ","]) if name == "decimal" else value
