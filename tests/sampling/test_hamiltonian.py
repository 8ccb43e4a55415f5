"""The Hamiltonian sampler on the posteriors that it is there for: skewed, and with steep walls."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.special import softmax
from truth import FAMILIES, assert_within_errors, logit_grid, regression

import bvs_stan as bvs
from bvs_stan.errors import DataWarning, OptionError, SamplingWarning
from bvs_stan.model import Settings
from bvs_stan.programs import target_of
from bvs_stan.programs.split_density import SplitDensity
from bvs_stan.sampling.hamiltonian import hamiltonian_if_it_fits


def walled():
    """x has no effect but in one row far out, which forbids every negative slope."""
    x = np.r_[np.tile([-1.0, 0, 1, 2], 10), 3000]
    return pd.DataFrame({"x": x, "y": np.r_[np.repeat([0, 1], 20), 1]})


@pytest.mark.slow
def test_the_mass_beside_a_steep_wall_matches_quadrature():
    data = walled()
    fit = bvs.stan_glm("y ~ x - 1", data, prior=bvs.normal(0, 1), seed=1, algorithm="hmc")
    grid = np.linspace(-0.05, 2.5, 200_001)
    log_density = stats.logistic.logcdf(np.outer(grid, data.x * (2 * data.y - 1))).sum(axis=1)
    weight = np.exp(log_density + stats.norm.logpdf(grid))
    weight /= weight.sum()
    assert not fit.problems
    assert_within_errors(fit.summary(), [weight @ grid])
    for share in (0.025, 0.975):
        error = np.sqrt(share * (1 - share) / fit.summary().loc["x", "ess_tail"])
        below = weight[grid < fit.draws()["x"].quantile(share)].sum()
        assert below == pytest.approx(share, abs=4 * error)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
@pytest.mark.parametrize("family", ["binomial", "probit", "poisson"])
def test_auto_takes_long_steps_between_several_walls(family):
    """Without an intercept the levels are independent, so each has its own quadrature."""
    (options, log_lik), sizes, events = FAMILIES[family], [5, 9, 30, 40], [0, 0, 0, 12]
    y = np.concatenate([np.arange(n) < k for n, k in zip(sizes, events, strict=True)]).astype(int)
    data = pd.DataFrame({"g": np.repeat([*"abcd"], sizes), "y": y, "o": np.linspace(0, 1, len(y))})
    fit = bvs.stan_glm("y ~ 0 + g + offset(o)", data, prior=bvs.normal(0, 100), seed=1, **options)
    assert fit.posterior.algorithm == "hmc" and fit.posterior.stats["n_steps"].mean() < 8
    grid, summary = np.linspace(-500, 10, 51_001), fit.summary()
    for place, (_, rows) in enumerate(data.groupby("g")):
        eta = grid[:, None] + rows.o.to_numpy()
        weight = softmax(log_lik(rows.y.to_numpy(), 1, eta).sum(axis=1) - grid**2 / 2e4)
        assert_within_errors(summary.iloc[[place]], [weight @ grid])
        below = weight[grid < fit.draws().iloc[:, place].quantile(0.97)].sum()
        assert below == pytest.approx(0.97, abs=4 * np.sqrt(0.97 * 0.03 / 1000))


@pytest.mark.slow
def test_a_level_without_events_matches_quadrature():
    data = pd.DataFrame({"x": np.repeat([0.0, 1], [90, 10]), "y": np.repeat([1, 0], [40, 60])})
    x = np.column_stack([np.ones(100), data.x - 0.1])
    priors = stats.norm(0, 2.5), stats.norm(0, 2.5 / data.x.std())
    log_ml, theta, weight = logit_grid(x, data.y.to_numpy(), priors, reach=(7, 55), points=601)
    with pytest.warns(DataWarning, match="Separation"):
        prior = bvs.normal(0, 2.5, autoscale=True)
        fit = bvs.stan_glm("y ~ x", data, prior=prior, seed=1, algorithm="hmc")
    assert_within_errors(fit.summary().loc[["x"]], weight @ theta[:, 1:])
    evidence = bvs.bridge_sampler(fit)
    assert evidence.log_ml == pytest.approx(log_ml, abs=4 * evidence.mcse)


@pytest.mark.slow
def test_auto_gives_it_large_skewed_data_and_agrees_with_nuts():
    data = regression("binomial", 2500, 40)
    data["rare"] = ((data.y == 0) & (data.index < 40)) * 1.0
    with pytest.warns(DataWarning, match="Separation"):
        fit, other = (bvs.stan_glm("y ~ .", data, seed=1, algorithm=a) for a in ("auto", "nuts"))
    assert "Hamiltonian Monte Carlo" in str(fit) and "with no divergences" in str(fit)
    ours, theirs = fit.summary(), other.summary()
    assert (abs(ours["mean"] - theirs["mean"]) < 4 * np.hypot(ours["mcse"], theirs["mcse"])).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_auto_gives_it_a_negative_binomial_level_of_zeros_and_matches_quadrature():
    counts = np.random.default_rng(0).negative_binomial(2, 0.3, 40)
    data = pd.DataFrame({"g": np.repeat(["a", "b"], [40, 12]), "y": np.r_[counts, [0] * 12]})
    priors = {"prior": bvs.normal(0, 20), "prior_aux": bvs.exponential(1, autoscale=False)}
    fit = bvs.stan_glm("y ~ 0 + g", data, family="negative_binomial", seed=1, **priors)
    assert fit.posterior.algorithm == "hmc" and not fit.problems
    slope, phi = np.linspace(-110, 5, 4601)[:, None], np.linspace(0.01, 15, 300)
    success, prior = phi / (phi + np.exp(slope)), stats.norm.pdf(slope, 0, 20)
    a = prior * np.exp(sum(stats.nbinom.logpmf(count, phi, success) for count in counts))
    b = prior * success ** (12 * phi)
    weight = np.exp(-phi) * a.sum(axis=0) * b.sum(axis=0)
    given_phi = [*(slope[:, 0] @ level / level.sum(axis=0) for level in (a, b)), phi]
    assert_within_errors(fit.summary(), given_phi @ weight / weight.sum())


def lasso_draws(prior, rng, count, slopes):
    penalty = rng.gamma(prior.shape, 1 / prior.rate, count)
    return rng.laplace(0, (2 * penalty) ** -0.5, (slopes, count))


def horseshoe_draws(prior, rng, count, slopes):
    scale = prior.global_scale * rng.standard_cauchy(count) * rng.standard_cauchy((slopes, count))
    slab_precision = rng.chisquare(prior.slab_df, count) / prior.slab_df / prior.slab_scale**2
    return rng.normal(0, (scale**-2 + slab_precision) ** -0.5)


each_shrinkage_prior = pytest.mark.parametrize(
    ("prior", "prior_draws"),
    [
        (bvs.lasso(autoscale=False), lasso_draws),
        (bvs.horseshoe(autoscale=False), horseshoe_draws),
    ],
)


def assert_quantiles(fit, name, prior_draws, likelihood):
    order = np.argsort(prior_draws)
    below = likelihood[order].cumsum() / likelihood.sum()
    ess = fit.summary().loc[name, ["ess_bulk", "ess_tail"]].min()
    assert not fit.problems
    for share in (0.01, 0.1, 0.5, 0.9, 0.99):
        end = prior_draws[order[np.searchsorted(below, share)]]
        error = np.sqrt(share * (1 - share) / ess)
        assert (fit.draws()[name] < end).mean() == pytest.approx(share, abs=4 * error)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
@each_shrinkage_prior
def test_shrinkage_leaves_a_level_without_events_its_long_tail(prior, prior_draws):
    data = pd.DataFrame({"x": np.repeat([0.0, 1], [96, 4]), "y": np.repeat([1, 0], [48, 52])})
    fit = bvs.stan_glm("y ~ x - 1", data, prior=prior, seed=1, algorithm="hmc")
    (slopes,) = prior_draws(fit.model.priors.slopes, np.random.default_rng(0), 10**6, 1)
    assert_quantiles(fit, "x", slopes, stats.logistic.cdf(-slopes) ** 4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
@each_shrinkage_prior
def test_shrinkage_of_classes_that_part_wholly_has_the_tails_of_its_prior(prior, prior_draws):
    rng = np.random.default_rng(0)
    x = np.tile(rng.normal(0, 6, (12, 2)), (5, 1))
    side = np.sign(x @ [1, 0.5])
    data = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": (side > 0) * 1})
    fit = bvs.stan_glm("y ~ a + b - 1", data, prior=prior, seed=1)
    assert fit.posterior.algorithm == "hmc"
    slopes = prior_draws(fit.model.priors.slopes, rng, 2 * 10**6, 2)
    likelihood = special.expit((side[:, None] * x)[:12] @ slopes).prod(axis=0) ** 5
    for name, draws in zip("ab", slopes, strict=True):
        assert_quantiles(fit, name, draws, likelihood)


@pytest.mark.slow
@pytest.mark.parametrize("prior", [bvs.lasso(), bvs.horseshoe()], ids=["lasso", "horseshoe"])
def test_auto_gives_it_shrinkage_of_many_levels_and_agrees_with_nuts(prior):
    data = regression("binomial", 400, 2).assign(g=[f"l{row % 55}" for row in range(400)])
    fit, other = (
        bvs.stan_glm("y ~ .", data, prior=prior, seed=1, algorithm=a) for a in ("auto", "nuts")
    )
    assert fit.posterior.algorithm == "hmc"
    ours, theirs = fit.summary(), other.summary()
    assert (abs(ours["mean"] - theirs["mean"]) < 4 * np.hypot(ours["mcse"], theirs["mcse"])).all()


@pytest.mark.slow
@pytest.mark.parametrize("family", ["negative_binomial", "student_t"])
@pytest.mark.parametrize(
    ("prior", "algorithm"), [(None, "hmc"), (bvs.lasso(), "hmc"), (bvs.horseshoe(), "auto")]
)
def test_with_auxiliaries_it_agrees_with_nuts(family, prior, algorithm):
    data, options = regression(family, 1300, 4), {"family": family, "prior": prior}
    fit, other = (
        bvs.stan_glm("y ~ .", data, seed=1, algorithm=a, **options) for a in (algorithm, "nuts")
    )
    assert fit.posterior.algorithm == "hmc"
    ours, theirs = fit.summary(), other.summary()
    assert (abs(ours["mean"] - theirs["mean"]) < 4 * np.hypot(ours["mcse"], theirs["mcse"])).all()


@pytest.mark.parametrize("warmup", [0, 1, 3, 30])
def test_a_short_run_is_thinned_as_asked_and_says_that_it_is_short(warmup):
    options = {"iter": warmup + 20, "warmup": warmup, "thin": 3, "chains": 2, "seed": 1}
    with pytest.warns(SamplingWarning):
        one, two = (
            bvs.stan_glm("y ~ .", regression("binomial"), algorithm="hmc", cores=cores, **options)
            for cores in (1, 2)
        )
    assert one.posterior.shape == (2, 7) and one.draws().equals(two.draws())
    assert any("effective sample size" in problem for problem in one.problems)


@pytest.mark.parametrize(
    ("data", "prior"),
    [
        (regression("gaussian"), None),
        (regression("gaussian"), bvs.horseshoe()),
        (pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}), bvs.cauchy()),
    ],
)
def test_funnels_and_heavy_tails_are_refused(data, prior):
    with pytest.raises(OptionError, match="algorithm='hmc' is for"):
        bvs.stan_glm("y ~ .", data, prior=prior, algorithm="hmc")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_auto_gives_up_early_at_a_wall_that_no_step_mends(monkeypatch):
    data = regression("binomial", 2000, 11)
    data["walled"] = np.random.default_rng(0).normal(size=len(data))
    data.loc[data.y.idxmin(), "walled"] = 1e7
    with pytest.warns(SamplingWarning):
        fit = bvs.stan_glm("y ~ .", data, prior=bvs.lasso(), iter=20, algorithm="hmc", seed=1)
    gradients, calls = SplitDensity.gradients, itertools.count()

    def counted(self, z):
        # The careful runs, if they went on to their ends, would take more.
        assert next(calls) < 30_000
        return gradients(self, z)

    monkeypatch.setattr(SplitDensity, "gradients", counted)
    assert hamiltonian_if_it_fits(target_of(fit.model), Settings(seed=1)) is None
    assert next(calls) > 1000
