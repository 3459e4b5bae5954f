"""The paper's experiment (section 5) for one data set, learner and split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from churn_core.evidence.comparison import Comparison
from churn_core.method.chain import ChainResult, Consensus, Length, run_chain
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Perturbation
from churn_core.method.retraining import Retraining
from churn_core.method.solvers import make_solver
from churn_core.method.training import PROBE_ROWS, TrainingSet
from churn_core.models.learners import make_learner
from churn_core.models.model import Classifier, Model
from churn_core.models.scores import widen
from churn_core.studies.datasets import DATASETS, MOST_TEST_ROWS, VALIDATION_ROWS
from churn_core.tables.schema import Schema

GRIDS: dict[str, dict[str, list[Any]]] = {
    "ridge": {"alpha": [0.1, 1, 10, 100, 1_000]},
    "forest": {"min_samples_leaf": [1, 3, 10]},
    "svm": {"C": [0.3, 1, 3], "gamma": ["scale", 0.003]},
    "stumps": {"learning_rate": [0.1, 0.3]},
    "linear-svm": {"C": [0.01, 0.1]},
    "boosting": {"learning_rate": [0.05, 0.1], "max_leaf_nodes": [8, 31]},
    "logistic": {"C": [0.01, 0.1, 1]},
}
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Split:
    """T_A is part of T_B, with fewer features. Validation and test rows are in neither."""

    first: pd.DataFrame
    later: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    seed: int

    @classmethod
    def draw(cls, table: pd.DataFrame, dataset: str, seed: int, number: int) -> "Split":
        protocol, rng = DATASETS[dataset], np.random.default_rng([seed, number])
        rows = table.iloc[rng.permutation(len(table))]
        newer = rng.choice(table.columns.drop("label"), protocol.later_features, replace=False)
        rest = rows[protocol.later_rows :]
        first, later = rows[: protocol.first_rows].drop(columns=newer), rows[: protocol.later_rows]
        return cls(
            first, later, rest[:VALIDATION_ROWS], rest[VALIDATION_ROWS:][:MOST_TEST_ROWS], int(rng.integers(2**30))
        )


def encode(learner: Any, rows: pd.DataFrame) -> TrainingSet:
    schema: Schema = dict.fromkeys(rows.columns.drop("label"), "number")
    return TrainingSet.encode(learner, rows, schema, rows["label"].to_numpy(), np.arange(2))


def choose_hyper_parameters(split: Split, learner: str) -> Record:
    """Those whose plain fit on T_A is most accurate on the validation rows."""

    def accuracy(params: Record) -> float:
        model = encode(make_learner(learner, params), split.first).fit(split.seed)
        return float((model.predict(split.validation) == split.validation["label"]).mean())

    return max(ParameterGrid(GRIDS[learner]), key=accuracy)


class Case:
    """Trains pairs of versions, and measures each pair on the test rows. Version 2 has a seed of its own."""

    def __init__(self, split: Split, learner: Any) -> None:
        self.split, self.learner = split, learner
        self.first, self.later = encode(learner, split.first), encode(learner, split.later)

    @cached_property
    def a(self) -> Classifier:
        return self.first.fit(self.split.seed)

    @cached_property
    def b(self) -> Model:
        return self.later.fit(self.split.seed + 1)

    def measure(self, v1: Classifier, v2: Classifier) -> Record:
        test = self.split.test
        figures = Comparison.of(v1.predict(test), v2.predict(test), test["label"]).metrics()
        return {name: figures[name] for name in ("churn", "wins", "losses", "anchor_accuracy", "accuracy")}

    def baseline(self) -> Record:
        return self.measure(self.a, self.b)

    def iterated(self, v1: Classifier, operator: Operator) -> Record:
        """V2 = S(V1, T_B). For auto, the rows that V1 has not seen are those that T_B adds."""
        retraining = Retraining.of(self.later, self.split.later, v1, self.split.seed + 1)
        if operator.name == "auto":
            operator = retraining.tune(np.arange(len(self.split.later)) >= len(self.split.first)).operator
        v2 = retraining.fit(operator, self.b if operator.name in ("carry", "none") else None)
        return self.measure(v1, v2) | {"operator": str(operator)}

    def run_chain(self, number: int, operator: Operator, length: Length, watched: bool) -> ChainResult:
        """With `watched`, its trace is measured on test rows."""
        data, test = self.first, self.split.test[:PROBE_ROWS]
        data = data.watched_on(test, test["label"].to_numpy()) if watched else data
        draws = Perturbation(0.8, (3, 7)).plan(data, number + 1, length.most, self.split.seed)[number]
        return run_chain(make_solver(data), operator, draws, length=length)

    def launched(self, scores: np.ndarray, operator: Operator) -> Record:
        """A* = S(scores, T_A), and B* = S(A*, T_B)."""
        return self.iterated(self.first.fit(self.split.seed, operator, widen(scores)), operator)

    def chain(self, number: int, operator: Operator, length: Length, watched: bool = False) -> Record:
        result = self.run_chain(number, operator, length, watched)
        trace = {"trace_churn": result.trace.churn, "trace_accuracy": result.trace.accuracy}
        return (
            self.launched(result.final_scores, operator)
            | {"steps": len(result.trace.churn)}
            | (trace if watched else {})
        )

    def consensus(self, chains: int, operator: Operator, length: Length) -> Record:
        """What `dechurn train` ships by default."""
        scores = Consensus().collect(self.run_chain(n, operator, length, False) for n in range(chains)).scores
        assert scores is not None
        return self.launched(scores, operator)
