"""What a run does otherwise on a large table. Here a table counts as large from 1,500 rows on."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from runs import loans, planned, run
from samples import risks
from xgboost import XGBClassifier, XGBRegressor

from churn_core.learners import xgboost
from churn_core.learners.binned import BinnedSolver
from churn_core.learners.lightgbm_solver import LightGbmSolver
from churn_core.learners.shared import BINS
from churn_core.learners.solver import Solver
from churn_core.method import calibration, perturbation, training_set
from churn_core.method.folds import Fit
from churn_core.method.model_scores import ModelScores
from churn_core.method.operators import PLAIN, Distill
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.method.training_set import TrainingSet
from churn_core.run.attempt import attempt
from churn_core.run.stages import Stages
from churn_core.tables.dataset import Dataset

LIGHTGBM, XGBOOST = {"num_leaves": 4, "min_child_samples": 1}, {"max_depth": 2, "base_score": 0.5}
SMALL = {"learner": "lightgbm", "param": ["n_estimators=20", "num_leaves=4", "n_jobs=1"], "id": "id", "drop": ["day"]}


@pytest.fixture
def large(monkeypatch):
    for module in (training_set, xgboost, perturbation):
        monkeypatch.setattr(module, "LARGE_ROWS", 1_500)


def encoded(learner):
    X, y, risk = risks(2000, 0)
    X = X.iloc[:, :4].round().clip(-2, 2).assign(x1=np.where(X["x1"] > 0, "up", "down"))  # any rows give these bins
    schema = dict.fromkeys(X, "number") | {"x1": "text"}
    rows = Dataset(X, np.arange(2), y, schema, schema, weights=1 + np.arange(2000) % 3.0)
    return TrainingSet.encode(rows, learner.set_params(n_estimators=20, n_jobs=1)), risk


@pytest.mark.parametrize(
    "learner",
    [
        LGBMClassifier(**LIGHTGBM, class_weight={0: 1, 1: 5}),
        LGBMRegressor(**LIGHTGBM),
        XGBClassifier(**XGBOOST, scale_pos_weight=3),
        XGBRegressor(**XGBOOST),
    ],
)
def test_a_fold_on_shared_bins_is_the_learners_own_fit(learner, request):
    data = encoded(learner)[0]
    fit = Fit("fold", data, PLAIN, None, np.arange(0, 2000, 5), 0)
    own = fit.run()
    request.getfixturevalue("large")
    assert fit._binned_solver()
    assert fit.run() == pytest.approx(own, abs=1e-4)


@pytest.mark.parametrize(
    "learner",
    [
        LGBMClassifier(**LIGHTGBM, monotone_constraints=[-1, 0, 0, 0], class_weight={0: 1, 1: 5}),
        XGBClassifier(**XGBOOST, monotone_constraints=(-1, 0, 0, 0), scale_pos_weight=2),
    ],
    ids=type,
)
def test_shared_bins_keep_the_constraints_of_a_learner_whose_classes_are_in_the_other_order(learner, large):
    data = encoded(learner)[0]
    rows = replace(data.solver().rows, labels=np.array([1, 0]))
    step = np.eye(2)[data.y], np.arange(0, 2000, 5), np.arange(4), 1, True
    shared = type(data.solver())(learner, rows)
    assert isinstance(shared, BinnedSolver)
    assert shared.step(*step).train == pytest.approx(Solver(learner, rows).step(*step).train, abs=1e-4)


@pytest.mark.parametrize(
    "learner", [LGBMClassifier(subsample_for_bin=300, max_bin=15), XGBClassifier(max_bin=15)], ids=type
)
def test_a_worker_that_lacks_the_plain_fits_bins_makes_the_same_ones(learner, large):
    X, y, _ = risks(2000, 0)
    schema = dict.fromkeys(X, "number")
    rows = Dataset(X, np.arange(2), y, schema, schema, weights=1 + 9.0 * (X["x1"] > 0).to_numpy())
    data = TrainingSet.encode(rows, learner.set_params(n_estimators=5, n_jobs=1), seed=3)
    assert data.shared.get(BINS, data.X, lambda: None) is not None
    here, there = (Fit("fold", each, PLAIN, None, np.arange(0, 2000, 5), 3) for each in (data, deepcopy(data)))
    assert np.array_equal(here.run(), there.run())


def test_xgboosts_soft_labels_give_the_fit_to_copies(large):
    data, risk = encoded(XGBClassifier(**XGBOOST))
    solver, targets = data.solver(), Distill().targets(np.column_stack([1 - risk, risk]), data.y, 2)
    assert isinstance(solver, BinnedSolver)
    for columns in (np.arange(4), np.array([1, 3])):
        step = targets, np.arange(0, 2000, 5), columns, 1, True
        assert solver.step(*step).train == pytest.approx(
            Solver(solver.learner, solver.rows).step(*step).train, abs=1e-4
        )


@pytest.mark.parametrize(
    ("chains", "rows", "share"), [(40, 50_000, 0.8), (40, 250_000, 0.4), (40, 10**7, 0.25), (5, 10**7, 0.8)]
)
def test_an_averaged_chain_fits_a_sample(chains, rows, share):
    assert Perturbation().for_mean_of(chains, rows).keep_rows == share


def test_a_retrain_makes_one_fold_reuses_the_plain_fits_bins_and_is_the_same_on_any_workers(folder, large, monkeypatch):
    champion, table = run(loans(3_000), **SMALL).successor, loans(4_000)
    folds, rows, binned = [], [], LightGbmSolver._binned

    class Counting(Stages):
        def validate(self, fits, workers):
            folds.extend(fits)
            return super().validate(fits, workers)

    def on_known_edges(self, reference):
        if self.classifies:  # a projection's regressor has rows of its own
            assert reference is not None, "the bins' edges are found again"
            rows.append(len(self.rows.y))
        return binned(self, reference)

    monkeypatch.setattr(LightGbmSolver, "_binned", on_known_edges)
    flags = {"chains": 20, "promote": "always"}
    one, two = (attempt(planned(table, champion, workers=workers, **flags), Counting()) for workers in (1, 2))
    assert len(folds) == 2 and one.outcome.metrics["refit_rows"] == 4_000 and rows == [4_000, 4_000]
    assert np.array_equal(*(each.candidate.model.predict_proba(table) for each in (one, two)))
    assert np.array_equal(*(each.successor.model.predict_proba(table) for each in (one, two)))


def test_a_projection_scores_few_training_rows_with_the_champion(folder, large, monkeypatch):
    champion, scored, of = run(loans(3_000), **SMALL).successor, [], ModelScores.of
    monkeypatch.setattr(
        ModelScores, "of", lambda model, frame, *rest: scored.append(len(frame)) or of(model, frame, *rest)
    )
    monkeypatch.setattr("churn_core.method.tuning.MOST_ROWS", 500)
    result = run(loans(4_000), champion, promote="always")
    assert result.outcome.operator.startswith("projected") and scored
    assert not {len(result.candidate.data.y), 4_000} & set(scored)


def test_calibration_merges_folds_that_are_a_small_part_of_the_table(monkeypatch):
    data, found = encoded(LGBMRegressor(**LIGHTGBM))[0], {}
    monkeypatch.setattr(calibration, "FOLD_ROWS", 50)
    for share in (0, calibration.MOST_HELD):
        monkeypatch.setattr(calibration, "MOST_HELD", share)
        found[share] = calibration.CalibrationFitter(data, Policy(positive=1, flag_rate=0.1), 0, list)._folds
    separate, merged = found.values()
    assert len(separate) == 4 and len(merged) == 1
    assert np.array_equal(merged[0], np.sort(np.concatenate(separate)))
