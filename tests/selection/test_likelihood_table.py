"""The table from which a search reads a likelihood, against SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy import stats

import bvs_stan as bvs
from bvs_stan.kernels.likelihood import Likelihood, differentiate, log_ratio
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.searching.likelihood_table import LikelihoodTable

pytestmark = [pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning"), pytest.mark.slow]

Y = np.array([0.0, 1, 2, 3, 5, 8, 40, 900])
RESIDUALS = np.array([0, 0.03, -0.7, 1, 13, -4e6, 3e15, -1e30])


@njit
def read(rows, eta):
    slopes = np.zeros(len(eta), np.float32)
    differentiate(rows, eta, slopes)
    return log_ratio(rows, eta), slopes


def student_t(eta, logs):
    return stats.t.logpdf(Y, 1 + np.exp(logs[1]), eta, np.exp(logs[0]))


def negative_binomial(eta, logs):
    return stats.nbinom.logpmf(Y, np.exp(logs[0]), 1 / (1 + np.exp(eta - logs[0])))


@pytest.mark.parametrize(
    ("log_lik", "logs", "eta"),
    [
        (student_t, [[0, 0], [-2, 3], [1, -4]], Y + RESIDUALS),
        (negative_binomial, [[0], [-3], [2], [9]], np.array([-9, 0, 0.3, 2, 1.1, 7, 3.3, 6.8])),
    ],
)
def test_each_candidates_table_gives_its_likelihood(log_lik, logs, eta):
    data = pd.DataFrame({"y": Y, "x": np.cos(Y)})
    problem = Coordinates.of(bvs.select("y ~ x", data, family=log_lik.__name__).model).problem
    table, logs = LikelihoodTable(problem), np.array(logs, float)
    for chosen, own in enumerate(logs):
        curves = table.at(logs, chosen)[0]
        height, slopes = read(Likelihood(curves, Y, *np.zeros((3, len(Y)))), eta)
        height += table.lacking(curves, logs, eta + 0.4)[chosen] + problem.constant
        height -= problem.log_scale.log_prior(own[None])[0]
        assert height == pytest.approx(log_lik(eta, own).sum(), abs=1e-4)
        unit = np.maximum(np.abs(eta - Y * table.of_residual), 1)
        exact = (log_lik(eta + 1e-5 * unit, own) - log_lik(eta - 1e-5 * unit, own)) / 2e-5
        # A cubic's slope has fewer digits than its height, and only steers a trajectory.
        np.testing.assert_allclose(slopes * unit, exact, rtol=1e-3, atol=1e-3)
