from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import answered, trial_of

from churn_core.errors import InputError
from churn_core.evidence.sheets import read_answers, write_sheet
from churn_core.tables.compat import TEXT
from churn_core.tables.roles import LabelOptions


def test_no_cell_becomes_a_formula_and_fragile_ids_come_back(tmp_path):
    ids = ["7", "c-12", "007", "1234567890123456789", "=1+1", "1E5", "MAR1", "2024-01-02", "id:007"]
    trial = trial_of(ids, **{"=head": pd.array(["=cmd()", "@x", " +1", "-a", *"abcde"], dtype=TEXT), "n": -1.5})
    write_sheet(trial, 9, tmp_path / "sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv", dtype=str)
    assert list(sheet["id"]) == ["7", "c-12", *(f"id:{each}" for each in ids[2:])]
    assert list(sheet["'=head"][:5]) == ["'=cmd()", "'@x", "' +1", "'-a", "a"]
    assert set(sheet["n"]) == {"-1.5"}
    assert list(answered(trial, tmp_path, sheet["id"], "yes").answers.index) == ids


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('a=,"\r\n', max_size=3).map("{}z".format).map(str.strip), min_size=1, unique=True))
@example(["a\rb", "a\nb", "a\r\nb", "c\rd", "=\re"])
def test_our_own_sheet_comes_back_whatever_breaks_its_lines(tmp_path_factory, ids):
    path, trial = tmp_path_factory.mktemp("sheet") / "sheet.csv", trial_of(ids, **{"no\rte": "x\r=1+1"})
    write_sheet(trial, len(ids), path)
    assert len(pd.read_csv(path)) == len(ids)
    path.write_bytes(path.read_bytes().replace(b'=1+1",\n', b'=1+1",yes\n'))
    assert list(read_answers(trial, str(path), LabelOptions())[0].index) == ids


def test_an_export_never_overwrites_labels_that_were_not_reviewed(tmp_path):
    trial = trial_of(["a", "b"])
    answered(trial, tmp_path, ["a"], "yes")
    with pytest.raises(InputError, match="Review it first"):
        write_sheet(trial, 2, tmp_path / "back.csv")


def test_blank_and_unsure_are_never_classes_and_conflicts_are_errors(tmp_path):
    trial = answered(trial_of(list("abcd")), tmp_path, list("abcd"), [None, "Unsure", " YES", "no"])
    assert dict(trial.labelled.set_index("id")["label"]) == {"c": "yes", "d": "no"}
    assert list(trial.unanswered["id"]) == ["a"]
    assert len(answered(trial, tmp_path, ["b"], "no").labelled) == 3
    with pytest.raises(InputError, match='Conflicting labels for "c"'):
        answered(trial, tmp_path, ["c"], "no")
    with pytest.raises(InputError, match='"yse"'):
        answered(trial, tmp_path, ["a"], "yse")


def test_a_class_may_be_typed_with_the_apostrophe_that_keeps_it_text(tmp_path):
    trial = trial_of(["a", "b"])
    trial = replace(trial, terms=trial.terms.model_copy(update={"classes": ["=ok", "-bad"]}))
    assert list(answered(trial, tmp_path, ["a", "b"], ["'=ok", "-bad"]).answers) == ["=ok", "-bad"]


def test_ids_with_three_decimals_join_unless_those_may_be_thousands(tmp_path):
    trial = trial_of(["12", "7", "12000"])
    assert list(answered(trial, tmp_path, ["12.000", "7.000"], "yes").answers.index) == ["12", "7"]
    assert list(answered(trial, tmp_path, ["12.000", "7"], "yes").answers.index) == ["7"]
