"""LOO, k-fold, DIC and scores of models with group terms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from group_truth import gaussian_heights, grouped, log_grid
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.criteria.integrated import integrated_row
from bvs_stan.errors import DataError, OptionError

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.BvsWarning")
UNIT = {"prior_intercept": bvs.normal(0, 1), "prior_sd": bvs.exponential(1)}


def fit(formula, frame, **options):
    return bvs.stan_glm(formula, frame, seed=1, cores=1, **options)


@pytest.fixture(scope="module")
def small_groups():
    """A Gaussian fit with many groups of one row, and the log evidence of any of its rows."""
    frame = grouped(groups=16, size=[1] * 8 + [2] * 4 + [4] * 4, sd=3)
    (sigma, by_sigma), (sd, by_sd) = log_grid(0.2, 8, 50), log_grid(1e-2, 20, 50)

    def evidence(rows):
        own = frame[rows]
        shared = np.equal.outer(*[own.g.to_numpy()] * 2)
        heights = gaussian_heights(own.y.to_numpy(), 1.0, shared, sigma, sd)
        return special.logsumexp(heights + (by_sd - sd)[:, None] + by_sigma - sigma)

    return fit("y ~ (1 | g)", frame, prior_aux=bvs.exponential(1), **UNIT), frame, evidence


@pytest.mark.slow
def test_loo_is_exact_with_groups_of_one_row(small_groups):
    # An outlier in a group of four sways sigma, and so keeps a high k.
    warnings.filterwarnings("ignore", r"Pareto k is (above 0.7|high) for 1 of the rows \(26\)")
    result, frame, evidence = small_groups
    whole = evidence(frame.index >= 0)
    exact = [whole - evidence(frame.index != row) for row in frame.index]
    found = bvs.loo(result)
    np.testing.assert_allclose(found.pointwise, exact, atol=0.15)
    assert found.elpd == pytest.approx(sum(exact), abs=0.4)
    assert found.pareto_k[:16].max() < 0.7
    # Alone in its group, a row is predicted by the intercept.
    predicted = result.performance().predictions["predicted"]
    assert np.ptp(predicted[:8]) < 0.3 * np.ptp(frame.y[:8])


@pytest.mark.slow
def test_kfold_leaves_whole_groups_out(small_groups):
    result, frame, evidence = small_groups
    found = bvs.kfold(result, 2, folds="g")
    assert (found.folds.groupby(frame.g).nunique() == 1).all()
    assert found.folds.value_counts().tolist() == [16, 16]
    for row in (0, 9, 31):
        others = found.folds != found.folds[row]
        exact = evidence(others | (frame.index == row)) - evidence(others)
        assert found.pointwise[row] == pytest.approx(exact, abs=0.15)


@pytest.mark.slow
def test_folds_may_be_a_column_that_the_fit_did_not_use(small_groups, tmp_path):
    frame = small_groups[1]
    result = fit("y ~ x", frame, subset="g > 0")
    found = bvs.kfold(result, folds="h")
    assert found.folds.tolist() == (frame.h[1:] + 1).tolist()
    result.save(tmp_path / "fit.nc")
    loaded = bvs.load(tmp_path / "fit.nc")
    assert bvs.kfold(loaded, folds="h", data=frame).elpd == pytest.approx(found.elpd)
    with pytest.raises(OptionError, match="as data="):
        bvs.kfold(loaded, folds="h")
    with pytest.raises(DataError, match="same order"):
        bvs.kfold(loaded, folds="h", data=frame[::-1])
    with pytest.raises(OptionError, match="'h' has 3"):
        bvs.kfold(result, 4, folds="h")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "terms"), [("poisson", "(1 | g)"), ("binomial", "(x | g)"), ("student_t", "(1 | g)")]
)
def test_integrating_an_effect_out_matches_a_fine_grid(family, terms):
    frame = grouped(family, groups=12, size=3, sd=1.5)
    result = fit(f"y ~ {terms}", frame, family=family)
    blocks, rows = result.posterior.pooled, frame[:3]
    found, width = integrated_row(result, 1)[1], 1 + ("x" in terms)
    axis = np.linspace(-7, 7, 2001 if width == 1 else 201)
    b = np.stack(np.meshgrid(*[axis] * width)).reshape(width, -1)
    x = np.column_stack([np.ones(3), rows.x])[:, :width]
    for draw in range(0, 4000, 400):
        eta, y = (
            blocks["theta"][draw] + x @ blocks["effects_root"][draw] @ b,
            rows[["y"]].to_numpy(),
        )
        log_lik = {
            "poisson": lambda: stats.poisson.logpmf(y, np.exp(eta)),  # noqa: B023
            "binomial": lambda: special.log_expit((2 * y - 1) * eta),  # noqa: B023
            "student_t": lambda: stats.t.logpdf(y, blocks["nu"][draw], eta, blocks["sigma"][draw]),  # noqa: B023
        }[family]()
        others = log_lik[0] + log_lik[2] - (b**2).sum(axis=0) / 2
        exact = special.logsumexp(others + log_lik[1]) - special.logsumexp(others)
        assert found[draw] == pytest.approx(exact, abs=0.01)


@pytest.mark.slow
def test_loo_agrees_with_refitting_on_cbpp(outside_data):
    frame, formula = outside_data("cbpp"), "incidence ~ C(period) + (1 | herd)"
    result = fit(formula, frame, trials="size")
    found = bvs.loo(result)
    # The rows of the largest herds are those that reweighting alone fails on.
    for row in frame["size"].nlargest(3).index:
        without = fit(formula, frame.drop(row), trials="size", iter=4000, warmup=200)
        log_lik = without.log_lik(frame.loc[[row]]).to_numpy()
        exact = special.logsumexp(log_lik) - np.log(log_lik.size)
        assert found.pointwise[row] == pytest.approx(exact, abs=0.15)


def test_dic_is_conditional_on_the_effects_and_says_so(small_groups):
    result, found = small_groups[0], bvs.dic(small_groups[0])
    assert found.mean_deviance == pytest.approx(-2 * result.log_lik().sum(axis=1).mean())
    assert "conditional on the group effects" in repr(found)


@pytest.mark.slow
def test_left_out_auc_uses_the_groups_but_not_a_rows_own_response():
    frame = grouped("binomial", groups=40, size=20, sd=2)
    result = fit("y ~ (1 | g)", frame[frame.index % 2 == 0])
    held_out = result.performance(frame[frame.index % 2 == 1]).auc
    assert held_out > 0.75
    assert result.performance().auc == pytest.approx(held_out, abs=0.06)


def test_left_out_auc_does_not_break_a_groups_ties_the_wrong_way():
    frame = pd.DataFrame(
        {"g": np.repeat([0, 1], 50), "y": np.r_[np.arange(50) < 10, np.arange(50) < 40]}
    )
    # Of the 2500 pairs, 1600 are won, 100 lost and 800 tied.
    assert fit("y ~ (1 | g)", frame).performance().auc == pytest.approx(0.8, abs=0.005)
