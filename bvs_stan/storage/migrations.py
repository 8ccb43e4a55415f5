"""The steps that bring an older file's manifest, as plain JSON, up to the current format.

A key that was only added needs no step: its record in schema.py gives the value that is implied.
"""

from collections.abc import Callable
from typing import Any

from bvs_stan.storage.schema import VERSION


def migrate(manifest: Any, version: int) -> Any:
    """The manifest of this version, as the current version would have written it."""
    for step in range(version, VERSION):
        manifest = MIGRATIONS[step](manifest)
    return manifest


def _to_named_blocks(manifest: Any) -> Any:
    """Version 1 held `theta` and `sigma` apart from the other draws, and one prior for sigma."""
    posterior = manifest["posterior"]
    theta, extras, sigma = (posterior.pop(name) for name in ("theta", "extras", "sigma"))
    items = [["theta", theta], *extras["items"], *[["sigma", sigma]] * (sigma is not None)]
    posterior["blocks"] = {"$": "dict", "items": items}
    model = manifest["model"]
    while model:
        sigma = model["priors"].pop("sigma")
        model["priors"]["auxiliary"] = {"$": "dict", "items": [["sigma", sigma]] * bool(sigma)}
        model = model["selected_from"]
    return manifest


# MIGRATIONS[v] turns the manifest of version v into that of version v + 1.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _to_named_blocks}
