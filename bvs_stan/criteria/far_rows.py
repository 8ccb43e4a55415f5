"""The predictive density of left-out rows that lie far from what the others predict.

An outlier is likely only under draws that the fit without it hardly ever makes. Its density is the
ratio of the two fits' evidence, so a bridge can use the draws of both.
"""

import math
from contextlib import suppress

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.criteria import bridge
from bvs_stan.criteria.evidence import bridge_sampler
from bvs_stan.errors import UnavailableError
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, log_likelihoods

# A Monte Carlo error under this is not worth a second method.
_PRECISE = 0.1


def bridged_density(
    full: Fitted, trained: Fitted, cases: Cases, copies: FloatArray
) -> tuple[float, float]:
    """The joint log density of the rows that `trained` lacks, and its error, which may be inf."""
    slopes, best = full.model.priors.slopes, (math.nan, math.inf)
    # A conjugate slab is built from the rows, so the two fits differ by more than these.
    if isinstance(slopes, ExactZero) and slopes.conjugate:
        return best
    seen, unseen = (total_log_likelihood(fit, cases, copies) for fit in (full, trained))
    with suppress(UnavailableError):
        log_density, error, settled = bridge.solve(seen.reshape(full.posterior.shape), unseen)
        best = (log_density, error) if settled and error < math.inf else best
    if best[1] >= _PRECISE:
        with suppress(UnavailableError):
            best = min(best, _by_two_evidences(full, trained), key=lambda found: found[1])
    return best


def total_log_likelihood(fit: Fitted, cases: Cases, copies: FloatArray) -> FloatArray:
    """That of so many copies of each row, by draw."""
    parts = (copies[rows] @ log_lik for rows, _, log_lik in log_likelihoods(fit, cases))
    return sum(parts, np.zeros(fit.posterior.size))


def _by_two_evidences(full: Fitted, trained: Fitted) -> tuple[float, float]:
    """For rows so far out that the two posteriors hardly overlap."""
    seen, unseen = bridge_sampler(full), bridge_sampler(trained)
    error = math.inf if seen.problems or unseen.problems else math.hypot(seen.mcse, unseen.mcse)
    return seen.log_ml - unseen.log_ml, error
