"""What MLflow's own pages hold about a version, and the links that lead to them."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sequences.breaking import Fault, breaking
from sklearn.ensemble import RandomForestClassifier
from support import ROOT, customers, history, latest_artifact, load, run_blocks, train
from trials import POOL, begin, bring_back, labelled_sheet

from churn_core.addresses import public_url
from churn_core.config import AdoptSettings
from churn_core.flows.approval import approval
from churn_core.flows.manage import adopt, promote, rollback
from churn_core.report.markdown import as_text
from churn_core.report.summary import labels_mislead, summary

pytestmark = pytest.mark.slow


def source_of(client, number):
    """Its source run's data and pages, which MLflow shows as the version's."""
    run = client.get_run(client.get_model_version("m", number).run_id)
    folder = Path(run.info.artifact_uri.removeprefix("file://"))
    return run.data, {page.name: page.read_text() for page in folder.glob("*.html")}


def description(client, number):
    return client.get_model_version("m", number).description


def verdict():
    return latest_artifact("verdict-m")


def test_a_reviewed_version_shows_the_figures_and_the_report_that_decided(client, months):
    started = begin(months)
    labelled_sheet(120)
    outcome = bring_back()
    data, pages = source_of(client, 2)
    assert data.metrics["wins"] == outcome.metrics["wins"] > data.metrics["losses"] == outcome.metrics["losses"] > 0
    assert math.isnan(data.metrics["plain_wins"])
    logged = client.get_logged_model(client.get_model_version("m", "2").source.removeprefix("models:/"))
    assert [each.value for each in logged.metrics if each.key == "wins"] == [outcome.metrics["wins"]]
    assert "Promoted" in pages["report.html"] and "Needs labels" not in pages["report.html"]
    assert "Needs labels" in pages["training.html"]
    assert history()[1].run_id == started.run_id
    assert f"/runs/{started.run_id}/artifacts/report.html)" in description(client, 2)
    assert f"/runs/flow-run/{verdict()['flow_run_id']})" in description(client, 2)


def test_a_reviewed_version_has_an_estimated_accuracy_until_a_retrain_measures_it(client, months):
    begin(months)
    labelled_sheet(120)
    bring_back()
    first, second = (source_of(client, number)[0].metrics for number in (1, 2))
    assert second["accuracy"] == pytest.approx(first["accuracy"] + second["accuracy_gain"])
    assert second["accuracy"] == pytest.approx(accuracy_on_the_pool(2), abs=0.04) and second["accuracy_gain"] > 0.08
    assert second["accuracy_is_estimated"] == 1 and "accuracy_is_estimated" not in first
    POOL.to_csv("labelled.csv", index=False)
    train(months[1], eval="labelled.csv", promote="never", seed=1)
    second = source_of(client, 2)[0].metrics
    assert (second["accuracy"], second["accuracy_is_estimated"]) == (pytest.approx(accuracy_on_the_pool(2)), 0)


def test_an_adopted_version_that_only_a_review_tested_gets_an_estimate_from_its_successor(client, months):
    adopt_a_forest_that_has_memorised_its_rows()
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    train("fresh.csv", eval="pool.csv", operator="none", learner="logistic")
    labelled_sheet(400)
    assert bring_back().version == 2 and not any("accuracy" in source_of(client, n)[0].metrics for n in (1, 2))
    POOL.to_csv("labelled.csv", index=False)
    train("fresh.csv", eval="labelled.csv", promote="never", seed=1)
    first, second = (source_of(client, number)[0].metrics for number in (1, 2))
    assert first["accuracy"] == pytest.approx(accuracy_on_the_pool(1), abs=0.02) and first["accuracy_is_estimated"] == 1
    assert first["accuracy"] == pytest.approx(second["accuracy"] - second["accuracy_gain"])


def test_no_accuracy_is_estimated_from_a_weighted_one(client, months):
    pd.read_csv(months[0]).assign(amount=lambda rows: 1 + rows.index % 3).to_csv("weighted.csv", index=False)
    train("weighted.csv", weight="amount")
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    train(months[1], eval="pool.csv", weight="")
    labelled_sheet(120)
    assert bring_back().version == 2 and "accuracy" not in source_of(client, 2)[0].metrics


def accuracy_on_the_pool(version):
    return np.mean(load(version).model.predict(POOL) == POOL["label"])


def test_promoting_after_a_held_review_keeps_the_reviews_figures(client, months):
    begin(months)
    labelled_sheet(5)
    held = bring_back(close=True)
    assert held.decision == "held"
    outcome = promote("m", reason="we need the new column")
    data, pages = source_of(client, 2)
    for figures in (outcome.metrics, history()[-1].metrics, data.metrics):
        assert (figures["wins"], figures["losses"]) == (held.metrics["wins"], 5 - held.metrics["wins"])
    assert "Overruled: " in pages["report.html"]
    assert "we need the new column" in description(client, 2)


def adopt_a_forest_that_has_memorised_its_rows():
    seen, fresh = (customers(1000, seed)[["id", "age", "usage", "label"]] for seed in (0, 1))
    seen.to_csv("seen.csv", index=False)
    fresh.to_csv("fresh.csv", index=False)
    forest = RandomForestClassifier(20, random_state=0).fit(seen[["age", "usage"]], seen["label"])
    joblib.dump(forest, "own.joblib")
    adopt(AdoptSettings(source="own.joblib", model="m"))
    return forest.score(fresh[["age", "usage"]], fresh["label"])


@pytest.mark.parametrize("gate", ["never", "always"])
def test_an_adopted_version_takes_its_accuracy_only_from_a_fair_test(client, gate):
    true_accuracy = adopt_a_forest_that_has_memorised_its_rows()
    unfair = train("seen.csv", promote=gate, operator="none")
    assert unfair.metrics["anchor_accuracy"] > true_accuracy + 0.05
    assert "accuracy" not in source_of(client, 1)[0].metrics and "Accuracy" not in summary(unfair)
    if unfair.version:
        rollback("m")
    train("seen.csv", eval="fresh.csv", operator="none", force=True)
    assert source_of(client, 1)[0].metrics["accuracy"] == pytest.approx(true_accuracy)


@pytest.mark.parametrize("approved", [False, True])
def test_figures_from_an_unfair_test_stay_hidden_after_a_promotion_by_hand(client, approved):
    adopt_a_forest_that_has_memorised_its_rows()
    held = train("seen.csv", operator="none", require_approval=approved)
    assert held.ground == "no-fair-test"
    outcome = promote("m")
    if approved:
        outcome = approval("m", "approve", "Model Risk")
    assert labels_mislead(history()[-1]) and "Accuracy" not in summary(outcome)
    assert source_of(client, 2)[0].params["deciding_metric"] == "accuracy, with no fair test"
    later = train("seen.csv", eval="fresh.csv", promote="always", operator="none")
    assert f"{held.metrics['anchor_accuracy']:.2%}" not in Path(later.report).read_text()


def test_the_gain_in_accuracy_is_weighted_as_accuracy_is(client):
    for seed in (0, 1):
        rows = customers(1500, seed).drop(columns="joined")
        rows.assign(amount=np.where(rows["label"] == "leave", 5, 1)).to_csv("month.csv", index=False)
        train("month.csv", operator="none", promote="always", metric="accuracy", weight="amount")
    shown = source_of(client, 2)[0].metrics
    assert shown["accuracy_gain"] == pytest.approx(shown["accuracy"] - shown["anchor_accuracy"])
    assert shown["accuracy_gain"] != pytest.approx((shown["wins"] - shown["losses"]) / shown["eval_rows"])


def test_nothing_is_overruled_where_the_gate_did_not_object(client, months):
    first = train(months[0], promote="never")
    assert client.get_run(first.run_id).data.params["promote"] == "never"
    promote("m")
    train(months[1], promote="never")
    assert summary(promote("m")).startswith("Decided by hand: a person promoted this model. Its run had been set")
    rollback("m")
    passed = train(months[1], require_approval=True, force=True)
    train(months[1], seed=1, force=True)
    again = summary(promote("m", passed.run_id))
    assert again.startswith("Decided by hand: ") and 'had passed it. Its verdict was: "Good' in again


def test_the_parameters_are_those_that_auto_chose(client):
    for seed in (0, 1):
        customers(2000, seed).drop(columns="joined").to_csv("month.csv", index=False)
        train("month.csv", operator="auto", promote="always")
    given, used = source_of(client, 2)[0].params, history()[-1].operator
    assert (given["operator"], "epsilon" in given) == ("auto", False)
    assert used.startswith(given["operator_used"])
    assert f" {given['alpha']}" in used and given["alpha"] != "0.5"  # the setting's default


def test_a_version_reads_as_rolled_back_only_while_it_is(client, months):
    for month in months:
        train(month)
    promoted = description(client, 2) + "\n\nAsk the risk team before changing this."
    client.update_model_version("m", "2", promoted)
    rollback("m", reason="see ![this](http://127.0.0.1/x)")
    now, before = description(client, 2).split("\n\nBefore that: ")
    assert now.startswith("Rolled back ") and "[this]" not in now
    assert before == promoted
    client.update_model_version("m", "2", f"{now} See the incident.\n\nBefore that: {before}")
    promote("m", version=2)
    assert description(client, 2) == promoted
    logged = client.get_logged_model(client.get_model_version("m", "2").source.removeprefix("models:/"))
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": "m", "version": 2}]


def test_a_rollbacks_reason_goes_to_the_version_that_was_in_use(client, months):
    for seed in range(4):
        train(months[0], seed=seed, promote="always")
    outcome = rollback("m", to=2, reason="too many referrals")
    assert client.get_run(outcome.run_id).info.run_name == "rolled back from v4 to v2"
    assert ["too many referrals" in description(client, number) for number in (2, 3, 4)] == [False, False, True]
    assert description(client, 3).startswith("Rolled back. The earlier version 2 was restored.")
    promote("m", version=1, reason="the safest")
    assert description(client, 2).startswith("Rolled back. Version 1 took its place.")
    assert "the safest" not in description(client, 2) and "Restored" not in description(client, 2)


def test_the_parameters_are_the_settings_that_took_effect(client, months):
    train(months[0], learner="logistic", param=["C=0.3"], chains=2)
    held = train(months[1], promote="never", margin=0.02)
    train(months[1], promote="not-worse", margin=0.02)
    launch, retrain, unpromoted = (
        *(source_of(client, number)[0].params for number in (1, 2)),
        client.get_run(held.run_id).data.params,
    )
    assert launch["learner.C"] == retrain["learner.C"] == "0.3"
    assert (retrain["refit"], retrain["margin"], retrain["promoted_by"]) == ("True", "0.02", "gate")
    assert unpromoted["refit"] == "False" and "margin" not in unpromoted
    assert launch["steps"] == "3" and not {"promote", "margin"} & launch.keys()
    assert not {"steps", "keep_rows", "ship", "query_timeout", "na", "force"} & retrain.keys()


def test_a_waiting_version_has_its_links_and_its_run_follows_the_answer(client, months):
    train(months[0])
    first = train(months[1], require_approval=True)
    assert f"/runs/{first.run_id}/artifacts/report.html)" in description(client, 2)
    approval("m", "reject", "Model Risk")
    run = client.get_run(first.run_id)
    assert (run.info.run_name, run.data.tags["dechurn.decision"]) == ("candidate, rejected", "rejected")
    assert client.get_model_version("m", "2").tags["dechurn.decision"] == "rejected"
    text, (data, pages) = description(client, 2), source_of(client, 2)
    assert text.startswith("Rejected by Model Risk") and text.index("[The rejection in") < text.index("churn_core.load")
    assert "Approve it as" in pages["training.html"] and "Approve it as" not in pages["report.html"]
    assert data.params["deciding_metric"].startswith("accuracy, from ")

    train(months[1], force=True, promote="always", require_approval=True)
    client.update_model_version("m", "3", description(client, 3) + "\n\nRead by the validator.")
    approval("m", "approve", "Model Risk")
    text = description(client, 3)
    assert text.startswith("Approved by Model Risk") and "Read by the validator." in text
    assert text.count("[Report]") == text.count("churn_core.load") == 1


def test_a_version_that_was_submitted_by_hand_links_to_its_latest_report(client, months):
    train(months[0])
    held = train(months[1], promote="never", require_approval=True)
    promote("m")
    assert "Approve it as" in source_of(client, 2)[1]["report.html"]
    approval("m", "approve", "Model Risk")
    assert f"/runs/{held.run_id}/artifacts/report.html)" in description(client, 2)
    assert "Approve it as" not in source_of(client, 2)[1]["report.html"]
    assert re.search(rf"\[The approval in Prefect\]\(\S+{verdict()['flow_run_id']}\)", description(client, 2))


def test_the_code_on_a_models_pages_loads_it(client, months, monkeypatch):
    train(months[0])
    held = train(months[1], promote="never")
    (candidate,) = client.get_run(held.run_id).outputs.model_outputs
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    pages = (description(client, 1), client.get_logged_model(candidate.model_id).tags["mlflow.note.content"])
    calls = [line for page in pages for line in page.splitlines() if re.match(r"[\w.]+\(", line)]
    script = f"import churn_core, mlflow, pandas; rows = pandas.read_csv({str(months[1])!r})[:5]\n"
    script += "\n".join(f"print(len({call}.predict(rows)))" for call in calls)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["5"] * 3


def test_the_guide_to_the_uis_runs(home):
    run_blocks(ROOT / "docs" / "uis.md", "sh")
    assert [(entry.version, entry.chains) for entry in history("loans")] == [(1, 0), (2, 4)]


def test_the_verdict_links_to_a_teams_address_without_its_password(home, months, monkeypatch):
    monkeypatch.setenv("DECHURN_MLFLOW_UI_URL", "https://me:hunter2@mlflow.example/team/")
    outcome = train(months[0])
    links = dict(re.findall(r"\[([^]]+)\]\((\S+)\)", verdict()["data"]))
    assert links["Version 1 in MLflow"] == "https://mlflow.example/team/#/models/m/versions/1"
    assert links["Report"].endswith(f"/runs/{outcome.run_id}/artifacts/report.html")
    assert "hunter2" not in verdict()["data"]


def test_a_page_that_cannot_be_written_is_a_note_and_the_next_decision_mends_it(client, months):
    with breaking(Fault("INSERT logged_model_tags", "full disk")):
        outcome = train(months[0])
    assert outcome.decision == "launched"
    assert outcome.findings[-1].code == "pages-not-written" and outcome.notes[-1] == outcome.findings[-1].text
    assert "[Report]" not in description(client, 1)
    assert train(months[0]).decision == "skipped"
    assert description(client, 1).count("[Report]") == 1


def test_text_stays_text_and_an_address_loses_its_secrets():
    assert as_text("p < 0.05, max_flip\n*a* <b>") == "p < 0.05, max_flip &#42;a&#42; &#60;b>"
    assert public_url("http://token@host:1/a/?key=2") == "http://host:1/a"
