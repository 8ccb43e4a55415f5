"""On many rows, LOO and prediction take a few points for all the draws, and lose nothing by it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import bvs_stan as bvs
from bvs_stan.posterior import narrow_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")]

RNG, ROWS = np.random.default_rng(0), 10_050
DATA = pd.DataFrame({"x": 1000 + RNG.lognormal(0, 0.7, ROWS), "o": RNG.normal(0, 0.3, ROWS)})
DATA = DATA.assign(near=DATA.x + RNG.normal(0, 0.01, ROWS), rare=np.arange(ROWS) < 12)
ETA = (DATA.x - 1001).clip(upper=5) / 3 + DATA.o
DATA = DATA.assign(m=RNG.integers(1, 5, ROWS), share=RNG.uniform(0.2, 2, ROWS))
CASES = {
    "counts among trials": (RNG.binomial(DATA.m, expit(ETA)), {"trials": "m"}),
    "probit": (RNG.binomial(1, expit(ETA)), {"link": "probit", "weights": "share"}),
    "gaussian": (1e6 * RNG.normal(ETA), {"weights": "m", "prior": bvs.normal(0, 2e3)}),
    "student_t": (ETA + RNG.standard_t(3, ROWS), {"family": "student_t"}),
    "simply Poisson": (RNG.poisson(np.exp(ETA)), {"family": "negative_binomial"}),
    "selection": (RNG.binomial(1, expit(ETA)), {}),
}


@pytest.fixture(scope="module", params=CASES)
def fit(request):
    y, options = CASES[request.param]
    formula = "y ~ x + near + offset(o)" + " + rare" * (request.param == "counts among trials")
    if request.param == "selection":
        # The shares have no effect, so few draws hold them.
        return bvs.select("y ~ x + share + offset(o)", DATA.assign(y=y), slab=5, iter=1000, seed=1)
    return bvs.stan_glm(formula, DATA.assign(y=y), iter=1000, seed=1, **options)


def test_loo_is_that_of_every_draw(fit, monkeypatch):
    found = bvs.loo(fit)
    monkeypatch.setattr(narrow_rows, "FEWEST_ROWS", np.inf)
    expected = bvs.loo(replace(fit))
    assert (found.pointwise != expected.pointwise).mean() > 0.9
    assert_allclose(found.pointwise, expected.pointwise, rtol=0, atol=1e-3)
    assert_allclose(
        [found.elpd, found.p_loo, found.mcse],
        [expected.elpd, expected.p_loo, expected.mcse],
        rtol=0,
        atol=expected.mcse / 5,
    )
    assert found.mcse == pytest.approx(expected.mcse, rel=0.02)
    assert found.problems == expected.problems


def test_loo_of_a_few_rows_that_hold_most_trials_is_that_of_every_draw():
    data = DATA.assign(y=np.arange(ROWS) // 4 % 2, m=1, g=np.arange(ROWS) % 4)
    data.loc[:15, ["y", "m", "o"]] = 50_000, 100_000, 0
    fit = bvs.stan_glm("y ~ o + C(g)", data, trials="m", iter=1000, seed=1)
    log_lik = stats.binom.logpmf(50_000, 100_000, fit.posterior_epred(data[:16]).T)
    smoothed = array_stats.psislw(log_lik)[0]
    expected = logsumexp(smoothed + log_lik, axis=1) - logsumexp(smoothed, axis=1)
    assert_allclose(bvs.loo(fit).pointwise[:16], expected, rtol=0, atol=3e-4)


def test_predictions_agree_with_every_draw(fit):
    new = DATA.assign(x=DATA.x.mask(DATA.index == 20), o=DATA.o.mask(DATA.index == 21))
    found, draws = fit.predict(new, interval=0.9), fit.posterior_epred(new[:300])
    assert found[20:22].isna().all(axis=None)
    assert_allclose(fit.predict(new), found["mean"], rtol=1e-9)
    expected = np.column_stack([draws.mean(), draws.quantile([0.05, 0.95]).T])
    errors = (found[:300] - expected).div(draws.std(), axis=0).abs().drop([20, 21])
    # The Monte Carlo error of a mean is over 0.02 SDs.
    assert (errors["mean"] < 1e-3).all()
    # That of an end is over 0.047 SDs, and the part that the moments do not share is 0.03.
    assert (errors[["lower", "upper"]] < 5 * 0.03).all(axis=None)


@pytest.mark.parametrize("predictive", [False, True])
def test_an_interval_does_not_depend_on_the_other_rows(fit, predictive):
    together = fit.predict(interval=0.9, predictive=predictive)[["lower", "upper"]]
    ordinary = DATA[(DATA.x < 1002) & ~DATA.rare & ((DATA.x - DATA.near).abs() < 0.01)][:5]
    alone = fit.predict(ordinary, interval=0.9, predictive=predictive)[["lower", "upper"]]
    assert_allclose(alone, together.loc[ordinary.index], rtol=1e-7)


def responses(fit, new):
    """SciPy's distribution of a new response, by draw and row."""
    mean, name = fit.posterior_epred(new).to_numpy(), fit.model.family.name
    own = {key: draws[:, None] for key, draws in fit.posterior.pooled.items()}
    if name == "binomial":
        return stats.binom(new.m if fit.model.design.trials_name else 1, mean)
    if name == "negative_binomial":
        phi = own["reciprocal_dispersion"].clip(max=1e10)
        return stats.nbinom(phi, phi / (phi + mean))
    return stats.t(own.get("nu", np.inf), mean, own["sigma"])


@pytest.mark.parametrize("prob", [0.5, 0.99])
def test_a_new_response_has_the_quantiles_of_every_draws_distribution(fit, prob):
    new = DATA[(DATA.x < 1002) & ~DATA.rare & ((DATA.x - DATA.near).abs() < 0.01)][:40]
    new = new.assign(m=np.arange(1, 41), o=np.linspace(-3, 1.5, 40))
    found, response = fit.predict(new, interval=prob, predictive=True), responses(fit, new)
    trials = new.m if fit.model.design.trials_name else 1
    # A quarter of the error of the share of simulated responses beyond an end.
    slack = np.sqrt((1 - prob**2) / 4 / fit.posterior.size) / 4
    for end, level in (("lower", (1 - prob) / 2), ("upper", (1 + prob) / 2)):
        at = (found[end] * trials).round(9).to_numpy()
        assert (response.cdf(at).mean(axis=0) > level - slack).all()
        assert (response.cdf(at - fit.model.family.discrete).mean(axis=0) < level + slack).all()


def test_a_new_response_that_the_parameters_decide_is_simulated():
    """Among a million trials, the doubt about their chance is far more than their own noise."""
    data = DATA.assign(y=CASES["counts among trials"][0])
    fit, new = bvs.stan_glm("y ~ o", data, trials="m", seed=1), {"o": [0, 0], "m": [10**6, 0]}
    found = fit.predict(new, interval=0.9, predictive=True)[["lower", "upper"]]
    chance = fit.posterior_epred(new)[0]
    assert_allclose(found.loc[0], chance.quantile([0.05, 0.95]), atol=0.05 * chance.std())
    assert found.loc[1].isna().all()


@pytest.fixture(scope="module")
def line():
    return bvs.stan_glm("y ~ o", DATA.assign(y=CASES["student_t"][0]), seed=1)


def with_slopes(fit, slopes):
    """The fit with these draws of its slope, beside an intercept that hardly varies."""
    theta = np.dstack([1e-6 * fit.posterior.theta[..., 0], 0.01 * slopes.reshape(4, -1)])
    posterior = replace(fit.posterior, blocks=fit.posterior.blocks | {"theta": theta})
    return replace(fit, posterior=posterior)


@pytest.mark.parametrize(
    "truth", [stats.norm(), stats.loggamma(100), stats.t(60)], ids=["normal", "skewed", "long"]
)
def test_an_interval_is_nearer_the_truth_than_the_draws_quantiles(line, truth):
    rng, far = np.random.default_rng(0), {"o": [DATA.o.mean() + 1]}
    ends, errors = 0.01 * truth.ppf([0.05, 0.95]), []
    for _ in range(100):
        fit = with_slopes(line, slopes := truth.rvs(4000, random_state=rng))
        found = fit.predict(far, interval=0.9).to_numpy()[0, 1:]
        errors.append([found - ends, np.quantile(0.01 * slopes, [0.05, 0.95]) - ends])
    ours, theirs = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    assert ours < theirs


def assert_quantiles_of_the_draws(fit, prob=0.9):
    new = {"o": [-1, 1], "g": [0, 1]}
    found, draws = fit.predict(new, interval=prob), fit.posterior_epred(new)
    expected = draws.quantile([(1 - prob) / 2, (1 + prob) / 2]).T
    assert_allclose(found[["lower", "upper"]], expected, rtol=0, atol=1e-5 * draws.std().min())


@pytest.mark.parametrize("truth", [stats.gamma(10), stats.t(8), stats.uniform()])
def test_draws_that_are_not_normal_give_their_own_quantiles(line, truth):
    assert_quantiles_of_the_draws(with_slopes(line, truth.rvs(4000, random_state=0)))


def test_a_tail_of_few_draws_gives_its_own_quantile(line):
    assert_quantiles_of_the_draws(line, 0.999)


@pytest.mark.parametrize(
    ("formula", "rows", "prior"),
    [
        ("y ~ o", 9000, bvs.normal()),
        ("y ~ o", ROWS, bvs.student_t(1, 0, 1e-3)),
        ("y ~ o + (1 | g)", ROWS, bvs.normal()),
    ],
)
def test_fewer_rows_spikes_and_groups_give_the_draws_quantiles(formula, rows, prior):
    data = DATA.assign(y=CASES["student_t"][0], g=np.arange(ROWS) % 8)[:rows]
    assert_quantiles_of_the_draws(bvs.stan_glm(formula, data, prior=prior, iter=400, seed=1))


def test_a_spike_whose_four_moments_are_a_normals_gives_its_own_quantiles():
    data = DATA.assign(y=CASES["student_t"][0])
    slopes = np.resize([-1.0, 0, 0, 0, 0, 1], 4000)
    assert_quantiles_of_the_draws(with_slopes(bvs.select("y ~ o", data, seed=1), slopes))


def test_a_term_that_no_draw_holds_leaves_the_other_rows_narrow(monkeypatch):
    fit = bvs.select("y ~ o + share", DATA.assign(y=CASES["student_t"][0]), slab=1e5, seed=1)
    assert not fit.posterior.theta[..., -1].any()
    found = bvs.loo(fit).pointwise
    monkeypatch.setattr(narrow_rows, "FEWEST_ROWS", np.inf)
    expected = bvs.loo(replace(fit)).pointwise
    assert (found != expected).mean() > 0.9
    assert_allclose(found, expected, rtol=0, atol=1e-3)
