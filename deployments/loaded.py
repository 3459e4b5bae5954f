"""A registered version, as a Python caller uses it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.deployments.arguments import with_index
from churn_core.errors import InputError
from churn_core.runtime.arrow_frames import from_arrow
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Rows
from churn_core.runtime.requests import rows_of


@dataclass(frozen=True, eq=False, repr=False)
class LoadedVersion:
    """It gives what `dechurn predict` and MLflow's serving do. Columns are found by name, and extra ones ignored."""

    name: str
    version: int
    model: Classifier

    @property
    def classes_(self) -> np.ndarray:
        """In sorted order, which is that of `predict_proba`'s columns."""
        return np.sort(self.model.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.model.columns, dtype=object)

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` gives the flagged class, if it has a cut-off."""
        return self.model.cutoff.threshold if self.model.cutoff else None

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self._rows(frame))

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self._rows(frame))

    def _rows(self, frame: pd.DataFrame) -> Rows:
        if isinstance(frame, dict | list):
            return rows_of(frame, self.model)
        if not isinstance(frame := from_arrow(frame), pd.DataFrame):
            raise InputError(
                f"{self.name} finds its columns by name, and a {type(frame).__name__} has none.",
                "Pass a DataFrame, such as pd.DataFrame(X, columns=model.feature_names_in_). Collect a lazy one first.",
            )
        return with_index(frame, lambda: self.model.columns)

    def __repr__(self) -> str:
        cutoff = self.model.cutoff
        flags = f", which flags {cutoff.positive} from {cutoff.threshold:g}" if cutoff else ""
        return f"<{self.name} version {self.version}{flags}>"
