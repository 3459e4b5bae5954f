import shutil

import pytest
from mlflow import MlflowClient
from samples import small, small_trial
from support import cli_json, history, load

from churn_core.config import ReviewSettings
from churn_core.errors import InputError
from churn_core.flows.manage import promote, rollback
from churn_core.flows.review import review
from churn_core.registry.connection import open_store
from churn_core.registry.pruning import prune
from churn_core.registry.registered_model import Registry

pytestmark = pytest.mark.slow


def sizes(home):
    return {path: path.stat().st_size for path in (home / "artifacts").rglob("*") if path.is_file()}


def pruned(keep):
    with open_store() as store:
        return [each.run_id for each in prune(Registry(store, "m"), keep, dry_run=False)]


def test_prune_removes_only_spare_candidates_and_a_dry_run_counts_them(home, client):
    small(1)
    small(2)
    rollback("m")
    old, borrowed = (small(month, promote="never").run_id for month in (3, 4))
    client.create_registered_model("theirs")
    with open_store():
        client.create_model_version("theirs", client.get_run(borrowed).data.tags["mlflow.dechurn.model_uri"])
    small_trial(5).to_csv("sheet.csv", index=False)
    newest = small(6, promote="never").run_id
    before, decisions = sizes(home), history()

    planned = cli_json("prune", "--model", "m", "--keep", 1, "--dry-run")
    assert (planned["runs"], sizes(home)) == ([old], before)
    assert pruned(keep=1) == [old]
    gone = [size for path, size in before.items() if not path.exists()]
    assert (planned["files"], planned["bytes"]) == (len(gone), sum(gone))
    assert (pruned(keep=0), pruned(keep=0)) == ([newest], [])

    assert history() == decisions
    assert all(load(version).memory for version in (1, 2))
    assert load(model="theirs").memory
    with pytest.raises(InputError, match="pruned"):
        promote("m", run_id=old)
    assert review(ReviewSettings(file="sheet.csv", model="m")).metrics["labels"] == 8
    assert promote("m", run_id=decisions[-2].run_id).version == load().version == 3


def test_a_deleted_version_is_pruned_but_not_those_of_a_model_that_is_gone(client):
    runs = [small(month).run_id for month in (1, 2)]
    client.delete_model_version("m", "1")
    assert pruned(keep=0) == runs[:1]
    client.delete_registered_model("m")
    assert pruned(keep=0) == []


def test_a_copy_that_shares_the_artifacts_spares_what_the_original_has_registered_since(home, tmp_path, monkeypatch):
    small(1)
    small(2, promote="never")
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(home / "mlflow.db", copy)
    (copy / "artifacts").symlink_to(home / "artifacts")
    promote("m")
    with monkeypatch.context() as there:
        there.setenv("DECHURN_HOME", str(copy))
        assert pruned(keep=0) == []
    assert load().version == 2


def test_a_forgotten_registry_uri_is_not_taken_for_a_deleted_model(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri := f"sqlite:///{shutil.copy(home / 'mlflow.db', tmp_path)}")
    small(1)
    assert len(MlflowClient(uri, uri).search_model_versions()) == 1
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    for command in (lambda: pruned(keep=0), lambda: small(2)):
        with pytest.raises(InputError, match="MLFLOW_REGISTRY_URI is not set"):
            command()
