"""One prior, given to formulas that differ in their terms."""

import pandas as pd
import pytest
from truth import regression

import bvs_stan as bvs
from bvs_stan.errors import PriorError

DATA = regression("gaussian", 60, 3)
COV = pd.DataFrame([[4, 1], [1, 9]], ["x1", "x0"], ["x1", "x0"])


def compared(formulas, prior):
    return bvs.compare(formulas, data=DATA, prior=prior, criteria="dic", seed=1, cores=1).models


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shared", "small", "own"),
    [
        (bvs.normal(0, {"x1": 1, "x0": 5}), "y ~ x0", bvs.normal(0, 5)),
        (bvs.multi_normal([1, 2], COV), "y ~ x0", bvs.multi_normal([2], [[9]])),
        (bvs.ssvs(inclusion={"x0": 0.3}, always="x1"), "y ~ x0", bvs.ssvs(inclusion=0.3)),
        (bvs.ssvs(), "y ~ 1", None),
    ],
)
def test_a_smaller_model_gets_its_own_part_of_the_prior(shared, small, own):
    fit = compared(["y ~ x0 + x1", small], shared)[small]
    assert fit.draws().equals(bvs.stan_glm(small, DATA, prior=own, seed=1, cores=1).draws())


def test_a_name_that_no_formula_has_is_refused():
    with pytest.raises(PriorError, match="'x2', which is not a term"):
        compared(["y ~ x0 * x1", "y ~ x1:x0"], bvs.normal(0, {"x2": 1}))


def test_a_name_applies_to_each_spelling_of_its_term_and_to_no_other_model():
    fits = compared(["y ~ x0 * x1", "y ~ x1:x0", "y ~ x0"], bvs.normal(0, {"x1 : x0": 0.3}))
    assert fits["y ~ x0 * x1"].prior_summary().at["x0:x1", "scale"] == 0.3
    assert fits["y ~ x1:x0"].prior_summary().at["x1:x0", "scale"] == 0.3
