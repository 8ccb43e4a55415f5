"""`update` repeats the call that made a fit, with changes."""

import numpy as np
import pandas as pd
import pytest
from storage.write_fixtures import FIXTURES

import bvs_stan as bvs
from bvs_stan.errors import FormulaError, OptionError, UnavailableError


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (80, 4)), columns=list("yxzw"))
    return frame.assign(g=list("ab") * 40, y=frame.y + frame.x)


def reloaded(fit, folder):
    fit.save(folder / "fit.nc")
    return bvs.load(folder / "fit.nc")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "template", "new"),
    [
        ("y ~ x", ". ~ . + z", "y ~ x + z"),
        ("y ~ 1", "~ . + z", "y ~ z"),
        ("y ~ x", ". ~ . - x", "y ~ 1"),
        ("y ~ x * g", ". ~ . - g:x", "y ~ x + g + x:g - g:x"),
        ("y ~ . - g", "log(.) ~ . - z", "log(y) ~ x + w"),
        ("y ~ . - g - w", "w ~ .", "w ~ x + z"),
        ("y ~ x + z + offset(log(w)) - 1", ". ~ .^2", "y ~ 0 + (x + z)^2 + offset(log(w))"),
        ("y ~ x + offset(w)", ". ~ . - offset(w)", "y ~ x"),
        ("y ~ x + (1|g)", ". ~ . - (1 | g) + (x | g)", "y ~ x + (x | g)"),
        ("y ~ x + (1 + x | g)", ". ~ . - (x|g)", "y ~ x"),
        ("y ~ x + offset(w)", ". ~ z", "y ~ z"),
        ("y ~ x", ". ~ z + . - 1", "y ~ z + (x) - 1"),
    ],
)
def test_a_dot_is_the_old_side(data, old, template, new):
    updated = bvs.stan_glm(old, data, seed=1).update(template)
    assert updated.model.design.formula == new


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "options"),
    [
        (bvs.stan_glm, {"prior": bvs.student_t(3, 0, {"x": 0.2}), "prior_aux": bvs.exponential(2)}),
        (bvs.stan_glm, {"prior": bvs.ssvs(inclusion=bvs.beta(2, 3), always="x"), "chains": 2}),
        (bvs.stan_glm, {"prior": bvs.lasso(2, 3), "offset": "log(z)"}),
        (bvs.select, {"slab": bvs.g_prior(9), "inclusion": {"x": 0.2}, "subset": "w > 1.2"}),
        (bvs.select, {"slab": bvs.chipman(), "heredity": False}),
    ],
)
def test_live_and_loaded_fits_keep_their_options(data, call, options, tmp_path):
    fit = call("y ~ x + g", data, seed=1, cores=1, **options)
    loaded = reloaded(fit, tmp_path)
    for formula, ways in {
        "y ~ x + g + w": [fit.update(". ~ . + w"), loaded.update(". ~ . + w", data=data)],
        "y ~ x": [loaded.update(". ~ . - g")],
    }.items():
        direct = call(formula, data, seed=1, cores=1, **options)
        assert [str(way) for way in ways] == [str(direct)] * len(ways)


@pytest.mark.slow
def test_options_change_and_the_frame_is_as_it_was_fitted(data):
    fit, before = bvs.stan_glm("y ~ x", data, prior=bvs.normal(0, 0.1), seed=1), data.copy()
    data.loc[:, "z"] = 0.0
    updated = fit.update(". ~ . + z", prior=None, seed=2)
    assert updated.draws().equals(bvs.stan_glm("y ~ x + z", before, seed=2).draws())
    assert len(fit.update(chains=2).update(subset="x > 2").draws()) == 2000


@pytest.mark.slow
def test_a_compared_fit_can_be_updated(data):
    fit = bvs.compare(["y ~ x", "y ~ z"], data=data, criteria="dic", seed=1).models["y ~ x"]
    assert fit.update(". ~ . + w").draws().equals(bvs.stan_glm("y ~ x + w", data, seed=1).draws())


@pytest.mark.slow
def test_a_compared_fit_keeps_the_comparisons_rows_under_another_prior(data):
    gaps = data.assign(z=data.z.mask(data.index < 3))
    fit = bvs.compare(["y ~ x", "y ~ z"], data=gaps, criteria="dic", seed=1).models["y ~ x"]
    other = fit.update(prior=bvs.normal(0, 1))
    assert other.model.design.dropped.count == 3
    expected = bvs.stan_glm("y ~ x", data[3:], prior=bvs.normal(0, 1), seed=1)
    assert other.draws().equals(expected.draws())
    assert len(other.update(". ~ . + w").fitted()) == 80


def test_what_a_loaded_fit_lacks_is_asked_for(data, tmp_path):
    loaded = reloaded(bvs.stan_glm("y ~ x + z", data, subset="w > 2", seed=1), tmp_path)
    with pytest.raises(FormulaError, match=r"no column 'w'.*data="):
        loaded.update(". ~ . + w")
    with pytest.raises(OptionError, match="subset= needs data="):
        loaded.update(". ~ . - z").update(subset=None)


def test_none_asks_a_refit_for_the_default(data):
    selected = bvs.select("y ~ x + z", data, seed=1, chains=2)
    assert len(selected.refit(chains=None, seed=None).draws()) == 4000


def test_a_refit_stays_marked(data):
    refit = bvs.select("y ~ x + z", data, seed=1).refit()
    assert str(refit.update(seed=2)) == str(bvs.select("y ~ x + z", data, seed=1).refit(seed=2))
    with pytest.raises(UnavailableError, match="chosen by a selection"):
        refit.update(". ~ . + z")


def test_a_file_of_format_1_needs_its_prior_again():
    old = bvs.load(FIXTURES / "v1" / "gaussian.nc")
    with pytest.raises(OptionError, match="Give prior= again"):
        old.update(". ~ 1")
    assert old.update(". ~ 1", prior=None).model_matrix().shape == (len(old.fitted()), 1)
