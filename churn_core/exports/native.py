"""The model inside a version, as an object of its own library."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from churn_core.errors import InputError
from churn_core.exports.standalone import without_marker
from churn_core.learners import adapter_for
from churn_core.models.parts import Parts
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Rows
from churn_core.runtime.encoders import DATE_PARTS, MatrixEncoder, numeric_parts
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.model import Model
from churn_core.runtime.predictors import ClassifierPredictor
from churn_core.runtime.wrappers import PackedPyfunc, unwrapped

RETRAIN = "Retrain it with dechurn train --operator auto: boosters, forests and linear models then ship as one model."


@dataclass(frozen=True, eq=False)
class Native:
    """A version that is one fitted estimator, perhaps after some steps."""

    parts: Parts

    @classmethod
    def of(cls, model: Classifier) -> "Native":
        if isinstance(model, Blend):
            raise InputError(f"This version is an ensemble of {len(model.members)} models, and not one.", RETRAIN)
        if not isinstance(model, Model | ExternalModel) or len((parts := Parts.of(model)).estimators) != 1:
            raise InputError("This version is not one model of its learner's library, but several merged.", RETRAIN)
        if isinstance(parts.estimators[0], PackedPyfunc):
            raise InputError(
                "This version is an MLflow model whose library dechurn does not know.", "Load it through MLflow."
            )
        return cls(parts)

    @property
    def model(self) -> Model | ExternalModel:
        return self.parts.model

    @property
    def fitted(self) -> Any:
        """The estimator as the version holds it, which may be in one of the runtime's wrappers."""
        return self.model.predictor.estimators[0] if isinstance(self.model, Model) else self.model.estimator

    @cached_property
    def estimator(self) -> Any:
        """A booster, a CatBoost model or a scikit-learn estimator, which takes `input`.

        Where its library allows, its `predict` gives the version's labels.
        """
        return _labelled(self.as_trained, self.classes) if isinstance(self.model, Model) else self.as_trained

    @cached_property
    def as_trained(self) -> Any:
        """The same, but it may know the classes only by their codes, which suits ONNX's converters."""
        inner, encoder = unwrapped(self.fitted), getattr(self.model, "encoder", None)
        adapter, bare = adapter_for(inner), adapter_for(inner).bare(inner, getattr(self.fitted, "rounds", 0))
        if isinstance(encoder, MatrixEncoder):
            steps = [("encoder", _as_transformer(encoder))]
        elif encoder and encoder.preprocessor is not None:
            steps = getattr(encoder.preprocessor, "steps", [("preprocessor", encoder.preprocessor)])
        else:
            return bare
        last = inner if hasattr(inner, "get_params") else adapter.as_step(bare, getattr(self.fitted, "classes_", None))
        name = "model" + "_" * max(len(name) for name, _ in steps) * ("model" in dict(steps))
        return Pipeline([*(pair for pair in steps if hasattr(pair[1], "transform")), (name, last)])

    def input(self, rows: Rows) -> Any:
        """Return the rows with the columns, names and types that `estimator` takes."""
        X = self.marked_input(rows)
        if self.missing is None:
            return X
        return (
            without_marker(X, self.missing) if isinstance(X, pd.DataFrame) else np.where(self.missing == X, np.nan, X)
        )

    @property
    def missing(self) -> float | None:
        """The number that marks a missing value for an XGBoost estimator. Its booster does not keep that."""
        marker = getattr(unwrapped(self.fitted), "missing", None)
        is_alone = not self.parts.all_steps and isinstance(marker, int | float) and not np.isnan(marker)
        return float(marker) if is_alone else None  # type: ignore[arg-type]

    def marked_input(self, rows: Rows) -> Any:
        """Return the same, but with that number left as it is."""
        encoder = getattr(self.model, "encoder", None)
        if not isinstance(encoder, MatrixEncoder):
            return self.parts.learner_input(rows)
        columns, table = self.model.read(rows), dict[str, Any]()
        for name, kind in encoder.schema.items():
            values = columns[name].loaded
            table |= zip(
                _names(name, kind), numeric_parts(values, kind) or [pd.Series(values, dtype=object)], strict=True
            )
        return pd.DataFrame(table)

    @property
    def sources(self) -> list[tuple[str | None, str]]:
        """For each column of `input`, the table's column and the part of its date. A dropped column is None."""
        encoder = getattr(self.model, "encoder", None)
        if not isinstance(encoder, MatrixEncoder):
            dates = getattr(encoder, "dates", ())
            return [(name, part or DATE_PARTS[0] * (name in dates)) for name, part in self.parts.sources]
        schema = encoder.schema.items()
        return [(name, part) for name, kind in schema for part in (DATE_PARTS if kind == "date" else ("",))]

    @property
    def classes(self) -> np.ndarray:
        """The classes in the order of the estimator's outputs."""
        return self.model.classes[self.parts.order]

    @property
    def output(self) -> str:
        """What the estimator gives: "probabilities", "margins", a regressor's "scores", or only "labels"."""
        if isinstance(self.model, ExternalModel):
            return self.model.output
        if not isinstance(predictor := self.model.predictor, ClassifierPredictor):
            return "scores"
        return (
            "margins" if predictor.sharpness else "probabilities" if hasattr(self.fitted, "predict_proba") else "labels"
        )

    @property
    def calibration(self) -> dict[str, Any] | None:
        """How its output becomes probabilities, as `standalone.calibrated` reads it; None if it is those already."""
        calibrator, predictor = self.model.rule.calibrator, getattr(self.model, "predictor", None)
        margins = (
            {"scale": predictor.sharpness, "offset": predictor.offset} if self.output == "margins" and predictor else {}
        )
        curve = {"knots": calibrator.knots.tolist(), "values": calibrator.values.tolist()} if calibrator else {}
        return (margins | curve) or None


def _labelled(estimator: Any, classes: np.ndarray) -> Any:
    if isinstance(estimator, Pipeline):
        (name, last), shell = estimator.steps[-1], copy(estimator)
        shell.steps = [*estimator.steps[:-1], (name, _labelled(last, classes))]
        return shell
    own = list(getattr(estimator, "classes_", ()))
    return adapter_for(estimator).labelled(estimator, classes) if own and own != list(classes) else estimator


def _names(name: str, kind: str) -> list[str]:
    return [name, *(f"{name} ({part})" for part in DATE_PARTS[1:] if kind == "date")]


def _as_transformer(encoder: MatrixEncoder) -> ColumnTransformer:
    """Return dechurn's encoding as scikit-learn's own steps, fitted to two rows that have its means and scales."""
    numbers = [each for name, kind in encoder.schema.items() if kind != "text" for each in _names(name, kind)]
    rows = pd.DataFrame([encoder.mean - encoder.scale, encoder.mean + encoder.scale], columns=numbers)
    rows[list(encoder.levels)] = pd.DataFrame(
        {name: [own[0]] * 2 for name, own in encoder.levels.items()}, dtype=object
    )
    levels = OneHotEncoder(categories=list(map(list, encoder.levels.values())), handle_unknown="ignore")
    steps = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        ("text", levels, [*encoder.levels]),
    ]
    order = [each for name, kind in encoder.schema.items() for each in _names(name, kind)]
    return ColumnTransformer([step for step in steps if step[2]], sparse_threshold=0).fit(rows[order])
