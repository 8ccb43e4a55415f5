"""Finding the term or coefficient that a name in an option stands for."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import TypeVar

from bvs_stan.arguments import listing
from bvs_stan.errors import BvsError, OptionError

T = TypeVar("T")


def find_name(
    option: str,
    name: object,
    known: Collection[str],
    error: type[BvsError] = OptionError,
    otherwise: str = "not a term",
) -> str:
    """The known name that is this one, but for spaces, backticks and b:a for a:b."""
    if isinstance(name, str):
        if name in known:
            return name
        parts = _parts(name)
        if len(same := [one for one in known if _parts(one) == parts]) == 1:
            return same[0]
    raise error(f"{option} names {name!r}, which is {otherwise}. {_hint(str(name), known)}")


def by_known_name(
    option: str, values: Mapping[str, T], known: Collection[str], error: type[BvsError]
) -> dict[str, T]:
    """A dict of a user's, under the known names that its keys stand for."""
    found = {find_name(option, name, known, error): value for name, value in values.items()}
    if len(found) < len(values):
        raise error(f"{option} names one term twice, among {listing(values)}. Keep one of them.")
    return found


def _parts(name: str) -> list[str]:
    """The variables of an interaction, in order, without spaces or backticks."""
    return sorted(re.sub(r"[\s`]", "", name).split(":"))


def _hint(name: str, known: Collection[str]) -> str:
    """The nearest name if this one looks misspelt. Other variables or numbers are another term."""
    parts, signs = _parts(name), _signs(name)
    misspelt = not {part for one in known for part in _parts(one)}.issuperset(parts)
    alike = {one: ":".join(_parts(one)) for one in known if misspelt and _signs(one) == signs}
    if near := get_close_matches(":".join(parts).casefold(), map(str.casefold, alike.values()), 1):
        return f"Did you mean {next(one for one in alike if alike[one].casefold() == near[0])!r}?"
    return f"The choices are {listing(known, most=12)}."


def _signs(name: str) -> list[str]:
    return sorted(re.findall(r"\d+|[:(\[^]", name))
