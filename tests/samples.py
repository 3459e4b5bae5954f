"""Tables, models and helpers that several test modules share."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import (
    TRAIN,
    customers,
    environment,
    train,
)

from churn_core.config import GateOptions
from churn_core.evidence.metrics import ACCURACY
from churn_core.evidence.sheets import read_answers
from churn_core.evidence.trial import Trial, TrialSettings
from churn_core.learners.solver import Solver
from churn_core.method.training_set import TrainingSet
from churn_core.models.card import Card
from churn_core.models.storage import load_model, save_model
from churn_core.tables.compat import TEXT
from churn_core.tables.dataset import Dataset
from churn_core.tables.roles import LabelOptions

OLD = customers(800, seed=5)
COLUMNS = ["age", "plan"]


def pipeline(last, table=OLD):
    front = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"]))
    return make_pipeline(front, last).fit(table[COLUMNS], table["label"])


def reloaded(model, sample=None):
    """The model as a server would have it."""
    with TemporaryDirectory() as scratch:
        save_model(model, Card(), Path(scratch), sample)
        return load_model(Path(scratch))


def noisy(rows, seed, turn=0.0):
    """Forty features of which few matter. `turn` rotates the boundary, as drift does."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("x")
    return X, (np.cos(turn) * X["x0"] + np.sin(turn) * X["x1"] + X["x2"] + rng.normal(size=rows) > 0).astype(int)


def risks(rows, seed):
    """Features, labels of which about a tenth are 1, and each row's true risk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8)).round(4)).add_prefix("x")
    risk = 1 / (1 + np.exp(3 - 1.4 * X["x0"] + 0.8 * X["x1"] - 0.4 * X["x2"])).to_numpy()
    return X, (rng.random(rows) < risk) * 1, risk


def evidence(wins, losses, rows=1000, margin=0.005):
    return ACCURACY.test(np.repeat([1, -1], [wins, losses]), rows, margin)


# Runs the CLI, doing `action` just before the given call of a function.
SABOTAGE = """
import gc, os, pkgutil, signal, sys
gc.disable()
from churn_core.deployments.environment import set_defaults
set_defaults()
target, call, action = sys.argv[1:4]
del sys.argv[1:4]
owner, _, name = target.rpartition(".")
owner = pkgutil.resolve_name(owner)
original, calls = getattr(owner, name), []
def sabotaged(*args, **kwargs):
    calls.append(1)
    if len(calls) == int(call):
        open("sabotaged", "w").close()
        exec(action)
    return original(*args, **kwargs)
setattr(owner, name, sabotaged)
from churn_core.deployments.cli import main
main()
"""


def sabotaged(target, action, data, *flags, call=1, **env):
    command = [sys.executable, "-c", SABOTAGE, target, str(call), action, "train", str(data), *TRAIN, *flags]
    done = subprocess.run(command, env=environment(**env), capture_output=True, text=True, timeout=200)
    Path("sabotaged").unlink()  # it is there only if the call came
    return done


SLOW_TREE = """
import contextlib, multiprocessing, os, signal, sys, time
from sklearn.tree import DecisionTreeRegressor

class SlowTree(DecisionTreeRegressor):
    def fit(self, X, y, sample_weight=None):
        if multiprocessing.parent_process() or sys.argv[0].endswith("worker_process.py"):
            with contextlib.suppress(FileNotFoundError):
                os.remove("kill-a-worker")
                os.kill(os.getpid(), signal.SIGKILL)
        end = time.thread_time() + {seconds}
        while time.thread_time() < end:
            pass
        return super().fit(X, y, sample_weight)
"""


def slow_learner(seconds):
    """Write a learner whose fit takes this much CPU time on any machine, since quick fits start no worker processes.

    If a file called kill-a-worker exists, the first worker process to fit the learner removes it and dies.
    """
    Path("slow_tree.py").write_text(SLOW_TREE.format(seconds=seconds))
    return "slow_tree:SlowTree"


def training_set(learner=None, classes=2, weights=None, rows=300):
    X, y = make_classification(rows, 12, n_informative=5, n_redundant=3, n_classes=classes, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(constant=3.3, twin=X[:, 0], kind=np.where(X[:, 1] > 0, "a", "b"))
    schema = dict.fromkeys(frame, "number") | {"kind": "text"}
    learner = Ridge() if learner is None else learner
    dataset = Dataset(frame, np.arange(classes), y, schema, schema, weights=weights)
    return TrainingSet.encode(dataset, learner).watched_on(dataset.rows(np.arange(50)))


def solving(data, general=False):
    """What a chain needs: with the adapter's own solver, or with the one for any learner."""
    solver = data.solver()
    return SimpleNamespace(data=data, step=(Solver(solver.learner, solver.rows) if general else solver).step)


def trial_of(ids, **features):
    diffs = pd.DataFrame({"id": ids, "old": "no", "new": "yes", "label": None}, dtype=TEXT)
    terms = TrialSettings(id_column="id", target="y", classes=["no", "yes"], churn=0.1, gate=GateOptions())
    return Trial.begin(terms, diffs.assign(**{f"feature:{name}": values for name, values in features.items()}))


def answered(trial, tmp_path, ids, labels):
    pd.DataFrame({"id": ids, "y": labels}).to_csv(tmp_path / "back.csv", index=False)
    return trial.with_answers(read_answers(trial, str(tmp_path / "back.csv"), LabelOptions())[0])


def small(month, **settings):
    """Train on a small table of that month's own, and by default promote."""
    customers(150, seed=month).to_csv(path := f"month-{month}.csv", index=False)
    return train(path, **{"promote": "always", "operator": "rcp", "steps": 1} | settings)


def small_trial(month):
    """Start a trial, and return its first eight diffs as a sheet with labels."""
    from churn_core.registry.diff_export import export_diffs

    pool = customers(800, seed=99)
    pool.drop(columns="label").to_csv("pool.csv", index=False)
    assert small(month, eval="pool.csv", promote="better").decision == "needs-labels"
    export_diffs("m", 8, Path("sheet.csv"))
    return pd.read_csv("sheet.csv")[["id"]].merge(pool[["id", "label"]])


def purge_runs(client):
    """Delete every run, and then `mlflow gc`."""
    from click.testing import CliRunner
    from mlflow.cli import gc
    from mlflow.entities import ViewType

    experiments, uri = [each.experiment_id for each in client.search_experiments()], client.tracking_uri
    for run in client.search_runs(experiments):
        client.delete_run(run.info.run_id)
    with patch.dict(os.environ), patch("mlflow.tracking._tracking_service.utils._tracking_uri", None):  # it sets both
        done = CliRunner().invoke(gc, ["--backend-store-uri", uri, "--tracking-uri", uri])
    assert not client.search_runs(experiments, run_view_type=ViewType.ALL), done.output
