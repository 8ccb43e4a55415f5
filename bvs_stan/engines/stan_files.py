"""The Stan programs: where they are, their text, and their failures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from bvs_stan.arguments import suggestion
from bvs_stan.errors import EngineError

INCLUDE = re.compile(r'^[ \t]*#include[ \t]+["<]?([^\s">]+)[">]?', re.MULTILINE)


def program_path(name: str) -> Path:
    """The file of the shipped program `name`, such as "glm"."""
    programs = shipped_programs()
    if name not in programs:
        raise EngineError(f"There is no Stan program {name!r}. {suggestion(name, programs)}")
    return programs[name]


def shipped_programs() -> dict[str, Path]:
    """The file of every shipped program, by name."""
    folder = Path(str(resources.files("bvs_stan.stan")))
    return {path.stem: path for path in sorted(folder.glob("*.stan"))}


def program_text(program: Path) -> str:
    """The program with each `#include` replaced by that file from the program's folder.

    Both engines compile and cache this one text, so an edit to an included file is never missed.
    """
    try:
        text = program.read_text(encoding="utf-8")
    except OSError as error:
        raise EngineError(f"The Stan file {program} cannot be read: {error.strerror}.") from error
    return INCLUDE.sub(lambda match: program_text(program.parent / match[1]), text)


@contextmanager
def stan_errors(program: Path) -> Iterator[None]:
    """Turn a failure to load or run `program` into our own error."""
    try:
        yield
    except EngineError:
        raise
    except (RuntimeError, ValueError, OSError) as error:
        raise EngineError(f"Stan could not run {program.name}: {error}") from error
