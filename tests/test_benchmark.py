from pathlib import Path

import pandas as pd
import pytest
from support import real_data

from churn_core.config import BenchmarkSettings
from churn_core.flows.benchmark import benchmark
from churn_core.outcome import finite
from churn_core.report.benchmark import benchmark_page
from churn_core.studies.datasets import PAPER, load_dataset
from churn_core.studies.paper import Split
from churn_core.studies.summary import summarize


def test_our_copy_of_table_3_is_the_papers():
    published = pd.read_csv(real_data("../paper/table3.csv")).set_index(["dataset", "learner", "method"])
    for key, row in published.iterrows():
        expected = [row["wlr"], row["churn_ratio"], row["accuracy_v1_percent"] / 100, row["accuracy_v2_percent"] / 100]
        assert list(PAPER[key].values()) == pytest.approx(expected)


def test_a_split_follows_table_2():
    split = Split.draw(load_dataset("nomao", real_data("nomao.parquet").parent), "nomao", 0, 0)
    shapes = [part.drop(columns="label").shape for part in (split.first, split.later, split.validation, split.test)]
    assert shapes == [(4000, 84), (5000, 89), (1000, 89), (28465, 89)]
    assert split.first.index.isin(split.later.index).all()
    assert pd.concat([split.later, split.validation, split.test]).index.is_unique


def test_the_benchmark_is_logged_and_resumes(home, client):
    folder = str(real_data("twitter_buzz.parquet").parent)
    settings = BenchmarkSettings(
        data_dir=folder, dataset=["twitter_buzz"], learner=["ridge"], splits=1, chains=2, steps=5
    )
    results = benchmark(settings)
    rows = {row["method"]: row for row in results["rows"]}
    assert rows["baseline"]["churn_ratio"] == 1 > rows["mcmc"]["churn_ratio"]
    assert (
        client.get_run(results["run_id"]).data.metrics["twitter_buzz/ridge/rcp/churn_ratio"]
        == rows["rcp"]["churn_ratio"]
    )
    assert "Table 1" in Path(results["report"]).read_text()
    (theory,) = results["theory"]
    assert all(size["squared_churn"] < size["bound"] for size in theory["sizes"])
    assert theory["slope"] == pytest.approx(-0.5, abs=0.2)

    written = {path: path.stat().st_mtime_ns for path in (home / "benchmark").iterdir()}
    next(iter(written)).unlink()
    assert benchmark(settings)["rows"] == results["rows"]
    assert sum(path.stat().st_mtime_ns != before for path, before in written.items()) == 1


def test_a_baseline_with_no_churn_leaves_the_ratio_undefined():
    same = {"dataset": "nomao", "learner": "svm", "split": 0, "params": {}, "wins": 0, "losses": 0, "accuracy": 0.6}
    records = [
        same | {"method": name, "churn": churn, "anchor_accuracy": 0.6}
        for name, churn in (("baseline", 0), ("rcp", 0.1))
    ]
    results = finite(summarize(records) | {"theory": []})
    assert results["rows"][1]["churn_ratio"] is None
    assert "Table 3" in benchmark_page(results).html()
