"""Finding the term or coefficient that a name in an option stands for."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import TypeAlias, TypeVar

from bvs_stan.arguments import listing, offer
from bvs_stan.errors import BvsError, OptionError

T = TypeVar("T")
Spelling: TypeAlias = tuple[str, ...]


def spelling(name: str) -> Spelling:
    """The same for `a:log(x, 2)` and `log(x,2):a`: sorted parts, without spaces or backticks."""
    return tuple(sorted(re.sub(r"[\s`]", "", name).split(":")))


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
        parts = spelling(name)
        if len(same := [one for one in known if spelling(one) == parts]) == 1:
            return same[0]
    raise error(f"{option} names {name!r}, which is {otherwise}. {_hint(str(name), known)}")


def by_known_name(
    option: str,
    values: Mapping[str, T],
    known: Collection[str],
    error: type[BvsError] = OptionError,
    otherwise: str = "not a term",
) -> dict[str, T]:
    """A dict of a user's, under the known names that its keys stand for."""
    found = {
        find_name(option, name, known, error, otherwise): value for name, value in values.items()
    }
    if len(found) < len(values):
        raise error(f"{option} names one term twice, among {listing(values)}. Keep one of them.")
    return found


def _hint(name: str, known: Collection[str]) -> str:
    """The nearest name if this one looks misspelt. Other variables or numbers are another term."""
    parts, signs = spelling(name), _signs(name)
    misspelt = not {part for one in known for part in spelling(one)}.issuperset(parts)
    alike = {_folded(one): one for one in known if misspelt and _signs(one) == signs}
    return offer([alike[one] for one in get_close_matches(_folded(name), alike, 1)], known)


def _folded(name: str) -> str:
    return ":".join(spelling(name.casefold()))


def _signs(name: str) -> list[str]:
    return sorted(re.findall(r"\d+|[:(\[^]", name))
