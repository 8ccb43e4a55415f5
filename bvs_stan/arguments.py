"""Checks of users' arguments, with messages that name the argument."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from bvs_stan import r_names
from bvs_stan.errors import BvsError, OptionError

P = ParamSpec("P")
T = TypeVar("T")

# The name of an index whose numbers each stand for a `Line`: millions would be slow to make.
LINES = "line in the file"

FEW_CHOICES = 24


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an int of at least `least`."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or value < least:  # type: ignore[operator]
        raise OptionError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def number(
    name: str,
    value: object,
    above: float = -math.inf,
    below: float = math.inf,
    error: type[BvsError] = OptionError,
) -> float:
    """`value` as a finite float strictly between the bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        bounds = [f" above {above:g}"] * (above > -math.inf)
        bounds += [f" below {below:g}"] * (below < math.inf)
        raise error(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")
    return float(value)


def flag(name: str, value: object, error: type[BvsError] = OptionError) -> bool:
    """`value`, if it is True or False."""
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise error(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    """`value`, if it is one of the allowed words."""
    if not isinstance(value, str) or value not in allowed:
        raise OptionError(f"{name} must be one of {choices(allowed)}, not {value!r}.")
    return value


def one_or_several(given: object) -> list[Any]:
    """A collection's items, or else a list of the one thing given, which may be text."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def refuse_unknown(lead: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse an option that is not known, in a sentence that starts with `lead`, as "mle has"."""
    for name in given:
        if name not in known:
            advice = r_names.OPTIONS.get(name) or suggestion(name, known)
            raise OptionError(f"{lead} no option {name!r}. {advice}")


def refusing_other_options(call: Callable[P, T]) -> Callable[P, T]:
    """Answer an unknown keyword with advice, and leave the call's signature as it is."""
    known = [name for name in signature(call).parameters if name != "self"]

    @wraps(call)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        refuse_unknown(f"{call.__name__} has", options, known)
        return call(*arguments, **options)

    return checked


def listing(values: Iterable[object], most: int = 6) -> str:
    """The values for a message: text quoted, and a long list cut short."""
    items: list[Any] = list(values)
    first = map(Line, items[:most]) if _are_lines(values) else items[:most]
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in first]
    return ", ".join(shown) + (f" and {len(items) - most} more" if len(items) > most else "")


class Line(int):
    """The label of a row that is known by its line in a file, and says so in a message."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"line {int(self)}"


def rows_named(labels: Collection[object], most: int = 5) -> str:
    """The rows for a message, as "row 3", "rows 'a', 'b'" or "line 5, line 6"."""
    if _are_lines(labels) or any(isinstance(label, Line) for label in labels):
        return listing(labels, most)
    return f"{'rows' if len(labels) > 1 else 'row'} {listing(labels, most)}"


def shown_labels(labels: Iterable[Any]) -> list[object]:
    """A few of an index's labels, each as it should be shown on its own."""
    return [*map(Line, labels)] if _are_lines(labels) else [*labels]


def _are_lines(labels: object) -> bool:
    return getattr(labels, "name", None) == LINES


def suggestion(name: object, known: Iterable[object]) -> str:
    """Sentences that offer the nearest known name, and the others if they are few."""
    names = [str(item) for item in known]
    folded = {item.casefold(): item for item in reversed(names)}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return offer([folded[one] for one in near], names)


def offer(near: Sequence[str], names: Collection[str]) -> str:
    """The `near` name, if there is one; and all the names if they are few, or else some."""
    every = f"The choices are {choices(names)}."
    if not near:
        return every
    return f"Did you mean {near[0]!r}?" + f" {every}" * (1 < len(names) <= FEW_CHOICES)


def choices(names: Collection[object]) -> str:
    """All of a few names, or the first of many."""
    return listing(names, FEW_CHOICES if len(names) <= FEW_CHOICES else 12)
