"""Scores, plots and reports on new rows; and predictions that rest on little."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, logit, logsumexp

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning

QUICK = {"chains": 2, "iter": 1000, "cores": 1, "seed": 1}


def table(n, seed, slope=1.0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n).round(1), rng.choice(list("abc"), n)
    return pd.DataFrame({"x": x, "g": g, "w": rng.integers(1, 4, n)}).assign(
        ill=rng.binomial(1, expit(slope * x - 3)),
        y=slope * x + rng.normal(size=n),
        visits=rng.poisson(np.exp(slope * x)),
    )


PAST, NEW = table(600, 1), table(500, 2, slope=0.6)


@pytest.fixture(scope="module")
def rare():
    return bvs.stan_glm("ill ~ x + g", PAST, **QUICK)


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("ill", "Binomial", logit), ("y", "Gaussian", np.positive), ("visits", "Poisson", np.log)],
)
def test_scores_are_those_of_their_definitions_and_count_weights(response, family, link):
    fit = bvs.stan_glm(f"{response} ~ x", PAST, family=family.lower(), weights="w", **QUICK)
    scores, rows = fit.performance(NEW), NEW.loc[NEW.index.repeat(NEW["w"])].assign(w=1)
    eta, y, peer = link(fit.predict(rows).to_numpy()), rows[response], getattr(sm.families, family)
    slope = sm.GLM(y, sm.add_constant(eta), peer()).fit().params.iloc[1]
    intercept = sm.GLM(y, np.ones(len(y)), peer(), offset=eta).fit().params.iloc[0]
    log_score = logsumexp(fit.log_lik(rows), axis=0, b=1 / 1000).mean()
    found = scores.calibration_slope, scores.calibration_intercept, scores.log_score
    assert_allclose(found, [slope, intercept, log_score], rtol=1e-5)
    assert_allclose(fit.performance().log_score, bvs.loo(fit).elpd / PAST["w"].sum(), rtol=1e-4)


def test_the_interval_of_auc_is_delongs(rare):
    p, ill = rare.predict(NEW).round(12).to_numpy(), NEW["ill"].to_numpy() == 1
    won = (np.sign(p[ill, None] - p[~ill]) + 1) / 2
    auc, se = won.mean(), np.sqrt(sum(won.mean(k).var(ddof=1) / won.shape[1 - k] for k in (0, 1)))
    expected = expit(logit(auc) + np.array([-1, 1]) * 1.959964 * se / (auc * (1 - auc)))
    assert_allclose(rare.performance(NEW).auc_interval, expected, rtol=1e-6)


def test_a_rare_outcome_is_also_seen_at_its_own_rate(rare):
    rates, rate = rare.performance(NEW).thresholds, round(PAST["ill"].mean(), 3)
    flagged, ill = rare.predict(NEW) >= rate, NEW["ill"] == 1
    expected = [flagged.mean(), flagged[ill].mean(), 1 - flagged[~ill].mean(), ill[flagged].mean()]
    assert_allclose(rates.loc[rate], expected)


def test_a_model_without_predictors_has_no_calibration_slope():
    fit = bvs.stan_glm("ill ~ 1", PAST, **QUICK)
    assert np.isnan([fit.performance(rows).calibration_slope for rows in (None, NEW)]).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_plots_and_reports_score_the_new_rows_that_they_can(rare, tmp_path):
    odd = NEW.assign(g=NEW["g"].mask(NEW.index < 5, "z"))
    with pytest.raises(DataError, match='unseen="nan"'):
        rare.performance(odd)
    scores = rare.performance(odd, unseen="nan")
    assert (list(scores.dropped), scores.auc) == ([*range(5)], rare.performance(NEW[5:]).auc)
    for kind in ("roc", "calibration", "residuals"):
        figure = rare.plot(kind, new=odd, unseen="nan")
        assert "new data" in figure.get_suptitle()
        assert "495 complete rows of 500" in " ".join(figure.get_supxlabel().split())
    page = bvs.report(rare, tmp_path / "page.html", new=odd, unseen="nan").read_text("utf-8")
    assert scores.scores()["AUC"] in page
    places = [
        page.index(f"<h2>{name}") for name in ("Effects", "Performance", "Priors", "Sampling")
    ]
    assert places == sorted(places)


def test_an_unseen_level_of_a_term_that_is_never_in_spoils_nothing():
    fit = bvs.select("y ~ x + g", PAST, inclusion={"g": 1e-9}, **QUICK)
    assert_allclose(fit.predict(NEW.assign(g="z")), fit.predict(NEW))
    assert_allclose(fit.effects(new=NEW.assign(g="z")), fit.effects(new=NEW))


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_a_prediction_says_when_it_rests_on_a_lone_or_aliased_level():
    data = PAST.assign(g=PAST["g"].mask(PAST.index == 0, "lone"), town=PAST["g"].eq("a").map(str))
    data.loc[0, "town"] = "False"
    fit = bvs.stan_glm("y ~ x + g + town", data, **QUICK)
    with pytest.warns(DataWarning, match=r"only one fitted row had \('g\[lone\]'\)"):
        fit.predict({"x": 0, "g": "lone", "town": "False"})
    with pytest.warns(DataWarning, match=r"1 of the 2 new rows \(row 1\).*aliased.*town\[True\]"):
        fit.predict({"x": [0, 0], "g": ["a", "b"], "town": ["True", "True"]})
    with warnings.catch_warnings(action="error"):
        fit.predict(data[1:])
