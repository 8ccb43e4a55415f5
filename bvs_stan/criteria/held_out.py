"""Fitting a model again without some of its rows, and predicting those."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.errors import DataError, PriorError, UnavailableError
from bvs_stan.inference import infer
from bvs_stan.model import Model, Settings
from bvs_stan.model.settings import SEED_LIMIT
from bvs_stan.posterior import Fitted, diagnostics
from bvs_stan.posterior.prediction import Cases, log_likelihoods

# A row's error reaches 1 when a single draw carries its predictive density, and is then a guess.
HIGHEST_TRUSTED_ERROR = 0.5


def fit_again(model: Model, settings: Settings, without: str) -> tuple[Fitted, list[str]]:
    """The fit to a part of the data, with every step repeated, and the problems of every step."""
    own = replace(settings, seed=int(settings.rng(without).integers(SEED_LIMIT)), progress=False)
    problems = []
    try:
        if source := model.selected_from:
            # The refit's algorithm need not be one that can move between models.
            selected = infer(source, replace(own, algorithm="auto"))
            model, problems = selection.submodel(source, selected), selected.problems
        posterior = infer(model, own)
    except (DataError, PriorError, UnavailableError) as reason:
        raise UnavailableError(f"The model cannot be fitted without {without}. {reason}") from None
    return Fitted(model, own, posterior), problems + posterior.problems


def predictive_densities(
    fit: Fitted, cases: Cases, copies: FloatArray, used: int | None = None
) -> tuple[FloatArray, BoolArray, float]:
    """Each row's log predictive density, whether few draws carry it, and the total's error.

    The second is judged for the number of draws that will be `used`, by default all.
    """
    draws = fit.posterior.size
    (elpd, crowding), influence = np.empty((2, len(cases))), np.zeros(draws)
    for rows, _, log_lik in log_likelihoods(fit, cases):
        total = logsumexp(log_lik, axis=1)
        weights = np.exp(log_lik - total[:, None])
        elpd[rows], crowding[rows] = total - math.log(draws), (weights**2).sum(axis=1) - 1 / draws
        influence += copies[rows] @ weights
    crowding *= draws / (used or draws)
    return elpd, crowding > HIGHEST_TRUSTED_ERROR**2, error_of_total(fit, influence)


def error_of_total(fit: Fitted, influence: FloatArray) -> float:
    """From each draw's total weight over the rows. Equal weights have no error."""
    by_chain = fit.posterior.size * influence.reshape(fit.posterior.shape)
    return float(np.nan_to_num(diagnostics.mcse(by_chain)))


def carried_problems(problems: dict[str, list[str]]) -> tuple[str, ...]:
    """The problems of the first fit that had any, and how many fits had some."""
    troubled = [name for name, found in problems.items() if found]
    if not troubled:
        return ()
    carried = [f"Without {troubled[0]}: {problem}" for problem in problems[troubled[0]]]
    count = f"{len(troubled)} of the {len(problems)} fits had sampling problems."
    return (*carried, *[count] * (len(troubled) > 1))


def far_out_problems(labels: pd.Index) -> tuple[str, ...]:
    if not len(labels):
        return ()
    return (
        f"{len(labels)} of the rows ({listing(labels, 5)}) lie so far from what the others predict "
        "that few draws reach them, so their ELPD is unreliable, and may be far too low. Check "
        "those rows for errors, or raise iter.",
    )
