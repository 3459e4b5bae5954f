from support import customers, load, train

from churn_core import compare
from churn_core.config import CompareSettings
from churn_core.tasks.versions import compare_versions


def test_two_versions_on_a_table(home, months):
    train(months[0]), train(months[1])
    rows = customers(400, seed=3)
    rows.to_csv("fresh.csv", index=False)
    result, report = compare_versions(CompareSettings(old="1", new="champion", model="m", data="fresh.csv"))
    said = (
        model.sorted_probabilities(rows).add_prefix("probability_").assign(prediction=model.predict(rows))
        for model in (load(1).model, load(2).model)
    )
    assert result.metrics == compare(*said, rows["label"]).metrics
    assert report.is_relative_to(home / "artifacts")
