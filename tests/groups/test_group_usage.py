"""What a user does with a fit that has group terms, and what is refused."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from group_truth import grouped

import bvs_stan as bvs
from bvs_stan.cli import main
from bvs_stan.errors import DataError, FormulaError, OptionError, PriorError, UnavailableError

FRAME = grouped(groups=6, size=12, sd=2, slope_sd=0.5).assign(
    g=lambda data: "s" + data.g.astype(str)
)
FORMULA = "y ~ x + (I(x/2) | g) + (1 | h)"


@pytest.fixture(scope="module")
def fit():
    return bvs.stan_glmer(FORMULA, FRAME, seed=1, cores=1, prior_cor=bvs.lkj(2))


@pytest.mark.slow
def test_the_print_has_the_sds_and_no_level(fit):
    text = repr(fit)
    assert "cor(1, I(x/2) | g)" in text and "h, 3 levels; g, 6 levels" in text
    assert "s3" not in text
    assert fit.prior_summary().loc["cor(1, I(x/2) | g)", "distribution"] == "lkj"


def test_a_known_level_is_predicted_with_its_effects(fit):
    effects, means = fit.group_effects()["mean"], fit.draws().mean()
    assert effects.index[2:5].tolist() == [
        ("h", "2", "(Intercept)"),
        ("g", "s0", "(Intercept)"),
        ("g", "s0", "I(x/2)"),
    ]
    population = means["(Intercept)"] + 4 * means["x"]
    own = effects["g", "s3", "(Intercept)"] + 2 * effects["g", "s3", "I(x/2)"]
    expected = population + own + effects["h", "1", "(Intercept)"]
    assert fit.predict({"x": 4, "g": "s3", "h": 1}).item() == pytest.approx(expected)
    assert fit.predict({"x": 4}, groups=False).item() == pytest.approx(population)


def test_an_unseen_level_is_a_new_group_from_the_population(fit):
    new, draws = pd.DataFrame({"x": 4, "g": ["n", "n", "m"], "h": 9}), fit.draws()
    gaps = fit.posterior_epred(new) - fit.posterior_epred(new, groups=False)
    a, b, rho = draws["sd(1 | g)"], 2 * draws["sd(I(x/2) | g)"], draws["cor(1, I(x/2) | g)"]
    standard = gaps[0] / np.sqrt(a**2 + b**2 + 2 * rho * a * b + draws["sd(1 | h)"] ** 2)
    assert standard.std() == pytest.approx(1, abs=0.04)
    np.testing.assert_allclose(gaps[0], gaps[1])
    assert gaps[0].corr(gaps[2]) < 0.3
    np.testing.assert_allclose(fit.predict(new), fit.predict(new, groups=False))
    pd.testing.assert_frame_equal(fit.posterior_epred(new[2:]), fit.posterior_epred(new)[[2]])


@pytest.mark.slow
def test_a_count_in_an_unseen_group_is_averaged_over_the_population():
    fit = bvs.stan_glm("y ~ (1 | g)", grouped("poisson", 40, sd=0.7), family="poisson", seed=1)
    draws = fit.draws()
    exact = np.exp(draws["(Intercept)"] + draws["sd(1 | g)"] ** 2 / 2).mean()
    assert fit.predict({"g": 99}).item() == pytest.approx(exact, rel=0.02)


@pytest.mark.slow
def test_a_saved_fit_predicts_and_updates_alike(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, new = bvs.load(tmp_path / "fit.nc"), FRAME.assign(h=FRAME.h + 1)
    pd.testing.assert_frame_equal(loaded.predict(new, interval=0.8), fit.predict(new, interval=0.8))
    assert bvs.bridge_sampler(loaded).log_ml == pytest.approx(bvs.bridge_sampler(fit).log_ml)
    smaller = loaded.update(". ~ . - (1 | h)")
    assert list(smaller.draws().filter(like="sd(")) == ["sd(1 | g)", "sd(I(x/2) | g)"]
    assert smaller.prior_summary().loc["cor(1, I(x/2) | g)", "shape"] == 2
    assert fit.to_arviz(False).posterior["effects"].sel(
        effect="I(x/2) | g[s3]"
    ).mean() == pytest.approx(fit.group_effects()["mean"]["g", "s3", "I(x/2)"])


@pytest.mark.slow
def test_the_plot_shows_each_levels_effect(fit):
    (axes,) = fit.plot("group_effects", pars="I(x/2)").axes
    expected = fit.group_effects()["mean"].xs(("g", "I(x/2)"), level=(0, 2)).sort_values()[::-1]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), expected)
    assert [label.get_text() for label in axes.get_yticklabels()] == list(expected.index)


@pytest.mark.slow
def test_the_commands(tmp_path, capsys):
    FRAME.to_csv(data := tmp_path / "data.csv", index=False)
    saved, prior = str(tmp_path / "fit.nc"), "{'sd(1 | g)': normal(0, 5)}"
    main(["fit", str(data), "y ~ x + (1 | g)", "--prior-sd", prior, "--save", saved, "--json"])
    document, fit = json.loads(capsys.readouterr().out), bvs.load(saved)
    assert [row["level"] for row in document["group_effects"]] == sorted(set(FRAME.g))
    assert fit.prior_summary().loc["sd(1 | g)", "scale"] == 5
    main(["predict", saved, str(data), "--no-groups"])
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out))["prediction"]
    np.testing.assert_allclose(predicted, fit.predict(groups=False))


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("y ~ (1 | row)", {}, DataError, "a different level in every row"),
        ("y ~ (1 | row)", {"weights": "two"}, DataError, "a different level in every row"),
        ("y ~ (x | pair)", {"weights": "two"}, DataError, "With the group terms .* exactly"),
        ("w ~ (1 | g)", {}, DataError, "exactly"),
        ("y ~ x", {"prior_sd": bvs.normal(0, 1)}, PriorError, "the formula has none"),
        ("y ~ (x || g)", {"prior_cor": bvs.lkj(2)}, PriorError, "none here"),
        ("y ~ (x | g)", {"prior_cor": 2}, PriorError, "must be lkj"),
        ("y ~ (1 | g)", {"prior_sd": {"sd(x | g)": bvs.flat()}}, PriorError, "no parameter"),
        ("y ~ (1 | g)", {"prior_sd": bvs.lasso()}, PriorError, "cannot be the prior of sd"),
        ("y ~ (1 | g)", {"prior_sd": 0}, PriorError, "prior_sd must be a prior"),
        ("y ~ (1 | h)", {"prior_sd": bvs.flat()}, PriorError, "at least 4 groups"),
        ("y ~ (1 | g)", {"algorithm": "gibbs"}, OptionError, "cannot sample this model"),
    ],
)
def test_bad_input_is_refused(formula, options, error, words):
    with pytest.raises(error, match=words):
        bvs.stan_glm(
            formula, FRAME.assign(row=FRAME.index, pair=FRAME.index // 2, two=2), **options
        )


@pytest.mark.parametrize("method", ["mle", "eb_lasso"])
def test_point_estimates_refuse_group_terms_by_name(method):
    with pytest.raises(
        FormulaError, match=rf"{method} does not take group terms such as \(1 \| g\)"
    ):
        getattr(bvs, method)("I(y > 0) ~ x + (1 | g)", FRAME)


def test_a_fit_without_group_terms_has_no_effects():
    with pytest.raises(UnavailableError, match="no group effects"):
        bvs.stan_glm("y ~ x", FRAME).group_effects()


@pytest.mark.slow
def test_reports_show_the_effects_and_what_dic_means(fit, tmp_path):
    page = bvs.report(fit, tmp_path / "fit.html").read_text("utf-8")
    assert "sd(1 | h)" in page and "Group effects" in page
    assert "conditional on the group effects" in repr(bvs.compare(fit, fit.thin(2), criteria="dic"))


def test_a_default_sd_needs_a_response():
    priors = {"prior_intercept": bvs.normal(0, 1), "prior_aux": bvs.exponential(1)}
    with pytest.raises(PriorError, match=r"prior_sd of sd\(1 \| g\)"):
        bvs.stan_glm("~ (1 | g)", FRAME, family="gaussian", prior_only=True, **priors)
