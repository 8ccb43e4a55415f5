"""The folds of a cross-validation."""

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray


def deal_folds(
    copies: IntArray, strata: FloatArray | None, k: int, rng: np.random.Generator
) -> IntArray:
    """How many of each row's copies go to each of `k` folds, which share out any strata evenly.

    No predictor is read, so equal generators give every model of the same rows equal folds.
    """
    # Sharing a row's copies evenly would make each fold a copy of the rest, in which noise
    # predicts well. Past the first few, they are drawn without being listed.
    listed = np.minimum(copies, k)
    shuffled = rng.permutation(np.repeat(np.arange(len(listed)), listed))
    if strata is not None:
        shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
    dealt = rng.multinomial(copies - listed, np.full(k, 1 / k)).T
    np.add.at(dealt, (np.arange(len(shuffled)) % k, shuffled), 1)
    return dealt
