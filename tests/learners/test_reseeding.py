"""A learner with another seed fits another model, also if its owner had fixed the seed."""

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from churn_core.learners.nesting import reseeded, seeded

BOOSTER = {"n_estimators": 5, "colsample_bytree": 0.5, "verbose": -1}


@pytest.mark.parametrize(
    "learner",
    [
        lightgbm.LGBMClassifier(random_state=0, feature_fraction_seed=2, **BOOSTER),  # as a booster's file records it
        make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=42)),
    ],
)
def test_only_reseeding_changes_a_learner_that_has_its_own_seeds(learner):
    X = np.random.default_rng(0).normal(size=(300, 8))
    copies = (seeded(learner, 0), seeded(learner, 1), seeded(reseeded(learner), 1))
    first, same, other = (each.fit(X, X.sum(axis=1) > 0).predict_proba(X) for each in copies)
    assert np.array_equal(first, same) and not np.allclose(first, other)
