"""The steps that bring an older file's manifest, as plain JSON, up to the current format."""

from typing import Any


def to_named_blocks(manifest: Any) -> Any:
    """Version 1 held `theta` and `sigma` apart from the other draws, and one prior for sigma."""
    posterior = manifest["posterior"]
    theta, extras, sigma = (posterior.pop(name) for name in ("theta", "extras", "sigma"))
    items = [["theta", theta], *extras["items"], *[["sigma", sigma]] * (sigma is not None)]
    posterior["blocks"] = {"$": "dict", "items": items}
    model = manifest["model"]
    while model:
        sigma = model["priors"].pop("sigma")
        model["priors"]["auxiliary"] = {"$": "dict", "items": [["sigma", sigma]] * bool(sigma)}
        if (slopes := model["priors"]["slopes"])["$"] in ("lasso_prior", "horseshoe_prior"):
            slopes["shear"] = None
        model = model["selected_from"]
    return manifest
