"""The paper's experiment (section 5) for one data set, learner and split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.metrics import ACCURACY
from churn_core.learners.presets import make_learner
from churn_core.method.build import Candidate, build
from churn_core.method.chain import ChainLength
from churn_core.method.operators import PLAIN, Operator
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import PROBE_ROWS
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.model import Model
from churn_core.runtime.names import Schema
from churn_core.studies.datasets import DATASETS, MOST_TEST_ROWS, VALIDATION_ROWS
from churn_core.tables.dataset import Dataset

GRIDS: dict[str, dict[str, list[Any]]] = {
    "ridge": {"alpha": [0.1, 1, 10, 100, 1_000]},
    "forest": {"min_samples_leaf": [1, 3, 10]},
    "svm": {"C": [0.3, 1, 3, 10, 30, 100], "gamma": ["scale", 0.003, 0.03]},
    "stumps": {"learning_rate": [0.1, 0.3]},
    "linear-svm": {"C": [0.01, 0.1]},
    "boosting": {"learning_rate": [0.05, 0.1], "max_leaf_nodes": [8, 31]},
    "logistic": {"C": [0.01, 0.1, 1]},
}
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Split:
    """A random split of a data set, in which `first` is the paper's T_A and `later` is its T_B.

    T_A is a subset of T_B, with fewer features. Validation and test rows are in neither.
    """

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


def labelled(rows: pd.DataFrame) -> Dataset:
    schema: Schema = dict.fromkeys(rows.columns.drop("label"), "number")
    return Dataset(rows, np.arange(2), rows["label"].to_numpy(), schema, schema)


def choose_hyper_parameters(split: Split, learner: str) -> Record:
    """Return the hyper-parameters whose plain fit on T_A is most accurate on the validation rows.

    A fit slows down as C grows, so C stops rising once two values in a row bring no gain.
    """

    def accuracy(params: Record) -> float:
        model = Case(split, make_learner(learner, params)).a
        return ACCURACY.score(model.predict(split.validation), split.validation["label"].to_numpy())

    tried: list[tuple[float, Record]] = []
    for params in ParameterGrid(GRIDS[learner]):
        smaller = [score for score, other in tried if "C" in params and other | {"C": params["C"]} == params]
        if not smaller or np.argmax(smaller) >= len(smaller) - 2:
            tried.append((accuracy(params), params))
    return max(tried, key=lambda pair: pair[0])[1]


class Case:
    """Trains pairs of versions, and measures each pair on the test rows. Version 2 has a seed of its own."""

    def __init__(self, split: Split, learner: Any) -> None:
        self.split, self.learner = split, learner
        self.first, self.later = labelled(split.first), labelled(split.later)

    @cached_property
    def a(self) -> Classifier:
        return build(self.first, Recipe(self.learner, PLAIN, self.split.seed)).model

    @cached_property
    def calibrated_a(self) -> Classifier:
        """Model `a` with the same predictions, and with the calibrated probabilities that a deadband needs."""
        return build(self.first, Recipe(self.learner, PLAIN, self.split.seed, policy=Policy())).model

    @cached_property
    def b(self) -> Model:
        plain = build(self.later, Recipe(self.learner, PLAIN, self.split.seed + 1)).model
        assert isinstance(plain, Model)
        return plain

    def measure(self, v1: Classifier, v2: Classifier) -> Record:
        test = self.split.test
        figures = Comparison.of(v1.predict(test), v2.predict(test), test["label"]).metrics()
        return {name: figures[name] for name in ("churn", "wins", "losses", "anchor_accuracy", "accuracy")}

    def baseline(self) -> Record:
        return self.measure(self.a, self.b)

    def iterated(self, v1: Classifier, operator: Operator) -> Record:
        """Train V2 = S(V1, T_B), and measure the pair. For auto, the rows unseen by V1 are those that T_B adds."""
        recipe, unseen = (
            Recipe(self.learner, operator, self.split.seed + 1),
            np.arange(len(self.later)) >= len(self.first),
        )
        v2 = build(self.later, recipe, v1, unseen=unseen, control=not operator.retargets and self.b)
        return self.measure(v1, v2.model) | {"operator": str(v2.operator)}

    def launch(self, chains: range, operator: Operator, length: ChainLength, watched: bool = False) -> Candidate:
        """Train the paper's A*, a first version stabilized by chains. With `watched`, trace them on test rows."""
        recipe = Recipe(self.learner, operator, self.split.seed, chains, length, Perturbation(0.8, (3, 7)))
        return build(self.first, recipe, watch=labelled(self.split.test[:PROBE_ROWS]) if watched else None)

    def chain(self, number: int, operator: Operator, length: ChainLength, watched: bool = False) -> Record:
        """Train A* from one chain and then B* = S(A*, T_B), and measure the pair."""
        v1 = self.launch(range(number, number + 1), operator, length, watched)
        (trace,) = v1.chains.traces
        curves = {"trace_churn": trace.churn, "trace_accuracy": trace.accuracy} if watched else {}
        return self.iterated(v1.model, operator) | {"steps": len(trace.churn)} | curves

    def consensus(self, chains: int, operator: Operator, length: ChainLength) -> Record:
        """Measure a launch on the consensus of several chains, which `dechurn train` ships by default."""
        return self.iterated(self.launch(range(chains), operator, length).model, operator)
