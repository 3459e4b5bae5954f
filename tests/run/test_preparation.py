"""Tables as people save them, through the steps that train and predict share."""

import numpy as np
import pandas as pd
import pytest
from support import customers, figures, load, train

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.report.wording import notes_of
from churn_core.run.preparation import prepare

TABLE = customers(400)


def prepared(table, tmp_path, champion=None, **settings):
    table.to_csv(tmp_path / "table.csv", index=False)
    settings = {"data": str(tmp_path / "table.csv"), "target": "label", "model": "m"} | settings
    return prepare(TrainSettings(**settings), champion)


def test_the_champion_guides_how_later_files_are_read(home, tmp_path):
    first = TABLE.assign(label=(TABLE["label"] == "stay").astype(int), code=np.where(TABLE["age"] > 40, "A1", "7"))
    first.to_csv("first.csv", index=False)
    train("first.csv")
    champion = load()
    later = first.assign(spend=None, plan=None, code=7, age=first["age"].astype(str).mask(first.index == 3, "n/a"))
    for spell in (str, float, bool):
        data = prepared(later.assign(label=first["label"].map(spell)), tmp_path, champion, id="id")
        assert data.train.present_classes.tolist() == [0, 1]
        assert data.train.features == champion.model.schema
        assert not data.schema_changes()


def test_ids_stay_exact_and_na_stays_a_country(tmp_path):
    ids = ["007", "7", *(str(10**18 + number) for number in range(398))]
    data = prepared(TABLE.assign(id=ids, country=["NA", "None"] * 200), tmp_path, id="id")
    rows = pd.concat([data.train.frame, data.evaluation.frame]).sort_index()
    assert list(rows["id"]) == ids
    assert set(rows["country"]) == {"NA", "None"}


def test_rows_with_no_label_are_left_out_and_counted(tmp_path):
    data = prepared(TABLE.assign(label=TABLE["label"].mask(TABLE.index < 7)), tmp_path, id="id")
    assert len(data.train) + len(data.evaluation) == 393
    assert figures(data.notes, "unlabelled-rows") == {"rows": 7}


def test_ids_and_indexes_are_not_learned_from_unless_kept(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.choice(10**6, 400, replace=False)
    table = TABLE.assign(position=rng.permutation(400), customerId=amounts + 5, amount=amounts)
    data = prepared(table, tmp_path)
    assert set(data.train.features) == {"age", "amount", "joined", "plan", "spend", "usage"}
    assert figures(data.notes, "id-columns") == {"columns": ["customerId", "id", "position"]}
    assert "position" in prepared(table, tmp_path, keep=["position"]).train.features


@pytest.mark.parametrize(
    "copy",
    [
        lambda stay: stay.map({True: "kept", False: "gone"}),
        lambda stay: stay * 9 + TABLE["usage"],
        lambda stay: stay ^ (TABLE.index % 80 == 0),
        lambda stay: stay * TABLE["usage"].abs(),
        lambda stay: TABLE["joined"].where(stay),
        lambda stay: np.where(stay, 90 + TABLE.index % 60, np.maximum(0, TABLE.index % 290 - 200)),
    ],
)
def test_a_feature_that_copies_the_label_is_refused_unless_it_is_kept(tmp_path, copy):
    assert not prepared(TABLE, tmp_path, id="id").notes
    table = TABLE.assign(status=copy(TABLE["label"] == "stay"))
    with pytest.raises(InputError, match='"status" all but copies the label'):
        prepared(table, tmp_path, id="id")
    assert "status" in prepared(table, tmp_path, id="id", keep=["status"]).train.features
    assert "status" not in prepared(table, tmp_path, id="id", drop=["status"]).train.features


def test_too_many_classes_or_chains_are_refused(tmp_path):
    with pytest.raises(InputError, match="the limit is 1,000"):
        prepared(customers(4000).assign(label=[f"c{number % 1001}" for number in range(4000)]), tmp_path)
    with pytest.raises(ValueError, match="less than or equal to 1000"):
        prepared(TABLE, tmp_path, chains=1001)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_records_and_lists_in_cells_are_left_out_with_a_note(tmp_path, suffix):
    table = TABLE.assign(calls=[{"minutes": n % 7} for n in range(400)], tags=[["a", "b"][: n % 3] for n in range(400)])
    path = tmp_path / f"t.{suffix}"
    table.to_parquet(path) if suffix == "parquet" else table.to_json(
        path, orient="records", lines=True, date_format="iso"
    )
    settings = TrainSettings(data=str(path), target="label", id="id", model="m")
    inputs = prepare(settings, None)
    assert list(inputs.train.features) == ["age", "spend", "plan", "joined", "usage"]
    assert figures(inputs.notes, "nested-columns") == {"columns": ["calls", "tags"]}
    assert "tags" in prepare(settings.updated(keep=["tags"]), None).train.features


@pytest.mark.parametrize(("rows", "said"), [(600, True), (6000, False)])
def test_too_few_evaluation_rows_of_a_rare_class_draw_a_note(tmp_path, rows, said):
    table = customers(rows).assign(label=np.where(np.arange(rows) % 50, "stay", "leave"))
    table.to_csv(tmp_path / "t.csv", index=False)
    inputs = prepare(TrainSettings(data=str(tmp_path / "t.csv"), target="label", id="id", model="m"), None)
    found = (inputs.evaluation.labels == "leave").sum()
    assert found >= min(20, rows // 250)
    assert any(f'only {found} of class "leave": too few' in note for note in notes_of(inputs.notes)) == said
