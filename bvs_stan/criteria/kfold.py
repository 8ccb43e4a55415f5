"""Cross-validation by fitting the model again without the rows that it is to predict."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import IntArray
from bvs_stan.criteria.elpd import Elpd
from bvs_stan.criteria.held_out import (
    carried_problems,
    far_out_problems,
    fit_to_rows,
    predictive_densities,
)
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.observations.folds import assign_folds
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import cases_of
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


def _by_label(index: pd.Index) -> IntArray:
    """An order of the rows that does not depend on how they came, if their labels identify them."""
    if not index.is_unique:
        return np.arange(len(index))
    labels = index.to_numpy()
    try:
        return np.argsort(labels)
    except TypeError:
        return np.argsort([repr(label) for label in labels.tolist()])
