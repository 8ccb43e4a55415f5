"""The folds of a cross-validation."""

import numpy as np

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import IntArray
from bvs_stan.errors import OptionError
from bvs_stan.model.observations.observed import Observations


def assign_folds(observations: Observations, k: int, rng: np.random.Generator) -> IntArray:
    """Each row's fold, from 0 to k - 1. The folds share rows, and any events, as evenly as can be.

    Only the response is read, so equal generators give every model of the same rows equal folds.
    """
    n = observations.n
    if whole_number("k", k, least=2) > n:
        raise OptionError(f"{k} folds need at least {k} rows, and there are {n}.")
    order = rng.permutation(n)
    if observations.family.has_events:
        rate = observations.y / np.maximum(observations.trials, 1)
        order = order[np.argsort(rate[order], kind="stable")]
    folds = np.empty(n, np.int64)
    folds[order] = np.arange(n) % k
    return folds
