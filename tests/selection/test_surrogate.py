"""The search under a Gaussian surrogate: large logits, counts, and rare levels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from selection_truth import assert_inclusion, assert_means, binomial, glm_truth, poisson, simulated

import bvs_stan as bvs
from bvs_stan.errors import LimitError

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")


def counts(rows, columns, level=0.0):
    data = simulated(rows, [0], columns, correlation=0.5)
    rate = np.exp(level + 0.4 * data["x0"] + 0.1 * data["x1"])
    return data.assign(y=np.random.default_rng(1).poisson(rate))


COUNTS = counts(30, 2)
X, Y = COUNTS[["x0", "x1"]].to_numpy(), COUNTS["y"].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
@pytest.mark.parametrize(
    ("spike", "intercept", "density"),
    [
        (0, bvs.normal(0, 2.5), None),
        (0.02, bvs.normal(0, 2.5), None),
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
    assert abs(found.log_ml - truth.log_ml) < min(4 * found.mcse + 0.002, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize(("rows", "columns", "level"), [(200, 35, 9), (150, 300, 1)])
def test_huge_counts_and_wide_tables_give_their_effects(rows, columns, level, family):
    fit = bvs.select("y ~ .", counts(rows, columns, level), family=family, seed=1)
    assert fit.median_model() == (["x0", "x1"] if level == 9 else ["x0"])
    assert not fit.problems


def test_the_default_spike_follows_the_familys_information():
    def spike(data):
        fit = bvs.stan_glm("y ~ .", data, family="poisson", prior=bvs.ssvs(), seed=1)
        return fit.prior_summary().at["x0", "spike"]

    assert spike(COUNTS.assign(y=4 * Y)) == pytest.approx(spike(COUNTS) / 2)


@pytest.mark.slow
def test_a_table_too_wide_for_a_surrogate_is_refused():
    with pytest.raises(LimitError, match="3000 columns"):
        bvs.select("y ~ .", counts(20, 3001), family="poisson")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("default ~ .", {"slab": bvs.chipman(center=False), "by": "column", "inclusion": 0.3}),
        ("default ~ account + months * sex", {"slab": bvs.g_prior()}),
    ],
)
def test_a_logit_agrees_with_its_enumeration(formula, options):
    credit = bvs.datasets.german_credit()
    exact = bvs.select(formula, credit, seed=1, **options).inclusion()["pip"]
    assert_inclusion(bvs.select(formula, credit, algorithm="gibbs", seed=1, **options), exact)


def test_rare_events_in_many_trials_are_searched_quickly():
    data = simulated(60, [0], 9).assign(m=100_000)
    chance = 1 / (1 + np.exp(6 - 0.5 * data["x0"] - 0.03 * data["x1"]))
    data["y"] = np.random.default_rng(1).binomial(data["m"], chance)
    exact = bvs.select("y ~ . - m", data, trials="m", seed=1).inclusion()["pip"]
    fit = bvs.select("y ~ . - m", data, trials="m", algorithm="gibbs", seed=1)
    assert_inclusion(fit, exact)
    assert fit.posterior.selection.effort < 20_000
    assert not fit.problems


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", [{}, {"link": "probit"}, {"link": "cloglog"}, {"family": "poisson"}], ids=str
)
def test_a_level_of_two_rows_and_one_rare_event_gets_its_weight(family):
    """A surrogate that is fitted without the level proposes a coefficient of hundreds for it."""
    data = pd.DataFrame({"y": np.arange(2000) < 8, "a": np.isin(np.arange(2000), [0, 9])}) * 1
    options = {"slab": 1, "inclusion": 0.3, "seed": 1, **family}
    exact = bvs.select("y ~ a", data, **options).inclusion()["pip"]
    assert 0.05 < exact["a"] < 0.95
    assert_inclusion(bvs.select("y ~ a", data, algorithm="gibbs", **options), exact)


def few_counts(y, **columns):
    """These counts, and 400 rows of rare events after them."""
    return pd.DataFrame(columns | {"y": np.append(y, np.random.default_rng(0).poisson(0.05, 400))})


WILD = np.append(200, np.random.default_rng(1).normal(size=400))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "data", "slab", "prior"),
    [
        ("y ~ x", few_counts([2, 2, 2], x=(np.arange(403) < 3) * 1), 1, 3e-6),
        ("y ~ x", few_counts([3], x=WILD), 1, 6e-4),
        ("y ~ poly(x, 2)", few_counts([3], x=WILD), 1, 1e-3),
        ("y ~ x", few_counts([2, 2, 2], x=(np.arange(403) < 3) * 1), 0.25, 5e-6),
    ],
    ids=["a level", "a wild value", "a curve", "a narrow slab"],
)
def test_a_term_that_fits_a_few_high_counts_comes_and_goes(formula, data, slab, prior):
    """Under the narrow slab it is not taken for rare, and needs both the guard and its ceiling."""
    options = {"family": "poisson", "slab": slab, "inclusion": prior, "seed": 1, "cores": 1}
    exact = bvs.select(formula, data, **options).inclusion()["pip"].item()
    fit = bvs.select(formula, data, algorithm="gibbs", target_mcse=0.01, **options)
    assert 0.04 < exact < 0.96
    assert fit.inclusion()["pip"].item() == pytest.approx(exact, abs=0.035)
    assert fit.posterior.selection.effort < 100_000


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
def test_a_rare_level_is_neither_stuck_in_nor_out(data, slab, prior):
    options = {"trials": "m", "slab": slab, "inclusion": prior, "algorithm": "gibbs", "cores": 1}
    tables = [bvs.select("y ~ a", data, seed=seed, **options).inclusion() for seed in range(3)]
    found, exact = pd.concat(tables), level_inclusion(data, slab, prior)
    assert 0.01 < exact < 0.99
    assert (np.abs(found["pip"] - exact) < 4 * found["mcse"]).all(), (found, exact)
    assert found["mcse"].max() < 0.003


def test_a_doubtful_factor_with_a_level_of_no_events_is_searched_quickly():
    rng = np.random.default_rng(3)
    x, levels = rng.normal(size=1000), np.append([0] * 14, rng.integers(1, 6, 986))
    counts = rng.poisson(np.exp(x - 1)) * (levels > 0)
    data = pd.DataFrame({"x": x, "g": levels.astype(str), "y": counts})
    options = {"family": "poisson", "inclusion": 1e-4, "seed": 1, "cores": 1}
    exact = bvs.select("y ~ x + g", data, **options).inclusion()["pip"]
    fit = bvs.select("y ~ x + g", data, algorithm="gibbs", **options)
    assert 0.02 < exact["g"] < 0.98
    assert_inclusion(fit, exact)
    assert fit.posterior.selection.effort < 25_000


def test_a_rare_cell_gets_its_weight_when_its_parents_come_and_go():
    cells = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [300, 9, 8, 0], "m": [1000, 30, 30, 12]}
    options = {"trials": "m", "slab": 1, "inclusion": 0.7, "seed": 1, "cores": 1}
    exact = bvs.select("y ~ a * b", pd.DataFrame(cells), **options).inclusion()["pip"]
    assert exact.between(0.1, 0.9).all()
    fit = bvs.select("y ~ a * b", pd.DataFrame(cells), algorithm="gibbs", **options)
    assert_inclusion(fit, exact)


@pytest.mark.slow
def test_reported_errors_match_the_spread_over_seeds():
    options = {"family": "poisson", "algorithm": "gibbs", "cores": 1}
    data = counts(60, 6)
    tables = [bvs.select("y ~ .", data, seed=seed, **options).inclusion() for seed in range(20)]
    pip, mcse = (np.array([table[name][1:] for table in tables]) for name in ("pip", "mcse"))
    assert 1 / 1.5 < np.sqrt(np.mean(pip.var(axis=0, ddof=1) / (mcse**2).mean(axis=0))) < 1.5
