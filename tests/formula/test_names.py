"""An option names a term in any of its spellings, and no hint offers another term."""

import pytest
from pandas.testing import assert_frame_equal

import bvs_stan as bvs
from bvs_stan.errors import BvsError

FORMULA, QUICK = "y ~ a * x + z + I(z^2)", {"seed": 1, "prior_only": True}
USES = {
    "always": lambda d, name: bvs.select(FORMULA, d, always=name, **QUICK).inclusion(),
    "inclusion": lambda d, name: bvs.select(FORMULA, d, inclusion={name: 0.1}, **QUICK).inclusion(),
    "groups": lambda d, name: bvs.select(FORMULA, d, **QUICK).inclusion({"some": [name]}),
    "prior": lambda d, name: bvs.stan_glm(
        FORMULA, d, prior=bvs.normal(0, {name: 0.1}), **QUICK
    ).prior_summary(),
}


@pytest.mark.parametrize("option", USES)
@pytest.mark.parametrize(("typed", "name"), [("x:a", "a:x"), ("I(`z` ^ 2)", "I(z^2)")])
def test_another_spelling_is_the_same_term(frame, option, typed, name):
    assert_frame_equal(USES[option](frame, typed), USES[option](frame, name))


@pytest.mark.slow
def test_a_column_and_a_plot_take_either_order(frame):
    assert_frame_equal(USES["prior"](frame, "x:a[v]"), USES["prior"](frame, "a[v]:x"))
    axes = bvs.stan_glm(FORMULA, frame, **QUICK).plot(pars="x:a").axes[0]
    assert {label.get_text() for label in axes.get_yticklabels()} == {"a[v]:x", "a[w]:x"}


@pytest.mark.parametrize("option", USES)
@pytest.mark.parametrize("absent", ["a:z", "I(z^3)", "x:a:z"])
def test_a_term_that_is_absent_gets_no_guess(frame, option, absent):
    with pytest.raises(BvsError, match=r"not a term\. The choices are"):
        USES[option](frame, absent)


def test_a_slip_gets_a_guess_and_a_repeat_is_refused(frame):
    with pytest.raises(BvsError, match="Did you mean 'a:x'"):
        USES["always"](frame, "X:a")
    with pytest.raises(BvsError, match="one term twice"):
        bvs.select(FORMULA, frame, inclusion={"a:x": 0.1, "x:a": 0.2})
