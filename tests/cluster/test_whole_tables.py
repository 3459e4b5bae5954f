"""A Parquet folder that the workers of a real Dask cluster read, while the run holds a sample of it."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from runs import loans
from sklearn.metrics import log_loss
from support import codes, customers, environment, figures, free_port, load, running, train, wait_for
from xgboost import XGBClassifier

from churn_core.cluster import limits
from churn_core.cluster.connection import connected
from churn_core.cluster.sampling import read_on_cluster
from churn_core.config import AdoptSettings, TrainSettings
from churn_core.errors import InputError
from churn_core.flows.manage import adopt
from churn_core.method.training_set import TrainingSet
from churn_core.progress import Listener, listening
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages
from churn_core.tables.compat import TEXT

pytestmark = pytest.mark.slow
SMALL = {
    "lightgbm": ["n_estimators=30", "num_leaves=8", "n_jobs=1"],
    "xgboost": ["n_estimators=15", "max_depth=3", "n_jobs=1"],
}


@contextmanager
def two_workers(folder, fixed_ports=False):
    distributed, port = pytest.importorskip("distributed"), free_port()
    address, env = f"tcp://127.0.0.1:{port}", environment()
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", *quiet, "--port", port, env=env, log=folder / "scheduler.log"))
        worker = ["dask", "worker", address, *quiet, "--nthreads", 1]
        commands = [worker + ["--worker-port", free_port()] * fixed_ports for _ in (0, 1)]
        workers = [stack.enter_context(running(*commands[n], env=env, log=folder / f"{n}.log")) for n in (0, 1)]
        client = stack.enter_context(distributed.Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("cluster")) as (address, _, _):
        yield address


def as_folder(table, name="table", files=4):
    Path(name).mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_parquet(f"{name}/{number}.parquet", index=False, row_group_size=1000)
    return str(Path(name).absolute())


def planned(table, address, champion=None, **flags):
    learner = {} if champion else {"learner": "lightgbm", "param": SMALL.get(flags.get("learner", "lightgbm"), [])}
    usual = {"model": "m", "target": "bad", "workers": 1, "dask_address": address, "sample_rows": 2000}
    settings = with_inherited_roles(TrainSettings(data=as_folder(table), **usual | learner | flags), champion)
    inputs = prepare(settings, champion, read_on_cluster(settings, champion))
    return Plan.of(settings, inputs, choose_learner(settings, champion, inputs.train), RunHistory())


def fitted(plan):
    return TrainingSet.encode(plan.inputs.train, plan.learner.estimator, 0, plan.learner.input_schema)


@pytest.mark.parametrize("learner", SMALL)
def test_a_launch_and_a_retrain_make_ordinary_versions_that_agree_with_local_ones(home, address, learner):
    first, fresh = customers(20_000), customers(5_000, seed=2)
    later = pd.concat([first, customers(8_000, seed=1)])
    own = {"learner": learner, "param": SMALL[learner], "drop": ["joined"]}
    scores = {}
    for model, flags in {"m": {"dask_address": address, "sample_rows": 4_000, "chains": 40}, "local": {}}.items():
        launch = train(as_folder(first), model=model, **own | flags)
        retrain = train(as_folder(later), model=model, promote="always", operator="projected", **flags)
        scores[model] = [load(n, model).model.predict_proba(fresh.drop(columns="joined"))[:, 1] for n in (1, 2)]
        assert (launch.metrics["refit_rows"], retrain.metrics["refit_rows"]) == (20_000, 28_000)
        if flags:
            assert 3_800 < figures(retrain, "trained-on-cluster")["sampled"] < 4_200
            assert retrain.metrics["train_rows"] == 28_000 - retrain.metrics["eval_rows"]
            assert retrain.chains == 0
            assert launch.next_steps[-1]["command"].endswith("--dask-address ADDRESS --sample-rows 4000")
            assert train(as_folder(later), promote="always", operator="projected", **flags).decision == "skipped"
            # A label outside the sample is a change too.
            place = np.flatnonzero(~load().memory.samples[0].holds(later))[0]
            changed = later.assign(label=np.where(np.arange(len(later)) == place, None, later["label"]))
            assert train(as_folder(changed), promote="never", **flags).decision == "held"
    losses = {model: log_loss(fresh["label"], own[1]) for model, own in scores.items()}
    assert losses["m"] == pytest.approx(losses["local"], rel=0.02)
    churn = {model: np.mean((old > 0.5) != (new > 0.5)) for model, (old, new) in scores.items()}
    assert churn["m"] == pytest.approx(churn["local"], abs=0.008)  # a plain retrain's is 0.02 to 0.04


@pytest.mark.parametrize("kind", [LGBMClassifier, XGBClassifier])
def test_an_adopted_booster_whose_classes_are_in_the_other_order_keeps_them(home, address, kind):
    table, fresh, features = customers(6000), customers(2000, seed=2), ["age", "usage"]
    own = kind(n_estimators=20, max_depth=3, n_jobs=1).fit(table[features], table["label"] == "leave")
    joblib.dump(own, "own.joblib")
    adopt(AdoptSettings(source="own.joblib", model="m", classes=["stay", "leave"]))
    flags = {"dask_address": address, "sample_rows": 2000, "add": [], "operator": "none", "promote": "always"}
    assert "trained-on-cluster" in codes(train(as_folder(customers(9000, seed=1)), **flags))
    assert np.mean(load(2).model.predict(fresh[features]) == fresh["label"]) > 0.75


def test_no_row_is_evaluated_on_that_the_champion_trained_on_outside_its_sample(folder, address):
    old, new = loans(12_000).drop(columns="day"), loans(6_000, seed=1).drop(columns="day")
    champion = attempt(planned(old, address), Stages()).successor  # with no id, rows are known by their values
    both = pd.concat([old, new])
    for rows in (2_000, 9_000, 20_000):  # a narrower sample, a wider one, and the whole table in this process
        evaluation = planned(both, address, champion, sample_rows=rows).inputs.evaluation
        assert len(evaluation) > 100 and evaluation.frame["id"].isin(new["id"]).all()


def test_a_fit_leaves_out_what_a_local_one_would(folder, address):
    table = loans(12_000).assign(w=np.tile([0, 1, 2], 4_000), bad=lambda t: t["bad"].mask(t.index % 7 == 0))
    plan = planned(table, address, id="id", time="day", weight="w", window="400d", mature_after="50d")
    days, data = plan.inputs.train.frame["day"], fitted(plan)
    assert days.max() < plan.inputs.evaluation.frame["day"].min()
    usable = table["bad"].notna() & (table["w"] > 0)
    assert data.rows_fitted == (usable & table["day"].between(days.min(), days.max())).sum()
    assert data.rows_fitted == pytest.approx(0.8 * 400 * 20 * (2 / 3) * (6 / 7), rel=0.05)

    table = loans(12_000).assign(person=np.arange(12_000) // 4)
    plan = planned(table, address, id="id", group="person")
    assert fitted(plan).rows_fitted == 12_000 - 4 * plan.inputs.evaluation.frame["person"].nunique()


@pytest.mark.parametrize("learner", SMALL)
def test_files_sorted_by_class_keep_their_classes_and_weights(folder, address, learner):
    table = loans(12_000).drop(columns="day")
    table = table.assign(bad=np.digitize(table["a"], [-1, 0.5, 1.5])).sort_values("bad", ascending=False)
    weights = ["class_weight=balanced"] * (learner == "lightgbm")
    plan = planned(table, address, id="id", learner=learner, param=[*SMALL[learner], *weights])
    model = fitted(plan).plain[1]
    assert (model.predict(table) == table["bad"]).mean() > 0.97


def test_an_evaluation_file_loses_the_rows_that_are_anywhere_in_the_table(folder, address):
    table, fresh = loans(12_000), loans(300, seed=1)
    pd.concat([fresh, table[:40]]).to_parquet("eval.parquet")
    evaluation = planned(table, address, id="id", eval="eval.parquet").inputs.evaluation
    assert sorted(evaluation.frame["id"]) == sorted(fresh["id"])

    champion = attempt(planned(table, address, id="id"), Stages()).successor
    assert sorted(planned(table, address, champion, eval="eval.parquet").inputs.evaluation.frame["id"]) == sorted(
        fresh["id"]
    )
    inputs = planned(table[40:], address, champion, eval="eval.parquet").inputs  # only the champion's sample shows them
    assert inputs.evaluation.frame["id"].isin(fresh["id"]).all()
    assert figures(inputs.notes, "outside-champions-sample")["rows"] > 200


def test_groups_that_an_evaluation_file_shares_are_counted_in_the_whole_table(folder, address):
    loans(300, seed=1).assign(person=np.arange(300)).to_parquet("eval.parquet")
    table = loans(12_000).assign(person=np.arange(12_000) // 4)
    notes = planned(table, address, id="id", group="person", eval="eval.parquet").inputs.notes
    assert figures(notes, "overlap-by-group")["rows"] == 300


def test_a_column_that_only_the_newest_file_fills_is_learned(folder, address):
    table = loans(12_000, bureau=4.0).drop(columns="day")
    late = table.assign(**{name: table[name].where(table.index >= 9_000) for name in ("a", "b", "c", "bureau")})
    model = fitted(planned(late.assign(other=table["c"]), address, id="id")).plain[1]
    assert (model.predictor.estimator.booster_.feature_importance()[[0, 1, 3]] > 0).all()


def test_rows_newer_than_the_sample_count_as_trained_on(folder, address):
    table = loans(12_000).assign(day=np.arange(12_000.0))
    sampled = planned(table, address, id="id", time="day").inputs.table.whole.sample.holds(table)
    table = table[(table.index < 11_000) | ~sampled]
    champion = attempt(planned(table, address, id="id", time="day"), Stages()).successor
    assert champion.memory.recall(table.astype({"id": TEXT}))[0].all()


def test_copies_under_other_ids_are_found_but_not_rows_alike_by_chance(folder, address):
    table = loans(6_000).drop(columns="day")
    twice = pd.concat([table, table.assign(id="copy-" + table["id"])])
    assert "duplicates" in figures(planned(twice, address, id="id").inputs.notes, "read-locally")["why"]
    assert planned(loans(12_000).drop(columns="day").round(), address, id="id").inputs.table.whole


def test_a_truncated_table_is_seen_though_its_sample_is_as_large(folder, address):
    table = loans(12_000).drop(columns="day")
    champion = attempt(planned(table, address, id="id"), Stages()).successor
    plan = planned(table[:5_000], address, champion)
    assert figures(Stages.inspect(plan.inputs, plan.settings).faults, "table-too-short")["usual"] == 12_000


def test_a_class_outside_the_sample_is_refused(folder, address):
    table = loans(12_000)
    place = np.flatnonzero(~planned(table, address, id="id").inputs.table.whole.sample.holds(table))[0]
    table.loc[place, "bad"] = 7
    with pytest.raises(InputError, match=rf'0\.parquet has the class "7" in row {place + 1},'):
        fitted(planned(table, address, id="id"))
    for remedy in ({"sample_rows": 12_000}, {"label_map": ["7=1"]}, {"na": ["7"]}):
        assert fitted(planned(table, address, id="id", exact_labels="sample_rows" in remedy, **remedy)).plain


def test_a_champion_that_only_a_fit_to_its_scores_can_follow_is_refused(folder, address):
    table = loans(12_000).drop(columns="day")
    champion = attempt(planned(table, address, id="id"), Stages()).successor
    with pytest.raises(InputError, match="only the Dask cluster holds"):
        attempt(planned(table, address, champion, drop=["c"], operator="ensemble"), Stages())
    for remedy in ({"operator": "auto"}, {"relaunch": True}):
        assert attempt(planned(table, address, champion, drop=["c"], **remedy), Stages()).candidate.data.rows_fitted


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"learner": "forest"}, "the learner is RandomForest"),
        ({"operator": "diplopia"}, "the diplopia operator"),
        ({"param": ["early_stopping_rounds=5"]}, "stops early"),
        ({"group": "bad2"}, "too few groups"),
    ],
)
def test_what_the_cluster_cannot_train_is_read_here_if_it_fits(folder, address, monkeypatch, flags, cause):
    table = loans(6_000).assign(bad2=np.arange(6_000) % 10)
    inputs = planned(table, address, id="id", **flags).inputs
    assert len(inputs.table) == 6_000 and "read-locally" in codes(inputs.notes)
    monkeypatch.setattr(limits, "BYTES_A_VALUE", 10**9)
    with pytest.raises(InputError, match=f"too large for this process.*{cause}"):
        planned(table, address, id="id", **flags)


@pytest.mark.parametrize(
    ("learner", "delay", "comes_back"),
    [("lightgbm", 0, False), ("lightgbm", 1.5, True), ("xgboost", 1.5, False), ("xgboost", 1.5, True)],
)
def test_a_fit_starts_again_when_a_worker_is_killed(folder, tmp_path, learner, delay, comes_back):
    task = {"lightgbm": "_train_part", "xgboost": "fn-"}[learner]
    said = []

    class Messages(Listener):
        say = said.append

    with two_workers(tmp_path, fixed_ports=comes_back) as (address, client, workers), listening(Messages()):
        slow = [*SMALL[learner][1:], "n_estimators=3000", "learning_rate=0.01"]
        plan = planned(loans(12_000), address, id="id", learner=learner, param=slow, sample_rows=1_000)

        def kill():
            wait_for(lambda: sum(task in str(keys) for keys in client.processing().values()) == 2)
            time.sleep(delay)
            if comes_back:  # its nanny starts it again, at the same address
                os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
            else:
                os.killpg(workers[0].pid, signal.SIGKILL)

        (killer := threading.Thread(target=kill)).start()
        data = fitted(plan)
        killer.join()
        assert said == ["A Dask worker was lost, so this fit starts again."]
        assert data.rows_fitted == 12_000 - len(plan.inputs.evaluation)
        wait_for(lambda: not any(client.has_what().values()), 20)


@pytest.mark.parametrize("learner", SMALL)
def test_a_fit_waits_for_another_runs_fit_and_goes_on_when_that_run_is_killed(folder, address, learner):
    plan = planned(loans(12_000), address, id="id", learner=learner)
    endless_fit = f"""
import time
from distributed import MultiLock
from churn_core.cluster.connection import on_all_workers

def fit(client):
    with MultiLock(list(client.nthreads()), client):  # as XGBoost does
        open("fitting", "w")
        time.sleep(600)

on_all_workers("{address}", fit)
"""
    done = []
    ours = threading.Thread(target=lambda: done.append(fitted(plan)), daemon=True)
    with running(sys.executable, "-c", endless_fit, env=environment(), log="other.log"), connected(address) as client:
        wait_for(Path("fitting").exists)
        ours.start()
        wait_for(
            lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.extensions["multi_locks"].events))
        )
        assert not done
    ours.join(60)
    assert done[0].rows_fitted == 12_000 - len(plan.inputs.evaluation)
