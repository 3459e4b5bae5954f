"""A snapshot of a model's ledger and registry, and what follows from it alone, such as who the champion is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from shlex import quote

from churn_core.errors import InputError
from churn_core.registry.archive import AnyEntry
from churn_core.registry.ledger import Entry
from churn_core.registry.versions import AWAITING, Versions, facts_of, is_finished

ALIAS = "champion"


class UnclearChampion(InputError):
    """Somebody changed the registry so that it no longer says which version is live."""


def passed_over(entries: Iterable[AnyEntry], alias: int | None = None) -> set[int]:
    """Return the versions that going back to an earlier one has withdrawn, and that have not served since.

    Each decision shows who the champion was at its time, and `alias` who it is now.
    """
    champions = [number for entry in entries for number in (entry.anchor_version, entry.version)]
    found, highest, last = set[int](), 0, 0
    for number in filter(None, [*champions, alias]):
        if number != last:
            highest, last = max(highest, number), number
            found.update(range(number + 1, highest + 1))
            found.discard(number)
    return found


def _numbers(versions: list[int]) -> str:
    return f"version{'s' * (len(versions) > 1)} {', '.join(map(str, versions))}"


@dataclass(frozen=True, eq=False)
class RegistryState:
    name: str
    lineage: int | None  # None if the model is not registered
    aliases: Mapping[str, int]
    versions: Versions
    ledger: Sequence[AnyEntry]  # oldest first
    stages: Mapping[str, int] = field(default_factory=dict)  # the newest version in each stage

    @cached_property
    def unfinished(self) -> list[Entry]:
        return [entry.whole for entry in self.ledger if not entry.done]

    @cached_property
    def history(self) -> list[AnyEntry]:
        """The decisions that have taken effect."""
        waiting = self.waiting
        return [entry for entry in self.ledger if entry is not waiting]

    @cached_property
    def waiting(self) -> Entry | None:
        """The change of champion that is decided but has not moved the alias yet, if there is one."""
        unmoved = (entry for entry in self.unfinished if entry.changes_champion and not entry.moved)
        return next((e for e in unmoved if not e.version or e.version != self.aliases.get(ALIAS)), None)

    @cached_property
    def entries(self) -> list[AnyEntry]:
        """The history, without the entries about versions of a deleted model of the same name."""
        return [
            entry
            for entry in self.history
            if not (entry.version or entry.anchor_version) or (self.lineage and entry.lineage == self.lineage)
        ]

    @cached_property
    def changes(self) -> list[AnyEntry]:
        return [entry for entry in self.entries if entry.version]

    def in_stage(self, *stages: str) -> list[int]:
        return [number for number, version in self.versions.items() if version.current_stage in stages]

    def is_archived(self, number: int | None) -> bool:
        """Return whether a version is in MLflow's stage Archived."""
        version = self.versions.get(number or 0)
        return version is not None and version.current_stage == "Archived"

    def other_in_production(self, number: int) -> int | None:
        """Return the newest version in Production, apart from this one."""
        newest = self.stages.get("Production")
        return max(set(self.in_stage("Production")) - {number}, default=None) if newest == number else newest

    @cached_property
    def _finished(self) -> list[int]:
        return [number for number, version in self.versions.items() if is_finished(version)]

    @cached_property
    def _rolled_back(self) -> set[int]:
        """The versions that were rolled back, whether by a decision or by moving the alias.

        Going back to a version withdraws all later ones. A version's tag counts too, in case a decision was lost.
        """
        if found := passed_over(self.entries, self.aliases.get(ALIAS)):
            found -= self.versions.unfinished()
        return found | self.versions.rolled_back()

    @cached_property
    def withdrawn(self) -> set[int]:
        """The versions that were rolled back, including deleted ones."""
        return self._rolled_back - {self.aliases.get(ALIAS)}

    def withdrawn_keys(self) -> dict[str, int]:
        """Return the rolled-back versions, keyed by the digest of the data and settings that made them."""
        keys = {e.version: e.candidate_key for e in self.changes if not e.restores}

        def key_of(number: int) -> str | None:
            if key := keys.get(number):
                return key
            return facts_of(version).get("candidate_key") if (version := self.versions.get(number)) else None

        return {key: number for number in sorted(self.withdrawn) if (key := key_of(number))}

    @property
    def champion(self) -> int | None:
        """The champion's version, or None if there is no version. Raises `UnclearChampion` rather than guess."""
        self.require_clear()
        return self.clear_champion

    def require_clear(self) -> None:
        if doubt := self._resolved[1]:
            raise UnclearChampion(
                f"It is unclear which version of {self.name} is the champion: {doubt}.",
                f"Name it with dechurn promote --model {quote(self.name)} --version N, or give it the alias {ALIAS} in "
                f"MLflow. There {'are' if len(self.versions) > 1 else 'is'} {self._listing()}.",
            )

    @property
    def last_served(self) -> AnyEntry | None:
        """The latest change of champion under this name, even if that model has been deleted."""
        return next((entry for entry in reversed(self.history) if entry.version), None)

    def require_never_launched(self) -> None:
        """Refuse to launch a model that has no version now, but once had a champion.

        That champion may still be serving, and a first version faces no gate.
        """
        if last := self.last_served:
            raise InputError(
                f"{self.name} has no version in the registry, though version {last.version} became its champion on "
                f"{last.time:%Y-%m-%d}. It has been deleted or renamed, and a new first version would face no test.",
                "Restore it from a backup, train under its new name, or adopt the model that you serve. "
                "To start afresh, train once with --relaunch.",
            )

    @property
    def clear_champion(self) -> int | None:
        return self._resolved[0]

    @property
    def is_unclear(self) -> bool:
        return self._resolved[1] is not None

    @cached_property
    def _resolved(self) -> tuple[int | None, str | None]:
        if named := self.aliases.get(ALIAS):
            if self.is_archived(named):
                return None, f"version {named} has the alias {ALIAS}, but is Archived"
            return named, None
        if not self._finished:
            return None, None
        decided = self.changes[-1].version if self.changes else None
        if decided and decided not in self.versions:
            return None, f"version {decided} was, and it has been deleted"
        if self.in_stage("Production", "Staging", "Archived"):
            number, doubt = self._by_stage()
        elif decided:
            untouched = all(entry.version in self.versions for entry in self.changes)
            newer = [n for n in self._finished if n > decided and n not in self.withdrawn]
            number, doubt = decided, None if untouched and not newer else f"the alias {ALIAS} is gone"
        else:
            number = self._finished[-1]
            rivals = {alias: named for alias, named in self.aliases.items() if named in self._finished}
            others = [f"{alias} names version {named}" for alias, named in rivals.items() if named != number]
            doubt = f"there is no alias {ALIAS}, and {others[0]}, which is not the newest" if others else None
        if number in self.withdrawn:
            doubt = doubt or f"there is no alias {ALIAS}, and version {number} was rolled back"
        return None if doubt else number, doubt

    def _by_stage(self) -> tuple[int | None, str | None]:
        live = self.in_stage("Production")
        if len(live) > 1:
            return None, f"there is no alias {ALIAS}, and {_numbers(live)} are all in Production"
        left = [number for number in self._finished if not self.is_archived(number)]
        if live or (len(left) == 1 and (len(self._finished) == 1 or not self.in_stage("Staging"))):
            return (live or left)[0], None
        return None, f"there is no alias {ALIAS}, and no version is in Production"

    def _listing(self) -> str:
        def about(number: int) -> str:
            stage = self.versions[number].current_stage
            labels = ["rolled back"] * (number in self.withdrawn) + [str(stage)] * (stage not in (None, "None"))
            return f"{number} ({', '.join(labels)})" if labels else str(number)

        return f"version{'s' * (len(self.versions) > 1)} {', '.join(map(about, list(self.versions)[-10:]))}"

    def predecessor(self) -> int | None:
        """Return the default target of a rollback, or None.

        That is the last version before the champion that has served, and is neither rolled back nor archived.
        """
        before = self.champion or 0

        def newest_sound(numbers: Iterable[int]) -> int | None:
            earlier = (n for n in sorted(numbers, reverse=True) if n < before and n not in self.withdrawn)
            finished = (n for n in earlier if n in self.versions and is_finished(self.versions[n]))
            return next((n for n in finished if not self.is_archived(n)), None)

        if served := newest_sound({n or 0 for entry in self.changes for n in (entry.version, entry.anchor_version)}):
            return served
        # For versions that dechurn did not make, the stages tell which were never meant to serve.
        staged = self.in_stage("Production", "Staging", "Archived")
        return newest_sound(self.in_stage("Production") if staged else self.versions)

    def version_of(self, candidate: str) -> int | None:
        """Return the version that a run's model became, even if that version has been deleted."""
        made = (entry.version for entry in self.changes if entry.candidate == candidate)
        return next(made, None) or self.versions.of_run(candidate)

    def candidates(self) -> Iterator[AnyEntry]:
        """Yield the entries of the runs that trained a model, newest first."""
        return (entry for entry in reversed(self.entries) if entry.kind == "train" and entry.model_uri)

    def invalidates(self, earlier: "RegistryState") -> bool:
        """Return whether the state has changed since `earlier` in a way that invalidates a decision based on it."""

        def milestones(state: RegistryState) -> list[str]:
            """List the changes of champion, the trials begun, and the candidates submitted or rejected."""
            return [
                entry.id
                for entry in state.entries
                if entry.version or entry.trial == entry.id or entry.decision == AWAITING or entry.kind == "reject"
            ]

        return (
            self._resolved != earlier._resolved
            or milestones(self) != milestones(earlier)
            or (earlier.lineage is not None and self.lineage != earlier.lineage)
        )
