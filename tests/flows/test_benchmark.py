from pathlib import Path

import pytest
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
