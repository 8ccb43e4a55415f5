"""A fit as ArviZ takes it."""

from typing import Any

import numpy as np

from bvs_stan.posterior import Fitted, arviz
from bvs_stan.posterior.arviz_layout import DIMENSIONS, arviz_coordinates, arviz_groups
from bvs_stan.posterior.prediction import cases_of, log_lik_draws, predictive_draws

# A vague prior can simulate counts that no integer holds.
_LARGEST_COUNT = 2.0**62


def to_arviz(fit: Fitted, log_likelihood: bool, posterior_predictive: bool) -> Any:
    """A data tree whose posterior holds `beta`, along `coefficient`, and the other parameters."""
    posterior, observations = fit.posterior, fit.model.observations
    # Copies, so that nothing done to the tree reaches the fit.
    groups = {
        group: {name: np.array(values) for name, values in variables.items()}
        for group, variables in arviz_groups(fit).items()
    }
    cases, shape = cases_of(observations), (*posterior.shape, observations.n)
    if not observations.has_response:
        del groups["observed_data"]
    elif log_likelihood:
        groups["log_likelihood"] = {"y": log_lik_draws(fit, cases).to_numpy().reshape(shape)}
    if posterior_predictive:
        simulated = predictive_draws(fit, cases, fit.settings.rng("predict"))
        groups["posterior_predictive"] = {"y": simulated.to_numpy().reshape(shape)}
    if observations.family.discrete:
        # ArviZ draws floats as a density, and integers as counts.
        for group in groups.keys() & {"observed_data", "posterior_predictive"}:
            groups[group]["y"] = np.minimum(groups[group]["y"], _LARGEST_COUNT).astype(np.int64)
    return arviz.data_tree(groups, arviz_coordinates(fit), DIMENSIONS)
