"""The formulas of textbooks: cbind, offsets, subsets, weights, ns, cut and is.na."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from one_design import build_design

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning, FormulaError, OptionError
from bvs_stan.formula import restore_design

SPACED = pd.DataFrame({"x": [1, 2, 4, 7, 11, 16, 22, 29, 37, 46], "y": np.arange(10.0)})
# From R: t(predict(splines::ns(...), c(-3, 9, 60))), with x as above.
NATURAL_SPLINES = {
    "ns(x)": "-0.0712696645 0.142539329 1.05122755",
    "ns(x,2)": """
        -0.166229385 0.0965202882
        0.313891578 -0.170514823
        0.0142595266 1.53365576
    """,
    "ns(x,3)": """
        0.133693584 -0.350945659 0.217252075
        -0.117195426 0.538122324 -0.332906277
        -0.860534125 0.508902077 1.35163205
    """,
    "ns(x,6)": """
        0 0 0 0.411450553 -1.17105157 0.759601021
        0.643022942 0.247008053 0.00315581854 -0.0292988965 0.0833891671 -0.0540902705
        0 0 0 -1.35950804 0.638599811 1.72090823
    """,
    "ns(x,knots=c(5,20))": """
        0.16152431 -0.416235723 0.254711412
        -0.0985967372 0.56881678 -0.3465287
        -0.818288051 0.493280748 1.3250073
    """,
    "ns(x,df=4,Boundary.knots=c(3,40))": """
        0 0.275027336 -0.730244996 0.45521766
        0.123076923 -0.196985391 0.523030176 -0.326044785
        0 -1.80648005 0.658584968 2.14789508
    """,
}


@pytest.mark.parametrize("term", NATURAL_SPLINES)
@pytest.mark.filterwarnings("ignore:.*far outside")
def test_natural_splines_are_those_of_r(term):
    found = build_design(f"y ~ {term}", SPACED).encode({"x": [-3, 9, 60]}).x
    assert_allclose(found.ravel(), np.array(NATURAL_SPLINES[term].split(), float), atol=1e-8)


# From R: table(cut(...)).
@pytest.mark.parametrize(
    ("term", "counts"),
    [
        ("cut(x, 3)", {"(0.955,16]": 6, "(16,31]": 2, "(31,46]": 2}),
        ("cut(x, c(1, 7, 46), include.lowest=TRUE)", {"[1,7]": 4, "(7,46]": 6}),
        ("cut(x, c(1, 7, 46), include.lowest=T, right=F)", {"[1,7)": 3, "[7,46]": 7}),
        (
            "cut(x + 1000, c(1000, 1007.5, 1011, Inf))",
            {"(1000,1008]": 4, "(1008,1011]": 1, "(1011,Inf]": 5},
        ),
        ("relevel(cut(x, c(-Inf, 7, Inf), c('low', 'high')), 'high')", {"high": 6, "low": 4}),
    ],
)
def test_intervals_are_those_of_r(term, counts):
    design = build_design(f"y ~ 0 + {term}", SPACED)
    assert design.columns == tuple(f"{term}[{label}]" for label in counts)
    assert design.x.sum(axis=0).tolist() == list(counts.values())


def test_a_value_in_no_interval_is_never_given_one():
    with pytest.raises(DataError, match=r"no interval for row 0\. .*include.lowest"):
        build_design("y ~ cut(x, c(1, 7, 46))", SPACED)
    design = build_design("y ~ cut(x, 3)", SPACED)
    with pytest.raises(DataError, match="outside the breaks"):
        design.encode({"x": [47]})
    with pytest.warns(DataWarning, match="give NaN"):
        rows = design.encode({"x": [0, 20, np.nan]}, unseen="nan")
    assert_array_equal(rows.x, [[np.nan] * 2, [1, 0], [np.nan] * 2])


@pytest.mark.parametrize("missing", [None, "indicator"])
def test_a_column_that_is_asked_is_na_loses_no_rows(frame, missing):
    frame.loc[frame.index[:20], "x"], frame.loc[frame.index[10:40], "a"] = np.nan, None
    right = "is.na(x) + ifelse(is.na(x), 0, x) + I(!is.na(a) & a == 'u')"
    design = build_design(f"y ~ {right}", frame, missing=missing)
    expected = np.c_[frame.x.isna(), frame.x.fillna(0), frame.a == "u"]
    assert_array_equal(design.x, expected)
    assert_array_equal(design.encode(frame).x, expected)
    assert_array_equal(build_design("is.na(x) ~ z", frame).response, frame.x.isna())


@pytest.fixture
def counts(frame):
    rng = np.random.default_rng(0)
    n = rng.integers(1, 9, len(frame))
    s = rng.binomial(n, 0.4)
    return frame.assign(n=n, s=s, f=n - s)


@pytest.mark.parametrize("left", ["cbind(s, f)", "cbind(s, n - s)", "cbind(n - f, f)"])
def test_cbind_is_successes_with_trials(counts, left):
    fit = bvs.stan_glm(f"{left} ~ z", counts, seed=1)
    assert fit.draws().equals(bvs.stan_glm("s ~ z", counts, trials="n", seed=1).draws())
    unknown = counts.assign(s=np.nan, f=np.nan)
    for new in (counts[["z"]], unknown):
        assert_allclose(fit.predict(new), fit.fitted())
    assert (fit.posterior_predict(counts) <= counts.n).all(axis=None)
    assert_allclose(fit.log_lik(counts), fit.log_lik())


def test_cbind_needs_counts_and_no_other_trials(counts):
    assert build_design("cbind(s, f) ~ .", counts[["s", "f", "z"]]).columns == ("z",)
    with pytest.raises(OptionError, match="leave out trials="):
        build_design("cbind(s, f) ~ z", counts, trials="n")
    with pytest.raises(DataError, match="trials"):
        bvs.mle("cbind(s, f - 1) ~ z", counts)


def test_offsets_add_up_in_fitted_and_new_rows(frame):
    formula = "y ~ a + offset(log(x)) + offset(center(z))"
    design = build_design(formula, frame, offset="2 * z")
    expected = np.log(frame.x) + 3 * frame.z - frame.z.mean()
    assert_allclose(design.offset, expected)
    assert_allclose(design.encode(frame[:2]).offset, expected[:2])
    assert_allclose(build_design(formula, frame, offset="log(x)").offset, expected - 2 * frame.z)
    with pytest.raises(DataError, match=r"log\(x\) is infinite in row 'r0'"):
        build_design(formula, frame.assign(x=np.arange(60)))


@pytest.mark.parametrize("call", [bvs.mle, bvs.stan_glm, bvs.select])
def test_a_subset_is_the_fit_of_those_rows(frame, call):
    formula, options = "log(z) ~ scale(x) + a", {} if call is bvs.mle else {"seed": 1}
    frame.loc[frame.z < 0, "x"] = np.nan
    fit = call(formula, frame, subset="z > 0 & a != 'u'", **options)
    alone = call(formula, frame.query("z > 0 and a != 'u'"), **options)
    assert fit.summary().equals(alone.summary())
    assert "z > 0 & a != 'u'" in str(fit)


def test_a_subset_that_cannot_be_told_warns_unless_it_asks(frame):
    frame.loc["r3", "z"] = np.nan
    with pytest.warns(DataWarning, match="Left out 1 of 60 rows.*row 'r3'"):
        design = build_design("y ~ x", frame, subset="z > 0")
    assert_array_equal(design.positions, np.flatnonzero(frame.z > 0))
    asked = build_design("y ~ x", frame, subset="is.na(z) | z > 0")
    assert_array_equal(asked.positions, np.flatnonzero(~(frame.z <= 0)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subset": "x"}, "not true or false"),
        ({"subset": "x > 9"}, "No row"),
        ({"subset": "w > 0"}, "no column 'w'"),
        ({"subset": [True] * 60}, "must be a test"),
        ({"offset": "poly(x, 2)"}, "not one number"),
        ({"weights": "z"}, "negative in rows"),
        ({"weights": "gap"}, "missing in row 'r0'"),
        ({"weights": "2 * x"}, "not a column"),
    ],
)
def test_refused_options(frame, options, message):
    with pytest.raises(bvs.errors.BvsError, match=message):
        build_design("y ~ x", frame.assign(gap=frame.x[1:]), **options)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
def test_whole_weights_learn_what_repeated_rows_do(frame):
    frame["w"] = np.random.default_rng(1).integers(0, 5, 60) * (frame.a != "u")
    frame.loc[frame.index[:9], "z"] = np.nan
    formula = "y ~ a + scale(z) + poly(x, 3) + ns(x, 4) + bs(z, 5) + cut(x, 3)"
    weighted = build_design(formula, frame, weights="w", missing="indicator")
    repeated = build_design(formula, frame.loc[frame.index.repeat(frame.w)], missing="indicator")
    assert_allclose(np.repeat(weighted.x, weighted.weights.astype(int), 0), repeated.x, atol=1e-12)
    assert "w" not in build_design("y ~ .", frame, weights="w", missing="drop").columns


@pytest.mark.parametrize("left", ["cbind(s, f)", "(s > 1)"])
def test_all_of_it_is_saved(counts, left, tmp_path):
    counts.loc[counts.index[:9], "y"] = np.nan
    formula = f"{left} ~ ns(z, 2) + cut(x, 2) + is.na(y) + offset(log(x))"
    fit = bvs.stan_glm(formula, counts.assign(w=2), subset="a != 'u'", weights="w", seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded, new = bvs.load(tmp_path / "fit.nc"), counts.query("a != 'u'")[::-1]
    assert str(loaded) == str(fit)
    assert_allclose(loaded.predict(new), fit.fitted()[::-1])
    assert bvs.loo(loaded).elpd == bvs.loo(fit).elpd


def test_arithmetic_before_in_must_say_what_is_tested():
    with pytest.raises(FormulaError, match="needs parentheses"):
        build_design("y ~ I(2 * floor(x) %in% c(2, 4))", SPACED)
    with pytest.raises(OptionError, match="needs parentheses"):
        build_design("y ~ x", SPACED, subset="x - 1 %in% c(1, 3)")
    design = build_design("y ~ I(2 * (x %in% c(2, 4))) + I((2 * x) %in% c(2, 4))", SPACED)
    assert_array_equal(design.x[:4].T, [[0, 2, 2, 0], [1, 1, 0, 0]])
    assert build_design("y ~ I(x - 1 > 0 & x^2 %in% c(1, 4))", SPACED).x.sum() == 1


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("knots", [[], [9], [4, 11, 30]])
def test_splines_and_polynomials_agree_with_formulaic_inside_and_beyond_the_data(degree, knots):
    from formulaic.transforms import basis_spline, poly

    x, new = SPACED.x.to_numpy(float), np.array([-3, 1, 4, 9, 10.5, 46, 60])
    given = f", knots=c({', '.join(map(str, knots))})" * bool(knots)
    design = build_design(f"y ~ bs(x, degree={degree}{given}) + poly(x, {degree})", SPACED)
    bounds = {"lower_bound": 1, "upper_bound": 46, "extrapolation": "extend"}
    splines = basis_spline(new, knots=knots, degree=degree, **bounds, _state={})
    poly(x, degree, _state=(state := {}))
    expected = np.column_stack([*splines.values(), poly(new, degree, _state=state)])
    ours = design.encode({"x": new, "y": new}, with_response=True).x
    assert_allclose(ours, expected, rtol=1e-10, atol=1e-12)


def test_logs_are_exact_at_powers_of_their_base_and_an_older_fit_keeps_its_own():
    data = pd.DataFrame({"y": [0.5, 1, 3], "x": [10, 1000, 10**6], "z": [2, 2**29, 2**31]})
    design = build_design("y ~ floor(log(x, 10)) + ceiling(log(z, base=2))", data)

    def restored(recipe):
        return restore_design(recipe, design.data, design.positions)

    assert_array_equal(design.x.T, [[1, 3, 6], [1, 29, 31]])
    assert_array_equal(restored(recipe := design.recipe()).x, design.x)
    for variable in recipe["variables"]:
        del variable["exact_logs"]
    by_division = np.floor(np.log(data.x) / np.log(10))
    assert by_division[1] == 2
    assert_array_equal(restored(restored(recipe).recipe()).x[:, 0], by_division)
