"""Any mix of family, prior, weights, groups and awkward columns: a sound fit, or our own error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bvs_stan as bvs

COLUMNS = {
    "plain": lambda rng, n: rng.normal(size=n),
    "far from zero": lambda rng, n: 1e9 + rng.normal(size=n),
    "tiny": lambda rng, n: 1e-9 * rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 2, n),
    "one row differs": lambda rng, n: np.arange(n) == 0,
    "constant": lambda rng, n: np.full(n, 3.0),
    "text": lambda rng, n: rng.choice(list("abc"), n),
    "with gaps": lambda rng, n: np.where(np.arange(n) % 5, rng.normal(size=n), np.nan),
}
BINARY = {
    "even": lambda rng, n: np.arange(n) % 2,
    "one event": lambda rng, n: 1 * (np.arange(n) == 1),
}
COUNTS = BINARY | {
    "small": lambda rng, n: rng.poisson(2, n),
    "huge": lambda rng, n: rng.negative_binomial(2, 1e-6, n),
}
NUMBERS = COUNTS | {name: COLUMNS[name] for name in ("plain", "far from zero", "tiny", "skewed")}
FAMILIES = {
    "gaussian": ({"family": "gaussian"}, NUMBERS),
    "student_t": ({"family": "student_t"}, NUMBERS),
    "poisson": ({"family": "poisson"}, COUNTS),
    "negative_binomial": ({"family": "negative_binomial"}, COUNTS),
    **{link: ({"link": link}, BINARY) for link in ("logit", "probit", "cloglog")},
}
WEIGHTS = {
    "whole": lambda rng, n: rng.integers(0, 4, n),
    "fractions": lambda rng, n: rng.uniform(0.1, 2, n),
    "large": lambda rng, n: rng.integers(1, 1000, n),
}
PRIORS = {"default": None, "lasso": bvs.lasso(), "horseshoe": bvs.horseshoe(), "ssvs": bvs.ssvs()}
TERMS = ["a + b", "a * b", "1", "a + offset(o)", "a + (1 | g)", "b + (a | g)", "(1 | g) + (1 | h)"]


def one_of(table):
    return st.sampled_from(list(table))


@st.composite
def calls(draw):
    """A fitting call, its formula, its data and its options."""
    rng, n = np.random.default_rng(draw(st.integers(0, 99))), draw(one_of([30, 12, 80, 5]))
    options, responses = FAMILIES[draw(one_of(FAMILIES))]
    makers = {"y": responses, "a": COLUMNS, "b": COLUMNS, "w": WEIGHTS}
    data = pd.DataFrame(
        {name: kinds[draw(one_of(kinds))](rng, n) for name, kinds in makers.items()}
    )
    data = data.assign(o=rng.normal(size=n), g=rng.integers(4, size=n), h=np.arange(n) // 2)
    options = options | {"weights": draw(one_of([None, "w"]))}
    if (prior := draw(one_of([*PRIORS, "select"]))) == "select":
        return bvs.select, f"y ~ {draw(one_of(TERMS))}", data, options
    return bvs.stan_glm, f"y ~ {draw(one_of(TERMS))}", data, options | {"prior": PRIORS[prior]}


NUMBERS_OF_A_FIT = (
    lambda fit: fit.draws(),
    lambda fit: fit.predict(interval=0.9),
    lambda fit: bvs.loo(fit, refit=False).elpd,
    lambda fit: bvs.dic(fit).dic,
    lambda fit: bvs.bridge_sampler(fit).log_ml,
    lambda fit: fit.effects(),
    lambda fit: fit.bayes_R2(),
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning", "error::RuntimeWarning")
@settings(max_examples=40)
@given(calls())
def test_a_fit_gives_finite_numbers_and_saves_whole(tmp_path_factory, call):
    fitting, formula, data, options = call
    run = {"seed": 1, "iter": 200, "chains": 2, "cores": 1, "engine": "embedded"}
    try:
        fit = fitting(formula, data, missing="drop", progress=False, **run, **options)
    except bvs.errors.EngineError:
        raise
    except bvs.BvsError:
        return
    for numbers in NUMBERS_OF_A_FIT:
        try:
            assert np.isfinite(np.asarray(numbers(fit), float)).all()
        except bvs.errors.UnavailableError:
            continue
    fit.save(path := tmp_path_factory.mktemp("fuzz") / "fit.nc")
    assert str(bvs.load(path)) == str(fit)
