"""`mle` and `eb_lasso` for counts, heavy tails, other links and weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from statsmodels.tools.numdiff import approx_hess
from truth import FAMILIES, regression

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning

LINKS = sm.families.links
GLMS = {
    "probit": sm.families.Binomial(LINKS.Probit()),
    "cloglog": sm.families.Binomial(LINKS.CLogLog()),
    "poisson": sm.families.Poisson(),
}


@pytest.mark.parametrize("family", GLMS)
def test_mle_agrees_with_statsmodels(family):
    data = regression(family, 150)
    ours = bvs.mle("y ~ .", data, **FAMILIES[family][0])
    theirs = sm.GLM(data.y, sm.add_constant(data[["x0", "x1"]]), GLMS[family]).fit(tol=1e-13)
    assert_allclose(ours.summary()[["estimate", "se"]].T, [theirs.params, theirs.bse], rtol=1e-6)
    assert ours.aic == pytest.approx(theirs.aic)


@pytest.mark.parametrize("family", ["negative_binomial", "student_t"])
def test_auxiliaries_and_their_errors_are_those_of_scipys_likelihood(family):
    data = regression(family, 300).assign(x0=lambda table: np.exp(1.5 * table.x0))
    ours, x = bvs.mle("y ~ .", data, family=family), sm.add_constant(data[["x0", "x1"]]).to_numpy()

    def depth(values):
        return -FAMILIES[family][1](data.y, 1, x @ values[:3], *values[3:]).sum()

    found = np.r_[ours.coefficients, list(ours.auxiliary.values())]
    errors = np.sqrt(np.linalg.inv(approx_hess(found, depth, 1e-4)).diagonal())
    assert ours.log_likelihood == pytest.approx(-depth(found))
    assert minimize(depth, 1.01 * found, method="Nelder-Mead").fun > depth(found) - 1e-6
    assert_allclose(np.r_[ours.summary()["se"], list(ours.auxiliary_se.values())], errors, 5e-3)
    assert "(SE " in str(ours)


@pytest.mark.parametrize(
    ("family", "limit"), [("negative_binomial", "poisson"), ("student_t", "gaussian")]
)
def test_an_auxiliary_without_a_maximum_is_named_and_gives_the_limit(family, limit):
    x = np.linspace(0, 1, 80)
    data = pd.DataFrame({"x": x, "y": np.round(8 + 9 * x) + np.arange(80) % 3})
    with pytest.warns(DataWarning, match="keeps rising"):
        ours = bvs.mle("y ~ x", data, family=family)
    simpler = bvs.mle("y ~ x", data, family=limit)
    assert_allclose(ours.coefficients, simpler.coefficients, rtol=1e-4)
    assert ours.log_likelihood == pytest.approx(simpler.log_likelihood, abs=1e-3)
    assert len(ours.auxiliary_se) == len(ours.auxiliary) - 1


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_level_without_counts_has_no_estimate(family):
    data = pd.DataFrame({"g": list("aaaabbbb"), "y": [3, 0, 9, 1, 0, 0, 0, 0]})
    with pytest.raises(DataError, match="separation"):
        bvs.mle("y ~ g", data, family=family)


def test_student_t_ignores_units_and_origins():
    data = regression("student_t", 200)
    moved = data.assign(y=1e9 + 1e3 * data.y, x0=data.x0 + 1e6)
    for estimate in (bvs.mle, lambda *given, **more: bvs.eb_lasso(*given, a=0, b=0.1, **more)):
        near, far = (estimate("y ~ .", table, family="student_t") for table in (data, moved))
        assert_allclose(far.coefficients[1:] / 1e3, near.coefficients[1:], rtol=1e-4)
        assert far.auxiliary["nu"] == pytest.approx(near.auxiliary["nu"], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", list(FAMILIES)[2:])
def test_eb_lasso_keeps_the_real_effects_near_their_maximum_likelihood(family):
    data, options = regression(family, 400, 8), FAMILIES[family][0]
    ours = bvs.eb_lasso("y ~ .", data, b=0.1, **options)
    unshrunk = bvs.mle("y ~ x0 + x1", data, **options)
    assert ours.selected == ["x0", "x1"]
    slopes = unshrunk.summary().iloc[1:]
    assert (abs(ours.coefficients[slopes.index] - slopes["estimate"]) < slopes["se"]).all()
    for name, error in unshrunk.auxiliary_se.items():
        assert ours.auxiliary[name] == pytest.approx(unshrunk.auxiliary[name], abs=error)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative_binomial", "student_t"])
def test_whole_weights_give_the_results_of_repeated_rows(family):
    data = regression(family, 200).assign(w=1 + np.arange(200) % 3)
    tables = (data, "w"), (data.loc[data.index.repeat(data.w)].reset_index(), None)
    one, two = (bvs.mle("y ~ x0 + x1", rows, family=family, weights=w) for rows, w in tables)
    assert_allclose(one.summary(), two.summary(), rtol=1e-4, atol=1e-12)
    assert one.bic == pytest.approx(two.bic)
    one, two = (
        bvs.eb_lasso("y ~ x0 + x1", rows, family=family, weights=w, a=0, b=0.1)
        for rows, w in tables
    )
    assert_allclose(one.coefficients, two.coefficients, rtol=1e-4)


def test_whole_weights_are_cross_validated_as_repeated_rows():
    data = regression("gaussian", 100).assign(w=1 + np.arange(100) % 3)
    repeated = bvs.eb_lasso("y ~ x0 + x1", data.loc[data.index.repeat(data.w)], a=0)
    weighted = bvs.eb_lasso("y ~ x0 + x1", data, weights="w", a=0)
    assert_allclose(weighted.cross_validation, repeated.cross_validation, atol=1e-9)
