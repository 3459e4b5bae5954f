import pandas as pd
from support import customers, figures, load, train

from churn_core import compare
from churn_core.config import CompareSettings
from churn_core.registry.version_comparison import compare_versions


def test_two_versions_on_a_table(home, client, months):
    train(months[0]), train(months[1])
    rows = customers(400, seed=3)
    rows.to_csv("fresh.csv", index=False)
    result, report = compare_versions(CompareSettings(old="1", new="champion", model="m", data="fresh.csv"))
    said = (
        pd.DataFrame(model.predict_proba(rows), rows.index, sorted(model.classes))
        .add_prefix("probability_")
        .assign(prediction=model.predict(rows))
        for model in (load(1).model, load(2).model)
    )
    assert result.metrics == compare(*said, rows["label"]).metrics
    assert report.is_relative_to(home / "artifacts")
    assert client.get_run(report.parents[1].name).data.metrics["churn"] == result.metrics["churn"]


def test_ids_that_an_export_made_floats_of_join_their_labels_and_the_rows_that_were_trained_on(home):
    rows = customers(400).assign(id=range(1000, 1400))
    rows[:300].to_csv("t.csv", index=False)
    train("t.csv")
    rows.drop(columns="label").astype({"id": float}).to_csv("live.csv", index=False)
    rows[["id", "label"]].to_csv("labels.csv", index=False)
    settings = CompareSettings(old="1", new="1", model="m", data="live.csv", labels="labels.csv", id="id")
    result = compare_versions(settings)[0]
    assert result.metrics["labelled_rows"] == 400 and figures(result, "compared-on-training-rows") == {"rows": 300}


def test_a_note_on_an_unknown_category_says_which_model_lacks_it(home):
    rows = customers(900).drop(columns="joined").assign(region=["north", "south", "west"] * 300)
    rows[rows["plan"] != "pro"][:300].to_csv("first.csv", index=False)
    rows.to_csv("second.csv", index=False)
    train("first.csv", learner="logistic"), train("second.csv", promote="always", operator="none")
    rows.replace({"west": "east"}).to_csv("live.csv", index=False)
    for old, new, lacks in (("1", "2", "old"), ("2", "1", "new")):
        result = compare_versions(CompareSettings(old=old, new=new, model="m", data="live.csv"))[0]
        assert {note for note in result.notes if "unknown to" in note} == {
            f'Some values of "plan" are unknown to the {lacks} model and count as missing, such as "pro".',
            'Some values of "region" are unknown to each model and count as missing, such as "east".',
        }
