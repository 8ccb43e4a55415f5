"""What a formula means: its terms, labels and numbers."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from one_design import build_design
from scipy import special
from scipy.interpolate import BSpline

from bvs_stan.formula import Term


@pytest.mark.parametrize(
    ("right", "columns", "intercept"),
    [
        ("1", "", True),
        (".", "x z a[v] a[w] b[q] g[l]", True),
        (". - a - x", "z b[q] g[l]", True),
        ("z + x + z", "z x", True),
        ("0 + a + b", "a[u] a[v] a[w] b[q]", False),
        ("x + a - 1", "x a[u] a[v] a[w]", False),
        ("-1 + x", "x", False),
        ("x + -1", "x", False),
        ("a:x + x + a", "x a[v] a[w] a[v]:x a[w]:x", True),
        ("a:x", "a[u]:x a[v]:x a[w]:x", True),
        ("a * b", "a[v] a[w] b[q] a[v]:b[q] a[w]:b[q]", True),
        ("b/x", "b[q] b[p]:x b[q]:x", True),
        ("(x + z + b)^2", "x z b[q] x:z x:b[q] z:b[q]", True),
        ("(x + z + b)**2 - z:x", "x z b[q] x:b[q] z:b[q]", True),
        ("(x + z)^1000000", "x z x:z", True),
        ("log(x) + I(z^2) + I(z ** 2)", "log(x) I(z^2)", True),
        ("poly(x,2)", "poly(x,2)[1] poly(x,2)[2]", True),
        ("C(a,ref='v')", "C(a,ref='v')[u] C(a,ref='v')[w]", True),
        ("relevel(factor(b),'q')", "relevel(factor(b),'q')[p]", True),
        ("C(b,levels=c('q','o','p'))", "C(b,levels=c('q','o','p'))[p]", True),
    ],
)
def test_columns(frame, right, columns, intercept):
    design = build_design(f"y ~ {right}", frame)
    assert (design.columns, design.intercept) == (tuple(columns.split()), intercept)
    assert design.x.shape == (60, len(design.columns))


@pytest.mark.parametrize("start", ["", "0 + "])
@pytest.mark.parametrize(
    "right",
    ["a*b*g", "a:b", "a:b:g", "a + a:b", "a:b + a:g", "x + x:a:b", "x:a + x:b", "a*x*z", "a/b/x"],
)
def test_coding_has_full_rank_and_spans_what_formulaic_spans(frame, start, right):
    design = build_design(f"y ~ {start}{right}", frame)
    ours = np.column_stack([np.ones((60, int(design.intercept))), design.x])
    theirs = formulaic.model_matrix(start + right, frame.astype(dict.fromkeys("abg", "category")))
    rank = np.linalg.matrix_rank
    assert rank(ours) == ours.shape[1] == theirs.shape[1] == rank(np.hstack([ours, theirs]))


def test_each_column_holds_what_its_label_says(frame):
    design = build_design("y ~ a*b*x + g:z", frame)
    for label, column in zip(design.columns, design.x.T, strict=True):
        parts = (part.rstrip("]").partition("[") for part in label.split(":"))
        factors = [frame[name] == level if level else frame[name] for name, _, level in parts]
        assert_array_equal(column, np.prod(np.array(factors, dtype=float), axis=0))


def test_terms_know_their_columns_and_parents(frame):
    assert build_design("y ~ a*x + a:x:z", frame).terms == (
        Term("a", (0, 1), ()),
        Term("x", (2,), ()),
        Term("a:x", (3, 4), (0, 1)),
        Term("a:x:z", (5, 6, 7), (0, 1, 2)),
    )


@pytest.mark.parametrize(
    ("term", "truth"),
    [
        ("I(z^2)", lambda d: d.z * d.z),
        ("I(-x^2 + 2^-1 * z / x)", lambda d: -(d.x * d.x) + 0.5 * d.z / d.x),
        ("log(x, base = 2)", lambda d: np.log2(d.x)),
        ("np.log10(x)", lambda d: np.log10(d.x)),
        ("sqrt(abs(z))", lambda d: abs(d.z) ** 0.5),
        ("plogis(z)", lambda d: special.expit(d.z)),
        ("qlogis(x / 6)", lambda d: special.logit(d.x / 6)),
        ("pmax(z, 0)", lambda d: d.z.clip(lower=0)),
        ("round(x, 1)", lambda d: d.x.round(1)),
        ("I(x > 2 & z < 0 | !a != 'u')", lambda d: ((d.x > 2) & (d.z < 0)) | (d.a == "u")),
        ("I(a %in% c('u', 'w'))", lambda d: d.a != "v"),
        ("I(floor(x) %in% c(1, 3))", lambda d: np.floor(d.x) % 2 == 1),
        ("I((x > 2) + (x > 3))", lambda d: np.digitize(d.x, [2, 3])),
        ("ifelse(z > 0, log(z), 0)", lambda d: np.log(d.z.where(d.z > 0, 1))),
        ("scale(log(x))", lambda d: (np.log(d.x) - np.log(d.x).mean()) / np.log(d.x).std()),
        ("scale(x, scale = FALSE)", lambda d: d.x - d.x.mean()),
        ("scale(x * 1e-200)", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("scale(x, 3, 2)", lambda d: (d.x - 3) / 2),
        ("I(center(x) * center(z))", lambda d: (d.x - d.x.mean()) * (d.z - d.z.mean())),
        ("poly(x, 2, raw = TRUE)", lambda d: np.c_[d.x, d.x**2]),
    ],
)
def test_transforms(frame, term, truth):
    design = build_design(f"y ~ {term}", frame)
    expected = np.asarray(truth(frame), dtype=float).reshape(60, -1)
    assert_allclose(design.x, expected, atol=1e-13)
    assert_allclose(design.encode(frame.iloc[[9, 2]]).x, expected[[9, 2]], atol=1e-13)


def test_poly_is_the_orthonormal_basis_even_far_from_zero(frame):
    q, r = np.linalg.qr(np.vander(frame.z, 4, increasing=True))
    design = build_design("y ~ poly(z, 3)", frame.assign(z=frame.z + 1e6))
    assert_allclose(design.x, (q * np.sign(np.diag(r)))[:, 1:], atol=1e-8)


@pytest.mark.parametrize("option", ["df = 5", "knots = c(2, 3.5)"])
def test_splines_match_scipy_inside_and_outside_the_range(frame, option):
    inner = np.quantile(frame.x, [1 / 3, 2 / 3]) if "df" in option else [2, 3.5]
    knots = np.r_[[frame.x.min()] * 4, inner, [frame.x.max()] * 4]
    design = build_design(f"y ~ bs(x, {option})", frame)
    for x, found in [(frame.x, design.x), ([0, 3, 6], design.encode({"x": [0, 3, 6]}).x)]:
        assert_allclose(found, BSpline(knots, np.eye(6), 3)(x)[:, 1:], atol=1e-12)


def test_a_predictor_near_a_million_keeps_its_precision(frame):
    design = build_design("y ~ z + scale(z)", frame.assign(z=frame.z + 1e6))
    assert_array_equal(design.x[:, 0], frame.z + 1e6)
    assert_allclose(design.x[:, 1], (frame.z - frame.z.mean()) / frame.z.std(), atol=1e-9)


def test_responses_are_evaluated_and_left_uncoded(frame):
    def response(left, data=frame):
        return build_design(f"{left} ~ z", data).response

    pd.testing.assert_series_equal(response("log(y)"), np.log(frame.y).rename("log(y)"))
    pd.testing.assert_series_equal(response("y > 1.5"), (frame.y > 1.5).rename("y > 1.5"))
    pd.testing.assert_series_equal(response("b"), frame.b)
    assert list(response("C(b, ref='q')").cat.categories) == ["q", "p"]
    assert response("y", frame.assign(y=(frame.y > 1.5).astype(object))).dtype == bool


def test_dot_leaves_out_response_trials_and_offset(frame):
    data = frame[["y", "x", "z"]].assign(m=3, o=frame.z * 2)
    for formula, offset in [("I(y - z) ~ .", "o"), ("I(y - z) ~ . + offset(o)", None)]:
        design = build_design(formula, data, trials="m", offset=offset)
        assert (design.columns, design.trials_name, design.offset_name) == (("x",), "m", "o")
        assert_array_equal(design.offset, data.o)
        assert_array_equal(design.trials, data.m)


def test_awkward_names_work_with_backticks_and_with_dot():
    names = ["loan amount", "âge", "आयु", "sigma", "Intercept", "lp__", "1", "a.b", "in", "log", "."]
    names += ["TRUE", "x~y", "it's", "_0", "v1"]
    data = pd.DataFrame(np.random.default_rng(0).uniform(size=(9, len(names))), columns=names)
    for right in [".", " + ".join(f"`{name}`" for name in names)]:
        design = build_design(f"y ~ {right}", data.assign(y=1.0))
        assert design.columns == tuple(names)
        assert_array_equal(design.x, data)
    design = build_design("आयु ~ log(`loan amount`) + log(log) + I(a.b * in * `TRUE`)", data)
    assert design.columns[0] == "log(loan amount)"
    assert_array_equal(design.x[:, 2], data["a.b"] * data["in"] * data["TRUE"])


def test_a_formula_of_thousands_of_typed_terms():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 1501))).add_prefix("x")
    design = build_design("x0 ~ x1:x2 + " + " + ".join(data.columns[1:]), data)
    assert_array_equal(design.x, np.c_[data.iloc[:, 1:], data.x1 * data.x2])
