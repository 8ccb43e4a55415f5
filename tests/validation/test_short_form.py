"""`python validation/run.py --quick`, a row to a test, and the checks' own arithmetic."""

import numpy as np
import pytest

pytest.importorskip("resource", reason="the checks of faults need POSIX")

import calibration
import spread
from parts import PARTS
from scipy import stats

ROWS = [(key, name) for key, part in PARTS.items() for name in part.quick]


@pytest.mark.slow
@pytest.mark.parametrize(("key", "name"), ROWS)
def test_row(key, name):
    row = PARTS[key].row(name, True)
    assert row["passed"], row


@pytest.mark.slow
def test_ranks_with_ties_are_uniform_and_the_test_keeps_its_level():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10, 40_000)) * (rng.random((10, 40_000)) < 0.3)
    positions = calibration.position(values[0], values[1:], rng)
    assert calibration.uniformity(positions) > 0.001
    rejected = sum(calibration.uniformity(part) < 0.05 for part in positions.reshape(400, -1))
    assert 0 < rejected <= stats.binom.isf(0.001, 400, 0.05)


@pytest.mark.parametrize(("bias", "width"), [(0.5, 1), (0, 1.5), (0, 1 / 1.5)])
def test_a_biased_narrow_or_wide_posterior_is_rejected(bias, width):
    rng = np.random.default_rng(0)
    positions = calibration.position(rng.normal(size=200), rng.normal(bias, width, (49, 200)), rng)
    assert calibration.uniformity(positions) < calibration.THRESHOLD / 10


@pytest.mark.parametrize(("reported", "honest"), [(1, True), (0.5, False), (2, False)])
def test_an_error_that_is_out_by_two_is_rejected(reported, honest):
    estimates = np.random.default_rng(0).normal(5, [1, 0.01], (spread.SEEDS, 2))
    errors = np.full_like(estimates, reported) * [1, 0.01]
    assert spread.is_honest(spread.ratio(estimates, errors)) == honest
