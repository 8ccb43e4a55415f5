"""The Stan programs: where they are, their text, and their failures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path

from bvs_stan.arguments import suggestion
from bvs_stan.errors import EngineError

INCLUDE = re.compile(r'[ \t]*#include[ \t]+["<]?([^\s">]+)[">]?')


def program_path(name: str) -> Path:
    """The file of the shipped program `name`, such as "glm"."""
    programs = shipped_programs()
    if name not in programs:
        raise EngineError(f"There is no Stan program {name!r}. {suggestion(name, programs)}")
    return programs[name]


@cache
def shipped_programs() -> dict[str, Path]:
    """The file of every shipped program, by name."""
    folder = Path(str(resources.files("bvs_stan.stan")))
    return {path.stem: path for path in sorted(folder.glob("*.stan"))}


def program_text(program: Path) -> str:
    """The program with each `#include` replaced by that file from the program's folder.

    Both engines compile and cache this one text, so an edit to an included file is never missed.
    """
    return _shipped_text(program) if program in shipped_programs().values() else _text(program)


def _text(program: Path) -> str:
    return "\n".join(text for *_, text in program_lines(program))


# One fit asks several times, and only a user's files can change.
_shipped_text = cache(_text)


def program_lines(program: Path, *includers: Path) -> Iterator[tuple[str, int, str]]:
    """Each line of that text, after the name of its file and its number there."""
    if program in includers:
        raise EngineError(f"The Stan file {program} includes itself.")
    try:
        text = program.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise EngineError(f"The Stan file {program} cannot be read: {error.strerror}.") from error
    for number, line in enumerate(text.split("\n"), 1):
        if include := INCLUDE.match(line):
            folder = (*includers, program)[0].parent
            yield from program_lines(folder / include[1], *includers, program)
            line = line[include.end() :]
        if line or not include:
            yield program.name, number, line


@contextmanager
def stan_errors(program: Path) -> Iterator[None]:
    """Turn a failure to load or run `program` into our own error."""
    try:
        yield
    except EngineError:
        raise
    except (RuntimeError, ValueError, OSError) as error:
        raise EngineError(f"Stan could not run {program.name}: {error}") from error
