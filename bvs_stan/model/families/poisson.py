"""The Poisson family: counts whose variance equals their mean."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, pdtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.counts import LARGEST_MEAN, Counts
from bvs_stan.model.families.links import LARGEST_EXPONENT, capped
from bvs_stan.model.families.reduced import Reduced


@dataclass(frozen=True)
class Poisson(Counts):
    name = "poisson"
    stan_code = 5
    wider = "negative_binomial"

    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        mean = self.mean(eta)
        return np.subtract(y * eta, mean, out=mean)

    def summed_in_eta(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        return weights * y @ eta - weights @ np.exp(capped(eta, LARGEST_EXPONENT), out=eta)

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return -gammaln(y + 1)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        mean = self.mean(eta)
        return y - mean, mean

    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        return self.mean(eta)

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        return np.where(y < 0, 0.0, pdtr(np.maximum(y, 0), self.mean(eta)))

    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        return np.asarray(rng.poisson(np.minimum(self.mean(eta), LARGEST_MEAN)), float)

    reduce = staticmethod(Reduced.pooled)
