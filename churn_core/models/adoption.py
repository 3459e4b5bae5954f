"""Work out how to call somebody else's fitted estimator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from churn_core.config import PolicyOptions
from churn_core.errors import InputError, listed
from churn_core.models.decision import Cutoff
from churn_core.models.foreign import Foreign, output_of
from churn_core.models.model import Classifier
from churn_core.tables.conventions import Conventions
from churn_core.tables.labels import choose_positive, class_codes, typed_labels
from churn_core.tables.ranks import threshold_for
from churn_core.tables.schema import Schema


@dataclass(frozen=True)
class Hints:
    """What the user, a signature or sample rows say about a model."""

    columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    threshold: float | None = None
    kinds: Schema = field(default_factory=dict)
    positive: str | None = None


def load_estimator(path: Path) -> Any:
    """Load a joblib, pickle or skops file. This runs whatever code the file holds."""
    try:
        if path.suffix == ".skops":
            import skops.io

            return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
        return joblib.load(path)
    except Exception as error:
        raise InputError(
            f"Cannot load {path}: {type(error).__name__}: {error}",
            "Give a joblib or .skops file, and install the libraries that saved it. If it can no longer run, "
            "train with its stored scores: --anchor-scores FILE --id COLUMN.",
        ) from error


def wrap(estimator: Any, hints: Hints, takes_array: bool | None = None) -> Foreign:
    if not hasattr(estimator, "predict"):
        raise InputError(
            f"The source holds a {type(estimator).__name__}, which cannot predict.",
            "Save the fitted estimator or Pipeline by itself.",
        )
    names = list(getattr(estimator, "feature_names_in_", ()))
    named = bool(names) and names[0] != "Column_0"  # LightGBM invents names for an array
    columns = names if named else list(hints.columns)
    width = getattr(estimator, "n_features_in_", len(columns))
    if not columns or len(columns) != width:
        raise InputError(
            f"The model does not name its {width or 'input'} columns, and {len(columns)} were given.",
            "Give them in the order that it was fitted on: dechurn adopt SOURCE --columns first,second,...",
        )
    own = list(getattr(estimator, "classes_", ()))
    classes = own or typed_labels(list(hints.classes), None)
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
    categories = dict(_categories(estimator, columns))
    textual: Schema = {name: "text" for name, found in categories.items() if any(isinstance(v, str) for v in found)}
    return Foreign(
        estimator,
        {name: (hints.kinds | textual).get(name) for name in columns},
        np.array(classes, dtype=object if classes and isinstance(classes[0], str) else None),
        output,
        takes_array=not named if takes_array is None else takes_array,
        threshold=threshold,
        imposed=threshold is not None,
        categories={name: categories[name] for name in textual},
        conventions=Conventions(),
    )


def _categories(estimator: Any, columns: list[str]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The values that the estimator's encoders know for each column, as they spell them."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _categories(step, columns)
            if isinstance(step, ColumnTransformer):  # later steps see other columns
                return
    elif isinstance(estimator, ColumnTransformer):
        for _, transformer, chosen in estimator.transformers_:
            if isinstance(chosen, list | tuple | pd.Index | np.ndarray) and np.asarray(chosen).dtype != bool:
                yield from _categories(transformer, [c if isinstance(c, str) else columns[c] for c in chosen])
    elif len(getattr(estimator, "categories_", ())) == len(columns):
        yield from zip(columns, map(tuple, estimator.categories_), strict=True)
    elif (inner := getattr(estimator, "best_estimator_", getattr(estimator, "estimator_", None))) is not None:
        yield from _categories(inner, columns)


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
    named, threshold = options.positive or (model.readout.cutoff and model.readout.cutoff.positive), options.threshold
    if options.flag_rate is not None and sample is not None:
        shares = model.probabilities(sample)
        positive = choose_positive(model.classes, shares.sum(axis=0), named)[0]
        threshold = threshold_for(shares[:, class_codes([positive], model.classes)[0]], options.flag_rate)
    else:
        positive = choose_positive(model.classes, (), model.classes[-1] if named is None else named)[0]
    if not cuts:
        return model, positive
    if threshold is None or not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold:g} is not a probability.", "Give a value between 0 and 1.")
    return model.at(Cutoff(positive, threshold, options.flag_rate)), positive
