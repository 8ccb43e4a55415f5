"""Cross-validation by fitting the model again without the rows that it is to predict."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.criteria.elpd import Elpd
from bvs_stan.criteria.held_out import (
    carried_problems,
    far_out_problems,
    fit_again,
    predictive_densities,
)
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.criteria.named_folds import folds_of_values
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.errors import OptionError, with_warnings
from bvs_stan.formula.columns import levels
from bvs_stan.model import Model, Settings
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.folds import deal_folds
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import cases_of

DEFAULT_FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Kfold(Elpd):
    """K-fold cross-validation.

    Attributes
    ----------
    folds
        Each row's fold, from 1 to `k`. The copies of a weighted row go to several, of which this
        is the first with the most.
    mcse
        The Monte Carlo error of `elpd`, for these folds.
    reselected
        Whether the terms were selected again in each fold.
    column
        The column whose values were left out whole, if any.
    """

    folds: pd.Series
    mcse: float
    reselected: bool
    k: int
    column: pd.Series | None = None

    @property
    def by(self) -> str | None:
        """That column's name."""
        return None if self.column is None else str(self.column.name)

    @property
    def clusters(self) -> IntArray | None:
        return None if self.column is None else levels(self.column)[0]

    def __repr__(self) -> str:
        errors = f"SE {self.se:.1f}, Monte Carlo error {self.mcse:.2g}"
        lines = [
            f"{self.k}-fold cross-validation of {self.copies.sum():.0f} rows",
            f"  elpd_kfold {self.elpd:8.1f}  ({errors})",
            *[f"Each fold leaves out whole values of {self.by}."] * (self.by is not None),
            *["The selection was repeated in each fold."] * self.reselected,
        ]
        return with_warnings(lines, self.problems)


def kfold(
    fit: Fitted, k: int | None = None, seed: int = 0, column: pd.Series | None = None
) -> Kfold:
    """Predict each fold from a fit to the others. Equal values of `column` share a fold."""
    check_posterior_fit(fit, "kfold")
    k = None if k is None else whole_number("k", k, least=2)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    model, index = fit.model, fit.model.design.response.index
    observations, order = model.observations, _by_label(index)
    copies, far_out = observations.copies, np.zeros(len(index), bool)
    if column is None:
        dealt = _dealt(observations, order, k := k or DEFAULT_FOLDS, rng)
        folds = dealt.argmax(axis=0)
    else:
        column = column if column.index.equals(index) else column.reindex(index)
        # There may be thousands of these folds, too many for a matrix of folds by rows.
        folds = folds_of_values(column, k, rng)
        k = int(folds.max()) + 1

    def predict(fold: int, settings: Settings) -> _Fold:
        held = dealt[fold] if column is None else (folds == fold) * copies.astype(np.int64)
        return _predicted(model, settings, held, order, f"fold {fold + 1}")

    elpd, found = np.zeros(len(index)), each_fit(predict, range(k), fit.settings, "K-fold")
    for fold in found:
        elpd[fold.rows] += fold.elpd
        far_out[fold.rows] |= fold.far_out
    troubled = {fold.name: fold.problems for fold in found}
    return Kfold(
        pd.Series(elpd, index, name="elpd_kfold"),
        carried_problems(troubled) + far_out_problems(index[far_out]),
        copies,
        folds=pd.Series(1 + folds, index, name="fold"),
        k=k,
        column=column,
        mcse=math.hypot(*(fold.error for fold in found)),
        reselected=model.selects or model.selected_from is not None,
    )


class _Fold(NamedTuple):
    name: str
    rows: IntArray
    elpd: FloatArray
    far_out: BoolArray
    error: float
    problems: list[str]


def _predicted(
    model: Model, settings: Settings, held: IntArray, order: IntArray, name: str
) -> _Fold:
    """These many copies of each row, predicted from a fit to the rest."""
    observations, rows = model.observations, np.flatnonzero(held)
    kept = order[(held < observations.copies)[order]]
    rest = model.take(kept, (observations.copies - held)[kept])
    trained, problems = fit_again(rest, settings, name)
    # Coded afresh, because the fold may have selected other terms than the fit did.
    data = (model.selected_from or model).design.data.take(rows)
    cases = cases_of(trained.model.observations, data, with_response=True)
    if observations.pseudo:
        cases = replace(cases, power=observations.weights[rows])
    density, far_out, error = predictive_densities(trained, cases, held[rows] * 1.0)
    return _Fold(name, rows, held[rows] * density, far_out, error, problems)


def _dealt(
    observations: Observations, order: IntArray, k: int, rng: np.random.Generator
) -> IntArray:
    """By fold and row, how many copies are held out. The folds share out the rows with events."""
    copies = observations.copies.astype(np.int64)
    if k > copies.sum():
        raise OptionError(f"{k} folds need at least {k} rows, and there are {copies.sum()}.")
    # By the response alone, so that every family of the same counts gets the same folds.
    # Sharing out each count too would hand every fold the held-out rows' mean and spread.
    strata = np.sign(observations.y[order]) if observations.family.discrete else None
    return deal_folds(copies[order], strata, k, rng)[:, np.argsort(order)]


def _by_label(index: pd.Index) -> IntArray:
    """An order of the rows that does not depend on how they came, if their labels identify them."""
    if not index.is_unique:
        return np.arange(len(index))
    labels = index.to_numpy()
    try:
        return np.argsort(labels)
    except TypeError:
        return np.argsort([repr(label) for label in labels.tolist()])
