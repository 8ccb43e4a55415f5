"""The functions and operators that a formula may use, and the options that they take."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from bvs_stan.formula.limits import MAX_DEGREE, MAX_INTERVALS, MAX_SPLINE_COLUMNS


def _log_by_division(x: Any, base: float = math.e) -> Any:
    return np.log(x) / math.log(base)


def _log(x: Any, base: float = math.e) -> Any:
    """Exact at powers of 2 and 10, as in R. By division, floor(log(1000, 10)) would be 2."""
    return np.log2(x) if base == 2 else np.log10(x) if base == 10 else _log_by_division(x, base)


_UNARY: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": _log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "expm1": np.expm1,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "round": lambda x, digits=0: np.round(x, int(digits)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "qlogis": lambda p: np.log(p) - np.log1p(-p),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}

ARITHMETIC: dict[str, Callable[..., Any]] = _UNARY | {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    "log by division": _log_by_division,  # only in formulas that were saved with it
    "pmin": np.minimum,
    "pmax": np.maximum,
    "ifelse": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}

LOGICAL: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "!": np.logical_not,
}
# The value of one operand that settles each of these, whatever the others are.
CONNECTIVES = {"&": False, "|": True}

# For each function: how many operands it takes, and its options in positional order.
FUNCTIONS: dict[str, tuple[int, tuple[str, ...]]] = dict.fromkeys(_UNARY, (1, ())) | {
    "log": (1, ("base",)),
    "round": (1, ("digits",)),
    "pmin": (2, ()),
    "pmax": (2, ()),
    "ifelse": (3, ()),
    "scale": (1, ("center", "scale")),
    "center": (1, ()),
    "poly": (1, ("degree", "raw")),
    "bs": (1, ("df", "knots", "degree")),
    "ns": (1, ("df", "knots", "Boundary.knots")),
    "cut": (1, ("breaks", "labels", "include.lowest", "right", "dig.lab")),
    "is.na": (1, ()),
    "C": (1, ("ref", "levels")),
    "offset": (1, ()),
}
ALIASES = {"factor": "C", "as.factor": "C", "relevel": "C"}
SPLINE_DEGREE = 3

# These give several columns or none, so nothing more can be computed from them.
BASES, FACTORS = ("poly", "bs", "ns"), ("C", "cut")
WHOLE_TERM = (*BASES, *FACTORS, "offset")


def checked_options(
    function: str, options: dict[str, Any], error: Callable[[str], Exception]
) -> tuple[tuple[str, Any], ...]:
    """The options of a call as sorted pairs, once each is known to be valid."""
    for name in {"knots", "levels", "labels"} & options.keys():
        if not isinstance(options[name], tuple):
            options[name] = (options[name],)
    for name, value in options.items():
        valid, wanted = _OPTIONS[name]
        if not valid(value):
            raise error(f"{name} must be {wanted}")
    if {"df", "knots"} <= options.keys():
        raise error("give df or knots, not both")
    if function == "bs" and options.get("df", math.inf) < options.get("degree", SPLINE_DEGREE):
        raise error(f"df must be at least the degree, which is {SPLINE_DEGREE} unless given")
    if function == "cut":
        _check_cut(options, error)
    return tuple(sorted(options.items()))


def _check_cut(options: dict[str, Any], error: Callable[[str], Exception]) -> None:
    if (breaks := options.get("breaks")) is None:
        raise error("it needs breaks, as in cut(x, 4) or cut(x, c(0, 18, 65, Inf))")
    count = len(breaks) - 1 if isinstance(breaks, tuple) else int(breaks)
    if len(options.get("labels", range(count))) != count:
        raise error(f"labels must name each of the {count} intervals")


def _finite(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _increasing(values: object) -> bool:
    if not isinstance(values, tuple) or not all(isinstance(value, float) for value in values):
        return False
    return all(a < b for a, b in pairwise(values))


def _whole(least: int, most: int) -> tuple[Callable[[Any], bool], str]:
    return (
        lambda value: _finite(value) and value.is_integer() and least <= value <= most,
        f"a whole number from {least} to {most}",
    )


_OPTIONS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "base": (lambda v: _finite(v) and v > 0 and v != 1, "a positive number other than 1"),
    "digits": _whole(-15, 15),
    "center": (lambda v: isinstance(v, bool) or _finite(v), "TRUE, FALSE or a number"),
    "scale": (
        lambda v: isinstance(v, bool) or (_finite(v) and v > 0),
        "TRUE, FALSE or a positive number",
    ),
    "degree": _whole(1, MAX_DEGREE),
    **dict.fromkeys(
        ("raw", "right", "include.lowest"), (lambda v: isinstance(v, bool), "TRUE or FALSE")
    ),
    "df": _whole(1, MAX_SPLINE_COLUMNS),
    "knots": (
        lambda v: all(map(_finite, v)) and _increasing(v),
        "increasing numbers, as in c(1, 2)",
    ),
    "Boundary.knots": (
        lambda v: _increasing(v) and len(v) == 2 and all(map(_finite, v)),
        "two increasing numbers, as in c(0, 100)",
    ),
    "breaks": (
        lambda v: (_increasing(v) and len(v) > 2) or _whole(2, MAX_INTERVALS)[0](v),
        f"three or more increasing numbers, as in c(0, 18, Inf), or from 2 to {MAX_INTERVALS}",
    ),
    "labels": (lambda v: len(set(v)) == len(v), "a list of different labels"),
    "dig.lab": _whole(1, 17),
    "ref": (lambda v: not isinstance(v, tuple), "one level"),
    "levels": (lambda v: len(set(v)) == len(v), "a list of different levels"),
}
