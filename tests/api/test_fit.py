"""What a fit gives its user, against the same quantities worked out from its draws."""

import pickle
import subprocess
import sys

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from truth import regression

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning, LimitError, PriorError, UnavailableError
from bvs_stan.posterior.prediction import mean_ppd

CREDIT = bvs.datasets.german_credit().set_axis(range(5000, 4000, -1))


@pytest.fixture(scope="module")
def logit():
    return bvs.stan_glm("default ~ account + months", CREDIT, seed=1)


@pytest.fixture(scope="module")
def gaussian():
    return bvs.stan_glm("y ~ x1 + x2", bvs.datasets.lesson(200), seed=1)


def test_every_public_name_loads_and_importing_the_package_loads_none():
    assert all(getattr(bvs, name) for name in bvs.__all__)
    code = "import sys, bvs_stan; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_summary_describes_the_draws(gaussian):
    summary, draws = gaussian.summary(), gaussian.draws()
    assert list(summary.index) == list(draws) == ["(Intercept)", "x1", "x2", "sigma"]
    assert draws.shape == (4000, 4)
    assert_allclose(summary[["mean", "sd"]].T, [draws.mean(), draws.std()])
    assert_allclose(summary["2.5%"], draws.quantile(0.025))
    assert "mean_PPD" in repr(summary) and "mean_PPD" not in repr(summary[["mean"]])


def test_diagnostics_equal_arviz_on_the_exported_tree(gaussian):
    tree, summary = gaussian.to_arviz(), gaussian.summary()
    theirs = {
        "ess_bulk": arviz_stats.ess(tree),
        "r_hat": arviz_stats.rhat(tree),
    }
    for column, result in theirs.items():
        assert_allclose(summary[column], [*result["beta"].values, result["sigma"]], rtol=1e-4)
    errors = arviz_stats.mcse(tree)
    # Stan does not split the chains for this one.
    assert_allclose(summary["mcse"], [*errors["beta"].values, errors["sigma"]], rtol=0.02)
    assert_allclose(tree.log_likelihood["y"].values.reshape(4000, -1), gaussian.log_lik())


@pytest.mark.parametrize("prob", [0.0001, 0.5, 0.95, 0.9999])
def test_hpd_intervals_equal_arviz(gaussian, prob):
    theirs = arviz_stats.hdi(gaussian.to_arviz(log_likelihood=False), prob=prob)
    expected = [*theirs["beta"].values, theirs["sigma"].values]
    assert_allclose(gaussian.posterior_interval(prob, "hpd"), expected)


def test_intervals_hold_their_share_and_hpd_is_the_shorter():
    fit = bvs.stan_glm("y ~ 1", regression("gaussian", 6), seed=1)
    sigma, widths = fit.draws()["sigma"], {}
    for kind in ("central", "hpd"):
        lower, upper = fit.posterior_interval(0.8, kind).loc["sigma"]
        assert sigma.between(lower, upper).mean() == pytest.approx(0.8, abs=0.002)
        widths[kind] = upper - lower
    assert widths["hpd"] < 0.97 * widths["central"]
    assert_allclose(fit.posterior_interval().loc["sigma"], sigma.quantile([0.05, 0.95]))


def test_thinning_keeps_every_kth_draw_of_each_chain(gaussian):
    by_chain = gaussian.draws().to_numpy().reshape(4, 1000, -1)
    assert_allclose(gaussian.thin(7).draws(), by_chain[:, ::7].reshape(-1, 4))
    for family in ("gaussian", "binomial"):
        fit = bvs.stan_glm("y ~ .", regression(family, 200), iter=3000, thin=4, chains=3, seed=1)
        assert len(fit.draws()) == 3 * 375


def test_odds_ratios(logit, gaussian):
    expected = np.exp(logit.draws().iloc[:, 1:].quantile([0.5, 0.025, 0.975])).T
    assert_allclose(logit.odds_ratios(0.95), expected)
    with pytest.raises(UnavailableError, match="logit"):
        gaussian.odds_ratios()


def test_default_priors_follow_the_covariance_of_the_columns(gaussian):
    data, priors = bvs.datasets.lesson(200), gaussian.prior_summary()
    variances = np.diag(np.linalg.inv(data[["x1", "x2"]].cov()))
    assert_allclose(priors["scale"][:3], 2.5 * data.y.std() * np.sqrt(np.r_[1, variances]))
    assert_allclose(priors["location"][:3], [data.y.mean(), 0, 0])
    assert priors.loc["sigma", "rate"] == pytest.approx(1 / data.y.std())


def test_priors_by_term_and_by_column():
    prior = bvs.normal({"months": 0.1}, {"account[bad]": 3, "account": 1})
    table = bvs.stan_glm("default ~ account + months", CREDIT, prior=prior, seed=1).prior_summary()
    assert_allclose(
        table[["location", "scale"]][1:], [[0, 1], [0, 3], [0.1, 2.5 / CREDIT.months.std()]]
    )


def test_a_labelled_covariance_is_matched_by_name():
    cov = pd.DataFrame([[4.0, 1], [1, 9]], ["x1", "x0"], ["x1", "x0"])
    fit = bvs.stan_glm("y ~ .", regression("gaussian"), prior=bvs.multi_normal([1, 2], cov), seed=1)
    assert_allclose(fit.prior_summary().loc[["x0", "x1"], ["location", "scale"]], [[2, 3], [1, 2]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: bvs.normal(0, 0),
        lambda: bvs.normal(np.nan),
        lambda: bvs.student_t(-1),
        lambda: bvs.normal("0"),
        lambda: bvs.exponential(0),
        lambda: bvs.multi_normal(0, [[1, 2], [2, 1]]),
        lambda: bvs.multi_normal(0, [[1, 0.5], [0, 1]]),
    ],
)
def test_invalid_priors_are_refused(make):
    with pytest.raises(PriorError):
        make()


@pytest.mark.slow
def test_prediction_averages_the_expected_response(logit):
    expected = special.expit(logit.draws() @ logit.model_matrix().T)
    assert_allclose(logit.posterior_epred(), expected)
    assert_allclose(logit.fitted(), expected.mean())
    assert_allclose(logit.residuals(), CREDIT["default"] - expected.mean())
    new = CREDIT.iloc[[7, 3, 3]].drop(columns="default")
    pd.testing.assert_series_equal(logit.predict(new), logit.fitted().iloc[[7, 3, 3]])
    ends = logit.predict(new, interval=0.5)[["lower", "upper"]]
    assert_allclose(ends, expected.quantile([0.25, 0.75]).T.iloc[[7, 3, 3]])


def test_prediction_marks_rows_that_it_cannot_predict(logit):
    new = pd.DataFrame({"account": ["good", "odd", "bad"], "months": [12, 12, np.nan]})
    with pytest.raises(DataError, match="'odd'"):
        logit.predict(new[:2])
    with pytest.warns(DataWarning):
        assert list(logit.predict(new, unseen="nan").isna()) == [False, True, True]
        assert list(logit.posterior_predict(new, unseen="nan").isna().all()) == [False, True, True]


def test_simulated_responses_have_the_predictive_moments(gaussian, logit):
    simulated, mean = gaussian.posterior_predict(), gaussian.posterior_epred()
    standardised = (simulated - mean).to_numpy() / gaussian.draws()[["sigma"]].to_numpy()
    assert (standardised.mean(), standardised.std()) == pytest.approx((0, 1), abs=0.005)
    assert simulated.equals(gaussian.posterior_predict())
    events, p = logit.posterior_predict(), logit.fitted()
    assert ((events.mean() - p).abs() < 5 * np.sqrt(p * (1 - p) / 4000)).all()


def test_a_predictive_interval_of_counts_is_per_trial():
    counts = pd.DataFrame({"y": [40_000, 60_000], "n": 100_000, "x": [0, 1]})
    fit, new = bvs.stan_glm("y ~ x", counts, trials="n", seed=1), {"x": [0, 0], "n": [10, 0]}
    found = fit.predict(new, interval=0.8, predictive=True)
    assert found["mean"].tolist() == fit.predict(new).tolist()
    # The 10% and 90% points of a binomial(10, 0.4) are 2 and 6.
    assert found.loc[0, ["lower", "upper"]].tolist() == [0.2, 0.6]
    assert found.loc[1, ["lower", "upper"]].isna().all()


@pytest.mark.parametrize("name", ["gaussian", "logit"])
def test_mean_ppd_is_the_mean_of_simulated_responses(name, request):
    fit = request.getfixturevalue(name)
    ours, direct = mean_ppd(fit), fit.posterior_predict().mean(axis=1)
    assert ours.mean() == pytest.approx(direct.mean(), abs=0.1 * direct.std())
    assert ours.std() == pytest.approx(direct.std(), rel=0.07)


def test_too_many_values_are_refused(logit):
    with pytest.raises(LimitError, match="thin"):
        logit.posterior_epred(CREDIT.sample(130_000, replace=True, random_state=0))


def test_a_fit_pickles_and_is_not_changed_through_its_tables(logit):
    before, draws = logit.summary(), logit.draws()
    draws.iloc[:] = 0
    logit.stan_data["X"][:] = 0
    copy = pickle.loads(pickle.dumps(logit))
    assert copy.summary().equals(before)
    assert bvs.bridge_sampler(copy).log_ml == bvs.bridge_sampler(logit).log_ml


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False)])
def test_progress_goes_to_standard_error(capsys, progress, shown):
    bvs.stan_glm("y ~ .", regression("binomial", 200), progress=progress, seed=1)
    printed = capsys.readouterr()
    assert ("Sampling" in printed.err, printed.out) == (shown, "")
