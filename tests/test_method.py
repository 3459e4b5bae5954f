import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from churn_core.errors import InputError
from churn_core.method import workers
from churn_core.method.chain import Consensus, Length, run_chain
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Perturbation
from churn_core.method.solvers import KernelSolver, RidgeSolver, Solver, make_solver
from churn_core.method.training import TrainingSet
from churn_core.models.scores import widen
from churn_core.progress import Listener, listening


def training_set(learner=None, classes=2, weights=None, rows=300):
    X, y = make_classification(rows, 12, n_informative=5, n_redundant=3, n_classes=classes, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(constant=3.3, twin=X[:, 0], kind=np.where(X[:, 1] > 0, "a", "b"))
    schema = dict.fromkeys(frame, "number") | {"kind": "text"}
    learner = Ridge() if learner is None else learner
    data = TrainingSet.encode(learner, frame, schema, y, np.arange(classes), weights=weights)
    return data.watched_on(frame[:50], y[:50])


def test_rcp_follows_equation_2():
    f, y = np.array([0.6, -0.2, 0.3, -1.4, 0.0]), np.array([1, 1, 0, 0, 1])
    targets = Operator("rcp", alpha=0.75, epsilon=0.1).targets(widen(f), y, 2)
    assert targets[:, 1] == pytest.approx([0.7, 0.1, -0.1, -1.3, 0.25])


def test_diplopia_weights_follow_the_paper():
    p, y = np.array([0.8, 0.4, 0.7, 0.1]), np.array([1, 1, 0, 0])
    targets = Operator("diplopia", alpha=0.5, epsilon=0.2).targets(widen(2 * p - 1), y, 2)
    assert (targets[:, 1] + 1) / 2 == pytest.approx([0.9, 0.7, 0.3, 0.05])


def test_many_classes_mix_with_the_anchor_where_it_is_right_and_with_its_rivals_elsewhere():
    p = np.array([[0.6, 0.3, 0.1], [0.6, 0.3, 0.1]])
    targets = Operator("diplopia", 0.5, 0.25).targets(2 * p - 1, np.array([0, 2]), 3)
    assert (targets + 1) / 2 == pytest.approx(np.array([[0.8, 0.15, 0.05], [1 / 6, 1 / 12, 3 / 4]]))


def test_rows_of_a_new_class_keep_their_full_label():
    anchor = np.array([[0.5, -0.5, np.nan], [0.5, -0.5, np.nan]])
    targets = Operator().targets(anchor, np.array([0, 2]), 3)
    assert targets == pytest.approx(np.array([[0.75, -0.75, -1], [-1, -1, 1]]))


@pytest.mark.parametrize(("features", "expected"), [(84, (3, 7)), (58, (3, 7)), (14, (0, 2)), (1, (0, 0))])
def test_default_feature_drops_scale_down_for_narrow_tables(features, expected):
    assert Perturbation().drop_range(features) == expected


def test_dropping_every_feature_is_refused():
    with pytest.raises(InputError, match="Cannot drop"):
        Perturbation(drop_features=5).drop_range(5)


def test_a_draw_keeps_the_share_of_rows_and_drops_whole_features():
    data = training_set()
    for draw in Perturbation(0.7, (2, 3)).plan(data, 1, 20, seed=1)[0]:
        assert 88 <= len(draw.rows_left_out(data)) <= 90  # one row of each class always stays
        assert len(set(data.owners[draw.columns_kept(data)])) in (12, 13)


def test_a_chains_draws_do_not_depend_on_how_many_chains_run():
    data = training_set()
    few, many = Perturbation().plan(data, 2, 4, seed=5), Perturbation().plan(data, 9, 4, seed=5)
    assert few == many[:2]
    assert few[0] != few[1]


def test_the_chain_equals_a_loop_written_from_the_paper():
    data = training_set()
    draws = Perturbation().plan(data, 1, 5, seed=0)[0]
    signs, f = 2.0 * data.y - 1, None
    for draw in draws:
        targets = signs if f is None else np.where(signs * f >= 0, 0.5 * f + 0.5 * signs, 0.5 * signs)
        rows = np.setdiff1d(np.arange(300), draw.rows_left_out(data))
        X = data.X[:, draw.columns_kept(data)]
        f = Ridge().fit(X[rows], targets[rows]).predict(X)
    result = run_chain(make_solver(data), Operator(), draws)
    assert result.final_scores[:, 0] == pytest.approx(f, abs=1e-9)
    assert result.trace.accuracy[-1] == ((f > 0) == data.y)[:50].mean()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_ridge_solver_equals_the_general_path_on_collinear_and_constant_columns(classes, weighted):
    data = training_set(classes=classes, weights=np.random.default_rng(0).random(300) + 0.1 if weighted else None)
    assert isinstance(make_solver(data), RidgeSolver)
    draws = Perturbation().plan(data, 1, 30, seed=0)[0]
    fast, general = (run_chain(solver, Operator(), draws) for solver in (make_solver(data), Solver(data)))
    assert np.abs(fast.final_scores - general.final_scores).max() < 1e-8
    assert fast.trace.accuracy == general.trace.accuracy


def test_the_consensus_is_the_mean_of_the_chains_or_the_first():
    data = training_set()
    results = [run_chain(make_solver(data), Operator(), plan) for plan in Perturbation().plan(data, 3, 2, 0)]
    finals = [result.final_scores[:, 0] for result in results]
    assert Consensus().collect(results).scores[:, 1] == pytest.approx(np.mean(finals, axis=0))
    assert Consensus(first_only=True).collect(results).scores[:, 1] == pytest.approx(finals[0])


@pytest.mark.parametrize("classes", [2, 3])
def test_the_kernel_solver_gives_the_general_paths_predictions(classes):
    data = training_set(SVR(), classes)
    assert isinstance(make_solver(data), KernelSolver)
    draws = Perturbation().plan(data, 1, 6, seed=0)[0]
    fast, general = (run_chain(solver, Operator(), draws) for solver in (make_solver(data), Solver(data)))
    assert np.abs(fast.final_scores - general.final_scores).max() < 5e-3  # libsvm's own tolerance is 1e-3
    assert list(fast.final_classes) == list(general.final_classes)


def test_scoring_by_matrix_products_equals_libsvms():
    data = training_set(SVR())
    head = data.fit(0).head
    assert head.scores(data.X)[:, 1] == pytest.approx(head.estimators[0].predict(data.X), abs=1e-10)


def test_an_automatic_length_is_a_prefix_of_the_chain_and_grows_with_alpha():
    data = training_set()
    solver, draws = make_solver(data), Perturbation().plan(data, 1, 30, seed=0)[0]
    short, longer = (run_chain(solver, Operator(alpha=a), draws, length=Length.of("auto")).trace for a in (0.5, 0.8))
    assert 4 <= len(short.accuracy) < 11 <= len(longer.accuracy) < 30
    assert short.accuracy == run_chain(solver, Operator(), draws).trace.accuracy[: len(short.accuracy)]


def test_a_long_launch_says_so_after_one_step_and_names_the_flag(monkeypatch):
    monkeypatch.setattr(workers, "LONG_MINUTES", 0)
    data, listener, said = training_set(), Listener(), []
    listener.say = said.append
    with listening(listener), workers.shared_solver(data, 2, 40, Length()) as solver:
        run_chain(solver, Operator(), Perturbation().plan(data, 1, 3, seed=0)[0])
    assert len(said) == 1
    assert "--steps auto" in said[0]
