import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom
from sklearn.metrics import balanced_accuracy_score, recall_score
from support import codes, environment

from churn_core import compare
from churn_core.errors import InputError
from churn_core.evidence import sources
from churn_core.tables.reading import read_batches
from churn_core.tables.roles import LabelOptions

rng = np.random.default_rng(0)
TRUTH = rng.choice(list("abc"), 600, p=[0.6, 0.3, 0.1])
OLD, NEW = (np.where(rng.random(600) < right, TRUTH, rng.choice(list("abc"), 600)) for right in (0.6, 0.8))
IDS = [f"{number:05}" for number in range(600)]


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def test_figures_match_scikit_learn_and_scipy():
    result = compare(OLD, NEW, TRUTH)
    figures, was, now = result.metrics, OLD == TRUTH, NEW == TRUTH
    assert figures["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(TRUTH, NEW))
    assert [c["recall"] for c in result.to_dict()["classes"]] == pytest.approx(recall_score(TRUTH, NEW, average=None))
    diffs = sum(OLD != NEW)
    tails = binom.sf(diffs - 1, 600, figures["churn_low"]), binom.cdf(diffs, 600, figures["churn_high"])
    assert tails == pytest.approx((0.025, 0.025))
    low = beta.ppf(0.025, sum(now & ~was), sum(was & ~now) + 1)
    assert figures["wlr_low"] == pytest.approx(low / (1 - low))
    assert figures["negative_flip_rate"] == pytest.approx((was & ~now).mean())
    assert (figures["btc"], figures["bec"]) == pytest.approx((now[was].mean(), (~now[~was]).mean()))
    flips = {(flip["from"], flip["to"]): flip["rows"] for flip in result.to_dict()["flips"]}
    assert flips["a", "b"] == sum((OLD == "a") & (NEW == "b"))


@pytest.mark.parametrize("batch", [10_000, 70])
def test_files_are_joined_by_id_with_strays_reported(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(
        sources, "read_batches", lambda *args, **given: read_batches(*args, **(given | {"rows": batch}))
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
    [(NEW[:-1], "number of rows"), (rng.random(600), "fits two classes"), (np.char.add(NEW, "."), "--label-map")],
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


def test_another_spelling_of_a_class_is_no_diff_either_way_round_unless_labels_are_exact():
    plain = ["yes"] * 60 + ["no"] * 40
    mixed = ["Yes"] * 19 + plain[19:]
    for old, new in ((mixed, plain), (plain, mixed)):
        result = compare(old, new, plain)
        assert (result.metrics["diffs"], result.metrics["accuracy"], result.verdict.decision) == (0, 1, "held")
        assert "merged-labels" in codes(result)
        exact = compare(old, new, plain, options=LabelOptions(exact_labels=True)).metrics
        assert (exact["wins"], exact["losses"]) == ((19, 0) if old is mixed else (0, 19))


def test_files_and_arrays_agree_beyond_one_batch(tmp_path):
    old, new, labels = (np.resize(values, 200_001).astype(object) for values in (OLD, NEW, TRUTH))
    expected = ((old != new).sum(), ((new == labels) & (old != labels)).sum())
    old[-1], labels[:1000] = old[-1].upper(), np.char.upper(labels[:1000].astype(str))
    files = [write(tmp_path / f"{n}.csv", prediction=values) for n, values in enumerate((old, new, labels))]
    results = [compare(*inputs).metrics for inputs in ((old, new, labels), files, (files[0], new, files[2]))]
    assert results[0] == results[1] == results[2]
    assert (results[0]["diffs"], results[0]["wins"]) == expected


def test_series_with_one_index_in_two_orders_are_matched_by_it():
    old, truth = pd.Series(OLD, IDS), pd.Series(TRUTH, IDS)
    result = compare(old, old[::-1], truth.sample(frac=1, random_state=0))
    assert (result.metrics["churn"], result.metrics["accuracy"]) == (0, (OLD == TRUTH).mean())
    assert "joined-by-index" in codes(result)


def test_an_array_is_not_parted_from_the_labels_whose_order_it_has():
    truth = pd.Series(TRUTH, IDS)[::-1]
    result = compare(pd.Series(OLD, IDS), truth.to_numpy(), truth)
    assert result.metrics["accuracy"] == 1
    assert "indexes-differ" in codes(result)


def test_fresh_series_of_predictions_stay_in_the_order_of_shuffled_labels():
    labels = pd.Series(TRUTH).sample(frac=1, random_state=0)
    result = compare(pd.Series(OLD[labels.index]), pd.Series(NEW[labels.index]), labels)
    assert result.metrics["accuracy"] == (NEW == TRUTH).mean()
    assert "indexes-differ" in codes(result)
    fresh, indexed = pd.Series(NEW[labels.index]), pd.Series(NEW[labels.index], labels.index)
    for pair in ((fresh, indexed), (indexed, fresh)):
        result = compare(*pair, labels)
        assert (result.metrics["churn"], result.metrics["accuracy"]) == (0, (NEW == TRUTH).mean())
        assert "indexes-differ" in codes(result)
