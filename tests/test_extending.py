"""The examples in docs/architecture.md each work as one file and one line in a table."""

import re
import sys

import numpy as np
import pytest
from runs import launched, loans, run, stored
from support import ROOT, figures

from churn_core import learners
from churn_core.evidence import data_checks
from churn_core.learners import presets
from churn_core.report.wording import reason_of

ADAPTER, CHECK = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.DOTALL)
ACME = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier

class AcmeClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, rng=None, threads=-1):
        self.rng, self.threads = rng, threads

    def fit(self, X, y, sample_weight=None):
        self.inner_ = RandomForestClassifier(5, random_state=self.rng).fit(X, y, sample_weight)
        self.classes_, self.saw_missing_ = self.inner_.classes_, bool((X != X).any(axis=None))
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def predict(self, X):
        return self.inner_.predict(X)
"""
TABLE = loans(3000)


@pytest.fixture(autouse=True)
def importable(folder, monkeypatch):
    for name, code in {"acme": ACME, "acme_adapter": ADAPTER, "negatives": CHECK}.items():
        (folder / f"{name}.py").write_text(code)
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(folder)
    yield
    learners.adapters.cache_clear()


def test_a_library_of_learners(monkeypatch):
    monkeypatch.setattr(learners, "ADAPTERS", (*learners.ADAPTERS, "acme_adapter:Acme"))
    learners.adapters.cache_clear()
    monkeypatch.setitem(presets.PRESETS, "acme", learners.adapters()[-2].presets["acme"])  # as on a fresh import
    table = TABLE.assign(b=TABLE["b"].mask(TABLE.index % 9 == 0))
    champion = launched(table[:2000], learner="acme", seed=7)
    fitted = champion.model.predictor.estimator
    assert (fitted.rng, fitted.saw_missing_) == (7, True)
    assert learners.adapter_for(fitted).one_thread(fitted) == {"threads": 1}
    result = run(table, champion, promote="always")
    assert np.array_equal(stored(result).probabilities(table), result.successor.model.probabilities(table))


def test_a_data_check(monkeypatch):
    table = TABLE.assign(
        debt=TABLE["a"].abs().add(1).mask((TABLE.index >= 2000) & (TABLE.index % 2 == 0), -TABLE["a"].abs() - 1)
    )
    champion = launched(table[:2000])
    assert run(table, champion).outcome.ground != "broken-data"
    monkeypatch.setattr(data_checks, "DATA_CHECKS", (*data_checks.DATA_CHECKS, "negatives:negative_values"))
    outcome = run(table, champion).outcome
    assert (outcome.decision, figures(outcome, "negative-values")["rows"]) == ("rejected", 500)
    assert 'In the 1,000 new rows, "debt" has negative values (rows 500).' in reason_of(outcome.findings)
