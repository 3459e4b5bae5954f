"""Old decisions move from the experiment's tags to files, and every command sees the same history."""

import gzip
import json
import random
import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from mlflow.store.model_registry.dbmodels.models import SqlModelVersion
from prefect.utilities.collections import visit_collection
from samples import small, small_trial
from sequences.breaking import MODES, Fault, breaking
from support import history, load

from churn_core.config import ReviewSettings
from churn_core.errors import DechurnError
from churn_core.flows.manage import promote, rollback
from churn_core.flows.review import review
from churn_core.registry import archive, archiving, tag_records
from churn_core.registry.archive import ENTRIES_FILE, INDEX_FILE, segments_of
from churn_core.registry.archiving import archive_finished
from churn_core.registry.connection import open_store
from churn_core.registry.diff_export import export_diffs
from churn_core.registry.history import History, label_delay_of, past_of
from churn_core.registry.ledger import LEDGER, Entry
from churn_core.registry.registered_model import Registry
from churn_core.registry.trials import latest_trial


@pytest.fixture
def registry(home, monkeypatch):
    monkeypatch.setattr(archiving, "BATCH", 2)
    with open_store() as store:
        yield Registry(store, "m")


def forget_files():
    archive.read_index.cache_clear()
    archive._entries.cache_clear()


def decide(registry, decision="held", **fields):
    """Record a decision as a command would, but with no run or model."""
    client, experiment = registry.store.client, registry.store.experiment("m").experiment_id
    if (state := registry.state()).lineage is None:
        client.create_registered_model("m")
        state = registry.state()
    run = f"run{len(state.ledger) + 1}"
    usual = {"model": "m", "kind": "train", "reason": f"Because of {run}, é.", "time": datetime.now(UTC), "done": True}
    usual |= {"run_id": run, "number": len(state.ledger) + 1, "lineage": state.lineage, "candidate_key": f"key-{run}"}
    if decision == "promoted":
        tags = {"dechurn.decision_run": run, "dechurn.decision": decision, "dechurn.reason": "Why"}
        usual |= {
            "version": int(client.create_model_version("m", "file:///model", run, tags).version),
            "candidate": run,
        }
    entry = Entry(**usual | {"anchor_version": state.clear_champion} | fields, decision=decision)
    LEDGER.put(registry.store, experiment, run, entry)
    if entry.version:
        client.set_registered_model_alias("m", "champion", entry.version)
    return entry


def archived(registry):
    archive_finished(registry.store, registry.state())


def stored(registry):
    forget_files()
    return [entry.whole for entry in registry.state().ledger]


def tags(registry):
    return {key: value for key, value in registry.store.experiment("m").tags.items() if "dechurn" in key}


def answers(registry):
    state = registry.state()
    return (
        (state.clear_champion, state.is_unclear, state.withdrawn, state.withdrawn_keys()),
        (state.clear_champion and state.predecessor(), [state.version_of(entry.id) for entry in state.ledger]),
        (latest_trial(state), past_of(state), label_delay_of(state), state.other_in_production(1)),
        (History(registry.store, "m").entries(), History(registry.store, "m").promotions(), list(state.versions)),
    )


@pytest.mark.filterwarnings("ignore:.*stages will be removed")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_archiving_changes_no_answer(registry, monkeypatch, seed):
    monkeypatch.setattr(archiving, "LARGEST_SEGMENT", 4)
    client, choices = registry.store.client, random.Random(seed)
    for _ in range(3):
        for _ in range(2):
            decide(registry, "promoted", eval_sketch="a b", metrics={"lag": choices.random()})
            decide(registry, mature_after=f"{choices.randrange(90)}d", time_column="day")
        old, other, third = choices.sample(list(registry.state().versions) * 2, 3)
        decide(registry, "needs-labels", trial=f"run{len(registry.state().ledger) + 1}")
        decide(registry, "rolled-back", kind="rollback", version=old, restores=True)
        client.set_model_version_tag("m", other, "dechurn.rolled_back", "Its decision was lost")
        client.transition_model_version_stage("m", third, choices.choice(["Archived", "Production"]))
        abandoned = client.create_model_version("m", "file:///model", tags={"dechurn.state": "abandoned"})
        decide(registry, "promoted")
        client.set_registered_model_alias("m", "champion", choices.choice([old, other]))
        if seed % 2:
            client.delete_model_version("m", int(abandoned.version) - 1)
        seen = answers(registry)
        archived(registry)
        assert answers(registry) == seen
        with patch("churn_core.registry.registered_model.segments_of", return_value={}):  # which lists all versions
            whole = {entry.id: entry for entry in stored(registry)}
            with patch("churn_core.registry.registered_model.read_ledger", lambda _, w=whole: list(w.values())):
                assert answers(registry) == seen
    assert len(LEDGER.read(registry.store.experiment("m"))) == 1  # the latest trial


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_at_any_write_loses_no_decision_and_the_next_command_goes_on(registry, home, mode):
    entries = [decide(registry, "promoted"), decide(registry)]
    archived(registry)
    entries += [decide(registry, reason="long " * 1000), decide(registry, "promoted")]
    before, struck = shutil.copy(home / "mlflow.db", "before.db"), set()
    for write in count():
        shutil.copy(before, home / "mlflow.db")
        state = registry.state()
        with breaking(fault := Fault(write, mode)):
            archive_finished(registry.store, state)
        assert stored(registry) == entries
        if not fault.struck:
            break
        struck.add(fault.struck)
        later = [decide(registry), decide(registry)]
        archived(registry)
        assert stored(registry) == [*entries, *later] and not LEDGER.read(registry.store.experiment("m"))
    assert struck == {"log_artifacts", "INSERT experiment_tags", "DELETE experiment_tags"}
    assert len(tags(registry)) == 1  # one segment has absorbed the other, and no part is left


def test_two_commands_may_archive_at_once(registry):
    entries = [decide(registry), decide(registry)]
    archived(registry)
    entries += [decide(registry), decide(registry)]
    write = archiving.write_segment

    def overtaken(*arguments):
        with patch.object(archiving, "write_segment", write):
            entries.extend([decide(registry, "promoted"), decide(registry)])
            archived(registry)
        write(*arguments)

    with patch.object(archiving, "write_segment", overtaken):
        archived(registry)
    assert stored(registry) == entries and len(entries) == 6


def test_an_unfinished_decision_stays_in_its_tag(registry):
    *_, unfinished = (decide(registry, done=done) for done in (True, True, False))
    archived(registry)
    assert registry.state().unfinished == [unfinished]


def test_no_tag_is_deleted_unless_the_files_read_back(registry, monkeypatch):
    entries = [decide(registry), decide(registry)]
    monkeypatch.setattr(archive, "_packed", lambda _: b"")
    archived(registry)
    assert list(LEDGER.read(registry.store.experiment("m")).values()) == entries


def test_a_user_who_may_only_empty_tags_archives_too(registry, monkeypatch):
    def emptied(store, experiment, key):
        store.client.set_experiment_tag(experiment, key, "")

    monkeypatch.setattr(tag_records, "_delete", emptied)
    entries = []
    for _ in range(2):
        entries += [decide(registry, reason="long " * 1000), decide(registry)]
        archived(registry)
    assert stored(registry) == entries and len(list(filter(None, tags(registry).values()))) == 1


def test_what_a_command_reads_does_not_grow_with_the_history(registry, monkeypatch):
    def read():
        forget_files()
        with (
            patch.object(SqlModelVersion, "to_mlflow_entity", autospec=True, side_effect=entity) as versions,
            patch.object(archive, "_entries", side_effect=AssertionError("It read whole entries")),
        ):
            state = registry.state()
            assert state.predecessor() == state.champion - 1 and not state.withdrawn_keys()
            assert not latest_trial(state) and not state.version_of("run2")
        return versions.call_count, len(tags(registry))

    entity, sizes = SqlModelVersion.to_mlflow_entity, []
    for _ in range(8):
        for decision in ("promoted", "held", "promoted"):
            decide(registry, decision)
        archived(registry)
        sizes.append(read())
    assert sizes[-1] == sizes[0]


def test_prefect_does_not_search_the_history_in_a_tasks_arguments(registry):
    visited = []
    for _ in range(2):
        decide(registry, eval_sketch="a b")
        visit_collection((state := registry.state(), past_of(state)), (seen := []).append)
        visited.append(len(seen))
    assert visited[0] == visited[1]


def test_earlier_releases_find_a_stamp_that_they_refuse_and_a_later_one_is_refused(registry, home):
    decide(registry), decide(registry)
    archived(registry)
    [(key, value)] = tags(registry).items()
    assert key.startswith("mlflow.dechurn.decision.") and json.loads(value)["format"] == 4
    next(home.rglob(INDEX_FILE)).write_bytes(gzip.compress(b'{"format": 5}'))
    with pytest.raises(DechurnError, match="is in format 5"):
        stored(registry)


@pytest.mark.parametrize(("name", "left"), [(INDEX_FILE, 0), (ENTRIES_FILE, 2)])
def test_a_lost_file_is_refused_until_an_empty_one_takes_its_place(registry, home, name, left):
    decide(registry, "promoted"), decide(registry, "promoted")
    archived(registry)
    file = next(home.rglob(name))
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(DechurnError, match="is damaged"):
        stored(registry)
    file.unlink()
    with pytest.raises(DechurnError, match="is missing"):
        stored(registry)
    assert int(registry.version().version) == 2  # scoring needs no history
    file.touch()
    assert len(stored(registry)) == left and (registry.state().champion, registry.state().predecessor()) == (2, 1)


@pytest.mark.slow
def test_commands_go_by_archived_decisions_even_in_a_moved_home(home, client, monkeypatch):
    monkeypatch.setattr(archiving, "BATCH", 1)
    for month in (1, 2, 3):
        small(month)
    assert rollback("m", to=1, reason="Too strict").version == 1
    assert all(client.get_model_version("m", n).description.startswith("Rolled back") for n in (2, 3))
    client.delete_model_version("m", 3)
    held = small(4, promote="never")
    monkeypatch.setenv("DECHURN_HOME", str(home.rename(home.with_name("moved"))))
    assert small(3).findings[0].code == "rolled-back-before"
    assert small(4, promote="never").findings[0].code == "unchanged"
    assert promote("m", run_id=held.run_id).version == load().version == 4
    assert [entry.version for entry in history()] == [1, 2, 3, 1, None, None, None, 4]
    assert "Too strict" in history()[3].reason and history()[4].metrics["log_loss"] == held.metrics["log_loss"]
    with open_store() as store:
        assert segments_of(experiment := store.experiment("m")) and not LEDGER.read(experiment)


@pytest.mark.slow
def test_a_trial_keeps_its_labels_and_its_fixed_size(home, monkeypatch):
    monkeypatch.setattr(archiving, "BATCH", 1)
    small(1)
    sheet = small_trial(2)
    export_diffs("m", 8, Path("sheet.csv"), fixed=True)
    for labels, rows in enumerate((sheet[:1], sheet[1:2]), 1):
        rows.to_csv("labels.csv", index=False)
        assert review(ReviewSettings(file="labels.csv", model="m")).metrics["labels"] == labels
    assert export_diffs("m", 2, Path("sheet.csv"))["fixed_size"] == 8
