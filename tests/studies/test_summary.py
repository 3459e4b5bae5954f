from churn_core.outcome import finite
from churn_core.report.benchmark import benchmark_page
from churn_core.studies.summary import summarize


def test_a_baseline_with_no_churn_leaves_the_ratio_undefined():
    same = {"dataset": "nomao", "learner": "svm", "split": 0, "params": {}, "wins": 0, "losses": 0, "accuracy": 0.6}
    records = [
        same | {"method": name, "churn": churn, "anchor_accuracy": 0.6}
        for name, churn in (("baseline", 0), ("rcp", 0.1))
    ]
    results = finite(summarize(records) | {"theory": []})
    assert results["rows"][1]["churn_ratio"] is None
    assert "Table 3" in benchmark_page(results).html()
