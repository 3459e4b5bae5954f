"""Move finished decisions from the experiment's tags to the ledger's archive.

The order is: write a new segment's files, write its tag, then delete the tags that it replaces. So a decision is in at
least one place at all times, and readers take one that is in two only once. No lock is needed: a finished decision no
longer changes, each segment has a new name, and no file is deleted.
"""

from uuid import uuid4

from mlflow.entities import Experiment

from churn_core.errors import DechurnError, told
from churn_core.progress import progress
from churn_core.registry.archive import SEGMENTS, AnyEntry, Segment, folder_of, read_index, segments_of, write_segment
from churn_core.registry.connection import Store
from churn_core.registry.failures import is_store_failure
from churn_core.registry.ledger import LEDGER, Entry
from churn_core.registry.locations import require_shared
from churn_core.registry.runs import require_models_reachable
from churn_core.registry.state import RegistryState
from churn_core.runtime.masking import without_secrets

BATCH = 20  # decisions are moved once there are this many
LARGEST_SEGMENT = 500


def archive_finished(store: Store, state: RegistryState) -> None:
    """Archive the finished decisions of `state`, if there are enough. After a failure, the next command tries again.

    Call it once their versions' pages are written, since later commands no longer look at those versions.
    """
    # The latest trial's entry can still be given a fixed size.
    trial = next((entry for entry in reversed(state.ledger) if entry.trial == entry.id), None)
    finished = [entry for entry in state.ledger if isinstance(entry, Entry) and entry.done and entry is not trial]
    if len(finished) < BATCH:
        return
    try:
        _move(store, state, finished)
    except Exception as error:
        if not (isinstance(error, OSError | DechurnError) or is_store_failure(error)):
            raise
        why = without_secrets(told(error))[:200]
        progress().say(f"Earlier decisions were not all archived, and the next command will try again: {why}.")


def _move(store: Store, state: RegistryState, finished: list[Entry]) -> None:
    experiment = store.experiment(state.name)
    # Everybody who shares the store must be able to read the files.
    require_shared(store.uri, experiment.artifact_location)
    require_models_reachable(store, experiment, state.name)
    if len(finished) > 5 * BATCH:
        progress().say(f"Archiving {len(finished):,} earlier decisions. This happens once.")
    # The others have been archived meanwhile, or are in format 1 and have yet to be copied with their records.
    tagged = LEDGER.read(experiment)
    finished = [entry for entry in finished if tagged.get(entry.id) == entry]
    for start in range(0, len(finished), LARGEST_SEGMENT):
        entries = finished[start : start + LARGEST_SEGMENT]
        _add_segment(store, store.experiment(state.name) if start else experiment, entries, state.lineage)
        LEDGER.drop_with_parts(store, experiment.experiment_id, [entry.id for entry in entries])


def _add_segment(store: Store, experiment: Experiment, new: list[Entry], lineage: int | None) -> None:
    """Add a segment with the `new` entries. It absorbs the latest ones that are no larger, so that there are few."""
    segments, absorbed = segments_of(experiment), []
    entries: dict[str, AnyEntry] = {entry.id: entry for entry in new}
    for name, segment in reversed(segments.items()):
        if segment.size >= 2 * len(entries) or segment.size + len(entries) > LARGEST_SEGMENT:
            break
        entries = read_index(folder_of(experiment, name)) | entries
        absorbed.append(name)
    versions = [each.version or 0 for each in new if each.lineage == lineage]
    versions += [each.last_version for each in segments.values() if each.lineage == lineage]
    position = 1 + max((each.position for each in segments.values()), default=0)
    segment = Segment(position=position, size=len(entries), lineage=lineage, last_version=max(versions, default=0))
    name = f"{experiment.experiment_id}-{uuid4().hex}"
    write_segment(folder_of(experiment, name), list(entries.values()))
    SEGMENTS.put(store, experiment.experiment_id, name, segment)
    for name in absorbed:
        SEGMENTS.drop(store, experiment.experiment_id, name)
