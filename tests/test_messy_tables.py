"""Tables as people save them, through the steps that train and predict share."""

import gzip
import resource
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DECHURN, customers, environment, load, real_data, train

from churn_core.config import PredictSettings, TrainSettings
from churn_core.errors import InputError
from churn_core.method.preparation import prepare
from churn_core.models.features import Encoder
from churn_core.models.prediction import predict_file

ADULT = "age,work,weight,school,years,marital,job,relation,race,sex,gain,loss,hours,country,label"
TABLE = customers(400)


def prepared(table, tmp_path, champion=None, **settings):
    table.to_csv(tmp_path / "table.csv", index=False)
    settings = {"data": str(tmp_path / "table.csv"), "target": "label", "model": "m"} | settings
    return prepare(TrainSettings(**settings), champion)


def test_the_raw_bank_file_trains_as_it_is(home):
    assert train(real_data("raw/bank-additional-full.csv"), target="y", id=None).metrics["accuracy"] > 0.89


def test_adults_test_file_is_refused_with_both_spellings_and_matched_once_mapped(home):
    data, test = real_data("raw/adult.data"), real_data("raw/adult.test")
    with pytest.raises(InputError, match="--names"):
        train(data, id=None)
    with pytest.raises(InputError, match=r'"<=50K\.", ">50K\." do not match the known classes "<=50K", ">50K"'):
        train(data, id=None, names=[ADULT], eval=test)
    outcome = train(data, id=None, names=[ADULT], eval=test, label_map=["<=50K.=<=50K", ">50K.=>50K"])
    assert (outcome.metrics["eval_rows"], round(outcome.metrics["accuracy"], 2)) == (16281, 0.84)


def test_a_european_spreadsheet_gives_the_same_model_and_predictions(home):
    TABLE.to_csv("clean.csv", index=False)
    messy = TABLE.assign(label=" " + TABLE["label"].str.upper(), joined=TABLE["joined"].dt.strftime("%d.%m.%Y"))
    text = messy.rename(columns=str.title).to_csv(
        sep=";", decimal=",", index=False, na_rep="n/a", lineterminator=";\r\n"
    )
    Path("messy.txt").write_bytes(f"Kunden März\r\n\r\n{text}\r\n".encode("utf-16"))
    train("clean.csv", chains=2), train("messy.txt", chains=2, model="messy")
    assert np.array_equal(load().model.scores(TABLE), load(model="messy").model.scores(TABLE))
    predict_file(load(), PredictSettings(data="messy.txt", model="m", output="out.csv"))
    assert list(pd.read_csv("out.csv")["prediction"]) == list(load().model.predict(TABLE))


def test_the_champion_guides_how_later_files_are_read(home, tmp_path):
    first = TABLE.assign(label=(TABLE["label"] == "stay").astype(int), code=np.where(TABLE["age"] > 40, "A1", "7"))
    first.to_csv("first.csv", index=False)
    train("first.csv")
    champion = load()
    later = first.assign(spend=None, plan=None, code=7, age=first["age"].astype(str).mask(first.index == 3, "n/a"))
    for spell in (str, float, bool):
        data = prepared(later.assign(label=first["label"].map(spell)), tmp_path, champion, id="id")
        assert data.train.classes_and_codes()[0].tolist() == [0, 1]
        assert data.features == champion.model.schema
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
    assert "7 rows with no label were left out." in data.notes


def test_ids_and_indexes_are_not_learned_from_unless_kept(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.choice(10**6, 400, replace=False)
    table = TABLE.assign(position=rng.permutation(400), customerId=amounts + 5, amount=amounts)
    data = prepared(table, tmp_path)
    assert set(data.features) == {"age", "amount", "joined", "plan", "spend", "usage"}
    assert '"customerId", "id", "position"' in data.notes[0]
    assert "position" in prepared(table, tmp_path, keep=["position"]).features


@pytest.mark.parametrize(
    "copy", [lambda stay: stay.map({True: "kept", False: "gone"}), lambda stay: stay * 9 + TABLE["usage"]]
)
def test_a_feature_that_copies_the_label_draws_a_warning(tmp_path, copy):
    assert not prepared(TABLE, tmp_path, id="id").notes
    (note,) = prepared(TABLE.assign(status=copy(TABLE["label"] == "stay")), tmp_path, id="id").notes
    assert note.startswith('Possible leak: "status"')


def test_a_text_column_of_100000_values_gets_a_hundred_indicators():
    words = pd.DataFrame({"word": [f"w{number % 100_000}" for number in range(200_000)]})
    assert Encoder.fit(words, {"word": "text"}).transform(words[:10]).shape == (10, 100)


def test_too_many_classes_or_chains_are_refused(tmp_path):
    with pytest.raises(InputError, match="the limit is 1,000"):
        prepared(customers(4000).assign(label=[f"c{number % 1001}" for number in range(4000)]), tmp_path)
    with pytest.raises(ValueError, match="less than or equal to 1000"):
        prepared(TABLE, tmp_path, chains=1001)


def _bomb(path):
    path.write_bytes(gzip.compress(b"id,prediction\n") + gzip.compress(b"1,a\n" * 2**22) * 2000)  # 32 GB unpacked


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        _bomb,
        lambda path: path.write_text("id,prediction\n1," + "x" * 2**26 + "\n"),
        lambda path: path.write_text(",".join(f"c{n}" for n in range(100_000)) + "\n" + "1," * 99_999 + "1\n"),
    ],
)
def test_files_past_the_limits_are_refused_under_a_cap_on_memory_and_cpu(tmp_path, write):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    write(path := tmp_path / "huge.csv")
    done = subprocess.run(
        [*DECHURN, "compare", path, path], env=environment(), preexec_fn=cap, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr


def test_a_category_is_recognized_in_another_case_or_unicode_form():
    encoder = Encoder.fit(pd.DataFrame({"city": ["São Paulo", "Zürich", "007"]}), {"city": "text"})
    later = pd.DataFrame({"city": ["Sa\u0303o\u00a0Paulo", "ZÜRICH", "Bern", None]})
    assert encoder.transform(later).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert encoder.transform(pd.DataFrame({"city": [7]})).tolist() == [[1, 0, 0]]
