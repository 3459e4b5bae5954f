"""An estimator's name follows from its settings and its code."""

import os
import subprocess
import sys

import pytest

from churn_core.learners.passed_estimators import registered_for_call

CELL = """
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

TOP = 5

class Clip(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[[name for name in X if name not in {"a", "b", "c"}]].clip(0, TOP)

learner = make_pipeline(Clip(), FunctionTransformer(lambda X: X * 2), LogisticRegression(C=1))
"""


def name_after(cell):
    exec(cell, scope := {"__name__": "__main__"})
    with registered_for_call(scope["learner"]) as name:
        return name


def test_running_a_cell_again_keeps_the_name():
    assert name_after(CELL) == name_after(f"\n\n# moved down{CELL}")


@pytest.mark.parametrize("edit", [("TOP = 5", "TOP = 6"), ("clip(0", "clip(1"), ("X * 2", "X + 2"), ("C=1", "C=2")])
def test_any_change_gives_another(edit):
    assert name_after(CELL) != name_after(CELL.replace(*edit))


def test_another_process_gives_the_same_name(tmp_path):
    names = set()
    for seed in "12":
        script = tmp_path / f"script{seed}.py"
        script.write_text(
            f"{CELL}\nfrom churn_core.learners.passed_estimators import registered_for_call\n"
            "print(registered_for_call(learner).__enter__())"
        )
        names.add(subprocess.check_output([sys.executable, script], env=os.environ | {"PYTHONHASHSEED": seed}))
    assert len(names) == 1
