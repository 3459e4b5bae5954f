"""A user's Pipeline that encodes the columns itself."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from churn_core.models.families.generic import Family
from churn_core.models.features import OwnEncoder, dense
from churn_core.models.fitting import seeded
from churn_core.tables.dataset import Dataset

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


class Pipelines(Family):
    """All but the last step are fitted once, on the table itself."""

    def owns(self, learner: Any) -> bool:
        steps = learner.named_steps.values() if isinstance(learner, Pipeline) else ()
        return any(isinstance(step, _ENCODERS) or self.owns(step) for step in steps)

    def encode(self, learner: Any, dataset: Dataset, seed: int) -> tuple[Any, OwnEncoder, np.ndarray]:
        front = seeded(learner[:-1], seed)
        X = dense(front.fit_transform(dataset.view(raw=True)[list(dataset.features)], dataset.codes))
        return learner[-1], OwnEncoder(dataset.features, front, X.shape[1], dataset.raw is not None), X
