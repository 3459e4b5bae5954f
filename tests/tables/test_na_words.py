"""NA in a text column is missing where the file shows that it is, and stays what it was from one export to the next."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import SMALL, launched, loans
from support import codes, figures

from churn_core.config import PredictSettings
from churn_core.models.anchors import inherited_conventions
from churn_core.run.prediction import predict_file
from churn_core.tables.loading import read_rows
from churn_core.tables.roles import DataOptions

pytestmark = pytest.mark.usefixtures("folder")


def words_in(rows, conventions=None, **flags):
    Path("t.csv").write_text("x,word,bad\n" + "".join(f"{row},1\n" for row in rows))
    dataset = read_rows("t.csv", DataOptions(data="t.csv", target="bad", **flags), {}, conventions)
    return dataset.frame["word"].fillna("").tolist(), dataset.conventions


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["NA,rent", "2,NA"], ["rent", ""]),
        (["1,02134", "2,NA"], ["02134", ""]),
        (["1,rent", "2,NA"], ["rent", "NA"]),  # nothing shows how the file writes a missing value
        (["NA,DE", "2,NA"], ["DE", "NA"]),
        (["NA,rent", "2,NA", "3,"], ["rent", "NA", ""]),
    ],
)
def test_the_file_decides(rows, expected):
    assert words_in(rows)[0] == expected


def test_a_column_that_is_declared_text_keeps_it():
    missing = words_in(["NA,rent", "2,NA"])[1]
    words, kept = words_in(["NA,rent", "2,NA"], missing, text=["WORD"])
    assert words == words_in(["NA,rent", "2,NA"], kept)[0] == ["rent", "NA"]


def test_the_next_export_is_read_as_the_first_was():
    shown, unclear = ["NA,rent", "2,NA"], ["1,rent", "2,NA"]
    assert words_in(unclear, words_in(shown)[1])[0] == ["rent", ""]
    assert words_in(shown, words_in(unclear)[1])[0] == ["rent", "NA"]


def test_a_champion_that_knows_it_as_a_category_still_gets_it():
    model = launched(loans(300).assign(word=["NA", "rent"] * 150), **SMALL).model
    model.conventions.styles.clear()  # as for a model that was adopted
    assert words_in(["NA,rent", "2,NA"], inherited_conventions(model))[0] == ["rent", "NA"]


@pytest.mark.parametrize("flags", [{}, SMALL])
def test_predict_names_unseen_categories_and_empty_features(flags):
    table = loans(300).assign(word=["own", "rent"] * 150, size=np.arange(300) % 7)
    champion = launched(table, **flags)

    def notes(rows):
        rows.to_csv("new.csv", index=False)
        return predict_file(champion, PredictSettings(data="new.csv", model="m", output="p.csv"))[1]

    assert not {"unseen-categories", "empty-features"} & set(codes(notes(table.assign(word=["OWN", "NA"] * 150))))
    found = notes(table.assign(word=["own", "rent."] * 150, size=pd.NA))
    assert figures(found, "unseen-categories") == {"column": "word", "values": ["rent."]}
    assert figures(found, "empty-features") == {"columns": ["size"]}
