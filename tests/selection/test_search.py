"""Honest errors, hard landscapes, wide tables and budgets."""

import _thread
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from selection_truth import assert_inclusion, simulated

import bvs_stan as bvs
from bvs_stan.errors import LimitError, SamplingWarning

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")


def fit_by(method, formula, data, **options):
    if method == "select":
        return bvs.select(formula, data, **options)
    return bvs.stan_glm(formula, data, prior=bvs.ssvs(), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("logit", "columns", "algorithm"),
    [(True, 5, "auto"), (True, 40, "gibbs"), (False, 40, "gibbs")],
)
def test_reported_errors_match_the_spread_over_seeds(logit, columns, algorithm):
    data = simulated(60, [1, 0.8, 0.5], columns, logit=logit, correlation=0.4)
    fits = [bvs.select("y ~ .", data, seed=s, algorithm=algorithm, cores=1) for s in range(50)]
    pip, mcse = (np.array([fit.inclusion()[name] for fit in fits]) for name in ("pip", "mcse"))
    doubtful = np.abs(pip.mean(axis=0) - 0.5) < 0.45
    assert doubtful.sum() >= 2
    ratios = [
        np.sqrt(np.mean(pip.var(axis=0, ddof=1)[doubtful] / (mcse**2).mean(axis=0)[doubtful]))
    ]
    evidence = np.array([[e.log_ml, e.mcse] for e in map(bvs.bridge_sampler, fits)])
    ratios.append(evidence[:, 0].std(ddof=1) / np.sqrt(np.mean(evidence[:, 1] ** 2)))
    assert all(1 / 1.5 < ratio < 1.5 for ratio in ratios), ratios


@pytest.mark.slow
@pytest.mark.parametrize("method", ["select", "ssvs"])
@pytest.mark.parametrize("logit", [False, True])
def test_a_wide_table_gives_its_effects_and_nothing_else(method, logit):
    fit = fit_by(method, "y ~ .", simulated(300, [2, -2, 1.5], 1500, logit=logit), seed=1)
    assert fit.median_model() == ["x0", "x1", "x2"]
    assert not fit.problems


@pytest.mark.slow
@pytest.mark.parametrize("logit", [False, True])
def test_a_wide_table_of_noise_gives_nothing(logit):
    assert bvs.select("y ~ .", simulated(300, [0], 1500, logit=logit), seed=1).median_model() == []


@pytest.mark.parametrize("method", ["select", "ssvs"])
def test_twins_share_their_inclusion_in_a_wide_table(method):
    data = simulated(100, [2], 300).assign(twin=lambda d: d["x0"], triplet=lambda d: -3 * d["x0"])
    fit = fit_by(method, "y ~ .", data, seed=1)
    table = fit.inclusion().loc[["x0", "twin", "triplet"]]
    assert (np.abs(table["pip"] - table["pip"].mean()) < 4 * table["mcse"]).all()
    assert table["mcse"].max() < 0.01
    assert table["pip"].sum() == pytest.approx(1, abs=0.05)
    assert len(fit.median_model()) == 1


def test_an_interaction_enters_though_its_parents_would_not():
    data = simulated(200, [0], 12)
    data["y"] += data["x0"] * data["x1"]
    options = {"inclusion": 1e-4, "seed": 1}
    exact = bvs.select("y ~ . + x0:x1", data, **options).inclusion()["pip"]
    assert exact["x0:x1"] > 0.99
    assert_inclusion(bvs.select("y ~ . + x0:x1", data, algorithm="gibbs", **options), exact)


def test_a_pair_enters_though_neither_would_alone():
    data = simulated(200, [0], 12)
    data["y"] += 0.58 * data["x1"]
    data["x1"] = data["x0"] + 0.05 * data["x1"]
    options = {"inclusion": 0.002, "slab": bvs.g_prior(), "seed": 1}
    exact = bvs.select("y ~ .", data, **options).inclusion()["pip"]
    assert 0.02 < exact["x0"] < 0.999
    assert_inclusion(bvs.select("y ~ .", data, algorithm="gibbs", **options), exact)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*effective sample size")
@pytest.mark.parametrize("rows", [80, 1000])  # Gibbs sweeps, and corrected ones
def test_a_seed_repeats_whatever_the_cores(rows):
    data = simulated(rows, [1, 0.5], 35, logit=True)
    options = {"chains": 3, "iter": 700, "warmup": 200, "thin": 3}
    one, two = (bvs.select("y ~ .", data, seed=5, cores=cores, **options) for cores in (1, 2))
    assert one.posterior.shape == (3, 167)
    assert one.draws().equals(two.draws())
    assert one.inclusion().equals(two.inclusion())
    assert not one.draws().equals(bvs.select("y ~ .", data, seed=6, **options).draws())


def test_the_end_of_the_budget_is_announced(monkeypatch):
    monkeypatch.setattr("bvs_stan.selection.limits.SEARCH_WORK", 0)
    data = simulated(60, [0.6, 0.6], 20, logit=True, correlation=0.9)
    with pytest.warns(SamplingWarning, match="budget of 4,096 sweeps ended"):
        fit = bvs.select("y ~ .", data, seed=1)
    assert fit.inclusion()["mcse"].max() > 0.003
    assert "budget" in fit.problems[0]


@pytest.mark.slow
def test_rare_events_run_until_the_coefficients_have_mixed():
    data = simulated(400, [0]).assign(y=lambda d: (d["y"] + 2 * d["x0"] > 4.5).astype(int))
    options = {"always": "x0", "algorithm": "gibbs", "seed": 1}
    with pytest.warns(SamplingWarning, match="effective sample size"):
        bvs.select("y ~ x0", data, iter=2000, **options)
    fit = bvs.select("y ~ x0", data, **options)
    assert not fit.problems
    assert fit.summary()["ess_bulk"].min() > 400


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_ends_every_chain(interruptible):
    def searching():
        return [one for one in threading.enumerate() if one.name.startswith("search")]

    def interrupt():
        while not searching():
            time.sleep(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):  # Left alone, this warm-up would take hours.
        data = simulated(500, [1], 40, logit=True)
        bvs.select("y ~ .", data, seed=1, iter=10**7 + 100, warmup=10**7)
    for thread in searching():  # One that was still starting is not waited for by its pool.
        thread.join(60)
    assert not searching()


def test_a_prior_that_expects_thousands_of_columns_is_refused():
    with pytest.raises(LimitError, match="2000 columns"):
        bvs.select("y ~ .", simulated(10, [1], 4100), inclusion=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method"), [("ovarian", "select"), ("diabetes_x2", "select"), ("diabetes_x2", "ssvs")]
)
def test_two_seeds_agree_on_outside_data(outside_data, name, method):
    one, two = (fit_by(method, "y ~ .", outside_data(name), seed=s).inclusion() for s in (1, 2))
    assert max(one["mcse"].max(), two["mcse"].max()) < 0.01
    assert (np.abs(one["pip"] - two["pip"]) < 4 * np.hypot(one["mcse"], two["mcse"]) + 0.005).all()


@pytest.mark.slow
def test_the_full_credit_data_keeps_purpose():
    fit = bvs.select("default ~ .", bvs.datasets.german_credit(full=True), seed=1)
    assert fit.inclusion().at["purpose", "pip"] > 0.9


def hidden(rows, columns, members, logit=False):
    """y follows the small gap between the last of the first few columns and the others' sum."""
    data = simulated(rows, [0], columns, seed=1)
    total, last = data.iloc[:, : members - 1].sum(axis=1) / np.sqrt(members - 1), f"x{members - 1}"
    data[last] = 0.99 * total + np.sqrt(1 - 0.99**2) * data[last]
    signal = (total - data[last]) / np.sqrt(0.02) + 0.7 * data["y"]
    return data.assign(y=(signal > 0).astype(int) if logit else signal)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["select", "ssvs"])
@pytest.mark.parametrize(
    ("rows", "columns", "members", "logit"),
    [
        (300, 200, 2, False),
        (300, 200, 8, False),
        (200, 600, 2, False),
        (200, 600, 3, False),
        (200, 600, 5, False),
        (700, 400, 2, True),
    ],
)
def test_terms_that_matter_only_together_are_found(method, rows, columns, members, logit):
    fit = fit_by(method, "y ~ .", hidden(rows, columns, members, logit), seed=1)
    assert fit.median_model() == [f"x{term}" for term in range(members)]
    assert (fit.inclusion()["pip"].iloc[:members] > 0.99).all()
    assert not fit.problems


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"prior_intercept": bvs.student_t(3, 0, 10)}], ids=["normal", "t"]
)
def test_many_terms_of_one_size_are_found_among_more_columns_than_rows(options):
    """Each is lost in the others' noise, and no flip at one sigma joins them to the empty model."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 800))).add_prefix("x")
    data["y"] = data.iloc[:, :30] @ rng.choice([-1, 1], 30) + 0.7 * rng.normal(size=200)
    fit = bvs.select("y ~ .", data, seed=1, **options)
    assert fit.median_model() == [f"x{term}" for term in range(30)]
    assert (fit.inclusion()["pip"].iloc[:30] > 0.99).all()
    assert not fit.problems


@pytest.mark.slow
def test_a_doubtful_hidden_pair_gets_its_exact_weight():
    data = hidden(100, 14, 2)
    data["y"] += 1.2 * np.random.default_rng(2).normal(size=100)
    options = {"inclusion": 1e-5, "slab": bvs.g_prior(), "seed": 1}
    exact = bvs.select("y ~ .", data, **options).inclusion()["pip"]
    assert 0.05 < exact["x0"] < 0.95
    assert_inclusion(bvs.select("y ~ .", data, algorithm="gibbs", **options), exact)


@pytest.fixture
def late_find(monkeypatch):
    """Without scouting, one chain comes on the hidden terms as its draws begin to count."""
    from bvs_stan.selection.searching.chain_group import ChainGroup

    advance, done = ChainGroup.advance, []

    def finding(group, batches, length, keep):
        if keep and not done:
            done.append(None)
            group.chains[0].jump(np.arange(200) < 5)
        return advance(group, batches, length, keep)

    monkeypatch.setattr(ChainGroup, "scout", lambda group, afresh: [])
    monkeypatch.setattr(ChainGroup, "advance", finding)
    return hidden(300, 200, 5)


def test_the_other_chains_follow_one_that_finds_a_better_model(late_find):
    fit = bvs.select("y ~ .", late_find, seed=1)
    assert (fit.draws()[["x0", "x1"]] != 0).all(axis=None)
    assert (fit.inclusion()["pip"].iloc[:5] > 0.999).all()
    assert not fit.problems


def test_chains_that_stay_apart_stop_early_and_say_so(late_find, monkeypatch):
    monkeypatch.setattr(
        "bvs_stan.selection.searching.chain_group.ChainGroup.learn", lambda group, sets: []
    )
    monkeypatch.setattr("bvs_stan.selection.limits.SEARCH_WORK", 2e9)
    with pytest.warns(SamplingWarning):
        early = bvs.select("y ~ .", late_find, seed=1)
    assert any("have not converged" in problem for problem in early.problems)
    assert early.posterior.selection.effort < early.posterior.selection.budget / 4


@pytest.mark.slow
def test_two_seeds_agree_on_spambase(outside_data):
    fits = [bvs.select("type ~ .", outside_data("spambase"), seed=seed) for seed in (1, 2)]
    one, two = (fit.inclusion() for fit in fits)
    assert not any(fit.problems for fit in fits)
    assert (np.abs(one["pip"] - two["pip"]) < 4 * np.hypot(one["mcse"], two["mcse"]) + 0.005).all()


@pytest.mark.slow
def test_two_sparse_columns_at_most_double_the_fewest_sweeps(outside_data):
    fit = bvs.select("Class ~ .", outside_data("lending_club"), seed=1)
    assert fit.posterior.selection.effort <= 2 * 4096
    assert not fit.problems
