import math
from pathlib import Path

import pandas as pd
import pytest
from support import cli_json, codes, customers, load, train
from trials import POOL, begin, bring_back, labelled_sheet

from churn_core.errors import InputError
from churn_core.registry.diff_export import export_diffs


@pytest.fixture
def pending(home, months):
    outcome = begin(months)
    assert (outcome.decision, outcome.version, outcome.metrics["accuracy"]) == ("needs-labels", None, None)
    return outcome


@pytest.mark.slow
def test_the_loop_promotes_the_frozen_candidate_on_a_few_labels(pending, months):
    sheet = labelled_sheet(6)
    assert list(sheet) == ["id", "age", "spend", "plan", "joined", "usage", "label"]
    assert sheet["label"].isna().all()
    assert [bring_back().metrics["labels"] for _ in range(2)] == [6, 6]  # the same sheet twice counts once
    assert codes(train(months[1], eval="pool.csv", seed=1)) == ["trial-pending"]
    assert not set(labelled_sheet(120)["id"]) & set(sheet["id"])
    outcome = cli_json("review", "sheet.csv", "--model", "m")
    assert (outcome["decision"], outcome["version"], outcome["metrics"]["labels"]) == ("promoted", 2, 126)
    assert (load(1).model.predict(POOL) != load(2).model.predict(POOL)).sum() == pending.metrics["diffs"]
    assert bring_back().decision == train(months[1], eval="pool.csv").decision == "skipped"


def test_a_fixed_size_is_tested_once_with_the_papers_test(pending):
    labelled_sheet(40, fixed=True)
    pd.read_csv("sheet.csv")[:35].to_csv("most.csv", index=False)
    early = bring_back("most.csv")
    assert (early.decision, early.metrics["p_value"]) == ("needs-labels", None)
    with pytest.raises(InputError, match="declared once"):
        export_diffs("m", 3, Path("other.csv"), fixed=True)
    POOL.to_csv("late.csv", index=False)  # labels beyond the declared sample do not count
    figures = bring_back("late.csv").metrics
    assert figures["labels"] == 40
    assert figures["p_value"] == pytest.approx(sum(math.comb(40, k) for k in range(figures["wins"], 41)) / 2**40)


def test_a_change_of_champion_voids_the_trial(pending, months):
    labelled_sheet(100)
    train(months[0], promote="always")
    with pytest.raises(InputError, match="void"):
        bring_back()


def test_a_class_that_is_absent_from_the_pool_is_still_a_class(home):
    table = customers(600).assign(label=lambda t: t["label"].mask(t.index < 2, "rare"))
    table.to_csv("table.csv", index=False)
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    train("table.csv", drop=["usage"])
    assert train("table.csv", eval="pool.csv", add=["usage"], max_flip=["rare->stay=0"]).decision == "needs-labels"
    assert export_diffs("m", 5, Path("sheet.csv"))["classes"] == ["leave", "rare", "stay"]
