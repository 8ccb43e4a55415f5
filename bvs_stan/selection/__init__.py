"""Inference over models: enumeration of small spaces, and a search of the rest."""

from bvs_stan.selection.batch_means import mean_error
from bvs_stan.selection.evidence import log_evidence
from bvs_stan.selection.methods import enumerate_or_search, gibbs, ssvs_by_nuts, with_group_terms
from bvs_stan.selection.results import given_inclusion, inclusion, top_models
from bvs_stan.selection.stan_target import ssvs_target
from bvs_stan.selection.verdict import describe, median_model, submodel

__all__ = [
    "describe",
    "enumerate_or_search",
    "gibbs",
    "given_inclusion",
    "inclusion",
    "log_evidence",
    "mean_error",
    "median_model",
    "ssvs_by_nuts",
    "ssvs_target",
    "submodel",
    "top_models",
    "with_group_terms",
]
