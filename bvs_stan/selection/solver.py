"""Solving a problem by the best method for its size."""

import numpy as np

from bvs_stan.errors import DataError, LimitError
from bvs_stan.model import Settings
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.enumeration import Enumeration
from bvs_stan.selection.limits import MOST_GRAM_COLUMNS, search_work
from bvs_stan.selection.prior_draws import draw_prior
from bvs_stan.selection.problem import Solution

_VAST_VALUES = (
    "The models cannot be weighed, because rounding hides most rows beside a few whose predictors "
    "are vastly larger. Take the logarithms of such predictors, or leave those rows out."
)
_TINY_SIGMA = (
    "The predictors give the response all but exactly in most rows, and some of them determine "
    "others, so Student's t cannot weigh the models. If they include the response's parts or a "
    "copy of it, leave those out. Otherwise use another family."
)


def solve(coordinates: Coordinates, settings: Settings) -> Solution:
    """Enumerate if that can be done well and no search was asked for; else search."""
    try:
        return _solve(coordinates, settings)
    except np.linalg.LinAlgError as error:
        # The prior keeps every curvature positive, unless the data drowns it in rounding.
        cause = _VAST_VALUES if coordinates.problem.family.log_concave else _TINY_SIGMA
        raise DataError(cause) from error


def _solve(coordinates: Coordinates, settings: Settings) -> Solution:
    model, problem = coordinates.model, coordinates.problem
    if model.prior_only:
        return draw_prior(problem, settings)
    # Separation gives a learnt g a long tail, of which no normal approximation shows any sign.
    must_search = settings.algorithm == "gibbs" or (problem.width and model.separated)
    enumeration = None if must_search else Enumeration.of(problem)
    if enumeration and enumeration.quick:
        if solution := enumeration.solve(settings):
            return solution
        enumeration = None
    if len(problem.columns) > MOST_GRAM_COLUMNS and not (problem.log_sigma or problem.logistic):
        raise LimitError(
            f"A search of {problem.family.describe()} models is limited to {MOST_GRAM_COLUMNS} "
            f"columns, and this one has {len(problem.columns):,}. Use fewer predictors, or "
            "horseshoe()."
        )
    # Imported late, because it loads numba, which enumeration does without.
    from bvs_stan.selection.searching.stopping import sample

    return sample(problem, settings, search_work(problem.prior, settings), enumeration)
