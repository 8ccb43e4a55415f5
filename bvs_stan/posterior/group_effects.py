"""The effects of each level of a fit's grouping factors."""

import numpy as np
import pandas as pd

from bvs_stan.arrays import blocks
from bvs_stan.errors import UnavailableError
from bvs_stan.model.groups import EFFECTS, effects_index, spans
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.summaries import interval_ends


def group_effects(fit: Fitted, prob: float) -> pd.DataFrame:
    """Each effect's `mean`, `sd` and central interval, by factor, level and term."""
    groupings = fit.model.design.coding.groups
    if not groupings:
        raise UnavailableError(
            "This fit has no group effects: its formula has no term like (1 | g)."
        )
    draws, index = fit.posterior.pooled[EFFECTS], effects_index(groupings)
    table = np.empty((len(index), 4))
    for part in blocks(len(index), len(draws), 2**20):
        own = draws[:, part]
        moments = own.mean(axis=0), own.std(axis=0, ddof=1)
        table[part] = np.column_stack([*moments, interval_ends(own, prob, "central")])
    # The block holds a term's levels together, and a reader wants a level's terms together.
    places = (np.arange(one.size).reshape(-1, len(one.levels)).T for one in groupings)
    starts = spans([one.size for one in groupings])
    order = np.concatenate([at.start + own.ravel() for at, own in zip(starts, places, strict=True)])
    return pd.DataFrame(table, index, ["mean", "sd", "lower", "upper"]).iloc[order]
