"""Numbers that a float has rounded, where the rounding would decide a level or a test."""

import numpy as np
import pandas as pd
import pytest

import bvs_stan as bvs
from bvs_stan.errors import DataError, DataWarning
from bvs_stan.formula import build_designs

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.normal(size=60),
        "id": 10**17 + 3 * (np.arange(60) // 3),
        "dose": np.tile([0.1, 0.2, 0.5], 20),
    }
)


def design_of(formula, data, **options):
    return build_designs([formula], data, **options)[0]


@pytest.mark.parametrize("formula", ["y ~ (1 | id)", "y ~ (1 | C(id))", "y ~ C(id)"])
def test_a_gap_among_long_identifiers_merges_no_groups(formula, tmp_path):
    gapped = DATA.assign(id=DATA["id"].astype("Int64").mask(DATA.index == 5))
    gapped.to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(DataWarning), pytest.raises(DataError, match="last digits are lost"):
        design_of(formula, bvs.read_table(tmp_path / "a.csv"))


def test_long_identifiers_serve_whole_but_not_rounded_in_new_rows():
    design = design_of("y ~ (1 | id)", DATA)
    assert design.encode(DATA).groups[0].level.tolist() == np.repeat(range(20), 3).tolist()
    with pytest.raises(DataError, match="last digits are lost"):
        design.encode(DATA.astype({"id": float}))


def test_single_precision_loses_digits_sooner_and_round_numbers_lose_none():
    with pytest.raises(DataError, match="last digits are lost"):
        design_of("y ~ (1 | day)", DATA.assign(day=np.float32(20240101 + DATA.index // 3)))
    atoms = DATA.assign(atoms=np.tile([1e16, 3e17, 2.5e23], 20))
    assert len(design_of("y ~ C(atoms)", atoms).columns) == 2


@pytest.mark.parametrize(
    "term",
    [
        "I({} > 0.1)",
        "I(0.2 >= {})",
        "I(-{} == -0.1)",
        "I({} %in% c(0.1))",
        "cut({}, c(0, 0.1, 1))",
    ],
)
def test_a_limit_that_single_precision_misses_is_refused_until_rounded(term, tmp_path):
    DATA[["y", "dose"]].astype({"dose": "float32"}).to_stata(tmp_path / "a.dta", write_index=False)
    single = bvs.read_table(tmp_path / "a.dta")
    with pytest.raises(DataError, match="single precision"):
        design_of(f"y ~ {term.format('dose')}", single)
    rounded = design_of(f"y ~ {term.format('round(dose, 4)')}", single)
    assert (rounded.x == design_of(f"y ~ {term.format('dose')}", DATA).x).all()


def test_a_subset_loses_no_rows_to_single_precision():
    single = DATA.astype({"dose": "float32"})
    with pytest.raises(DataError, match=r"0\.2 is really 0\.20000000298"):
        design_of("y ~ dose", single, subset="dose <= 0.2")
    assert len(design_of("y ~ dose", single, subset="dose < 0.5").x) == 40
    assert len(design_of("y ~ dose", DATA.assign(n=20240100), subset="n < 20240101").x) == 60
