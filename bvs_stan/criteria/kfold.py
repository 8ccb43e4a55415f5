"""Cross-validation by fitting the model again without the rows that it is to predict."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, whole_number
from bvs_stan.arrays import IntArray
from bvs_stan.criteria import bridge
from bvs_stan.criteria.elpd import Elpd
from bvs_stan.criteria.held_out import (
    HIGHEST_TRUSTED_ERROR,
    carried_problems,
    error_of_total,
    far_out_problems,
    fit_to_rows,
    predictive_densities,
)
from bvs_stan.criteria.loo import Loo, left_out_blocks
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.errors import UnavailableError
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.observations.folds import assign_folds
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, cases_of, log_likelihoods
from bvs_stan.progress import progress_bar


@dataclass(frozen=True, eq=False, repr=False)
class Kfold(Elpd):
    """K-fold cross-validation.

    Attributes
    ----------
    folds
        Each row's fold, from 1 to `k`.
    mcse
        The Monte Carlo error of `elpd`, for these folds.
    reselected
        Whether the terms were selected again in each fold.
    """

    folds: pd.Series
    mcse: float
    reselected: bool

    @property
    def k(self) -> int:
        """The number of folds."""
        return int(self.folds.max())

    def __repr__(self) -> str:
        errors = f"SE {self.se:.1f}, Monte Carlo error {self.mcse:.2g}"
        lines = [
            f"{self.k}-fold cross-validation of {len(self.folds)} rows",
            f"  elpd_kfold {self.elpd:8.1f}  ({errors})",
            *["The selection was repeated in each fold."] * self.reselected,
        ]
        return "\n".join([*lines, *(f"Warning: {problem}" for problem in self.problems)])


def kfold(fit: Fitted, k: int = 10, seed: int = 0) -> Kfold:
    """Predict each of `k` folds from a fit to the others. `seed` fixes the folds."""
    check_posterior_fit(fit, "kfold")
    k, rng = whole_number("k", k, least=2), np.random.default_rng(whole_number("seed", seed, 0))
    model, index = fit.model, fit.model.design.response.index
    order = _by_label(index)
    folds = np.empty(len(index), np.int64)
    folds[order] = 1 + assign_folds(model.observations.take(order), k, rng)
    elpd, variance, troubled = np.empty(len(index)), 0.0, {}
    far_out = np.zeros(len(index), bool)
    with one_blas_thread(), progress_bar(k, "K-fold", fit.settings.progress, "fold") as bar:
        for fold in range(1, k + 1):
            held_out, kept = np.flatnonzero(folds == fold), order[folds[order] != fold]
            name = f"fold {fold}"
            trained, troubled[name] = fit_to_rows(model, kept, fit.settings, name)
            # Coded afresh, because the fold may have selected other terms than the fit did.
            data = (model.selected_from or model).design.data.take(held_out)
            cases = cases_of(trained.model.observations, data, with_response=True)
            elpd[held_out], far_out[held_out], error = predictive_densities(trained, cases)
            variance += error**2
            bar.update()
    return Kfold(
        pd.Series(elpd, index, name="elpd_kfold"),
        carried_problems(troubled) + far_out_problems(index[far_out]),
        folds=pd.Series(folds, index, name="fold"),
        mcse=math.sqrt(variance),
        reselected=model.selects or model.selected_from is not None,
    )


def refit_unreliable_rows(result: Loo) -> Loo:
    """LOO with each row of a high Pareto k predicted by a fit to all the other rows."""
    fit, rows, index = result.fit, result.unreliable, result.pointwise.index
    if not len(rows):
        return result
    # The other rows are predicted by these terms, so a refit's selection is not repeated here.
    model, every = replace(fit.model, selected_from=None), np.arange(len(index))
    elpd, errors = result.pointwise.to_numpy(copy=True), np.zeros(len(index))
    troubled: dict[str, list[str]] = defaultdict(list)
    with one_blas_thread(), progress_bar(len(rows), "Refits", fit.settings.progress, "fit") as bar:
        for row in rows:
            name = f"row {listing([index[row]])}"
            trained, problems = fit_to_rows(model, np.delete(every, row), fit.settings, name)
            troubled[name] += problems
            case = cases_of(model.observations).take(np.array([row]))
            elpd[row], errors[row] = _bridged(fit, trained, case)
            bar.update()
        rest = _error_of_importance(fit, np.delete(every, rows))
    return replace(
        result,
        pointwise=pd.Series(elpd, index, name=result.pointwise.name),
        problems=carried_problems(troubled)
        + far_out_problems(index[errors > HIGHEST_TRUSTED_ERROR]),
        mcse=math.hypot(rest, *errors[rows]),
        unreliable=rows[:0],
        refitted=tuple(rows.tolist()),
    )


def _by_label(index: pd.Index) -> IntArray:
    """An order of the rows that does not depend on how they came, if their labels identify them."""
    if not index.is_unique:
        return np.arange(len(index))
    labels = index.to_numpy()
    try:
        return np.argsort(labels)
    except TypeError:
        return np.argsort([repr(label) for label in labels.tolist()])


def _bridged(full: Fitted, trained: Fitted, case: Cases) -> tuple[float, float]:
    """One row's log predictive density, and its error.

    An outlier is likely only under draws that the fit without it hardly ever makes. Its density
    is the ratio of the two fits' evidence, so a bridge can use the draws of both.
    """
    slopes = full.model.priors.slopes
    # A conjugate slab is built from the rows, so the two fits differ by more than this row.
    if not (isinstance(slopes, ExactZero) and slopes.conjugate):
        seen, unseen = (next(log_likelihoods(fit, case))[2][0] for fit in (full, trained))
        with suppress(UnavailableError):
            elpd, error, settled = bridge.solve(seen.reshape(full.posterior.shape), unseen)
            if settled:
                return elpd, error
    direct, _, error = predictive_densities(trained, case)
    return float(direct[0]), error


def _error_of_importance(fit: Fitted, rows: IntArray) -> float:
    """The Monte Carlo error of these rows' total by PSIS."""
    parts = (part.weights.sum(axis=0) for *_, part in left_out_blocks(fit, rows))
    return error_of_total(fit, sum(parts, np.zeros(fit.posterior.size)))
