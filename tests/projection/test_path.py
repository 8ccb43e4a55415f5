"""The validated path, against brute force, a peer and its own invariances."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.errors import OptionError, SamplingWarning, UnavailableError
from bvs_stan.projection import references

QUIET = {"seed": 1, "cores": 1, "progress": False}
NAMES = ["a", "b", "c", "d"]


def table(n, seed=0, slopes=(1.0, 0.5, 0.2, 0.0)):
    """Correlated, uncentred predictors, with their linear predictor and a Gaussian response."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4)) + 0.5 * rng.normal(size=(n, 1))
    eta = x @ slopes
    return pd.DataFrame(x * [1, 10, 0.1, 1] + [0, 500, 0, 3], columns=NAMES).assign(
        eta=eta, y=eta + rng.normal(size=n)
    )


def least_squares(x, targets):
    coefficients = np.linalg.lstsq(x, targets.T)[0].T
    return coefficients, ((targets - coefficients @ x.T) ** 2).mean(axis=1)


def logistic(x, targets):
    coefficients = np.zeros((len(targets), x.shape[1]))
    for _ in range(12):
        chance = special.expit(coefficients @ x.T)
        curvature = (x.T * (chance * (1 - chance))[:, None]) @ x
        coefficients += np.linalg.solve(curvature, ((targets - chance) @ x)[..., None])[..., 0]
    return coefficients, -(targets * np.log(chance) + (1 - targets) * np.log1p(-chance)).mean(
        axis=1
    )


def brute_force(data, binary, **priors):
    """By row and size, the ELPD difference when the fit and the search never see the row."""
    x = np.column_stack([np.ones(len(data)), stats.zscore(data[NAMES])])
    closest, differences = logistic if binary else least_squares, []
    for row, y in enumerate(data["y"]):
        rest = np.arange(len(data)) != row
        fit = bvs.stan_glm("y ~ a + b + c + d", data[rest], **priors, **QUIET).thin(8)
        expected, chosen, densities = fit.posterior_epred().to_numpy(), [0], []
        while True:
            coefficients, misfit = closest(x[rest][:, chosen], expected)
            eta = coefficients @ x[row, chosen]
            if binary:
                densities.append(stats.bernoulli.pmf(y, special.expit(eta)).mean())
            else:
                sigma = np.sqrt(fit.draws()["sigma"] ** 2 + misfit)
                densities.append(stats.norm.pdf(y, eta, sigma).mean())
            if len(chosen) == 5:
                break
            target = expected.mean(axis=0, keepdims=True)
            others = [j for j in range(5) if j not in chosen]
            chosen.append(min(others, key=lambda j: closest(x[rest][:, [*chosen, j]], target)[1]))
        differences.append(np.log(densities) - np.log(densities[-1]))
    return np.array(differences)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_the_path_is_that_of_refitting_and_searching_without_each_row(binary):
    data = table(50 if binary else 30, slopes=(1.5, 0.8, 0.2, 0))
    data["y"] = (data["y"] > 0).astype(int) if binary else data["y"]
    priors = {"prior": bvs.normal(0, [1, 0.1, 10, 1])}
    path = bvs.project(bvs.stan_glm("y ~ a + b + c + d", data, **priors, **QUIET)).path
    truth = brute_force(data, binary, **priors)
    errors = truth.std(axis=0, ddof=1) * np.sqrt(len(data))
    assert (np.abs(path["elpd_diff"] - truth.sum(axis=0)) <= np.minimum(errors, 0.6)).all()
    np.testing.assert_allclose(path["se_diff"], errors, rtol=0.25)


@pytest.mark.slow
def test_diabetes_has_the_order_and_first_scores_of_projpred(outside_data):
    # At the default length, Monte Carlo error swaps `tch` and `glu` for one seed in six.
    found = bvs.project(bvs.stan_glm("y ~ .", outside_data("diabetes"), iter=40_000, **QUIET))
    assert " ".join(found.path["term"]) == " bmi ltg map tc sex ldl tch glu hdl age"
    np.testing.assert_allclose(found.path["elpd_diff"][:3], [-150.4, -58.5, -16.9], atol=3)
    assert found.method == "leave-one-out"


@pytest.mark.slow
def test_pure_noise_needs_no_terms():
    sizes = []
    for seed in range(10):
        values = np.random.default_rng(seed).normal(size=(100, 11))
        data = pd.DataFrame(values, columns=["y", *"abcdefghij"])
        sizes.append(bvs.project(bvs.stan_glm("y ~ .", data, **QUIET), max_terms=3).size)
    assert sizes.count(0) >= 9


@pytest.fixture(scope="module")
def fit():
    return bvs.stan_glm("y ~ a + b + c + d", table(150), **QUIET)


def test_the_size_is_the_smallest_within_one_error(fit):
    found = bvs.project(fit)
    path = found.path
    assert list(path.columns) == ["term", "elpd_diff", "se_diff", "share"]
    assert list(path.index) == [0, 1, 2, 3, 4]
    assert found.size == (path["elpd_diff"] >= -path["se_diff"]).idxmax() >= 2
    assert found.terms == list(path["term"][1 : found.size + 1])
    assert found.terms[:2] == ["a", "b"]
    assert path.loc[4, "elpd_diff"] == 0
    np.testing.assert_allclose(found.shares.sum(), [1, 2, 3, 4])


def test_a_search_that_stops_short_suggests_nothing(fit):
    with pytest.warns(SamplingWarning, match="Raise max_terms above 1"):
        found = bvs.project(fit, max_terms=1)
    assert (found.size, found.terms, len(found.path)) == (None, None, 2)
    with pytest.raises(OptionError, match="give one from 0 to 1"):
        found.submodel()
    with pytest.raises(OptionError, match="no size 2"):
        found.submodel(2)


def test_a_term_follows_the_terms_that_it_contains():
    data = table(120)
    data["y"] = 3 * data["a"] * (data["d"] - 3) + 2 * (data["b"] / 10 - 50) ** 2 + data["y"]
    order = list(bvs.project(bvs.stan_glm("y ~ a * d + b + I(b^2)", data, **QUIET)).path["term"])
    assert order.index("a:d") > max(order.index("a"), order.index("d"))
    assert order.index("I(b^2)") > order.index("b")


def test_whole_weights_are_repeated_rows():
    data = table(40).assign(w=np.arange(40) % 3 + 1)
    formula, repeated = "y ~ a + b + c + d", data.loc[data.index.repeat(data["w"])]
    weighted = bvs.project(bvs.stan_glm(formula, data, weights="w", **QUIET)).path
    plain = bvs.project(bvs.stan_glm(formula, repeated, **QUIET)).path
    pd.testing.assert_frame_equal(weighted, plain, atol=0.3)


@pytest.mark.slow
def test_many_rows_are_validated_by_folds_that_the_seed_fixes():
    fit = bvs.stan_glm("y ~ a + b + c + d", table(1200), **QUIET)
    found = bvs.project(fit, seed=5)
    assert "10-fold" in repr(found) and "over 1,000 distinct rows" in found.method
    assert found.terms == ["a", "b", "c"]
    null = bvs.loo(bvs.stan_glm("y ~ 1", table(1200), **QUIET)).elpd - bvs.loo(fit).elpd
    assert found.path.loc[0, "elpd_diff"] == pytest.approx(null, abs=6)
    pd.testing.assert_frame_equal(found.path, bvs.project(fit, seed=5).path)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_a_row_of_high_pareto_k_is_refitted():
    data = table(60)
    data.loc[0, ["d", "y"]] = 40, -15
    found = bvs.project(bvs.stan_glm("y ~ a + b + c + d", data, **QUIET))
    assert "refitted for 1 row" in found.method
    # Only that row speaks for d, so its own fold must do without.
    assert found.path.loc[1, "term"] == "d" and found.path.loc[1, "share"] == pytest.approx(59 / 60)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_refitted_rows_that_share_a_label_are_each_scored():
    data = table(60)
    data.loc[0, ["d", "y"]], data.loc[1, ["c", "y"]] = (40, -15), (40, 15)
    numbered, alike = (
        bvs.project(bvs.stan_glm("y ~ a + b + c + d", rows, **QUIET))
        for rows in (data, data.set_axis([0] * 60))
    )
    assert "refitted for 2 rows" in alike.method
    pd.testing.assert_frame_equal(alike.shares, numbered.shares)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_a_selection_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 100))).add_prefix("x")
    data["y"] = 2 * data["x7"] - 1.5 * data["x90"] + rng.normal(size=60)
    fit = bvs.select("y ~ .", data, inclusion=0.02, **QUIET)
    assert set(bvs.project(fit, max_terms=4).terms) == {"x7", "x90"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_what_cannot_be_a_reference_is_refused(fit):
    data = table(40).assign(g=np.arange(40) % 8)
    for reference, error, words in [
        (bvs.mle("y ~ a", data), OptionError, "needs a fit"),
        (bvs.stan_glm("y ~ 1", data, **QUIET), UnavailableError, "no terms"),
        (bvs.stan_glm("y ~ a", data, prior_only=True, **QUIET), UnavailableError, "prior_only"),
        (bvs.select("y ~ a + d", data, **QUIET).refit(), UnavailableError, "selection itself"),
        (bvs.stan_glm("y ~ a + (1 | g)", data, **QUIET), UnavailableError, "group terms"),
    ]:
        with pytest.raises(error, match=words):
            bvs.project(reference)
    with pytest.raises(OptionError, match="max_terms"):
        bvs.project(fit, max_terms=-1)


@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_a_level_of_one_row_is_not_extrapolated_to():
    data = table(80).assign(g=["solo", *"pq" * 39, "p"])
    data["y"] += 1e9 + 3 * (data["g"] == "q")
    found = bvs.project(bvs.stan_glm("y ~ a + b + d + g", data, **QUIET))
    assert "refitted" in found.method and {"a", "g"} <= set(found.terms)
    assert found.path["elpd_diff"].idxmin() == 0 and abs(found.path.at[3, "elpd_diff"]) < 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_wide_search_stops_before_a_submodel_can_copy_the_reference():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(16, 24))).add_prefix("x")
    data["y"] = data.sum(axis=1) + rng.normal(size=16)
    fit = bvs.stan_glm("y ~ .", data, prior=bvs.normal(0, 1), chains=2, iter=200, seed=1, cores=1)
    assert len(bvs.project(fit, max_terms=24).path) - 1 == 7


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
@pytest.mark.parametrize("most_rows", [1000, 0], ids=["leave-one-out", "k-fold"])
def test_a_row_far_from_the_others_is_scored_in_the_tail_that_it_needs(monkeypatch, most_rows):
    """With vague priors, a left-out row has a t density under either model."""
    monkeypatch.setattr(references, "MOST_ROWS_LEFT_OUT", most_rows)
    data = table(40, slopes=(4, 0, 0, 0))[["a", "y"]]
    data.loc[0, ["a", "y"]] = 8, -8
    vague = dict.fromkeys(["prior", "prior_intercept", "prior_aux"], bvs.normal(0, 100))
    found = bvs.project(bvs.stan_glm("y ~ a", data, **vague, **QUIET))

    def elpd(x):
        total = 0
        for row, y in enumerate(data.y):
            rest = np.delete(x, row, axis=0)
            beta, rss, *_ = np.linalg.lstsq(rest, data.y.drop(row))
            df, leverage = (
                len(rest) - x.shape[1] - 1,
                x[row] @ np.linalg.solve(rest.T @ rest, x[row]),
            )
            total += stats.t.logpdf(y, df, x[row] @ beta, np.sqrt(rss[0] / df * (1 + leverage)))
        return total

    x = np.column_stack([np.ones(40), data.a])
    # The draws of a fit without the row would put the reference hundreds lower.
    difference = found.path.iloc[0]
    assert abs(difference.elpd_diff - (elpd(x[:, :1]) - elpd(x))) < 10 and not found.problems
