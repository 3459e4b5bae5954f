"""What MLflow's own pages hold about a version, and the links that lead to them."""

import json
import math
import re
from pathlib import Path

import pytest
from sequences.breaking import Fault, breaking
from support import customers, history, latest_artifact, train
from trials import begin, bring_back, labelled_sheet

from churn_core.addresses import public_url
from churn_core.flows.manage import promote, rollback
from churn_core.report.markdown import as_text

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
    assert "Promoted" in pages["report.html"] and "Needs labels" not in pages["report.html"]
    assert "Needs labels" in pages["training.html"]
    assert history()[1].run_id == started.run_id
    assert f"/runs/{started.run_id}/artifacts/report.html)" in description(client, 2)
    assert f"/runs/flow-run/{verdict()['flow_run_id']})" in description(client, 2)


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
