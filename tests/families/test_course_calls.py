"""What a regression course asks of a fit, in every family."""

import json
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from family_cases import CASES, repeated
from scipy import stats

import bvs_stan as bvs
from bvs_stan.cli import main
from bvs_stan.errors import DataError, DataWarning, OptionError, PriorError, UnavailableError

each_family = pytest.mark.parametrize("name", CASES)
RUN = {"seed": 1, "cores": 1}
ROWS = 150


@cache
def fit_of(name):
    data = CASES[name].data(ROWS).assign(o=np.linspace(-0.2, 0.2, ROWS))
    return bvs.stan_glm("y ~ x + offset(o)", data, **CASES[name].options, **RUN)


def responses(name):
    """SciPy's distribution of each response, as draws by rows, and the linear predictor."""
    fit = fit_of(name)
    a, b, *aux = fit.draws().to_numpy().T[..., None]
    eta = a + b * fit.frame["x"].to_numpy() + fit.frame["o"].to_numpy()
    return CASES[name].response(eta, *aux), eta


def drawn(axes, label):
    (found,) = [one for one in [*axes.lines, *axes.containers] if one.get_label() == label]
    return found


@each_family
def test_summaries_and_predictions_follow_from_the_draws(name):
    fit, (response, eta) = fit_of(name), responses(name)
    coefficients, mean = fit.draws()[["(Intercept)", "x"]], response.mean()
    assert fit.coef().to_dict() == coefficients.median().to_dict()
    np.testing.assert_allclose(fit.se(), stats.median_abs_deviation(coefficients, scale="normal"))
    np.testing.assert_allclose(fit.posterior_linpred(), eta, atol=1e-12)
    np.testing.assert_allclose(fit.posterior_linpred(fit.frame[:3]), eta[:, :3], atol=1e-12)
    np.testing.assert_allclose(fit.predict(), mean.mean(axis=0), atol=1e-6)
    explained = mean.var(axis=1, ddof=1)
    residual = response.var().mean(axis=1)
    if fit.model.family.name == "student_t":
        residual = (fit.frame["y"].to_numpy() - mean).var(axis=1, ddof=1)
    r2 = explained / (explained + residual)
    np.testing.assert_allclose(fit.bayes_R2(), r2, atol=1e-6)
    if "sigma" in CASES[name].truth:
        assert fit.sigma() == fit.draws()["sigma"].median()
    else:
        with pytest.raises(UnavailableError, match="no sigma"):
            fit.sigma()


def test_bayes_r2_survives_errors_that_have_no_variance():
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=60), rng.standard_t(1.5, 60)
    data = pd.DataFrame({"x": x, "y": 30 * x + errors})
    fit = bvs.stan_glm("y ~ x", data, family="student_t", prior_nu=1.5, **RUN)
    truth = 1 - errors.var() / data["y"].var(ddof=0)
    assert fit.bayes_R2().median() == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("name", ["probit", "poisson", "negative_binomial"])
def test_a_predictive_interval_of_counts_has_whole_ends(name):
    fit = fit_of(name)
    found = fit.predict(interval=0.9, predictive=True)
    assert not (found[["lower", "upper"]] % 1).any(axis=None)
    response = responses(name)[0]
    held = response.cdf(found["upper"].to_numpy()) - response.cdf(found["lower"].to_numpy() - 1)
    assert held.mean(axis=0).min() > 0.88


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_a_wild_prediction_that_decides_r2_is_named():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 3, 200), 9)
    data = pd.DataFrame({"x": x, "y": rng.negative_binomial(1, 1 / (1 + np.exp(x.clip(0, 3))))})
    fit = bvs.stan_glm("y ~ x", data, family="negative_binomial", **RUN)
    scores = fit.performance()
    assert scores.r2 < -10 and "comes from row 200." in scores.problems[-1]
    for r2 in (fit.loo_R2, fit.bayes_R2):
        with pytest.warns(DataWarning, match="comes from row 200."):
            r2()
    assert not fit.performance(data[:200]).problems


@pytest.mark.parametrize("name", ["gaussian", "probit", "poisson"])
def test_loo_r2_is_a_bayesian_bootstrap_of_left_out_errors(name):
    fit = fit_of(name)
    ratios, y = np.exp(-fit.log_lik()), fit.frame["y"].to_numpy()
    errors = y - (ratios * fit.posterior_epred()).sum().to_numpy() / ratios.sum().to_numpy()
    shares = np.random.default_rng(0).dirichlet(np.ones(ROWS), 4000)
    error, total = (shares @ values**2 - (shares @ values) ** 2 for values in (errors, y))
    assert stats.ks_2samp(fit.loo_R2(), 1 - error / total).statistic < 0.05


@pytest.mark.slow
@each_family
def test_the_report_and_a_saved_copy(name, tmp_path):
    fit, discrete = fit_of(name), "sigma" not in CASES[name].truth
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.posterior_predict(), fit.posterior_predict())
    if name in ("cloglog", "negative_binomial", "student_t"):
        page = bvs.report(loaded, tmp_path / "fit.html").read_text("utf-8")
        assert "Not available" not in page and "Odds ratios" not in page
        assert ("Rate ratios" in page) == ("rootogram" in page) == (name == "negative_binomial")
    if not discrete:
        with pytest.raises(UnavailableError, match="needs counts"):
            fit.plot("rootogram")


@pytest.mark.slow
def test_a_rootogram_hangs_observed_frequencies_from_expected_ones():
    fit, (response, _) = fit_of("poisson"), responses("poisson")
    (axes,) = fit.plot("rootogram").axes
    expected, bars = drawn(axes, "expected").get_ydata(), drawn(axes, "observed")
    for count in range(4):
        assert expected[count] ** 2 == pytest.approx(response.pmf(count).sum(1).mean(), abs=1.5)
        assert bars[count].get_height() ** 2 == pytest.approx((fit.frame["y"] == count).sum())
        assert bars[count].get_y() + bars[count].get_height() == pytest.approx(expected[count])
    assert sum(bar.get_height() ** 2 for bar in bars) == pytest.approx(ROWS)


@pytest.mark.parametrize("name", ["poisson", "negative_binomial", "student_t"])
def test_quantile_residuals_lie_within_each_responses_own_probability(name):
    fit = fit_of(name)
    y, fitted = fit.frame["y"].to_numpy(), fit.fitted().to_numpy()
    eta = fitted if name == "student_t" else np.log(fitted)
    response = CASES[name].response(eta, *fit.draws().median()[2:])
    places = stats.norm.cdf(drawn(fit.plot("residuals").axes[2], "rows").get_ydata())
    below = response.cdf(y - (name != "student_t"))
    assert (np.sort(below) - 1e-6 <= places).all()
    assert (places <= np.sort(response.cdf(y)) + 1e-6).all()
    assert stats.kstest(places, "uniform").pvalue > 0.01


@pytest.mark.parametrize("kind", ["residuals", "calibration"])
def test_binned_plots_count_a_weighted_row_as_its_copies(kind):
    data = CASES["probit"].data(100).round({"x": 0})
    short = bvs.stan_glm("y ~ x", data, weights="w", link="probit", **RUN)
    long = bvs.stan_glm("y ~ x", repeated(data), link="probit", **RUN)
    points = [drawn(fit.plot(kind).axes[0], "bins").get_xydata() for fit in (short, long)]
    np.testing.assert_allclose(*points, atol=0.01)


def test_a_statistic_is_checked_against_simulated_data_sets():
    fit, (response, _) = fit_of("negative_binomial"), responses("negative_binomial")
    check = fit.predictive_check("zeros")
    assert check.observed == (fit.frame["y"] == 0).mean()
    assert check.simulated.mean() == pytest.approx(response.pmf(0).mean(), abs=0.007)
    above, tied = check.simulated > check.observed, check.simulated == check.observed
    assert check.p_value == pytest.approx(above.mean() + tied.mean() / 2)
    own = fit.predictive_check(lambda y: np.mean(y == 0))
    np.testing.assert_allclose(own.simulated, check.simulated)
    assert drawn(check.plot().axes[0], "observed").get_xdata()[0] == check.observed
    with pytest.raises(OptionError, match="one finite number"):
        fit.predictive_check(np.sort)


def test_rate_ratios_are_exponentials_of_slopes():
    fit = fit_of("poisson")
    ends = np.exp(fit.draws()["x"].quantile([0.5, 0.1, 0.9]))
    np.testing.assert_allclose(fit.rate_ratios(0.8).loc["x"], ends)
    two_groups = pd.DataFrame({"y": [10, 30], "g": [0, 1], "days": [5, 3]})
    estimate = bvs.mle("y ~ g + offset(log(days))", two_groups, family="poisson")
    margin = np.exp(stats.norm.ppf(0.975) * np.sqrt(1 / 10 + 1 / 30))
    np.testing.assert_allclose(estimate.rate_ratios().loc["g"], [5, 5 / margin, 5 * margin])
    for wrong in (fit.odds_ratios, estimate.odds_ratios, fit_of("probit").odds_ratios):
        with pytest.raises(UnavailableError, match="need a logit model"):
            wrong()
    with pytest.raises(UnavailableError, match="has odds ratios"):
        fit_of("logit").rate_ratios()


@pytest.mark.parametrize("call", [bvs.mle, partial(bvs.stan_glm, **RUN)])
def test_an_overdispersed_poisson_fit_says_so(call):
    with pytest.warns(DataWarning, match="overdispersed.*negative_binomial"):
        result = call("y ~ x", fit_of("negative_binomial").frame, family="poisson")
    assert "overdispersed" in repr(result)
    assert "overdispersed" in repr(bvs.compare({"a": result, "b": result}))


@pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")
@pytest.mark.parametrize(("rows", "level"), [(15, 2), (100, 0), (2000, -5)])
def test_poisson_counts_are_not_called_overdispersed(rows, level):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    for y in rng.poisson(np.exp(level + x), (30, rows)):
        assert not bvs.mle("y ~ x", pd.DataFrame({"x": x, "y": y}), family="poisson").notes


@pytest.mark.parametrize("call", [bvs.mle, partial(bvs.stan_glm, **RUN)])
def test_counts_without_a_family(call):
    data = fit_of("poisson").frame
    for formula, options in [("y ~ x + offset(log(w))", {}), ("y ~ x", {"offset": "log(w)"})]:
        with pytest.raises(DataError, match="family='poisson'"):
            call(formula, data, **options)
    assert "family='poisson'" in repr(call("y ~ x", data))
    assert "poisson" not in repr(call("y ~ x + offset(log(w))", data, family="gaussian"))
    assert "poisson" not in repr(call("z ~ x + offset(log(w))", data))


@pytest.mark.parametrize("formula", ["~ x", "y ~ x", "blank ~ ."])
def test_a_prior_only_fit_needs_no_response(formula, tmp_path):
    data = pd.DataFrame({"x": np.linspace(-1, 1, 20), "blank": np.nan})
    priors = {"prior": bvs.normal(1, 2), "prior_intercept": bvs.normal(3, 0.5)}
    options = {"family": "gaussian", "prior_aux": bvs.exponential(2), "prior_only": True}
    bvs.stan_glm(formula, data, **priors, **options, **RUN).save(tmp_path / "prior.nc")
    fit = bvs.load(tmp_path / "prior.nc")
    np.testing.assert_allclose(fit.draws().mean(), [3, 1, 0.5], atol=0.15)
    assert "observed" not in repr(fit) and np.isnan(fit.predictive_check().observed)
    assert "observed" not in [line.get_label() for line in fit.plot("ppc").axes[0].lines]
    for call in (fit.residuals, fit.log_lik):
        with pytest.raises(UnavailableError, match="needs a response"):
            call()


@pytest.mark.parametrize(
    ("options", "needy"),
    [
        ({"family": "gaussian", "prior_intercept": bvs.normal(0, 1)}, "'prior', 'prior_aux'"),
        ({"family": "poisson"}, "'prior_intercept'"),
        ({"family": "binomial", "prior": bvs.horseshoe(1)}, "'prior'"),
    ],
)
def test_a_prior_that_needs_the_response_is_named(options, needy):
    with pytest.raises(PriorError, match=f"from which {needy} would"):
        bvs.stan_glm("~ x + z", CASES["logit"].data(30), prior_only=True, **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
@each_family
def test_a_study_simulates_and_fits_the_family(name):
    case, run = CASES[name], {"replications": 20, "seed": 1, "workers": 1, "criteria": []}
    design = case.data(300)[["x"]]
    result = bvs.study(design, [0.2, 0.6], methods=bvs.mle, **case.options, **case.truth, **run)
    assert result.summary()["bias"].abs().max() < 0.1
    assert result.summary()["coverage"].min() >= 0.8


def test_a_study_needs_the_familys_own_parameters():
    design = pd.DataFrame({"x": np.arange(20.0)})
    with pytest.raises(OptionError, match="needs the true value of nu"):
        bvs.study(design, [0, 0], family="student_t")
    with pytest.raises(OptionError, match="has no sigma"):
        bvs.study(design, [0, 0], family="poisson", sigma=1)
    with pytest.raises(DataError, match="counts of"):
        bvs.study(design, [0, 3], family="poisson")


@pytest.mark.parametrize("method", [["fit"], ["fit", "--mle"], ["select"]])
def test_the_commands_give_rate_ratios(method, tmp_path, capsys):
    fit_of("poisson").frame.to_csv(file := tmp_path / "counts.csv", index=False)
    words = [*method, str(file), "y ~ x", "--family", "poisson", "--weights", "w"]
    assert main([*words, "--rate-ratios"]) == 0
    assert "Rate ratios with 95% intervals" in capsys.readouterr().out
    assert main([*words, "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["link"] == "log"
    assert document["rate_ratios"][0]["rate_ratio"] == pytest.approx(np.exp(0.6), rel=0.15)


def test_a_dispersion_that_may_be_nil_has_no_mean():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"y": rng.poisson(4 * rng.gamma(8, 1 / 8, 60))})
    fit = bvs.stan_glm("y ~ 1", data, family="negative_binomial", **RUN)
    phi = fit.draws()["reciprocal_dispersion"]
    assert phi.mean() > 10 * phi.median()
    assert fit.summary()["mean"].isna().tolist() == [False, True]
    assert "mad_sd" in repr(fit)
    at_centre = CASES["negative_binomial"].log_lik(
        data["y"], fit.draws().mean().iloc[0], phi.median()
    )
    assert bvs.dic(fit).deviance_at_mean == pytest.approx(-2 * at_centre.sum())
    x, height = drawn(fit.plot("prior_posterior").axes[1], "prior").get_data()
    mass = np.ptp(stats.invweibull.cdf(10 ** x[[0, -1]], 0.5))
    assert np.trapezoid(height, x) == pytest.approx(mass, abs=0.001)
