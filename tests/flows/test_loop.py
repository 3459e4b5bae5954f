"""Month after month, through the real flow."""

import numpy as np
import pandas as pd
import pytest
from samples import risks
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import codes, figures, history, load, train

from churn_core.config import BacktestSettings
from churn_core.flows.backtest import backtest
from churn_core.report.key_figures import side_by_side
from churn_core.report.text import describe
from churn_core.studies.loop import Loop
from churn_core.tasks.studies import find_inheritance

MONTH = 900
X, y, _ = risks(5 * MONTH, 0)
BOOK = X.assign(label=y, day=np.arange(len(y)) // 10)
ROUTINE = {"id": None, "time": "day", "learner": "logistic", "promote": "unless-worse"}


def run(months, table=BOOK, **settings):
    table[: int(months * MONTH)].to_csv("book.csv", index=False)
    return train("book.csv", **(ROUTINE | settings))


def seen(months):
    return load().memory.recall(BOOK[: months * MONTH])[0]


def test_a_retrain_is_judged_on_the_newest_new_rows_and_its_refit_learns_them(home):
    assert run(2).metrics["refit_rows"] == 2 * MONTH
    outcome = run(3, operator="none")
    assert (outcome.decision, outcome.metrics["eval_rows"], outcome.metrics["train_rows"]) == ("promoted", 300, 2400)
    assert (outcome.metric, load().card.metric) == ("log-loss", None)
    assert "What ships is a refit on all 2,700 rows" in describe(outcome)
    assert seen(3).all()
    own = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X[: 3 * MONTH], y[: 3 * MONTH])
    assert load().model.probabilities(X) == pytest.approx(own.predict_proba(X), abs=1e-6)


@pytest.mark.slow
def test_the_refit_stays_anchored_and_can_be_switched_off_for_good(home):
    run(2)
    run(3, band=50)
    assert load(2).model.probabilities(X) == pytest.approx(load(1).model.probabilities(X))
    assert "refit_rows" not in run(4, refit=False).metrics
    assert "refit_rows" not in run(5).metrics
    assert not seen(5)[-100:].any()


@pytest.mark.slow
def test_with_no_new_rows_a_run_is_skipped_or_faces_the_champion_as_it_was_before_its_refit(home):
    run(2)
    assert run(2).decision == "skipped"
    outcome = run(2, param=["C=0.5"])
    assert (outcome.decision, outcome.metrics["eval_rows"]) == ("promoted", 360)
    assert "judged-before-refit" in codes(outcome)
    assert seen(2).all()

    held = run(2, param=["C=0.001"], promote="never")
    header, *rows = side_by_side(held)
    table = {title: dict(zip(header[1:], cells, strict=True)) for title, *cells in rows}
    assert "champion (v2) before its refit" in table
    changed = int(table["candidate"]["wins"]) + int(table["candidate"]["losses"])
    assert table["candidate"]["churn"] == f"{changed / 360:.2%}" != f"{held.metrics['churn']:.2%}"
    assert table["candidate against v2 as served"]["churn"] == f"{held.metrics['churn']:.2%}"


@pytest.mark.slow
def test_a_refit_that_breaks_a_guardrail_or_strays_is_dropped_and_the_candidate_ships(home):
    run(2, threshold=0.15)
    spoiled = BOOK.assign(label=np.where(BOOK.index >= 2400, (X["x5"] > -1) * 1, y))
    outcome = run(3, spoiled, promote="always", operator="none", max_churn=0.05)
    assert (outcome.decision, "refit_rows" in outcome.metrics) == ("promoted", False)
    assert "refit-dropped" in codes(outcome) and figures(outcome, "guardrail-failed")["rule"] == "--max-churn 0.05"
    assert not load().memory.recall(spoiled[2400:2700])[0].any()
    run(2, model="other", threshold=0.15)
    assert "refit-too-far" in codes(run(3, spoiled, model="other", promote="always", operator="none"))


@pytest.mark.slow
def test_a_broken_month_is_not_promoted_until_it_is_mended(home):
    run(2)
    new = BOOK.index >= 2 * MONTH
    for name, table in {
        "label": BOOK.assign(label=np.where(new, 1 - y, y)),
        "x1": BOOK.assign(x1=X["x1"].mask(new)),
        "x2": BOOK.assign(x2=X["x2"] * 100),
        "day": BOOK[:1000],
    }.items():
        outcome = run(3, table)
        assert (outcome.decision, f'"{name}"' in outcome.reason) == ("rejected", True)
    assert run(3).decision == "promoted"


@pytest.mark.slow
def test_tries_on_one_hold_out_raise_the_bar_until_the_champion_changes(home):
    run(2, time=None)
    tries = [("better", 0.1), ("better", 0.01), ("always", 0.01), ("better", 0.02)]
    levels = [
        run(2, time=None, promote=gate, metric="log-loss", param=[f"C={c}"]).metrics["level"] for gate, c in tries
    ]
    assert levels == pytest.approx([0.05, 0.0146, 0.0146, 0.05], abs=1e-4)


@pytest.mark.slow
def test_an_anchor_that_keeps_falling_behind_is_named_and_auto_loosens_it(home):
    run(1, param=["C=0.0001"])
    frozen = {"band": 50, "metric": "log-loss", "param": ["C=1"], "promote": "always"}
    assert "candidates-fall-behind" not in codes(run(2, **frozen))
    assert figures(run(3, **frozen), "candidates-fall-behind")["runs"] == 2
    outcome = run(4)
    assert outcome.metrics["slack"] == history()[-1].metrics["slack"] == 1
    assert figures(outcome, "looser-anchor") == {"steps": 1}


@pytest.mark.slow
def test_a_retrains_chains_use_the_candidates_operator_at_one_fit_each(home, client):
    run(2)
    held, loose = (run(3, chains=4, steps=None, promote="never", band=band, alpha=0).metrics for band in (50, 0))
    assert (held["chain_churn"], held["chain_gain"]) == pytest.approx((0, 0))
    assert loose["chain_gain_sd"] > 0
    chains = client.search_runs([client.get_experiment_by_name("dechurn/m").experiment_id], "params.chain = '1'")
    assert [len(client.get_metric_history(chain.info.run_id, "accuracy")) for chain in chains] == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"threshold": 0.15}, {"promote": "better", "time": None}])
def test_the_backtest_serves_what_the_real_runs_serve(home, settings):
    decisions = [run(months, **settings).decision for months in (2, 3, 4)]
    BOOK.to_csv("book.csv", index=False)
    options = ROUTINE | settings | {"chains": 0, "steps": 3, "periods": 5, "operators": ["auto"]}
    always, never, own, *_ = backtest(BacktestSettings(data="book.csv", target="label", **options))["loop"]
    assert [step["decision"] for step in own["versions"]] == decisions[1:]
    last = BOOK[4 * MONTH :]
    shares = load().model.probabilities(last)[np.arange(MONTH), last["label"]]
    assert own["versions"][-1]["log_loss"] == pytest.approx(-np.log(shares).mean(), abs=1e-9)
    assert (always["churn_ratio"], never["churn"]) == (1, 0)


@pytest.mark.slow
def test_a_backtest_inherits_from_a_registered_model(home):
    run(2, threshold=0.15, param=["C=0.01"], metric="auc")
    BOOK.to_csv("book.csv", index=False)
    shared = {"data": "book.csv", "periods": 5, "chains": 0, "operators": ["auto"]}
    typed = {"target": "label", "time": "day", "learner": "logistic", "threshold": 0.15, "param": ["C=0.01"]}
    inherited, given = (
        backtest(BacktestSettings(**shared, **each)) for each in ({"model": "m"}, typed | {"metric": "auc"})
    )
    assert pd.DataFrame(inherited["loop"]).equals(pd.DataFrame(given["loop"]))


@pytest.mark.slow
def test_without_labels_the_lenient_gate_asks_for_those_of_the_diffs(home):
    run(1, threshold=0.15, drop=["x0"])
    X[2 * MONTH :].to_csv("pool.csv", index=False)
    outcome = run(2, eval="pool.csv", keep=["x0"])
    assert (outcome.decision, outcome.metric) == ("needs-labels", "cost")


@pytest.mark.slow
def test_without_times_the_standing_hold_out_does_not_hide_a_broken_month(home):
    table = BOOK.drop(columns="day")
    run(4, table, time=None)
    assert figures(run(4.3, table.assign(x1=X["x1"][: 4 * MONTH]), time=None), "column-empty")["column"] == "x1"


@pytest.mark.slow
def test_guardrails_protect_the_served_refit_when_the_candidate_faces_its_forerunner(home):
    run(1, threshold=0.15)
    served, forerunner = load().model.predict(X), load().before_refit().model.predict(X)
    X[served != forerunner].to_csv("pinned.csv", index=False)
    outcome = run(1.05, band=50, refit=False, must_not_flip="pinned.csv")
    assert (outcome.decision, figures(outcome, "guardrail-failed")["rule"]) == ("rejected", "--must-not-flip")


@pytest.mark.slow
def test_a_label_delay_outlives_a_run_that_was_not_promoted_until_it_is_cleared(home):
    run(2)
    assert run(3, mature_after=30, promote="never").decision == "held"
    assert Loop.of(BacktestSettings(data="book.csv", periods=6), *find_inheritance("m")).settings.mature_after == "30"
    assert run(4).metrics["refit_rows"] == 4 * MONTH - 300
    assert run(5, mature_after="").metrics["refit_rows"] == 5 * MONTH
