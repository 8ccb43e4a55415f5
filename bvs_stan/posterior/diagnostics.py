"""Whether draws can be trusted, as numbers and in words."""

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, blocks, in_threads
from bvs_stan.checks import listing

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
HIGHEST_R_HAT = 1.01
LOWEST_ESS = 400
COLUMNS = ["mcse", "ess_bulk", "ess_tail", "r_hat"]
_THREADS, _VALUES_A_THREAD = 2, 8000
_TAILS = (0.05, 0.95)
# Stan needs four draws in each half of a chain.
_FEWEST_DRAWS = 8


def convergence_table(draws: FloatArray, labels: list[str]) -> pd.DataFrame:
    """Monte Carlo error, bulk and tail ESS and R-hat of draws shaped (chain, draw, parameter).

    A parameter that some chain never moved gets NaN, which no check passes.
    """
    table = np.full((len(labels), len(COLUMNS)), np.nan)
    moving = np.flatnonzero((np.ptp(draws, axis=1) > 0).all(axis=0))
    parts = [moving[block] for block in blocks(len(moving), draws[..., 0].size, _VALUES_A_THREAD)]
    found = in_threads(lambda columns: _table_rows(draws[..., columns]), parts, _THREADS)
    for columns, rows in zip(parts, found, strict=True):
        table[columns] = rows
    return pd.DataFrame(table, labels, COLUMNS)


def mcse(series: FloatArray) -> float:
    """The Monte Carlo error of the mean of one quantity, shaped (chain, draw); NaN if constant."""
    return float(series.std(ddof=1) / np.sqrt(_ess_mean(series)))


def ess_bulk(series: FloatArray) -> float:
    """The bulk ESS of one quantity, shaped (chain, draw); NaN if a chain never moved."""
    return float(_stan_estimates(series[..., None])["ess_bulk"][0])


def convergence_problems(table: pd.DataFrame) -> list[str]:
    """What a convergence table shows to be wrong. A missing value counts as a failure."""
    problems = []
    _, bulk, tail, r_hat = table.to_numpy().T
    r_hat, ess = np.where(np.isnan(r_hat), np.inf, r_hat), np.nan_to_num(np.minimum(bulk, tail))
    if high := (r_hat > HIGHEST_R_HAT).sum():
        names = listing(table.index[np.argsort(-r_hat)[:high]], 3)
        problems.append(
            f"R-hat is above {HIGHEST_R_HAT} for {names} (up to {r_hat.max():.3f}): the chains "
            "disagree, so the results are unreliable. Raise iter."
        )
    if low := (ess < LOWEST_ESS).sum():
        names = listing(table.index[np.argsort(ess)[:low]], 3)
        problems.append(
            f"The effective sample size (ESS) is below {LOWEST_ESS} for {names} (down to "
            f"{ess.min():.0f}): means and intervals are imprecise. Raise iter."
        )
    return problems


def sampler_problems(stats: dict[str, np.ndarray], tuning: dict[str, float]) -> list[str]:
    """What the record of NUTS shows to be wrong."""
    problems = []
    if "diverging" in stats and (count := int(stats["diverging"].sum())):
        problems.append(
            f"{count} of {stats['diverging'].size} draws ended in a divergence, so the sampler may "
            f"have missed part of the posterior. Raise adapt_delta above "
            f"{tuning['adapt_delta']:g}, or use tighter priors."
        )
    if "tree_depth" in stats:
        capped = stats["tree_depth"] >= tuning["max_treedepth"]
        if capped.mean() > 0.01:
            problems.append(
                f"{capped.sum()} of {capped.size} draws hit the maximum tree depth, which slows "
                f"mixing. Raise max_treedepth above {tuning['max_treedepth']:g}."
            )
    return problems


def _table_rows(draws: FloatArray) -> FloatArray:
    found = _stan_estimates(draws)
    halves = _halves(draws)
    low, high = np.quantile(halves, _TAILS, axis=(0, 1))
    least, most = halves.min(axis=1), halves.max(axis=1)
    crossed = ((least <= low) & (low < most) & (least < high) & (high <= most)).all(axis=0)
    # Where half a chain stays out of a tail, Stan gives that tail an ESS of half the draws.
    for column in np.flatnonzero(~crossed & np.isfinite(found["ess_tail"])):
        below = (draws[..., column] <= low[column]).astype(float)
        above = (draws[..., column] >= high[column]).astype(float)
        found["ess_tail"][column] = np.fmin(_ess_mean(below), _ess_mean(above))
    return np.column_stack([found[name] for name in COLUMNS])


def _ess_mean(series: FloatArray) -> float:
    """The ESS of a mean, from split chains of which some may be constant."""
    if series.shape[1] < _FEWEST_DRAWS or not np.ptp(series) > 0:
        return np.nan
    halves = _halves(series - series[0, 0]) / np.ptp(series)
    # Stan gives NaN if any chain is constant, or if all start alike. This much parts them.
    halves[:, 0] += 1e-9 * np.arange(1, len(halves) + 1)
    return float(halves.var(ddof=1) / _stan_estimates(halves[..., None])["mcse"][0] ** 2)


def _stan_estimates(draws: FloatArray) -> dict[str, FloatArray]:
    from bvs_stan.engines.embedded import chain_diagnostics

    # Shifted, because Stan takes draws that agree to 12 digits for a constant; and scaled, so that
    # their squares neither overflow nor vanish.
    shifted = draws - draws[0, 0]
    unit = np.abs(shifted).max(axis=(0, 1), initial=np.finfo(float).tiny)
    found = chain_diagnostics(shifted / unit)
    return found | {"mcse": found["mcse"] * unit}


def _halves(draws: FloatArray) -> FloatArray:
    """Each chain as two, without the middle draw of an odd number."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])
