"""CSV and its relatives, from bytes to rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bvs_stan.errors import DataError, OptionError
from bvs_stan.tables import limits
from bvs_stan.tables.clean import count, read_clean
from bvs_stan.tables.columns import is_number
from bvs_stan.tables.header import split_header
from bvs_stan.tables.rows import Body, Row, gather, tidy

# A tie goes to the earliest, since commas also turn up inside numbers and text.
_SEPARATORS = "\t;|,"
_SEP_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def split(data: bytes, file: Path, options: dict[str, Any]) -> Body:
    """The names and cells of a text file."""
    if "encoding" in options or not _is_tidy_utf8(data):
        data = tidy(_decoded(bytes(data), options.get("encoding"))).encode()
    sep = options.get("sep")
    if data.find(b"\0") >= 0:
        raise DataError(
            "The file is neither text nor in a format that is read. Export the table as CSV or, if "
            "it is text, pass encoding= (such as 'utf-16-le')."
        )
    if declared := _SEP_LINE.match(data):
        sep, data = sep or declared[1].decode(), data[declared.end() :]
    sample = list(islice(filter(str.strip, _lines(data)), 10))
    if not sample:
        raise DataError("The file is empty.")
    if len("".join(sample)) < 20_000:
        sample = list(islice(filter(str.strip, _lines(data)), 100))
    sep = sep or _separator(sample)
    width, tail = _shape(sample, sep)[0], data[-100:]
    end = "\n" if data.find(b"\n") >= 0 else "\r"
    height = count(data, end) + 1 - tail[len(tail.rstrip(b"\r\n")) :].count(end.encode())
    limits.check_shape(height, width)

    quoted = sample[len(sample) // 2].startswith('"')
    top = split_header(_rows(data, sep), width, options.get("header"), sep, quoted)
    plain = sep == "\t" or (sep != " " and data.find(b"\t") < 0)
    body = plain and read_clean(data, file, top, height, sep, options.get("decimal"))
    return body or gather((row for row in _rows(data, sep) if row.line > top.end), top.names, sep)


def _is_tidy_utf8(data: bytes) -> bool:
    """Whether a large file can be spared its decoding.

    A no-break space is C2 A0. Separate accents, and all else that needs tidying, start from CC.
    """
    highest = np.frombuffer(data, np.uint8)[3 * (data[:3] == codecs.BOM_UTF8) :].max(initial=0)
    if (
        highest < 128
        or highest >= 0xCC
        or (data.find(b"\xc2") >= 0 and data.find(b"\xc2\xa0") >= 0)
    ):
        return highest < 128
    ends = pa.py_buffer(np.array([0, len(data)], np.int64))
    with suppress(pa.ArrowInvalid):
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data)).validate(full=True)
        return True
    return False


def _decoded(data: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    try:
        if encoding is not None:
            return data.decode(encoding)
    except UnicodeError as error:
        raise DataError(f"The file is not {encoding} text ({error}). Change encoding=.") from error
    except (LookupError, TypeError) as error:
        raise OptionError(f"encoding must be a name such as 'cp1252', not {encoding!r}.") from error
    # Its scores are tuned to prose, and take a UTF-8 "AÇÃO" in a table for Windows-1252. With
    # nothing to score, a byte-order mark decides, or else the first encoding that is valid.
    known = ["utf_8", "cp1252", "utf_16"]
    match = from_bytes(data, 1, 1, np.inf, cp_isolation=known, preemptive_behaviour=False).best()
    if match and match.encoding != "cp1252":
        return str(match)
    text = data.decode(errors="replace")
    # Bytes of other encodings seldom happen to form a UTF-8 accent.
    accents = len(text) - len(text.encode("ascii", "ignore"))
    if "\0" not in text and (match is None or accents > 1.2 * text.count("\ufffd")):
        before = text[: text.find("\ufffd")].split("\n")
        raise DataError(
            f"Line {len(before)} has a byte that is not UTF-8, after {before[-1][-30:]!r}. Retype "
            "that character or, if the file has another encoding, pass encoding=."
        )
    return str(match or text)


def _separator(sample: list[str]) -> str:
    """The separator that gives most lines the same number of fields, under a header that fits."""
    shapes = {sep: _shape(sample, sep) for sep in _SEPARATORS}
    best = max(shapes, key=lambda sep: shapes[sep][1])
    (width, support, header), (words, spaced, named) = shapes[best], _shape(sample, " ")
    if not set(sample[0]) & set(_SEPARATORS) and all(map(is_number, sample[1:])):
        if spaced < len(sample) - 1 or not spaced:
            return ";"  # One column, whose commas and spaces belong to its numbers.
        if named < words:
            raise DataError(
                f"{sample[1].strip()!r} could be one number or several. Pass sep=';' if the file "
                "has one column, or else sep='whitespace'."
            )
    # Commas that only ever stand between digits belong to the numbers.
    divides = re.search(r"[\t;|]|\D,|,\D", "".join(sample))
    fits = divides and header >= max(2, width - 1) and 2 * support > spaced
    aligned = spaced == len(sample) and (support < spaced - 1 or "\t\t" in sample[0])
    if best == "\t" and aligned and named == words:
        return " "
    # Without numbers, only the same width throughout tells a table from a column of phrases.
    numeric = any(map(is_number, sample[len(sample) // 2].split()))
    enough = len(sample) / 2 if numeric else len(sample) - sample[0].startswith('"')
    if not fits and spaced >= max(enough, 1) and (not support or named >= max(2, words - 1)):
        return " "
    return best if support else ","


def _shape(sample: list[str], sep: str) -> tuple[int, int, int]:
    """The usual number of fields, how many lines have it, and the fields of a possible header."""
    lines = [_spaced(line) for line in sample] if sep == " " else sample
    if not any(sep in line for line in lines):
        return 1, 0, 1
    records: list[list[str]] = []
    with suppress(csv.Error):  # Reported, with its line, when the whole file is read.
        records.extend(csv.reader(lines, delimiter=sep, skipinitialspace=True))
    widths = Counter(len(record) for record in records if len(record) > 1)
    width = max(widths, key=lambda width: (width * widths[width] ** 2, width), default=1)
    # A line of a CSV file with a space in it is not a header with spaces between its names.
    named = (r for r in records[:40] if sep != " " or not re.search("[,;|]", "".join(r)))
    words = [len(r) for r in named if len(r) <= width and not any(map(is_number, r[:50]))]
    return width, widths[width], max(words, default=0)


def _spaced(line: str) -> str:
    """A line that spaces and tabs divide, as the csv module takes it. R writes a quote as \\"."""
    if "'" in line and '"' not in line:
        line = re.sub(r"(?<!\S)'([^']*)'(?!\S)", r'"\1"', line)
    return line.replace("\t", " ").strip().replace('\\"', '""')


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8-sig")


def _rows(data: bytes, sep: str) -> Iterator[Row]:
    padded_quote = re.compile(f'" +(?=[{re.escape(sep)}\n]|$)')
    lines = (
        _spaced(line) + "\n" if sep == " " else padded_quote.sub('"', line) for line in _lines(data)
    )
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True), 1
    try:
        for record in reader:
            yield Row(line, list(map(str.strip, record)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {line} has a quotation mark that is not closed, or an overlong cell ({error}). "
            'Close or remove the mark; inside a quoted cell it is written "".'
        ) from error
