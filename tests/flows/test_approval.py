"""A candidate that waits for approval, against the real registry."""

import getpass
import re
from pathlib import Path

import joblib
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from support import cli, cli_json, codes, customers, history, load, train

from churn_core.config import AdoptSettings, ReviewSettings
from churn_core.errors import InputError
from churn_core.flows.approval import approval
from churn_core.flows.manage import adopt, promote, rollback
from churn_core.flows.review import review
from churn_core.registry.connection import open_store
from churn_core.registry.pruning import prune
from churn_core.registry.registered_model import Registry
from churn_core.registry.stored_reports import find_report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]
LIVE = customers(300, seed=9).drop(columns="label")


def month(number, **settings):
    customers(600 + 300 * number).drop(columns="joined").to_csv(f"{number}.csv", index=False)
    return train(f"{number}.csv", **{"learner": "logistic", "promote": "always"} | settings)


def aliases(client):
    return {name: int(number) for name, number in client.get_registered_model("m").aliases.items()}


def page(version=None, run=None):
    with open_store() as store:
        return find_report(Registry(store, "m"), version, run)


def test_approval_ships_exactly_the_refit_that_was_scored_in_shadow(client, monkeypatch):
    month(0)
    waits = month(1, require_approval=True)
    assert (waits.decision, waits.version, waits.candidate_version) == ("awaiting-approval", None, 2)
    assert load().version == 1 and aliases(client) == {"champion": 1, "candidate": 2}
    shadow = load("candidate")
    assert shadow.card.refitted and waits.metrics["refit_rows"] == 900
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
        served = mlflow.pyfunc.load_model("models:/m@candidate").predict(LIVE, {"predict_method": "predict_proba"})
    assert np.array_equal(served, shadow.model.predict_proba(LIVE))
    for bypass in ({}, {"version": 2}):
        with pytest.raises(InputError, match="approv"):
            promote("m", **bypass)

    client.delete_run(waits.run_id)  # the evidence outlives it
    approved = approval("m", "approve", "Model Risk", "Within <b>limits</b>", waits.run_id[:8])
    assert (approved.decision, approved.ground, approved.version) == ("promoted", "approved", 2)
    assert np.array_equal(load().model.predict_proba(LIVE), served) and aliases(client) == {"champion": 2}
    said = f"Approved by Model Risk (account {getpass.getuser()}): Within <b>limits</b>"
    assert (history()[-1].reason, history()[-1].kind) == (said, "approve")
    html = Path(approved.report).read_text()
    assert all(part in html for part in ("Within &lt;b&gt;limits", "Data and period", "newly declined", "Limits"))
    assert "Approved by Model Risk" in client.get_model_version("m", "2").description
    with pytest.raises(InputError, match="was approved on"):
        approval("m", "reject", "")
    assert month(1, require_approval=True).findings[0].code == "unchanged"


def test_a_later_run_neither_replaces_nor_bypasses_the_candidate_in_silence(client):
    month(0)
    first = month(1, require_approval=True)
    for flags in ({"require_approval": True}, {"promote": "unless-worse"}):
        skipped = month(2, **flags)
        assert skipped.decision == "skipped" and first.run_id[:8] in skipped.reason
    assert first.run_id[:8] in cli("history", "--model", "m").stdout.partition("\n\n")[0]
    assert month(2, promote="never").decision == "held" and load("candidate").run == first.run_id

    second = month(2, require_approval=True, force=True)
    assert "approval-lapses" in codes(second.warnings) and aliases(client)["candidate"] == 3
    assert "Lapsed" in page(run=first.run_id).html and "Lapsed" not in page().html
    with pytest.raises(InputError, match=f"that of run {second.run_id[:8]}"):
        approval("m", "approve", "", run_id=first.run_id)
    assert "approval-lapses" in codes(month(3).warnings) and aliases(client) == {"champion": 4}
    assert rollback("m").version == 1
    with pytest.raises(InputError, match="has changed since"):  # though that champion is back
        approval("m", "approve", "")


def test_a_champion_that_is_moved_by_hand_stops_the_approval(client):
    month(0), month(1), month(2, require_approval=True)
    client.set_registered_model_alias("m", "champion", 1)
    with pytest.raises(InputError, match="has changed since"):
        approval("m", "approve", "")


def test_a_rejected_candidate_does_not_come_back_and_prune_removes_it(client):
    month(0)
    month(1, require_approval=True)
    with open_store() as store:
        assert prune(Registry(store, "m"), keep=0, dry_run=False) == []
    rejected = approval("m", "reject", "", "Too few rows")
    assert (rejected.decision, rejected.ground, aliases(client)) == ("rejected", "not-approved", {"champion": 1})
    assert month(1, seed=5).findings[0].code == "rejected-before"
    with pytest.raises(InputError, match="has not been approved"):
        rollback("m", 2)
    again = promote("m", reason="More evidence")
    assert (again.decision, again.candidate_version) == ("awaiting-approval", 3) and "Too few rows" in again.reason
    approval("m", "reject", "")
    with open_store() as store:
        assert len(prune(Registry(store, "m"), keep=0, dry_run=False)) == 1
    assert [int(each.version) for each in client.search_model_versions()] == [1]
    assert month(2).version == 4 and rollback("m").version == 1


def test_a_first_version_waits_too_and_its_successors_inherit_that():
    assert (
        month(0, require_approval=True, promote="better", grades=[0.2, 0.6], positive="leave").decision
        == "awaiting-approval"
    )
    assert all(
        part in re.sub("<.*?>", "", page().html) for part in ("Each grade", "Which features matter", "come true")
    )
    with pytest.raises(InputError, match="no champion yet"):
        load()
    assert cli_json("approve", "--model", "m")["decision"] == "launched"
    assert month(1, promote="unless-worse").decision == "awaiting-approval"
    approval("m", "approve", "")
    assert "approval-overridden" in codes(month(2).warnings)
    turned_off = month(3, promote="unless-worse", require_approval=False)
    assert turned_off.version == 4 and "approval-turned-off" in codes(turned_off.warnings)
    assert month(4, promote="unless-worse").version == 5


def test_an_approval_against_the_gate_still_says_so_on_its_first_screen_and_to_an_auditor():
    month(0)
    held = month(1, promote="better", require_approval=True)
    assert (held.ground, promote("m", held.run_id).decision) == ("too-close", "awaiting-approval")
    approval("m", "reject", "")
    promote("m", held.run_id)
    html = page(approval("m", "approve", "").version).html
    assert '<header class="caution">' in html and "yes, but this model is not a refit" in html
    assert re.search(r"had not passed it.*too close", html.partition("</header>")[0])
    launch, approved = cli_json("audit", "--model", "m")["periods"]
    verdict, *_, submission = approved["earlier_decisions"]
    assert "manually" in submission and held.reason in verdict and launch["earlier_decisions"] == []
    assert held.reason in cli("audit", "--model", "m").stdout
    written = cli("report", "--model", "m", "--version", "champion", "--output", "signed.html").stdout
    assert approved["run_id"][:8] in written and f"model of run {held.run_id[:8]}" in written


def test_an_auditor_gets_the_gates_verdict_after_a_validator_was_overruled():
    month(0)
    passed = month(1, promote="unless-worse", require_approval=True)
    approval("m", "reject", "")
    promote("m", passed.run_id)
    approval("m", "approve", "")
    assert passed.reason in cli("audit", "--model", "m").stdout


def test_after_an_approval_the_page_keeps_its_caveat_and_the_history_shows_no_backlog():
    month(0, drop=["usage"])
    waits = month(3, operator="carry", alpha=0.95, metric="log-loss", add=["usage"], require_approval=True)
    caveat = "A plain retrain did better in log loss"
    assert "no longer waits" not in cli("history", "--model", "m").stdout
    for html in (Path(waits.report).read_text(encoding="utf-8"), page(approval("m", "approve", "").version).html):
        assert caveat in re.sub("<.*?>", "", html.partition("</header>")[0])
    assert "awaiting-approval, but the champion has changed since" in cli("history", "--model", "m").stdout


def test_a_later_decision_gives_the_number_of_chains_that_its_candidate_had():
    month(0, chains=3, steps=2, require_approval=True)
    assert "over 3 chains" in cli("approve", "--model", "m").stdout
    month(1, chains=2, steps=2, operator="carry", promote="never")
    assert "2 chains repeat the retrain" in cli("promote", "--model", "m").stdout
    assert "2 chains repeat the retrain" in cli("reject", "--model", "m", "--reason", "Too early").stdout


def test_a_fetched_report_says_if_the_champion_has_changed_since():
    launch, held = month(0), month(1, promote="never")
    assert [page(run=each.run_id).outdated for each in (launch, held)] == ["", ""]
    promoted, since = month(2), "Since then, version 2 has become the champion."
    assert [since in page(run=each.run_id).markdown for each in (launch, held, promoted)] == [True, True, False]
    assert since in cli("report", "--model", "m", "--version", 1, "--output", "first.html").stdout


def test_the_page_lists_the_settings_that_had_an_effect_and_no_others():
    def listed(outcome):
        return set(re.findall(r"<td[^>]*>(?:<\w+[^>]*>)*(--[\w-]+)", Path(outcome.report).read_text(encoding="utf-8")))

    flags, watched = {"operator": "carry", "max_loss": 0.2, "chains": 0}, {"--promote", "--max-loss", "--steps"}
    assert listed(month(0, **flags)) & watched == {"--promote"}
    assert listed(month(1, **flags)) & watched == {"--promote"}
    assert listed(month(2, metric="log-loss", **flags)) & watched == {"--promote", "--max-loss"}


def test_the_page_of_an_adopted_booster_leaves_out_lightgbms_defaults():
    rows = customers(600)
    own = lightgbm.train(
        {"objective": "binary", "max_bin": 63, "num_leaves": 5, "num_threads": 1, "verbose": -1},
        lightgbm.Dataset(rows[["age", "usage"]], rows["label"] == "stay"),
        10,
    )
    own.save_model("own.txt")
    adopt(AdoptSettings(source="own.txt", model="m"))
    table = customers(900, seed=1)
    table.assign(label=(table["label"] == "stay") * 1).to_csv("later.csv", index=False)
    html = Path(train("later.csv", add=[], promote="always").report).read_text(encoding="utf-8")
    shown = set(re.findall(r"(\w+)=", re.search("hyper-parameters: (.*?) Any other has", html)[1]))
    assert "num_leaves=5" in html and shown - set(lightgbm.LGBMClassifier().get_params()) == {"max_bin"}


def test_approval_stays_required_after_a_rejection_a_rollback_and_an_adoption():
    month(0)
    held = month(1, promote="never")
    month(2, require_approval=True)
    approval("m", "reject", "")
    assert month(2, promote="unless-worse", force=True).decision == "awaiting-approval"
    assert not approval("m", "approve", "").warnings
    rollback("m")
    assert page(3).markdown.startswith("### Approved, and since rolled back") and "Rolled back from" in page(3).html
    assert month(3, promote="unless-worse").decision == "awaiting-approval"
    assert "approval-overridden" in codes(promote("m", held.run_id).warnings)
    joblib.dump(GaussianNB().fit(LIVE[["age"]].fillna(0), customers(300, seed=9)["label"]), "own.joblib")
    adopted = adopt(AdoptSettings(source="own.joblib", model="m", grades=[0.1, 0.25], positive="leave"))
    assert "approval-overridden" in codes(adopted.warnings)
    assert any(re.fullmatch(r"Its risk grades, .*: 0\.1, 0\.25\.", each) for each in adopted.notes)


def test_a_trial_that_passes_waits_for_approval_and_loads_as_the_candidate_throughout(months):
    pool = customers(1500, seed=1)
    pool.drop(columns="label").to_csv("pool.csv", index=False)
    pool.to_csv("late.csv", index=False)
    train(months[0])
    trial = train(months[1], eval="pool.csv", operator="none", require_approval=True)
    assert trial.decision == "needs-labels"
    assert (
        cli_json("predict", "pool.csv", "--model", "m", "--version", "candidate", "--output", "p.csv")["version"]
        is None
    )
    passed = review(ReviewSettings(file="late.csv", model="m"))
    assert (passed.decision, load().version) == ("awaiting-approval", 1)
    assert f"{passed.metrics['wins']:,} wins" in page("candidate").html and "Population stability" in page(2).html
    assert approval("m", "approve", "").version == 2
    assert pd.read_csv("p.csv")["prediction"].tolist() == load().model.predict(pool).tolist()
