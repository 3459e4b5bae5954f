import numpy as np
import pytest
from samples import solving, training_set

from churn_core.learners.scikit_learn.linear import RidgeSolver
from churn_core.method.chain import run_chain
from churn_core.method.operators import Rcp
from churn_core.method.perturbation import Perturbation


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_ridge_solver_equals_the_general_path_on_collinear_and_constant_columns(classes, weighted):
    data = training_set(classes=classes, weights=np.random.default_rng(0).random(300) + 0.1 if weighted else None)
    assert isinstance(data.solver(), RidgeSolver)
    draws = Perturbation().plan(data, range(1), 30, seed=0)[0]
    fast, general = (run_chain(solver, Rcp(), draws) for solver in (solving(data), solving(data, general=True)))
    assert np.abs(fast.final_scores - general.final_scores).max() < 1e-8
    assert fast.trace.accuracy == general.trace.accuracy
