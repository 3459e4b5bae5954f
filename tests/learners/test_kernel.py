import numpy as np
import pytest
from samples import solving, training_set
from sklearn.svm import SVR

from churn_core.learners.scikit_learn.kernel import KernelSolver
from churn_core.method.chain import run_chain
from churn_core.method.operators import Rcp
from churn_core.method.perturbation import Perturbation


@pytest.mark.parametrize("classes", [2, 3])
def test_the_kernel_solver_gives_the_general_paths_predictions(classes):
    data = training_set(SVR(), classes)
    assert isinstance(data.solver(), KernelSolver)
    draws = Perturbation().plan(data, range(1), 6, seed=0)[0]
    fast, general = (run_chain(solver, Rcp(), draws) for solver in (solving(data), solving(data, general=True)))
    assert np.abs(fast.final_scores - general.final_scores).max() < 2.5e-3  # libsvm's own tolerance is 1e-3
    assert fast.trace.accuracy == general.trace.accuracy


def test_scoring_by_matrix_products_equals_libsvms():
    data = training_set(SVR())
    predictor = data.fit(0).predictor
    assert 2 * predictor.raw_scores(data.X)[:, 1] - 1 == pytest.approx(
        SVR().fit(data.X, 2 * data.y - 1).predict(data.X), abs=1e-10
    )
