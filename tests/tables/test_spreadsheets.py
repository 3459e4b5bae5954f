"""Predictions that programs can join on, and that people can open."""

import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from churn_core import compare
from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.models.adoption import Hints, wrap
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.run.prediction import predict_file
from churn_core.tables import limits
from churn_core.tables.spreadsheets import formulas_in
from churn_core.tables.writing import write_batches

IDS = ["=1+1", "@SUM(A1)", "-2+3", "007", "'=quoted", "#REF!"]


def predicted(folder, output, ids=IDS, classes=("=no", "+yes"), id="id", **flags):
    rows = pd.DataFrame({id: ids, "x": [-1.0, 1.0] * 3, "label": list(classes) * 3})
    rows.to_csv(folder / "rows.csv", index=False)
    champion = Champion("m", 1, wrap(LogisticRegression().fit(rows[["x"]], rows["label"]), Hints()), Card(), None)
    settings = PredictSettings(data=str(folder / "rows.csv"), model="m", output=str(folder / output), id=id, **flags)
    return " ".join(predict_file(champion, settings)[1])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
def test_predictions_are_exact_and_refused_where_they_would_run(tmp_path, suffix):
    path, untyped = tmp_path / f"out.{suffix}", suffix.endswith("sv")
    if untyped:
        with pytest.raises(InputError, match=r'(?s)"=1\+1".*out\.xlsx'):
            predicted(tmp_path, path.name)
        assert not path.exists()
    predicted(tmp_path, path.name, allow_formulas=untyped)
    readers = {"csv": pd.read_csv, "tsv": pd.read_table, "jsonl": lambda path: pd.read_json(path, lines=True)}
    back = readers[suffix](path) if suffix in readers else pd.read_excel(path)
    assert back.to_dict("list") == {"id": IDS, "prediction": ["=no", "+yes"] * 3}
    metrics = compare(path, path, tmp_path / "rows.csv").metrics
    assert (metrics["labelled_rows"], metrics["accuracy"]) == (6, 1)


def test_a_workbook_holds_no_formula(tmp_path):
    predicted(tmp_path, "out.xlsx", id="=id")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet["A1"].value == "=id" and {cell.data_type for row in sheet for cell in row} == {"s"}


def test_signed_numbers_are_no_formulas_but_a_header_may_be(tmp_path):
    assert not predicted(tmp_path, "out.csv", ["-1", "+2.5", "-1e-3", "-", "a=b", "-5%"], ("-1", "+1"))
    frame = pd.DataFrame({"=id": ["\t=1", None, "＝1"], "class": pd.Categorical(["-a", "a", None]), "n": -1})
    assert formulas_in(frame) == ["=id", "\t=1", "＝1", "-a"]


@pytest.mark.parametrize("cells", [["a\x01"], ["a" * 40_000], list("abc")])
def test_what_a_workbook_cannot_hold_is_refused(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_ROWS", 3)
    with pytest.raises(InputError, match="cannot hold"):
        write_batches(tmp_path / "out.xlsx", [pd.DataFrame({"id": cells})])
    assert not list(tmp_path.iterdir())
