"""Labels that carry their order as a prefix are not numbers held as text."""

import pandas as pd

from bvs_stan.formula import build_designs


def test_a_numbered_label_is_a_plain_level():
    data = pd.DataFrame({"y": range(8), "arm": ["0_placebo", "1_drug"] * 4})
    assert build_designs(["y ~ arm"], data)[0].notes == ()
    assert "held as text" in build_designs(["y ~ arm"], data.assign(arm=["0", "1"] * 4))[0].notes[0]
