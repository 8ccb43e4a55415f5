"""A predictor with one slope within the groups and another between them, against quadrature."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.errors import DataError, SamplingWarning

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.SamplingWarning")
GROUPS, SIZE = 30, 10
PRIORS = {
    "prior": bvs.normal(0, 1),
    "prior_intercept": bvs.normal(0, 2),
    "prior_sd": bvs.exponential(0.5),
}
SDS = np.geomspace(0.02, 30, 150)[:, None]


def conflicting(within, family="gaussian", between_sd=10):
    """The slope between the groups is zero. The columns are centred."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(GROUPS), SIZE)
    between, own = between_sd * rng.normal(size=GROUPS)[g], rng.normal(size=len(g))
    eta = within * own + 0.3 * rng.normal(size=GROUPS)[g]
    y = rng.normal(eta) if family == "gaussian" else rng.poisson(np.exp(1 + eta))
    x = between + own
    return pd.DataFrame({"y": y, "x": x - x.mean(), "g": g, "w": rng.normal(size=len(g))})


def gaussian_slope(frame):
    """The posterior of the slope as a mixture of normals: their chances, means and variances."""
    x, y = (frame[name].to_numpy().reshape(GROUPS, SIZE) for name in "xy")
    sigma = np.geomspace(0.5, 4, 200)
    of_means = SDS**2 + sigma**2 / SIZE
    of_grand_mean = 4 + of_means / GROUPS

    def product(a, b):
        means = [one.mean(axis=1) for one in (a, b)]
        between = means[0] @ means[1] - GROUPS * a.mean() * b.mean()
        within = (a * b).sum() - SIZE * means[0] @ means[1]
        return within / sigma**2 + between / of_means + a.mean() * b.mean() / of_grand_mean

    precision = 1 + product(x, x)
    mean = product(x, y) / precision
    twice = product(y, y) - precision * mean**2 + np.log(precision * of_grand_mean)
    twice += GROUPS * (SIZE - 1) * np.log(sigma**2) + (GROUPS - 1) * np.log(of_means)
    chance = special.softmax(np.log(SDS * sigma) - SDS / 2 - sigma - twice / 2)
    return chance, mean, 1 / precision


def poisson_slope(frame):
    """The same on a grid, with each group's own intercept summed out."""
    x, y = (frame[name].to_numpy().reshape(GROUPS, SIZE) for name in "xy")
    slopes, levels = np.linspace(-0.15, 1.2, 220), np.linspace(-30, 30, 3001)
    exposures = np.exp(slopes[:, None, None] * x).sum(axis=2)[..., None]
    log_lik = y.sum(axis=1)[:, None] * levels - exposures * np.exp(levels)
    top = log_lik.max(axis=2)
    likelihood, heights = np.exp(log_lik - top[..., None]), []
    for sd in SDS[::3, 0]:
        intercepts = 1 + np.linspace(-1, 1, 31) * (0.3 + sd)
        marginal = likelihood @ stats.norm.pdf(levels[:, None], intercepts, sd)
        by_intercept = np.log(marginal + 1e-300).sum(axis=1) - intercepts**2 / 8
        heights.append(special.logsumexp(by_intercept, axis=1) + np.log(sd * (0.3 + sd)) - sd / 2)
    shared = top.sum(axis=1) + slopes * (x * y).sum() - slopes**2 / 2
    return special.softmax(heights + shared), slopes, 0


def fit(frame, formula="y ~ x + (1 | g)", family="gaussian", seed=1, **options):
    aux = {"prior_aux": bvs.exponential(1)} if family == "gaussian" else {}
    return bvs.stan_glmer(formula, frame, family=family, seed=seed, **PRIORS | aux | options)


def assert_slope(found, chance, means, variances):
    mean = (chance * means).sum()
    sd = np.sqrt((chance * ((means - mean) ** 2 + variances)).sum())
    assert found.draws()["x"].mean() == pytest.approx(mean, abs=0.1 * sd)
    assert found.draws()["x"].std() == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("algorithm", ["auto", "nuts"])
@pytest.mark.parametrize("within", [0.6, 1.4, 3])
def test_the_mode_with_the_mass_is_found(within, algorithm):
    frame = conflicting(within)
    assert_slope(fit(frame, algorithm=algorithm), *gaussian_slope(frame))


@pytest.mark.slow
@pytest.mark.parametrize("within", [0.25, 0.6])
def test_the_same_for_counts(within):
    frame = conflicting(within, "poisson")
    assert_slope(fit(frame, family="poisson"), *poisson_slope(frame))


@pytest.mark.slow
def test_a_shoulder_leaves_the_mean_within_its_error_under_every_seed():
    frame = conflicting(0.39, "poisson")
    chance, slopes, _ = poisson_slope(frame)
    assert 0.03 < chance[SDS[::3, 0] > 1].sum() < 0.05
    for seed in range(4):
        found = fit(frame, family="poisson", seed=seed).summary().loc["x"]
        assert found["mean"] == pytest.approx((chance * slopes).sum(), abs=4 * found["mcse"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "prior"),
    [
        ("(1 | g)", bvs.lasso()),
        ("(1 | g)", bvs.horseshoe()),
        ("(1 | g)", bvs.ssvs()),
        ("(w | g)", None),
        ("(1 | g) + (1 | h)", None),
    ],
)
def test_the_same_with_other_priors_and_group_terms(terms, prior):
    """The slope within the groups wins by a factor of about e^30."""
    frame = conflicting(1.4).assign(h=np.arange(GROUPS * SIZE) % 7)
    assert bvs.stan_glmer(f"y ~ x + w + {terms}", frame, prior=prior, seed=1).coef()["x"] > 1


def test_a_prior_far_from_the_intercept_leaves_the_rest_to_the_groups():
    frame = conflicting(0).eval("y = y + 40")
    assert gaussian_slope(frame)[0][SDS[:, 0] > 5].sum() > 0.999
    assert fit(frame).draws()["sd(1 | g)"].min() > 5


def test_modes_that_share_the_mass_are_weighed():
    shares = {}
    for within in np.linspace(0.8, 1.4, 31):
        shares[within] = gaussian_slope(conflicting(within))[0][SDS[:, 0] > 2].sum()
    within = min(shares, key=lambda one: abs(shares[one] - 0.5))
    assert 0.1 < shares[within] < 0.9
    with pytest.warns(SamplingWarning, match="a small and a large group SD. Each has its due"):
        found = fit(conflicting(within))
    assert (found.draws()["sd(1 | g)"] > 2).mean() == pytest.approx(shares[within], abs=0.035)
    assert_slope(found, *gaussian_slope(conflicting(within)))


def ratings(noise):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(10), 12)
    y = np.round(rng.normal(rng.normal(3, 1, 10)[g], noise))
    return pd.DataFrame({"y": y, "x": rng.normal(size=len(g)), "g": g})


def test_student_t_refuses_ratings_that_mostly_tie_within_their_groups():
    with pytest.raises(DataError, match="commonest response of their group"):
        bvs.stan_glmer("y ~ x + (1 | g)", ratings(0.4), family="student_t")


@pytest.mark.slow
def test_fewer_ties_are_fitted():
    found = bvs.stan_glmer("y ~ x + (1 | g)", ratings(1.2), family="student_t", seed=1)
    assert found.draws()["sigma"].mean() == pytest.approx(1.2, abs=0.2)


@pytest.mark.slow
def test_a_slope_and_effects_that_fit_most_rows_exactly_are_refused_too():
    frame = ratings(0.3).eval("y = y + 2 * x")
    with pytest.raises(DataError, match="exactly in most rows"):
        bvs.stan_glmer("y ~ x + (1 | g)", frame, family="student_t", seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_same_with_a_varying_slope(seed):
    """Two instruments measure 12 samples seven times, so their errors have no slope."""
    rng, g = np.random.default_rng(seed), np.arange(84) % 12
    true = np.linspace(-1.6, 1.6, 12)[g]
    x, y = (true + 0.03 * rng.normal(size=12)[g] + 0.01 * rng.normal(size=84) for _ in "xy")
    x, z = x - x.mean(), np.eye(12)[g]
    sds, sigma, heights, slopes = np.geomspace(1e-4, 5, 55), np.geomspace(0.005, 0.03, 60), [], []
    for a, b in product(sds, sds):
        prior_root = np.column_stack([a * z, b * z * x[:, None], np.full(84, 2), x])
        values, axes = np.linalg.eigh(prior_root @ prior_root.T)
        variances, along = values + sigma[:, None] ** 2, y @ axes
        twice = (np.log(variances) + along**2 / variances).sum(axis=1)
        heights.append(np.log(a * b * sigma) - (a + b) / 2 - sigma - twice / 2)
        slopes.append(along / variances @ (x @ axes))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The posterior has separate modes")
        found = fit(pd.DataFrame({"y": y, "x": x, "g": g}), "y ~ x + (x || g)")
    expected = special.softmax(np.ravel(heights)) @ np.ravel(slopes)
    assert found.draws()["x"].mean() == pytest.approx(expected, abs=0.05)
