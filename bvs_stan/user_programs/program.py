"""A user's Stan program with its data, held apart from the files that they came from."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, Self

import numpy as np

from bvs_stan.arguments import listing, one_or_several, suggestion
from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.engines.stan_files import program_lines
from bvs_stan.errors import DataError, OptionError, UnavailableError
from bvs_stan.user_programs.syntax import Block, Declaration, read_blocks

DEFAULT_LOG_LIK = "log_lik"
_OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")


@dataclass(frozen=True, eq=False)
class Program:
    """A program and the data that it declares.

    Attributes
    ----------
    lines
        With includes filled in: each line's file, its number there, and its text.
    observed
        The data that the likelihood scores.
    log_lik
        The variable that holds the pointwise log likelihood, if there is one.
    """

    name: str
    lines: tuple[tuple[str, int, str], ...]
    data: dict[str, np.ndarray]
    observed: tuple[str, ...]
    log_lik: str | None

    @classmethod
    def read(cls, file: Any, data: Any, observed: Any, log_lik: Any) -> Self:
        """From a user's arguments, all of which are checked."""
        from bvs_stan.engines.embedded import translate

        if not isinstance(file, str | PathLike) or "{" in Path(file).name or "\n" in str(file):
            raise OptionError("file must be the path of a Stan file. Write the program to one.")
        path = Path(file).expanduser()
        translate(path)
        bare = cls(path.name, tuple(program_lines(path)), {}, (), None)
        declared = bare.blocks["data"].declarations
        kinds = {name: one.kind for name, one in (declared | bare.outputs).items()}
        if other := [name for name, kind in kinds.items() if kind.startswith(("tuple", "complex"))]:
            raise OptionError(
                f"Tuples and complex numbers are not supported: declare {listing(other)} as real "
                "parts."
            )
        if not bare.parameters:
            raise OptionError(f"{path.name} has no parameters to sample.")
        if log_lik == DEFAULT_LOG_LIK and log_lik not in bare.outputs:
            log_lik = None
        elif log_lik is not None:
            (log_lik,) = _names("log_lik", [log_lik], bare.outputs, "a variable of the program")
        names = _names("observed", observed, declared, "in the program's data block")
        return cls(bare.name, bare.lines, _checked_data(data, declared), names, log_lik)

    def __getstate__(self) -> dict[str, Any]:
        # A Stan model cannot be pickled, and is quickly made again.
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def text(self) -> str:
        return "\n".join(text for *_, text in self.lines)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        return read_blocks(self.text)

    @property
    def parameters(self) -> dict[str, Declaration]:
        return self.blocks["parameters"].declarations

    @property
    def outputs(self) -> dict[str, Declaration]:
        """The variables that have draws."""
        declared = (self.blocks[name].declarations for name in _OUTPUT_BLOCKS)
        return {name: one for block in declared for name, one in block.items()}

    @cached_property
    def y(self) -> FloatArray:
        """The observed values, end to end."""
        return np.concatenate([self.data[name].ravel() for name in self.observed]).astype(float)

    @contextmanager
    def as_file(self, text: str | None = None) -> Iterator[Path]:
        """The program, or another text in its place, as the file that the engines take."""
        with TemporaryDirectory(prefix="bvs_stan-") as folder:
            # A saved name is only text, and must not lead out of the folder.
            path = Path(folder) / f"{Path(self.name).stem or 'program'}.stan"
            path.write_text(text or self.text, encoding="utf-8")
            yield path

    @cached_property
    def density(self) -> Density:
        """The log density as the program is written, without the constants that it drops."""
        with self.as_file() as path:
            return Density(path, self.data)

    def refuse(self, line: int, reason: str) -> NoReturn:
        """Refuse the evidence at a line's index. The reason ends with the change to make."""
        file, number, text = self.lines[line]
        where = f"{file}, line {number} (`{text.strip()[:80]}`)"
        raise UnavailableError(f"The evidence is refused at {where}: {reason}")


def _names(option: str, given: Any, known: Mapping[str, Any], place: str) -> tuple[str, ...]:
    names = one_or_several(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise OptionError(f"{option} must be the name of a variable, in quotes.")
    for name in names:
        if name not in known:
            raise OptionError(
                f"{option} names {name!r}, which is not {place}. {suggestion(name, known)}"
            )
    return tuple(dict.fromkeys(names))


def _checked_data(data: Any, declared: Mapping[str, Declaration]) -> dict[str, np.ndarray]:
    if isinstance(data, str | PathLike):
        try:
            data = json.loads(Path(data).expanduser().read_bytes())
        except (OSError, ValueError) as error:
            raise DataError(f"The data could not be read as a JSON file: {error}") from error
    if not isinstance(data, Mapping):
        raise OptionError("data must be a dict by variable, or the path of a JSON file.")
    if missing := [name for name in declared if name not in data]:
        raise DataError(f"The program declares {listing(missing)}, which the data lacks.")
    return {name: _numbers(name, data[name], one.kind == "int") for name, one in declared.items()}


def _numbers(name: str, value: Any, whole: bool) -> np.ndarray:
    try:
        # NumPy would take whatever lies under a mask for data.
        masked = isinstance(value, np.ma.MaskedArray)
        array = np.array(value.astype(float).filled(np.nan) if masked else value, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The data {name!r} must be a number or a rectangular array of numbers: {error}."
        ) from error
    if whole and not (np.isfinite(array) & (array == np.round(array))).all():
        raise DataError(f"{name!r} is declared int, but has missing values or fractions.")
    return array.astype(np.int64) if whole else array
