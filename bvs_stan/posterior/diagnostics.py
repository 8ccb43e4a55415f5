"""Whether draws can be trusted, as numbers and in words."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray, FloatArray, blocks
from bvs_stan.posterior import mixing

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
HIGHEST_R_HAT = 1.01
LOWEST_ESS = 400
COLUMNS = ["mcse", "ess_bulk", "ess_tail", "r_hat"]
_TAILS = (0.05, 0.95)
# Four draws in each half of a chain.
_FEWEST_DRAWS = 8


def convergence_table(draws: FloatArray, labels: list[str]) -> pd.DataFrame:
    """Monte Carlo error, bulk and tail ESS and R-hat of draws shaped (chain, draw, parameter).

    A parameter that some chain never moved gets NaN, which no check passes.
    """
    table = np.full((len(labels), len(COLUMNS)), np.nan)
    for block in blocks(len(labels), 2 * draws[..., 0].size):
        chains = np.ascontiguousarray(np.moveaxis(draws[..., block], 2, 0))
        if (moving := _judgeable(chains)).any():
            table[block][moving] = _table_rows(chains[moving])
    return pd.DataFrame(table, labels, COLUMNS)


def mcse(series: FloatArray) -> float:
    """The Monte Carlo error of the mean of one quantity, shaped (chain, draw); NaN if constant."""
    return float(_mcse(series)) if series.shape[1] >= _FEWEST_DRAWS else np.nan


def ess_bulk(series: FloatArray) -> float:
    """The bulk ESS of one quantity, shaped (chain, draw); NaN if a chain never moved."""
    if not _judgeable(series):
        return np.nan
    return float(mixing.ess(mixing.normal_scores(mixing.halves(series))))


def least_ess(table: pd.DataFrame) -> float:
    """Of any parameter in a convergence table, in its bulk or its tails; 0 if one is missing."""
    return float(_ess_and_r_hat(table)[0].min())


def convergence_problems(table: pd.DataFrame, cure: str = "Raise iter") -> list[str]:
    """What a convergence table shows to be wrong. A missing value counts as a failure."""
    problems = []
    ess, r_hat = _ess_and_r_hat(table)
    if high := (r_hat > HIGHEST_R_HAT).sum():
        names = listing(table.index[np.argsort(-r_hat)[:high]], 3)
        problems.append(
            f"R-hat is above {HIGHEST_R_HAT} for {names} (up to {r_hat.max():.3f}): the chains "
            f"disagree, so the results are unreliable. {cure}."
        )
    if low := (ess < LOWEST_ESS).sum():
        names = listing(table.index[np.argsort(ess)[:low]], 3)
        problems.append(
            f"The effective sample size (ESS) is below {LOWEST_ESS} for {names} (down to "
            f"{ess.min():.0f}): means and intervals are imprecise. {cure}."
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


def _ess_and_r_hat(table: pd.DataFrame) -> tuple[FloatArray, FloatArray]:
    """Each parameter's lesser ESS and its R-hat, with a missing one as bad as can be."""
    _, bulk, tail, r_hat = table.to_numpy().T
    return np.nan_to_num(np.minimum(bulk, tail)), np.where(np.isnan(r_hat), np.inf, r_hat)


def _judgeable(chains: FloatArray) -> BoolArray:
    reach = np.ptp(chains, axis=-1)
    return ((reach > 0) & np.isfinite(reach)).all(axis=-1) & (chains.shape[-1] >= _FEWEST_DRAWS)


def _table_rows(chains: FloatArray) -> FloatArray:
    """The table's columns, for draws shaped (parameter, chain, draw)."""
    split = mixing.halves(chains)
    pooled, paired = (np.sort(part.reshape(len(part), -1)) for part in (chains, split))
    middle = paired.shape[1] // 2
    median = (paired[:, middle - 1] + paired[:, middle]) / 2
    scores = mixing.normal_scores(split)
    folded = mixing.normal_scores(np.abs(split - median[:, None, None]))
    # No draw lies between a quantile and the draw just under it.
    ends = pooled.T[[int(tail * (pooled.shape[1] - 1)) for tail in _TAILS]]
    return np.column_stack(
        [
            _mcse(chains),
            mixing.ess(scores),
            np.fmin(*mixing.ess((split <= ends[..., None, None]).astype(float))),
            np.fmax(mixing.r_hat(scores), mixing.r_hat(folded)),
        ]
    )


def _mcse(chains: FloatArray) -> FloatArray:
    # Measured from a draw, so that values far from zero keep their digits and equal ones give 0.
    shifted = chains - chains[..., :1, :1]
    return shifted.std(axis=(-2, -1), ddof=1) / np.sqrt(mixing.ess(mixing.halves(shifted)))
