"""The bytes of a file, a pipe or an archive."""

import bz2
import gzip
import io
import lzma
import mmap
import sys
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from bvs_stan.arguments import listing, suggestion
from bvs_stan.errors import BvsError, DataError, OptionError
from bvs_stan.tables import limits

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}


def content(file: Path, sheet: str | None) -> tuple[bytes, str | None]:
    """The unpacked bytes, and `sheet` unless it has served to pick a file from a zip."""
    data = _read(file)
    with reading("archive"):
        if data[:4] == b"PK\x03\x04":
            archive = zipfile.ZipFile(io.BytesIO(data))
            if _OFFICE_PARTS.isdisjoint(names := archive.namelist()):
                # A Mac adds hidden files to every zip.
                names = [name for name in names if name.rpartition("/")[2][:1] not in ("", ".")]
                chosen, sheet = (names[0], sheet) if len(names) == 1 else (pick(names, sheet), None)
                data = _within_limit(archive.open(chosen))
        for start, codec in _COMPRESSED.items():
            if data[: len(start)] == start:
                data = _within_limit(codec.open(io.BytesIO(data)))
    return data, sheet


def pick(names: Collection[str], sheet: str | None) -> str:
    """The table that `sheet` names, or the only one."""
    if not names:
        raise DataError("The file holds no table.")
    if sheet is None and len(names) > 1:
        raise DataError(
            f"The file holds several tables: {listing(names, most=12)}. Choose one with sheet=, "
            f"such as sheet={next(iter(names))!r}."
        )
    if sheet is not None and sheet not in names:
        raise OptionError(f"No sheet or table is named {sheet!r}. {suggestion(sheet, names)}")
    return next(iter(names)) if sheet is None else sheet


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a file of this kind into a refusal."""
    try:
        yield
    except (BvsError, KeyboardInterrupt, SystemExit):
        raise
    # A panic in calamine's Rust arrives as a BaseException that cannot be imported.
    except BaseException as error:
        raise DataError(
            f"This {kind} cannot be read ({error}). It may be damaged or have a password. Save the "
            "table again, or export it as CSV."
        ) from error


def arrow_file(data: bytes) -> pa.BufferReader:
    """A copy that Arrow owns: before version 24, its threads abort at exit on freeing Python's."""
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return pa.BufferReader(copy)


def _read(file: Path) -> Any:
    try:
        if str(file) == "-":
            return _within_limit(sys.stdin.buffer) if sys.stdin else b""
        limits.check_size(file.stat().st_size, limits.MAX_BYTES, "bytes")
        if not (file.is_file() or file.is_fifo()):
            raise DataError("This is a folder or a device. Give the name of a file.")
        with file.open("rb") as stream:
            if not file.is_file() or file.stat().st_size < 2**22:
                return _within_limit(stream)
            # Copying a large file into memory would take half as long as parsing it.
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise DataError(f"{error.strerror}. Check the name and the folder.") from error


def _within_limit(stream: Any) -> bytes:
    whole = io.BytesIO()
    while whole.write(stream.read(2**22)):
        limits.check_size(whole.tell(), limits.MAX_BYTES, "bytes once unpacked")
    return whole.getvalue()
