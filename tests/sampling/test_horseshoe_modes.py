"""The shares of the horseshoe's modes, where columns stand in for others, against exact weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")]

ROWS, NOISE = 300, 0.003


def with_total(columns, parts, miss):
    """Predictors of which one is a sum of the first, but for so many standard errors, and noise."""
    rng = np.random.default_rng(1)
    x, (noise, error) = rng.normal(size=(ROWS, columns)), rng.normal(size=(2, ROWS))
    error -= noise * (error @ noise) / (noise @ noise)
    x[:, len(parts)] = x[:, : len(parts)] @ parts + miss * NOISE / np.sqrt(ROWS) * error
    return x, NOISE * noise


def exact_shares(x, y, prior, modes):
    """Each mode's probability and the mean of log tau, by importance sampling of the scales.

    A mode lists its large slopes. The slopes are integrated out, and sigma's prior is all but flat.
    """
    rng, (rows, columns), count = np.random.default_rng(0), x.shape, 30_000
    reduced = np.linalg.qr(np.column_stack([stats.zscore(x, ddof=1), y - y.mean()]), mode="r")
    root, response = reduced[:, :-1], reduced[:, -1]
    log_weights, log_taus = [], []
    for large in modes:
        sigmas = stats.t(8, np.log(NOISE), 0.07)
        taus = stats.t(5, np.log(prior.global_scale * NOISE), 2)
        log_sigma, log_tau = sigmas.rvs((count, 1), rng), taus.rvs((count, 1), rng)
        sigma, tau = np.exp(log_sigma), np.exp(log_tau)
        scales = tau * np.abs(rng.standard_cauchy((count, columns)))
        scales[:, large] = np.abs(rng.standard_cauchy((count, len(large))))
        slab_square = 2 * prior.slab_scale**2 / rng.gamma(2, size=(count, 1))
        from_prior = sigma**2 * (scales**-2 + 1 / slab_square)
        precision = root.T @ root + from_prior[:, None] * np.eye(columns)
        b = np.linalg.solve(precision, (response @ root)[None, :, None])[..., 0]
        squares = ((response - b @ root.T) ** 2).sum(axis=1) + (from_prior * b**2).sum(axis=1)
        log_lik = np.log(from_prior).sum(axis=1) - np.linalg.slogdet(precision)[1]
        log_lik = (log_lik - squares / sigma[:, 0] ** 2) / 2 - (rows - 1) * log_sigma[:, 0]
        shared = stats.halfcauchy.logpdf(tau, scale=prior.global_scale * sigma) + log_tau
        shared += log_sigma - sigmas.logpdf(log_sigma) - taus.logpdf(log_tau)
        own = stats.halfcauchy.logpdf(scales[:, large], scale=tau)
        own -= stats.halfcauchy.logpdf(scales[:, large])
        in_mode = ((np.abs(b) > 0.02) == np.isin(range(columns), large)).all(axis=1)
        log_weights.append(np.where(in_mode, log_lik + shared[:, 0] + own.sum(axis=1), -np.inf))
        log_taus.append(log_tau[:, 0])
    weights = special.softmax(log_weights)
    return weights.sum(axis=1), (weights * log_taus).sum()


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("parts", "miss", "slopes", "modes"),
    [
        ([1, 1], 1, [1, 0.45], [[0, 1], [0, 2], [1, 2]]),
        ([1, 1], 5.6, [1, 1], [[0, 1], [2]]),
        ([1, 1, -1], 1, [1, 1], [[0, 1], [2, 3]]),
    ],
    ids=["any-two-of-three", "the-parts-or-the-total", "two-splits-of-one-total"],
)
def test_the_modes_get_their_exact_shares(parts, miss, slopes, modes, seed):
    x, noise = with_total(6, parts, miss)
    y = x[:, :2] @ slopes + noise
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), seed=seed)

    draws, (shares, log_tau) = fit.draws(), exact_shares(x, y, fit.model.priors.slopes, modes)
    large = (draws.filter(like="x").abs() * x.std(axis=0) > 0.02).to_numpy()
    within = np.array([(large == np.isin(range(6), mode)).all(axis=1) for mode in modes])
    assert not fit.problems and within.any(axis=0).mean() > 0.9
    assert within.sum(axis=1) / within.sum() == pytest.approx(shares, abs=0.04)
    assert np.log(draws.tau[within.any(axis=0)]).mean() == pytest.approx(log_tau, abs=0.12)


@pytest.mark.parametrize(
    ("columns", "rows", "family", "algorithm"),
    [
        (8, 300, "poisson", "hmc"),
        (8, 300, "negative_binomial", "nuts"),
        (40, 30, "gaussian", "gibbs"),
    ],
)
def test_each_chain_shares_an_effect_as_symmetry_demands(columns, rows, family, algorithm):
    """Three columns of one size sum to zero, and the response favours neither of the first two."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    x[:, :2] = np.linalg.qr(x[:, :2] - x[:, :2].mean(axis=0))[0] * np.sqrt(rows)
    x[:, :3] = x[:, :2] @ [[0.5, 0.5, -1], [np.sqrt(0.75), -np.sqrt(0.75), 0]]
    eta = 12 + 0.3 * (x[:, 0] - x[:, 1])
    if family == "negative_binomial":
        eta += rng.normal(0, 0.01, rows)
    y = rng.normal(eta, 0.003) if family == "gaussian" else rng.poisson(np.exp(eta))
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    options = {"family": family, "prior": bvs.horseshoe(), "algorithm": algorithm, "seed": 1}
    fit = bvs.stan_glm("y ~ .", data, **options)

    # The modes are (0.3, -0.3, 0), (0, -0.6, -0.3) and (0.6, 0, 0.3).
    third = fit.draws()["x2"].to_numpy().reshape(4, -1)
    down, up = (third < -0.15).mean(axis=1), (third > 0.15).mean(axis=1)
    assert not fit.problems
    assert down.min() > 0.1 and up == pytest.approx(down, abs=0.07)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_model_with_group_terms_gets_the_same_shares(seed):
    """The groups' means say nothing of the slopes, because the predictors have none."""
    x, noise = with_total(6, [1, 1], 5.6)
    group = np.arange(ROWS) % 5
    x, noise = (
        part - pd.DataFrame(part).groupby(group).transform("mean").squeeze() for part in (x, noise)
    )
    x, y = x.to_numpy(), (x[0] + x[1] + noise).to_numpy()
    data = pd.DataFrame(x).add_prefix("x").assign(y=y + np.sin(group), g=group)
    formula = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + (1 | g)"
    fit = bvs.stan_glm(formula, data, prior=bvs.horseshoe(), seed=seed)

    shares, _ = exact_shares(x, y, fit.model.priors.slopes, [[0, 1], [2]])
    assert 0.1 < shares[1] < 0.9
    assert (fit.draws()["x2"] > 0.5).mean() == pytest.approx(shares[1], abs=0.07)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
@pytest.mark.parametrize("kind", ["of-the-groups", "varying-slope", "within-groups"])
def test_each_chain_shares_twins_effect_that_group_effects_must_follow(kind):
    rng, group = np.random.default_rng(0), np.arange(2000) % 10
    x, noise, *others = rng.normal(size=(6, len(group)))
    effects, gap = np.linalg.qr(stats.zscore(rng.normal(size=(10, 2))))[0][group].T
    x = 3 * gap if kind == "of-the-groups" else x
    gap *= 0.3 * (kind == "within-groups")
    y = 3 * x + effects * (x if kind == "varying-slope" else 1) + 0.05 * noise
    data = pd.DataFrame(np.transpose(others)).add_prefix("z")
    data = data.assign(a=x + gap / 3, b=x - gap / 3, x=x, y=y, g=group)
    term = "(1 + x | g)" if kind == "varying-slope" else "(1 | g)"
    formula = f"y ~ a + b + z0 + z1 + z2 + z3 + {term}"
    draws = bvs.stan_glm(formula, data, prior=bvs.horseshoe(), iter=2000, seed=1).draws()

    by_chain = (draws.a > draws.b).to_numpy().reshape(4, -1).mean(axis=1)
    assert by_chain == pytest.approx(0.5, abs=0.07)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_a_mode_that_needs_a_larger_group_sd_gets_its_share():
    """The total misses its parts by a constant in each group, which the effects must make up.

    Importance sampling of the scales, with all coefficients and effects integrated out, gives
    0.993 for the total's mean slope and 0.698 for the mean group SD.
    """
    rng, group = np.random.default_rng(1), np.arange(600) % 30
    x, (effects, miss) = rng.normal(size=(600, 6)), 0.5 * rng.normal(size=(2, 30))
    miss -= effects * (miss @ effects) / (effects @ effects)
    x[:, 2] = x[:, 0] + x[:, 1] + 5 / np.sqrt(30) * miss[group]
    y = x[:, 0] + x[:, 1] + effects[group] + 0.01 * rng.normal(size=600)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, g=group)
    formula = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + (1 | g)"
    draws = bvs.stan_glm(formula, data, prior=bvs.horseshoe(), iter=1000, seed=1).draws()

    assert draws.x2.mean() == pytest.approx(0.993, abs=0.04)
    assert draws["sd(1 | g)"].mean() == pytest.approx(0.698, abs=0.03)


def test_wide_data_gives_two_splits_of_one_total_equal_shares():
    """The parts have one SD, and the noise favours neither pair. Both of a pair must move."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 40))
    total, noise, *gaps = np.linalg.qr(x[:, :4] - x[:, :4].mean(axis=0))[0].T * np.sqrt(len(x))
    x[:, :4] = np.column_stack([total + sign * gap for gap in gaps for sign in (1, -1)]) / 2
    data = pd.DataFrame(x).add_prefix("x").assign(y=total + 0.01 * noise)
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.horseshoe(), algorithm="gibbs", seed=1)

    by_chain = fit.draws()["x0"].to_numpy().reshape(4, -1).mean(axis=1)
    assert not fit.problems
    assert by_chain == pytest.approx(0.5, abs=0.07)
