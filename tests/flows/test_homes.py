"""Homes move, are copied and are shared."""

import shutil
from pathlib import Path

import mlflow
import pytest
from databases import postgres
from samples import small, small_trial
from sequences.breaking import Fault, breaking
from support import cli, customers, history, load

from churn_core.config import ReviewSettings
from churn_core.deployments.servers import own_server
from churn_core.errors import DechurnError, InputError
from churn_core.flows.review import review
from churn_core.registry.connection import open_store
from churn_core.registry.pruning import prune
from churn_core.registry.registered_model import Registry


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_copy_leaves_the_old_home_alone_and_outlives_it(home, client, tmp_path, monkeypatch):
    small(1)
    client.rename_experiment("1", "Credit risk")
    small_trial(2).to_csv("sheet.csv", index=False)
    copy, before = shutil.copytree(home, tmp_path / "a copy, 100%"), contents(home)
    monkeypatch.setenv("DECHURN_HOME", str(copy))
    assert review(ReviewSettings(file="sheet.csv", model="m")).metrics["labels"] == 8
    assert small(3).version == 2
    assert contents(home) == before

    shutil.rmtree(home)
    monkeypatch.setenv("DECHURN_HOME", str(moved := copy.rename(tmp_path / "moved")))
    assert all(load(version).memory for version in (1, 2))
    assert all(Path(entry.report).is_relative_to(moved) for entry in history())
    with open_store():
        served = mlflow.pyfunc.load_model("models:/m/1")
    assert list(served.predict(customers(50))) == list(load(1).model.predict(customers(50)))


@pytest.mark.slow
def test_a_copy_that_was_used_before_it_was_whole_mends_itself(home, client, tmp_path, monkeypatch):
    small(1)
    run = small(2).run_id
    late = (client.get_model_version("m", "2").source.removeprefix("models:/"), run)
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns(*late))
    monkeypatch.setenv("DECHURN_HOME", str(copy))
    assert "1 of its models have not arrived" in cli("history", "--model", "m").stderr
    shutil.copytree(home / "artifacts", copy / "artifacts", dirs_exist_ok=True)
    shutil.rmtree(home)
    assert load().version == 2 and load().memory
    with open_store() as store:
        assert store.client.get_run(run).info.artifact_uri == f"{copy.as_uri()}/artifacts/{run}/artifacts"


@pytest.mark.parametrize("name", ["risk%20models", "why?"])
def test_a_home_that_no_database_url_can_name_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setenv("DECHURN_HOME", str(tmp_path / name))
    for opened in (open_store, own_server):
        with pytest.raises(InputError, match="DECHURN_HOME"), opened():
            pass
    assert {path.name for path in tmp_path.iterdir()} <= {name}


@pytest.mark.slow
def test_a_shared_database_needs_a_place_that_others_reach(home, monkeypatch):
    with postgres() as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        with pytest.raises(InputError, match="DECHURN_ARTIFACT_LOCATION"):
            small(1)
        with open_store() as store:
            assert store.find_experiment("m") is None
        monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", str(home / "artifacts"))
        assert small(1).version == 1


def test_an_sqlite_file_elsewhere_keeps_its_models_beside_it(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.move(home / 'mlflow.db', tmp_path)}")
    small(1)
    shutil.rmtree(home)
    assert load().version == 1


@pytest.mark.slow
def test_models_that_are_in_one_home_move_to_a_shared_place(home, tmp_path, monkeypatch):
    small(1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.move(home / 'mlflow.db', tmp_path)}")
    with pytest.raises(InputError, match="others could not load them"):
        small(2)

    disk = home.rename(tmp_path / "out of reach")
    monkeypatch.setenv("DECHURN_HOME", str(tmp_path / "colleague"))
    with pytest.raises(DechurnError, match=r"(?s)colleague's disk.*DECHURN_ARTIFACT_LOCATION") as refusal:
        small(2)
    assert "relaunch" not in str(refusal.value)

    monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", str(shutil.copytree(disk / "artifacts", tmp_path / "shared")))
    outcome = small(2)
    assert (outcome.anchor_version, outcome.version) == (1, 2)
    assert not any("shared" in note for note in outcome.notes)
    assert Path(outcome.report).is_relative_to(tmp_path / "shared")
    assert not (tmp_path / "colleague" / "artifacts").exists()


@pytest.mark.slow
def test_a_stale_artifact_location_does_not_move_a_shared_store(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.move(home / 'mlflow.db', tmp_path)}")
    monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", str(live := tmp_path / "live"))
    small(1)
    stale = shutil.copytree(live, tmp_path / "stale")
    small(2)

    def location_after_opening(chosen):
        monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", str(chosen))
        with open_store() as store:
            return store.experiment("m").artifact_location

    assert location_after_opening(stale) == live.as_uri()
    moved = live.rename(tmp_path / "moved")
    assert location_after_opening(stale) == live.as_uri()  # also from a machine that cannot see the live one
    said = cli("history", "--model", "m", DECHURN_ARTIFACT_LOCATION=str(moved)).stderr
    assert f"are now in {moved.as_uri()}, in place of {live.as_uri()}" in said


@pytest.mark.parametrize(
    ("name", "uri"),
    [
        ("MLFLOW_TRACKING_URI", "databricks"),
        ("MLFLOW_TRACKING_URI", "databricks://profile"),
        ("MLFLOW_REGISTRY_URI", "databricks-uc"),
        ("MLFLOW_REGISTRY_URI", "uc:http://127.0.0.1:9"),
    ],
)
def test_databricks_and_unity_catalog_are_refused_before_anything_is_written(tmp_path, monkeypatch, name, uri):
    monkeypatch.setenv("DECHURN_HOME", str(tmp_path))
    monkeypatch.setenv(name, uri)
    with pytest.raises(InputError, match=f"{name} is .* Databricks or Unity Catalog"), open_store():
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_home_whose_only_model_was_never_finished_still_moves(home, tmp_path, monkeypatch):
    with breaking(Fault("INSERT logged_models", "outage")), pytest.raises(DechurnError):
        small(1)
    monkeypatch.setenv("DECHURN_HOME", str(moved := home.rename(tmp_path / "moved")))
    assert Path(small(1).report).is_relative_to(moved)
    assert not home.exists()


@pytest.mark.slow
def test_a_home_with_no_runs_still_moves(home, tmp_path, monkeypatch):
    with open_store() as store:
        store.experiment("m")
    monkeypatch.setenv("DECHURN_HOME", str(moved := home.rename(tmp_path / "moved")))
    assert Path(small(1).report).is_relative_to(moved)
    assert not home.exists()


@pytest.mark.slow
def test_prune_needs_a_shared_folder_only_while_it_holds_a_model(home, client, tmp_path, monkeypatch):
    small(1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    monkeypatch.setenv("DECHURN_HOME", str(tmp_path / "colleague"))
    client.delete_model_version("m", 1)

    def pruned():
        with open_store() as store:
            return prune(Registry(store, "m"), keep=0, dry_run=False)

    away = (home / "artifacts").rename(tmp_path / "out of reach")
    with pytest.raises(DechurnError, match="colleague's disk"):
        pruned()
    away.rename(home / "artifacts")
    assert len(pruned()) == 1
    shutil.rmtree(home / "artifacts")
    assert pruned() == []
