"""Leave-one-out cross-validation by Pareto-smoothed importance sampling.

References
----------
Vehtari, Gelman and Gabry (2017), Statistics and Computing 27, 1413-1432.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import BLOCK_VALUES, FloatArray, IntArray, blocks, in_threads
from bvs_stan.criteria.elpd import KFOLD_CURE, Elpd
from bvs_stan.criteria.integrated import integrated_row
from bvs_stan.criteria.narrow_loo import narrow_loo
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.criteria.psis import (
    NEGLIGIBLE,
    ROUNDING,
    LeftOut,
    highest_trusted_k,
    leave_out,
    leverage,
)
from bvs_stan.criteria.vetoes import vetoing_rows
from bvs_stan.errors import UnavailableError, with_warnings
from bvs_stan.posterior import Fitted, Posterior, arviz, diagnostics
from bvs_stan.posterior.long_tails import central_draw
from bvs_stan.posterior.prediction import all_etas, block_values, cases_of, log_likelihoods
from bvs_stan.progress import progress_bar

# Refitting without each unreliable row costs more than 10-fold cross-validation beyond this.
MOST_ROWS_WORTH_REFITTING = 10
# A response this many SDs from its prediction is an outlier.
_OUTLYING = 2.5
# Past this Pareto k a row gets a second look: its group effect is integrated out, or its leverage
# found. It is below the limit of trust, since k is lowest just when the draws miss the tail.
DOUBTFUL_K = 0.3
# A steady row's ratios are under so many times their mean, and its predictions span fewer SDs of
# its own noise than this.
_STEADY_RATIO, _STEADY_SPAN = 10.0, 2.0
_VALUES_A_THREAD = 16 * BLOCK_VALUES


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Elpd):
    """PSIS-LOO.

    Attributes
    ----------
    lpd
        The log predictive density of the rows when they are not left out.
    mcse
        The Monte Carlo error of `elpd`; NaN if any row is unreliable.
    unreliable
        The positions of the rows whose Pareto k is too high.
    refitted
        The positions of the rows that were left out by refitting instead.
    """

    lpd: float
    mcse: float
    unreliable: IntArray
    fit: Fitted
    refitted: tuple[int, ...] = ()

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return self.lpd - self.elpd

    @property
    def looic(self) -> float:
        """`elpd` on the scale of a deviance; lower is better."""
        return -2 * self.elpd

    @cached_property
    def pareto_k(self) -> pd.Series:
        """Every row's Pareto k. It is 0 for a row that was refitted, or that hardly varies."""
        first, group = self.fit.model.observations.distinct
        pareto_k = pareto_k_of(self.fit, first)[group]
        pareto_k[list(self.refitted)] = 0
        return pd.Series(pareto_k, self.pointwise.index, name="pareto_k")

    def __repr__(self) -> str:
        draws = self.fit.posterior.size
        lines = [
            f"PSIS-LOO from {draws} draws of {self.copies.sum():.0f} rows",
            f"  elpd_loo {self.elpd:10.1f}  (SE {self.se:.1f}, Monte Carlo error {self.mcse:.2g})",
            f"  p_loo    {self.p_loo:10.1f}",
            f"  looic    {self.looic:10.1f}  (SE {2 * self.se:.1f})",
        ]
        if self.refitted:
            lines.append(f"Rows refitted for a high Pareto k or leverage: {len(self.refitted)}.")
        if not len(self.unreliable):
            lines.append(f"No row was flagged for a Pareto k above {highest_trusted_k(draws):.2g}.")
        return with_warnings(lines, self.problems)


@criterion
def loo(fit: Fitted) -> Loo:
    """PSIS-LOO, worked out once for each distinct row."""
    posterior, index = fit.posterior, fit.model.design.response.index
    observations = fit.model.observations
    first, group = observations.distinct
    copies = np.bincount(group, observations.copies).astype(float)
    elpd, lpd, influence = narrow_loo(fit, first, copies)
    rest, pareto_k = np.isnan(elpd), np.zeros(len(first))
    parts = ((rows, part) for rows, _, part in left_out_blocks(fit, first[rest]))
    elpd[rest], lpd[rest], pareto_k[rest], mcse = totals(posterior, parts, copies[rest], influence)
    too_high = _with_unseen_tails(fit, first, pareto_k) > highest_trusted_k(posterior.size)
    unreliable = np.flatnonzero(too_high[group])
    return Loo(
        pd.Series(observations.copies * elpd[group], index, name="elpd_loo"),
        _advice(fit, unreliable),
        observations.copies,
        lpd=float(copies @ lpd),
        mcse=math.nan if len(unreliable) else mcse,
        unreliable=unreliable,
        # A copy, because a result that held its own fit would be remembered for ever.
        fit=Fitted(fit.model, fit.settings, posterior),
    )


class Totals(NamedTuple):
    """As in `LeftOut`, for all rows, with the Monte Carlo error of the total ELPD."""

    elpd: FloatArray
    lpd: FloatArray
    pareto_k: FloatArray
    mcse: float


def totals(
    posterior: Posterior,
    parts: Iterable[tuple[slice, LeftOut]],
    copies: FloatArray,
    others: FloatArray | float = 0.0,
) -> Totals:
    """Put together blocks of rows, each row standing for its `copies`.

    `others` is each draw's total weight over any other rows.
    """
    if posterior.size < arviz.FEWEST_PSIS_DRAWS:
        raise UnavailableError(
            f"LOO needs at least {arviz.FEWEST_PSIS_DRAWS} draws, and the fit has {posterior.size}."
        )
    elpd, lpd, pareto_k = np.empty((3, len(copies)))
    # Every row uses the same draws, so their errors are summed draw by draw, not in quadrature.
    influence = np.zeros(posterior.size) + others
    for rows, part in parts:
        elpd[rows], lpd[rows], pareto_k[rows] = part.elpd, part.lpd, part.pareto_k
        influence += copies[rows] @ part.weights
    if not np.isfinite(elpd).all():
        raise UnavailableError("LOO is undefined: some draws make a row's response impossible.")
    mcse = diagnostics.mcse(posterior.size * influence.reshape(posterior.shape))
    return Totals(elpd, lpd, pareto_k, mcse)


def pareto_k_of(fit: Fitted, rows: IntArray) -> FloatArray:
    """The Pareto k of these rows, those that need no smoothing included."""
    parts = [part.pareto_k for *_, part in left_out_blocks(fit, rows, smooth_all=True)]
    return _with_unseen_tails(fit, rows, np.concatenate(parts))


def left_out_blocks(
    fit: Fitted, rows: IntArray, smooth_all: bool = False
) -> Iterator[tuple[slice, FloatArray, LeftOut]]:
    """For blocks of these rows: their place in `rows`, linear predictor, and LOO weights."""
    cases, r_eff = cases_of(fit.model.observations), relative_ess(fit.posterior)
    separated, trusted = _may_be_separated(fit), highest_trusted_k(fit.posterior.size)
    constant = ROUNDING if separated else NEGLIGIBLE

    def leave_out_rows(these: IntArray, eta: FloatArray, log_lik: FloatArray) -> LeftOut:
        found = leave_out(log_lik, r_eff, smooth_all, constant)
        for place in np.flatnonzero(found.pareto_k > DOUBTFUL_K):
            excusable = found.pareto_k[place] > trusted and not separated
            if excusable and _is_steady(fit, these[place], eta[place], found.weights[place]):
                found.pareto_k[place] = 0
            elif not cases.groups:
                (true_k,) = leverage(eta[[place]], log_lik[[place]])
                if found.pareto_k[place] <= trusted < true_k:
                    found.pareto_k[place] = true_k
            elif integrated := integrated_row(fit, these[place]):
                eta[place], marginal = integrated
                again = leave_out(marginal[None], r_eff, True, constant)
                found.weights[place], found.elpd[place] = again.weights[0], again.elpd[0]
                found.pareto_k[place] = again.pareto_k[0]
        return found

    def leave_out_all(part: slice) -> list[tuple[slice, FloatArray, LeftOut]]:
        return [
            (
                slice(part.start + block.start, part.start + block.stop),
                eta,
                leave_out_rows(rows[part][block], eta, log_lik),
            )
            for block, eta, log_lik in log_likelihoods(fit, cases.take(rows[part]))
        ]

    theta = fit.posterior.pooled["theta"]
    parts = [*blocks(len(rows), len(theta), max(_VALUES_A_THREAD, block_values(theta)))]
    with progress_bar(len(rows), "LOO", fit.settings.progress and None, "row") as bar:
        for found in in_threads(leave_out_all, parts, fit.settings.cores):
            yield from found
            bar.update(sum(len(eta) for _, eta, _ in found))


def relative_ess(posterior: Posterior) -> float:
    """The draws' relative efficiency, which sets the length of the Pareto tail."""
    if posterior.selection:
        return 1.0
    ess = posterior.convergence["ess_bulk"].fillna(0).mean()
    return float(np.clip(ess / posterior.size, 0.1, 1))


def _is_steady(fit: Fitted, row: int, eta: FloatArray, weights: FloatArray) -> bool:
    """Whether no draw has much of its weight, and all of them predict it much alike.

    A rare model's few draws then pass for a long tail, but no model leans on the row.
    """
    if not weights.max() * len(weights) < _STEADY_RATIO:
        return False
    observations = fit.model.observations
    information = observations.family.information(eta, fit.posterior.pooled).max()
    size = observations.trials[row] * (observations.weights[row] / observations.copies[row])
    return bool(size * information * np.ptp(eta) ** 2 < _STEADY_SPAN**2)


def _with_unseen_tails(fit: Fitted, rows: IntArray, pareto_k: FloatArray) -> FloatArray:
    """k is infinite for a row without which the posterior would lie where no draw is.

    Equal ratios are exact, unless separation made every draw certain of the row it saw.
    """
    suspect = _may_be_separated(fit) & (fit.model.observations.trials[rows] > 0)
    pareto_k = np.where(np.isneginf(pareto_k), np.where(suspect, np.inf, 0.0), pareto_k)
    unseen = vetoing_rows(fit)[rows] & ~(pareto_k > highest_trusted_k(fit.posterior.size))
    return np.where(unseen, np.inf, pareto_k)


def _may_be_separated(fit: Fitted) -> bool:
    return not fit.model.family.linear and (fit.model.separated or not fit.model.examinable)


def _advice(fit: Fitted, rows: IntArray) -> tuple[str, ...]:
    labels, draws = fit.model.design.response.index[rows], fit.posterior.size
    if not len(labels):
        return ()
    few = len(labels) <= MOST_ROWS_WORTH_REFITTING
    cure = KFOLD_CURE + " Or refit without each of them, by loo(fit, refit=True)." * few
    return (f"{unreliable_rows(labels, draws)} {cure}{_remedy_for_misfit(fit, rows)}",)


def unreliable_rows(labels: pd.Index, draws: int) -> str:
    """The sentence that names the rows whose Pareto k is too high."""
    return (
        f"Pareto k is above {highest_trusted_k(draws):.2g} for {len(labels)} of the rows "
        f"({listing(labels, 5)}), so elpd_loo is unreliable, and probably too high."
    )


def _remedy_for_misfit(fit: Fitted, rows: IntArray) -> str:
    """A family that expects such rows, if their responses are far from what this one predicts."""
    family, cases = fit.model.family, cases_of(fit.model.observations).take(rows)
    if not family.wider or cases.y is None:
        return ""
    at_mean = central_draw(fit)
    eta = all_etas(cases, at_mean)[:, 0]
    if ((cases.y - family.mean(eta)) ** 2 < _OUTLYING**2 * family.variance(eta, at_mean)).all():
        return ""
    return f" Some of them are outliers, which family={family.wider!r} allows for."
