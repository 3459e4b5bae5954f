"""What must hold, worked out from the commands given and the decisions seen. It uses none of dechurn's rules."""

import re
from dataclasses import dataclass, field

CHAMPION_IS = re.compile(
    r"[Vv]ersion (\d+) (?:is still|is already|is|stays) the champion|champion (?:of m )?is (?:now )?(?:version )?(\d+)"
)


@dataclass(eq=False)
class Command:
    verb: str
    month: int | None = None
    gate: str | None = None
    version: int | None = None
    labels: dict = field(default_factory=dict)
    relaunch: bool = False
    approval: bool = False  # whether a train run requires it
    force: bool = False
    said: str | None = None  # None while it runs
    failed: bool = False
    entry: str | None = None  # its decision's run


@dataclass
class Registered:
    """As MLflow's own client sees it."""

    alias: int | None = None
    versions: frozenset = frozenset()
    archived: frozenset = frozenset()
    candidate: int | None = None  # the version with that alias
    runs: dict = field(default_factory=dict)  # the run behind each version


@dataclass
class Expected:
    history: list = field(default_factory=list)  # (entry, its command)
    since: int = 0  # where in that the registered model of today begins
    alias: int | None = None
    champion: int | None = None
    chosen: dict = field(default_factory=dict)  # versions that people gave the alias, and when
    tidied: bool = False  # whether people have touched the versions
    unfinished: object = None  # the last change of champion, while only its failed command has been at work on it

    @property
    def lineage(self):
        return self.history[self.since :]

    @property
    def months(self):
        """The data of each version."""
        data = {entry.data_fingerprint: command.month for entry, command in self.history if command.verb == "train"}
        return {e.version: data[e.data_fingerprint] for e, _ in self.lineage if e.version and e.data_fingerprint}

    @property
    def withdrawn(self):
        served, gone = set(), {}
        for place, (entry, _) in enumerate(self.lineage, self.since):
            if entry.version:
                gone |= {number: place for number in served if number > entry.version}
                gone.pop(entry.version, None)
                served.add(entry.version)
        return {number for number, place in gone.items() if self.chosen.get(number, -1) <= place}

    @property
    def labels(self):
        """Those of the pending trial, or None if there is none."""
        anchor, labels = None, None
        for entry, command in self.lineage:
            if entry.decision == "needs-labels" and command.verb == "train":
                anchor, labels = entry.anchor_version, {}
            elif entry.decision == "needs-labels":
                labels = labels | command.labels
            elif entry.version not in (None, anchor) or command.verb == "review":
                labels = None
        return labels if anchor == self.champion else None

    @property
    def submitted(self):
        """The decision whose candidate waits for approval, or None."""
        waiting = None
        for entry, command in self.lineage:
            if entry.decision == "awaiting-approval":
                waiting = entry
            elif (waiting and command.verb in ("approve", "reject") and entry.decision != "held") or (
                waiting and {entry.version, entry.anchor_version} - {None, waiting.anchor_version}
            ):
                waiting = None
        return waiting if waiting and waiting.anchor_version == self.champion else None

    def see(self, entries, commands, now, champion):
        """Take in the history and the champion as dechurn gives them. `commands` are by run."""
        shown = {(entry.run_id, entry.decision, entry.version) for entry in entries}
        if (last := self.unfinished) and self.alias != last.version and key(last) not in shown:
            # People undid its effect before it was finished, so it is to be finished or dropped.
            commands[last.run_id].entry = self.unfinished = None
            self.since -= self.since == len(self.history)
            self.history.pop()
        assert [key(entry) for entry in entries[: len(self.history)]] == [key(entry) for entry, _ in self.history]
        for entry in entries[len(self.history) :]:
            self.take(entry, commands[entry.run_id], now)
        assert now.alias == self.alias, "the alias moved without a decision"
        if now.alias:
            assert champion == (None if now.alias in now.archived else now.alias)
        elif champion:
            assert champion in now.versions - now.archived - self.withdrawn
            assert now.archived or champion == [entry.version for entry, _ in self.lineage if entry.version][-1]
        self.champion = champion

    def take(self, entry, command, now):
        assert command.entry is None, "one command decided twice"
        assert not re.search("Nothing was decided|decided nothing", command.said or "") or not entry.version
        command.entry, self.unfinished = entry.run_id, None
        if command.verb in ("approve", "reject") and entry.decision != "held":
            self.check_answer(entry, now)
        if entry.decision == "awaiting-approval" and command.verb == "train":
            assert command.approval and (command.force or not self.submitted), "it replaced a candidate unasked"
        if entry.version:
            self.check_change(entry, command, now)
            self.alias = self.champion = entry.version
            self.unfinished = entry if command.failed else None
        self.history.append((entry, command))

    def check_answer(self, entry, now):
        submission = next(each for each, _ in reversed(self.history) if each.decision == "awaiting-approval")
        trained = submission.candidate_run or submission.run_id
        assert (entry.candidate_run, entry.anchor_version) == (trained, submission.anchor_version)
        answers = [each for each, _ in self.history if each.kind in ("approve", "reject") and each.decision != "held"]
        assert not answers or answers[-1].time < submission.time, "one submission was answered twice"
        assert not entry.version or now.runs[entry.version] == trained, "another model was shipped"

    def check_change(self, entry, command, now):
        if entry.version == self.alias:  # people did it first
            return
        restores = command.version or command.verb == "rollback"
        assert entry.anchor_version == self.champion or (restores and not self.champion), "it rests on an old champion"
        assert entry.version not in now.archived
        if command.version:
            assert entry.version == command.version
        elif restores:
            sound = {n for n in now.versions - now.archived - self.withdrawn if n < entry.anchor_version}
            assert entry.version in sound
            assert self.tidied or entry.version == max(sound & self.months.keys())
        else:
            assert entry.version not in self.months
            trained = next(c for e, c in [*self.history, (entry, command)] if e.run_id == now.runs[entry.version])
            assert command.verb == "approve" or not trained.approval, "it went live without approval"
        if restores and entry.version not in self.chosen:
            assert entry.version in self.months, "a version that was never approved went live"
        if command.verb == "train":
            assert command.gate == "always" or not entry.anchor_version
            first = not any(earlier.version for earlier, _ in self.history)
            assert entry.anchor_version or first or command.relaunch, "a deleted model started again unasked"
            withdrawn = {self.months.get(number) for number in self.withdrawn}
            assert command.force or command.month not in withdrawn, "withdrawn data is back"

    def check_message(self, text):
        for found in CHAMPION_IS.finditer(text):
            assert int(found[1] or found[2]) == self.champion, text
        assert not (self.champion and re.search("has no champion|It is unclear|now no version", text)), text

    def must_succeed(self, command, now):
        """Of a command that meets no fault, no rival and nothing unfinished."""
        if command.version:
            return command.version in (now.versions & self.months.keys()) - now.archived - {self.champion}
        if command.verb in ("approve", "reject"):
            return bool(self.submitted) and not self.tidied
        if command.verb == "rollback":
            earlier = {n for n in self.months.keys() - self.withdrawn if n < (self.champion or 0)}
            interrupted = any(each.verb == "rollback" and each.failed for _, each in self.history)
            return bool(earlier) and not self.tidied and not interrupted
        if command.verb == "review":
            return self.labels is not None
        if command.verb == "train" and not now.versions & {*self.months, *self.chosen}:
            return command.relaunch or not any(entry.version for entry, _ in self.history)
        return command.verb in ("train", "prune") and bool(self.champion or not now.versions)


def key(entry):
    return entry.run_id, entry.decision, entry.version
