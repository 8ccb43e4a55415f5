"""The search under a Gaussian surrogate, and the families that it lets in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from poisson_family import Poisson
from scipy import stats
from selection_truth import assert_inclusion, assert_means, binomial, glm_truth, poisson, simulated

import bvs_stan as bvs
from bvs_stan.errors import LimitError, OptionError
from bvs_stan.kernels.likelihood import KNOTS_PER_UNIT, REACH
from bvs_stan.model.families import FAMILIES, Binomial
from bvs_stan.model.observations import observe
from bvs_stan.model.priors.selection.scales import noise_sd
from bvs_stan.selection.searching import warmup
from bvs_stan.selection.searching.chain import Chain
from bvs_stan.selection.searching.surrogate import Expansion, cubics

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")


@dataclass(frozen=True)
class RootPoisson(Poisson):
    """The mean is the square of 2 + eta: a link that is not canonical."""

    link = "root"

    def mean(self, eta):
        return (2 + eta) ** 2

    def kernel(self, y, eta, aux):
        return y * np.log(self.mean(eta)) - self.mean(eta)

    def derivatives(self, y, eta, aux):
        return 2 * y / (2 + eta) - 2 * (2 + eta), 2 * y / self.mean(eta) + 2


def counts(rows, columns, level=0.0):
    data = simulated(rows, [0], columns, correlation=0.5)
    rate = np.exp(level + 0.4 * data["x0"] + 0.1 * data["x1"])
    return data.assign(y=np.random.default_rng(1).poisson(rate))


COUNTS = counts(30, 2)
X, Y = COUNTS[["x0", "x1"]].to_numpy(), COUNTS["y"].to_numpy()


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "poisson", Poisson)
    monkeypatch.setitem(FAMILIES, "root", RootPoisson)


@pytest.fixture
def corrected(monkeypatch):
    """The test fails unless its search ends under a surrogate."""
    adopt, tunings = Chain.adopt, []
    monkeypatch.setattr(Chain, "adopt", lambda own, new: (tunings.append(new), adopt(own, new)))
    yield
    assert tunings[-1].correction


@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
@pytest.mark.parametrize(
    ("spike", "intercept", "density"),
    [
        (0, None, None),
        (0.02, None, None),
        (0.1, bvs.student_t(3, 1, 0.3), stats.t(3, 1, 0.3)),
        (0, bvs.laplace(-1, 0.3), stats.laplace(-1, 0.3)),
    ],
)
def test_a_poisson_family_agrees_with_quadrature(algorithm, spike, intercept, density):
    options = {"family": "poisson", "prior_intercept": intercept, "algorithm": algorithm, "seed": 1}
    if spike:
        fit = bvs.stan_glm("y ~ .", COUNTS, prior=bvs.ssvs(spike), **options)
    else:
        fit = bvs.select("y ~ .", COUNTS, **options)
    truth, found = glm_truth(Y, X, spike, density, log_lik=poisson), bvs.bridge_sampler(fit)
    assert_inclusion(fit, truth.pip)
    assert_means(fit.draws().iloc[:, 1:], truth.mean)
    assert abs(found.log_ml - truth.log_ml) < min(4 * found.mcse + 0.002, 0.1)


@pytest.mark.parametrize(("rows", "columns", "level"), [(200, 25, 9), (150, 300, 1)])
def test_huge_counts_and_wide_tables_give_their_effects(rows, columns, level):
    fit = bvs.select("y ~ .", counts(rows, columns, level), family="poisson", seed=1)
    assert fit.median_model() == (["x0", "x1"] if level == 9 else ["x0"])
    assert not fit.problems


def test_the_default_spike_follows_the_familys_information():
    assert noise_sd(observe("y ~ .", COUNTS, family="poisson")) == pytest.approx(Y.mean() ** -0.5)


def test_a_link_that_is_not_canonical_is_enumerated_but_not_searched():
    data = counts(30, 2, level=2)
    x, y = data[["x0", "x1"]].to_numpy(), data["y"].to_numpy()
    truth = glm_truth(y, x, log_lik=lambda y, _, eta: stats.poisson.logpmf(y, (2 + eta) ** 2))
    assert_inclusion(bvs.select("y ~ .", data, family="root", seed=1), truth.pip)
    with pytest.raises(OptionError, match="not canonical"):
        bvs.select("y ~ .", counts(100, 20), family="root")


def test_a_table_too_wide_for_a_surrogate_is_refused():
    with pytest.raises(LimitError, match="1000 columns"):
        bvs.select("y ~ .", counts(20, 1001), family="poisson")


def test_the_table_of_cubics_is_the_cumulant_function():
    eta, table = np.random.default_rng(0).uniform(-60, 60, 5000), cubics(Binomial())
    place = (eta + REACH) * KNOTS_PER_UNIT + 1
    knot = place.clip(0, len(table) - 1).astype(int)
    found = np.polynomial.polynomial.polyval(place - knot, table[knot].T, tensor=False)
    np.testing.assert_allclose(found, np.logaddexp(0, eta), rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("default ~ .", {"slab": bvs.chipman(center=False), "by": "column", "inclusion": 0.3}),
        ("default ~ account + months * sex", {"slab": bvs.g_prior()}),
    ],
)
def test_a_logit_agrees_with_its_enumeration(corrected, formula, options):
    credit = bvs.datasets.german_credit()
    exact = bvs.select(formula, credit, seed=1, **options).inclusion()["pip"]
    assert_inclusion(bvs.select(formula, credit, algorithm="gibbs", seed=1, **options), exact)


def test_rare_events_in_many_trials_are_searched_quickly(corrected):
    data = simulated(60, [0], 9).assign(m=100_000)
    chance = 1 / (1 + np.exp(6 - 0.5 * data["x0"] - 0.03 * data["x1"]))
    data["y"] = np.random.default_rng(1).binomial(data["m"], chance)
    exact = bvs.select("y ~ . - m", data, trials="m", seed=1).inclusion()["pip"]
    fit = bvs.select("y ~ . - m", data, trials="m", algorithm="gibbs", seed=1)
    assert_inclusion(fit, exact)
    assert fit.posterior.selection.effort < 20_000
    assert not fit.problems


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_term_that_the_surrogate_misjudges_gets_its_weight(corrected, monkeypatch, family):
    """Fitted without it, the surrogate proposes a coefficient of hundreds for the rare level."""
    data = pd.DataFrame({"y": np.arange(2000) < 8, "a": np.isin(np.arange(2000), [0, 9])}) * 1
    over = Expansion.over

    class Blind(Expansion):
        @staticmethod
        def over(problem, values):
            return over(problem, values * [1, 0, 1, 1])

    monkeypatch.setattr(warmup, "Expansion", Blind)
    monkeypatch.setattr(warmup, "LEAST_ACCEPTANCE", 0)
    if family == "binomial":  # whose Gibbs sweeps must be enough of a guard
        monkeypatch.setattr(warmup, "_release", lambda _: None)
    monkeypatch.setattr("bvs_stan.selection.searching.stopping.SEARCH_WORK", 5e8)
    options = {"family": family, "inclusion": 0.3, "seed": 1}
    exact = bvs.select("y ~ a", data, **options).inclusion().at["a", "pip"]
    monkeypatch.setattr(warmup, "_surrogate_pays", lambda *_: True)
    found = bvs.select("y ~ a", data, algorithm="gibbs", **options).inclusion().loc["a"]
    assert 0.2 < exact < 0.8
    assert abs(found["pip"] - exact) < 4 * found["mcse"] < 0.4


def rare_level(events, trials, others, rate):
    """Counts for a rare level, and for all the other rows."""
    return pd.DataFrame({"a": [1, 0], "y": [events, round(others * rate)], "m": [trials, others]})


def level_inclusion(data, slab, prior):
    """By quadrature over the log odds of the other rows, and the level's distance from them."""
    (events, others), (trials, rest) = data["y"], data["m"]
    share = trials / (trials + rest)
    base = np.log(others / (rest - others)) + np.linspace(-8, 8, 81)[:, None] / np.sqrt(others)
    sd = slab / np.sqrt(share * (1 - share))
    line = np.linspace(-1, 1, 2001) * np.arcsinh(6 * sd)
    gap, width = np.sinh(line), np.cosh(line) * (line[1] - line[0])

    def joint(gap):
        likelihood = binomial(events, trials, base + gap) + binomial(others, rest, base)
        return np.exp(likelihood) * stats.norm.pdf(base + share * gap, 0, 2.5)

    odds = (joint(gap) * stats.norm.pdf(gap, 0, sd) * width).sum() / joint(0).sum()
    return prior * odds / (prior * odds + 1 - prior)


@pytest.mark.parametrize(
    ("data", "slab", "prior"),
    [
        (rare_level(1, 1, 5000, 0.007), 10, 0.3),
        (rare_level(0, 40, 5000, 0.02), 10, 0.02),
        (rare_level(4, 8, 10**6, 1e-4), 1, 5e-10),
    ],
    ids=["separated and likely", "separated and unlikely", "many events"],
)
def test_a_rare_level_is_neither_stuck_in_nor_out(monkeypatch, data, slab, prior):
    monkeypatch.setattr(warmup, "_surrogate_pays", lambda *_: True)
    options = {"trials": "m", "slab": slab, "inclusion": prior, "algorithm": "gibbs", "cores": 1}
    tables = [bvs.select("y ~ a", data, seed=seed, **options).inclusion() for seed in range(3)]
    found, exact = pd.concat(tables), level_inclusion(data, slab, prior)
    assert 0.01 < exact < 0.99
    assert (np.abs(found["pip"] - exact) < 4 * found["mcse"]).all(), (found, exact)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_a_term_whose_odds_are_overstated_is_still_offered_the_way_out(corrected, monkeypatch):
    monkeypatch.setattr(warmup, "_surrogate_pays", lambda *_: True)
    monkeypatch.setattr(warmup, "_release", lambda _: None)
    monkeypatch.setattr("bvs_stan.selection.searching.stopping.SEARCH_WORK", 2e8)
    data = rare_level(4, 8, 10**6, 1e-4)
    options = {"trials": "m", "inclusion": 5e-10, "algorithm": "gibbs", "seed": 1}
    found = bvs.select("y ~ a", data, **options).inclusion().loc["a"]
    assert abs(found["pip"] - level_inclusion(data, 1, 5e-10)) < 4 * found["mcse"]


def test_reported_errors_match_the_spread_over_seeds(corrected):
    options = {"family": "poisson", "algorithm": "gibbs", "cores": 1}
    data = counts(60, 6)
    tables = [bvs.select("y ~ .", data, seed=seed, **options).inclusion() for seed in range(20)]
    pip, mcse = (np.array([table[name][1:] for table in tables]) for name in ("pip", "mcse"))
    assert 1 / 1.5 < np.sqrt(np.mean(pip.var(axis=0, ddof=1) / (mcse**2).mean(axis=0))) < 1.5
