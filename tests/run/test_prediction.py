from pathlib import Path

import pytest

from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.run.prediction import predict_file


@pytest.mark.parametrize(
    ("data", "output", "why"),
    [
        *(
            (data, "parts/rows.csv", "is the input file")
            for data in ("./parts/rows.csv", "parts", "parts/*.csv", "file://{}/parts/rows.csv", "~/parts/rows.csv")
        ),
        *(
            (data, "bank.db", "is the input file")
            for data in ("sqlite:///bank.db", "sqlite:///{}/bank.db", "sqlite:///file:bank.db?mode=ro&uri=true")
        ),
        ("parts", "sqlite:///bank.db", "is a URL"),
    ],
)
def test_predictions_never_replace_what_they_are_made_from(tmp_path, monkeypatch, data, output, why):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("parts").mkdir()
    for name in ("parts/rows.csv", "bank.db"):
        Path(name).write_text("a\n1\n")
    with pytest.raises(InputError, match=why):
        predict_file(None, PredictSettings(data=data.format(tmp_path), model="m", output=output))


def test_predictions_from_a_query_need_an_id():
    with pytest.raises(InputError, match="--id"):
        predict_file(None, PredictSettings(data="sqlite:///bank.db", query="select 1", model="m", output="out.csv"))
