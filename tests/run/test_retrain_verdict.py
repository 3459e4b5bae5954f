"""What counts as evidence in a run: copies, another order of the rows, and labels for one side only."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import risks
from sklearn.linear_model import Ridge
from support import codes, figures

from churn_core.comparison import compare
from churn_core.config import BacktestSettings, TrainSettings
from churn_core.evidence.paired import voters
from churn_core.legacy.run_keys import earlier_candidate_keys, earlier_run_keys
from churn_core.method.training_set import TrainingSet
from churn_core.run import identity
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages
from churn_core.studies.loop import Loop


def loans(rows, seed):
    X, y, _ = risks(rows, seed)
    return X.iloc[:, :3].assign(id=[f"{seed}-{n}" for n in range(rows)], label=pd.array(y, "Int64"))


TABLE, POOL = loans(1000, 0), loans(1500, 1)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, *parts):
    Path(name).mkdir(exist_ok=True)
    for stale in Path(name).iterdir():
        stale.unlink()
    for number, part in enumerate(parts):
        part.to_parquet(f"{name}/{number}.parquet", index=False)
    return name


def prepared(parts, champion=None, pool=(), **flags):
    files = {"data": saved("data", *parts), "eval": saved("pool", *pool) if pool else None}
    flags = {"operator": "none"} | files | flags
    settings = TrainSettings(model="m", target="label", chains=0, workers=1, **flags)
    settings = with_inherited_roles(settings, champion)
    return settings, prepare(settings, champion)


def run(parts, champion=None, pool=(), **flags):
    settings, inputs = prepared(parts, champion, pool, **flags)
    learner = choose_learner(settings, champion, inputs.train)
    return attempt(Plan.of(settings, inputs, learner, RunHistory()), Stages())


@pytest.fixture(scope="module")
def champion(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("launch"))
        return run([TABLE[:600]], id="id", learner="logistic", threshold=0.15).successor


def test_copies_that_an_id_proves_leave_the_rows_of_one_file():
    table, pool, id = TABLE, POOL, "id"
    once, copied = (prepared(parts, id=id)[1] for parts in ([table], [table] * 4))
    assert copied.train.frame.equals(once.train.frame)
    assert copied.evaluation.frame.equals(once.evaluation.frame)
    assert figures(copied.notes, "duplicate-rows").items() >= {"duplicates": 3000, "rows": 4000}.items()
    stamped = [[each.assign(export=f"e{n}") for n in range(3)] for each in (table, pool)]
    inputs = prepared(stamped[0], None, stamped[1], id=id, drop=["export"])[1]
    assert (len(inputs.train), len(inputs.evaluation)) == (1000, 1500)


@pytest.mark.parametrize("fresh_ids", [False, True])
def test_other_copies_all_train_and_stay_on_one_side_of_every_split(fresh_ids):
    parts = [TABLE.assign(id=f"{n}-" + TABLE["id"]) if fresh_ids else TABLE.drop(columns="id") for n in range(3)]
    inputs = prepared(parts, id="id" if fresh_ids else None)[1]
    assert len(inputs.table) == 3000 == len(inputs.train) + 3 * len(inputs.evaluation)
    columns = ["x0", "x1", "x2"]
    assert inputs.train.frame[columns].merge(inputs.evaluation.frame[columns]).empty
    data = TrainingSet.encode(inputs.train, Ridge())
    held = np.setdiff1d(np.arange(200), data.class_members)
    fitted = inputs.train.frame.iloc[np.setdiff1d(data.apart_from(held), data.class_members)]
    assert fitted[columns].merge(inputs.train.frame[columns].iloc[held]).empty


def test_repeated_ids_do_not_hide_the_copies_under_fresh_ones():
    pool = [POOL, POOL.assign(id="again " + POOL["id"]), POOL.sample(300, random_state=0)]
    assert len(prepared([TABLE], None, pool, id="id")[1].evaluation) == len(POOL)


def test_an_oversampled_class_is_trained_on_but_counts_once():
    rare = TABLE[TABLE["label"] == 1]
    inputs = prepared([TABLE, rare, rare], id="id")[1]
    assert len(inputs.table) == 1000 + 2 * len(rare)
    assert inputs.train.frame["id"].duplicated().any()
    assert inputs.evaluation.frame["id"].is_unique


def test_the_rows_of_one_id_cast_one_vote(champion):
    flags = {"drop": ["x0"], "metric": "accuracy"}
    once = run([TABLE], champion, [POOL], **flags).outcome.metrics
    nudged = run([TABLE], champion, [POOL.assign(x1=POOL["x1"] + n * 1e-9) for n in range(4)], **flags).outcome.metrics
    assert (nudged["wins"], nudged["group_wins"]) == (4 * once["wins"], once["wins"])
    assert nudged["p_value"] == once["p_value"]


def test_an_id_joins_the_groups_that_it_is_in():
    assert pd.factorize(voters(pd.Series(list("aabcd")), pd.Series([1, 2, 2, 3, 4])))[0].tolist() == [0, 0, 0, 1, 2]


def test_compare_counts_copied_probabilities_once_but_not_a_trees_leaves():
    rng = np.random.default_rng(0)
    old, new = rng.random((2, 50))
    assert compare(np.tile(old, 4), np.tile(new, 4), np.tile(new > 0.5, 4) * 1).metrics["eval_rows"] == 50
    leaf = rng.integers(50, size=1000)
    assert compare(old[leaf], new[leaf], threshold=0.5).metrics["eval_rows"] == 1000


def test_a_backtest_replays_each_row_once_and_takes_accept_one_sided():
    settings = BacktestSettings(data=saved("data", TABLE, TABLE), target="label", id="id", accept_one_sided=True)
    loop = Loop.of(settings, None)
    assert (len(loop.periods.table), loop.settings.accept_one_sided) == (1000, True)


def test_a_run_is_known_by_its_rows_in_any_order_and_number():
    first, second = TABLE[:400], TABLE[400:]
    orders = ([first, second], [second, first], [first, second, first], [first, second[1:]])
    keys = [identity.run_key(*prepared(parts, id="id")) for parts in orders]
    assert keys[0] == keys[1] == keys[2] != keys[3]


@pytest.mark.parametrize(
    ("data", "pool", "run_key", "candidate_key"),
    [
        ("one.csv", None, "e677825d7234a2f7", "0b5d22430a365188"),
        ("two.csv", None, "07eb89c4e70c7296", "b33e9acdb3299d43"),
        ("two.csv", "pool.csv", "e5f011f6618031df", "b33e9acdb3299d43"),
    ],
)
def test_the_keys_that_the_first_release_stored_still_match(data, pool, run_key, candidate_key):
    table = pd.DataFrame({"id": range(60), "x": np.arange(60) * 1.5, "label": (np.arange(60) % 3 == 0) * 1})
    for name, parts in {"one": [table], "two": [table] * 2, "pool": [table.assign(id=range(100, 160))] * 2}.items():
        pd.concat(parts).to_csv(f"{name}.csv", index=False)
    settings = TrainSettings(data=data, eval=pool, model="m", target="label", id="id")
    inputs = prepare(settings, None)
    assert run_key in earlier_run_keys(settings, inputs)
    assert candidate_key in earlier_candidate_keys(settings, inputs)


@pytest.mark.parametrize("approved", [0, 1])
def test_labels_for_approved_rows_hold_whether_the_others_are_blank_or_absent(champion, approved):
    known = champion.model.predict(POOL) == approved
    blank = POOL.assign(label=POOL["label"].where(known))
    for parts, pool, waits in (
        ([TABLE], [blank], True),
        ([TABLE], [POOL[known]], False),
        ([TABLE[:600], blank], [], False),
    ):
        result = run(parts, champion, pool, drop=["x0"])
        assert (result.outcome.decision, result.outcome.metrics["one_sided"]) == ("held", 1)
        assert (result.trial is not None, result.judged) == (waits, None)
    accepted = run([TABLE], champion, [POOL[known]], drop=["x0"], accept_one_sided=True).outcome
    assert ("one_sided" in accepted.metrics, figures(accepted, "one-sided-labels")["accepted"]) == (False, True)


def test_absent_rows_are_seen_where_the_lender_was_stricter_than_the_cut_off(champion):
    pool = POOL[champion.model.probabilities(POOL)[:, 1] < 0.1]
    for each in (champion, replace(champion, memory=None)):
        assert figures(run([TABLE], each, [pool], drop=["x0"]).outcome, "rows-left-out")["found"] == 0


def test_a_small_sample_of_the_declined_rows_is_one_sided_unless_weights_may_make_up_for_it(champion):
    flagged = champion.model.predict(pool := loans(6000, 3)) == 1
    pool = pool.assign(w=np.where(flagged, 5.0, 1.0))[~flagged | (np.arange(6000) % 5 == 0)]
    assert "rows-left-out" in codes(run([TABLE], champion, [pool], drop=["x0"]).outcome)
    assert "one_sided" not in run([TABLE.assign(w=1.0)], champion, [pool], drop=["x0"], weight="w").outcome.metrics


def test_one_sided_labels_give_no_advice_about_the_anchor():
    poor = run([TABLE[:600].assign(x0=POOL["x0"])], id="id", learner="logistic", threshold=0.15).successor
    pool = loans(6000, 3)
    blank = pool.assign(label=pool["label"].where(poor.model.predict(pool) == 0))
    flags = {"operator": "carry", "alpha": 0.8}
    whole, one_sided = (run([TABLE], poor, [each], **flags).outcome for each in (pool, blank))
    assert "anchoring-costs-quality" in codes(whole)
    assert one_sided.metrics["plain_cost"] < one_sided.metrics["cost"]
    assert "anchoring-costs-quality" not in codes(one_sided)


def test_drift_away_from_a_class_is_not_one_sided(champion):
    for shift in (1.5, 3.5):
        drifted = POOL.assign(x0=POOL["x0"] - shift)
        assert "one_sided" not in run([TABLE], champion, [drifted], drop=["x0"]).outcome.metrics


def test_a_rare_class_that_training_balanced_is_not_one_sided():
    table, pool = (each.assign(x2=each["x2"] + 4 * each["label"].astype(int)) for each in (loans(3000, 2), POOL))
    balanced = table.groupby("label").head(250)
    pool = pd.concat([pool[pool["label"] == 0], pool[pool["label"] == 1][:5]])
    champion = run([balanced[::2]], id="id", learner="sklearn.tree:DecisionTreeClassifier", keep=["x2"]).successor
    for each in (pool, pool.drop(columns="label")):
        assert "one_sided" not in run([balanced], champion, [each], drop=["x2"]).outcome.metrics
