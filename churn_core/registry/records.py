"""The files that later commands need: row memories, profiles, settings, a validator's evidence, and trials.

They are stored among the experiment's artifacts but outside any run's, so deleting a run leaves them.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from churn_core.legacy.decisions import record_folders
from churn_core.models.formats import STORE_FORMAT
from churn_core.registry.connection import Store, if_present
from churn_core.registry.locations import files_at, names_in

T = TypeVar("T")
ROWS_FILE = "rows.npz"
PROFILE_FILE = "profile.json"
PASSED_FOLDER = "before_refit"
TERMS_FILE = "trial.json"
DIFFS_FILE = "diffs.parquet"
LABELS_FILE = "labels.parquet"
REGISTERED_FOLDER = "registered"
POPULATION_FILE = "population.json"
SETTINGS_FILE = "settings.json"
EVIDENCE_FILE = "evidence.json"
OF_A_CANDIDATE = (ROWS_FILE, PROFILE_FILE, PASSED_FOLDER, POPULATION_FILE, SETTINGS_FILE, EVIDENCE_FILE)
_ALL = (*OF_A_CANDIDATE, TERMS_FILE, DIFFS_FILE, LABELS_FILE)


@dataclass(frozen=True)
class Records:
    """The record files of one run. `root` is its experiment's artifact location."""

    store: Store
    root: str
    run: str

    @property
    def _own(self) -> str:
        return f"{self.root}/records/{self.run}"

    @cached_property
    def files(self) -> list[tuple[str, str]]:
        """The name and location of each file. Any older location comes first, since its copy may be unfinished."""
        places = [*record_folders(if_present(self.store.client.get_run, self.run)), self._own]
        return [(name, place) for place in places for name in sorted(names_in(place)) if name in _ALL]

    def __contains__(self, name: str) -> bool:
        return name in dict(self.files)

    def read(self, name: str, load: Callable[[Path], T]) -> T | None:
        for place in (place for found, place in self.files if found == name):
            with TemporaryDirectory(prefix="dechurn-") as scratch:
                return load(Path(files_at(place).download_artifacts(name, scratch)))
        return None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a temporary folder whose content is stored when the block ends."""
        with TemporaryDirectory(prefix="dechurn-") as scratch:
            yield Path(scratch)
            if any(Path(scratch).iterdir()):
                files_at(self._own).log_artifacts(scratch)

    def note_registration(self, decision: str) -> None:
        """Write a marker file that says that this run's model is being registered as a version.

        A copy of the database that shares these files can then tell that the model is in use.
        """
        with self.writing() as folder:
            (folder / REGISTERED_FOLDER).mkdir()
            (folder / REGISTERED_FOLDER / decision).write_text(json.dumps({"format": STORE_FORMAT}), encoding="utf-8")

    def registrations(self) -> set[str]:
        """Return the ids of the decisions that began to register this run's model."""
        return names_in(self._own, REGISTERED_FOLDER)

    def gather(self) -> None:
        """Copy in the files that lie in an older location."""
        with self.writing() as folder:
            for name, place in self.files:
                if place != self._own:
                    files_at(place).download_artifacts(name, str(folder))
