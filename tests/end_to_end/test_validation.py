"""The validator's tutorial and recipes, as the docs print them."""

import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from support import (
    DECHURN,
    ROOT,
    ask_prefect,
    browser_page,
    cli,
    cli_json,
    customers,
    environment,
    history,
    load,
    real_data,
    run_blocks,
    running,
    train,
    wait_for,
)
from web import reply, serving
from web_apps import see, submit

from churn_core.tables.splits import RowKey

pytestmark = pytest.mark.slow


def run_recipe(page, heading):
    """Run the code under one heading of a page of the manual."""
    text = (ROOT / "docs" / page).read_text()
    Path("recipe.md").write_text(re.search(rf"(?s)# {heading}\n(.*?)(\n##+ |$)", text)[1])
    run_blocks(Path("recipe.md"), "sh", "python", "py")


def psi(reference, now):
    if reference.dtype.kind in "fi":
        edges = [-np.inf, *reference.quantile(np.arange(1, 10) / 10).unique(), np.inf]
        reference, now = pd.cut(reference, edges), pd.cut(now, edges)
    before, after = (each.value_counts(normalize=True, dropna=False) for each in (reference, now))
    before, after = (each.fillna(0).clip(lower=1e-4) for each in before.align(after))
    return ((after - before) * np.log(after / before)).sum()


def test_the_tutorial_runs_and_its_figures_are_those_of_lightgbm_and_pandas(home):
    Path("lending_club.parquet").symlink_to(real_data("lending_club.parquet"))
    run_blocks(ROOT / "docs" / "tutorial-validation.md", "sh", "python")
    entries = history("risk")
    assert [each.decision for each in entries] == ["adopted", "awaiting-approval", "promoted", "rolled-back"]
    shadow, decisions = pd.read_csv("shadow.csv"), pd.read_csv("decisions.csv")
    assert shadow[["id", "prediction", "grade"]].equals(decisions[["id", "prediction", "grade"]])

    def risk(file, rows):
        booster = lightgbm.Booster(model_file=file)
        X = rows[booster.feature_name()]
        return pd.Series(booster.predict(X.astype(dict.fromkeys(X.columns[:4], "category"))), rows.index)

    loans = pd.read_parquet("june.parquet")
    trained, june = (loans[(loans["issue_d"] == "2018-06") == newest] for newest in (False, True))
    june.to_parquet("tested.parquet")
    edges = [0, *json.loads(Path("shipped/manifest.json").read_text())["grades"]["edges"], 1]
    for file, rows in (("july.parquet", pd.read_parquet("july.parquet")), ("tested.parquet", june)):
        found = cli_json("compare", 1, 2, "--model", "risk", "--data", file, "--id", "id", "--segment", "addr_state")
        impact, old, new = found["impact"], risk("march.txt", rows), risk("shipped/model.txt", rows)
        matrix = pd.crosstab(*(pd.cut(each, edges, right=False) for each in (old, new)))
        assert impact["grades"]["migration"] == matrix.to_numpy().tolist()
        for name, swapped in (
            ("newly_approved", (old >= 0.4) & (new < 0.4)),
            ("newly_declined", (old < 0.4) & (new >= 0.4)),
        ):
            bad_rate = pytest.approx(rows["label"][swapped].mean()) if "label" in rows else None
            assert (impact["swap_set"][name]["rows"], impact["swap_set"][name]["bad_rate"]) == (swapped.sum(), bad_rate)
        rates = (new < 0.4).groupby(rows["addr_state"]).mean()
        ratios = {each["value"]: each["ratio"] for each in impact["segments"][0]["values"]}
        assert ratios == pytest.approx((rates / rates.max()).to_dict())
        indices = {each["feature"]: each["psi"] for each in impact["stability"]["features"]}
        for name in ("annual_inc", "dti", "installment", "all_util", "term", "emp_length"):
            assert indices[name] == pytest.approx(psi(trained[name], rows[name])), name
        assert found["metrics"]["score_psi"] == pytest.approx(psi(old, new))
        assert impact["stability"]["score"] == pytest.approx(psi(risk("shipped/model.txt", june), new), abs=0.005)
    for name in ("churn", "grade_churn", "flag_rate", "score_shift", "score_psi"):  # on the run's own rows
        assert found["metrics"][name] == pytest.approx(entries[1].metrics[name])

    cli("report", "--model", "risk", "--version", 2, "--output", "signed.html")
    with browser_page(680, 960) as page:  # the width of A4 inside its margins
        page.goto(Path("signed.html").resolve().as_uri())
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 680
        text = page.inner_text("body")
    parts = ["Data and period", "changes from the champion", "swap set", "Settings", "Limits", "Approved by Model Risk"]
    assert sorted(parts, key=text.index) == parts and "2018-01-01 to 2018-05-01" in text
    assert "Approved, and since rolled back" in text and "Rolled back from version 2" in text
    assert 'never falls as these rise: "dti", "inq_last_12m"' in text
    assert "| newly approved |" in Path("verdict.md").read_text()


def test_a_comparison_on_a_runs_own_rows_gives_that_runs_impact(home, months):
    customers(900, seed=3).assign(amount=np.arange(900) % 7 + 1).to_csv("fresh.csv", index=False)
    pd.read_csv(months[1]).assign(amount=1).to_csv(months[1], index=False)
    train(months[0], learner="logistic", threshold=0.3, positive="leave", grades=[0.1, 0.3])
    flags = {"eval": "fresh.csv", "weight": "amount", "segment": ["plan", "age"], "require_approval": True}
    ran = train(months[1], promote="always", **flags).impact
    pd.read_csv("fresh.csv").drop(columns="label").to_csv("live.csv", index=False)
    given = ["champion", "candidate", "--model", "m", "--id", "id", "--segment", "plan", "--segment", "age", "--data"]
    labelled, live = (cli_json("compare", *given, file)["impact"] for file in ("fresh.csv", "live.csv"))
    assert ran["grades"].pop("plain_migration")
    for impact in (ran, labelled):  # a run has the champion's score, since its own has no earlier reference
        impact["stability"] = impact["stability"]["features"]
    of_run, of_comparison = (
        json.loads(json.dumps(each), parse_float=lambda text: round(float(text), 6)) for each in (ran, labelled)
    )
    assert of_run == of_comparison
    assert live["segments"] == ran["segments"] and live["grades"]["migration"] == ran["grades"]["migration"]
    swapped = live["swap_set"]["newly_declined"]
    assert swapped["bad_rate"] is None and swapped["weight"] == ran["swap_set"]["newly_declined"]["weight"] > 0


def test_a_comparison_does_not_blame_features_for_a_new_cut_off(home, months):
    train(months[0], learner="logistic", threshold=0.6, positive="leave")
    train(months[0], promote="always", threshold=0.3)
    given = ["compare", 1, 2, "--model", "m", "--data", months[1]]
    served, common = cli_json(*given), cli_json(*given, "--threshold", 0.3)
    impact = served["impact"]
    assert impact["explanation"]["flipped_rows"] == common["metrics"]["diffs"] < served["metrics"]["diffs"] / 2
    assert impact["explanation"]["first_reasons"]["rows"] == impact["swap_set"]["still_declined"]["rows"]


def test_a_comparison_names_the_values_that_the_models_do_not_know(home, months):
    train(months[0], learner="lightgbm", param=["n_estimators=5"])
    pd.read_csv(months[1]).assign(plan="platinum").to_csv("live.csv", index=False)
    notes = cli_json("compare", 1, 1, "--model", "m", "--data", "live.csv")["notes"]
    assert sum('"platinum"' in each for each in notes) == 1


def test_a_schedule_waits_a_webhook_is_called_and_the_ui_approves(home, months, monkeypatch):
    train(months[0])
    settings = 'model = "m"\nadd = ["*"]\nchains = 0\npromote = "always"\nrequire_approval = true\n'
    Path("m.toml").write_text('data = "march.csv"\npromote = "never"\nmodel = "m"\nchains = 0\n')
    command = [*DECHURN, "schedule", "--config", "m.toml", "--interval", "5s", "--prefect-port", 0, "--mlflow-port", 0]
    log = Path("schedule.log")
    with serving(reply()) as (listener, calls), running(*command, env=environment(True), log=log):
        ui = wait_for(lambda: re.search(r"Prefect: (\S+)", log.read_text()))[1]
        with monkeypatch.context() as patch:
            patch.setenv("PREFECT_API_URL", f"{ui}/api")
            patch.setenv("WEBHOOK_URL", f"http://{listener}/hook")
            run_recipe("validation.md", "Call a webhook")
        Path("m.toml").write_text('data = "april.csv"\n' + settings)
        sent = json.loads(wait_for(lambda: calls, 300)[0].body)
        waits = next(each for each in history() if each.decision == "awaiting-approval")
        assert sent["run"] == waits.run_id and sent["text"].startswith("Awaiting approval: m version 1")
        wait_for(
            lambda: f"Skipped  The candidate of run {waits.run_id[:8]} (version 2) has waited" in log.read_text(), 300
        )

        (deployment,) = ask_prefect(f"{ui}/api", "/deployments/filter", flows={"name": {"any_": ["approval"]}})
        with browser_page(height=1600) as page:
            page.goto(ui)
            page.wait_for_url(re.compile("/dashboard"))
            page.goto(f"{page.url.partition('/dashboard')[0]}/deployments/deployment/{deployment['id']}/run")
            see(page, "What to do with the candidate that waits.")
            page.get_by_label("Select answer").click()
            page.get_by_role("option", name="approve").click()
            page.get_by_label("by", exact=True).fill("Model Risk")
            submit(page)
            wait_for(lambda: "Promoted  Approved by Model Risk" in log.read_text(), 300)
    assert load().version == 2 and len(calls) == 1


def test_the_recipe_that_forgets_a_person_leaves_only_what_it_says(home):
    table, flags = customers(1500).drop(columns="joined"), {"model": "risk", "learner": "lightgbm"}
    table[:900].to_csv("first.csv", index=False)
    table.to_csv("second.csv", index=False)
    train("first.csv", param=["n_estimators=20"], **flags)
    held = train("second.csv", promote="never", require_approval=True, **flags)
    person = train("second.csv", promote="always", **flags).impact["explanation"]["examples"][0]["id"]
    table[table["id"] != person].to_csv("without.csv", index=False)
    row_hash = RowKey(("id",)).hashes(table[table["id"] == person])

    def traces():
        named = {path.name for path in home.rglob("*") if path.is_file() and person.encode() in path.read_bytes()}
        hashed = (np.load(path) for path in home.rglob("rows.npz"))
        return named | {
            "rows.npz" for file in hashed for name in file if file[name].dtype == np.uint64 and row_hash in file[name]
        }

    assert "rows.npz" in traces() and list(home.rglob(f"{held.run_id}/evidence.json"))
    run_recipe("audit.md", "Train a version without them")
    run_recipe("audit.md", "Delete the older versions")
    assert traces() == {"report.html"} and not list(home.rglob("evidence.json"))
    assert len(list(home.rglob("MLmodel"))) == 1 and load(model="risk").version == 3
