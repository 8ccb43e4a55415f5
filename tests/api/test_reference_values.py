"""Published and independently computed results, end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from truth import assert_within_errors, gaussian_posterior

import bvs_stan as bvs

# Posterior means by importance sampling, the same prior on every coefficient, and log evidence.
CREDIT = {
    "normal": (
        bvs.normal(0, 1),
        [-1.205, -1.879, -0.590, 0.0352, 0.947, 0.464, 0.0, -0.219, 0.379],
        -540.02,
    ),
    "student_t": (
        bvs.student_t(3, 0, 1),
        [-1.196, -1.908, -0.599, 0.0353, 0.946, 0.462, 0.0, -0.219, 0.378],
        -540.77,
    ),
    "skew_normal": (
        bvs.skew_normal(5, 0, 1),
        [-1.660, -0.890, -0.061, 0.0338, 1.015, 0.433, 0.0, 0.009, 0.516],
        -576.10,
    ),
    "rstanarm": (
        bvs.normal(0, 2.5, autoscale=True),
        [-1.191, -1.968, -0.639, 0.0354, 1.002, 0.478, 0.0, -0.224, 0.390],
        -539.53,
    ),
}
ROUNDING = np.array([5, 5, 5, 0.5, 5, 5, 0.5, 5, 5]) * 1e-4


@pytest.mark.parametrize("name", CREDIT)
def test_credit(name, engine):
    prior, means, log_ml = CREDIT[name]
    credit = bvs.datasets.german_credit()
    fit = bvs.stan_glm(
        "default ~ .", credit, prior=prior, prior_intercept=prior, seed=1, engine=engine
    )
    assert_within_errors(fit.summary(), means, ROUNDING)
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)
    if name == "rstanarm":
        assert bvs.loo(fit).elpd == pytest.approx(-517.9, abs=0.5)
        assert bvs.loo(fit).p_loo == pytest.approx(9.4, abs=0.5)


def test_lesson(engine):
    data, wide = bvs.datasets.lesson(), bvs.normal(0, 1000)
    formulas = {"y ~ x1": ["x1"], "y ~ x2": ["x2"], "y ~ x1 + x2": ["x1", "x2"]}
    priors = {"prior": wide, "prior_intercept": wide, "prior_aux": bvs.exponential(1)}
    settings = {"chains": 2, "iter": 2500, "warmup": 500, "seed": 1, "engine": engine}
    result = bvs.compare(list(formulas), data=data, **priors, **settings)
    for formula, columns in formulas.items():
        x = np.column_stack([np.ones(1000), data[columns] - data[columns].mean()])
        k = x.shape[1]
        truth = gaussian_posterior(
            x, data.y.to_numpy(), np.zeros(k), 1e6 * np.eye(k), stats.expon()
        )
        assert result.table.loc[formula, "log_ml"] == pytest.approx(truth["log_ml"], abs=0.05)
        assert result.table.loc[formula, "p_d"] == pytest.approx(k + 1, abs=0.3)
        assert len(result.models[formula].draws()) == 4000
    assert "Verdict: LOO, DIC and the evidence agree on 'y ~ x1 + x2'." in str(result)


def test_two_ones_in_ten():
    fit = bvs.stan_glm("y ~ 1", pd.DataFrame({"y": [1, 1] + [0] * 8}), seed=1)
    evidence = bvs.bridge_sampler(fit)
    assert evidence.mcse < 0.01
    assert evidence.log_ml == pytest.approx(-6.34551, abs=4 * evidence.mcse)


@pytest.mark.parametrize(("more", "log_ml"), [("", -257.235), (" + age", -259.861)])
def test_pima_evidence_of_friel_and_wyse(outside_data, more, log_ml):
    pima, prior = outside_data("pima"), bvs.normal(0, 10)
    x = pima.drop(columns="type")
    data = ((x - x.mean()) / x.std()).assign(type=pima["type"])
    formula = f"type ~ npreg + glu + bmi + ped{more}"
    fit = bvs.stan_glm(formula, data, prior=prior, prior_intercept=prior, seed=1)
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(log_ml, abs=0.05)
