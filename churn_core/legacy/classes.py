"""Formats 1 and 2 pickled our own classes. Each such object becomes today's equivalent as it is unpickled.

Every function here takes an old object's attributes. Those that format 1 lacked have defaults.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from churn_core.learners.specs import timezone_of
from churn_core.models.adoption import loaded_columns
from churn_core.models.anchors import Unavailable
from churn_core.models.renaming import renamed
from churn_core.runtime import ensembles, predictors, specs, wrappers
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.decision import HIGHEST_SCORE, Calibrator, Cutoff, DecisionRule
from churn_core.runtime.encoders import MatrixEncoder, TableEncoder
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.model import Model
from churn_core.runtime.names import Schema

# Format 1 stored no conventions, and its models learned two-digit years by another rule.
UNRECORDED = Conventions(first_year=1969, recorded=False, bare_na=False, time_ids=False)

Upgrade = Callable[..., Any]


def _old_class(name: str, upgrade: Upgrade) -> type:
    def set_state(self: Any, state: dict[str, Any]) -> None:
        new = upgrade(**state)
        self.__class__ = type(new)  # in place, since the pickle already refers to this object
        vars(self).update(vars(new))

    # Python changes an object's class only to one with the same root.
    is_model = name in ("Model", "Renamed", "Foreign", "Blend", "Banded")
    return type(name, (Unavailable,) if is_model else (), {"__setstate__": set_state})


def _with_fields(make: Upgrade, **new_names: str) -> Upgrade:
    return lambda **state: make(**{new_names.get(name, name): value for name, value in state.items()})


def _model(
    head: Any, conventions: Conventions = UNRECORDED, readout: DecisionRule = HIGHEST_SCORE, **same: Any
) -> Model:
    return Model(predictor=head, conventions=conventions, rule=readout, **same)


def _renamed(model: Classifier, new_names: dict[str, str], readout: DecisionRule | None = None, **_: Any) -> Classifier:
    return renamed(model, new_names).with_rule(readout or model.rule)


def _pipeline_encoder(schema: Schema, transformer: Any, width: int, **_: Any) -> TableEncoder:
    return TableEncoder(
        schema, loaded_columns(None, schema), UNRECORDED, preprocessor=transformer, width=width, dense=True
    )


def _external(
    takes_array: bool = False,
    categories: dict[str, tuple[Any, ...]] | None = None,
    conventions: Conventions = UNRECORDED,
    readout: DecisionRule = HIGHEST_SCORE,
    intake: InputSchema | None = None,
    former_names: dict[str, str] | None = None,
    **same: Any,
) -> ExternalModel:
    if intake is None:
        intake = replace(loaded_columns(same["estimator"], same["kinds"], takes_array), former_names=former_names)
        respelled = {name: specs.Loaded(pd.Index(known, dtype=object)) for name, known in (categories or {}).items()}
        intake = intake.with_specs(respelled)
    return ExternalModel(input_schema=intake, conventions=conventions, rule=readout, **same)


_UPGRADES: dict[str, Upgrade] = {
    "Model": _model,
    "Renamed": _renamed,
    "Foreign": _external,
    "Blend": _with_fields(ensembles.Blend, readout="rule"),
    "Banded": _with_fields(ensembles.Banded, readout="rule"),
    "Readout": _with_fields(DecisionRule, link="calibrator"),
    "Link": _with_fields(Calibrator, of_shares="of_probabilities"),
    # It learned NA as a category, and remembers its rows by their ids as they were spelled.
    "Conventions": partial(Conventions, bare_na=False, time_ids=False),
    "OwnEncoder": _pipeline_encoder,
    "GivenEncoder": _with_fields(TableEncoder, intake="input_schema", front="preprocessor"),
    "Intake": _with_fields(InputSchema, forms="specs", shape="container"),
    "Number": _with_fields(specs.Number, gap="fill"),
    "Moment": lambda dtype: specs.Datetime(timezone_of(dtype)),
    "Words": _with_fields(specs.Text, gap="fill", number="number_format"),
    "Absent": _with_fields(specs.Dropped, form="spec"),
    "LinearHead": _with_fields(predictors.MergedLinear, gaps="if_missing"),
    "PackedPyfunc": _with_fields(wrappers.PackedPyfunc, packed="archive"),
}
_SAME_FIELDS = {
    "Unavailable": Unavailable,
    "Cutoff": Cutoff,
    "Encoder": MatrixEncoder,
    "Form": specs.ColumnSpec,
    "Read": specs.Parsed,
    "Values": specs.KnownValues,
    "Categories": specs.Categories,
    "RegressionHead": predictors.RegressorPredictor,
    "ClassifierHead": predictors.ClassifierPredictor,
    "ForestHead": predictors.MergedForest,
    "Adapted": wrappers.BareModel,
    "Probable": wrappers.ProbabilityModel,
    "Marginal": wrappers.MarginModel,
}
OLD_NAMES = _SAME_FIELDS | {name: _old_class(name, upgrade) for name, upgrade in _UPGRADES.items()}
