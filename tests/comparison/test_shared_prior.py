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


@pytest.mark.parametrize("name", ["x2", "x0:x1"])
def test_a_name_that_no_formula_has_or_that_one_spells_otherwise_is_refused(name):
    with pytest.raises(PriorError, match=f"'{name}', which is not a term"):
        compared(["y ~ x0 * x1", "y ~ x1:x0"], bvs.normal(0, {name: 1}))
