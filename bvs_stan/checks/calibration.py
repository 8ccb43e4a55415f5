"""Whether predictions are too high or too extreme (Cox 1958, Biometrika 45, 562-565)."""

import math
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.families import Binomial, Family
from bvs_stan.model.families.links import LINKS
from bvs_stan.model.families.poisson import Poisson
from bvs_stan.newton import Step, cautious_step, maximise

# A probability nearer to 0 or 1 than this has lost its digits.
NEAREST = 1e-15
_LONGEST_STEP = 100.0


class Calibration(NamedTuple):
    """Those of a regression of the response on its prediction, on the scale of the link.

    The `intercept`, ideally 0, is found with the slope held at 1. The `slope` is ideally 1.
    """

    intercept: float
    slope: float


def calibration_of(
    family: Family, observed: FloatArray, weights: FloatArray, predicted: FloatArray
) -> Calibration:
    """From responses per trial. Probabilities are on the logit scale, whatever the model's link."""
    observed, predicted, weights = (one[weights > 0] for one in (observed, predicted, weights))
    shares = weights / weights.sum()
    if family.link == "identity":
        centred = predicted - shares @ predicted
        error = observed - predicted
        tilt = shares @ (centred * error) / (shares @ centred**2) if np.ptp(predicted) else math.nan
        return Calibration(float(shares @ error), 1 + float(tilt))
    name = "logit" if family.has_events else "log"
    link, highest = LINKS[name], 1 - NEAREST if family.has_events else None
    eta = link.function(np.clip(predicted, NEAREST, highest))
    with_events, without = eta[observed > 0], eta[observed < 1] if family.has_events else eta
    if not (len(with_events) and len(without)):
        return Calibration(math.nan, math.nan)
    canonical = Binomial() if family.has_events else Poisson()

    def fitted(x: FloatArray) -> FloatArray:
        """The coefficients of these columns, added to `eta`, under the canonical likelihood."""

        def height(beta: FloatArray) -> float:
            return shares @ canonical.kernel(observed, eta + x @ beta, {})

        def step_at(beta: FloatArray) -> Step:
            score, curvature = canonical.score_and_curvature(observed, shares, eta + x @ beta, {})
            return cautious_step(score @ x, x.T * curvature @ x, _LONGEST_STEP)

        return maximise(height, step_at, np.zeros(x.shape[1]), 1e-18 * (shares @ observed)).point

    ones = np.ones((len(eta), 1))
    intercept = float(fitted(ones)[0])
    # Where the predictions part the events from the rest, the slope is infinite.
    if with_events.min() >= without.max() or with_events.max() <= without.min():
        return Calibration(intercept, math.nan)
    standard = (eta - eta.mean()) / eta.std()
    return Calibration(intercept, 1 + float(fitted(np.c_[ones, standard])[1] / eta.std()))
