"""CSV and its relatives, from bytes to a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from bvs_stan.errors import DataError, OptionError
from bvs_stan.tables import arrow, limits
from bvs_stan.tables.grid import Grid, tidy
from bvs_stan.tables.numbers import is_number

# A tie goes to the earliest, since commas also turn up inside numbers and text.
_SEPARATORS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?=\n)', re.IGNORECASE)
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 4_000_000


def decode(data: bytes, encoding: str | None) -> str:
    """The file's text, with one kind of line end."""
    text = tidy(_detected(data) if encoding is None else _declared(data, encoding))
    if "\0" in text:
        raise DataError(
            "The file is not text, a workbook or Parquet. Save it as CSV or, if it is text, "
            "pass encoding= (such as 'utf-16-le')."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split(text: str, sep: str | None) -> Grid:
    """The cells of the text."""
    if declared := _SEP_LINE.match(text):
        sep, text = sep or declared[1], text[declared.end() :]
    sample = list(islice(filter(str.strip, io.StringIO(text[:_SAMPLE_CHARACTERS])), _SAMPLE_LINES))
    if not sample:
        raise DataError("The file is empty.")
    sep = sep or _separator(sample)
    width, _ = _usual_width(sample, sep)
    height = text.count("\n") + (not text.endswith("\n"))
    limits.check_shape(height, width)

    # Arrow is several times faster, but takes no ragged line and no padding around quotes.
    padded = sep == " " or ('"' in text and ' "' in text)
    columns = None if padded else arrow.split_regular(text.encode(), sep, width)
    if columns and len(columns[0]) == height:
        lines, fields = np.arange(1, height + 1), np.full(height, width)
    else:
        shapes: list[tuple[int, int]] = []
        columns = arrow.transpose(_evened(text, sep, width, shapes), width)
        lines, fields = np.array(shapes).T
    return Grid(columns, lines, fields, np.zeros((len(lines), width), bool), sep)


def _detected(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Its scores are tuned to prose, and take a UTF-8 "AÇÃO" in a table for Windows-1252. With
    # nothing to score, a byte-order mark decides, or else the first encoding that is valid.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "cp1252", "utf_16"],
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise DataError(
            "The file is not UTF-8, Windows-1252 or UTF-16 text. Save it as CSV UTF-8, or pass "
            "encoding=."
        )
    return str(match)


def _declared(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise DataError(f"The file is not {encoding} text ({error}). Change encoding=.") from error
    except (LookupError, TypeError, ValueError) as error:
        raise OptionError(f"encoding must be a name such as 'cp1252', not {encoding!r}.") from error


def _separator(sample: list[str]) -> str:
    """The separator that gives most lines the same number of fields."""
    below = [line.strip() for line in sample[1:]]
    if not set(sample[0]) & set(_SEPARATORS) and all(map(is_number, below)):
        return ";"  # One column, whose commas belong to its numbers.
    support = {sep: _usual_width(sample, sep)[1] for sep in _SEPARATORS}
    if any(support.values()):
        return max(support, key=support.__getitem__)
    if below and all(" " in line and any(map(is_number, line.split())) for line in below):
        raise DataError(
            f"The fields of {below[0][:40]!r} seem to be separated by spaces. Pass sep=' ' if so, "
            "or sep=',' if the file has one column."
        )
    return ","


def _usual_width(sample: list[str], sep: str) -> tuple[int, int]:
    """The number of fields, above one if possible, that holds most cells; and on how many lines."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # Reported, with its line, when the whole file is read.
        widths.update(map(len, csv.reader(sample, delimiter=sep, skipinitialspace=True)))
    split_lines = [(width, count) for width, count in widths.items() if width > 1]
    return max(split_lines, key=lambda pair: (pair[0] * pair[1] ** 2, pair[0]), default=(1, 0))


def _evened(text: str, sep: str, width: int, shapes: list[tuple[int, int]]) -> Iterator[list[str]]:
    """Each record at the common width; its line and true width are added to `shapes`."""
    if '" ' in text and sep != " ":
        text = re.sub(f'" +(?=[{re.escape(sep)}\n])', '"', text)
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            while len(record) > width and not record[-1].strip():
                record.pop()
            shapes.append((line, len(record)))
            line = reader.line_num + 1
            yield record if len(record) == width else (record + [""] * width)[:width]
    except csv.Error as error:
        raise DataError(
            f"Line {line} has a quotation mark that is not closed, or an overlong cell ({error}). "
            'Close or remove the mark; inside a quoted cell it is written "".'
        ) from error
