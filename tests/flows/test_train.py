import os
from pathlib import Path

import cloudpickle
import pandas as pd
import pytest
from support import (
    ask_prefect,
    customers,
    figures,
    load,
    train,
    wait_for,
)

from churn_core.errors import DechurnError, InputError


@pytest.mark.slow
def test_launch_then_iterate_is_recorded_in_mlflow(client, months):
    march, april = months
    first = train(march, chains=3, steps=4)
    assert (first.decision, first.version, first.anchor_version) == ("launched", 1, None)
    assert first.metrics["forecast_churn_ratio"] > 0
    experiment = client.get_run(first.run_id).info.experiment_id
    chains = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{first.run_id}'")
    assert sorted(run.info.run_name for run in chains) == ["chain-01", "chain-02", "chain-03"]
    steps = {
        name: [m.step for m in client.get_metric_history(chains[0].info.run_id, name)] for name in ("accuracy", "churn")
    }
    assert steps == {"accuracy": [1, 2, 3, 4], "churn": [2, 3, 4]}

    second = train(april, chains=2)
    assert (second.decision, second.version, second.anchor_version) == ("promoted", 2, 1)
    figures = second.metrics
    assert figures["churn_ratio"] == pytest.approx(figures["churn"] / figures["plain_churn"])
    gain = (figures["wins"] - figures["losses"]) / figures["eval_rows"]
    assert figures["accuracy"] - figures["anchor_accuracy"] == pytest.approx(gain)
    assert figures["chain_churn"] > 0
    run = client.get_run(second.run_id)
    assert run.data.tags["dechurn.decision"] == "promoted"
    assert {"anchor_version": "1", "seed": "0", "operator": "auto"}.items() <= run.data.params.items()
    assert run.data.params["data_fingerprint"] != client.get_run(first.run_id).data.params["data_fingerprint"]
    assert int(client.get_model_version_by_alias("m", "champion").version) == 2


@pytest.mark.slow
def test_only_promoted_candidates_are_registered(client, months):
    _, april = months
    train(april)
    assert train(april, seed=1).decision == "held"
    worse = train(april, drop=["usage"])
    assert (worse.decision, worse.version) == ("rejected", None)
    assert client.get_run(worse.run_id).outputs.model_outputs
    assert len(client.search_model_versions("name = 'm'")) == 1
    assert train(april, drop=["usage"], promote="always").version == 2
    assert "usage" not in load().model.schema


def test_a_missing_champion_column_is_named_with_the_ways_forward(home, months):
    march, april = months
    train(april)
    with pytest.raises(
        InputError, match=r'(?s)version 1: it reads "usage", which march.csv lacks.*--rename.*--drop "usage"'
    ):
        train(march)


def test_overlap_with_an_eval_file_is_left_out_by_id_or_by_value(home, months):
    _, april = months
    pd.concat([customers(3000)[:100], customers(400, seed=1)]).to_csv("eval.csv", index=False)
    by_id = train(april, eval="eval.csv")
    assert (by_id.metrics["eval_rows"], by_id.metrics["train_rows"]) == (400, 3000)
    by_value = train(april, eval="eval.csv", id=None, drop=["id"], model="other")
    assert by_value.metrics["eval_rows"] == 400
    assert figures(by_value, "trained-on-rows") == {"table": "eval.csv", "rows": 100}


def test_an_unloadable_champion_is_an_error_and_never_a_launch(home, client, months):
    train(months[0])
    next(home.rglob("dechurn/model/part-1.pkl")).write_bytes(b"damaged")
    with pytest.raises(DechurnError, match="Cannot load m version 1"):
        train(months[1])
    assert len(client.search_model_versions("name = 'm'")) == 1


def test_a_learner_by_import_path_lists_its_requirement(home, months):
    outcome = train(months[1], learner="lightgbm:LGBMClassifier", param=["n_estimators=7", "verbose=-1"], chains=1)
    assert outcome.metrics["accuracy"] > 0.75
    assert load().model.predictor.estimator.inner.num_trees() in range(7, 15)
    requirements = next(home.rglob("requirements.txt")).read_text()
    assert "lightgbm==" in requirements
    assert "dechurn" not in requirements


def test_roles_may_name_the_champions_columns_in_any_case_and_ids_match_across_files(home):
    table = customers(600).assign(amount=lambda t: t.index * 37.0)
    table.to_csv("table.csv", index=False)
    table.assign(amount=table["amount"] + 37 * 500).to_csv("eval.csv", index=False)
    train("table.csv", id=None)
    outcome = train("table.csv", id="AMOUNT", group="Plan", eval="eval.csv")
    assert outcome.metrics["eval_rows"] == 500


def test_nothing_left_to_evaluate_on_is_refused_and_a_deleted_model_launches_again_only_if_asked(client, months):
    customers(100, seed=1).to_csv("eval.csv", index=False)
    train(months[0], eval="eval.csv")
    with pytest.raises(InputError, match="left to evaluate on"):
        train(months[0])
    client.delete_registered_model("m")
    with pytest.raises(InputError, match=r"(?s)deleted or renamed.*--relaunch"):
        train(months[0], eval="eval.csv")
    assert not client.search_registered_models()
    assert train(months[0], eval="eval.csv", relaunch=True).decision == "launched"


def test_credentials_in_a_url_are_not_logged(client, months):
    url = "memory://user:hunter2@bucket/table.csv"
    customers(100).to_csv(url, index=False)
    outcome = train(url)
    (flow_run,) = ask_prefect(os.environ["PREFECT_API_URL"], "/flow_runs/filter", sort="START_TIME_DESC", limit=1)
    logged = (client.get_run(outcome.run_id).data.params["data"], flow_run["parameters"]["settings"]["data"])
    assert logged == ("memory://user:***@bucket/table.csv",) * 2


@pytest.mark.slow
def test_the_flow_never_chooses_on_the_evaluation_rows(home, months):
    train(months[0])
    fresh = customers(500, seed=4)
    fresh.to_csv("honest.csv", index=False)
    fresh.assign(label=fresh["label"].to_numpy()[::-1]).to_csv("scrambled.csv", index=False)
    honest, scrambled = (
        train(months[1], operator="auto", promote="never", eval=f"{n}.csv") for n in ("honest", "scrambled")
    )
    assert (honest.operator, honest.metrics["churn"]) == (scrambled.operator, scrambled.metrics["churn"])
    assert "What auto chose" in Path(honest.report).read_text()


def test_a_carried_champions_rows_stay_out_of_later_evaluations(home):
    for seed in range(3):
        customers(300, seed).to_csv(f"{seed}.csv", index=False)
    train("0.csv", eval="2.csv")
    train("1.csv", eval="2.csv", operator="carry", promote="always")
    assert load().memory.recall(customers(300, 0))[0].all()


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.assign(label="stay"), {}, "only one class"),
        (lambda t: t[:12], {}, "Too few rows"),
        (lambda t: t, {"target": "usage"}, "continuous"),
        (lambda t: t[["id", "label"]], {}, "no column left"),
        (lambda t: t, {"drop": ["usge"]}, 'Did you mean "usage"'),
        (lambda t: t, {"learner": "logistic", "operator": "rcp"}, "only classifies"),
        (lambda t: t, {"learner": "logistic", "epsilon": 0.7}, "between 0 and 0.5"),
        (lambda t: t, {"learner": "nowhere:Thing"}, "Cannot make a learner"),
        (lambda t: t, {"param": ["alpha=-1"]}, "Bad hyper-parameter"),
        (lambda t: t, {"chains": 1, "drop_features": "9"}, "Cannot drop"),
    ],
)
def test_bad_input_is_refused_before_any_run_starts(client, change, settings, message):
    change(customers(200)).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=message):
        train("table.csv", **settings)
    assert client.get_experiment_by_name("dechurn/m") is None


@pytest.mark.slow
def test_a_decision_has_its_own_state_an_artifact_and_an_event(home, months):
    api = os.environ["PREFECT_API_URL"]
    train(months[1], model="announced")
    train(months[1], model="announced", seed=1)
    runs = ask_prefect(api, "/flow_runs/filter", flow_runs={"name": {"like_": "announced"}}, sort="START_TIME_ASC")
    assert [(run["state_type"], run["state_name"], run["name"].partition(",")[0]) for run in runs] == [
        ("COMPLETED", "Launched", "announced: launched v1"),
        ("COMPLETED", "Held", "announced: held"),
    ]
    latest = ask_prefect(api, "/artifacts/latest/filter", artifacts={"key": {"any_": ["verdict-announced"]}})
    assert "Held: announced version 1 stays the champion" in latest[0]["data"]
    query = {"event": {"name": ["dechurn.model.held"]}, "resource": {"id": ["dechurn.model.announced"]}}
    (event,) = wait_for(lambda: ask_prefect(api, "/events/filter", filter=query)["events"])
    assert event["payload"]["anchor_version"] == 1


@pytest.mark.slow
def test_a_champion_that_no_longer_reproduces_its_references_is_an_error(home, months):
    train(months[0])
    estimators = load().model.predictor.estimators
    estimators[0].intercept_ += 0.01
    next(home.rglob("dechurn/model/part-1.pkl")).write_bytes(cloudpickle.dumps(estimators))
    with pytest.raises(DechurnError, match=r"(?s)no longer reproduces.*--anchor-scores"):
        train(months[1])
    assert train(months[1], relaunch=True, promote="always").version == 2


@pytest.mark.slow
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
