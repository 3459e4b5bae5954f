"""What of a learner and a decision reaches MLflow's parameters and tags."""

import json
from datetime import UTC, datetime

from sklearn.dummy import DummyClassifier

from churn_core.registry.ledger import Entry
from churn_core.registry.version_pages import record_of
from churn_core.run.learners import Learner
from churn_core.runtime.secrets import read_secret


def test_a_secret_is_shown_as_its_reference_whatever_its_name_and_form(monkeypatch):
    monkeypatch.setenv("HOOK", "https://hooks.example.invalid/T0/PathSecret123456?key=abcdefgh")
    learner = Learner("mine:make", [], DummyClassifier(constant=read_secret("env:HOOK")))
    assert learner.settings["constant"] == "env:HOOK"


def test_a_versions_record_fits_a_tag_whatever_its_reason():
    facts = {"model": "m", "decision": "promoted", "kind": "promote", "time": datetime.now(UTC), "candidate_key": "k"}
    record = record_of(Entry(reason='\x01"' * 2000, **facts))
    assert len(record) <= 5000 and json.loads(record)["candidate_key"] == "k"
