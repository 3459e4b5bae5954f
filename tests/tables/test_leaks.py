from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from churn_core.tables.dataset import Dataset
from churn_core.tables.leaks import NEARLY, leaking_features

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 20))).add_prefix("x")
SCHEMA = dict.fromkeys(FRAME, "number")
TABLE = Dataset(FRAME, np.arange(3), np.zeros(len(FRAME), int), SCHEMA, SCHEMA)


@pytest.mark.parametrize("edges", [[0.9875], [0.1025, 0.9875]])
def test_only_a_column_that_may_decide_the_label_costs_a_tree(monkeypatch, edges):
    """Each class ends in the middle of a bin, so the bins have errors that a tree does not."""
    fits, fit = [], DecisionTreeClassifier.fit
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *given: fits.append(1) or fit(*given))
    table = replace(TABLE, codes=np.searchsorted(edges, FRAME["x3"].rank(pct=True)))
    assert leaking_features(table, NEARLY, smooth=True) == ["x3"] and len(fits) == 1
