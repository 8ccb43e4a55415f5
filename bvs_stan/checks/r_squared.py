"""The share of the response's variance that a model explains, as draws.

References
----------
Gelman, Goodrich, Gabry and Vehtari (2019), The American Statistician 73, 307-309.
"""

import numpy as np
import pandas as pd

from bvs_stan.arrays import NORMAL_CHANCES, NORMAL_NODES, FloatArray, blocks
from bvs_stan.checks.counts import overdispersion
from bvs_stan.checks.performance import left_out_predictions, prediction_table, wild_predictions
from bvs_stan.errors import DataWarning, warn
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.groups import EFFECTS, ROOT, placed
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, cases_of, etas

# A factor with more levels than this for each row is as good as the rows' own numbers.
_LEVELS_A_ROW = 0.9


def bayes_r2(fit: Fitted) -> pd.Series:
    """The variance of the expected responses, over that plus the residual variance.

    That is the model's own, unless its tails may be too heavy to have one. Then it is the variance
    of each draw's residuals.
    """
    for note in overdispersion(fit):
        warn(f"bayes_R2 trusts the model's variance, and so is too high. {note}", DataWarning)
    observations, parameters = fit.model.observations, fit.posterior.pooled
    family, shares = observations.family, observations.weights / observations.weights.sum()
    (mean, square, error, residual), origin = np.zeros((4, fit.posterior.size)), None
    cases, fitted = cases_of(observations), np.empty(observations.n)
    for rows, eta in etas(cases, parameters):
        expected, variance = _moments(fit, cases, rows, eta)
        fitted[rows] = expected.mean(axis=1) / np.maximum(observations.trials[rows], 1)
        if family.log_concave:
            residual += shares[rows] @ variance
        else:
            errors = observations.y[rows, None] - expected
            error += shares[rows] @ errors
            residual += shares[rows] @ errors**2
        # Measured from the first row's, so that a large mean costs the variance no digits.
        origin = expected[0] if origin is None else origin
        expected = expected - origin
        mean += shares[rows] @ expected
        square += shares[rows] @ expected**2
    for note in wild_predictions(fit, prediction_table(cases, fitted)):
        warn(note, DataWarning)
    size = observations.copies.sum()
    explained, residual = np.maximum(square - mean**2, 0), residual - error**2
    if family.log_concave:
        explained *= size / max(size - 1, 1)
    return _as_draws(explained / (explained + residual), "bayes_R2")


def _moments(
    fit: Fitted, cases: Cases, rows: slice, eta: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """By row and draw, the response's mean and variance. An effect of one row alone is noise."""
    family, parameters = fit.model.family, fit.posterior.pooled
    trials, noise = fit.model.observations.trials[rows, None], np.zeros(eta.shape[1])
    for one, at, columns in placed(cases.groups):
        if one.count > _LEVELS_A_ROW * len(cases) and one.width == 1 and (one.x == 1).all():
            eta = eta - parameters[EFFECTS][:, at][:, one.level[rows]].T
            noise += np.square(parameters[ROOT][:, columns, columns]).ravel()
    if not noise.any():
        return trials * family.mean(eta), trials * family.variance(eta, parameters)
    mean, square = np.zeros((2, *eta.shape))
    for node, chance in zip(NORMAL_NODES, NORMAL_CHANCES, strict=True):
        moved = eta + node * np.sqrt(noise)
        mean += chance * (expected := trials * family.mean(moved))
        square += chance * (expected**2 + trials * family.variance(moved, parameters))
    return mean, square - mean**2


def loo_r2(fit: Fitted) -> pd.Series:
    """One less the variance of leave-one-out errors over the response's, by Bayesian bootstrap."""
    observations, draws = fit.model.observations, fit.posterior.size
    with one_blas_thread():
        scored = left_out_predictions(fit)[0]
    for note in wild_predictions(fit, scored.predictions):
        warn(note, DataWarning)
    predicted = scored.predictions["predicted"].to_numpy()
    values = np.array([observations.y - observations.trials * predicted, observations.y])
    values -= np.average(values, axis=1, weights=observations.weights, keepdims=True)
    powers = np.vstack([np.ones(observations.n), values, values**2])
    powers *= observations.weights / observations.copies
    rng, sums = fit.settings.rng("loo_R2"), np.zeros((len(powers), draws))
    for rows in blocks(observations.n, draws):
        copies = observations.copies[rows, None]
        sums += powers[:, rows] @ rng.standard_gamma(copies, (len(copies), draws))
    error, total = sums[3:] / sums[0] - (sums[1:3] / sums[0]) ** 2
    return _as_draws(1 - error / total if np.ptp(observations.y) else total * np.nan, "loo_R2")


def _as_draws(values: FloatArray, name: str) -> pd.Series:
    return pd.Series(values, name=name).rename_axis("draw")
