"""All that a new family takes, for the tests that hold the package to that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bvs_stan.model.families import Family


@dataclass(frozen=True)
class Poisson(Family):
    """`trials` is the exposure, so that rows with equal predictors can be pooled."""

    name = "poisson"
    link = "log"
    stan_code = 3

    @classmethod
    def for_response(cls, response, counts, event):
        return cls()

    def encode(self, response, trials):
        return response.to_numpy(float, na_value=np.nan)

    def mean(self, eta):
        return np.exp(eta)

    def log_kernel(self, y, trials, eta, sigma):
        return y * eta - trials * np.exp(eta)

    def log_constant(self, y, trials):
        return y * np.log(trials) - gammaln(y + 1)

    def score_and_weight(self, y, trials, eta):
        expected = trials * np.exp(eta)
        return y - expected, expected

    def simulate(self, rng, trials, eta, sigma):
        return rng.poisson(trials * np.exp(eta)).astype(float)

    def open_side(self, y, trials):
        return -(y == 0).astype(float)
