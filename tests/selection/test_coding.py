"""A submodel means the same however the full model is coded."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

import bvs_stan as bvs

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
QUICK = {"seed": 1, "cores": 1}
SLABS = {
    "default": lambda f, d, **options: bvs.select(f, d, **QUICK, **options),
    "number": lambda f, d, **options: bvs.select(f, d, slab=0.5, **QUICK, **options),
    "g": lambda f, d, **options: bvs.select(f, d, slab=bvs.g_prior(), **QUICK, **options),
    "ssvs": lambda f, d, **options: bvs.stan_glm(f, d, prior=bvs.ssvs(**options), **QUICK),
}
BY_COLUMN = {
    "chipman": lambda f, d, **options: bvs.select(f, d, slab=bvs.chipman(), **QUICK, **options),
    "raw": lambda f, d, **options: bvs.stan_glm(
        f, d, prior=bvs.ssvs(0.005, autoscale=False, **options), **QUICK
    ),
}
TERMS = ["a", "b", "c", "x", "a:b", "a:c", "b:c", "x:a", "x:b", "a:b:c", "x:a:b", "poly(z, 2):c"]


def plots(seed=0, n=150):
    """Unbalanced factors, and weak effects so that few probabilities are 0 or 1."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.choice(list("klm"), n, p=[0.5, 0.3, 0.2]),
            "b": rng.choice(list("pqr"), n, p=[0.25, 0.35, 0.4]),
            "c": rng.choice(list("uv"), n, p=[0.4, 0.6]),
            "x": rng.gamma(4, 0.5, n),
            "z": rng.normal(size=n),
        }
    )
    signal = 0.5 * (data.a == "l") + 0.2 * data.x * (data.b == "q") + 0.1 * data.x**2
    return data.assign(y=1 + signal + rng.normal(size=n))


def reordered(data, **orders):
    return data.assign(**{k: pd.Categorical(data[k], list(order)) for k, order in orders.items()})


def pips(fit):
    pip = fit.inclusion()["pip"]
    return pip.rename(lambda name: ":".join(sorted(name.split(":")))).sort_index()


def projection(fit):
    x = fit.model_matrix().to_numpy()
    return x @ np.linalg.pinv(x)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    terms=st.lists(st.sampled_from(TERMS), min_size=2, max_size=4, unique=True),
    intercept=st.sampled_from("01"),
    heredity=st.booleans(),
    forced=st.booleans(),
    slab=st.sampled_from(list(SLABS)),
    levels=st.fixed_dictionaries({"a": st.permutations("klm"), "b": st.permutations("pqr")}),
)
def test_inclusion_is_free_of_the_order_of_terms_and_of_levels(
    terms, intercept, heredity, forced, slab, levels
):
    data, options = plots(), {"heredity": heredity, "always": terms[:forced]}
    turned = [":".join(term.split(":")[::-1]) for term in terms[::-1]]
    one = SLABS[slab](f"y ~ {intercept} + {' + '.join(terms)}", data, **options)
    two = SLABS[slab](
        f"y ~ {intercept} + {' + '.join(turned)}", reordered(data, c="vu", **levels), **options
    )
    assert_allclose(pips(one), pips(two), atol=1e-6)
    if one.median_model() or intercept == "1":
        assert_allclose(projection(one.refit()), projection(two.refit()), atol=1e-8)


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    model=st.sampled_from(
        [
            ("x + I(x^2) + I(x^3)", {}),
            ("I(x * x) + z + x + I(x * z)", {}),
            ("(x + I(x^2)) * c", {}),
            ("scale(x) + I(x^2 / 100)", {}),
            ("0 + a + c + x + I(x^2)", {}),
            ("0 + a + x + I(x^2)", {"always": "a"}),
            ("x * a + I(x^2)", {"always": ["x", "a"], "heredity": False}),
            ("poly(x, 3, raw=TRUE)", {"by": "column"}),
        ]
    ),
    slab=st.sampled_from(list(SLABS)),
    origin=st.floats(-300, 300),
    unit=st.sampled_from([-1, 0.01, 50]),
)
def test_inclusion_is_free_of_the_origin_of_a_power(model, slab, origin, unit):
    data, (right, options) = plots(), model
    moved = data.assign(x=unit * (data.x + origin))
    one, two = (SLABS[slab](f"y ~ {right}", d, **options) for d in (data, moved))
    assert_allclose(pips(one), pips(two), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("slab", SLABS | BY_COLUMN)
@pytest.mark.parametrize(("right", "kept"), [("0 + {} + {}", "a"), ("x:{} + x:{}", "x:a")])
def test_what_terms_share_is_in_every_model(slab, right, kept):
    data = plots(n=400)
    carrier = data.x if "x" in right else 1
    data["y"] = carrier * (5 + 1.5 * (data.a == "l")) + data.z
    fits = [(SLABS | BY_COLUMN)[slab](f"y ~ {right.format(*o)}", data) for o in permutations("ac")]
    assert_allclose(pips(fits[0]), pips(fits[1]), atol=1e-6)
    alone = bvs.mle(f"y ~ {kept}", data)
    for fit in fits:
        assert fit.median_model() == [kept]
        assert_allclose(fit.fitted(), alone.predict(), atol=0.15)
        assert_allclose(fit.refit().fitted(), alone.predict(), atol=0.15)


@pytest.mark.parametrize(("right", "left"), [("0 + a + c", "(Intercept)"), ("x:a + x:c", "x")])
def test_a_refit_of_no_terms_keeps_what_they_share(right, left):
    data = plots(n=400).assign(y=lambda d: 5 * (d.x if left == "x" else 1) + d.z)
    fit = SLABS["default"](f"y ~ {right}", data)
    assert fit.median_model() == []
    assert fit.refit().summary()["mean"][left] == pytest.approx(5, abs=0.15)
    assert "in every model" in str(fit)


def test_without_heredity_the_models_are_those_of_contrasts_that_sum_to_zero():
    data = plots()
    fit = SLABS["g"]("y ~ a * b", data, heredity=False, inclusion=0.5)
    a, b = (pd.get_dummies(data[name], dtype=float).to_numpy() for name in "ab")
    a, b = a[:, :2] - a[:, 2:], b[:, :2] - b[:, 2:]
    parts = [a, b, (a[:, :, None] * b[:, None]).reshape(len(data), -1)]
    models, n = (np.arange(8)[:, None] >> np.arange(3)) % 2, len(data)
    log_evidence = []
    for model in models:
        x = np.hstack([np.ones((n, 1)), *(parts[k] for k in np.flatnonzero(model))])
        left = np.var(data.y - x @ np.linalg.lstsq(x, data.y)[0]) / np.var(data.y)
        log_evidence.append(((n - x.shape[1]) * np.log1p(n) - (n - 1) * np.log1p(n * left)) / 2)
    assert_allclose(fit.inclusion()["pip"], softmax(log_evidence) @ models, atol=1e-5)


@pytest.fixture
def crossover():
    """An interaction with no main effects."""
    data = plots(n=300)
    sign = np.where(data.c == "u", 1, -1) * data.a.map({"k": 0, "l": 1, "m": -1})
    return data.assign(y=2 + sign + data.z)


@pytest.mark.slow
def test_an_interaction_alone_is_refitted_saved_and_cross_validated_as_selected(
    crossover, tmp_path
):
    scores = []
    for data in (crossover, reordered(crossover, a="mkl", c="vu")):
        fit = SLABS["default"]("y ~ a * c", data, heredity=False)
        assert fit.median_model() == ["a:c"]
        fit.refit().save(tmp_path / "refit.nc")
        refit = bvs.load(tmp_path / "refit.nc")
        cells = refit.predict({"a": list("klmklm"), "c": list("uuuvvv")})
        assert_allclose(cells, [2, 3, 1, 2, 1, 3], atol=0.25)
        scores.append(bvs.kfold(refit, k=3).elpd)
    assert scores[0] == pytest.approx(scores[1], abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("slab", ["default", "ssvs"])
@pytest.mark.parametrize("response", ["y", "I(y > 1.7)"])
def test_a_search_keeps_what_terms_share_as_an_enumeration_does(slab, response):
    formula, data = f"{response} ~ x:a + x:b + c", plots()
    prior = {"prior": bvs.ssvs()} if slab == "ssvs" else {}
    call = bvs.stan_glm if prior else bvs.select
    exact, searched = (
        call(formula, data, seed=1, cores=1, algorithm=name, **prior) for name in ("auto", "gibbs")
    )
    assert_allclose(pips(searched), pips(exact), atol=0.015)
    assert_allclose(searched.fitted(), exact.fitted(), atol=0.08)


def test_stan_keeps_what_terms_share():
    prior = bvs.ssvs(spike=0.08, inclusion=0.5)
    with pytest.warns(bvs.errors.PriorWarning, match="spike"):
        exact, stan = (
            bvs.stan_glm("y ~ x:a + x:b", plots(n=400), prior=prior, seed=1, algorithm=name)
            for name in ("auto", "nuts")
        )
    assert_allclose(pips(stan), pips(exact), atol=0.04)


def test_the_square_of_a_year_is_found():
    rng = np.random.default_rng(3)
    year = rng.integers(1950, 2000, 200)
    data = pd.DataFrame({"year": year, "y": 0.005 * (year - 1975) ** 2 + rng.normal(size=200)})
    assert SLABS["default"]("y ~ year + I(year^2)", data).median_model() == ["year", "I(year^2)"]


@pytest.mark.parametrize(("rows", "b"), [(200, 1), (199, 1), (40, 1), (39, 1.5), (20, 11)])
def test_the_default_inclusion_moves_by_half_a_term_a_row(rows, b):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 21))).add_prefix("x")
    fit = bvs.select("x0 ~ .", data, prior_only=True, **QUICK)
    assert_allclose(fit.inclusion()["prior"], 1 / (1 + b))


@pytest.mark.slow
@pytest.mark.parametrize("slab", [None, bvs.g_prior("zellner-siow")])
def test_a_gaussian_search_weighs_the_terms_that_it_never_leaves_out(slab, tmp_path):
    """Without x0, its near-copy comes in and x1 may go: models that the search never visits."""
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 13))).add_prefix("x")
    data = data.eval("x5 = x0 + 0.5 * x5").eval("x12 = x12 + 4 * x0 + 0.5 * x1")
    exact, fit = (
        bvs.select("x12 ~ .", data, slab=slab, seed=1, algorithm=name) for name in ("auto", "gibbs")
    )
    fit.save(tmp_path / "fit.bvs")
    found, truth = bvs.load(tmp_path / "fit.bvs").inclusion()[:2], exact.inclusion()[:2]
    assert (truth["log_bf"] > 15).all() and (found["bound"] == "").all()
    assert_allclose(found["log_bf"], truth["log_bf"], atol=0.1)


@pytest.mark.slow
def test_a_search_marks_the_bayes_factors_that_it_cannot_resolve():
    data = plots(n=400).assign(y=lambda d: d.y + 3 * d.z)
    options = {"family": "student_t", "prior_nu": 8, "seed": 1, "cores": 1}
    exact, fit = (
        bvs.select("y ~ z + x + a + b + c", data, algorithm=name, **options)
        for name in ("auto", "gibbs")
    )
    groups = {"sure": ["z", "c"]}
    for truth, found in zip(
        *((f.inclusion(), f.inclusion(groups)) for f in (exact, fit)), strict=True
    ):
        marked = found["bound"] == "at least"
        assert marked.iloc[0] and not marked.all()
        assert (found["log_bf"] < truth["log_bf"])[marked].all()
        assert_allclose(found["log_bf"][~marked], truth["log_bf"][~marked], atol=0.3)
    for shown in (str(fit), fit._repr_html_(), str(fit.inclusion())):
        assert "at least" in shown or "log_bf" not in shown


def empty_cell():
    rng = np.random.default_rng(0)
    cell, x = rng.integers(3, size=120), rng.normal(size=120)
    frame = pd.DataFrame({"a": 1 * (cell == 1), "b": 1 * (cell == 2), "x": x})
    return frame.assign(y=rng.poisson(np.exp(0.4 * frame.a - 0.4 * frame.b + 0.2 * x)))


@pytest.mark.parametrize("slab", ["default", "number"])
def test_an_empty_cell_is_the_same_however_it_is_coded(slab):
    zeros, copy = (
        SLABS[slab]("y ~ a * b + x", frame).inclusion()[["pip", "prior"]]
        for frame in (empty_cell(), empty_cell().eval("a = a + 1").eval("b = 1 - b"))
    )
    assert_allclose(zeros, copy, atol=1e-6)


@pytest.mark.slow
def test_a_search_of_counts_passes_over_an_empty_cell():
    weighed, searched = (
        bvs.select("y ~ a * b + x", empty_cell(), family="poisson", algorithm=way, **QUICK)
        for way in ("auto", "gibbs")
    )
    assert_allclose(searched.inclusion()["pip"], weighed.inclusion()["pip"], atol=0.015)
