import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from samples import risks

from churn_core.learners.lightgbm_solver import LightGbmSolver
from churn_core.learners.solver import Solver
from churn_core.method.operators import Distill
from churn_core.method.training_set import TrainingSet
from churn_core.tables.dataset import Dataset


@pytest.mark.parametrize("learner", [LGBMRegressor(), LGBMClassifier(), LGBMClassifier(class_weight={0: 1, 1: 5})])
def test_shared_bins_and_soft_labels_give_the_fit_to_copies(learner):
    X, y, risk = risks(2000, 0)
    X = X.iloc[:, :4].round().clip(-2, 2).assign(x1=np.where(X["x1"] > 0, "up", "down"))  # any rows give these bins
    schema = dict.fromkeys(X, "number") | {"x1": "text"}
    rows = Dataset(X, np.arange(2), y, schema, schema)
    data = TrainingSet.encode(rows, learner.set_params(num_leaves=4, n_estimators=40, min_child_samples=1))
    solver, anchor = data.watched_on(rows.rows(np.arange(50))).solver(), np.column_stack([1 - risk, risk])
    assert isinstance(solver, LightGbmSolver)
    general, targets = Solver(solver.learner, solver.rows), Distill().targets(anchor, y, 2)
    for columns in (np.arange(4), np.array([1, 3])):
        ours, theirs = (each.step(targets, np.arange(0, 2000, 5), columns, 1, True) for each in (solver, general))
        assert ours.train == pytest.approx(theirs.train, abs=1e-4)
        assert ours.watched == pytest.approx(theirs.watched, abs=1e-4)
