"""Backtest each operator alone: train successive versions with no hold-out or gate, each scored on the next period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import BacktestSettings
from churn_core.evidence.metrics import ACCURACY, ratio
from churn_core.learners.nesting import reseeded
from churn_core.method.build import Candidate, build
from churn_core.method.operators import OPERATORS, PLAIN, Operator
from churn_core.method.recipe import Recipe
from churn_core.progress import progress
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes
from churn_core.studies.periods import Periods
from churn_core.tables.dataset import Dataset
from churn_core.tables.loading import MIN_ROWS, require_trainable

_BY_AUTO = ("projected", "ensemble")  # auto stands for these, unless they are named
WORTHWHILE_RATIO = 0.9
AUTO_PREFERENCE = 0.1  # auto adapts to the future, so a fixed operator must beat its ratio by this much


@dataclass(frozen=True, eq=False)
class Version:
    """One version's training and test rows. `new` masks the training rows that the version before did not have."""

    number: int
    train: Dataset
    new: np.ndarray
    test: Dataset
    recipe: Recipe  # of a plain fit

    def predictions(self, model: Classifier) -> np.ndarray:
        return class_codes(model.predict(self.test.view()), self.test.classes)

    def fit_plain(self) -> tuple[Model, float]:
        """Return the plain fit, and its churn against a fit that differs only in its seed."""
        other = replace(self.recipe, learner=reseeded(self.recipe.learner), seed=self.recipe.seed + 1)
        model, again = (build(self.train, recipe).model for recipe in (self.recipe, other))
        assert isinstance(model, Model)
        progress().advance(1)
        return model, float((self.predictions(model) != self.predictions(again)).mean())

    def follow(self, champion: Classifier, operator: Operator, plain: Model) -> Candidate:
        recipe, policy = replace(self.recipe, operator=operator), self.recipe.policy
        if operator.retargets and not (policy and policy.has_cutoff):  # calibration would change no prediction
            recipe = replace(recipe, policy=None)
        return build(self.train, recipe, champion, unseen=self.new, control=plain)


def operators_to_replay(learner: Any, settings: BacktestSettings) -> list[Operator]:
    """Return the operators that the settings name, or else all that suit the learner, after plain retraining."""
    names = settings.operators or [
        name for name, kind in OPERATORS.items() if kind().suits(learner) and name not in _BY_AUTO
    ]
    return [
        Operator.for_learner(learner, name, settings.alpha, settings.epsilon, settings.band)
        for name in dict.fromkeys([PLAIN.name, *names])
    ]


def cut_versions(dataset: Dataset, recipe: Recipe, settings: BacktestSettings) -> list[Version]:
    """Cut the table into each version's rows. The first has two periods, and later ones up to `history`."""
    periods, versions = Periods.cut(dataset if dataset.time else dataset.in_time_order(), settings.periods), []
    for scored in periods.scored:
        rows = periods.before(scored, settings.history)
        require_trainable(train := periods.table.rows(rows), MIN_ROWS // 2)
        new, seeded = np.isin(rows, periods.before(scored, 1)), replace(recipe, seed=settings.seed + 2 * scored)
        versions.append(Version(scored - 1, train, new, periods.during(scored), seeded))
    return versions


@dataclass(frozen=True, eq=False)
class Lineage:
    """Every version under one operator, each anchored on the one before. All start from the same plain fit."""

    operator: Operator
    versions: Sequence[Version]
    plains: Sequence[Model]

    def replay(self) -> list[dict[str, Any]]:
        models: list[Classifier] = [self.plains[0]]
        steps = []
        for version, plain in zip(self.versions[1:], self.plains[1:], strict=True):
            candidate = version.follow(models[-1], self.operator, plain)
            models = [*models[-2:], candidate.model]
            *earlier, before, now = (version.predictions(each) for each in models)
            steps.append(
                {
                    "version": version.number,
                    "operator": str(candidate.operator),
                    "churn": float((now != before).mean()),
                    "accuracy": ACCURACY.score(now, version.test.codes),
                    "flip_backs": float(((now != before) & (now == earlier[0])).mean()) if earlier else None,
                }
            )
            progress().advance(1)
        return steps


def summarize(lineages: dict[str, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Return each operator's means over the retrains, and how they compare with plain retraining."""
    means = {
        name: pd.DataFrame(steps)[["churn", "accuracy", "flip_backs"]].astype(float).mean()
        for name, steps in lineages.items()
    }
    plain = means[PLAIN.name]
    return [
        {
            "operator": name,
            **mean.to_dict(),
            "churn_ratio": ratio(mean["churn"], plain["churn"]),
            "accuracy_gain": mean["accuracy"] - plain["accuracy"],
            "versions": lineages[name],
        }
        for name, mean in means.items()
    ]


def most_promising(rows: Sequence[dict[str, Any]], tolerance: float) -> str | None:
    useful = [row for row in rows if row["churn_ratio"] <= WORTHWHILE_RATIO and row["accuracy_gain"] >= -tolerance]
    return min(useful, key=churn_favouring_auto)["operator"] if useful else None


def churn_favouring_auto(row: dict[str, Any]) -> float:
    return row["churn_ratio"] - AUTO_PREFERENCE * OPERATORS[row["operator"]].tunes
