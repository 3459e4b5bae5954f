"""Replay a table as successive versions, each scored on the period after its training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import BacktestSettings
from churn_core.errors import InputError
from churn_core.evidence.metrics import ACCURACY, ratio
from churn_core.method.build import Candidate, build
from churn_core.method.operators import OPERATORS, PLAIN, Operator
from churn_core.method.recipe import Recipe
from churn_core.models.families import is_own
from churn_core.models.intake import Intake
from churn_core.models.model import Classifier, Model
from churn_core.progress import progress
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes
from churn_core.tables.loading import MIN_ROWS, require_trainable

WORTHWHILE_RATIO = 0.9
AUTO_PREFERENCE = 0.1  # auto adapts to the future, so a fixed operator must beat its ratio by this much


@dataclass(frozen=True, eq=False)
class Version:
    """One version's rows. `new` masks the training rows that the version before did not have."""

    number: int
    train: Dataset
    new: np.ndarray
    test: Dataset
    learner: Any
    seed: int
    habits: Intake | None = None

    def predictions(self, model: Classifier) -> np.ndarray:
        return class_codes(model.predict(self.test.view()), self.test.classes)

    def fit_plain(self) -> tuple[Model, float]:
        """The plain fit, and its churn against one that differs only in its seed."""
        model, reseeded = (
            build(self.train, Recipe(self.learner, PLAIN, self.seed + n, habits=self.habits)).model for n in (0, 1)
        )
        assert isinstance(model, Model)
        progress().advance(1)
        return model, float((self.predictions(model) != self.predictions(reseeded)).mean())

    def follow(self, champion: Classifier, operator: Operator, plain: Model) -> Candidate:
        return build(
            self.train,
            Recipe(self.learner, operator, self.seed, habits=self.habits),
            champion,
            unseen=self.new,
            control=plain,
        )


def operators_to_replay(learner: Any, settings: BacktestSettings) -> list[Operator]:
    """Plain retraining first."""
    names = settings.operators or [name for name in OPERATORS if Operator(name).suits(learner)]
    return [
        Operator.for_learner(learner, name, settings.alpha, settings.epsilon)
        for name in dict.fromkeys([PLAIN.name, *names])
    ]


def cut_versions(dataset: Dataset, learner: Any, settings: BacktestSettings) -> list[Version]:
    """Equal periods, never parting equal times. The first version has two periods; later ones up to `history`."""
    dataset = dataset if dataset.time else dataset.in_time_order()
    times = dataset.frame[dataset.time]
    if times.isna().any():
        raise InputError(f'{times.isna().sum():,} rows have no "{settings.time}".', "Fill it in, or remove those rows.")
    order = np.argsort(times.to_numpy(), kind="stable")
    ordered = times.to_numpy()[order]
    starts = np.unique(np.searchsorted(ordered, ordered[np.arange(settings.periods) * len(order) // settings.periods]))
    ends = [*starts, len(order)]
    if len(starts) < 4 or len(order) < MIN_ROWS * len(starts):
        raise InputError(
            f"{dataset.name} gives {len(starts)} periods of about {len(order) // len(starts):,} rows.",
            f"A backtest needs at least 4 periods of {MIN_ROWS} rows: use fewer --periods, or a finer --time.",
        )
    versions, habits = [], Intake() if is_own(settings.learner) else None
    for scored in range(2, len(starts)):
        rows = np.arange(ends[max(0, scored - settings.history)], ends[scored])
        train, test = dataset.rows(order[rows]), dataset.rows(order[ends[scored] : ends[scored + 1]])
        require_trainable(train, MIN_ROWS // 2)
        seed = settings.seed + 2 * scored
        versions.append(Version(scored - 1, train, rows >= ends[scored - 1], test, learner, seed, habits))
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


def summarize(
    lineages: dict[str, list[dict[str, Any]]], seed_churn: Sequence[float], tolerance: float
) -> dict[str, Any]:
    """Means over the retrains, against the plain lineage, and a recommendation."""
    means = {
        name: pd.DataFrame(steps)[["churn", "accuracy", "flip_backs"]].astype(float).mean()
        for name, steps in lineages.items()
    }
    plain = means[PLAIN.name]
    rows = [
        {
            "operator": name,
            **mean.to_dict(),
            "churn_ratio": ratio(mean["churn"], plain["churn"]),
            "accuracy_gain": mean["accuracy"] - plain["accuracy"],
            "versions": lineages[name],
        }
        for name, mean in means.items()
    ]
    useful = [row for row in rows if row["churn_ratio"] <= WORTHWHILE_RATIO and row["accuracy_gain"] >= -tolerance]
    best = min(
        useful, key=lambda row: row["churn_ratio"] - AUTO_PREFERENCE * OPERATORS[row["operator"]].tunes, default=None
    )
    if best:
        advice = (
            f"Use --operator {best['operator']}: {1 - best['churn_ratio']:.0%} less churn than plain retraining, "
            f"at {100 * best['accuracy_gain']:+.2f} points of accuracy."
        )
    else:
        advice = (
            f"Anchoring does not help here: no operator removes {1 - WORTHWHILE_RATIO:.0%} of the churn "
            f"for less than {100 * tolerance:g} points of accuracy. Use --operator none."
        )
    recommended = best["operator"] if best else PLAIN.name
    return {
        "rows": rows,
        "seed_churn": float(np.mean(seed_churn[1:])),
        "recommended": recommended,
        "recommendation": advice,
    }
