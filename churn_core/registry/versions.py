"""A registered model's versions. Old ones are fetched only when they are asked for, since there may be thousands."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from mlflow.entities.model_registry import ModelVersion

from churn_core.registry.runs import HIDDEN, PREFIX

AWAITING, NOT_APPROVED = "awaiting-approval", "not-approved"  # the states of a submitted version, until it is approved
RECORD = f"{HIDDEN}record"  # a tag with what else is needed to recover the decision, if the ledger is lost
_FEW = 10  # after this many searches, listing all versions is likely to cost less than going on


def tag(version: ModelVersion, name: str) -> str | None:
    return version.tags.get(PREFIX + name)


def facts_of(version: ModelVersion) -> dict[str, str]:
    """Return what a version says of its decision, in its tags and in its record."""
    tags = {name.removeprefix(PREFIX): value for name, value in version.tags.items() if name.startswith(PREFIX)}
    with suppress(ValueError, TypeError):  # people can edit it
        return json.loads(version.tags.get(RECORD, "{}")) | tags
    return tags


def is_finished(version: ModelVersion) -> bool:
    return tag(version, "state") not in ("pending", "abandoned", AWAITING, NOT_APPROVED)


def lacks_approval(version: ModelVersion) -> bool:
    return tag(version, "state") in (AWAITING, NOT_APPROVED)


def _by_number(versions: Iterable[ModelVersion]) -> dict[int, ModelVersion]:
    return {int(each.version): each for each in sorted(versions, key=lambda each: int(each.version))}


class Versions(Mapping[int, ModelVersion]):
    """The versions by number, oldest first. To count them or loop over them lists them all; a look-up does not.

    `recent` are all those after `last_old`. `search` gives the model's versions that meet a condition of MLflow's.
    """

    def __init__(
        self,
        recent: Iterable[ModelVersion],
        last_old: int = 0,
        search: Callable[[str], Iterable[ModelVersion]] = lambda _: (),
    ) -> None:
        self.recent, self._last_old, self._search = _by_number(recent), last_old, search
        self._found: dict[str, dict[int, ModelVersion]] = {}

    @cached_property
    def _all(self) -> dict[int, ModelVersion]:
        return _by_number(self._search(f"version_number <= {self._last_old}") if self._last_old else ()) | self.recent

    def _including(self, condition: str) -> dict[int, ModelVersion]:
        """Return some versions, among which are all that meet the condition."""
        if not self._last_old or "_all" in vars(self) or len(self._found) > _FEW:
            return self._all
        if condition not in self._found:
            old = (each for each in self._search(condition) if int(each.version) <= self._last_old)
            self._found[condition] = _by_number(old) | self.recent
        return self._found[condition]

    def __getitem__(self, number: int) -> ModelVersion:
        if not (number and number <= self._last_old):
            return self.recent[number]
        known = next((found for found in self._found.values() if number in found), None)
        return (known or self._including(f"version_number = {number}"))[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def rolled_back(self) -> set[int]:
        """Return those that are tagged as rolled back."""
        found = self._including(f"tags.`{PREFIX}rolled_back` LIKE '_%'")
        return {number for number, version in found.items() if tag(version, "rolled_back")}

    def unfinished(self) -> set[int]:
        found = self._including(f"tags.`{PREFIX}state` != 'registered'")
        return {number for number, version in found.items() if not is_finished(version)}

    def awaiting(self) -> set[int]:
        """Return those that are tagged as awaiting approval."""
        found = self._including(f"tags.`{PREFIX}state` = '{AWAITING}'")
        return {number for number, version in found.items() if tag(version, "state") == AWAITING}

    def of_run(self, run: str) -> int | None:
        """Return the first version of a run's model, apart from those that lack approval."""
        found = self._including(f"run_id = '{run}'").items()
        return next((n for n, version in found if version.run_id == run and not lacks_approval(version)), None)

    def of_decision(self, run: str) -> ModelVersion | None:
        """Return the version that a decision registered."""
        found = self._including(f"tags.`{PREFIX}decision_run` = '{run}'")
        return next((version for version in found.values() if tag(version, "decision_run") == run), None)
