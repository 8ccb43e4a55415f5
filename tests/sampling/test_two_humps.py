"""Student t errors where a third of the rows lie far from the rest, against a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.errors import SamplingWarning

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::bvs_stan.errors.SamplingWarning"),
]
OPTIONS = {"family": "student_t", "prior_aux": bvs.exponential(0.1), "seed": 1}
SIGMAS = np.geomspace(0.5, 40, 160)


def humps(gap, rows=200):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows) + gap * (np.arange(rows) < 0.3 * rows)
    return pd.DataFrame({"y": y, "x": rng.normal(size=rows), "g": rng.integers(12, size=rows)})


def chances_of_sigma(frame):
    """For y ~ 1, under a flat prior on the intercept."""
    y, excess = frame["y"].to_numpy(), np.geomspace(1e-3, 150, 30)[:, None]
    means, steps = np.sinh(logs := np.linspace(-2, 3.5, 90)), np.cosh(logs)
    prior = stats.gamma.logpdf(1 + excess, 2, scale=10) + np.log(excess * SIGMAS) - SIGMAS / 10
    heights = [
        stats.t.logpdf(y[:, None, None], 1 + excess, mean, SIGMAS).sum(axis=0) + np.log(step)
        for mean, step in zip(means, steps, strict=True)
    ]
    return special.softmax(heights + prior).sum(axis=(0, 1))


@pytest.fixture(scope="module")
def far_apart():
    frame = humps(30)
    return frame, chances_of_sigma(frame) @ SIGMAS


@pytest.mark.parametrize(
    ("call", "formula", "options"),
    [
        (bvs.stan_glm, "y ~ 1", {}),
        (bvs.stan_glm, "y ~ x", {"prior": bvs.horseshoe()}),
        (bvs.stan_glm, "y ~ x + (1 | g)", {}),
        (bvs.select, "y ~ x", {}),
        (bvs.select, "y ~ x", {"algorithm": "gibbs"}),
    ],
)
def test_the_larger_hump_is_fitted(far_apart, call, formula, options):
    """A fit to both humps, with a sigma ten times as large, is a mode with next to no mass."""
    frame, exact = far_apart
    sigma = call(formula, frame, **OPTIONS, **options).draws()["sigma"]
    assert sigma.mean() == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ x", {"prior": bvs.normal(0, 1e-3)}),
        ("y ~ 1 + (1 | g)", {"prior_sd": bvs.exponential(1000)}),
    ],
)
def test_a_tie_between_one_hump_and_both_is_weighed(formula, options):
    frame = humps(11, 60)
    exact = chances_of_sigma(frame)[SIGMAS < 2.7].sum()
    assert 0.1 < exact < 0.9
    with pytest.warns(SamplingWarning, match="different rows for the outliers. Each has its due"):
        fit = bvs.stan_glm(formula, frame, **OPTIONS, **options)
    assert (fit.draws()["sigma"] < 2.7).mean() == pytest.approx(exact, abs=0.035)


def test_the_lasso_weighs_the_tie_too():
    """A penalty of a million holds the slope at zero."""
    frame = humps(11, 60)
    exact = chances_of_sigma(frame)[SIGMAS < 2.7].sum()
    with pytest.warns(SamplingWarning, match="due share"):
        fit = bvs.stan_glm("y ~ x", frame, prior=bvs.lasso(1000, 1e-3), **OPTIONS)
    assert (fit.draws()["sigma"] < 2.7).mean() == pytest.approx(exact, abs=0.035)


def test_thinning_leaves_the_tie_weighed():
    with pytest.warns(SamplingWarning) as caught:
        fit = bvs.stan_glm("y ~ 1", humps(11, 60), thin=10, **OPTIONS)
    assert "due share" in str(caught[0].message) and fit.posterior.size == 400


def pairs(values, rows):
    """Beside that many plain rows, a level for each pair of values."""
    y = np.append(np.random.default_rng(0).normal(size=rows), values)
    return pd.DataFrame({"y": y, "g": ["a"] * rows + [*np.repeat(list("bcdef"[: len(values)]), 2)]})


def test_ties_of_several_levels_are_weighed_in_every_combination():
    with pytest.warns(SamplingWarning, match="due share"):
        fit = bvs.stan_glm("y ~ g", pairs([[-40, 40]] * 2, 60), prior=bvs.normal(0, 100), **OPTIONS)
    shares = (fit.draws()[["g[b]", "g[c]"]] > 0).value_counts(normalize=True)
    assert shares.to_list() == pytest.approx([0.25] * 4, abs=0.04)


def test_a_far_mode_that_a_normal_prior_would_rule_out_is_weighed_under_the_lasso():
    frame = pairs([[20, 60]], 300)
    with pytest.warns(SamplingWarning, match="due share"):
        fit = bvs.stan_glm("y ~ g", frame, prior=bvs.lasso(), prior_nu=4, **OPTIONS)
    # The likelihood is the same at both, so each has the prior's density there, given sigma.
    prior, draws = fit.model.priors.slopes, fit.draws()
    sizes = np.array([[20], [60]]) / prior.unit / draws["sigma"].mean()
    roots = np.sqrt(2 * stats.gamma.ppf(np.linspace(0, 1, 10**6)[1:-1], prior.shape) / prior.rate)
    near, far = (roots * np.exp(-roots * sizes)).mean(axis=1)
    assert 0.02 < far / (near + far) < 0.1
    assert (draws["g[b]"] > 40).mean() == pytest.approx(far / (near + far), abs=0.015)


def test_too_many_combinations_are_not_said_to_be_weighed():
    with pytest.warns(SamplingWarning) as caught:
        bvs.stan_glm("y ~ g", pairs([[-40, 40]] * 4, 60), prior=bvs.normal(0, 100), **OPTIONS)
    assert "cannot be trusted to weigh them" in str(caught[0].message)


def test_nuts_alone_is_not_trusted_with_a_tie():
    with pytest.warns(SamplingWarning) as caught:
        bvs.stan_glm("y ~ 1", humps(11, 60), algorithm="nuts", **OPTIONS)
    assert "cannot be trusted to weigh them" in str(caught[0].message)


def test_a_small_model_may_fit_one_hump_where_the_full_one_fits_both():
    rng, a, b = np.random.default_rng(0), *np.resize([[0, 0], [0, 1], [1, 0], [1, 1]], (36, 2)).T
    y = 20 * a * b + rng.normal(0, 1.3, 36) * (1 + a * b)
    frame = pd.DataFrame({"y": y, "a": a, "b": b, "c": np.repeat(list("abcdefghi"), 4)})
    draws = bvs.select("y ~ a + b + c", frame, **OPTIONS).draws()
    empty = draws.query("a == 0 and b == 0")["sigma"]
    assert len(empty) > 200
    exact = np.interp(0.5, chances_of_sigma(frame).cumsum(), SIGMAS)
    assert empty.median() == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("formula", ["y ~ a + x", "y ~ a + x + (1 | g)"])
def test_the_larger_hump_is_fitted_where_a_slope_hides_it_and_a_level_holds_the_other(formula):
    rng, rows = np.random.default_rng(0), np.arange(1000)
    a, x, far = rows % 2, rng.normal(size=1000), (rows % 2 == 1) & (rows < 600)
    y = 8 * x + rng.normal(size=1000) + 44 * far * rng.normal(1, 0.2, 1000)
    frame = pd.DataFrame({"y": y, "a": a, "x": x, "g": rng.integers(6, size=1000)})
    means = bvs.stan_glm(formula, frame, **OPTIONS).draws().mean()
    slopes = np.linalg.lstsq(np.column_stack([0 * a + 1, a, x])[~far], y[~far])[0][1:]
    assert means[["a", "x"]].to_numpy() == pytest.approx(slopes, abs=0.2)
