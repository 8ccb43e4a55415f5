"""The folder in which a study keeps its settings and each finished replication."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.errors import OptionError, StorageError
from bvs_stan.studies.replication import Outcome
from bvs_stan.tables import atomic_write

_SETTINGS = "study.json"
_FORMAT = 1


@dataclass(frozen=True)
class Journal:
    """Every file appears whole or not at all, so a kill at any moment leaves a sound journal."""

    folder: Path

    def settings(self) -> dict[str, Any] | None:
        """The settings of the study that was begun here, if one was."""
        if self.folder.exists() and not self.folder.is_dir():
            raise StorageError(f"path names the study's folder, but {self.folder} is a file.")
        file = self.folder / _SETTINGS
        if not file.exists():
            return None
        saved = _read(file)
        if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
            raise StorageError(f"{file} is not from a study of this release. Give another path.")
        return saved

    def begin(self, settings: dict[str, Any]) -> None:
        """Start the journal, or make sure that it was started with these settings."""
        if (saved := self.settings()) is not None:
            if changed := [name for name in settings if saved.get(name) != settings[name]]:
                raise self.refusal(f"other settings for {listing(changed, most=20)}")
            return
        if self._files():
            raise StorageError(f"{self.folder} has replications without their {_SETTINGS}.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Could not make {self.folder}: {error.strerror}.") from error
        _write(self.folder / _SETTINGS, {"format": _FORMAT, **settings})

    def refusal(self, difference: str) -> OptionError:
        return OptionError(
            f"The study in {self.folder} was begun with {difference}, so it cannot be resumed. "
            "Restore them, or give another path."
        )

    def read(self, shape: tuple[int, ...]) -> list[Outcome]:
        """The finished replications, whose values have this shape."""
        outcomes = []
        for file in self._files():
            saved = _read(file)
            try:
                values = np.array(saved["values"], float).reshape(shape)
                outcomes.append(Outcome(**saved | {"values": values}))
            except (LookupError, TypeError, ValueError) as error:
                raise StorageError(f"{file} is damaged. Delete it to run it again.") from error
        return outcomes

    def write(self, outcome: Outcome) -> None:
        file = self.folder / f"replication-{outcome.replication:06d}.json"
        _write(file, vars(outcome) | {"values": outcome.values.tolist()})

    def _files(self) -> list[Path]:
        # The strict pattern passes over the copies that editors and file syncing leave.
        files = self.folder.glob("replication-*.json")
        return sorted(file for file in files if re.fullmatch(r"replication-\d+", file.stem))


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise StorageError(f"Could not read {file}: {error}. Restore or delete it.") from error


def _write(file: Path, content: dict[str, Any]) -> None:
    with atomic_write(file) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")
