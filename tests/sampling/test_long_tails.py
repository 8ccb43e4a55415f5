"""Few events bend a posterior and give it long tails, which independent proposals must follow."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from truth import regression

import bvs_stan as bvs
from bvs_stan.programs import target_of
from bvs_stan.sampling.proposal import Outposts, Proposal, fit_proposal


def rare_counts(columns):
    rng = np.random.default_rng(columns)
    data = pd.DataFrame(rng.normal(size=(1500, columns))).add_prefix("x")
    return data.assign(y=rng.poisson(np.exp(data.x0 / 2 - 4.4)))


@pytest.mark.slow
def test_one_event_among_many_levels_gets_its_whole_tail():
    """Under flat priors each level's chance is a beta variable, whose log odds have a long tail."""
    events = np.r_[np.arange(20, 59), 1]
    data = pd.DataFrame({"g": [f"g{one:02}" for one in range(40)], "y": events, "n": 80})
    fit = bvs.stan_glm("cbind(y, n - y) ~ 0 + g", data, prior=bvs.flat(), iter=20_000, seed=1)
    assert fit.posterior.algorithm == "independence"
    drawn = fit.draws().iloc[:, -1]
    assert drawn.std() == pytest.approx(np.sqrt(special.polygamma(1, [1, 79]).sum()), rel=0.03)
    beyond = (drawn < special.logit(stats.beta(1, 79).ppf(0.002))).mean()
    assert beyond == pytest.approx(0.002, abs=4 * np.sqrt(0.002 / 20_000))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["negative_binomial", "student_t"])
def test_a_level_of_one_row_gets_its_tails_once_the_auxiliaries_are_settled(family):
    """Under flat priors and given those, the level's mean follows a beta or a t distribution."""
    rng, counts = np.random.default_rng(0), family == "negative_binomial"
    rest = rng.negative_binomial(4, 0.2, 8000) if counts else rng.standard_t(8, 8000)
    data = pd.DataFrame({"y": np.r_[4, rest], "g": np.r_[99, np.arange(8000) % 20]})
    fit = bvs.stan_glm("y ~ 0 + C(g)", data, family=family, prior=bvs.flat(), iter=20_000, seed=1)
    assert fit.posterior.algorithm == "independence"
    drawn = fit.draws()
    level = drawn["C(g)[99]"]
    if counts:
        phi = drawn["reciprocal_dispersion"]
        chance = stats.beta.cdf(special.expit(level - np.log(phi)), 4, phi)
    else:
        chance = stats.t.cdf(level, drawn["nu"], 4, drawn["sigma"])
    assert special.ndtri(chance).std() == pytest.approx(1, rel=0.02)
    for beyond in (chance < 0.002, chance > 0.998):
        assert beyond.mean() == pytest.approx(0.002, abs=4 * np.sqrt(0.002 / 20_000))


def test_the_intercept_follows_the_slopes_when_events_are_rare():
    """Under a flat prior, the counts' expected total is a gamma variable, whatever the slopes."""
    data = rare_counts(8)
    fit = bvs.stan_glm("y ~ .", data, family="poisson", prior_intercept=bvs.flat(), seed=1)
    assert fit.posterior.algorithm == "independence"
    assert fit_proposal(target_of(fit.model), np.random.default_rng(0)).arch is not None
    total, events = fit.posterior_epred().sum(axis=1), data.y.sum()
    probs = np.array([0.02, 0.25, 0.5, 0.75, 0.98])
    shares = [(total < end).mean() for end in stats.gamma(events).ppf(probs)]
    assert (np.abs(shares - probs) < 4 * np.sqrt(probs * (1 - probs) / 2000)).all()


@pytest.mark.slow
def test_a_tail_that_runs_straight_is_not_lost_beside_the_arch():
    """A skewed column's slope can fall a long way, while the intercept falls only in proportion."""
    x = np.array([4.2, 0.3, 1, 2.1, 0.8, 0.4, 1, 0.3, 8.6, 0.4, 1.4, 7.7, 4.2, 4.5, 0.2])
    data = pd.DataFrame({"x": x, "y": np.isin(np.arange(15), [2, 13]).astype(int)})
    intercepts, slopes = np.linspace(-12, 2, 141)[:, None], np.linspace(-4, 2, 301)
    eta = intercepts[..., None] + np.outer(slopes, x - x.mean())
    log_lik = eta @ data.y.to_numpy() - np.exp(eta).sum(axis=2)
    weight = special.softmax(log_lik - (intercepts / 2.5) ** 2 / 2 - slopes**2 / 2)
    mean = (weight * slopes).sum()
    options = {
        "family": "poisson",
        "prior": bvs.normal(0, 1),
        "prior_intercept": bvs.normal(0, 2.5),
    }
    for seed in range(20):
        found = bvs.stan_glm("y ~ x", data, seed=seed, **options).summary().loc["x"]
        assert abs(found["mean"] - mean) < 4 * found["mcse"] < 0.06


@pytest.mark.slow
def test_a_lasso_that_the_data_hardly_informs_matches_quadrature():
    data = rare_counts(2)[:500]
    options = {"family": "poisson", "prior_intercept": bvs.flat(), "seed": 1}
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.lasso(), **options)
    assert fit.posterior.algorithm == "independence"
    prior, x = fit.model.priors.slopes, data[["x0", "x1"]].to_numpy()
    axis = np.linspace(-2.5, 2.5, 161)
    slopes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    # With the intercept integrated out, only each row's share of the events is left.
    log_lik = special.log_softmax(slopes @ x.T, axis=1) @ data.y.to_numpy()
    size = np.abs(slopes / prior.unit).sum(axis=1)
    penalties = stats.gamma(prior.shape, scale=1 / prior.rate)
    density = integrate.quad_vec(
        lambda one: penalties.pdf(one) * one * np.exp(-np.sqrt(2 * one) * size), 0, np.inf
    )[0]
    weight = special.softmax(log_lik + np.log(density))
    mean, summary = weight @ slopes, fit.summary().loc[["x0", "x1"]]
    assert (np.abs(summary["mean"] - mean) < 4 * summary["mcse"]).all()
    assert summary["sd"].to_numpy() == pytest.approx(np.sqrt(weight @ (slopes - mean) ** 2), 0.07)


def test_a_proposal_with_outposts_has_the_density_of_its_draws():
    outposts = Outposts(np.array([[4.0, 0], [0, -6]]), np.array([0.1, 0.03]))
    proposal = Proposal(np.zeros(2), np.eye(2), 9, outposts=outposts)
    u = proposal.draw(np.random.default_rng(0), 100_000)
    # The density lacks its constant, which in two dimensions is pi.
    weight = np.pi / np.exp(proposal.log_density(u))
    for centre in ([0, 0], *outposts.centres):
        area = weight * (np.abs(u - centre) < 1).all(axis=1)
        assert area.mean() == pytest.approx(4, rel=0.09)


def test_a_run_that_is_short_of_effective_draws_goes_on_and_is_thinned():
    data, options = regression("binomial", 120, 15), {"prior": bvs.skew_normal(30), "seed": 1}
    fit = bvs.stan_glm("y ~ .", data, **options)
    assert fit.posterior.algorithm == "independence" and fit.posterior.tuning["thin"] > 1
    assert len(fit.draws()) == 4000
    assert bvs.stan_glm("y ~ .", data, iter=2000, **options).posterior.tuning["thin"] == 1


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
@pytest.mark.parametrize("seed", range(4))
def test_the_shelf_of_a_vague_penalty_is_left_to_nuts(seed):
    """About 1% of this posterior has a penalty so large that the slope is all but zero."""
    data = pd.DataFrame(
        {"x": np.repeat([0.0, 1], 100), "y": np.repeat([1, 0] * 2, [36, 64, 65, 35])}
    )
    fit = bvs.stan_glm("y ~ x", data, prior=bvs.lasso(0.01, 1e-6), seed=seed)
    assert fit.posterior.algorithm == "nuts"


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_nuts_starts_on_the_right_side_of_a_wild_row():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.r_[1e6, rng.normal(size=99)], "y": np.r_[0, rng.poisson(1, 99)]})
    options = {"family": "poisson", "algorithm": "nuts", "iter": 100, "chains": 8, "seed": 1}
    fit = bvs.stan_glm("y ~ x", data, prior=bvs.normal(0, 2.5), **options)
    assert fit.draws()["x"].max() < 1e-5
