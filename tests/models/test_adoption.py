import numpy as np
import pytest
from lightgbm import LGBMClassifier
from samples import COLUMNS, OLD, pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from support import customers

from churn_core.models.adoption import Hints, wrap
from churn_core.models.anchors import as_anchor
from churn_core.tables.reading import read_table

NEW = customers(500, seed=6)


@pytest.mark.parametrize(
    "last", [LogisticRegression(), LinearSVC(), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)]
)
def test_scores_agree_with_the_predictions_and_lie_on_the_operators_scale(last):
    original = pipeline(last)
    anchor = as_anchor(wrap(original, Hints()), NEW, NEW["label"].to_numpy())
    scores = anchor.scores(NEW)[:, 1]
    assert list(anchor.predict(NEW)) == list(original.predict(NEW[COLUMNS]))
    assert list(scores > 0) == list(original.predict(NEW[COLUMNS]) == "stay")
    assert np.abs(scores).max() <= 1
    assert (np.abs(scores) > 1e-3).mean() > 0.95


def test_a_threshold_kept_outside_the_model():
    original = pipeline(LogisticRegression())
    expected = np.where(original.predict_proba(NEW[COLUMNS])[:, 1] >= 0.3, "stay", "leave")
    assert list(wrap(original, Hints(threshold=0.3)).predict(NEW)) == list(expected)


def test_an_encoder_gets_its_own_spelling_of_values_back(tmp_path):
    def untidy(table):
        return table.assign(plan=table["plan"].map({"basic": " ?", "plus": " plus", "pro": " pro"}))

    original = pipeline(LogisticRegression(), untidy(OLD))
    untidy(NEW).to_csv(tmp_path / "new.csv", index=False)
    predicted = wrap(original, Hints()).predict(read_table(tmp_path / "new.csv", given=()).view)
    assert list(predicted) == list(original.predict(untidy(NEW)[COLUMNS]))


def test_lightgbm_with_categories():
    original = LGBMClassifier(n_estimators=5, verbose=-1).fit(OLD[COLUMNS].astype({"plan": "category"}), OLD["label"])
    assert list(wrap(original, Hints()).predict(NEW)) == list(
        original.predict(NEW[COLUMNS].astype({"plan": "category"}))
    )
