"""Every finding that the source can make has a sentence, and every sentence has a finding."""

import ast
import inspect
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import get_args

from support import ROOT, codes

from churn_core.evidence.gate import ReasonCode
from churn_core.findings import note
from churn_core.registry.ledger import Entry
from churn_core.report.text import describe
from churn_core.report.wording import SENTENCES, notes_of, warnings_of
from churn_core.tables.reading import read_table

MAKERS = ("finding", "note")
SOURCES = [
    ast.parse(path.read_text())
    for top in ("churn_core", "tasks", "flows", "deployments")
    for path in (ROOT / top).rglob("*.py")
    if "wording" not in path.parts
]


@cache
def parsed(path):
    return ast.parse(Path(path).read_text())


def strings_in(node):
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def test_every_code_has_a_sentence():
    calls = (node for tree in SOURCES for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    made = {code for call in calls if getattr(call.func, "id", "") in MAKERS for code in strings_in(call.args[0])}
    assert len(made) > 150 and {*made, *get_args(ReasonCode)} - SENTENCES.keys() == set()


def test_no_sentence_is_left_without_a_finding():
    assert SENTENCES.keys() - set().union(*map(strings_in, SOURCES)) == set()


def test_a_notes_sentence_uses_only_the_figures_that_the_note_has():
    given = {}
    for call in (node for tree in SOURCES for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if getattr(call.func, "id", "") == "note" and isinstance(call.args[0], ast.Constant):
            given.setdefault(call.args[0].value, set()).update(each.arg for each in call.keywords)
    spelled_out = {code: names for code, names in given.items() if None not in names}  # not passed as **figures
    assert len(spelled_out) > 90
    spelled_out["anchor-output"] |= {"label"}  # added for a file of scores
    spelled_out["unjoined-rows"] |= {"rows"}  # added once the whole input has been read
    for code, names in spelled_out.items():
        assert figures_read_by(SENTENCES[code]) <= names | {"details", "listed", "length"}, code


def figures_read_by(sentence):
    tree, line = parsed(inspect.getsourcefile(sentence)), sentence.__code__.co_firstlineno
    (function,) = (n for n in ast.walk(tree) if isinstance(n, ast.Lambda | ast.FunctionDef) and n.lineno == line)
    lists = (n for n in ast.walk(function) if isinstance(n, ast.Call) and getattr(n.func, "attr", "") == "listed")
    read = {n.attr for n in ast.walk(function) if isinstance(n, ast.Attribute) and getattr(n.value, "id", "") == "f"}
    return read | {call.args[0].value for call in lists}


def test_a_note_keeps_the_start_of_a_long_list_and_its_length():
    many = note("other-files", files=[f"{n}.jpg" for n in range(30_000)])
    assert (len(many.figures["files"]), many.figures["files_count"]) == (20, 30_000)
    assert notes_of([many])[0].endswith('"7.jpg" and 29,992 more.')


def test_each_guess_about_a_files_values_is_a_record_that_names_its_columns(tmp_path):
    rows = [
        f"0:0{n}:00;{n}%;€{n};{n},5;2024-0{n};2{n}/01/24;00{n};9999-12-31;{n if n > 1 else 'inf'}" for n in range(1, 9)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["wait;rate;price;size;month;born;zip;until;ratio", *rows]), "utf-8")
    notes = read_table(tmp_path / "t.csv").notes
    assert {each.code: each.figures.get("columns") for each in notes} == {
        "separator": None,
        "read-as-seconds": ["wait"],
        "read-as-fractions": ["rate"],
        "currency-signs": ["price"],
        "decimal-comma": ["size"],
        "read-as-months": ["month"],
        "day-first": ["born"],
        "two-digit-years": ["born"],
        "digits-as-text": ["zip"],
        "far-dates": ["until"],
        "infinities": ["ratio"],
    }
    assert {each.severity for each in notes} == {"note"}
    assert 'Percentages are fractions (5% is 0.05) in "rate".' in notes_of(notes)


def test_a_decision_that_was_stored_as_a_sentence_keeps_it_and_its_warning():
    reason = "--max-churn 0.1 failed: many rows flip. Warning: Recall falls."
    entry = Entry(
        model="m", decision="rejected", ground="guardrail", reason=reason, kind="train", time=datetime.now(UTC)
    )
    assert (entry.reason, codes(entry), warnings_of(entry.findings)) == (reason, ["recorded"] * 2, "Recall falls.")
    assert "many rows flip" in describe(entry.shown())
