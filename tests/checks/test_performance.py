"""Scores of predictions, against closed forms, SciPy and a posterior on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.arrays import CentredRows
from bvs_stan.checks import roc
from bvs_stan.errors import DataError, DataWarning, OptionError, SamplingWarning, UnavailableError
from bvs_stan.posterior.prediction import Cases


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(list("abc"), n)})
    data["y"] = data.x + rng.normal(size=n)
    data["paid"] = np.where(
        data.x + (data.g == "c") + rng.logistic(size=n) > 0.5, "late", "on time"
    )
    return data


def mann_whitney(score, event):
    return stats.mannwhitneyu(score[event], score[~event]).statistic / event.sum() / (~event).sum()


@pytest.fixture(scope="module")
def by_group():
    return bvs.stan_glm("paid ~ g", sample(200), event="late", seed=1)


def test_gaussian_scores_are_those_of_the_press_residuals():
    data = sample(30)
    result = bvs.stan_glm("y ~ x", data, prior=bvs.flat(), prior_intercept=bvs.flat(), seed=1)
    result, x = result.performance(), np.column_stack([np.ones(30), data.x])
    hat = x @ np.linalg.pinv(x)
    press = (data.y - hat @ data.y) / (1 - hat.diagonal())
    np.testing.assert_allclose(result.predictions["predicted"], data.y - press, atol=0.05)
    assert result.rmse == pytest.approx(np.sqrt(np.mean(press**2)), rel=0.01)
    assert result.r2 == pytest.approx(1 - np.mean(press**2) / data.y.var(ddof=0), abs=0.01)
    assert "leave-one-out" in repr(result) and "RMSE" in repr(result)


def test_gaussian_scores_of_new_rows():
    fit, new = bvs.stan_glm("y ~ x", sample(30), seed=1), sample(20, seed=1)
    error, result = ((new.y - fit.predict(new)) ** 2).mean(), fit.performance(new)
    assert (result.rmse**2, result.r2) == pytest.approx((error, 1 - error / new.y.var(ddof=0)))
    assert np.isnan(fit.performance(new[:1]).r2)


def test_logit_scores_match_exact_leaving_out():
    data, prior = sample(50), bvs.normal(0, 2)
    fit = bvs.stan_glm("paid ~ x", data, event="late", prior=prior, prior_intercept=prior, seed=1)
    y, grid = (data.paid == "late").to_numpy(), np.linspace(-4, 5, 90)
    theta = np.reshape(np.meshgrid(grid, grid), (2, -1))
    eta = theta[0] + np.outer(data.x - data.x.mean(), theta[1])
    log_lik = stats.bernoulli.logpmf(y[:, None], special.expit(eta))
    log_posterior = log_lik.sum(axis=0) + stats.norm.logpdf(theta, 0, 2).sum(axis=0)
    p = (special.softmax(log_posterior - log_lik, axis=1) * special.expit(eta)).sum(axis=1)
    wins = [
        special.softmax(log_posterior - log_lik[i] - log_lik[j]) @ (eta[i] - eta[j]) > 0
        for i in np.flatnonzero(y)
        for j in np.flatnonzero(~y)
    ]
    result = fit.performance()
    np.testing.assert_allclose(result.predictions["predicted"], p, atol=0.015)
    assert result.brier == pytest.approx(np.mean((y - p) ** 2), abs=0.002)
    assert result.auc == pytest.approx(np.mean(wins), abs=0.005)


def test_the_auc_of_noise_is_that_of_leaving_pairs_out():
    # Under least squares the coefficients without any rows have a closed form.
    rng, n = np.random.default_rng(0), 80
    x, y = np.column_stack([np.ones(n), rng.normal(size=(n, 5))]), np.arange(n) % 2 == 0

    def without(*rows):
        return np.linalg.lstsq(np.delete(x, rows, 0), np.delete(y, rows, 0))[0]

    exact = np.mean(
        [(x[i] - x[j]) @ without(i, j) > 0 for i in range(0, n, 2) for j in range(1, n, 2)]
    )
    rows = CentredRows(x[:, 1:], np.zeros(5), True)
    cases = Cases(rows, np.zeros(n), np.ones(n), y.astype(float), pd.RangeIndex(n))
    spread = rng.multivariate_normal(np.zeros(6), y.var() * np.linalg.inv(x.T @ x), 100)
    draws = without() + np.vstack([spread, -spread])
    theta = np.array([without(i) for i in range(n)])
    auc, _ = roc.leave_pairs_out(cases, draws, roc.WithoutEach(theta, (x * theta).sum(axis=1)))
    assert auc == pytest.approx(exact, abs=0.005)
    assert auc < mann_whitney(x @ without(), y) - 0.05


def test_leaving_out_does_not_break_ties_the_wrong_way(by_group):
    data = sample(200)
    null = bvs.stan_glm("paid ~ 1", data, seed=1).performance()
    assert null.auc == 0.5
    assert null.roc.to_numpy().tolist() == [[0, 0], [1, 1]]
    result = bvs.stan_glm("paid ~ C(x > 0)", data, event="late", seed=1).performance()
    assert result.auc == pytest.approx(mann_whitney(1.0 * (data.x > 0), data.paid == "late"))
    assert len(by_group.performance().roc) == 4


def test_many_rows_are_paired_in_groups(monkeypatch):
    fit = bvs.stan_glm("paid ~ x * g", sample(600), seed=1)
    whole = fit.performance()
    monkeypatch.setattr(roc, "MOST_ROWS_PAIRED", 200)
    grouped = fit.performance()
    assert grouped.auc == pytest.approx(whole.auc, abs=0.002)
    assert roc.area_under(grouped.roc) == pytest.approx(whole.auc, abs=0.002)


def test_logit_scores_of_new_rows_with_ties(by_group):
    new = sample(90, seed=1)
    p, late = by_group.predict(new).round(12), new.paid == "late"
    result = by_group.performance(new, threshold=0.45)
    assert result.auc == pytest.approx(mann_whitney(p, late))
    assert result.brier == pytest.approx(((late - p) ** 2).mean())
    table = pd.crosstab(new.paid, np.where(p >= 0.45, "late", "on time"))
    assert result.confusion.to_dict() == table.to_dict()
    assert result.confusion.index.tolist() == ["on time", "late"]
    assert "new data" in repr(result)


def test_counts_score_as_their_single_trials():
    data = pd.DataFrame({"x": [0, 1, 2, 3, 1, 9], "s": [1, 2, 6, 4, 0, 0], "m": [9, 5, 8, 4, 2, 0]})
    fit = bvs.stan_glm("s ~ x", data, trials="m", seed=1)
    single = [(x, int(i < s), 1) for x, s, m in data.to_numpy() for i in range(m)]
    a, b = fit.performance(data), fit.performance(pd.DataFrame(single, columns=data.columns))
    assert (a.auc, a.brier) == pytest.approx((b.auc, b.brier))
    assert a.confusion.equals(b.confusion) and a.confusion.loc["event"].sum() == 13
    with pytest.raises(DataError, match="trials"):
        fit.performance(data.drop(columns="m"))


def test_incomplete_new_rows_are_reported(by_group):
    new = sample(40, seed=1)
    new.loc[3, "g"] = new.loc[5, "paid"] = None
    with pytest.warns(DataWarning, match="2 of 40 rows"):
        result = by_group.performance(new)
    assert "2 of the 40 new rows are incomplete" in repr(result)
    assert result.dropped.tolist() == [3, 5]
    assert result.brier == by_group.performance(new.dropna()).brier
    with pytest.warns(DataWarning), pytest.raises(DataError, match="no complete row"):
        by_group.performance(new.loc[[5]])


def test_one_class_has_no_auc(by_group):
    result = by_group.performance(sample(40).query("paid == 'late'"))
    assert np.isnan(result.auc) and result.roc.empty and "one class" in repr(result)


def test_doubtful_scores_say_so():
    data = sample(30)
    refit = bvs.select("y ~ x + g", data, seed=1).refit()
    assert "post-selection" in repr(refit.performance())
    assert not refit.performance(sample(9, seed=1)).problems
    data.loc[4, "y"] = 20
    with pytest.warns(SamplingWarning, match=r"Pareto k is high for 1 of the rows \(4\)"):
        assert bvs.stan_glm("y ~ x", data, seed=1).performance().problems


def test_bad_requests(by_group):
    for threshold in (50, -0.1, "half", np.nan, True):
        with pytest.raises(OptionError, match="threshold"):
            by_group.performance(threshold=threshold)
    with pytest.raises(UnavailableError, match="prior_only"):
        bvs.stan_glm("y ~ x", sample(30), prior_only=True, seed=1).performance()
