"""The bridge sampler on densities whose integrals are known."""

import numpy as np
import pytest
from scipy import signal, stats

from bvs_stan.criteria.bridge import bridge
from bvs_stan.errors import UnavailableError

SKEWED = stats.loggamma(3)


def skewed(points):
    return 4600 + SKEWED.logpdf(points).sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_reported_error_is_the_spread_over_seeds(correlation):
    errors = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(4, 1100, 5)) * np.sqrt(1 - correlation**2)
        chains = signal.lfilter([1], [1, -correlation], noise, axis=1)[:, 100:]
        result = bridge(skewed, SKEWED.ppf(stats.norm.cdf(chains)), rng)
        errors.append((result.log_ml - 4600) / result.mcse)
    assert abs(np.mean(errors)) < 4 / np.sqrt(50)
    assert 1 / 1.5 < np.std(errors) < 1.5


def test_too_few_draws_for_the_dimension_are_reported():
    rng = np.random.default_rng(0)
    result = bridge(skewed, SKEWED.rvs((2, 150, 40), random_state=rng), rng)
    assert "too few for bridge sampling in 40 dimensions" in str(result)


def test_a_proposal_that_barely_overlaps_is_reported():
    rng = np.random.default_rng(0)
    draws = rng.choice([-1, 1], (4, 1000, 8)) + 0.1 * rng.normal(size=(4, 1000, 8))

    def many_modes(points):
        return (stats.norm.logpdf(np.abs(points), 1, 0.1) - np.log(2)).sum(axis=1)

    assert "unreliable" in str(bridge(many_modes, draws, rng))


def test_stuck_draws_give_no_number():
    with pytest.raises(UnavailableError, match="stuck"):
        bridge(skewed, np.zeros((4, 100, 2)), np.random.default_rng(0))
