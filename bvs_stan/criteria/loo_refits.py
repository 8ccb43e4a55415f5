"""LOO in which the rows that importance sampling cannot leave out are left out by refitting."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.far_rows import bridged_density
from bvs_stan.criteria.held_out import (
    HIGHEST_TRUSTED_ERROR,
    carried_problems,
    error_of_total,
    far_out_problems,
    fit_again,
    predictive_densities,
)
from bvs_stan.criteria.loo import Loo, left_out_blocks
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.criteria.psis import leverage
from bvs_stan.inference import one_blas_thread
from bvs_stan.model import Settings
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, cases_of, log_likelihoods

# Beyond this a row's importance ratios have no variance, so their Monte Carlo error means nothing.
HIGHEST_LEVERAGE = 0.5


def refit_unreliable_rows(result: Loo) -> Loo:
    """LOO with each row of a high Pareto k or leverage predicted by a fit to all the others."""
    fit, index = result.fit, result.pointwise.index
    with one_blas_thread():
        rows = np.union1d(result.unreliable, np.flatnonzero(_leverage(fit) > HIGHEST_LEVERAGE))
    if not len(rows):
        return result
    # The other rows are predicted by these terms, so a refit's selection is not repeated here.
    model, every = replace(fit.model, selected_from=None), np.arange(len(index))
    copies = result.copies
    elpd, errors = result.pointwise.to_numpy() / copies, np.zeros(len(index))
    troubled: dict[str, list[str]] = defaultdict(list)

    def predict(row: int, settings: Settings) -> tuple[tuple[float, float], list[str]]:
        left = copies - (every == row)
        others = model.take(np.flatnonzero(left), left[left > 0])
        trained, problems = fit_again(others, settings, rows_named(index[[row]]))
        return _density(fit, trained, cases_of(model.observations).take(np.array([row]))), problems

    found = each_fit(predict, rows.tolist(), fit.settings, "Refits")
    for row, (estimate, problems) in zip(rows, found, strict=True):
        elpd[row], errors[row] = estimate
        troubled[rows_named(index[[row]])] += problems
    with one_blas_thread():
        rest = _error_of_importance(fit, np.delete(every, rows))
    return replace(
        result,
        pointwise=pd.Series(copies * elpd, index, name=result.pointwise.name),
        problems=carried_problems(troubled)
        + far_out_problems(index[errors > HIGHEST_TRUSTED_ERROR]),
        mcse=math.hypot(rest, *(copies * errors)[rows]),
        unreliable=rows[:0],
        refitted=tuple(rows.tolist()),
    )


def _leverage(fit: Fitted) -> FloatArray:
    first, group = fit.model.observations.distinct
    if fit.model.observations.groups:
        return np.zeros(len(group))  # it would come from the row's own effect, which LOO integrates
    parts = log_likelihoods(fit, cases_of(fit.model.observations).take(first))
    return np.concatenate([leverage(eta, log_lik) for _, eta, log_lik in parts])[group]


def _density(full: Fitted, trained: Fitted, case: Cases) -> tuple[float, float]:
    """One row's log predictive density, and its error."""
    if math.isfinite((found := bridged_density(full, trained, case, np.ones(1)))[1]):
        return found
    direct, _, error = predictive_densities(trained, case, np.ones(1))
    return float(direct[0]), error


def _error_of_importance(fit: Fitted, rows: IntArray) -> float:
    """The Monte Carlo error of these rows' total by PSIS."""
    copies = fit.model.observations.copies[rows]
    parts = (copies[block] @ part.weights for block, _, part in left_out_blocks(fit, rows))
    return error_of_total(fit, sum(parts, np.zeros(fit.posterior.size)))
