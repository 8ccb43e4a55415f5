"""How the format describes an object: by keys of its own, which outlive the class's names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from bvs_stan.errors import StorageError


@dataclass(frozen=True)
class Record:
    """The keys under which files hold a dataclass.

    Attributes
    ----------
    always
        The keys that every file has, separated by spaces.
    added
        The keys that older files lack, each with the value that such a file implies: a constant,
        or a function of the dict of values before it. Never the class's default, which may change.
    renamed
        By key, the name of the class's field, where the two differ.
    """

    kind: type
    always: str
    added: Mapping[str, Any] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_all_fields(cls, kind: type) -> Self:
        """The record whose keys are the names that the class's fields have today."""
        return cls(kind, " ".join(_field_names(kind)))

    @property
    def field_by_key(self) -> dict[str, str]:
        return {key: self.renamed.get(key, key) for key in (*self.always.split(), *self.added)}

    def check(self) -> None:
        """Refuse a description that would lose a field."""
        if differing := set(self.field_by_key.values()) ^ set(_field_names(self.kind)):
            raise StorageError(
                f"{self.kind.__name__} and its record in bvs_stan/storage/schema.py differ in "
                f"{sorted(differing)}. See docs/contributing/saved-format.md."
            )

    def values_of(self, instance: Any) -> dict[str, Any]:
        """What to save of an instance, by key."""
        self.check()
        return {key: getattr(instance, name) for key, name in self.field_by_key.items()}

    def build(self, saved: Mapping[str, Any]) -> Any:
        """The instance that a file's values describe."""
        # Ignoring a later release's key, such as one for weights, would give wrong numbers.
        if unknown := saved.keys() - self.field_by_key.keys():
            raise StorageError(
                f"it holds {min(unknown)!r}, which only a newer release knows. Upgrade bvs_stan."
            )
        values = {key: saved[key] for key in self.always.split()}
        for key, implied in self.added.items():
            if key in saved:
                values[key] = saved[key]
            else:
                values[key] = implied(values) if callable(implied) else implied
        return self.kind(**{name: values[key] for key, name in self.field_by_key.items()})


def _field_names(kind: type) -> list[str]:
    return [one.name for one in fields(kind) if one.init]
