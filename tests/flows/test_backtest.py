import tomllib

import pandas as pd
import pytest
from samples import noisy
from support import latest_artifact

from churn_core.config import BacktestSettings, TrainSettings
from churn_core.flows.backtest import backtest
from churn_core.report.backtest import backtest_page, describe_backtest
from churn_core.studies.advice import advise, against_bars, bars_of
from churn_core.studies.loop import Loop


def replay(turn, **options):
    periods = [noisy(400, period, turn * period) for period in range(6)]
    table = pd.concat([X.assign(label=y, when=period) for period, (X, y) in enumerate(periods)])
    table[::-1].to_parquet("history.parquet", index=False)
    return backtest(
        BacktestSettings(data="history.parquet", target="label", time="when", periods=6, chains=2, **options)
    )


def test_a_backtest_recommends_an_operator_and_touches_no_registry(home):
    before = (home / "mlflow.db").read_bytes()
    results = replay(turn=0, history=1) | {"report": "report.html"}
    rows = {row["operator"]: row for row in results["rows"]}
    assert (results["versions"], results["seed_churn"], rows["none"]["churn_ratio"]) == (4, 0, 1)
    assert rows["carry"]["flip_backs"] < rows["none"]["flip_backs"]
    assert rows[results["recommended"]]["churn_ratio"] < 0.6
    for gain, explained in ((0, False), (0.01, True)):
        frozen = results["loop"][1] | {"accuracy_gain": results["loop"][1]["accuracy_gain"] + gain}
        assert ("still differs" in describe_backtest(results | {"loop": [*results["loop"][:2], frozen]})) == explained
    assert "select 1" in backtest_page(results | {"query": "select 1"}).html()
    assert not any(row["weakened"] for row in results["loop"][2:])  # a policy meets the bars, so none is weakened
    assert describe_backtest(results).endswith(results["recommendation"])
    assert backtest_page(results).html().count("<img") == 7
    advised = tomllib.loads(results["config"])
    assert advised["operator"] == results["recommended"]
    TrainSettings(data="history.parquet", model="m", **advised)
    assert (home / "mlflow.db").read_bytes() == before
    assert f'operator = "{results["recommended"]}"' in latest_artifact("advice-history-parquet")["data"]


@pytest.mark.slow
def test_a_backtest_compares_gates_and_shows_that_a_strict_one_freezes_the_model(home):
    results = replay(turn=0, operators=["auto"], gates=["never", "always"])
    rows = {row["policy"]: row for row in results["loop"] if not row.get("weakened")}
    assert list(rows) == ["retrain every time", "never retrain", "auto, better", "auto, never", "auto, always"]
    assert [(rows[name]["promoted"], rows[name]["churn"] > 0) for name in list(rows)[3:]] == [(0, False), (3, True)]


@pytest.mark.slow
def test_a_backtest_may_find_that_anchoring_does_not_help(home):
    results = replay(turn=1, history=1, operators=["carry", "distill"])
    assert results["recommended"] == "none" and any(row["weakened"] for row in results["loop"][2:])
    calmer = [row for row in results["loop"][2:] if row["promoted"] and row["churn_ratio"] <= 0.9]
    nearest = max(calmer, key=lambda row: row["accuracy"])
    assert results["best_policy"] == nearest["policy"] and nearest["misses"]
    assert f"it gives {1 - nearest['churn_ratio']:.0%} less" in results["recommendation"]


@pytest.mark.parametrize(("cost", "operator"), [(0.0503, "auto"), (0.0507, "none")])
def test_under_a_cut_off_the_advice_answers_for_cost_though_log_loss_decides(home, cost, operator):
    X, y = noisy(600, 0, 0)
    X.assign(label=y).to_parquet("history.parquet")
    settings = BacktestSettings(
        data="history.parquet", target="label", periods=4, threshold=0.15, promote="unless-worse"
    )
    own = {"policy": "yours", "operator": "auto", "changes": {}, "promoted": 1, "churn_ratio": 0.3, "cost": cost}
    own |= {"metric_loss": 0, "log_loss_change": 0, "versions": [{}]}
    # 0.2 points of accuracy are worth 0.002 * 2 * 0.15 * 0.85 = 0.00051 of cost.
    bars = bars_of(loop := Loop.of(settings, None), always := {"cost": 0.05}, tolerance=0.002)
    advice = advise(loop, [always, {}, against_bars(own, always, bars)], bars)
    assert advice["recommended"] == operator
    assert f"less churn than retraining every time, with {cost / 0.05 - 1:.2%} higher cost" in advice["recommendation"]
    assert ("its rise in cost is 1.40% (the bar: 1.02%)" in advice["recommendation"]) == (operator == "none")
