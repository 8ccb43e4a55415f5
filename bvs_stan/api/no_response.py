"""A prior-only model of data that has no response.

Every layer expects a response, so such a model holds a stand-in that `has_response` hides. Its
priors need no response if they come out the same beside two different stand-ins.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.errors import FormulaError, OptionError, PriorError
from bvs_stan.formula.tokens import quote
from bvs_stan.model import Model
from bvs_stan.model.observations.observed import NO_RESPONSE


def model_of(
    formula: str,
    frame: pd.DataFrame,
    options: Mapping[str, Any],
    build: Callable[[str, pd.DataFrame], Model],
) -> Model:
    """`build(formula, frame)`, with a stand-in if a prior-only call's response is not there."""
    if not isinstance(formula, str) or "~" not in formula:
        return build(formula, frame)
    left, right = formula.split("~", 1)
    name, family = left.strip().strip("`"), options.get("family")
    if not options.get("prior_only"):
        if name == NO_RESPONSE:
            raise FormulaError("Only a prior_only fit can do without a response. Name one.")
        return build(formula, frame)
    if name not in ("", NO_RESPONSE) and not (family and _is_absent(name, left, frame)):
        return build(formula, frame)
    if family is None:
        raise OptionError(
            "With no response to choose it by, name the family, as family='binomial'."
        )
    frame, place = frame.drop(columns=name, errors="ignore"), np.arange(len(frame))
    stand_ins = place % 7, 3 * (place % 5) + 2
    if family == "binomial":
        stand_ins = place % 2, 1 * (place % 3 == 0)
    first, second = (
        build(f"{quote(NO_RESPONSE)} ~{right}", frame.assign(**{NO_RESPONSE: y})) for y in stand_ins
    )
    one, other = _priors(first), _priors(second)
    if needy := [option for option in one if not _same(one[option], other[option])]:
        raise PriorError(
            f"There is no response, from which {listing(needy)} would take a location or scale. "
            "Write such a prior in the data's units, as in normal(0, 10), or give the response."
        )
    return first


def _is_absent(name: str, written: str, frame: pd.DataFrame) -> bool:
    """Whether the left side names one column, which the frame lacks or has no values in."""
    if name in frame.columns:
        return bool(frame[name].isna().to_numpy().all())
    return written.strip() in (quote(name), f"`{name}`")


def _priors(model: Model) -> dict[str, Any]:
    priors = model.priors
    slopes = "slab" if model.structure == "select" else "prior"
    own = {one.option: priors.auxiliary[one.name] for one in model.family.auxiliaries}
    if priors.groups:
        own |= {f"prior_sd of {label}": one for label, one in priors.groups.sd.items()}
    first = {slopes: priors.slopes} if model.design.columns else {}
    return first | ({"prior_intercept": priors.intercept} if model.design.intercept else {}) | own


def _same(one: Any, other: Any) -> bool:
    """Whether two priors print alike, and have the same numbers but for rounding."""
    pairs = zip(one.table().values(), other.table().values(), strict=True)
    return one.describe() == other.describe() and all(
        np.allclose(a, b, 1e-9, 0, equal_nan=True)
        for a, b in pairs
        if np.asarray(a).dtype.kind == "f"
    )
