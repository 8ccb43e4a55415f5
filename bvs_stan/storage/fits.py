"""Writing a fit to a file, and reading it back."""

import json
from contextlib import suppress
from os import PathLike
from typing import Any, BinaryIO

import numpy as np

from bvs_stan import __version__
from bvs_stan.arguments import listing
from bvs_stan.errors import DataWarning, StorageError, warn
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.arviz_layout import DIMENSIONS, arviz_coordinates, arviz_groups
from bvs_stan.storage import netcdf, schema, seal
from bvs_stan.storage.array_pool import GROUP, ArrayPool
from bvs_stan.storage.frames import FrameWriter
from bvs_stan.storage.manifest import read_manifest, write_manifest
from bvs_stan.storage.migrations import migrate
from bvs_stan.storage.netcdf import Variable
from bvs_stan.tables import atomic_write
from bvs_stan.tables.paths import file_path
from bvs_stan.user_programs import ProgramDraws
from bvs_stan.user_programs.arviz_layout import program_groups

MANIFEST = f"{GROUP}/manifest"
FORMAT, RELEASE = "bvs_stan_format_version", "bvs_stan_release"
_CURE = "Use another copy, or fit the model again."

Saved = Fitted | ProgramDraws


def save(fit: Saved, path: str | PathLike[str]) -> None:
    """Write the fit, with its data, replacing any file at `path` whole or not at all."""
    with atomic_write(path) as temporary:
        variables, foreign = _variables(fit)
        contents = netcdf.to_netcdf(variables, {FORMAT: schema.VERSION, RELEASE: __version__})
        seal.seal(contents)
        if foreign:
            _check_stand_ins(contents, foreign)
        temporary.write_bytes(contents.getvalue())


def read_fit(path: str | PathLike[str]) -> Saved:
    """The fit in a file of this or an earlier format."""
    try:
        with file_path(path).open("rb") as file:
            return _read(file)
    except OSError as error:
        raise StorageError(f"Could not load {path}: {error.strerror or error}") from error


def _variables(fit: Saved) -> tuple[dict[str, Variable], set[str]]:
    """The file's variables, and the names of the types in the data that had to be replaced."""
    published = _program_for_arviz(fit) if isinstance(fit, ProgramDraws) else _for_arviz(fit)
    frames = FrameWriter(ArrayPool(published))
    text = json.dumps(write_manifest(fit, frames), separators=(",", ":"), allow_nan=False)
    manifest = Variable(("manifest_place",), np.frombuffer(text.encode(), np.uint8))
    return published | frames.pool.variables() | {MANIFEST: manifest}, frames.foreign


def _for_arviz(fit: Fitted) -> dict[str, Variable]:
    coordinates = arviz_coordinates(fit)
    # netCDF's text cannot hold every Python string. The manifest has the exact labels.
    for axis in coordinates.keys() - {"row"}:
        labels = [label.encode(errors="replace").decode() for label in coordinates[axis]]
        coordinates[axis] = np.array([text.replace("\0", "?") for text in labels], object)
    coordinates["chain"], coordinates["draw"] = map(np.arange, fit.posterior.shape)
    variables: dict[str, Variable] = {}
    for group, contents in arviz_groups(fit).items():
        for name, values in contents.items():
            axes = ("chain", "draw") * (values.ndim > 1) + tuple(DIMENSIONS.get(name, ()))
            variables |= {f"{group}/{axis}": Variable((axis,), coordinates[axis]) for axis in axes}
            variables[f"{group}/{name}"] = Variable(axes, values)
    return variables


def _program_for_arviz(fit: ProgramDraws) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for group, contents in program_groups(fit).items():
        drawn = ("chain", "draw") * (group != "observed_data")
        for name, values in contents.items():
            axes = drawn + tuple(f"{name}_dim_{axis}" for axis in range(values.ndim - len(drawn)))
            for axis, size in zip(axes, values.shape, strict=True):
                variables[f"{group}/{axis}"] = Variable((axis,), np.arange(size))
            # A Stan variable may be called "draw". The manifest has it all the same.
            variables.setdefault(f"{group}/{name}", Variable(axes, values))
    return variables


def _check_stand_ins(contents: BinaryIO, foreign: set[str]) -> None:
    """Make sure that the model can be rebuilt from what stands in for the foreign values."""
    cause = f"The data holds values of type {listing(sorted(foreign))}, which a saved fit cannot"
    try:
        _read(contents)
    except StorageError as error:
        raise StorageError(f"{cause}. Convert them to text or numbers, and fit again.") from error
    warn(f"{cause}: such values are saved as text, and such time zones as UTC.", DataWarning)


def _read(file: BinaryIO) -> Saved:
    if not seal.is_sealed(file):
        raise StorageError(_why_unsealed(file))
    if not seal.is_intact(file):
        raise StorageError(f"it is damaged, for its checksum does not match. {_CURE}")
    try:
        version = _version(netcdf.read_attributes(file))
        variables = netcdf.read_variables(file)
        manifest = migrate(json.loads(variables[MANIFEST].tobytes()), version)
        fit = read_manifest(manifest, variables)
        if not isinstance(fit, Saved):
            raise TypeError("its manifest is not that of a fit")
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise StorageError(f"it does not hold a valid fit ({error!r}). {_CURE}") from error
    return fit


def _version(attributes: dict[str, Any]) -> int:
    version = int(attributes[FORMAT])
    if version > schema.VERSION:
        raise StorageError(
            f"it has format version {version}, from a newer release of bvs_stan "
            f"({attributes.get(RELEASE)}), and this one reads up to {schema.VERSION}. "
            "Upgrade bvs_stan."
        )
    return version


def _why_unsealed(file: BinaryIO) -> str:
    attributes = {}
    with suppress(OSError, LookupError, RuntimeError, ValueError):
        attributes = netcdf.read_attributes(file)
    if FORMAT not in attributes:
        return f"it is not a fit that bvs_stan saved, or it is damaged or cut short. {_CURE}"
    _version(attributes)
    return f"it is damaged: it was cut short, or another program has written to it. {_CURE}"
