"""Work out how to call somebody else's fitted estimator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from churn_core.config import PolicyOptions
from churn_core.errors import InputError, listed
from churn_core.models.decision import Cutoff
from churn_core.models.foreign import Foreign, output_of
from churn_core.models.intake import Categories, Form, Intake, Moment, Number, Values, Words
from churn_core.models.learners import final_step, has_probabilities, is_sampler, is_vectorizer, parts_of
from churn_core.models.libraries import library_of
from churn_core.models.libraries.native import Adapted, Marginal, unadapted
from churn_core.models.model import Classifier
from churn_core.tables.conventions import Conventions
from churn_core.tables.labels import choose_positive, class_codes, conventional_positive, typed_labels
from churn_core.tables.ranks import threshold_for
from churn_core.tables.schema import Kind, Schema, match_columns

FORMS: dict[Kind, Form] = {"number": Number(), "text": Values(), "date": Moment()}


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
    """A fitted model's names for its columns, if it has any, and their number, or 0."""
    inner = unadapted(model)
    names, width = library_of(inner).names(inner)
    if library_of(final := final_step(inner)[1]).is_booster:
        library_of(final).names(final)  # it may refuse the model
    within = [_first_step(inner)] if isinstance(inner, Pipeline) else _fitted_inside(inner)
    deeper = names_of(within[0]) if within and not names else (names, width)
    return deeper if deeper[0] or not width else (names, width)


def _first_step(pipeline: Pipeline, passing: Any = str) -> Any:
    return next((step for _, step in pipeline.steps if not (isinstance(step, passing) or is_sampler(step))), None)


def wrap(estimator: Any, hints: Hints, takes_array: bool | None = None) -> Foreign:
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"The source holds a {type(estimator).__name__}, which cannot predict.",
            "Save the fitted estimator or Pipeline by itself.",
        )
    (names, width), inner = names_of(estimator), estimator
    estimator = library_of(inner).as_estimator(inner)
    if hasattr(estimator, "predict_proba") and not has_probabilities(estimator):
        estimator = Marginal(estimator, estimator.classes_)
    columns = _columns(inner, names, width, hints)
    takes_array = bool(width and not names) if takes_array is None else takes_array
    own, named = list(getattr(estimator, "classes_", ())), typed_labels(list(hints.classes), None)
    renames = bool(own and named) and (isinstance(estimator, Adapted) or (class_codes(named, own) < 0).any())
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
    forms = {name: FORMS[hints.kinds[name]] if name in hints.kinds else Form() for name in columns}
    intake = Intake(
        forms | dict(_forms(inner, columns, sample)),
        "series" if is_vectorizer(inner) else "array" if takes_array else "frame",
        dict(zip(named, own, strict=True)) if renames else {},
    )
    return Foreign(
        estimator,
        {name: (hints.kinds | intake.texts).get(name) for name in columns},
        np.array(classes, dtype=object if classes and isinstance(classes[0], str) else None),
        output,
        takes_array=takes_array,
        threshold=threshold,
        imposed=threshold is not None,
        conventions=Conventions(),
        intake=intake,
        other_version=hints.other_version,
    )


def _columns(model: Any, names: list[str], width: int, hints: Hints) -> list[str]:
    if names and library_of(model).module == "lightgbm":  # it has made an underscore of each space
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
    """The columns that a Pipeline whose first step is the user's own code is seen to read."""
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


def _forms(estimator: Any, columns: list[str], sample: pd.DataFrame | None) -> Iterator[tuple[str, Form]]:
    """What the estimator knows of the columns that reach one of its encoders or boosters unchanged."""
    if (library := library_of(estimator)).is_booster:
        yield from library.forms(estimator, columns, sample).items()
    elif is_vectorizer(estimator):
        yield columns[0], Words()
    elif isinstance(estimator, Pipeline):
        first = _first_step(estimator, SimpleImputer | str)
        if isinstance(first, ColumnTransformer) and len(estimator) == 2:
            yield from _passed_categories(estimator[-1], columns)
        if not library_of(first).is_booster or first is _first_step(estimator):
            yield from _forms(first, columns, sample)
    elif isinstance(estimator, ColumnTransformer):
        selectors = {name: getattr(chosen, "dtype_include", None) for name, _, chosen in estimator.transformers}
        for name, transformer, chosen in estimator.transformers_:
            if not isinstance(chosen, slice) and (places := np.atleast_1d(chosen)).dtype != bool and len(places):
                names = [c if isinstance(c, str) else columns[c] for c in places.tolist()]
                for column, form in _forms(transformer, names, None):
                    by_type = "category" in str(selectors.get(name)).lower() and isinstance(form, Values)
                    yield column, Categories(pd.Index(form.known.dropna().tolist())) if by_type else form  # type: ignore[attr-defined]
    elif len(getattr(estimator, "categories_", ())) == len(columns):
        yield from zip(columns, (Values(pd.Index(each, each.dtype)) for each in estimator.categories_), strict=True)
    elif getattr(estimator, "is_categorical_", None) is not None:  # scikit-learn's boosting has no public list of them
        known = estimator._preprocessor.named_transformers_["encoder"].categories_
        for name, each in zip(np.array(columns)[estimator.is_categorical_].tolist(), known, strict=True):
            yield name, Categories(pd.Index(pd.Index(each).dropna().tolist()))
    else:
        for inner in _fitted_inside(estimator):
            yield from _forms(inner, columns, sample)


def _passed_categories(last: Any, columns: list[str]) -> Iterator[tuple[str, Form]]:
    """Those that reach the last step under their own names."""
    if names := names_of(last)[0]:
        known = {
            name.rpartition("__")[2]: form for name, form in _forms(last, names, None) if isinstance(form, Categories)
        }
        yield from ((column, known[name]) for name, column in match_columns(known, columns).items())


def _fitted_inside(estimator: Any) -> list[Any]:
    """The models to which a search, a calibration, a cut-off or a vote passes its rows whole."""
    calibrated = [each.estimator for each in getattr(estimator, "calibrated_classifiers_", [])[:1]]
    named = list(getattr(estimator, "named_estimators_", {}).values())
    inner = [getattr(estimator, "best_estimator_", None)]
    inner += estimator.estimators_[:1] if type(estimator).__name__.startswith("OneVs") else []
    inner += [estimator.estimator_] if hasattr(estimator, "response_method") else []
    inner += [estimator.estimator] if type(estimator).__name__ == "FrozenEstimator" else []
    return [each for each in (*calibrated, *named, *inner) if each is not None and not isinstance(each, str)]


def with_cutoff(model: Classifier, options: PolicyOptions, sample: pd.DataFrame | None) -> tuple[Classifier, Any]:
    """The model with its owner's cut-off on its probability, and the flagged class if that is known."""
    cuts = options.flag_rate is not None or (options.threshold is not None and model.has_probabilities)
    if not cuts and (options.positive is None or not len(model.classes)):
        return model, options.positive or (model.cutoff.positive if model.cutoff else None)
    if len(model.classes) != 2 or (cuts and not model.has_probabilities):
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
    if not cuts:
        return model, choose_positive(model.classes, (), named)[0]
    shares = np.empty((0, 2)) if sample is None else model.probabilities(sample)
    positive = choose_positive(model.classes, shares.sum(axis=0), named, options.flag_rate or threshold)[0]
    if options.flag_rate is not None:
        threshold = threshold_for(shares[:, class_codes([positive], model.classes)[0]], options.flag_rate)
    if threshold is None or not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold:g} is not a probability.", "Give a value between 0 and 1.")
    return model.at(Cutoff(positive, threshold, options.flag_rate)), positive


def _known_positive(model: Classifier) -> Any:
    """The class of a cut-off that it has, the one that its 1 stands for, or the one that its bare number is for."""
    if model.readout.cutoff:
        return model.readout.cutoff.positive
    if not isinstance(model, Foreign):
        return None
    own = list(getattr(model.estimator, "classes_", ()))
    return model.classes[-1] if not own or conventional_positive(own) == own[-1] else None
