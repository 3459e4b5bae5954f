"""The steps at the start of a Pipeline that learn from the labels, such as feature selection or target encoding.

A fit that is scored on rows that it left out must fit those steps again, or they would bring it those rows' labels.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from churn_core.learners.nesting import adjusted, parts_of
from churn_core.learners.rows import take
from churn_core.runtime.encoders import TableEncoder, transform_by_steps

# Any other step may read the labels. scikit-learn's tags do not tell: SelectKBest's say that it needs none.
_UNSUPERVISED = tuple(
    f"sklearn.{module}"
    for module in ("compose", "pipeline", "preprocessing", "impute", "feature_extraction", "decomposition")
)


@dataclass(frozen=True, eq=False)
class SupervisedSteps:
    """The preprocessor from its first such step on, unfitted, and all training rows as that step gets them."""

    steps: Pipeline
    X: Any

    @classmethod
    def of(cls, encoder: object, frame: pd.DataFrame) -> "SupervisedSteps | None":
        if not isinstance(encoder, TableEncoder) or encoder.preprocessor is None:
            return None
        steps = encoder.preprocessor.steps
        first = next((n for n, (_, step) in enumerate(steps) if _may_read_labels(step)), None)
        if first is None:
            return None
        return cls(
            _taking_new_categories(adjusted(encoder.preprocessor[first:])),
            transform_by_steps(steps[:first], encoder.learner_input(frame)),
        )

    def on(self, rows: np.ndarray) -> "SupervisedSteps":
        return replace(self, X=take(self.X, rows))

    def fitted_to(self, rows: np.ndarray, y: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Their output for `rows`, whose labels are `y`, and for the `held` ones."""
        steps = adjusted(self.steps)
        return steps.fit_transform(take(self.X, rows), y), transform_by_steps(steps.steps, take(self.X, held))


def _may_read_labels(step: Any) -> bool:
    if step is None or isinstance(step, str):
        return False
    parts = parts_of(step) if hasattr(step, "get_params") else [step]
    return any(isinstance(part, TargetEncoder) or not type(part).__module__.startswith(_UNSUPERVISED) for part in parts)


def _taking_new_categories(steps: Pipeline) -> Pipeline:
    """Let the encoders take unseen categories, since a rare one may be only among the rows that a fit leaves out."""
    for part in parts_of(steps):
        if isinstance(part, OneHotEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="ignore")
        elif isinstance(part, OrdinalEncoder) and part.handle_unknown == "error":
            part.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
    return steps
