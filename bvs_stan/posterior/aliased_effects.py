"""Effects that the data cannot determine, because no fitted row shows the change compared."""

import numpy as np
from scipy.linalg import null_space

from bvs_stan.arrays import FloatArray, tall_blocks, triangular_factor
from bvs_stan.formula.counterfactuals import NOTHING, Part
from bvs_stan.model import Model
from bvs_stan.posterior.contrasts import Contrasts

# A direction this much shorter than the longest is rounding, as is this share of a change.
_NULL, _OFF = 1e-9, 1e-6


def aliased_effects(model: Model, every: list[Contrasts], ratio: bool) -> list[str]:
    """The labels of the effects that move with coefficients which only the prior tells apart."""
    if not model.examinable:
        return []
    x, first = model.observations.reduced.x, int(model.design.intercept)
    factor = triangular_factor(x[rows] for rows in tall_blocks(*x.shape))
    norms = np.linalg.norm(factor, axis=0)
    norms[norms == 0] = 1
    null = null_space(factor / norms, _NULL)[first:]
    if not null.size:
        return []
    sizes = 1 / norms[first:]

    def along(part: Part) -> tuple[FloatArray, FloatArray]:
        """By row: its place along each undetermined direction, and its whole length."""
        own = part.x * sizes[part.columns]
        rows = slice(None) if part.pattern is None else part.pattern
        return (own @ null[part.columns])[rows], np.abs(own).sum(axis=1, keepdims=True)[rows]

    def differ(one: Part, other: Part) -> bool:
        (here, length), (there, other_length) = along(one), along(other)
        return bool((np.abs(here - there) > _OFF * (length + other_length)).any())

    labels: list[str] = []
    for one in every:
        if (wanted := one.scenarios) is None:
            continue
        start, *ends = [NOTHING] * wanted.slope + [*wanted.added]
        # Only a difference under the identity link is the same wherever it starts.
        adrift = (ratio or model.family.link != "identity") and differ(
            start, wanted.removed or NOTHING
        )
        pairs = zip(one.changes, ends, strict=True)
        labels += [label for label, end in pairs if adrift or differ(end, start)]
    return labels
