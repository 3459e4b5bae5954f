"""NA in a text column is learned as missing where the file shows that it is, and its rows are always recognized."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import SMALL, launched, loans
from support import codes, figures

from churn_core.config import PredictSettings, TrainSettings
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.prediction import predict_file
from churn_core.run.preparation import prepare
from churn_core.run.stages import Stages
from churn_core.tables.loading import read_rows
from churn_core.tables.roles import DataOptions
from churn_core.tables.splits import RowKey, RowMemory

pytestmark = pytest.mark.usefixtures("folder")


def read(file, **flags):
    return read_rows(file, DataOptions(data=file, target="bad", **flags), {}, None)


@pytest.mark.parametrize(
    ("rows", "flags", "missing"),
    [
        (["NA,rent", "2,NA"], {}, True),
        (["1,02134", "2,NA"], {}, True),
        (["1,rent", "2,NA"], {}, False),  # nothing shows how the file writes a missing value
        (["NA,DE", "2,NA"], {}, False),
        (["NA,rent", "2,NA", "3,"], {}, False),
        (["NA,rent", "2,NA"], {"text": ["WORD"]}, False),
    ],
)
def test_the_file_decides(rows, flags, missing):
    Path("t.csv").write_text("x,word,bad\n" + "".join(f"{row},1\n" for row in rows))
    assert ("word" in read("t.csv", **flags).missing_na) == missing


@pytest.fixture
def homes(folder):
    """One table with gaps, saved as pandas and as readr write them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400).round(4), "home": rng.choice(["own", "rent", None], 400)})
    table["bad"] = (table["x"] + 3 * table["home"].isna() + rng.logistic(size=400) > 1) * 1
    table.loc[::17, "x"] = np.nan
    table.to_csv("clean.csv", index=False)
    table.to_csv("readr.csv", index=False, na_rep="NA")
    return table.assign(id=range(400))


def test_readrs_file_gives_the_clean_files_model_which_scores_either_spelling_alike(homes):
    def launch(na):
        homes.to_csv("t.csv", index=False, na_rep=na)
        settings = TrainSettings(data="t.csv", model="m", target="bad", id="id", chains=0, workers=1)
        inputs = prepare(settings, None)
        return attempt(Plan.of(settings, inputs, choose_learner(settings, None, inputs.train), RunHistory()), Stages())

    expected, result = launch("").successor.model.probabilities(homes), launch("NA")
    for rows in (homes, homes.fillna({"home": "NA"})):
        assert np.array_equal(result.successor.model.probabilities(rows), expected)
    assert figures(result.outcome.findings, "na-read-as-missing") == {"columns": ["home"]}


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(("first", "second"), [("clean.csv", "readr.csv"), ("readr.csv", "clean.csv")])
def test_rows_with_no_id_are_recognized_in_the_other_export(homes, first, second, numbered):
    known = homes["x"].notna().to_numpy() | numbered  # rows with no x repeat each other
    held, seen = np.arange(400) % 5 == 0, np.arange(400) < 300
    memory = RowMemory.record(read(first).frame[seen], held[seen], [RowKey(("home", "x"), numbered)])
    found = np.array(memory.recall(read(second).frame))
    assert np.array_equal(found[:, known], np.array([seen & ~held, seen & held])[:, known])


@pytest.mark.parametrize("flags", [{}, SMALL])
def test_predict_names_unseen_categories_and_empty_features(flags):
    table = loans(300).assign(word=["own", "rent"] * 150, size=np.arange(300) % 7)
    champion = launched(table, **flags)

    def notes(rows):
        rows.to_csv("new.csv", index=False)
        return predict_file(champion, PredictSettings(data="new.csv", model="m", output="p.csv"))[1]

    assert not {"unseen-categories", "empty-features"} & set(codes(notes(table.assign(word=["OWN", None] * 150))))
    found = notes(table.assign(word=["own", "rent."] * 150, size=pd.NA))
    assert figures(found, "unseen-categories") == {"column": "word", "values": ["rent."]}
    assert figures(found, "empty-features") == {"columns": ["size"]}
