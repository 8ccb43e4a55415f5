"""LOO and the evidence of either kind of Bayesian fit: a regression, or a user's own program."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.criteria import evidence
from bvs_stan.criteria import loo as psis_loo
from bvs_stan.criteria.bridge import Evidence, bridge
from bvs_stan.criteria.loo import Loo
from bvs_stan.criteria.once_per_fit import check_posterior_fit, remembered
from bvs_stan.criteria.psis import NEGLIGIBLE, highest_trusted_k, leave_out
from bvs_stan.errors import UnavailableError
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws

Bayesian = Fitted | ProgramDraws
# With an error beyond this, a bridge can be off by many times the error that it reports.
HIGHEST_REPORTED_ERROR = 0.5


def loo(fit: Bayesian, refit: bool = False) -> Loo:
    """PSIS-LOO; if `refit`, with a new fit for each row that it cannot leave out."""
    result = _program_loo(fit) if isinstance(fit, ProgramDraws) else psis_loo.loo(fit)
    if not refit:
        return result
    from bvs_stan.criteria.loo_refits import refit_unreliable_rows

    check_posterior_fit(fit, "refit=True")
    return refit_unreliable_rows(result)


def bridge_sampler(fit: Bayesian) -> Evidence:
    """The evidence."""
    return _program_evidence(fit) if isinstance(fit, ProgramDraws) else evidence.bridge_sampler(fit)


@dataclass(frozen=True, eq=False, repr=False)
class ProgramLoo(Loo):
    """The rows are the entries of `log_lik`, numbered from 1 as in Stan."""

    fit: ProgramDraws  # type: ignore[assignment]

    @cached_property
    def pareto_k(self) -> pd.Series:
        """Every row's Pareto k. It is 0 for a row that hardly varies."""
        pareto_k = _left_out(self.fit, smooth_all=True).pareto_k
        return pd.Series(
            np.where(np.isneginf(pareto_k), 0, pareto_k), self.pointwise.index, name="pareto_k"
        )


@remembered
def _program_loo(fit: ProgramDraws) -> Loo:
    rows, draws = _left_out(fit), fit.posterior.size
    unreliable = np.flatnonzero(rows.pareto_k > highest_trusted_k(draws))
    index = pd.RangeIndex(1, len(rows.elpd) + 1)
    advice = (
        f"{psis_loo.unreliable_rows(index[unreliable], draws)} If each row has a parameter of its "
        "own, integrate that out of log_lik."
    )
    return ProgramLoo(
        pd.Series(rows.elpd, index, name="elpd_loo"),
        (advice,) if len(unreliable) else (),
        np.ones(len(index)),
        lpd=float(rows.lpd.sum()),
        mcse=np.nan if len(unreliable) else rows.mcse,
        unreliable=unreliable,
        fit=replace(fit),
    )


def _left_out(fit: ProgramDraws, smooth_all: bool = False) -> psis_loo.Totals:
    log_lik: FloatArray = fit.log_likelihood.reshape(fit.posterior.size, -1).T
    r_eff = psis_loo.relative_ess(fit.posterior)
    parts = (
        (rows, leave_out(np.ascontiguousarray(log_lik[rows]), r_eff, smooth_all, NEGLIGIBLE))
        for rows in blocks(*log_lik.shape)
    )
    return psis_loo.totals(fit.posterior, parts, np.ones(len(log_lik)))


@remembered
def _program_evidence(fit: ProgramDraws) -> Evidence:
    from bvs_stan.user_programs.normalising import normalise

    draws, constant = normalise(fit)
    density, settings = fit.program.density, fit.settings
    result = bridge(
        lambda points: density.log_density(points, settings.cores) + constant,
        draws,
        settings.rng("bridge"),
    )
    if not result.mcse <= HIGHEST_REPORTED_ERROR:
        raise UnavailableError(
            f"The evidence is refused, because its Monte Carlo error is {result.mcse:.2g}. Raise "
            "iter, or write hierarchical priors in their non-centred form."
        )
    return result
