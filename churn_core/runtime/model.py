"""A model that dechurn has trained."""

from dataclasses import dataclass

import numpy as np

from .classifier import Classifier
from .columns import Columns
from .conventions import Conventions
from .decision import HIGHEST_SCORE, DecisionRule
from .encoders import MatrixEncoder, TableEncoder
from .errors import InputError, told
from .input_schema import InputSchema
from .names import Schema
from .predictors import Predictor


@dataclass(frozen=True, eq=False)
class Model(Classifier):
    """An encoder, one fitted learner and the user's labels. It holds no reference to its anchor."""

    encoder: MatrixEncoder | TableEncoder
    predictor: Predictor
    classes: np.ndarray
    conventions: Conventions = Classifier.conventions
    rule: DecisionRule = HIGHEST_SCORE

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def takes_raw(self) -> bool:
        return self.encoder.takes_raw

    @property
    def input_schema(self) -> InputSchema | None:  # type: ignore[override]
        return self.encoder.input_schema if isinstance(self.encoder, TableEncoder) else None

    @property
    def sees_dtypes(self) -> bool:
        return isinstance(self.encoder, TableEncoder) and self.encoder.preprocessor is not None

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        encoder, predictor = self.encoder, self.predictor
        if isinstance(encoder, MatrixEncoder):
            return predictor.raw_scores(encoder.transform(columns, missing=np.nan if predictor.takes_missing else 0.0))
        try:
            return predictor.raw_scores(encoder.transform(columns, *predictor.estimators[:1]))
        except Exception as error:
            raise fails_on_rows(error) from error


def fails_on_rows(error: Exception) -> InputError:
    """Explain an error in the user's own steps."""
    if isinstance(error, InputError):
        return error
    return InputError(
        f"Your learner's own steps fail on these rows: {told(error)}.",
        "Give the columns as they were in training. For new categories, set an encoder's handle_unknown.",
    )
