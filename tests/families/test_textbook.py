"""The fits of Gelman, Hill and Vehtari, Regression and Other Stories, from the book's own files."""

import numpy as np
import pytest

import bvs_stan as bvs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")]

RSTANARM = {"prior": bvs.normal(0, 2.5, autoscale=True)}
ROACHES = "y ~ I(roach1/100) + treatment + senior + offset(log(exposure2))"


@pytest.fixture(params=["rstanarm's priors", "the defaults"])
def fitted(request, outside_data):
    def fit(name, formula, **options):
        priors = dict(RSTANARM)
        if options.get("family") in ("poisson", "negative_binomial"):
            priors["prior_intercept"] = bvs.normal(0, 2.5)
        if options.get("family") == "negative_binomial":
            priors["prior_aux"] = bvs.exponential(1)
        data = outside_data(f"textbook/{name}")
        if "weights" in options:
            data["w"] = 4 * data["frequency"]
        options |= {} if request.param == "the defaults" else priors
        return bvs.stan_glm(formula, data, seed=1, cores=1, **options)

    return fit


def assert_near(found, printed, allowance):
    """Each value is within the allowance of the book's, plus its rounding."""
    values = printed.split()
    rounding = np.array([0.5 * 10 ** -len(value.partition(".")[2]) for value in values])
    gaps = np.abs(np.asarray(found) - np.array(values, float))
    assert (gaps <= np.asarray(allowance) + rounding).all(), found


def assert_as_printed(fit, medians, mad_sds):
    assert_near(fit.draws().median(), medians, 0.2 * fit.draws().std())
    assert_near(fit.se(), mad_sds, 0.1 * fit.se())


def test_elections(fitted):
    assert_as_printed(fitted("hibbs.dat", "vote ~ growth"), "46.3 3.1 3.9", "1.6 0.7")


def test_children(fitted):
    fit = fitted("kidiq.csv", "kid_score ~ mom_hs + mom_iq")
    assert_as_printed(fit, "25.6 5.9 0.6 18.1", "6.0 2.2 0.1")
    assert bvs.loo(fit).elpd == pytest.approx(-1876.1, abs=0.5)
    assert_near([fit.bayes_R2().median()], "0.21", 0.2 * fit.bayes_R2().std())


def test_earnings(fitted):
    fit = fitted("earnings.csv", "log(earn) ~ log(height) + male", subset="earn > 0")
    assert_as_printed(fit, "2.83 1.60 0.37 0.87", "2.20 0.53 0.06")


def test_having_earnings(fitted):
    fit = fitted("earnings.csv", "(earn > 0) ~ height + male", link="probit")
    assert_as_printed(fit, "-1.36 0.037 0.78", "1.08 0.017 0.14")
    assert_near([fit.bayes_R2().median()], "0.046", 0.2 * fit.bayes_R2().std())


def test_golf(outside_data):
    table = bvs.mle("cbind(y, n - y) ~ x", outside_data("textbook/golf.txt")).summary()
    assert_near(table[["estimate", "se"]].to_numpy().ravel(), "2.231 0.058 -0.2557 0.0067", 0)


def test_roaches(fitted):
    poisson = fitted("roaches.csv", ROACHES, family="poisson")
    assert_as_printed(poisson, "3.09 0.70 -0.52 -0.38", "0.02 0.01 0.02 0.03")
    wider = fitted("roaches.csv", ROACHES, family="negative_binomial")
    assert_as_printed(wider, "2.84 1.31 -0.79 -0.34 0.27", "0.23 0.25 0.24 0.27")
    assert bvs.loo(wider).elpd - bvs.loo(poisson).elpd == pytest.approx(5300, abs=100)


def test_heights(fitted):
    fit = fitted("PearsonLee.txt", "child ~ parent", subset='gp == "md"', weights="w")
    assert_as_printed(fit, "29.81 0.54 2.26", "0.79 0.01")


def test_the_speed_of_light(outside_data):
    estimate = bvs.mle("y ~ 1", outside_data("textbook/newcomb.txt"), family="student_t")
    assert_near([*estimate.coefficients, *estimate.auxiliary.values()], "27.40 3.81 2.13", 0)


def test_mesquite(fitted):
    sizes = ["diam1", "diam2", "canopy_height", "total_height", "density"]
    raw = fitted("mesquite.dat", "weight ~ group + " + " + ".join(sizes))
    logs = fitted("mesquite.dat", "log(weight) ~ group + " + " + ".join(f"log({s})" for s in sizes))
    left_out = bvs.loo(logs, refit=True)
    assert left_out.elpd == pytest.approx(-19.3, abs=0.6)
    assert_near([logs.loo_R2().median()], "0.85", 0.2 * logs.loo_R2().std())
    table = bvs.compare({"raw": raw, "logs": logs}, criteria="loo", refit=True).table
    assert -table["elpd_diff"]["raw"] == pytest.approx(56, abs=0.2 * 25)
