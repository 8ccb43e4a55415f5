"""Results at the edges of what a page or a table has to show."""

from dataclasses import replace

import numpy as np
import pytest

import bvs_stan as bvs
from bvs_stan.errors import SamplingWarning

DATA = bvs.datasets.lesson(n=60, seed=1)


def test_numbering_a_repeated_name_loses_no_model():
    fits = [bvs.mle(formula, DATA) for formula in ("y ~ 1", "y ~ x1", "y ~ x2")]
    table = bvs.compare(dict(zip([1, "1", "1 (2)"], fits, strict=True))).table
    assert table["aic"].to_dict() == {"1": fits[0].aic, "1 (3)": fits[1].aic, "1 (2)": fits[2].aic}


def test_a_likelihood_ratio_test_prints_control_codes_as_text():
    data = DATA.rename(columns={"x2": "a\x1b[2J"})
    result = bvs.lr_test(bvs.mle("y ~ x1", data), bvs.mle("y ~ x1 + `a\x1b[2J`", data))
    assert r"a\x1b[2J" in repr(result) and "\x1b" not in repr(result)


@pytest.mark.slow
def test_a_projection_without_a_size_is_still_reported_on_new_rows(tmp_path):
    with pytest.warns(SamplingWarning, match="no size is suggested"):
        found = bvs.project(bvs.stan_glm("y ~ x1 + x2", DATA, seed=1), max_terms=1)
    page = bvs.report(found, tmp_path / "page.html", new=DATA).read_text(encoding="utf-8")
    assert "Scores on the new rows" in page and "the submodel" not in page


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Pareto k is high")
def test_rounding_at_even_odds_does_not_put_a_term_in(tmp_path):
    fit = bvs.select("y ~ x1 + x2", DATA, seed=1)
    even = replace(fit.posterior.selection, pip=np.array([1, 0.5 + 1e-15]))
    fit = replace(fit, posterior=replace(fit.posterior, selection=even))
    page = bvs.report(fit, tmp_path / "page.html").read_text(encoding="utf-8")
    assert "keeps 1 of the 2 terms" in page and "rises with &#39;x1&#39;." in page
    assert "x2 flips: out as fitted, in under" in repr(bvs.sensitivity(fit))
