from support import customers, load, train

from churn_core import compare
from churn_core.config import CompareSettings
from churn_core.tasks.versions import compare_versions


def test_two_versions_on_a_table(home, months):
    train(months[0]), train(months[1])
    rows = customers(400, seed=3)
    rows.to_csv("fresh.csv", index=False)
    result, report = compare_versions(CompareSettings(old="1", new="champion", model="m", data="fresh.csv"))
    assert result.metrics == compare(load(1).model.predict(rows), load(2).model.predict(rows), rows["label"]).metrics
    assert report.is_relative_to(home / "artifacts")
