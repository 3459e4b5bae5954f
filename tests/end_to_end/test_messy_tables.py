import gzip
import resource
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DECHURN, customers, environment, load, real_data, train

from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.run.prediction import predict_file

ADULT = "age,work,weight,school,years,marital,job,relation,race,sex,gain,loss,hours,country,label"
TABLE = customers(400)


def test_the_raw_bank_file_trains_as_it_is(home):
    assert train(real_data("raw/bank-additional-full.csv"), target="y", id=None).metrics["accuracy"] > 0.89


def test_adults_test_file_is_refused_with_both_spellings_and_matched_once_mapped(home):
    data, test = real_data("raw/adult.data"), real_data("raw/adult.test")
    with pytest.raises(InputError, match="--names"):
        train(data, id=None)
    with pytest.raises(InputError, match=r'"<=50K\.", ">50K\." do not match the known classes "<=50K", ">50K"'):
        train(data, id=None, names=[ADULT], eval=test)
    outcome = train(data, id=None, names=[ADULT], eval=test, label_map=["<=50K.=<=50K", ">50K.=>50K"])
    assert (outcome.metrics["eval_rows"], round(outcome.metrics["accuracy"], 2)) == (16281 - 26, 0.84)
    assert "26 rows of adult.test were left out, since a model has trained on them." in outcome.notes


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


def _bomb(path):
    path.write_bytes(gzip.compress(b"id,prediction\n") + gzip.compress(b"1,a\n" * 2**22) * 2000)  # 32 GB unpacked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (_bomb, "unpacks to more than"),
        (lambda path: path.write_text("id,prediction\n1," + "x" * 2**26 + "\n"), "line of more than"),
        (
            lambda path: path.write_text(",".join(f"c{n}" for n in range(10**5)) + "\n1" + ",1" * 99_999),
            "100,000 columns",
        ),
    ],
)
def test_files_past_the_limits_are_refused_under_a_cap_on_memory_and_cpu(tmp_path, write, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    write(path := tmp_path / "huge.csv")
    done = subprocess.run(
        [*DECHURN, "compare", path, path], env=environment(), preexec_fn=cap, capture_output=True, text=True
    )
    assert (done.returncode, limit in done.stderr) == (2, True), done.stderr
