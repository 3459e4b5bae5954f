import os
import tomllib

import cloudpickle
import pandas as pd
import pytest
from support import ask_prefect, cli_json, customers, history, load, train, wait_for

from churn_core.config import TrainSettings
from churn_core.deployments.starter import write_config
from churn_core.errors import DechurnError, InputError
from churn_core.flows.manage import promote, rollback
from churn_core.settings_file import load_settings
from churn_core.tasks.cache import KEPT_RUNS, ChainCache


def test_rollback_is_recorded_and_unchanged_data_does_not_undo_it(home, months):
    march, april = months
    train(march)
    train(april)
    assert train(april).decision == "skipped"
    assert rollback("m", reason="complaints").version == 1
    assert load().version == 1
    pd.read_csv(april)[::-1].to_csv("reordered.csv", index=False)
    again = train("reordered.csv", seed=3, promote="always")
    assert (again.decision, again.anchor_version) == ("skipped", 1)
    assert "rolled back" in again.reason
    customers(3200, seed=1).to_csv("may.csv", index=False)
    assert (train("may.csv").anchor_version, load().version) == (1, 3)
    assert rollback("m").version == 1  # not 2, which was rolled back

    shown = cli_json("history", "--model", "m")["history"]
    decisions = ["launched", "promoted", "skipped", "rolled-back", "skipped", "promoted", "rolled-back"]
    assert [entry["decision"] for entry in shown] == decisions
    assert shown[3]["reason"].endswith(": complaints")
    assert shown[1]["metrics"]["wins"] > shown[1]["metrics"]["losses"]
    assert shown[0]["data_fingerprint"] != shown[1]["data_fingerprint"] == shown[2]["data_fingerprint"]


def test_promote_overrides_the_gate_once(home, months):
    train(months[1])
    with pytest.raises(InputError, match="no version to go back to"):
        rollback("m")
    assert train(months[1], drop=["usage"]).decision == "rejected"
    assert promote("m", reason="usage is going away").version == 2
    assert "usage" not in load().model.schema
    assert load().memory is not None
    assert [(entry.kind, entry.decision) for entry in history()[1:]] == [("train", "rejected"), ("promote", "promoted")]
    with pytest.raises(InputError, match="already version 2"):
        promote("m")


def test_a_decision_has_its_own_state_an_artifact_and_an_event(home, months):
    api = os.environ["PREFECT_API_URL"]
    train(months[1], model="announced")
    train(months[1], model="announced", seed=1)
    runs = ask_prefect(api, "/flow_runs/filter", flow_runs={"name": {"any_": ["announced"]}}, sort="START_TIME_ASC")
    assert [(run["state_type"], run["state_name"]) for run in runs] == [
        ("COMPLETED", "Launched"),
        ("COMPLETED", "Held"),
    ]
    latest = ask_prefect(api, "/artifacts/latest/filter", artifacts={"key": {"any_": ["verdict-announced"]}})
    assert "Held: announced version 1 stays the champion" in latest[0]["data"]
    query = {"event": {"name": ["dechurn.model.held"]}, "resource": {"id": ["dechurn.model.announced"]}}
    (event,) = wait_for(lambda: ask_prefect(api, "/events/filter", filter=query)["events"])
    assert event["payload"]["anchor_version"] == 1


def test_a_champion_that_no_longer_reproduces_its_references_is_an_error(home, months):
    train(months[0])
    model = load().model
    model.head.estimators[0].intercept_ += 0.01
    next(home.rglob("model.pkl")).write_bytes(cloudpickle.dumps(model))
    with pytest.raises(DechurnError, match=r"(?s)no longer reproduces.*--anchor-scores"):
        train(months[1])
    assert train(months[1], relaunch=True, promote="always").version == 2


def test_a_relaunch_faces_the_gate(home, months):
    train(months[1])
    outcome = train(months[1], relaunch=True, drop=["usage"], chains=2)
    assert (outcome.decision, outcome.anchor_version) == ("rejected", 1)
    assert "forecast_churn_ratio" in outcome.metrics


def test_a_folder_of_parts_with_a_rolling_window(home, tmp_path):
    (tmp_path / "parts").mkdir()
    table = customers(1000)  # ten rows a day
    table[:500].to_csv("parts/1.csv", index=False)
    table[500:].to_csv("parts/2.csv", index=False)
    figures = train((tmp_path / "parts").as_uri(), time="joined", window="60d").metrics
    assert (figures["train_rows"], figures["eval_rows"]) == (480, 120)


def test_chain_caches_are_bounded(home):
    for key in range(KEPT_RUNS + 4):
        ChainCache(str(key)).put(1, "result")
    assert len(list((home / "cache").iterdir())) == KEPT_RUNS


def test_init_writes_a_config_that_loads_with_every_example_switched_on(months, tmp_path):
    config = tmp_path / "dechurn.toml"
    assert write_config(str(months[0]), config, None, None) == ("label", "march")
    assert load_settings(TrainSettings, config).chains == 40
    with pytest.raises(InputError, match="exists already"):
        write_config(str(months[0]), config, None, None)
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line[2:] if line.startswith("# ") and " = " in line else line for line in lines))
    assert tomllib.loads(config.read_text())["interval"] == "6h"
    assert load_settings(TrainSettings, config).time == "joined"
