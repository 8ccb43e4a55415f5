"""What a selection reports, what leaves it unmoved, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from selection_truth import bernoulli, gaussian_truth, simulated, term_covariance

import bvs_stan as bvs
from bvs_stan import errors

DATA = simulated(60, [0.8, 0.3, 0], correlation=0.3)
NAMES = np.array(["x0", "x1", "x2"])
COVARIANCES = [term_covariance(DATA[name].to_numpy()) for name in NAMES]
TRUTH = gaussian_truth(DATA["y"].to_numpy(), COVARIANCES)
CREDIT = bvs.datasets.german_credit()
quiet = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")


@pytest.fixture(scope="module", params=["auto", "gibbs"])
def fit(request):
    return bvs.select("y ~ .", DATA, seed=1, algorithm=request.param)


def pip_of(formula, data, ssvs=False, **options):
    options |= {"prior": bvs.ssvs()} if ssvs else {}
    return (bvs.stan_glm if ssvs else bvs.select)(formula, data, seed=1, **options).inclusion()[
        "pip"
    ]


def test_top_models(fit):
    top = fit.top_models(3)
    truth = {tuple(NAMES[m]): p for m, p in zip(TRUTH.models, TRUTH.probability, strict=True)}
    assert top["terms"].iloc[0] == max(truth, key=truth.get)
    expected = [truth[terms] for terms in top["terms"]]
    assert (np.abs(top["probability"] - expected) < 4 * top["mcse"] + 1e-6).all()
    assert top["mcse"].max() < 0.01
    assert top["probability"].is_monotonic_decreasing


def test_groups_and_bayes_factors(fit):
    table = fit.inclusion(groups={"rest": ["x1", "x2"]})
    assert list(table.index) == ["rest", "x0"]
    row, pip = table.loc["rest"], TRUTH.probability @ TRUTH.models[:, 1:].any(axis=1)
    assert abs(row["pip"] - pip) < 4 * row["mcse"] + 1e-6 < 0.04
    assert row["prior"] == pytest.approx(2 / 3)
    assert row["log_bf"] == pytest.approx(np.log(row["pip"] / (1 - row["pip"]) / 2))
    assert np.isfinite(table["log_bf"]).all()


def test_draws_are_zero_exactly_when_a_term_is_out(fit):
    included = np.vstack(fit.posterior.extras["included"])
    np.testing.assert_array_equal(fit.draws()[NAMES] != 0, included)
    np.testing.assert_allclose(fit.predict(DATA), TRUTH.mean[:-1], atol=0.03)
    assert fit.thin(4).inclusion().equals(pickle.loads(pickle.dumps(fit)).inclusion())


def test_refit_is_the_median_model_and_says_so(fit):
    assert fit.median_model() == list(NAMES[TRUTH.pip > 0.5])
    refit = fit.refit()
    assert list(refit.draws().columns[1:-1]) == fit.median_model()
    assert "post-selection" in str(refit)
    with pytest.raises(errors.UnavailableError, match="no inclusion"):
        refit.inclusion()


def test_refit_of_an_empty_median_model():
    fit = bvs.select("y ~ .", simulated(200, [0, 0]), seed=1)
    assert list(fit.refit().draws()) == ["(Intercept)", "sigma"]


def test_sensitivity_names_what_flips(fit):
    found = bvs.sensitivity(fit, scales=[0.2, 30], inclusions=[0.95])
    y = DATA["y"].to_numpy()
    expected = {
        "slab x 0.2": gaussian_truth(y, [0.04 * c for c in COVARIANCES]).pip,
        "slab x 30": gaussian_truth(y, [900 * c for c in COVARIANCES]).pip,
        "inclusion 0.95": gaussian_truth(y, COVARIANCES, bernoulli(0.95)).pip,
    }
    flips = {}
    for name, pip in expected.items():
        np.testing.assert_allclose(found.table[name], pip, atol=1e-6)
        for term in NAMES[(pip > 0.5) != (TRUTH.pip > 0.5)]:
            flips.setdefault(term, []).append(name)
    assert flips
    assert found.flips == flips
    assert f"{found.table.iat[1, 1]:.2f}" in [
        text.get_text() for text in found.plot().axes[0].texts
    ]
    assert all(f"{term} flips" in str(found) for term in flips)


@pytest.mark.parametrize(
    ("slab", "doubled"),
    [
        (bvs.g_prior(10), bvs.g_prior(40)),
        (bvs.chipman(1, center=False), bvs.chipman(0.25, center=False)),
    ],
)
def test_sensitivity_rescales_a_conjugate_slab(slab, doubled):
    table = bvs.sensitivity(bvs.select("y ~ .", DATA + 1, slab=slab, inclusion=0.5)).table
    np.testing.assert_allclose(
        table["slab x 2"], pip_of("y ~ .", DATA + 1, slab=doubled, inclusion=0.5)
    )
    expected = pip_of("y ~ .", DATA + 1, slab=slab, inclusion=0.8)
    np.testing.assert_allclose(table["inclusion odds x 4"], expected)


@pytest.mark.parametrize("ssvs", [False, True])
def test_units_origin_reference_level_and_order_change_nothing(ssvs):
    data = DATA.assign(g=pd.Categorical(np.resize(list("abcab"), 60)))
    moved = data.assign(
        x0=1e6 + data["x0"],
        x1=1e-7 * data["x1"],
        y=1e9 - 5 * data["y"],
        g=data["g"].cat.reorder_categories(list("cab")),
    ).iloc[::-1]
    before, after = (
        pip_of("y ~ x0 * g + x1 + x2", data, ssvs),
        pip_of("y ~ x2 + x1 + x0 * g", moved, ssvs),
    )
    np.testing.assert_allclose(after[before.index], before, atol=1e-5)


@pytest.mark.parametrize("ssvs", [False, True])
def test_nor_do_they_in_a_logit(ssvs):
    levels = pd.Categorical(CREDIT["account"], ["bad", "none", "good"])
    moved = CREDIT.assign(months=2000 - CREDIT["months"] / 12, account=levels).iloc[:, ::-1]
    before, after = pip_of("default ~ .", CREDIT, ssvs), pip_of("default ~ .", moved, ssvs)
    np.testing.assert_allclose(after[before.index], before, atol=0.01)


@pytest.mark.parametrize("ssvs", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
@pytest.mark.parametrize("noise", [1e-3, 1e-7])
def test_a_nearly_noiseless_response(ssvs, algorithm, noise):
    data = simulated(100, [0, 0, 0]).assign(
        y=lambda d: d["x0"] + 8 * noise * d["x1"] + noise * d["y"]
    )
    np.testing.assert_allclose(
        pip_of("y ~ .", data, ssvs, algorithm=algorithm), [1, 1, 0], atol=0.01
    )


@quiet
@pytest.mark.parametrize("algorithm", ["auto", "gibbs"])
def test_twins_constants_and_empty_cells(algorithm):
    g, h = np.resize(list("aab"), 60), np.resize(list("uvu"), 60)
    data = DATA.assign(twin=DATA["x0"], one=7.0, g=g, h=h)
    options = {"inclusion": 0.3, "seed": 1, "algorithm": algorithm}
    fit = bvs.select("y ~ x0 + twin + one + g * h", data, **options)
    table = fit.inclusion()
    gap = 4 * table.loc[["x0", "twin"], "mcse"].sum() + 1e-9
    assert gap < 0.025
    assert table.at["x0", "pip"] == pytest.approx(table.at["twin", "pip"], abs=gap)
    assert table.at["one", "pip"] == pytest.approx(0.3)
    assert (fit.draws()["one"] == 0).all()
    assert np.isfinite(fit.draws()).all(axis=None)


def test_near_copies_are_reported_as_a_group():
    noise = 0.01 * np.random.default_rng(0).normal(size=(2, 60))
    data = DATA.assign(b=DATA["x0"] + noise[0], c=DATA["x0"] + noise[1])
    fit = bvs.select("y ~ .", data, inclusion=0.1, seed=1)
    assert fit.inclusion().loc[["x0", "b", "c"], "pip"].max() < 0.5
    assert fit.inclusion(groups=True).at["x0 | b | c", "pip"] > 0.99
    with pytest.warns(errors.DataWarning, match="near-copies 'x0', 'b', 'c'"):
        assert len({"x0", "b", "c"} & set(fit.median_model())) == 1
    assert "Near-copies" in str(fit)


@pytest.mark.parametrize(
    ("options", "prior"),
    [
        ({"inclusion": 0.2, "always": ["x2"]}, [0.2, 0.2, 1, 0.2**3]),
        ({"inclusion": 0.2, "heredity": False}, [0.2] * 4),
        ({"inclusion": 0.2, "always": "x0:x1"}, [1, 1, 0.2, 1]),
        ({"inclusion": bvs.beta(1, 1), "slab": bvs.chipman()}, [0.5, 0.5, 0.5, 0.25]),
    ],
)
def test_the_prior_that_is_reported_is_the_one_in_effect(options, prior):
    formula = "y ~ x0 + x1 + x2 + x0:x1"
    fit = bvs.select(formula, DATA, seed=1, prior_only=True, **options)
    np.testing.assert_allclose(fit.inclusion()["prior"], prior)
    np.testing.assert_allclose(
        np.vstack(fit.posterior.extras["included"]).mean(0), prior, atol=0.03
    )
    top = bvs.select(formula, DATA, seed=1, **options).top_models(100)
    assert top["prior"] @ top["size"] == pytest.approx(sum(prior))


def test_prior_draws_have_the_stated_scales():
    prior, intercept = bvs.ssvs(0.05, 2, 0.25), bvs.laplace(3, 2)
    options = {"prior_intercept": intercept, "prior_only": True, "iter": 20_000, "seed": 1}
    fit = bvs.stan_glm("y ~ x0", DATA, prior=prior, **options)
    (theta, sigma), sd = map(fit.posterior.pooled.get, ("theta", "sigma")), DATA.std()
    slope = np.sqrt(0.25 * 4 + 0.75 * 0.05**2) * sd["y"] / sd["x0"]
    np.testing.assert_allclose(theta.std(axis=0), [2 * np.sqrt(2), slope], rtol=0.03)
    np.testing.assert_allclose([theta[:, 0].mean(), sigma.mean()], [3, sd["y"]], rtol=0.03)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bvs.ssvs(2, 1), "narrower than the slab"),
        (lambda: bvs.ssvs(0), "spike must be"),
        (lambda: bvs.ssvs(inclusion=1), "always="),
        (lambda: bvs.ssvs(by="row"), "by must be"),
        (lambda: bvs.beta(0, 1), "a must be"),
        (lambda: bvs.chipman(shrinkage=2), "from 0 to 1"),
        (lambda: bvs.select("y ~ .", DATA, always=["x00"]), "always names 'x00'.*'x0'"),
        (lambda: bvs.select("y ~ .", DATA, always=3), "always must be"),
        (lambda: bvs.select("y ~ .", DATA, inclusion={"z": 0.5}), "inclusion names 'z'"),
        (
            lambda: bvs.select("y ~ .", DATA.assign(z=DATA["x0"]), slab=bvs.g_prior()),
            "collinear.*'z'",
        ),
        (lambda: bvs.select("y ~ .", DATA[:3], slab=bvs.g_prior()), "more rows than columns"),
        (lambda: bvs.select("y ~ .", DATA, slab=bvs.normal()), "slab must be"),
        (lambda: bvs.select("y ~ .", DATA, prior=bvs.normal()), "in place of prior"),
        (
            lambda: bvs.select("y ~ .", DATA, slab=bvs.g_prior(), prior_intercept=bvs.flat()),
            "itself",
        ),
        (lambda: bvs.select("y ~ .", DATA, algorithm="nuts"), "exactly zero"),
        (lambda: bvs.select("y ~ 1", DATA), "no terms"),
        (lambda: bvs.stan_glm("y ~ .", DATA, prior=bvs.g_prior()), "give it to select"),
        (lambda: bvs.select("y ~ .", DATA).inclusion(groups=["x0"]), "groups must be"),
        (lambda: bvs.select("y ~ .", DATA).inclusion(groups={"a": ["z"]}), "groups names 'z'"),
        (lambda: bvs.sensitivity(bvs.select("y ~ .", DATA), scales=[-1]), "scale must be"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(bvs.BvsError, match=cause):
        call()


def test_a_spike_wider_than_a_standard_error_is_warned_of():
    with pytest.warns(errors.PriorWarning, match="wider than a standard error"):
        bvs.stan_glm("y ~ .", DATA, prior=bvs.ssvs(0.5))
