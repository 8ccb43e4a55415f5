"""What a search over models found."""

from dataclasses import dataclass, field

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray

# The name, among a posterior's extras, of the indicators' draws.
INCLUDED = "included"
# Sampled odds are resolved if the probability is this many of its errors from 0 and from 1.
RESOLVING_ERRORS = 4
# A term above this is more likely in than out. Rounding must not decide for one of which the data
# say nothing, at prior odds of one.
EVEN_ODDS = 0.5 + 1e-9


@dataclass(frozen=True, eq=False)
class Selection:
    """Inclusion by term, and how it was found.

    Attributes
    ----------
    method : {"quadrature", "importance", "search", "nuts", "reweighting", "prior"}
    log_odds
        Of inclusion; NaN where sampling could not tell the probability from zero.
    effort : int
        The importance draws of an enumeration, or the sweeps of all the chains of a search.
    budget : int
        The most sweeps that the search would have made.
    copies
        Groups of terms that are near-copies of each other.
    weighed
        The terms that a search never left out, and whose log odds were found by weighing models.
    models, log_joint, variance
        After an enumeration, every model; the log of its prior times its evidence; and the Monte
        Carlo variance of that. Otherwise empty.
    """

    method: str
    pip: FloatArray
    mcse: FloatArray
    r_hat: FloatArray
    log_odds: FloatArray
    effort: int = 0
    budget: int = 0
    copies: tuple[tuple[int, ...], ...] = ()
    weighed: tuple[int, ...] = ()
    models: BoolArray = field(default_factory=lambda: np.zeros((0, 0), dtype=bool))
    log_joint: FloatArray = field(default_factory=lambda: np.zeros(0))
    variance: FloatArray = field(default_factory=lambda: np.zeros(0))
