"""CSV and its relatives, from bytes to a grid."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bvs_stan.errors import DataError, OptionError
from bvs_stan.tables import limits
from bvs_stan.tables.columns import is_number
from bvs_stan.tables.grid import Cells, Grid, matches, tidy, to_columns
from bvs_stan.tables.sources import arrow_file

# A tie goes to the earliest, since commas also turn up inside numbers and text.
_SEPARATORS = "\t;|,"
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def split(data: bytes, encoding: str | None, sep: str | None) -> Grid:
    """The cells of a text file."""
    data = _as_utf8(data, encoding)
    if declared := _SEP_LINE.match(data):
        sep, data = sep or declared[1].decode(), data[declared.end() :]
    sample = list(islice(filter(str.strip, _lines(data)), 10))
    if not sample:
        raise DataError("The file is empty.")
    if len("".join(sample)) < 20_000:
        sample = list(islice(filter(str.strip, _lines(data)), 100))
    sep = sep or _separator(sample)
    width = _shape(sample, sep)[0]
    height = max(_count(data, b"\n"), _count(data, b"\r")) + (data[-1] not in b"\r\n")
    limits.check_shape(height, width)

    if sep != " " and (columns := _regular(data, sep, width, height)):
        starts, fields = np.arange(1, height + 1), np.full(height, width)
    else:
        shapes: list[tuple[int, int]] = []
        columns = to_columns(_evened(data, sep, width, shapes), width)
        starts, fields = np.array(shapes).T
    quoted = sample[len(sample) // 2].startswith('"')
    return Grid(columns, starts, fields, np.broadcast_to(False, (len(starts), width)), sep, quoted)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    try:
        if encoding is None and _is_tidy_utf8(bare := data.removeprefix(codecs.BOM_UTF8)):
            data = bare
        else:
            data = tidy(_detected(data) if encoding is None else data.decode(encoding)).encode()
    except UnicodeError as error:
        raise DataError(f"The file is not {encoding} text ({error}). Change encoding=.") from error
    except (LookupError, TypeError) as error:
        raise OptionError(f"encoding must be a name such as 'cp1252', not {encoding!r}.") from error
    if b"\0" in data:
        raise DataError(
            "The file is neither text nor in a format that is read. Export the table as CSV or, if "
            "it is text, pass encoding= (such as 'utf-16-le')."
        )
    return data


def _is_tidy_utf8(data: bytes) -> bool:
    """Whether the accents are in order, which spares a large file its decoding."""
    if data.isascii():
        return True
    codes = np.frombuffer(data, np.uint8)
    near = codes > 127
    near[:-1] |= near[1:]  # The letter before an accent may be part of it.
    accents = codes[near].tobytes().decode(errors="replace")
    return "\ufffd" not in accents and tidy(accents) == accents


def _detected(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Its scores are tuned to prose, and take a UTF-8 "AÇÃO" in a table for Windows-1252. With
    # nothing to score, a byte-order mark decides, or else the first encoding that is valid.
    known = ["utf_8", "cp1252", "utf_16"]
    match = from_bytes(data, 1, 1, np.inf, cp_isolation=known, preemptive_behaviour=False).best()
    if match and match.encoding != "cp1252":
        return str(match)
    text = data.decode(errors="replace")
    strays = text.count("\ufffd")
    # Bytes of other encodings seldom happen to form a UTF-8 accent.
    if "\0" not in text and len(text) - len(text.encode("ascii", "ignore")) > 1.2 * strays:
        before = text[: text.find("\ufffd")].split("\n")
        raise DataError(
            f"Line {len(before)} has a byte that is not UTF-8, after {before[-1][-30:]!r}, but "
            "other accents are. Retype that character or, for another encoding, pass encoding=."
        )
    if match is None and "\0" not in text:
        raise DataError("The text is not UTF-8, Windows-1252 or UTF-16. Name it with encoding=.")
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
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def _count(data: bytes, byte: bytes) -> int:
    """As bytes.count, which takes a third of the time that parsing does."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**18 + 1)
    return sum(int(np.count_nonzero(part == ord(byte))) for part in blocks) if byte in data else 0


def _regular(data: bytes, sep: str, width: int, height: int) -> list[Cells] | None:
    """Arrow's columns, if each line is one whole row. It cannot tell the line of any other."""
    from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

    names = list(map(str, range(width)))
    try:
        columns = read_csv(
            arrow_file(data),
            # Every block makes a chunk of every column, so a wide table needs long blocks.
            ReadOptions(column_names=names, block_size=max(2**22, min(width * 2**15, 2**29))),
            ParseOptions(delimiter=sep, ignore_empty_lines=False),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    for j, cells in enumerate(columns if b" " in data or b"\t" in data else []):
        if any(map(_is_padded, cells.chunks)):
            columns[j] = pc.ascii_trim_whitespace(cells)
            # After a space, Arrow takes a quotation mark for text.
            if matches(columns[j], '".*').any():
                return None
    return columns if len(columns[0]) == height else None


def _is_padded(cells: pa.StringArray) -> bool:
    """Whether a cell may start or end with a space, which is quicker to see than to trim."""
    _, offsets, content = cells.buffers()
    text = np.frombuffer(content or b"", np.uint8)
    if text.min(initial=255) > ord(" "):
        return False
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
    return min(text.take(at, mode="clip").min() for at in (ends, ends - 1)) <= ord(" ")


def _evened(
    data: bytes, sep: str, width: int, shapes: list[tuple[int, int]]
) -> Iterator[list[str]]:
    """Each record at the common width; its line and true width are added to `shapes`."""
    if b'" ' in data and sep != " ":
        data = re.sub(f'" +(?=[{re.escape(sep)}\r\n])'.encode(), b'"', data)
    lines = (_spaced(line) + "\n" for line in _lines(data)) if sep == " " else _lines(data)
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True), 1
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
