"""Each family and link: its options, its distribution by SciPy, and data from it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats


class Case(NamedTuple):
    """`response` is a distribution, from the linear predictor and the auxiliaries in `truth`."""

    options: dict
    response: Callable
    truth: dict

    def log_lik(self, y, eta, *aux):
        response = self.response(eta, *aux)
        return (response.logpdf if "sigma" in self.truth else response.logpmf)(y)

    def data(self, rows, seed=0):
        """y follows x and not z. `w` holds whole weights."""
        rng = np.random.default_rng(seed)
        x, z = rng.normal(size=(2, rows))
        y = self.response(0.2 + 0.6 * x, *self.truth.values()).rvs(random_state=rng)
        return pd.DataFrame({"y": y, "x": x, "z": z, "w": np.resize([1, 3, 2, 1, 4], rows)})


def _binary(link, inverse):
    return Case({"family": "binomial", "link": link}, lambda eta: stats.binom(1, inverse(eta)), {})


def _negative_binomial(eta, phi):
    phi = np.minimum(phi, 1e8)  # Beyond this it is Poisson's, and SciPy loses its digits.
    return stats.nbinom(phi, phi / (phi + np.exp(eta)))


CASES = {
    "gaussian": Case({"family": "gaussian"}, stats.norm, {"sigma": 0.8}),
    "logit": _binary("logit", special.expit),
    "probit": _binary("probit", special.ndtr),
    "cloglog": _binary("cloglog", stats.gumbel_l.cdf),
    "poisson": Case({"family": "poisson"}, lambda eta: stats.poisson(np.exp(eta)), {}),
    "negative_binomial": Case(
        {"family": "negative_binomial"}, _negative_binomial, {"reciprocal_dispersion": 1.5}
    ),
    "student_t": Case(
        {"family": "student_t"},
        lambda eta, sigma, nu: stats.t(nu, eta, sigma),
        {"sigma": 0.8, "nu": 4},
    ),
}


def repeated(data):
    return data.loc[data.index.repeat(data["w"])].reset_index(drop=True)
