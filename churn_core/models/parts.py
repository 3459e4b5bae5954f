"""Take a model apart into the fitted estimator at its core, and the steps that make that estimator's input."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from churn_core.learners.matrix import matrix_outputs
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Rows
from churn_core.runtime.encoders import DATE_PARTS, MatrixEncoder, transform_by_steps
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.model import Model
from churn_core.runtime.predictors import ClassifierPredictor
from churn_core.runtime.specs import Dropped
from churn_core.runtime.wrappers import unwrapped


@dataclass(frozen=True, eq=False)
class Parts:
    """`estimators` has one fitted estimator or, for a regressor, perhaps one a class. A merged model has none."""

    model: Model | ExternalModel
    steps: tuple[tuple[str, Any], ...]  # of Pipelines, beyond those in the model's encoder
    estimators: tuple[Any, ...]
    calibrated: bool  # whether they were inside the user's own calibration

    @classmethod
    def of(cls, model: Model | ExternalModel) -> "Parts":
        fitted = model.predictor.estimators if isinstance(model, Model) else (model.estimator,)
        opened = [_opened(each) for each in fitted]
        steps, _, calibrated = opened[0] if opened else ((), None, False)
        return cls(model, steps, tuple(estimator for _, estimator, _ in opened), calibrated)

    @property
    def order(self) -> np.ndarray:
        """For each class in the estimator's own order, its position among the model's classes."""
        predictor = self.model.predictor if isinstance(self.model, Model) else None
        if not isinstance(predictor, ClassifierPredictor):
            return np.arange(len(self.model.classes))
        return np.asarray(predictor.estimator.classes_ if predictor.codes is None else predictor.codes)

    def learner_input(self, rows: Rows) -> Any:
        """Return what the first step gets, or the estimator if there is no step."""
        model, columns = self.model, self.model.read(rows)
        if isinstance(model, ExternalModel):
            return model.input_schema.assemble(list(model.converted(columns).values()))
        encoder = model.encoder
        return encoder.transform(columns) if isinstance(encoder, MatrixEncoder) else encoder.learner_input(columns)

    @property
    def all_steps(self) -> list[tuple[str, Any]]:
        first = getattr(getattr(self.model, "encoder", None), "preprocessor", None)
        return [*(() if first is None else getattr(first, "steps", [("preprocessor", first)])), *self.steps]

    def input(self, rows: Rows) -> Any:
        """Return what the estimator gets."""
        if isinstance(self.model, ExternalModel):
            return transform_by_steps(self.steps, self.learner_input(rows))
        return transform_by_steps(self.steps, self.model.encoder.transform(self.model.read(rows)))

    @property
    def sources(self) -> list[tuple[str | None, str]]:
        """For each column of `learner_input`, the table's column and its part or level. A dropped column is None."""
        encoder = getattr(self.model, "encoder", None)
        if isinstance(encoder, MatrixEncoder):
            return list(matrix_outputs(encoder))
        assert self.model.input_schema
        specs = self.model.input_schema.specs
        own = [(name, "") for name in specs] + [
            (n, part) for n in getattr(encoder, "dates", ()) for part in DATE_PARTS[1:]
        ]
        return [(None if isinstance(specs[name], Dropped) else name, part) for name, part in own]

    def step_names(self, width: int) -> list[str] | None:
        """Return the names that the steps give the columns of `input`, unless they only number them."""
        names = None
        for _, step in (pair for pair in self.all_steps if hasattr(pair[1], "transform")):
            try:
                names = step.get_feature_names_out(names)
            except (AttributeError, ValueError):  # it does not name its outputs
                names = None
        if names is None or len(names) != width or list(names) == [f"x{place}" for place in range(width)]:
            return None
        return list(map(str, names))

    def names(self, width: int) -> Sequence[Hashable]:
        """Name the columns of `input`, so that another model's can be matched with them. Some may be only guesses."""
        if names := self.step_names(width):
            return [(name, "") for name in names]
        if len(self.sources) != width:
            return [(width, place) for place in range(width)]
        return [(name.casefold(), part) if name else object() for name, part in self.sources]

    def around(self, estimator: Any) -> Any:
        """Put another fitted estimator after the steps."""
        return Pipeline([*self.steps, ("model", estimator)]) if self.steps else estimator


def _opened(fitted: Any) -> tuple[tuple[tuple[str, Any], ...], Any, bool]:
    """Look inside Pipelines, searches, calibrations and cut-offs."""
    steps, calibrated = list[tuple[str, Any]](), False
    while True:
        fitted = unwrapped(fitted)
        if not type(fitted).__module__.startswith(("sklearn.", "imblearn.")):
            break
        if isinstance(fitted, Pipeline):
            steps += [(name, step) for name, step in fitted.steps[:-1] if hasattr(step, "transform")]
            fitted = fitted.steps[-1][1]
        elif isinstance(fitted, FrozenEstimator):
            fitted = fitted.estimator
        elif isinstance(fitted, CalibratedClassifierCV):
            fitted, calibrated = fitted.calibrated_classifiers_[0].estimator, True
        elif hasattr(fitted, "best_estimator_") or hasattr(fitted, "response_method"):
            fitted = getattr(fitted, "best_estimator_", getattr(fitted, "estimator_", fitted.estimator))
        else:
            break
    names = [name for name, _ in steps]
    unique = (f"{name}-{n}" if name in ("model", *names[:n]) else name for n, name in enumerate(names))
    return tuple(zip(unique, (step for _, step in steps), strict=True)), fitted, calibrated


def parts_within(model: Classifier | None) -> Iterator[Parts]:
    """Yield the parts of a model or, for an ensemble, of each of its members, oldest first."""
    if isinstance(model, Blend):
        for member in model.members:
            yield from parts_within(member)
    elif isinstance(model, Model | ExternalModel):
        yield Parts.of(model)
