"""Sampling the models that have a Stan program of their own."""

from bvs_stan.sampling.choice import OWN_SAMPLERS, refuse_options_of_nuts, sample, target_of
from bvs_stan.sampling.stan_data import check_stan_size, common_data
from bvs_stan.sampling.target import Target

__all__ = [
    "OWN_SAMPLERS",
    "Target",
    "check_stan_size",
    "common_data",
    "refuse_options_of_nuts",
    "sample",
    "target_of",
]
