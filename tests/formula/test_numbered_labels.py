"""Labels that carry their order as a prefix are not numbers held as text."""

import pandas as pd

from bvs_stan.formula import build_designs


def test_a_numbered_label_is_a_plain_level():
    data = pd.DataFrame({"y": range(8), "arm": ["0_placebo", "1_drug"] * 4})
    assert build_designs(["y ~ arm"], data)[0].notes == ()
    assert "held as text" in build_designs(["y ~ arm"], data.assign(arm=["0", "1"] * 4))[0].notes[0]


def test_so_is_an_item_of_a_numbered_list():
    data = pd.DataFrame({"y": range(8), "school": ["2. HS Grad", "3) Some College"] * 4})
    assert build_designs(["y ~ school"], data)[0].notes == ()
