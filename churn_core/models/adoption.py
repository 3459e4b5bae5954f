"""Work out how to call somebody else's fitted estimator."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from churn_core.config import PolicyOptions
from churn_core.errors import InputError, listed
from churn_core.learners import adapter_for
from churn_core.learners.nesting import final_step, has_probabilities, is_sampler, is_vectorizer, parts_of
from churn_core.models.empty_text import columns_with_empty_text
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.external import ExternalModel, Output
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import Kind, Schema, class_codes, match_columns
from churn_core.runtime.specs import Categories, ColumnSpec, Datetime, KnownValues, Loaded, Number, Text
from churn_core.runtime.wrappers import BareModel, MarginModel, libraries_of, unwrapped
from churn_core.tables.labels import choose_positive, conventional_positive, typed_labels
from churn_core.tables.thresholds import threshold_for

SPECS: dict[Kind, ColumnSpec] = {"number": Number(), "text": KnownValues(), "date": Datetime()}


@dataclass(frozen=True, eq=False)
class Hints:
    """What the user, a signature or sample rows say about a model."""

    columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    threshold: float | None = None
    kinds: Schema = field(default_factory=dict)
    positive: str | None = None
    sample: pd.DataFrame | None = None  # with all of its columns, as given
    other_version: str = ""


def names_of(model: Any) -> tuple[list[str], int]:
    """Return a fitted model's names for its columns, if it has any, and their number, or 0."""
    inner = unwrapped(model)
    names, width = adapter_for(inner).names(inner)
    if adapter_for(final := final_step(inner)[1]).is_booster:
        adapter_for(final).names(final)  # it may refuse the model
    within = [_first_step(inner)] if isinstance(inner, Pipeline) else _fitted_inside(inner)
    deeper = names_of(within[0]) if within and not names else (names, width)
    return deeper if deeper[0] or not width else (names, width)


def _first_step(pipeline: Pipeline, passing: Any = str) -> Any:
    return next((step for _, step in pipeline.steps if not (isinstance(step, passing) or is_sampler(step))), None)


def wrap(estimator: Any, hints: Hints, takes_array: bool | None = None) -> ExternalModel:
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"The source holds a {type(estimator).__name__}, which cannot predict.",
            "Save the fitted estimator or Pipeline by itself.",
        )
    (names, width), inner = names_of(estimator), estimator
    estimator = adapter_for(inner).as_estimator(inner)
    if hasattr(estimator, "predict_proba") and not has_probabilities(estimator):
        estimator = MarginModel(estimator, estimator.classes_)
    columns = _columns(inner, names, width, hints)
    takes_array = bool(width and not names) if takes_array is None else takes_array
    own, named = list(getattr(estimator, "classes_", ())), typed_labels(list(hints.classes), None)
    renames = bool(own and named) and (isinstance(estimator, BareModel) or (class_codes(named, own) < 0).any())
    if renames and len(named) != len(own):
        raise InputError(
            f"--classes gives {len(named)} names, and the model's classes are {listed(own)}.",
            "Give one name for each, in that order.",
        )
    classes = named if renames or not own else own
    if not own and hints.positive and len(classes) == 2:  # a bare number is the flagged class's
        classes.sort(key=lambda name: class_codes([hints.positive], [name])[0])
    output = output_of(estimator)
    threshold = hints.threshold
    if threshold is not None and output == "labels":
        output = "probabilities" if 0 < threshold < 1 else "margins"
    if output != "labels" and not classes:
        raise InputError(
            "The model predicts numbers and does not name its classes.",
            "Adopt it with --classes NEGATIVE,POSITIVE, and with --threshold if its cut-off is not 0.",
        )
    if threshold is not None and (len(classes) != 2 or (output == "probabilities" and not 0 < threshold < 1)):
        raise InputError(
            f"--threshold {threshold:g} does not suit a model of {output} for {listed(classes)}.",
            "A threshold needs two classes and, for probabilities, a value between 0 and 1.",
        )
    sample = None if hints.sample is None else _sample_of(columns, hints.sample)
    specs = {name: SPECS[hints.kinds[name]] if name in hints.kinds else ColumnSpec() for name in columns}
    input_schema = InputSchema(
        specs | dict(_specs(inner, columns, sample)),
        "series" if is_vectorizer(inner) else "array" if takes_array else "frame",
        dict(zip(named, own, strict=True)) if renames else {},
    )
    return ExternalModel(
        estimator,
        {name: (hints.kinds | _text_columns(input_schema)).get(name) for name in columns},
        np.array(classes, dtype=object if classes and isinstance(classes[0], str) else None),
        output,
        threshold=threshold,
        imposed=threshold is not None,
        conventions=Conventions(
            styles={(name, ""): "text" for name in columns_with_empty_text(input_schema)}, keeps_empty=True
        ),
        input_schema=input_schema,
        other_version=hints.other_version,
    )


def output_of(estimator: Any) -> Output:
    """Name the richest output that an estimator offers."""
    if hasattr(estimator, "predict_proba"):
        return "probabilities"
    if hasattr(estimator, "decision_function"):
        return "margins"
    return "scores" if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator) else "labels"


def loaded_columns(estimator: Any, columns: Iterable[str], takes_array: bool = False) -> InputSchema:
    """Pass columns on unconverted, except that LightGBM and XGBoost get text as categories."""
    spec = Loaded(as_category=not takes_array and bool(libraries_of(estimator) & {"lightgbm", "xgboost"}))
    return InputSchema(dict.fromkeys(columns, spec), "array" if takes_array else "frame")


def _text_columns(schema: InputSchema) -> Schema:
    """List the columns in which digits are not numbers."""
    specs = schema.specs.items()
    known = [name for name, spec in specs if isinstance(spec, KnownValues) and len(spec.known) and spec.is_text]
    return dict.fromkeys([*known, *(name for name, spec in specs if isinstance(spec, Text))], "text")


def _columns(model: Any, names: list[str], width: int, hints: Hints) -> list[str]:
    if names and adapter_for(model).module == "lightgbm":  # it has made an underscore of each space
        spelled = match_columns(names, hints.columns or (() if hints.sample is None else hints.sample.columns))
        return [spelled.get(name, name) for name in names]
    width = 1 if is_vectorizer(model) else width
    columns = names or list(hints.columns) or ([] if width or hints.sample is None else _needed(model, hints.sample))
    if not columns or len(columns) != (width or len(columns)):
        raise InputError(
            f"The model does not name its {width or 'input'} columns, and {len(hints.columns)} were given.",
            "Give them in the order that it was fitted on: dechurn adopt SOURCE --columns first,second,...",
        )
    return columns


def _needed(model: Any, sample: pd.DataFrame) -> list[str]:
    """Find, by leaving each out, the columns that a Pipeline reads whose first step is the user's own code."""
    if not isinstance(model, Pipeline):
        return []

    def output(columns: list[str]) -> Any:
        try:
            return getattr(model, "predict_proba", model.predict)(sample[columns][:200].copy())
        except Exception:
            return None

    later = {name for part in parts_of(model) for name in getattr(part, "feature_names_in_", ())}
    every = list(sample)
    starts = [every, [name for name in every if name in later]]
    columns = next((each for each in starts if later and output(each) is not None), [])
    whole = output(columns)
    for name in list(columns):
        if np.array_equal(output(fewer := [other for other in columns if other != name]), whole):
            columns = fewer
    return columns


def _sample_of(columns: list[str], sample: pd.DataFrame) -> pd.DataFrame | None:
    found = match_columns(columns, sample.columns)
    return sample[list(found.values())].set_axis(columns, axis=1) if len(found) == len(columns) else None


def _specs(estimator: Any, columns: list[str], sample: pd.DataFrame | None) -> Iterator[tuple[str, ColumnSpec]]:
    """Yield the spec of each column that reaches one of the estimator's encoders or boosters unchanged."""
    if (adapter := adapter_for(estimator)).is_booster:
        yield from adapter.specs(estimator, columns, sample).items()
    elif is_vectorizer(estimator):
        yield columns[0], Text()
    elif isinstance(estimator, Pipeline):
        first = _first_step(estimator, SimpleImputer | str)
        if isinstance(first, ColumnTransformer) and len(estimator) == 2:
            yield from _passed_categories(estimator[-1], columns)
        if not adapter_for(first).is_booster or first is _first_step(estimator):
            yield from _specs(first, columns, sample)
    elif isinstance(estimator, ColumnTransformer):
        selectors = {name: getattr(chosen, "dtype_include", None) for name, _, chosen in estimator.transformers}
        for name, transformer, chosen in estimator.transformers_:
            if not isinstance(chosen, slice) and (places := np.atleast_1d(chosen)).dtype != bool and len(places):
                names = [c if isinstance(c, str) else columns[c] for c in places.tolist()]
                for column, spec in _specs(transformer, names, None):
                    by_type = "category" in str(selectors.get(name)).lower() and isinstance(spec, KnownValues)
                    yield column, Categories(pd.Index(spec.known.dropna().tolist())) if by_type else spec  # type: ignore[attr-defined]
    elif len(getattr(estimator, "categories_", ())) == len(columns):
        yield from zip(
            columns, (KnownValues(pd.Index(each, each.dtype)) for each in estimator.categories_), strict=True
        )
    elif getattr(estimator, "is_categorical_", None) is not None:  # scikit-learn's boosting has no public list of them
        known = estimator._preprocessor.named_transformers_["encoder"].categories_
        for name, each in zip(np.array(columns)[estimator.is_categorical_].tolist(), known, strict=True):
            yield name, Categories(pd.Index(pd.Index(each).dropna().tolist()))
    else:
        for inner in _fitted_inside(estimator):
            yield from _specs(inner, columns, sample)


def _passed_categories(last: Any, columns: list[str]) -> Iterator[tuple[str, ColumnSpec]]:
    """Yield the specs of the categories that reach a Pipeline's last step under their own names."""
    if names := names_of(last)[0]:
        known = {
            name.rpartition("__")[2]: spec for name, spec in _specs(last, names, None) if isinstance(spec, Categories)
        }
        yield from ((column, known[name]) for name, column in match_columns(known, columns).items())


def _fitted_inside(estimator: Any) -> list[Any]:
    """List the fitted models to which a search, a calibration, a cut-off or a vote passes its rows whole."""
    calibrated = [each.estimator for each in getattr(estimator, "calibrated_classifiers_", [])[:1]]
    named = list(getattr(estimator, "named_estimators_", {}).values())
    inner = [getattr(estimator, "best_estimator_", None)]
    inner += estimator.estimators_[:1] if type(estimator).__name__.startswith("OneVs") else []
    inner += [estimator.estimator_] if hasattr(estimator, "response_method") else []
    inner += [estimator.estimator] if type(estimator).__name__ == "FrozenEstimator" else []
    return [each for each in (*calibrated, *named, *inner) if each is not None and not isinstance(each, str)]


def with_cutoff(model: Classifier, options: PolicyOptions, sample: pd.DataFrame | None) -> tuple[Classifier, Any]:
    """Return the model with its owner's cut-off on its probability, and the flagged class if that is known."""
    has_cutoff = options.flag_rate is not None or (options.threshold is not None and model.has_probabilities)
    if not has_cutoff and (options.positive is None or not len(model.classes)):
        return model, options.positive or (model.cutoff.positive if model.cutoff else None)
    if len(model.classes) != 2 or (has_cutoff and not model.has_probabilities):
        raise InputError(
            f"A cut-off on a probability needs two classes with probabilities, and the model's are "
            f"{listed(model.classes) or 'unknown'}{'' if model.has_probabilities else ', with none'}.",
            "Leave out --flag-rate and --positive. A cut-off on a margin is set with --threshold.",
        )
    if options.flag_rate is not None and sample is None:
        raise InputError(
            "--flag-rate needs rows to find its threshold on.", "Pass rows that it did not train on with --data."
        )
    named, threshold = options.positive or _known_positive(model), options.threshold
    if not has_cutoff:
        return model, choose_positive(model.classes, (), named)[0]
    probabilities = np.empty((0, 2)) if sample is None else model.probabilities(sample)
    positive = choose_positive(model.classes, probabilities.sum(axis=0), named, options.flag_rate or threshold)[0]
    if options.flag_rate is not None:
        threshold = threshold_for(probabilities[:, class_codes([positive], model.classes)[0]], options.flag_rate)
    if threshold is None or not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold:g} is not a probability.", "Give a value between 0 and 1.")
    return model.at(Cutoff(positive, threshold, options.flag_rate)), positive


def graded_class(model: Classifier, named: Any, grades: Sequence[float], sample: pd.DataFrame | None) -> Any:
    """Return the class whose probability the grades cut, by the rule for a cut-off."""
    if len(model.classes) != 2 or not model.has_probabilities:
        raise InputError("Grades need a model with the probabilities of two classes.", "Leave out --grades.")
    counts = np.zeros(2) if sample is None else model.probabilities(sample).sum(axis=0)
    return choose_positive(model.classes, counts, _known_positive(model) if named is None else named, min(grades))[0]


def _known_positive(model: Classifier) -> Any:
    """Return the class that its cut-off flags, that its 1 stands for, or that its single output scores."""
    if model.rule.cutoff:
        return model.rule.cutoff.positive
    if not isinstance(model, ExternalModel):
        return None
    own = list(getattr(model.estimator, "classes_", ()))
    return model.classes[-1] if not own or conventional_positive(own) == own[-1] else None
