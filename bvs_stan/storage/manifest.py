"""A fit as a manifest, which is a tree of plain JSON whose leaves point to arrays, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np

from bvs_stan.errors import StorageError
from bvs_stan.formula import Design, restore_design
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.storage.array_pool import BETA, Node, fetch, reference
from bvs_stan.storage.frames import FrameWriter, read_frame
from bvs_stan.storage.labels import read_label
from bvs_stan.storage.records import Record
from bvs_stan.storage.schema import records
from bvs_stan.user_programs import ProgramDraws


def write_manifest(fit: Fitted | ProgramDraws, frames: FrameWriter) -> Node:
    """The manifest of a fit. Its arrays go into the writer's pool."""
    if isinstance(fit, ProgramDraws):
        return _Writer(None, frames).node(fit.as_a(ProgramDraws))
    saved = Fitted(fit.model, fit.settings, fit.posterior, options=fit.options)
    return _Writer(fit.posterior, frames).node(saved)


def read_manifest(node: Any, variables: Mapping[str, np.ndarray]) -> Any:
    """The value of a node, given the file's variables."""

    def read(part: Any) -> Any:
        return read_manifest(part, variables)

    if isinstance(node, list):
        return tuple(map(read, node))
    match node["$"] if isinstance(node, dict) else None:
        case "array":
            return fetch(node, variables)
        case "theta":
            theta, intercept = read(node["beta"]), read(node["intercept"])
            theta[..., : intercept.shape[-1]] = intercept
            return theta
        case "dict":
            return dict(read(node["items"]))
        case "design":
            data = read_frame(node["data"], variables)
            return restore_design(node["recipe"], data, read(node["positions"]))
        case str(tag) if record := records().get(tag):
            return record.build({key: read(part) for key, part in node.items() if key != "$"})
    return read_label(node)


@dataclass(frozen=True, eq=False)
class _Writer:
    """`posterior` is the one whose coefficients the file holds as ArviZ's beta."""

    posterior: Posterior | None
    frames: FrameWriter
    records: dict[str, Record] = field(default_factory=records)

    def node(self, value: Any) -> Any:
        put = self.frames.pool.put
        if self.posterior and value is self.posterior.theta:
            # ArviZ's beta has the slopes, but centring its intercept again would lose digits.
            intercept = value[..., : self.posterior.layout.intercept]
            return {"$": "theta", "beta": reference(value, BETA), "intercept": put(intercept)}
        if isinstance(value, np.ndarray):
            return put(value)
        if isinstance(value, tuple | list):
            return [self.node(part) for part in value]
        if isinstance(value, dict):
            return {"$": "dict", "items": self.node(tuple(value.items()))}
        if isinstance(value, Design):
            parts = {"data": self.frames.frame(value.data), "positions": put(value.positions)}
            return {"$": "design", "recipe": value.recipe(), **parts}
        for tag, record in self.records.items():
            if record.kind is type(value):
                parts = {key: self.node(part) for key, part in record.values_of(value).items()}
                return {"$": tag, **parts}
        if is_dataclass(value):
            raise StorageError(f"A fit with a {type(value).__name__} in it cannot be saved.")
        return self.frames.label(value)
