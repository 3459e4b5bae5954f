from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_classification
from support import real_data

from churn_core.config import BenchmarkSettings
from churn_core.flows.benchmark import benchmark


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


def test_a_first_benchmark_makes_its_experiment_and_registers_nothing(tmp_path, client):
    features, labels = make_classification(7_000, 12, random_state=0)
    pd.DataFrame(features).add_prefix("x").assign(label=labels).to_parquet(tmp_path / "nomao.parquet")
    settings = BenchmarkSettings(data_dir=str(tmp_path), dataset=["nomao"], learner=["ridge"], method=["rcp"], splits=1)
    run = client.get_run(benchmark(settings)["run_id"])
    assert (run.info.status, client.search_registered_models()) == ("FINISHED", [])
