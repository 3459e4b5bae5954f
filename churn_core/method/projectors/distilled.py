"""Project by distillation: a new fit to the wanted probabilities, for trees that cannot be pooled."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from churn_core.method.projectors.base import MATCHED_ROWS, Goal, Projector
from churn_core.models.parts import parts_within
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes


class DistilledProjector(Projector):
    def applies(self) -> bool:
        return self.adapter.distils(self.template)

    def project(self, goal: Goal) -> Model:
        X, probabilities = self.parts.input(goal.frame), goal.probabilities[:, self.parts.order]
        estimator = self.adapter.distilled(self.template, X, probabilities, goal.emphasis, self._start(goal))
        return self._classifier(estimator)

    def _start(self, goal: Goal) -> Any:
        """Return the estimator of the champion's newest member, if it has the same input and classes."""
        parts = next(reversed([*parts_within(goal.start)]), None)
        if not parts or list(map(type, parts.estimators)) != [type(self.template)]:
            return None
        places = class_codes(self.plain.classes[self.parts.order], parts.model.classes[parts.order])
        same_classes = np.array_equal(places, np.arange(len(parts.model.classes)))
        old, new = (each.input(goal.frame[:MATCHED_ROWS]) for each in (parts, self.parts))
        same_input = not sparse.issparse(new) and pd.DataFrame(old).equals(pd.DataFrame(new))
        return parts.estimators[0] if same_classes and same_input else None
