"""A selection's report says whether other priors change its verdict."""

import html

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs


def report_of(z, tmp_path):
    """The selection of a strong term and of one with exactly this z statistic, and its report."""
    a, b, noise = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 3)))[0].T * 10
    data = pd.DataFrame({"a": a, "b": b, "y": a + z * b / 10 + noise})
    fit = bvs.select("y ~ a + b", data, seed=1, cores=1)
    return fit, html.unescape(bvs.report(fit, tmp_path / "r.html").read_text("utf-8"))


@pytest.mark.slow
def test_a_verdict_that_a_wider_slab_overturns_says_so(tmp_path):
    fit, page = report_of(2.2, tmp_path)
    assert fit.median_model() == ["a", "b"] and "slab x 2" in bvs.sensitivity(fit).flips["b"]
    assert "overturns that verdict: slab x 2 drops 'b'; slab x 4 drops 'b'" in page


@pytest.mark.slow
def test_a_verdict_that_stands_says_that_too(tmp_path):
    page = report_of(6, tmp_path)[1]
    assert "No term changes sides" in page and "overturns" not in page
