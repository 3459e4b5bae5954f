"""Every finding that the source can make has a sentence, and every sentence has a finding."""

import ast
from datetime import UTC, datetime
from typing import get_args

from support import ROOT, codes

from churn_core.evidence.gate import ReasonCode
from churn_core.registry.ledger import Entry
from churn_core.report.text import describe
from churn_core.report.wording import SENTENCES, warnings_of

SOURCES = [
    ast.parse(path.read_text())
    for top in ("churn_core", "tasks", "flows", "deployments")
    for path in (ROOT / top).rglob("*.py")
    if "wording" not in path.parts
]


def strings_in(node):
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def test_every_code_has_a_sentence():
    calls = (node for tree in SOURCES for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    made = {code for call in calls if getattr(call.func, "id", "") == "finding" for code in strings_in(call.args[0])}
    assert len(made) > 50 and {*made, *get_args(ReasonCode)} - SENTENCES.keys() == set()


def test_no_sentence_is_left_without_a_finding():
    assert SENTENCES.keys() - set().union(*map(strings_in, SOURCES)) == set()


def test_a_decision_that_was_stored_as_a_sentence_keeps_it_and_its_warning():
    reason = "--max-churn 0.1 failed: many rows flip. Warning: Recall falls."
    entry = Entry(
        model="m", decision="rejected", ground="guardrail", reason=reason, kind="train", time=datetime.now(UTC)
    )
    assert (entry.reason, codes(entry), warnings_of(entry.findings)) == (reason, ["recorded"] * 2, "Recall falls.")
    assert "many rows flip" in describe(entry.shown())
