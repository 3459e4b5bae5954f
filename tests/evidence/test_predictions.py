import doctest
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, recall_score
from support import environment

from churn_core import compare
from churn_core.errors import InputError
from churn_core.evidence import predictions
from churn_core.tables.reading import read_batches

rng = np.random.default_rng(0)
TRUTH = rng.choice(list("abc"), 600, p=[0.6, 0.3, 0.1])
OLD, NEW = (np.where(rng.random(600) < right, TRUTH, rng.choice(list("abc"), 600)) for right in (0.6, 0.8))
IDS = [f"{number:05}" for number in range(600)]


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def test_the_docstring_example_runs():
    assert doctest.testmod(predictions) == (0, 2)


def test_figures_match_scikit_learn_and_scipy():
    result = compare(OLD, NEW, TRUTH)
    figures, was, now = result.metrics, OLD == TRUTH, NEW == TRUTH
    assert figures["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(TRUTH, NEW))
    assert [c["recall"] for c in result.to_dict()["classes"]] == pytest.approx(recall_score(TRUTH, NEW, average=None))
    assert (figures["churn_low"], figures["churn_high"]) == pytest.approx(
        binomtest(sum(OLD != NEW), 600).proportion_ci()
    )
    low = binomtest(sum(now & ~was), sum(now != was)).proportion_ci().low
    assert figures["wlr_low"] == pytest.approx(low / (1 - low))
    assert figures["negative_flip_rate"] == pytest.approx((was & ~now).mean())
    assert (figures["btc"], figures["bec"]) == pytest.approx((now[was].mean(), (~now[~was]).mean()))
    flips = {(flip["from"], flip["to"]): flip["rows"] for flip in result.to_dict()["flips"]}
    assert flips["a", "b"] == sum((OLD == "a") & (NEW == "b"))


@pytest.mark.parametrize("batch", [10_000, 70])
def test_files_are_joined_by_id_with_strays_reported(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(
        predictions, "read_batches", lambda *args, **given: read_batches(*args, **(given | {"rows": batch}))
    )
    old = write(tmp_path / "old.csv", key=[*IDS, "7", IDS[0], IDS[1]], prediction=[*OLD, "a", OLD[0], "z"])
    new = write(tmp_path / "new.csv", Key=IDS[::-1], prediction=np.char.upper(NEW[::-1]))
    labels = write(tmp_path / "labels.csv", key=IDS[:300], truth=TRUTH[:300], other=1)
    result = compare(old, new, labels, id="key", target="truth")
    kept = np.arange(600) != 1  # its two old predictions conflict
    assert result.metrics == compare(OLD[kept], NEW[kept], [*TRUTH[:300][kept[:300]], *[None] * 300]).metrics
    assert (result.unmatched_ids, result.duplicate_ids) == (1, 2)


@pytest.mark.parametrize(
    ("new", "message"),
    [(NEW[:-1], "number of rows"), (rng.random(600), "continuous"), (np.char.add(NEW, "."), "--label-map")],
)
def test_predictions_that_cannot_be_compared_are_refused(new, message):
    with pytest.raises(InputError, match=message):
        compare(OLD, new)


def test_rows_of_one_group_cast_one_vote():
    rows = partial(np.repeat, repeats=[30, 2])
    labels = pd.DataFrame({"label": "b", "shop": rows(["big", "small"])})
    assert compare(rows(["a", "b"]), rows(["b", "a"]), labels[["label"]]).metrics["p_value"] < 0.001
    assert compare(rows(["a", "b"]), rows(["b", "a"]), labels, group="shop").metrics["p_value"] == 0.75


def test_the_command_on_files_imports_no_server_and_changes_nothing(tmp_path):
    files = [write(tmp_path / name, id=IDS, prediction=values) for name, values in (("a.csv", OLD), ("b.csv", NEW))]
    code = (
        "import sys; sys.modules.update(prefect=None, mlflow=None); from churn_core.deployments.cli import main; main()"
    )
    env = environment(DECHURN_HOME=str(tmp_path / "home"))
    output = subprocess.check_output([sys.executable, "-c", code, "compare", *files, "--json"], env=env, cwd=tmp_path)
    assert json.loads(output)["metrics"]["churn"] == (OLD != NEW).mean()
    assert sorted(tmp_path.iterdir()) == files
