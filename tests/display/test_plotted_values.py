from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bvs_stan as bvs
from bvs_stan.display.plots import plot_sensitivity
from bvs_stan.display.plots.marginals import prior_marginals, smoothed


def drawn(axes, label):
    (artist,) = [
        a for a in [*axes.lines, *axes.collections, *axes.containers] if a.get_label() == label
    ]
    return artist


def rows_of(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def by_title(figure):
    return {axes.get_title(): axes for axes in figure.axes}


def notes(figure):
    return figure.get_supxlabel().replace("\n", " ")


def test_intervals_are_the_quantiles_of_the_draws_on_axes_that_suit_their_scales(fits):
    draws, figure = fits("credit").draws(), fits("credit").plot("intervals", prob=0.8)
    assert [rows_of(axes) for axes in figure.axes[1:]] == [["months"], ["amount"]]
    assert sorted(name for axes in figure.axes for name in rows_of(axes)) == sorted(draws)
    for axes in figure.axes:
        own = draws[rows_of(axes)]
        for label, probs in {"outer": [0.1, 0.9], "inner": [0.25, 0.75]}.items():
            ends = np.array(drawn(axes, label).get_segments())[:, :, 0]
            assert_allclose(ends, own.quantile(probs).T)
            assert (np.ptp(ends, axis=1) > np.ptp(axes.get_xlim()) / 25).all()
        assert_allclose(drawn(axes, "median").get_xdata(), own.median())


def test_a_density_follows_the_draws_and_is_shaded_over_the_interval(fits):
    draws = fits("credit").draws()["amount"]
    (axes,) = fits("credit").plot("densities", pars="amount", prob=0.5).axes
    x, y = drawn(axes, "posterior").get_data()
    assert_allclose(y, stats.gaussian_kde(draws, 0.9 * len(draws) ** -0.2)(x), atol=0.01 * y.max())
    shaded = axes.collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose([shaded.min(), shaded.max()], draws.quantile([0.25, 0.75]))


def test_the_smoother_is_a_gaussian_kernel_density():
    values, grid = np.random.default_rng(0).uniform(size=500), np.linspace(0.2, 1.3, 600)
    expected = stats.gaussian_kde(values, 0.9 * 500**-0.2)(grid)
    assert_allclose(smoothed(values, grid), expected, atol=0.005)


def test_exact_zeros_are_a_stem_and_no_part_of_the_curve(fits):
    zero = (fits("selected").draws()["amount"] == 0).mean()
    (axes,) = fits("selected").plot("densities", pars=["amount"]).axes
    x, y = drawn(axes, "posterior").get_data()
    assert 0.3 < zero < 0.9
    assert np.trapezoid(y, x) == pytest.approx(1 - zero, abs=0.01)
    assert drawn(axes, "zero").get_ydata()[1] / y.max() == pytest.approx(zero / (1 - zero))


def test_a_trace_has_each_chain_in_order_and_marks_divergences(fits):
    fit, diverging = fits("lesson"), np.zeros((4, 1000), bool)
    diverging[2, [17, 600]] = True
    record = fit.posterior.stats | {"diverging": diverging}
    figure = replace(fit, posterior=replace(fit.posterior, stats=record)).plot("trace")
    for name, axes in by_title(figure).items():
        assert_array_equal(
            np.concatenate([line.get_ydata() for line in axes.lines]), fit.draws()[name]
        )
        assert [x for rug in axes.collections for x, _ in rug.get_offsets()] == [17, 600]
    assert "failed its diagnostics" in notes(figure)


def test_autocorrelation_and_its_band(fits):
    (axes,) = fits("lesson").plot("acf", pars="x2", prob=0.95).axes
    chains = fits("lesson").draws()["x2"].to_numpy().reshape(4, -1)
    for line, chain in zip(axes.lines, chains - chains.mean(axis=1, keepdims=True), strict=True):
        expected = [chain[: 1000 - lag] @ chain[lag:] / (chain @ chain) for lag in range(31)]
        assert_allclose(line.get_ydata(), expected, atol=1e-10)
    assert axes.patches[0].get_height() == pytest.approx(2 * 1.96 / 1000**0.5, rel=1e-3)


def test_the_intercept_meets_its_prior_with_the_predictors_centred():
    prior = bvs.normal(0, 2.5, autoscale=True)
    fit = bvs.stan_glm("default ~ .", bvs.datasets.german_credit(), prior=prior, seed=1)
    panels = by_title(fit.plot("prior_posterior", pars=["(Intercept)", "months"]))
    x, y = drawn(panels["(Intercept), centred"], "posterior").get_data()
    centred = fit.draws().mean() @ fit.model_matrix().mean()
    assert np.trapezoid(x * y, x) == pytest.approx(centred, abs=0.005)
    scales = 2.5, 2.5 / fit.model_matrix()["months"].std()
    for axes, scale in zip(panels.values(), scales, strict=True):
        x, y = drawn(axes, "prior").get_data()
        assert_allclose(y, stats.norm.pdf(x, 0, scale))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "prior_aux"),
    [
        (bvs.student_t(4, 1, 2), bvs.normal(1, 2)),
        (bvs.laplace(-1, 2), bvs.student_t(5, 0.5, 2)),
        (bvs.skew_normal(3, 1, 2), bvs.inv_gamma(3, 2)),
        (bvs.multi_normal([1, 2], [[4, 1], [1, 9]]), bvs.exponential(0.5)),
    ],
)
def test_prior_curves_agree_with_what_stan_draws_from_the_prior(prior, prior_aux):
    options = {"prior": prior, "prior_aux": prior_aux, "prior_only": True, "seed": 1}
    fit = bvs.stan_glm("y ~ x1 + x2", bvs.datasets.lesson(n=30, seed=1), iter=4000, **options)
    for name, marginal in zip(["x2", "sigma"], prior_marginals(fit, np.array([2, 3])), strict=True):
        grid = np.linspace(*marginal.quantile([0.2, 0.7]), 500)
        assert np.trapezoid(marginal.density(grid), grid) == pytest.approx(0.5, abs=1e-3)
        below = [(fit.draws()[name] < end).mean() for end in grid[[0, -1]]]
        assert_allclose(below, [0.2, 0.7], atol=0.04)


def test_a_selections_prior_is_its_slab_times_the_chance_of_being_in(fits):
    (axes,) = fits("selected").plot("prior_posterior", pars="months").axes
    x, y = drawn(axes, "prior").get_data()
    slab = 1 / fits("selected").model_matrix()["months"].std()
    assert_allclose(y, 0.5 * stats.norm.pdf(x, 0, slab), atol=0.12 * y.max())
    assert axes.get_xlabel().startswith("inclusion from 0.50 to")


def test_a_flat_prior_has_no_curve(fits):
    for axes in fits("flat").plot("prior_posterior").axes:
        assert [line.get_label() for line in axes.lines] == ["posterior"]
        assert axes.get_xlabel() == "improper prior"


def test_residuals_against_fitted_in_a_histogram_and_against_the_normal(fits):
    fit = fits("lesson")
    scatter, histogram, normal = fit.plot("residuals").axes
    assert_allclose(drawn(scatter, "rows").get_data(), [fit.fitted(), fit.residuals()])
    heights = [bar.get_height() for bar in histogram.patches]
    assert_array_equal(heights, np.histogram(fit.residuals(), len(heights))[0])
    scores = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    assert_allclose(drawn(normal, "rows").get_data(), [scores, np.sort(fit.residuals())])


def test_binned_residuals_pool_trials_and_ignore_the_order_of_equal_rows():
    data = pd.DataFrame({"g": ["a"] * 30 + ["b"] * 30, "m": [2, 5] * 30})
    data["k"] = np.minimum(
        data["m"], np.sort([0, 1, 2] * 10).tolist() + np.sort([1, 3, 5] * 10).tolist()
    )
    fit = bvs.stan_glm("k ~ g", data, trials="m", seed=1)
    totals, p = data.groupby("g").sum(), fit.fitted().groupby(data["g"]).mean()
    (axes,) = fit.plot("residuals", prob=0.95).axes
    assert_allclose(drawn(axes, "bins").get_data(), [p, totals["k"] / totals["m"] - p])
    band = np.array(drawn(axes, "band").get_segments())[:, 1, 1]
    assert_allclose(band, 1.96 * np.sqrt(p * (1 - p) / totals["m"]), rtol=1e-3)


def test_the_predictive_check_of_events_counts_each_class(fits):
    (axes,) = fits("credit").plot("ppc").axes
    assert [bar.get_height() for bar in drawn(axes, "observed")] == [700, 300]
    assert_allclose(drawn(axes, "simulated").get_ydata(), [700, 300], atol=5)


def test_the_predictive_check_of_counts_loses_no_row(fits):
    (axes,) = fits("counts").plot("pp_check").axes
    assert (
        sum(bar.get_height() for bar in drawn(axes, "observed"))
        == fits("counts").model.observations.n
    )


def test_simulated_densities_are_wider_under_the_prior_alone(fits):
    def means(name):
        figure = fits(name).plot("ppc")
        curves = [line.get_data() for line in figure.axes[0].lines]
        return figure.get_suptitle(), np.array([(x @ y) / y.sum() for x, y in curves if y.any()])

    (after, posterior), (before, prior) = means("lesson"), means("prior_only")
    assert (before, after) == ("Prior predictive check", "Posterior predictive check")
    assert_allclose(posterior, fits("lesson").model.observations.y.mean(), atol=0.6)
    assert prior.std() > 20 * posterior.std()


def test_pareto_k_is_that_of_loo(fits):
    (axes,) = fits("lesson").plot("pareto_k").axes
    assert_allclose(
        drawn(axes, "reliable").get_data(), [range(200), bvs.loo(fits("lesson")).pareto_k]
    )


@pytest.mark.slow
def test_of_many_rows_a_sample_is_drawn_with_the_one_that_matters(fits):
    figure = fits("tall").plot("pareto_k")
    assert drawn(figure.axes[0], "unreliable").get_xdata().tolist() == [123_456]
    assert len(drawn(figure.axes[0], "reliable").get_xdata()) <= 2000
    assert "1 of the 200,000 rows" in notes(figure)
    figure = fits("tall").plot("residuals")
    assert len(drawn(figure.axes[0], "rows").get_xdata()) == 5000
    assert drawn(figure.axes[0], "largest").get_ydata().min() == fits("tall").residuals().min()
    assert drawn(figure.axes[2], "rows").get_ydata()[0] == fits("tall").residuals().min()
    assert "random 20,000 of the 200,000 rows" in notes(fits("tall").plot("ppc"))


def test_roc_is_that_of_performance(fits):
    figure, scores = fits("counts").plot("roc"), fits("counts").performance()
    assert_allclose(np.transpose(drawn(figure.axes[0], "curve").get_data()), scores.roc)
    assert f"AUC {scores.auc:.3f}" in figure.get_suptitle()


def test_calibration_pools_leave_one_out_predictions_by_decile():
    data = bvs.datasets.lesson(n=200, seed=1).assign(z=lambda d: d["y"] > 2)
    fit = bvs.stan_glm("z ~ x1", data, seed=1)
    table = fit.performance().predictions
    expected = table.groupby(pd.qcut(data["x1"], 10), observed=True).mean()
    points = drawn(fit.plot("calibration").axes[0], "bins").get_data()
    assert_allclose(points, expected[["predicted", "observed"]].T)


def test_leaving_rows_out_does_not_part_equal_rows_by_their_response():
    fit = bvs.stan_glm("default ~ 1", bvs.datasets.german_credit(), seed=1)
    assert_allclose(
        drawn(fit.plot("calibration").axes[0], "bins").get_data(), [[0.3], [0.3]], atol=0.003
    )


def test_of_200_terms_the_likeliest_are_drawn_and_the_figure_says_so(fits):
    table, figure = fits("wide").inclusion(), fits("wide").plot("inclusion")
    (axes,) = figure.axes
    widths = [bar.get_width() for bar in drawn(axes, "pip")]
    assert_allclose(widths, table["pip"].nlargest(30))
    assert_allclose(widths, table["pip"][rows_of(axes)])
    assert_allclose(drawn(axes, "prior").get_xdata(), table["prior"][rows_of(axes)])
    assert "30 of 200 terms" in notes(figure)
    figure = fits("wide").plot("intervals")
    assert {"(Intercept)", "x7", "x150", "sigma"} <= {
        name for a in figure.axes for name in rows_of(a)
    }
    assert "5 of 202 parameters" in notes(figure)


def test_top_models_fills_a_cell_for_each_term_of_each_model(fits):
    table, (bars, grid) = fits("selected").top_models(), fits("selected").plot("top_models").axes
    assert_allclose([bar.get_height() for bar in drawn(bars, "probability")], table["probability"])
    cells = [np.rint(cell.get_center()).astype(int) for cell in drawn(grid, "in")]
    expected = {(rank, term) for rank, terms in table["terms"].items() for term in terms}
    assert {(rank, rows_of(grid)[row]) for rank, row in cells} == expected


def test_sensitivity_colours_each_probability_and_frames_the_flips(fits):
    result = bvs.sensitivity(fits("selected"), scales=[0.25], inclusions=[0.1])
    (axes,) = plot_sensitivity(result).axes
    assert_allclose(axes.collections[0].get_array(), result.table.loc[rows_of(axes)])
    cells = [np.rint(frame.get_center()).astype(int) for frame in axes.patches]
    framed = {(rows_of(axes)[row], result.table.columns[column]) for column, row in cells}
    assert framed == {(term, prior) for term, priors in result.flips.items() for prior in priors}
    assert framed


def test_a_comparison_draws_differences_and_names_what_is_missing(fits):
    compared = bvs.compare({"flat $1$": fits("flat"), "_both": fits("lesson")})
    table, (loo, dic, evidence) = compared.table, compared.plot().axes
    assert rows_of(loo) == ["_both", "flat $1$"]
    assert_allclose(drawn(loo, "difference").get_xdata(), table["elpd_diff"])
    ends = np.array(drawn(loo, "error").get_segments())[:, :, 0]
    assert_allclose(np.ptp(ends, axis=1), 4 * table["se_diff"])
    assert drawn(loo, "choice").get_ydata().tolist() == [0]
    assert_allclose(drawn(dic, "difference").get_xdata(), table["dic"] - table["dic"].min())
    assert [(text.get_text(), text.get_position()[1]) for text in evidence.texts] == [
        ("not available", 1)
    ]
