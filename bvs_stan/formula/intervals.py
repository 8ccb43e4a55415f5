"""The intervals into which `cut` divides a number, as R makes and names them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.formula.columns import level_label

OUTSIDE = "outside the breaks"


def equal_breaks(x: FloatArray, count: int) -> FloatArray:
    """The ends of intervals of one width, with the outer two moved just past the data."""
    breaks = np.linspace(x.min(), x.max(), count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * (np.ptp(x) or 1) / 1000
    return breaks


def interval_numbers(x: FloatArray, breaks: Sequence[float], options: Mapping[str, Any]) -> Any:
    """Each value's interval, counted from zero; for one in none, the number of intervals."""
    right, count = options.get("right", True), len(breaks) - 1
    found = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if options.get("include.lowest"):
        found[x == breaks[0 if right else -1]] = 0 if right else count - 1
    return np.where(found < 0, count, found)


def interval_labels(breaks: Sequence[float], options: Mapping[str, Any]) -> list[str]:
    """The given labels, or such as `(0,18]`, to as many digits as tell the breaks apart."""
    if "labels" in options:
        return list(map(level_label, options["labels"]))
    for digits in range(int(options.get("dig.lab", 3)), 18):
        ends = [f"{end:z.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    right = options.get("right", True)
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if options.get("include.lowest") and right:
        labels[0] = f"[{labels[0][1:]}"
    elif options.get("include.lowest"):
        labels[-1] = f"{labels[-1][:-1]}]"
    return labels
