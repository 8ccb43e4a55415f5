"""Solving a problem by the best method for its size."""

import numpy as np

from bvs_stan.errors import LimitError, OptionError
from bvs_stan.model import Settings
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.enumeration import enumerate_models
from bvs_stan.selection.limits import MOST_SURROGATE_COLUMNS
from bvs_stan.selection.prior_draws import draw_prior
from bvs_stan.selection.problem import Problem, Solution


def solve(coordinates: Coordinates, settings: Settings) -> Solution:
    """Enumerate if that can be done well and no search was asked for; else search."""
    model, problem = coordinates.model, coordinates.problem
    if model.prior_only:
        return draw_prior(problem, settings)
    if settings.algorithm != "gibbs" and (solution := enumerate_models(problem, settings)):
        return solution
    if not (problem.log_sigma or problem.logistic):
        _check_surrogate(problem)
    from bvs_stan.selection.searching.stopping import (
        sample,  # loads numba, which enumeration does without
    )

    return sample(problem, settings)


def _check_surrogate(problem: Problem) -> None:
    """Refuse a search that could only be made under a surrogate, and cannot be."""
    family, y = problem.family, problem.response
    eta = np.resize([-1.0, 0.5, 2.0], len(y))
    canonical = y * eta + family.kernel(0 * y, eta, family.nominal)
    if not np.allclose(family.kernel(y, eta, family.nominal), canonical):
        raise OptionError(
            f"The {family.name} family's {family.link} link is not canonical, so its models can be "
            "enumerated but not searched. Select among at most 12 terms, with a normal prior on "
            "the intercept, and leave algorithm out."
        )
    if len(problem.columns) > MOST_SURROGATE_COLUMNS:
        raise LimitError(
            f"A search of {family.name} models is limited to {MOST_SURROGATE_COLUMNS} columns, and "
            f"this one has {len(problem.columns):,}. Use fewer predictors, or horseshoe()."
        )
