"""Curves of the expected response, ratios for a stated rise, and drawing on a user's axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bvs_stan as bvs
from bvs_stan.errors import OptionError

CREDIT = bvs.datasets.german_credit()[::4]


@pytest.fixture(scope="module")
def fit():
    formula = "default ~ ns(months, 3) * sex + amount + account"
    return bvs.stan_glm(formula, CREDIT, chains=2, iter=1000, cores=1, seed=1)


def lines(axes, label):
    return [line.get_data() for line in axes.lines if line.get_label() == label]


@pytest.mark.slow
def test_a_curve_is_the_average_prediction_at_each_value(fit):
    (axes,) = fit.plot("effects", "months", by="sex").axes
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert sorted(names) == sorted(CREDIT["sex"].unique())
    for sex, (months, drawn) in zip(names, lines(axes, "mean"), strict=True):
        expected = [fit.predict(CREDIT.assign(sex=sex, months=one)).mean() for one in months[::8]]
        assert_allclose(drawn[::8], expected)


def test_ratios_are_for_the_rise_asked_for(fit):
    plain, per_sd = fit.odds_ratios(0.95), fit.odds_ratios(0.95, per="sd").drop(columns="per")
    assert_allclose(per_sd.loc["amount"], plain.loc["amount"] ** CREDIT["amount"].std())
    assert_allclose(per_sd.drop("amount"), plain.drop("amount"))
    (axes,) = fit.plot("ratios", ["amount"], per={"amount": 1000}).axes
    assert_allclose(lines(axes, "median")[0][0], plain.loc["amount", "odds_ratio"] ** 1000)
    assert [label.get_text() for label in axes.get_yticklabels()] == ["amount, +1000"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["intervals", "effects", "ratios", "trace", "roc", "residuals"])
def test_a_plot_goes_on_the_axes_given_and_leaves_the_others(fit, kind):
    figure = Figure(figsize=(9, 4))
    left, right = figure.subplots(1, 2)
    assert fit.plot(kind, ax=right) is figure
    assert right.has_data()
    assert not left.has_data()
    assert all(axes.get_position().x0 > 0.5 for axes in figure.axes if axes is not left)
    assert np.array_equal(figure.get_size_inches(), [9, 4])


def test_an_option_that_a_plot_cannot_use_is_refused(fit):
    with pytest.raises(OptionError, match="takes no by=, which is for 'effects'"):
        fit.plot("roc", by="sex")
    with pytest.raises(OptionError, match="ax must be matplotlib axes"):
        fit.plot(ax="left")
    with pytest.raises(OptionError, match=r"'intervals'.*'calibration', 'roc'"):
        fit.plot("nonsense")
