"""A fit in ArviZ's layout, which an exported fit and a saved one share."""

from typing import Any

import numpy as np

from bvs_stan.posterior.posterior import Fitted

# The axes that these variables have after chain and draw, or in observed_data in their place.
DIMENSIONS = {"beta": ["coefficient"], "y": ["row"]}


def arviz_groups(fit: Fitted) -> dict[str, dict[str, np.ndarray]]:
    """The variables by group. They may be the fit's own arrays, not copies."""
    posterior = fit.posterior
    variables = {"beta": posterior.layout.uncentre(posterior.theta)}
    variables |= posterior.scalars
    groups = {"posterior": variables, "observed_data": {"y": fit.model.observations.y}}
    return groups | {"sample_stats": posterior.stats} if posterior.stats else groups


def arviz_coordinates(fit: Fitted) -> dict[str, Any]:
    """The coefficients' labels, and the rows' positions in the user's data."""
    observations = fit.model.observations
    return {"coefficient": list(observations.labels), "row": observations.design.positions}
