"""Projected submodels: their draws, and what they do and refuse as fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import bvs_stan as bvs
from bvs_stan.errors import UnavailableError

QUIET = {"seed": 1, "cores": 1, "progress": False}
LINKS = sm.families.links


def table(n=200):
    rng = np.random.default_rng(3)
    a, b, c = rng.normal(size=(3, n))
    data = pd.DataFrame({"a": a + 0.3 * b, "b": b, "c": c, "m": rng.integers(1, 9, n)})
    data["g"], data["w"] = rng.choice(list("pqr"), n), rng.uniform(0.5, 2, n)
    eta = 0.9 * data["a"] + 0.5 * b
    rate = data["m"] * np.exp(eta)
    return data.assign(
        y=eta + rng.normal(size=n),
        heavy=eta + 0.5 * rng.standard_t(3, n),
        events=rng.binomial(data["m"], stats.norm.cdf(eta)),
        count=rng.poisson(rate),
        clumped=rng.poisson(rate * rng.gamma(4, 1 / 4, n)),
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.DataWarning")
@pytest.mark.parametrize(
    ("formula", "options", "family"),
    [
        ("y ~ a + b + c", {"weights": "w"}, sm.families.Gaussian()),
        ("y ~ 0 + a + b + c", {"offset": "w"}, sm.families.Gaussian()),
        ("events ~ a + b + c", {"trials": "m"}, sm.families.Binomial()),
        *(
            ("events ~ a + b + c", {"trials": "m", "link": name}, sm.families.Binomial(link()))
            for name, link in [("probit", LINKS.Probit), ("cloglog", LINKS.CLogLog)]
        ),
        ("count ~ 0 + a + b + c", {"family": "poisson", "offset": "log(m)"}, sm.families.Poisson()),
    ],
)
def test_each_draw_is_the_fit_to_that_draws_expected_responses(formula, options, family):
    data = table()
    fit = bvs.stan_glm(formula, data, **options, **QUIET)
    found = bvs.project(fit)
    assert list(found.path["term"]) == ["", "a", "b", "c"]
    assert found.size == 2
    submodel, expected = found.submodel(1), fit.posterior_epred()
    x, draws = submodel.model_matrix(), submodel.draws()
    weights = data[options.get("weights") or options.get("trials", "m")]
    weights = weights if options.keys() & {"weights", "trials"} else None
    offset = data.eval(options["offset"]) if "offset" in options else None
    for draw in (0, 1234, 3999):
        truth = sm.GLM(expected.loc[draw], x, family, offset=offset, var_weights=weights).fit()
        gaps = (draws.loc[draw, x.columns] - truth.params) / draws[x.columns].std()
        assert gaps.abs().max() < 0.01
        if "sigma" in draws:
            misfit = np.average(truth.resid_response**2, weights=weights)
            sigma = np.sqrt(fit.draws().loc[draw, "sigma"] ** 2 + misfit)
            assert draws.loc[draw, "sigma"] == pytest.approx(sigma)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~", "gaussian"),
        ("heavy ~", "student_t"),
        ("clumped ~ offset(log(m)) +", "negative_binomial"),
    ],
)
def test_the_noise_widens_to_hold_the_terms_left_out(formula, family):
    data, new = table(3400).iloc[:400], table(3400).iloc[400:]
    found = bvs.project(bvs.stan_glm(f"{formula} a + b + c", data, family=family, **QUIET))
    direct = bvs.stan_glm(f"{formula} a", data, family=family, **QUIET).thin(10)
    submodel = found.submodel(1).thin(10)
    scores = [np.log(np.exp(one.log_lik(new)).mean()).mean() for one in (submodel, direct)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
    widths = [
        one.predict(new, interval=0.9, predictive=True).eval("upper - lower").mean()
        for one in (submodel, direct)
    ]
    assert widths[0] == pytest.approx(widths[1], rel=0.07)


@pytest.fixture(scope="module")
def found():
    return bvs.project(bvs.stan_glm("y ~ a + b + c + g", table(), **QUIET))


@pytest.mark.slow
def test_a_submodel_predicts_from_its_own_columns_and_saves(found, tmp_path):
    submodel, new = found.submodel(), pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 1.0]})
    assert list(submodel.summary().index) == ["(Intercept)", "a", "b", "sigma"]
    submodel.save(tmp_path / "small.nc")
    loaded = bvs.load(tmp_path / "small.nc")
    pd.testing.assert_frame_equal(
        loaded.predict(new, interval=0.9), submodel.predict(new, interval=0.9)
    )
    assert "projected from y ~ a + b + c + g" in repr(loaded)
    assert "intercept prior" not in repr(loaded)
    with pytest.raises(UnavailableError, match="projected"):
        bvs.loo(loaded)


def test_the_ends_of_the_path_are_the_mean_and_the_reference(found):
    reference = found.reference
    pd.testing.assert_frame_equal(found.submodel(4).draws(), reference.draws())
    means = reference.posterior_epred().mean(axis=1)
    np.testing.assert_allclose(found.submodel(0).draws()["(Intercept)"], means)


@pytest.mark.parametrize(
    "call",
    [
        bvs.loo,
        bvs.dic,
        bvs.bridge_sampler,
        bvs.kfold,
        bvs.project,
        bvs.Fit.performance,
        bvs.Fit.update,
    ],
)
def test_what_would_flatter_a_submodel_is_refused(found, call):
    with pytest.raises(UnavailableError, match="projected"):
        call(found.submodel())


def test_the_coding_of_factors_changes_no_submodel():
    data = table()
    data["y"] += 3 * (data["g"] == "q")
    fits = [bvs.stan_glm(f"y ~ {start} + g + a + c", data, **QUIET) for start in "10"]
    plain, by_level = map(bvs.project, fits)
    assert list(plain.path["term"]) == list(by_level.path["term"])
    for size in (1, 2):
        fitted = [one.submodel(size).fitted() for one in (plain, by_level)]
        np.testing.assert_allclose(*fitted, atol=0.03)


def test_the_plot_shows_the_path_and_the_shares(found):
    top, bottom = found.plot().axes
    np.testing.assert_allclose(top.lines[0].get_ydata(), found.path["elpd_diff"])
    np.testing.assert_allclose(bottom.images[0].get_array(), found.shares)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_each_draw_is_the_best_fit_beside_a_wild_row():
    """The wild value's slope may have one sign only, and leaving out a term pushes it to zero."""
    data = table()
    data = data.assign(y=data.y > 0, c=data.c.mask(data.index == 10, 1e5))
    fit = bvs.stan_glm("y ~ a + b + c + w + m", data, iter=200, **QUIET)
    found, expected = bvs.project(fit), fit.posterior_epred().to_numpy()
    submodel = found.submodel(found.path["term"].tolist().index("c"))
    assert len(submodel.model_matrix().columns) < 6
    x, etas = submodel.model_matrix().to_numpy(), submodel.posterior_linpred().to_numpy()

    def loss(change, target, eta):
        return np.sum(np.logaddexp(0, eta + x @ change) - target * (eta + x @ change))

    for draw in zip(expected[::4], etas[::4], strict=True):
        best = optimize.minimize(loss, start := np.zeros(x.shape[1]), draw, "Powell")
        assert loss(start, *draw) - best.fun < 1e-3
