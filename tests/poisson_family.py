"""All that a new family takes, for the tests that hold the package to that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bvs_stan.model.families import Family


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"
    link = "log"
    stan_code = 3

    @classmethod
    def for_response(cls, response, counts, event):
        return cls()

    def encode(self, response, trials):
        return response.to_numpy(float, na_value=np.nan)

    def kernel(self, y, eta, aux):
        return y * eta - np.exp(eta)

    def log_constant(self, y, trials):
        return -gammaln(y + 1)

    def derivatives(self, y, eta, aux):
        return y - np.exp(eta), np.exp(eta)

    def simulate(self, rng, trials, eta, aux):
        return rng.poisson(np.exp(eta)).astype(float)

    def open_side(self, y):
        return -(y == 0).astype(float)
