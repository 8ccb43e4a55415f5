"""Cross-validation by refitting, against the Student-t predictive of a conjugate regression."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bvs_stan as bvs
from bvs_stan.criteria import held_out
from bvs_stan.errors import OptionError, SamplingWarning, UnavailableError

CONJUGATE = {"prior": bvs.flat(), "prior_intercept": bvs.flat(), "prior_aux": bvs.inv_gamma(2, 2)}
quiet = pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")


def sample(n=40):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["y"] = 1 + data.x + rng.normal(size=n)
    data["event"] = data.x + rng.logistic(size=n) > 1
    return data.set_axis([f"r{row}" for row in range(n)])


def exact_elpd(data, folds):
    """Each row's log predictive density given the other folds, for y ~ x under CONJUGATE."""
    x, y, elpd = (
        np.column_stack([np.ones(len(data)), data.x]),
        data.y.to_numpy(),
        np.zeros(len(data)),
    )
    for fold in np.unique(folds):
        out = np.asarray(folds) == fold
        beta, rss = np.linalg.lstsq(x[~out], y[~out])[:2]
        df = 4 + (~out).sum() - 2
        leverage = np.einsum("ij,jk,ik->i", x[out], np.linalg.inv(x[~out].T @ x[~out]), x[out])
        elpd[out] = stats.t.logpdf(
            y[out], df, x[out] @ beta, np.sqrt((4 + rss) / df * (1 + leverage))
        )
    return elpd


@pytest.fixture
def inferred(monkeypatch):
    """The models that were fitted, in order."""
    models, infer = [], held_out.infer
    monkeypatch.setattr(held_out, "infer", lambda m, s: models.append(m) or infer(m, s))
    return models


@pytest.mark.slow
def test_gaussian_folds_match_the_closed_form():
    data = sample()
    result = bvs.kfold(bvs.stan_glm("y ~ x", data, seed=1, **CONJUGATE), k=5)
    exact = exact_elpd(data, result.folds)
    assert abs(result.elpd - exact.sum()) < 4 * result.mcse < 0.5
    np.testing.assert_allclose(result.pointwise, exact, atol=0.1)
    assert result.se == pytest.approx(np.sqrt(len(data)) * exact.std(ddof=1), rel=0.03)
    assert result.pointwise.index.equals(data.index)
    assert not result.problems and "5-fold" in repr(result)


def test_counts_with_an_offset_match_quadrature():
    data = pd.DataFrame({"s": [0, 2, 5, 1, 3, 4], "m": [3, 6, 7, 4, 3, 9], "o": np.arange(6) / 5})
    prior = bvs.normal(0, 2)
    fit = bvs.stan_glm("s ~ 1", data, trials="m", offset="o", prior_intercept=prior, seed=1)
    result = bvs.kfold(fit, k=3)

    def log_evidence(rows):
        def density(a):
            return stats.binom.pmf(rows.s, rows.m, special.expit(a + rows.o)).prod()

        grid = np.linspace(-8, 8, 161)
        return np.log(integrate.trapezoid([density(a) for a in grid] * stats.norm.pdf(grid, 0, 2)))

    for row, fold in result.folds.items():
        kept = result.folds != fold
        exact = log_evidence(data[kept | (data.index == row)]) - log_evidence(data[kept])
        assert result.pointwise[row] == pytest.approx(exact, abs=4 * result.mcse)
    assert result.mcse < 0.05


@quiet
@pytest.mark.parametrize(
    "index", [None, pd.MultiIndex.from_product([range(20), ["a", "b"]]), [*range(39), "last"]]
)
def test_folds_are_stratified_and_follow_the_rows_not_their_order(index):
    data = sample() if index is None else sample().set_axis(index)
    a = bvs.stan_glm("event ~ x", data, seed=1, iter=200)
    b = bvs.stan_glm("event ~ z", data.sample(frac=1, random_state=1), seed=2, iter=200)
    folds = bvs.kfold(a, 3).folds
    assert folds.to_dict() == bvs.kfold(b, 3).folds.to_dict()
    assert not folds.equals(bvs.kfold(a, 3, seed=1).folds)
    assert np.ptp(data.event.groupby(folds).sum()) <= 1


@pytest.mark.slow
def test_compare_pairs_the_rows_of_the_same_folds():
    data = sample()
    fits = {
        "x": bvs.stan_glm("y ~ x", data, seed=1),
        "z": bvs.stan_glm("y ~ z", data[::-1], seed=1),
    }
    gap = bvs.kfold(fits["z"], 3).pointwise - bvs.kfold(fits["x"], 3).pointwise
    row = bvs.compare(fits, criteria="kfold", k=3).table.loc["z"]
    assert row["elpd_diff_kfold"] == pytest.approx(gap.sum())
    assert row["se_diff_kfold"] == pytest.approx(gap.std() * np.sqrt(len(data)))


@pytest.mark.slow
@quiet
def test_a_refit_is_selected_again_without_the_fold(inferred):
    data = sample()
    # z matters in one row only, so a selection that has not seen that row leaves it out.
    data["z"] *= 0.01
    data.loc["r0", ["z", "y"]] = 1, 9
    refit = bvs.select("y ~ x + z", data, inclusion=0.3, seed=1).refit(algorithm="metropolis")
    assert refit.model.design.columns == ("x", "z")
    result = bvs.kfold(refit, k=3)
    assert [model.structure for model in inferred] == ["select", "glm"] * 3
    for fold, model in enumerate(inferred[1::2], start=1):
        assert set(model.design.data.index) == set(data.index[result.folds != fold])
        assert ("z" in model.design.columns) == (result.folds["r0"] != fold)
    assert result.pointwise["r0"] < -15
    assert "selection was repeated" in repr(result)


@pytest.mark.slow
@quiet
@pytest.mark.parametrize("response", ["y", "event"])
@pytest.mark.parametrize("slab", [None, 1.0, bvs.chipman(), bvs.g_prior()], ids=repr)
def test_a_level_seen_only_in_the_held_out_fold(response, slab):
    data = sample().assign(g=["rare", *"ab" * 19, "a"])
    call, options = (bvs.stan_glm, {}) if slab is None else (bvs.select, {"slab": slab})
    fit = call(f"{response} ~ x + g", data, seed=1, **options)
    if isinstance(slab, type(bvs.g_prior())):
        with pytest.raises(UnavailableError, match=r"without fold.*g\[rare\]"):
            bvs.kfold(fit, 2)
    else:
        assert bvs.kfold(fit, 2).pointwise.between(-8, 0).all()


@quiet
def test_a_fold_without_a_posterior_is_unavailable():
    data = sample().assign(g=["rare", *"ab" * 19, "a"])
    fit = bvs.stan_glm("y ~ g", data, seed=1, iter=200, **CONJUGATE)
    with pytest.raises(UnavailableError, match=r"without fold \d\. A flat prior.*g\[rare\]"):
        bvs.kfold(fit, 2)


@quiet
def test_the_folds_problems_are_carried_and_their_progress_shown(capsys):
    fit = bvs.stan_glm("y ~ x", sample(), seed=1, iter=40, progress=True)
    with pytest.warns(SamplingWarning, match="Without fold 1: .*effective sample size"):
        result = bvs.kfold(fit, 3)
    assert "3 of the 3 fits had sampling problems" in repr(result)
    assert "K-fold" in capsys.readouterr().err


@quiet
def test_bad_arguments_are_refused_before_any_fit(inferred):
    fit = bvs.stan_glm("y ~ x", sample(), seed=1, iter=40)
    for arguments in ((fit, 1), (fit, 41), (fit, 2.5), (fit, 3, -1), ("y ~ x",)):
        with pytest.raises(OptionError):
            bvs.kfold(*arguments)
    with pytest.raises(UnavailableError, match="prior_only"):
        bvs.kfold(bvs.stan_glm("y ~ x", sample(), seed=1, iter=40, prior_only=True))
    assert not inferred


def with_outlier(x, y):
    data = sample()
    data.loc["r0", ["x", "y"]] = x, y
    return data, bvs.stan_glm("y ~ x", data, seed=1, iter=6000, **CONJUGATE)


@pytest.mark.slow
def test_refitting_mends_an_unreliable_row(inferred):
    data, fit = with_outlier(6, 0)
    with pytest.warns(SamplingWarning, match="refit=True"):
        before = bvs.loo(fit)
    after, exact = bvs.loo(fit, refit=True), exact_elpd(data, np.arange(len(data)))
    assert after.refitted == (0,) and len(inferred) == 1
    assert abs(after.elpd - exact.sum()) < 4 * after.mcse < 0.6
    assert abs(after.pointwise["r0"] - exact[0]) < abs(before.pointwise["r0"] - exact[0])
    assert after.pointwise[1:].equals(before.pointwise[1:])
    assert after.pareto_k.max() < 0.7 and not after.problems
    assert after.lpd == before.lpd


@pytest.mark.slow
@quiet
def test_a_row_that_no_draw_reaches_is_flagged():
    _, fit = with_outlier(0, 60)
    for result in (bvs.loo(fit, refit=True), bvs.kfold(fit, 2)):
        assert "('r0') lie so far" in result.problems[-1]


def test_nothing_is_refitted_when_every_row_is_reliable(inferred):
    fit = bvs.stan_glm("y ~ x", sample(), seed=1)
    assert bvs.loo(fit, refit=True).elpd == bvs.loo(fit).elpd
    assert not inferred


@quiet
@pytest.mark.slow
def test_the_folds_of_counts_do_not_know_the_held_out_mean():
    """Overdispersion makes the mean's error costly, unless every fold has the same counts."""
    y = np.random.default_rng(0).negative_binomial(2, 0.05, 150)
    fit = bvs.stan_glm("y ~ 1", {"y": y}, family="poisson", seed=1)
    left_out = bvs.loo(fit)
    assert left_out.p_loo > 10
    found = np.mean([bvs.kfold(fit, seed=seed).elpd for seed in range(10)])
    assert found == pytest.approx(left_out.elpd, abs=0.5 * left_out.p_loo)
