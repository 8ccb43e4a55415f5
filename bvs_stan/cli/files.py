"""The files that a command reads and writes."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from bvs_stan import datasets
from bvs_stan.arguments import suggestion
from bvs_stan.cli.options import READING, flag, given
from bvs_stan.errors import DataError, OptionError
from bvs_stan.tables import atomic_write
from bvs_stan.tables.frames import Table
from bvs_stan.tables.paths import file_path
from bvs_stan.tables.reading import read_file

EXAMPLES: dict[str, Callable[[], pd.DataFrame]] = {
    "example:credit": datasets.german_credit,
    "example:statlog": partial(datasets.german_credit, full=True),
    "example:lesson": partial(datasets.lesson, seed=1),
}


def read_data(name: str, args: Namespace) -> Table:
    """The table in a file or, if there is no file of that name, a bundled one."""
    if not name.startswith("example:") or os.path.lexists(name):
        options = given(args, READING)
        return read_file(name, _by_column(options.pop("na", [])), **options)
    if name not in EXAMPLES:
        raise DataError(f"There is no file or example {name!r}. {suggestion(name, EXAMPLES)}")
    refuse(given(args, READING), "the bundled data")
    return Table.of(EXAMPLES[name]())


def refuse(keywords: Iterable[str], subject: str) -> None:
    """Refuse options that would have no effect."""
    if flags := [flag(keyword) for keyword in keywords]:
        raise OptionError(f"Leave out {', '.join(flags)}, which cannot apply to {subject}.")


def numbered(name: str, count: int) -> list[str]:
    """A file for each of several results: `fit-1.nc`, `fit-2.nc`. A single one keeps the name."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    return [name] if count == 1 else [f"{stem}-{i + 1}{suffix}" for i in range(count)]


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, a file that cannot be written or that something else needs."""
    taken = dict.fromkeys(map(file_path, inputs), "an input")
    for name in outputs:
        if name is None:
            continue
        path = file_path(name)
        for other, role in taken.items():
            if _same_file(path, other):
                raise OptionError(f"Writing {name!r} would overwrite {role}. Choose another name.")
        with suppress(_Rehearsed), atomic_write(path):
            raise _Rehearsed
        taken[path] = "another output"


def check_saves(names: Iterable[str]) -> None:
    """Refuse to save a fit over anything but another: a slip must not cost a file of data."""
    for name in names:
        path = file_path(name)
        if path.is_file() and path.stat().st_size and not holds_fit(name):
            raise OptionError(
                f"--save would overwrite {name!r}, which is not a saved fit. Choose another name, "
                "or delete that file."
            )


def holds_fit(name: str) -> bool:
    """Whether there is a saved fit of this name."""
    from bvs_stan.storage.seal import is_sealed

    path = file_path(name)
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return is_sealed(file)
    return False


def _by_column(words: list[str]) -> dict[str | None, list[str]]:
    """The codes of `--na`: `age=99` is for one column, and the others, under None, for all."""
    codes: dict[str | None, list[str]] = {}
    for word in words:
        column, _, code = word.rpartition("=")
        codes.setdefault(column.strip("`") or None, []).append(code)
    return codes


class _Rehearsed(Exception):
    """Abandons a write that was only begun to see whether it could be."""


def _same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)
