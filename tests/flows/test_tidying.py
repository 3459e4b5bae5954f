"""People delete and archive things in MLflow."""

from pathlib import Path

import mlflow
import pytest
from samples import COLUMNS, OLD, pipeline, purge_runs, sabotaged, small, small_trial
from sklearn.linear_model import LogisticRegression
from support import customers, figures, history, load

from churn_core.config import AdoptSettings, ReviewSettings
from churn_core.errors import DechurnError, InputError
from churn_core.flows.manage import adopt, promote, rollback
from churn_core.flows.review import review
from churn_core.registry.overview import overview

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*(stages will be removed|integer column)")]


def test_deleting_versions_neither_crowns_a_withdrawn_one_nor_frees_its_data(client):
    for month in (1, 2, 3):
        small(month)
    assert rollback("m").version == 2
    client.delete_model_version("m", "2")
    for command in (load, lambda: small(4), lambda: rollback("m"), lambda: promote("m")):
        with pytest.raises(InputError, match=r"(?s)unclear.*version 2 was, and it has been deleted.*3 \(rolled back\)"):
            command()
    assert overview("m")[1]["champion"] is None

    assert promote("m", version=1).version == 1
    client.delete_model_version("m", "3")
    assert figures(small(3), "rolled-back-before") == {"version": 3}


def test_stages_name_the_champion_and_an_archived_version_never_returns(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    client.create_registered_model("m")
    for stage, strength in (("Production", 1), ("Archived", 0.001)):
        own = pipeline(LogisticRegression(C=strength))
        signature = mlflow.models.infer_signature(OLD[COLUMNS])
        options = {"signature": signature, "pip_requirements": [], "serialization_format": "cloudpickle"}
        mlflow.sklearn.save_model(own, stage, **options)
        made = client.create_model_version("m", Path(stage).resolve().as_uri())
        client.transition_model_version_stage("m", made.version, stage)
    outcome = small(1, operator="carry")
    assert (outcome.anchor_version, outcome.version) == (1, 3)
    assert figures(outcome, "other-version-in-production")["other"] == 1
    with pytest.raises(InputError, match="Version 2 is Archived"):
        rollback("m", to=2)
    assert rollback("m", reason="see https://u:hunter22@h/x").reason.endswith("https://u:***@h/x")
    assert load().version == 1
    client.transition_model_version_stage("m", "1", "Archived")
    promote("m", version=3)
    with pytest.raises(InputError, match=r"(?s)no version to go back to.*Version 2 is Archived"):
        rollback("m")


def test_purging_every_run_keeps_the_history_the_row_memory_and_a_trial(client):
    small(1)
    sheet = small_trial(2)
    sheet[:3].to_csv("first.csv", index=False)
    review(ReviewSettings(file="first.csv", model="m"))
    before = [entry.model_dump(exclude={"report"}) for entry in history()]
    purge_runs(client)
    assert [entry.model_dump(exclude={"report"}) for entry in history()] == before
    trained = before[0]["metrics"]["refit_rows"]
    assert load().memory.recall(customers(150, seed=1).drop(columns=["id", "label"]))[0].sum() == trained

    sheet[3:].to_csv("rest.csv", index=False)
    closed = review(ReviewSettings(file="rest.csv", model="m", close=True))
    assert (closed.metrics["labels"], closed.decision) == (8, "held")
    purge_runs(client)
    assert review(ReviewSettings(file="rest.csv", model="m")).decision == "skipped"  # it is not open again
    assert promote("m").version == load().version == 2


def test_deleting_a_killed_run_blocks_nothing(client, months):
    small(1)
    kill = "os.kill(os.getpid(), signal.SIGKILL)"
    sabotaged("mlflow.MlflowClient.set_registered_model_alias", kill, months[1], "--promote", "always")
    client.delete_run(client.search_runs(["1"], "attributes.status = 'RUNNING'")[0].info.run_id)
    text, shown = overview("m")
    assert (shown["champion"], "(promoted) is not in force yet" in text) == (1, True)
    assert (rollback("m").anchor_version, load().version) == (2, 1)
    assert small(2).version == 3


def test_a_deleted_experiment_still_shows_its_history_and_says_how_to_go_on(client):
    small(1)
    client.delete_experiment("1")
    assert (len(history()), load().version) == (1, 1)
    with pytest.raises(DechurnError, match="mlflow experiments restore --experiment-id 1"):
        small(2)
    client.restore_experiment("1")
    assert small(2).version == 2


def test_a_model_that_is_deleted_starts_again_only_when_asked_and_with_no_old_withdrawals(client):
    small(1)
    small(2)
    rollback("m")
    client.delete_registered_model("m")
    with pytest.raises(InputError, match=r"(?s)deleted or renamed.*--relaunch"):
        small(1)
    again = small(1, relaunch=True), small(2)
    assert [(each.decision, each.version) for each in again] == [("launched", 1), ("promoted", 2)]
    assert len(history()) == 5


def test_a_trial_outlives_renaming_and_naming_the_same_champion_again(client):
    small(1)
    small_trial(2).to_csv("sheet.csv", index=False)
    client.delete_registered_model_alias("m", "champion")
    promote("m", version=1)
    client.rename_registered_model("m", "risk")
    with pytest.raises(InputError, match="m has been renamed to risk"):
        small(3)
    client.rename_experiment("1", "Credit risk")
    assert review(ReviewSettings(file="sheet.csv", model="risk")).metrics["labels"] == 8
    assert promote("risk").version == load(model="risk").version == 2
    assert [entry.kind for entry in history("risk")] == ["train", "train", "promote", "review", "promote"]
    assert small(3).decision == "launched"  # the old name is free now


def test_deleting_the_champions_logged_model_is_warned_of_while_it_can_be_saved(client):
    small(1)
    client.delete_logged_model(client.get_model_version("m", "1").source.removeprefix("models:/"))
    advice = "dechurn adopt models:/m/1 --model m"
    assert advice in overview("m")[0] and advice in small(2, promote="never").notes[-1]
    adopt(AdoptSettings(source="models:/m/1", model="m"))
    purge_runs(client)
    assert (load().version, overview("m")[1]["notes"]) == (2, [])


def test_history_says_when_the_alias_was_removed_and_its_advice_restores_it(client):
    small(1)
    assert overview("m")[1]["notes"] == []
    client.delete_registered_model_alias("m", "champion")
    assert overview("m")[1]["notes"][0].endswith("dechurn promote --model m --version 1.")
    promote("m", version=1)
    assert int(client.get_model_version_by_alias("m", "champion").version) == 1
    assert overview("m")[1]["notes"] == []
