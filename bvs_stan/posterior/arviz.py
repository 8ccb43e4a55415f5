"""What we take from ArviZ. It takes a second to import, so that waits until it is needed."""

from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray

# A Pareto tail needs five draws, and is the largest fifth of them.
FEWEST_PSIS_DRAWS = 25


def psis(log_lik: FloatArray, r_eff: float) -> tuple[FloatArray, float]:
    """One observation's normalised, Pareto-smoothed log weights, and its Pareto k.

    Where no tail can be fitted the weights are left raw and k is infinite, never NaN, which
    would pass a test of `k > 0.7`.
    """
    from arviz_stats.base import array_stats

    try:
        with np.errstate(all="ignore"):
            # psislw takes the log likelihood, and negates it itself.
            log_weights, k = array_stats.psislw(log_lik, r_eff=r_eff)
    except ValueError:
        log_weights, k = log_lik, np.nan
    if np.isfinite(k) and not np.isnan(log_weights).any():
        return log_weights, float(k)
    return -log_lik - np.logaddexp.reduce(-log_lik), np.inf


def data_tree(groups: dict[str, dict[str, np.ndarray]], coords: Any, dims: Any) -> Any:
    """An ArviZ data tree of these groups."""
    from arviz_base import from_dict

    return from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
