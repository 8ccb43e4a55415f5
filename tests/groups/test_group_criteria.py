"""LOO, k-fold, DIC and scores of models with group terms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from group_truth import binomial_loo, gaussian_heights, grouped, log_grid
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.cli import main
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
    # An outlier in a group of four sways sigma, and so keeps a high k and an inexact value.
    warnings.filterwarnings("ignore", r"Pareto k is (above 0.7|high) for 1 of the rows \(26\)")
    result, frame, evidence = small_groups
    whole = evidence(frame.index >= 0)
    exact = [whole - evidence(frame.index != row) for row in frame.index]
    found = bvs.loo(result)
    assert found.pareto_k.idxmax() == 26
    gaps = (found.pointwise - exact).drop(26)
    assert gaps.abs().max() < 0.15
    assert abs(gaps.sum()) < 0.25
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
def test_compare_leaves_whole_groups_out_and_counts_them_as_its_units(tmp_path, capsys):
    frame = grouped(groups=6, size=10, sd=2)
    fits = {"w": fit("y ~ w", frame[::-1]), "g": fit("y ~ (1 | g)", frame)}
    # Saved, the first fit has no column g of its own.
    fits["w"].save(tmp_path / "w.nc")
    found = bvs.compare(fits | {"w": bvs.load(tmp_path / "w.nc")}, folds="g", k=3)
    alone = {name: bvs.kfold(one, 3, folds="g") for name, one in fits.items()}
    for name, one in alone.items():
        row = found.table.loc[name]
        assert (row["elpd_kfold"], row["se_kfold"]) == pytest.approx((one.elpd, one.se))
        assert one.se == pytest.approx(np.sqrt(6) * one.pointwise.groupby(frame.g).sum().std())
    by_group = (alone["w"].pointwise - alone["g"].pointwise).groupby(frame.g).sum()
    assert found.table["se_diff_kfold"].max() == pytest.approx(np.sqrt(6) * by_group.std())
    frame.to_csv(file := tmp_path / "rows.csv", index=False)
    assert not main(["compare", str(file), "y ~ w", "y ~ x", "--folds", "g", "--k", "2"])
    assert "whole values of g" in capsys.readouterr().out
    with pytest.raises(OptionError, match="names no column"):
        bvs.compare("y ~ w", "y ~ x", data=frame, folds="school")
    with pytest.raises(OptionError, match="only to k-fold"):
        bvs.compare(fits, criteria="loo", folds="g")


def test_a_lead_over_three_groups_must_pass_students_margin():
    rng, g = np.random.default_rng(0), np.arange(120) % 3
    x = rng.normal(size=120) * np.array([0.6, 1, 1.2])[g]
    frame = pd.DataFrame({"y": x + rng.normal(size=120), "x": x, "g": g})
    found = bvs.compare("y ~ x", "y ~ 1", data=frame, folds="g", seed=1, cores=1)
    gap, se = found.table.loc["y ~ 1", ["elpd_diff_kfold", "se_diff_kfold"]]
    assert 2 < -gap / se < stats.t(2).ppf(stats.norm.cdf(2))
    assert found.verdicts["kfold"].near_tie
    assert "4.5 standard errors" in found.verdicts["kfold"].reason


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
def test_loo_is_exact_for_every_row_of_cbpp(outside_data):
    frame, wide = outside_data("cbpp"), bvs.normal(0, 2.5)
    formula = "incidence ~ C(period) + (1 | herd)"
    found = bvs.loo(fit(formula, frame, trials="size", prior=wide, prior_intercept=wide))
    periods = pd.get_dummies(frame["period"], drop_first=True).to_numpy(float)
    events, trials, herds = frame[["incidence", "size", "herd"]].to_numpy().T
    x = np.column_stack([np.ones(len(frame)), periods - np.average(periods, 0, trials)])
    exact = binomial_loo(events, trials, x, herds, 2.5)
    np.testing.assert_allclose(found.pointwise, exact, atol=0.1)
    assert abs(found.elpd - exact.sum()) < 4 * found.mcse < 0.7


def test_dic_is_conditional_on_the_effects_and_says_so(small_groups):
    with pytest.warns(bvs.errors.SamplingWarning, match="too few rows"):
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


@pytest.mark.slow
def test_an_effect_for_each_row_is_noise_to_r_squared_and_spoils_dic():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300), "row": range(300)})
    frame["y"] = rng.poisson(np.exp(2 + 0.3 * frame.x + 0.7 * rng.normal(size=300)))
    found = fit("y ~ x + (1 | row)", frame, family="poisson")
    draws = found.draws()
    spread = np.exp(draws["sd(1 | row)"].to_numpy() ** 2)
    mean = found.posterior_epred(groups=False).to_numpy() * np.sqrt(spread)[:, None]
    explained = mean.var(axis=1, ddof=1)
    residual = (mean + (spread[:, None] - 1) * mean**2).mean(axis=1)
    assert found.bayes_R2().to_numpy() == pytest.approx(
        explained / (explained + residual), rel=0.01
    )
    with pytest.warns(bvs.errors.SamplingWarning, match="DIC is too low"):
        bvs.dic(found)
    with pytest.raises(DataError, match="a different level in every row"):
        fit("y ~ x + (1 | row)", frame.assign(y=frame.y > 7))
