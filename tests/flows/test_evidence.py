"""Copies and one-sided labels, through the registry and the command line."""

from pathlib import Path

import pytest
from support import cli_json, customers, load, train

from churn_core.config import ReviewSettings
from churn_core.flows.review import review

POOL = customers(3000, seed=9)
pytestmark = pytest.mark.slow


def approved_only():
    return POOL.assign(label=POOL["label"].where(load().model.predict(POOL) == "stay"))


def test_the_same_parts_in_another_order_or_twice_are_skipped(home):
    Path("parts").mkdir()
    decisions = []
    for order in ([0, 1], [1, 0], [1, 0, 1]):
        for name, part in enumerate(order):
            POOL[part::2].to_parquet(f"parts/{name}.parquet", index=False)
        decisions.append(train("parts").decision)
    assert decisions == ["launched", "skipped", "skipped"]


def test_a_one_sided_review_keeps_its_trial_open_until_it_is_accepted(home, months):
    train(months[0])
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    approved_only().to_csv("outcomes.csv", index=False)
    assert train(months[1], eval="pool.csv").decision == "needs-labels"
    held = review(ReviewSettings(file="outcomes.csv", model="m", close=True))
    assert (held.decision, held.metrics["one_sided"]) == ("held", 1)
    accepted = cli_json("review", "--model", "m", "--accept-one-sided")
    assert (accepted["decision"], accepted["metrics"]["wins"]) == ("promoted", held.metrics["wins"])


def test_a_one_sided_pool_starts_a_trial_and_can_be_accepted_in_its_place(home, months):
    train(months[0])
    approved_only().to_csv("pool.csv", index=False)
    assert train(months[1], eval="pool.csv").decision == "held"
    assert cli_json("diffs", "--model", "m", "--output", "sheet.csv", "--size", "50")["rows"] == 50
    assert train(months[1], eval="pool.csv").decision == "skipped"
    assert train(months[1], eval="pool.csv", accept_one_sided=True).decision == "promoted"
