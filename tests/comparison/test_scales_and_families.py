"""Models of one response are compared across families, and across scales by the Jacobian."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bvs_stan as bvs
from bvs_stan.errors import ComparisonError

RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"x": RNG.normal(size=150)})
DATA["y"] = np.exp(1 + 0.5 * DATA.x + 0.4 * RNG.normal(size=150))
DATA["count"] = RNG.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1.2 + 0.5 * DATA.x)))
DATA["made"] = np.log10(DATA.y)


def aic(*responses, data=DATA):
    return bvs.compare({r: bvs.mle(f"{r} ~ x", data) for r in responses}).table["aic"]


@pytest.mark.parametrize("response", ["log(y)", "made", "I(3 - 2 * log(y))"])
def test_a_model_of_the_log_is_a_lognormal_one(response):
    logs = np.log(DATA.y)
    middle = np.polyval(np.polyfit(DATA.x, logs, 1), DATA.x)
    log_lik = stats.lognorm.logpdf(DATA.y, np.std(logs - middle), scale=np.exp(middle)).sum()
    assert aic(response, "y")[response] == pytest.approx(6 - 2 * log_lik)


def test_two_transformations_meet_on_the_measurements_scale():
    roots = np.sqrt(DATA.y)
    middle = np.polyval(np.polyfit(DATA.x, roots, 1), DATA.x)
    normal = stats.norm(middle, np.std(roots - middle))
    ends = normal.cdf(np.sqrt([DATA.y - 1e-6, DATA.y + 1e-6]))
    found = aic("log(y)", "sqrt(y)")
    assert found["sqrt(y)"] == pytest.approx(6 - 2 * np.log(np.diff(ends, axis=0) / 2e-6).sum())
    assert found["log(y)"] == pytest.approx(aic("y", "log(y)")["log(y)"])


def test_a_rescaling_changes_no_criterion():
    compared = bvs.compare(["y ~ x", "I(y / 1000 - 5) ~ x"], data=DATA, seed=1)
    first, second = compared.table[["elpd_loo", "se", "dic", "log_ml"]].to_numpy()
    assert_allclose(first, second, atol=0.3)
    assert compared.table["se_diff"].max() < 0.1 and "Jacobian" in str(compared)
    factor = bvs.bayes_factor(*compared.models.values())
    assert abs(factor.log_bf) < 0.05 and "Jacobian" in str(factor)


@pytest.mark.slow
def test_rows_in_another_order_get_their_own_jacobian():
    plain = bvs.stan_glm("y ~ x", DATA, seed=1)
    tables = [
        bvs.compare(plain, bvs.stan_glm("log(y) ~ x", rows, seed=1), criteria="loo").table
        for rows in (DATA, DATA[::-1])
    ]
    assert_allclose(*(table[["elpd_loo", "se", "se_diff"]] for table in tables), atol=0.3)


@pytest.mark.parametrize("other", ["I(y + x)", "I(abs(y - 3))", "sqrt(zeroed)"])
def test_what_has_no_jacobian_is_refused(other):
    data = DATA.assign(zeroed=DATA.y - DATA.y.min(), z=DATA.x**2)
    with pytest.raises(ComparisonError, match="different responses"):
        bvs.compare(*(bvs.mle(f"{response} ~ z", data) for response in ("y", other)))


def test_a_density_is_not_compared_with_a_probability():
    with pytest.raises(ComparisonError, match="a density cannot"):
        bvs.compare(bvs.mle("count ~ x", DATA), bvs.mle("count ~ x", DATA, family="poisson"))


def test_the_likelihood_ratio_test_needs_one_scale_and_link():
    with pytest.raises(ComparisonError, match="one family, link and scale"):
        bvs.lr_test(bvs.mle("y ~ 1", DATA), bvs.mle("log(y) ~ x", DATA))
    data = DATA.assign(high=DATA.y > 3)
    with pytest.raises(ComparisonError, match="one family, link and scale"):
        bvs.lr_test(bvs.mle("high ~ 1", data), bvs.mle("high ~ x", data, link="probit"))


def test_a_number_may_be_added_before_the_log_or_root():
    y = np.random.default_rng(0).poisson(4, 60) * 1.0
    scales = {"y": 0, "log(y + 0.5)": -np.log(y + 0.5), "sqrt(y + 3/8)": -np.log(4 * y + 1.5) / 2}
    fits = {name: bvs.mle(f"{name} ~ 1", {"y": y}, family="gaussian") for name in scales}
    table = bvs.compare(fits).table
    for name, log_slopes in scales.items():
        assert table.loc[name, "aic"] == pytest.approx(fits[name].aic - 2 * np.sum(log_slopes))
    square = bvs.mle("I(y^2) ~ 1", {"y": y}, family="gaussian")
    with pytest.raises(ComparisonError, match="'y' and 'square'"):
        bvs.compare(fits | {"square": square})


def test_zeros_may_not_decide_a_comparison_through_a_steep_transformation():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=100), "y": rng.poisson(2, 100) ** 2})

    def fitted(response):
        return bvs.mle(f"{response} ~ x", data, family="gaussian")

    for response in ("log1p(y)", "log(y + 0.5)", "sqrt(y + 3/8)"):
        assert len(bvs.compare(fitted("y"), fitted(response)).table) == 2
    with pytest.raises(ComparisonError, match=f"steep at 0, the value of {(data.y == 0).sum()} r"):
        bvs.compare(fitted("y"), fitted("log(y + 0.01)"))


def test_the_verdict_on_gaussian_models_is_the_exact_f_tests():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(20):
        data = pd.DataFrame(rng.normal(size=(14, 6)), columns=list("yabcde"))
        found = bvs.lr_test(bvs.mle("y ~ a", data), bvs.mle("y ~ .", data))
        x = np.column_stack([np.ones(14), data[list("abcde")]])
        small, large = (np.linalg.lstsq(one, data.y)[1][0] for one in (x[:, :2], x))
        exact = stats.f.sf((small - large) / 4 / (large / 8), 4, 8)
        assert found.exact_p_value == pytest.approx(exact)
        assert ("not rejected" in str(found)) == (exact > 0.05)
        verdicts.add((found.p_value < 0.05, bool(exact < 0.05)))
    assert (True, False) in verdicts
