"""The check of invariance can fail."""

from functools import partial

import invariance
import pytest

import bvs_stan as bvs


def test_a_prior_in_raw_units_is_not_invariant(monkeypatch):
    raw = partial(bvs.stan_glm, prior=bvs.ssvs(0.01, 1, autoscale=False))
    monkeypatch.setitem(invariance.PRIORS, "ssvs", raw)
    with pytest.raises(AssertionError, match="log evidence"):
        invariance.check("gaussian: ssvs", 2)
