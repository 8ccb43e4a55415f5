"""The default prior is on what the model predicts, and does not overrule the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from truth import assert_within_errors, gaussian_posterior

import bvs_stan as bvs
from bvs_stan.api.calls import build_model
from bvs_stan.model.observations import observe

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
FAMILIES = st.sampled_from(["gaussian", "binomial"])


def awkward(seed, family, n=80):
    """A skewed number with a wild value, a number that is mostly zero, and a rare level."""
    rng = np.random.default_rng(seed)
    x = np.append(rng.lognormal(size=n - 1), 300)
    z = rng.permutation(np.append(rng.integers(1, 5, 12), np.zeros(n - 12)))
    g = rng.permutation(np.repeat(list("abc"), [n - 38, 30, 8]))
    y = rng.normal(size=n) if family == "gaussian" else np.arange(n) % 2
    return pd.DataFrame({"x": x, "z": z, "g": g, "h": np.resize(list("uv"), n), "y": y})


def predictions(formula, data, **options):
    """The prior's mean of each row's linear predictor, beside their covariance."""
    model = build_model(observe(formula, data, **options))
    x, intercept, slopes = model.observations.x[:], model.priors.intercept, model.priors.slopes
    first = len(intercept.scale)
    root = np.hstack([x[:, :first] * intercept.scale, x[:, first:] @ slopes.cholesky])
    return np.column_stack([x @ np.append(intercept.location, slopes.mean), root @ root.T])


def assert_alike(one, other, tolerance=1e-5):
    sd = np.sqrt(np.diag(one[:, 1:]))
    assert np.abs((one - other) / np.outer(sd, np.append(1, sd))).max() < tolerance


def gap(formula, data, **options):
    """The most standard errors between a posterior mean and maximum likelihood's estimate."""
    best = bvs.mle(formula, data).summary()
    mean = bvs.stan_glm(formula, data, seed=1, **options).draws().mean()[best.index]
    return ((mean - best.estimate) / best.se).abs().max()


@pytest.mark.slow
@given(
    st.integers(0, 99),
    FAMILIES,
    st.sampled_from(["x * g + z", "x + I(x^2) + z * h", "g * h + x * z", "0 + g + x + g:x"]),
    st.floats(-2000, 2000),
    st.sampled_from([-1, 0.01, 1, 1e6]),
    st.permutations("abc"),
)
def test_origins_units_and_reference_levels_change_no_prediction(
    seed, family, terms, origin, unit, order
):
    data = awkward(seed, family)
    recoded = data.assign(
        x=(data.x + origin) * unit, z=data.z * unit + 7, g=pd.Categorical(data.g, order)
    )
    assert_alike(predictions(f"y ~ {terms}", data), predictions(f"y ~ {terms}", recoded))


@pytest.mark.slow
@given(st.integers(0, 99), FAMILIES)
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("poly(x, 2) * h", "(x + I(x^2)) * h"),
        ("poly(z, 2) + g", "poly(z, 2, raw=TRUE) + g"),
        ("poly(z, 2)", "z + I(z^2)"),
        ("x + z", "scale(x) + I(z / 10 - 3)"),
        ("log(x) * g", "g / log10(x)"),
        ("g * h", "g / h"),
        ("x + h", "x + I(h == 'u')"),
        ("x + z", "x + z + I(2 * x)"),
    ],
)
def test_two_spellings_of_a_model_have_one_prior(one, other, seed, family):
    data = awkward(seed, family)
    assert_alike(predictions(f"y ~ {one}", data), predictions(f"y ~ {other}", data))


@given(st.integers(0, 99))
def test_trials_count_as_repeated_rows(seed):
    data = awkward(seed, "binomial").assign(m=np.random.default_rng(seed).integers(1, 4, 80))
    repeated, formula = data.loc[data.index.repeat(data.m)], "y ~ x * g + I(x^2) + z"
    first = np.flatnonzero(~repeated.index.duplicated())
    long = predictions(formula, repeated)[np.ix_(first, np.append(0, first + 1))]
    assert_alike(predictions(formula, data, trials="m"), long)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "student_t"])
@pytest.mark.parametrize("prior", [None, bvs.lasso(), bvs.horseshoe(), bvs.ssvs()], ids=range(4))
def test_weights_count_as_repeated_rows(family, prior):
    data = awkward(0, "binomial" if family in ("binomial", "poisson") else "gaussian")
    data["k"] = np.random.default_rng(0).integers(0, 4, 80)
    repeated, formula = data.loc[data.index.repeat(data.k)], "y ~ x * h + z"
    short = build_model(observe(formula, data, family=family, weights="k"), prior=prior)
    long = build_model(observe(formula, repeated, family=family), prior=prior)
    pd.testing.assert_frame_equal(*(pd.DataFrame(m.priors.slopes.table()) for m in (short, long)))
    assert np.allclose(short.observations.centre, long.observations.centre)


def test_levels_in_place_of_an_intercept_have_its_prior():
    data = awkward(0, "gaussian").eval("y = y + 1000")
    # The constant's variance is divided by n in one, and by n - 1 in the other.
    assert_alike(predictions("y ~ g + x", data), predictions("y ~ 0 + g + x", data), 1 / 80)


def test_the_gaussian_posterior_and_evidence_match_quadrature():
    rng = np.random.default_rng(3)
    year = rng.integers(1980, 2020, 15)
    data = pd.DataFrame({"year": year, "y": rng.normal(0.01 * (year - 2000) ** 2)})
    x = np.column_stack([year - 2000, (year - 2000) ** 2])
    cov = np.eye(3)
    cov[1:, 1:] = np.linalg.inv(np.cov(x.T))
    truth = gaussian_posterior(
        np.column_stack([np.ones(15), x - x.mean(axis=0)]),
        data.y.to_numpy(),
        np.array([data.y.mean(), 0, 0]),
        (2.5 * data.y.std()) ** 2 * cov,
        stats.expon(scale=data.y.std()),
    )
    fit = bvs.stan_glm("y ~ year + I(year^2)", data, seed=1)
    assert_within_errors(fit.summary().iloc[2:], [truth["mean"][2], truth["sigma"]])
    assert bvs.bridge_sampler(fit).log_ml == pytest.approx(truth["log_ml"], abs=0.03)


def hard_cases():
    rng = np.random.default_rng(4)
    u, v = rng.normal(size=(2, 600))
    year, g = rng.integers(1950, 2020, 600), rng.choice(list("ab"), 600)
    size, coded = np.exp(2.5 * u), np.arange(600) < 60
    wild = np.append(u[2:], [1e5 * np.sign(u[0]), -3e4])
    return {
        "year + I(year^2) + I(year^3)": ({"year": year}, ((year - 1985) / 25) ** 3),
        "year * g": ({"year": year, "g": g}, np.where(g == "a", 1, -1) * (year - 1985) / 20),
        "u + copy": ({"u": u, "copy": u + v / 1000}, v),
        "size": ({"size": size}, size - 1),
        "wild": ({"wild": wild}, np.clip(1.5 * wild, -30, 30)),
        "x + I(x == 870)": ({"x": np.where(coded, 870, u)}, np.where(coded, 0, 1.5 * u)),
    }


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("terms", hard_cases())
def test_the_default_does_not_overrule_the_data(terms, family):
    columns, eta = hard_cases()[terms]
    rng = np.random.default_rng(5)
    y = rng.normal(eta) if family == "gaussian" else rng.binomial(1, expit(eta))
    assert gap(f"y ~ {terms}", pd.DataFrame(columns | {"y": y})) < 0.5


@pytest.mark.parametrize("terms", ["g", "C(g, ref='rare')", "flag", "a * b", "0 + g"])
def test_a_rare_level_without_events_is_weak_evidence(terms):
    rng = np.random.default_rng(6)
    a, b = np.repeat([[0, 1, 0, 1], [0, 0, 1, 1]], [1500, 1500, 1500, 6], axis=1)
    flag = a * b
    g = np.where(flag, "rare", np.where(a, "p", "q"))
    data = pd.DataFrame({"a": a, "b": b, "flag": flag, "g": g})
    data["y"] = rng.binomial(1, 0.15 * (1 - flag))
    fit = bvs.stan_glm(f"y ~ {terms}", data, seed=1)
    draws = fit.draws().to_numpy() @ fit.model_matrix().iloc[-1].to_numpy()
    lower, upper = np.quantile(draws, [0.025, 0.975])
    assert -16 < lower < -8
    assert -2.5 < upper < 0


def test_the_logit_prior_of_a_rare_level_and_of_a_wild_value_is_as_documented():
    x = np.append(np.arange(-4.0, 5), 1000)
    data = pd.DataFrame({"x": x, "flag": x == 1000, "y": np.arange(10) % 2})
    clipped = np.append(x[:9], 0.5 + 2.5 * (7.5 + np.log1p(np.log1p(999.5 / 2.5 - 7.5))))
    sds = {"x": clipped.std(ddof=1), "flag": np.sqrt(0.1 + (0.25 - 0.1) * 0.9**2)}
    for term, sd in sds.items():
        table = bvs.stan_glm(f"y ~ {term}", data, prior_only=True, seed=1).prior_summary()
        assert table.scale.iloc[1] == pytest.approx(2.5 / sd, rel=0.01)


def test_twins_share_an_effect_and_leave_the_evidence_as_it_was():
    data = awkward(1, "gaussian").eval("y = y + z").eval("twin = z").assign(constant=3.0)
    one, two = (bvs.stan_glm(f, data, seed=1) for f in ("y ~ z", "y ~ z + twin + constant"))
    half = one.summary().loc["z", "mean"] / 2
    assert_within_errors(two.summary().loc[["z", "twin", "constant"]], [half, half, 0], 0.01)
    assert bvs.bayes_factor(one, two).log_bf == pytest.approx(0, abs=0.05)


@pytest.mark.slow
def test_wide_data_has_independent_slopes():
    data = pd.DataFrame(np.random.default_rng(7).normal(size=(12, 40))).add_prefix("x")
    table = bvs.stan_glm("x0 ~ .", data, seed=1, prior_only=True).prior_summary().iloc[1:-1]
    assert set(table.distribution) == {"normal"}
    assert np.allclose(table.scale, 2.5 * data.x0.std() / data.iloc[:, 1:].std())


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_origins_change_no_prediction_of_wide_data(family):
    rng = np.random.default_rng(9)
    data = pd.DataFrame(rng.normal(size=(12, 8))).add_prefix("x")
    formula = f"y ~ year * ({' + '.join(data)}) + I(year^2)"
    data = data.assign(year=rng.integers(1990, 2020, 12), y=np.arange(12) % 2)
    recoded = data.assign(year=(data.year - 2005) / 10, x0=data.x0 + 100)
    assert_alike(*(predictions(formula, one, family=family) for one in (data, recoded)))


def mistyped_twins(errors):
    rng = np.random.default_rng(10)
    u, v = rng.normal(size=(2, 600))
    copy = u + v / 1000 + np.pad(errors, (0, 600 - len(errors)))
    return pd.DataFrame({"u": u, "copy": copy, "y": rng.logistic(size=600) < 1000 * (copy - u)})


@pytest.mark.parametrize("errors", [[300], [250, -900, 40, 70], [2, -3]])
def test_a_wild_value_in_one_of_two_near_twins_does_not_overrule_the_data(errors):
    data = mistyped_twins(errors)
    assert gap("y ~ u + copy", data) < 0.5
    recoded = data.assign(u=5 - 3 * data.u)
    assert_alike(predictions("y ~ poly(u, 1) + copy", recoded), predictions("y ~ copy + u", data))


def test_twins_that_differ_only_in_a_few_rows_keep_the_prior_of_their_covariance():
    data = mistyped_twins([]).eval("copy = u + 2 * (index < 3)")
    table = bvs.stan_glm("y ~ u + copy", data, prior_only=True, seed=1).prior_summary()
    plain = 2.5 * np.sqrt(np.diag(np.linalg.inv(data[["u", "copy"]].cov())))
    assert np.allclose(table.scale[1:], plain)


@pytest.mark.parametrize("terms", ["x", "0 + h"])
def test_the_units_of_an_exposure_change_no_prediction_of_events(terms):
    data = awkward(4, "binomial").eval("years = 1 + index / 80").eval("hours = 8766 * years")
    by_unit = []
    for unit in ("years", "hours"):
        by_unit.append(predictions(f"y ~ {terms} + offset(log({unit}))", data, link="cloglog"))
        by_unit[-1][:, 0] += np.log(data[unit])
    assert_alike(*by_unit)
    written = {"prior": bvs.normal(0, 2.5, autoscale=True), "prior_only": True, "seed": 1}
    fit = bvs.stan_glm("y ~ x + offset(log(hours))", data, **written)
    assert fit.prior_summary().location.iloc[0] == 0


def test_filled_values_are_measured_as_they_were_filled():
    columns, eta = hard_cases()["wild"]
    data = pd.DataFrame(columns | {"y": np.random.default_rng(8).binomial(1, expit(eta))})
    data.loc[:79, "wild"] = np.nan
    fit = bvs.stan_glm("y ~ wild", data, missing="indicator", seed=1).summary()
    best = bvs.mle("y ~ wild", data, missing="indicator").summary()
    assert ((fit["mean"] - best.estimate) / best.se).abs().max() < 0.5


def test_a_written_prior_is_on_the_columns_as_they_are():
    data = awkward(2, "binomial")
    written = bvs.stan_glm("y ~ x + z", data, prior=bvs.normal(0, {"z": 1}), prior_only=True)
    assert np.allclose(written.prior_summary().scale, [2.5, 2.5 / data.x.std(), 1])
    for options in ({"prior": bvs.normal(0, 100)}, {"prior_intercept": bvs.normal(0, 2.5)}):
        draws = bvs.stan_glm("y ~ x", data, prior_only=True, seed=1, **options).draws()
        assert (draws @ [1, data.x.mean()]).std() == pytest.approx(2.5, rel=0.06)


@pytest.mark.slow
def test_a_saved_fit_keeps_its_default_prior(tmp_path):
    fit = bvs.stan_glm("y ~ x * h", awkward(3, "binomial"), seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert str(loaded) == str(fit)
    assert bvs.bridge_sampler(loaded).log_ml == bvs.bridge_sampler(fit).log_ml
