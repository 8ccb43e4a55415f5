"""Priors as users write them, and as they are once resolved against the data."""

from bvs_stan.model.priors.resolve import resolve_priors
from bvs_stan.model.priors.resolved import Correlated, Independent, Prior, Priors

__all__ = ["Correlated", "Independent", "Prior", "Priors", "resolve_priors"]
