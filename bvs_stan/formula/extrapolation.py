"""New rows that lie far outside the fitted ones."""

from collections.abc import Sequence

import numpy as np

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataWarning, warn
from bvs_stan.formula.rows import Rows

_MOST_NAMED = 3


def warn_if_far_out(rows: Rows, labels: Sequence[str], low: FloatArray, high: FloatArray) -> None:
    """Name the columns in which a row is beyond the fitted range by more than its width."""
    far = (rows.x < 2 * low - high) | (rows.x > 2 * high - low)
    if not (columns := np.flatnonzero(far.any(axis=0))).size:
        return
    ranges = [
        f"{labels[j]} is {rows.x[far[:, j].argmax(), j]:.6g}, and was fitted from {low[j]:.6g} to "
        f"{high[j]:.6g}"
        for j in columns[:_MOST_NAMED]
    ]
    index = rows.index[far.any(axis=1)]
    warn(
        f"{len(index)} of the {len(rows.index)} new rows ({rows_named(index)}) lie far outside the "
        f"fitted range: {'; '.join(ranges)}. Such a prediction rests on the model's form, not on "
        "the data. Check the units.",
        DataWarning,
    )
