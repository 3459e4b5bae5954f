"""Decisions that the ledger lacks. Format 1 kept them in runs, and each version also carries its own."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias

# The registry passes in MLflow's runs and versions, and the ledger's entries.
StoredRun: TypeAlias = Any
ModelVersion: TypeAlias = Any
Entry: TypeAlias = Any

RUNS_QUERY = "tags.`dechurn.format` = '1'"
_COUNTS = ("wins", "losses", "diffs", "rows", "labels", "uses", "slack")
_OF_A_VERSION = ("decision", "reason", "anchor_version", "data_fingerprint", "candidate_key")


def missing_entries(
    make_entry: Callable[[dict[str, Any]], Entry],
    lineage: int | None,
    ledger: list[Entry],
    runs: Iterable[StoredRun],
    versions: Iterable[tuple[ModelVersion, dict[str, str]]],
) -> Iterator[Entry]:
    """Yield them oldest first, numbered on from the ledger.

    `runs` are those that RUNS_QUERY finds. Each of `versions` comes with what it says of its decision.
    """
    facts = {run.info.run_id: _of_run(run, lineage) for run in runs}
    for version, tags in versions:
        if "decision_run" in tags and tags.get("state") != "abandoned" and tags.get("decision") != "awaiting-approval":
            run, pending = tags["decision_run"], tags.get("state") == "pending"
            facts[run] = _of_version(version, tags) | facts.get(run, {}) | {"lineage": lineage, "done": not pending}
    if not facts:
        return
    known = {entry.id for entry in ledger}
    found = (make_entry(each) for run, each in facts.items() if run not in known and "decision" in each)
    earlier = list(ledger)
    for entry in sorted(found, key=lambda entry: entry.time):
        earlier.append(_completed(entry, earlier).changed(number=earlier[-1].number + 1 if earlier else 1))
        yield earlier[-1]


def record_folders(run: StoredRun | None) -> list[str]:
    """Return where a run of format 1 keeps its row memory, trial and labels: among its own artifacts."""
    return [run.info.artifact_uri] if run and _own_tags(run.data.tags).get("format") == "1" else []


def _own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix("dechurn."): value for name, value in tags.items() if name.startswith("dechurn.")}


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _of_run(run: StoredRun, lineage: int | None) -> dict[str, Any]:
    ended = run.info.end_time or run.info.start_time
    figures = {name: v for name, v in run.data.metrics.items() if not math.isnan(v)}  # NaN was taken back
    return _own_tags(run.data.tags) | {
        "run_id": run.info.run_id,
        "time": _time(ended),
        "metrics": {name: int(v) if name.endswith(_COUNTS) else v for name, v in figures.items()},
        "chains": run.data.params.get("chains", 0),
        "lineage": lineage if lineage and ended >= lineage else None,
        "done": True,
    }


def _of_version(version: ModelVersion, tags: dict[str, str]) -> dict[str, Any]:
    own = "adopt" if tags.get("decision") == "adopted" else "train"
    return (
        {"reason": "Its reason is lost."}
        | {name: tags[name] for name in _OF_A_VERSION if name in tags}
        | {
            "run_id": tags["decision_run"],
            "kind": own if version.run_id == tags["decision_run"] else "promote",
            "time": _time(version.creation_timestamp),
            "version": version.version,
            "candidate": version.run_id,
            "model_uri": version.source,
        }
    )


def _completed(entry: Entry, earlier: list[Entry]) -> Entry:
    """Fill in the fields that format 1 did not record."""
    if entry.kind == "train":
        return entry.changed(trial=entry.id) if entry.decision == "needs-labels" else entry
    if entry.kind == "adopt" or entry.candidate or not entry.version:
        return entry
    if not entry.data_fingerprint:
        return entry.changed(restores=True)
    # Its version has been deleted, and with that the name of its candidate.
    like = (entry.data_fingerprint, entry.anchor_version)
    made = (e for e in reversed(earlier) if e.candidate_key and (e.data_fingerprint, e.anchor_version) == like)
    source = next(made, entry)
    return entry.changed(candidate=source.candidate, candidate_key=source.candidate_key)
