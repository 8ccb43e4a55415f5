"""The negative binomial family: counts whose variance is mean + mean² / reciprocal_dispersion."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import betainc, expit, gammaln

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.auxiliary import Auxiliary, AuxiliaryPrior
from bvs_stan.model.families.binary_links import softplus
from bvs_stan.model.families.counts import LARGEST_MEAN, Counts
from bvs_stan.model.families.gamma_shape import log_gap, shape_with
from bvs_stan.model.families.reduced import Reduced

PHI = "reciprocal_dispersion"
# From this phi, Stirling's series is more exact than a difference of log gammas.
_HUGE_PHI = 500.0
# Under so many log gammas, interpolating them saves no time.
_FEW_LOG_GAMMAS = 10_000
_LOG_ERROR, _HIGHEST_DEGREE = math.log(1e-16), 200


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    name = "negative_binomial"
    stan_code = 6
    # 1 / sqrt(phi) is Exponential(1), which leaves room for counts that are simply Poisson.
    auxiliaries = (Auxiliary(PHI, AuxiliaryPrior("frechet", shape=0.5), levels_off=True),)

    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        return self.kernel_in_eta(y, eta, aux) + _rises(y, aux[PHI])

    def kernel_in_eta(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        phi = aux[PHI]
        return y * eta - (y + phi) * softplus(eta - np.log(phi))

    def summed_in_eta(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        phi, events = aux[PHI], weights * y
        total = events @ eta
        excess = softplus(np.subtract(eta, np.log(phi), out=eta), out=eta)
        by_events, by_rows = np.stack([events, weights]) @ excess
        return total - by_events - phi * by_rows

    def summed_rest(self, y: FloatArray, weights: FloatArray, aux: Blocks) -> FloatArray | float:
        """For many draws, by a polynomial in log(phi) that is exact but for rounding."""
        (counts, frequency), phi = _tally(y, weights), aux[PHI]

        def summed(phi: FloatArray) -> FloatArray:
            return frequency @ _rise(counts[:, None], phi)

        if len(counts) * phi.size > _FEW_LOG_GAMMAS:
            logs = np.log(phi)
            ends = logs.min() - 0.1, logs.max() + 0.1
            # The sum is analytic within pi of the real line, which sets how fast the error falls.
            fall = math.asinh(2 * math.pi / (ends[1] - ends[0]))
            if fall * min(phi.size / 2, _HIGHEST_DEGREE) > -_LOG_ERROR:
                degree = math.ceil(-_LOG_ERROR / fall)
                return Chebyshev.interpolate(lambda at: summed(np.exp(at)), degree, ends)(logs)
        return summed(phi)

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return -gammaln(y + 1)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        phi = aux[PHI]
        mean = self.mean(eta)
        rest = phi / (phi + mean)
        return (y - mean) * rest, (1 + y / phi) * mean * rest**2

    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        mean = self.mean(eta)
        return mean + mean**2 / aux[PHI]

    def discrepancy(self, eta: FloatArray, other: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The divergence of two gamma rates. Small counts reveal little of theirs, hence the 1."""
        mean = self.mean(other)
        excess = (self.mean(eta) + 1) / (mean + 1)
        return np.maximum(excess - 1 - np.log(excess), 0), (mean / (mean + 1)) ** 2

    def widened(self, aux: Blocks, discrepancy: FloatArray) -> Blocks:
        """A count is Poisson with a gamma rate, and this is the closest gamma of the new mean."""
        return {PHI: shape_with(log_gap(aux[PHI]) + discrepancy)}

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """SciPy's own complement, `betaincc`, takes ten times as long."""
        share = expit(eta - np.log(aux[PHI]))
        return np.where(y < 0, 0.0, 1 - betainc(np.maximum(y, 0) + 1, aux[PHI], share))

    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        mean = self.mean(eta) * rng.gamma(aux[PHI], 1 / aux[PHI], eta.shape)
        return np.asarray(rng.poisson(np.minimum(mean, LARGEST_MEAN)), float)

    def stan_summaries(self, data: Reduced) -> FloatArray:
        """The distinct counts above zero, and then how often each occurs."""
        return np.concatenate(_tally(data.y, data.weights))


def _tally(y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    counts, which = np.unique(y, return_inverse=True)
    return counts[counts > 0], np.bincount(which, weights)[counts > 0].astype(float)


def _rise(count: FloatArray, phi: FloatArray) -> FloatArray:
    """log(Gamma(phi + count) / (Gamma(phi) phi^count)).

    Poisson data takes phi past 1e10, where a difference of log gammas would be all rounding.
    """
    plain = gammaln(count + phi) - gammaln(phi) - count * np.log(phi)
    if (phi < _HUGE_PHI).all():
        return plain
    correction = count / phi / (phi + count) / 12
    stirling = (phi + count - 0.5) * np.log1p(count / phi) - count - correction
    return np.where(phi < _HUGE_PHI, plain, stirling)


def _rises(y: FloatArray, phi: FloatArray) -> FloatArray:
    """The same for rows, worked out once for each distinct count."""
    if np.size(phi) == np.broadcast(y, phi).size:
        return _rise(y, phi)
    counts, which = np.unique(y, return_inverse=True)
    table = _rise(counts[:, None], np.ravel(phi))
    return table[which.reshape(np.shape(y)), np.arange(np.size(phi)).reshape(np.shape(phi))]
