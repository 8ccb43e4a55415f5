"""A design with its coded response: all that a method needs apart from priors."""

from bvs_stan.model.observations.observed import Observations, observe, observe_together
from bvs_stan.model.observations.separation import aliased_columns, separating_columns

__all__ = ["Observations", "aliased_columns", "observe", "observe_together", "separating_columns"]
