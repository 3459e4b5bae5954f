"""Replay a table as successive versions, each scored on the period after its training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import BacktestSettings
from churn_core.errors import InputError
from churn_core.evidence.comparison import ratio
from churn_core.method.operators import Operator
from churn_core.method.retraining import Retraining
from churn_core.method.training import TrainingSet
from churn_core.models.model import Classifier, Model
from churn_core.progress import progress
from churn_core.tables.examples import MIN_ROWS, Examples, require_trainable
from churn_core.tables.schema import Schema

WORTHWHILE_RATIO = 0.9
AUTO_PREFERENCE = 0.1  # auto adapts to the future, so a fixed operator must beat its ratio by this much


@dataclass(frozen=True, eq=False)
class Version:
    """One version's rows. `new` masks the training rows that the version before did not have."""

    number: int
    train: Examples
    new: np.ndarray
    test: Examples
    learner: Any
    features: Schema
    seed: int

    def encode(self) -> TrainingSet:
        classes, codes = self.train.classes_and_codes()
        return TrainingSet.encode(self.learner, self.train.frame, self.features, codes, classes, seed=self.seed)

    def predictions(self, model: Classifier) -> np.ndarray:
        return model.predict(self.test.frame)

    def fit_plain(self) -> tuple[Model, float]:
        """The plain fit, and its churn against one that differs only in its seed."""
        data = self.encode()
        model, reseeded = data.fit(self.seed), data.fit(self.seed + 1)
        progress().advance(1)
        return model, float((self.predictions(model) != self.predictions(reseeded)).mean())


def cut_versions(examples: Examples, features: Schema, learner: Any, settings: BacktestSettings) -> list[Version]:
    """Equal periods, never parting equal times. The first version has two periods; later ones up to `history`."""
    times = examples.frame[settings.time] if settings.time else pd.Series(np.arange(len(examples)))
    if times.isna().any():
        raise InputError(f'{times.isna().sum():,} rows have no "{settings.time}".', "Fill it in, or remove those rows.")
    order = np.argsort(times.to_numpy(), kind="stable")
    ordered = times.to_numpy()[order]
    starts = np.unique(np.searchsorted(ordered, ordered[np.arange(settings.periods) * len(order) // settings.periods]))
    ends = [*starts, len(order)]
    if len(starts) < 4 or len(order) < MIN_ROWS * len(starts):
        raise InputError(
            f"{examples.name} gives {len(starts)} periods of about {len(order) // len(starts):,} rows.",
            f"A backtest needs at least 4 periods of {MIN_ROWS} rows: use fewer --periods, or a finer --time.",
        )
    versions = []
    for scored in range(2, len(starts)):
        rows = np.arange(ends[max(0, scored - settings.history)], ends[scored])
        train, test = examples.rows(order[rows]), examples.rows(order[ends[scored] : ends[scored + 1]])
        require_trainable(train, MIN_ROWS // 2)
        seed = settings.seed + 2 * scored
        versions.append(Version(scored - 1, train, rows >= ends[scored - 1], test, learner, features, seed))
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
            operator = self.operator
            model: Classifier = plain
            if operator.name != "none":
                retraining = Retraining.of(version.encode(), version.train.frame, models[-1], version.seed)
                if operator.name == "auto":
                    operator = retraining.tune(version.new, np.arange(len(version.new))).operator
                model = retraining.fit(operator, plain)
            models = [*models[-2:], model]
            *earlier, before, now = (version.predictions(each) for each in models)
            steps.append(
                {
                    "version": version.number,
                    "operator": str(operator),
                    "churn": float((now != before).mean()),
                    "accuracy": float((now == np.asarray(version.test.labels)).mean()),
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
    plain = means["none"]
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
    best = min(useful, key=lambda row: row["churn_ratio"] - AUTO_PREFERENCE * (row["operator"] == "auto"), default=None)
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
    recommended = best["operator"] if best else "none"
    return {
        "rows": rows,
        "seed_churn": float(np.mean(seed_churn[1:])),
        "recommended": recommended,
        "recommendation": advice,
    }
