"""A fit in ArviZ's layout, which an exported fit and a saved one share."""

from typing import Any

import numpy as np

from bvs_stan.model.groups import EFFECTS, effects_index
from bvs_stan.posterior.posterior import Fitted

# The axes that these variables have after chain and draw, or in observed_data in their place.
DIMENSIONS = {"beta": ["coefficient"], "y": ["row"], EFFECTS: ["effect"]}


def arviz_groups(fit: Fitted) -> dict[str, dict[str, np.ndarray]]:
    """The variables by group. They may be the fit's own arrays, not copies."""
    posterior = fit.posterior
    variables = {"beta": posterior.layout.uncentre(posterior.theta)}
    # In netCDF a slash would start a group.
    variables |= {
        name.replace("/", "\N{DIVISION SLASH}"): one for name, one in posterior.scalars.items()
    }
    if EFFECTS in posterior.blocks:
        variables[EFFECTS] = posterior.blocks[EFFECTS]
    groups = {"posterior": variables, "observed_data": {"y": fit.model.observations.y}}
    return groups | {"sample_stats": posterior.stats} if posterior.stats else groups


def arviz_coordinates(fit: Fitted) -> dict[str, Any]:
    """The coefficients' and effects' labels, and the rows' positions in the user's data."""
    observations = fit.model.observations
    found = {"coefficient": list(observations.labels), "row": observations.design.positions}
    if groupings := observations.design.coding.groups:
        entries = effects_index(groupings)
        found["effect"] = [f"{term} | {factor}[{level}]" for factor, level, term in entries]
    return found
