"""The ledger's archive: finished decisions, in files among the experiment's artifacts.

MLflow loads all of an experiment's tags in most calls, so only the latest decisions stay there. The others are in
segments. A segment is a folder that never changes, and a tag of the experiment says that it is part of the ledger. It
has an index, with the few fields by which commands decide, and the whole entries, which are read only when needed.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, TypeAlias

from mlflow.entities import Experiment
from pydantic import BaseModel

from churn_core.errors import DechurnError
from churn_core.models.formats import ARCHIVE_FORMAT, check_format
from churn_core.outcome import Decision
from churn_core.registry.ledger import LEDGER, Entry
from churn_core.registry.locations import ARCHIVE_FOLDER, SETTING, files_at, names_in
from churn_core.registry.tag_records import TagRecords

INDEX_FILE, ENTRIES_FILE = "index.jsonl.gz", "entries.jsonl.gz"
_LOST = "The rest of this decision's record has been lost."


class Segment(BaseModel):
    """A segment's tag, which is stored under the name of its folder."""

    position: int  # if two segments have the same decision, the later one counts
    size: int
    lineage: int | None = None
    last_version: int = 0  # of that registered model. The decisions of all versions up to it are archived.


# These tags lie among the decisions, so that a release with no archive refuses them instead of missing them.
SEGMENTS = TagRecords(f"{LEDGER.name}.segment", Segment, ARCHIVE_FORMAT)


@dataclass(slots=True, eq=False)
class IndexEntry:
    """An archived decision's line in the index. Its fields mean what those of `Entry` do."""

    folder: str = field(repr=False)
    id: str
    model: str
    number: int
    time: datetime
    kind: str
    decision: Decision
    version: int | None = None
    anchor_version: int | None = None
    lineage: int | None = None
    registry: str | None = None
    restores: bool = False
    resumed: bool = False
    judged: bool = False
    candidate: str | None = None
    model_uri: str | None = None
    candidate_key: str | None = None
    run_key: str | None = None
    data_fingerprint: str | None = None
    trial: str | None = None
    attempt: str | None = None
    mature_after: str | None = None
    time_column: str | None = None
    approval: str | None = None

    done: ClassVar[bool] = True

    @property
    def whole(self) -> Entry:
        if line := _entries(self.folder).get(self.id):
            return Entry.model_validate(json.loads(line))
        known = {name: getattr(self, name) for name in _INDEXED if name in Entry.model_fields}
        return Entry(**known, run_id=self.id, reason=_LOST, done=True)


AnyEntry: TypeAlias = Entry | IndexEntry
_INDEXED = [each.name for each in fields(IndexEntry) if each.name != "folder"]


def folder_of(experiment: Experiment, segment: str) -> str:
    return f"{experiment.artifact_location}/{ARCHIVE_FOLDER}/{segment}"


def segments_of(experiment: Experiment | None) -> dict[str, Segment]:
    """Return the segments by name, oldest first."""
    return dict(sorted(SEGMENTS.read(experiment).items(), key=lambda each: (each[1].position, each[0])))


def read_ledger(experiment: Experiment | None) -> list[AnyEntry]:
    """Return all decisions, oldest first. One that is both in a tag and in the archive is taken from its tag."""
    found: dict[str, AnyEntry] = {}
    if experiment:
        for name in segments_of(experiment):
            found |= read_index(folder_of(experiment, name))
    return sorted((found | LEDGER.read(experiment)).values(), key=lambda entry: entry.number)


@lru_cache(maxsize=256)
def read_index(folder: str) -> dict[str, IndexEntry]:
    found = {}
    for line in json.loads(f"[{','.join(_lines(folder, INDEX_FILE))}]"):
        line["time"] = datetime.fromisoformat(line["time"])
        found[line["id"]] = IndexEntry(folder, **line)
    return found


@lru_cache(maxsize=8)
def _entries(folder: str) -> dict[str, str]:
    """Return each whole entry as JSON, by id. The two files have their lines in the same order."""
    return dict(zip(read_index(folder), _lines(folder, ENTRIES_FILE), strict=False))


def write_segment(folder: str, entries: Sequence[AnyEntry]) -> None:
    """Store a segment's files, and raise unless they read back as they were written."""
    index = ({name: value for name in _INDEXED if (value := getattr(entry, name))} for entry in entries)
    files = {
        INDEX_FILE: [json.dumps(line, default=datetime.isoformat) for line in index],
        ENTRIES_FILE: [_as_json(entry) for entry in entries],
    }
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        for name, lines in files.items():
            (Path(scratch) / name).write_bytes(_packed(lines))
        files_at(folder).log_artifacts(scratch)
    if any(_lines(folder, name) != lines for name, lines in files.items()):
        raise DechurnError(f"The files in {folder} do not read back as they were written.", "Check that storage.")


def _as_json(entry: AnyEntry) -> str:
    stored = _entries(entry.folder).get(entry.id) if isinstance(entry, IndexEntry) else None
    return stored or json.dumps(entry.whole.model_dump(mode="json", by_alias=True, exclude_defaults=True))


def _packed(lines: Iterable[str]) -> bytes:
    return gzip.compress("\n".join([json.dumps({"format": ARCHIVE_FORMAT}), *lines]).encode(), compresslevel=6)


def _lines(folder: str, name: str) -> list[str]:
    """Return a file's lines, without the first, which is its stamp. An empty file stands for a lost one."""
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            packed = Path(files_at(folder).download_artifacts(name, scratch)).read_bytes()
        except Exception:
            if name in names_in(folder):  # this raises if the files cannot be reached at all
                raise
            raise _unusable(folder, name, "missing or may not be read") from None
    try:
        lines = gzip.decompress(packed).decode().splitlines()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise _unusable(folder, name, "damaged") from None
    if lines:
        check_format(json.loads(lines[0])["format"], "The model's history", ARCHIVE_FORMAT)
    return lines[1:]


def _unusable(folder: str, name: str, fault: str) -> DechurnError:
    return DechurnError(
        f"Some of the model's earlier decisions are in {folder}/{name}, which is {fault}.",
        f"Mount or restore that folder, or if the artifacts have moved, name their new place in {SETTING}. "
        "If the file is lost for good, put an empty one in its place to go on without it.",
    )
