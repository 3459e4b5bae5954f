"""What a cluster cannot train, and whether this process can do it instead."""

from typing import Any

from sklearn.base import is_classifier

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.learners import adapter_for
from churn_core.method.operators import operator_class

BYTES_A_VALUE = 48  # what a run that holds the table needs at its peak


class Unsupported(InputError):
    """A reason why the workers cannot train on the table. Its `cause` is a clause."""

    def raise_if_too_large(self, table: str, rows: int, columns: int) -> None:
        from distributed.system import MEMORY_LIMIT

        if (needed := BYTES_A_VALUE * rows * columns) > MEMORY_LIMIT / 2:
            raise InputError(
                f"{table} is too large for this process: its {rows:,} rows need about {needed / 1e9:.1f} GB, more than "
                f"half of the memory here. The Dask cluster cannot train on it either, since {self.cause}.",
                f"{self.remedy} Or train on a folder with fewer rows.",
            ) from None


def require_supported(settings: TrainSettings, learner: Any) -> None:
    adapter, name = adapter_for(learner), type(learner).__name__
    if settings.operator and operator_class(settings.operator).retargets:
        raise needs_every_score(f"the {settings.operator} operator")
    if settings.anchor_scores:
        raise needs_every_score("--anchor-scores")
    if not (adapter.trains_on_dask and adapter.is_stock_booster(learner) and is_classifier(learner)):
        raise Unsupported(
            f"only LightGBM's and XGBoost's own classifiers train there, and the learner is {name}",
            "Use --learner lightgbm or --learner xgboost.",
        )
    if adapter.stops_early(learner) or adapter.objective(learner):
        raise Unsupported(
            f"this {name} {'has a custom objective' if adapter.objective(learner) else 'stops early'}",
            "Give it a built-in objective, a fixed n_estimators and no early stopping, with --param.",
        )


def needs_every_score(what: str) -> Unsupported:
    return Unsupported(f"{what} needs the champion's score of every row", "Use the operator auto with the champion.")
