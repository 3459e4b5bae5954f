import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli_json, customers, load, train

from churn_core.config import GateOptions, ReviewSettings
from churn_core.errors import InputError
from churn_core.evidence.judging import judge_trial
from churn_core.evidence.sheets import read_answers, write_sheet
from churn_core.evidence.trial import Terms, Trial, sample_order
from churn_core.flows.review import review
from churn_core.tables.roles import LabelOptions
from churn_core.tasks.export import export_diffs

POOL = customers(3000, seed=9)
TRUTH = POOL.set_index("id")["label"]


@pytest.fixture
def pending(home, months):
    train(months[0])
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    outcome = train(months[1], eval="pool.csv")
    assert (outcome.decision, outcome.version, outcome.metrics["accuracy"]) == ("needs-labels", None, None)
    return outcome


def labelled_sheet(size, **options):
    export_diffs("m", size, Path("sheet.csv"), **options)
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=TRUTH[sheet["id"]].to_numpy()).to_csv("sheet.csv", index=False)
    return sheet


def bring_back(file="sheet.csv", **options):
    return review(ReviewSettings(file=file, model="m", **options))


def test_the_loop_promotes_the_frozen_candidate_on_a_few_labels(pending, months):
    sheet = labelled_sheet(6)
    assert list(sheet) == ["id", "age", "spend", "plan", "joined", "usage", "label"]
    assert sheet["label"].isna().all()
    assert [bring_back().metrics["labels"] for _ in range(2)] == [6, 6]  # the same sheet twice counts once
    assert "waiting for labels" in train(months[1], eval="pool.csv", seed=1).reason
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


def trial_of(ids, **features):
    diffs = pd.DataFrame({"id": ids, "old": "no", "new": "yes", "label": None}, dtype="str")
    terms = Terms(id_column="id", target="y", classes=["no", "yes"], churn=0.1, gate=GateOptions())
    return Trial.begin(terms, diffs.assign(**{f"feature:{name}": values for name, values in features.items()}))


def answered(trial, tmp_path, ids, labels):
    pd.DataFrame({"id": ids, "y": labels}).to_csv(tmp_path / "back.csv", index=False)
    return trial.with_answers(read_answers(trial, str(tmp_path / "back.csv"), LabelOptions())[0])


def test_no_cell_becomes_a_formula_and_fragile_ids_come_back(tmp_path):
    ids = ["7", "c-12", "007", "1234567890123456789", "=1+1", "1E5", "MAR1", "2024-01-02", "id:007"]
    trial = trial_of(ids, **{"=head": pd.array(["=cmd()", "@x", " +1", "-a", *"abcde"], dtype="str"), "n": -1.5})
    write_sheet(trial, 9, tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv", dtype=str)
    assert list(sheet["id"]) == ["7", "c-12", *(f"id:{each}" for each in ids[2:])]
    assert list(sheet["'=head"][:5]) == ["'=cmd()", "'@x", "' +1", "'-a", "a"]
    assert set(sheet["n"]) == {"-1.5"}
    assert list(answered(trial, tmp_path, sheet["id"], "yes").answers.index) == ids


def test_an_export_never_overwrites_labels_that_were_not_reviewed(tmp_path):
    trial = trial_of(["a", "b"])
    answered(trial, tmp_path, ["a"], "yes")
    with pytest.raises(InputError, match="Review it first"):
        write_sheet(trial, 2, tmp_path / "back.csv")


def test_blank_and_unsure_are_never_classes_and_conflicts_are_errors(tmp_path):
    trial = answered(trial_of(list("abcd")), tmp_path, list("abcd"), [None, "Unsure", " YES", "no"])
    assert dict(trial.labelled.set_index("id")["label"]) == {"c": "yes", "d": "no"}
    assert list(trial.unanswered["id"]) == ["a"]
    assert len(answered(trial, tmp_path, ["b"], "no").labelled) == 3
    with pytest.raises(InputError, match='Conflicting labels for "c"'):
        answered(trial, tmp_path, ["c"], "no")
    with pytest.raises(InputError, match='"yse"'):
        answered(trial, tmp_path, ["a"], "yse")


def test_labels_that_skip_much_of_the_sample_draw_a_warning(tmp_path):
    ids = [f"r{n}" for n in range(60)]
    assert not answered(trial_of(ids), tmp_path, ids[:30], "yes").cautions()
    assert "non-random" in answered(trial_of(ids), tmp_path, ids[::2], "yes").cautions()[0]


def test_a_trial_that_runs_out_of_diffs_is_held(tmp_path):
    trial = answered(trial_of(list("abcd")), tmp_path, list("abc"), ["yes", "no", "yes"])
    assert [judge_trial(trial, closing).verdict.decision for closing in (False, True)] == ["needs-labels", "held"]


def test_a_sample_has_one_diff_of_each_group():
    groups = pd.Series([*np.repeat(["a", "b"], 10), None, None])
    assert sorted(sample_order(pd.DataFrame({"g": groups}), groups, seed=0)["g"].fillna("-")) == ["-", "-", "a", "b"]


def test_closing_a_fixed_sample_early_cannot_promote(tmp_path):
    ids = [f"r{n}" for n in range(40)]
    trial = answered(replace(trial_of(ids), fixed_size=40), tmp_path, ids[:6], "yes")
    assert judge_trial(trial, closing=True).verdict.decision == "held"


def test_many_small_groups_do_not_outvote_the_rows_of_a_large_one(tmp_path):
    ids = [f"r{n}" for n in range(100)]
    trial = trial_of(ids)
    trial = replace(trial, diffs=sample_order(trial.diffs, pd.Series([*ids[:40], *["large"] * 60]), seed=0))
    verdict = judge_trial(answered(trial, tmp_path, ids, ["yes"] * 40 + ["no"] * 60), closing=False).verdict
    assert (verdict.decision, verdict.reason[:16]) == ("held", "Most groups gain")


def test_a_class_that_is_absent_from_the_pool_is_still_a_class(home):
    table = customers(600).assign(label=lambda t: t["label"].mask(t.index < 2, "rare"))
    table.to_csv("table.csv", index=False)
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    train("table.csv", drop=["usage"])
    assert train("table.csv", eval="pool.csv", max_flip=["rare->stay=0"]).decision == "needs-labels"
    assert export_diffs("m", 5, Path("sheet.csv"))["classes"] == ["leave", "rare", "stay"]
