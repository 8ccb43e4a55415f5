"""All that a new family takes, for the tests that hold the package to that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bvs_stan.model.families import Auxiliary, AuxiliaryPrior, Family

STAN_FUNCTION = """
real gamma_kernel(vector eta, real shape, data vector y, data vector weights) {
  return shape * dot_product(weights, log(y) - eta - y .* exp(-eta))
         + sum(weights) * (shape * log(shape) - lgamma(shape));
}
"""
STAN_BRANCH = "} else if (family == 99) { return gamma_kernel(eta, aux[1], y, weights);"


@dataclass(frozen=True)
class Gamma(Family):
    name = "gamma"
    link = "log"
    stan_code = 99
    auxiliaries = (Auxiliary("shape", AuxiliaryPrior("exponential", scale=5.0, lower=0.5)),)

    def kernel(self, y, eta, aux):
        shape = aux["shape"]
        return shape * (np.log(shape * y) - eta - y * np.exp(-eta)) - gammaln(shape)

    def log_constant(self, y, trials):
        return -np.log(y)

    def derivatives(self, y, eta, aux):
        ratio = aux["shape"] * y * np.exp(-eta)
        return ratio - aux["shape"], ratio

    def variance(self, eta, aux):
        return np.exp(2 * eta) / aux["shape"]

    def simulate(self, rng, trials, eta, aux):
        return rng.gamma(aux["shape"], np.exp(eta) / aux["shape"])
