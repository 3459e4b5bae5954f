"""Learn from sample rows how an adopted model takes its table, and check that dechurn predicts just what it does."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.findings import Finding, note
from churn_core.learners import adapter_for
from churn_core.learners.pickling import pickle_portably
from churn_core.learners.specs import na_words_besides, spec_of
from churn_core.models.adoption import SPECS
from churn_core.models.categories import near_misses
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Columns, raw_name
from churn_core.runtime.external import OTHER_VERSION, ExternalModel
from churn_core.runtime.names import Schema, class_codes, match_columns
from churn_core.runtime.specs import Categories, ColumnSpec, KnownValues, Number, Text
from churn_core.runtime.values import USUAL_TEXT, Array, array_of, series_of
from churn_core.runtime.wrappers import ProbabilityModel
from churn_core.tables.compat import TEXT, is_text
from churn_core.tables.text_values import as_text

FEWEST_EXPECTED, EXPECTED_WITHIN = 20, 0.001
UNSEEN, PROBED_ROWS = "\x1funseen", 200


def with_kinds(model: ExternalModel, forced: Schema) -> ExternalModel:
    """Apply what the owner says of which columns are numbers, dates or text."""
    kinds = {column: forced[name] for name, column in match_columns(forced, model.columns).items()}
    free = {
        name: kind for name, kind in kinds.items() if not isinstance(model.input_schema.specs[name], KnownValues | Text)
    }
    specs = {name: Number(percents=True) if kind == "number" else SPECS[kind] for name, kind in free.items()}
    return replace(model, kinds=model.kinds | kinds, input_schema=model.input_schema.with_specs(specs))


def with_sample(model: ExternalModel, sample: pd.DataFrame) -> ExternalModel:
    """Give each column of no known spec the one that it has in the sample, whatever a later batch looks like."""
    table, input_schema = model.converted(model.read(sample)), model.input_schema
    input_schema = input_schema.with_specs(
        {name: spec_of(table[name]) for name, spec in input_schema.specs.items() if type(spec) is ColumnSpec}
    )
    model = replace(model, input_schema=input_schema)
    if (output := model.own_predictions(table)) is None and input_schema.container == "frame":
        others = [
            replace(input_schema, container="array"),
            *([replace(input_schema, container="series")] if len(table) == 1 else []),
        ]
        ways = (replace(model, input_schema=each) for each in others)
        return next((with_sample(way, sample) for way in ways if way.own_predictions(table) is not None), model)
    if output is not None and model.has_probabilities:
        return _with_spellings(model, sample)
    if output is None or model.output != "labels" or not len(model.classes) or hasattr(model.estimator, "classes_"):
        return model
    codes = np.arange(len(model.classes))
    numbered = replace(model, input_schema=replace(input_schema, labels=dict(zip(model.classes, codes, strict=True))))
    if output.shape[1:] == codes.shape and output.dtype.kind == "f" and np.allclose(output.sum(axis=1), 1, atol=1e-3):
        return replace(numbered, estimator=ProbabilityModel(model.estimator, codes), output="probabilities")
    unnamed = (class_codes(output.ravel(), model.classes) < 0).any()
    return numbered if unnamed and np.isin(output, codes).all() else model


def without_sample(model: ExternalModel) -> ExternalModel:
    """Ask CatBoost, on invented rows, whether it knows a category's truth values as True or as 1."""
    specs = model.input_schema.specs
    if not (model.has_probabilities and adapter_for(model.estimator).is_booster) or ColumnSpec in map(
        type, specs.values()
    ):
        return model
    rows = {name: ["True", "False"] if isinstance(spec, Text) else [0, 0] for name, spec in specs.items()}
    return _with_spellings(model, pd.DataFrame(rows))


def _with_spellings(model: ExternalModel, sample: pd.DataFrame) -> ExternalModel:
    """CatBoost keeps only hashes of its categories: it knows the spelling that it tells from an unseen value."""
    for name, spec in model.input_schema.specs.items():
        if isinstance(spec, Text) and spec.fill:
            spec = replace(spec, na_words=_knows_any(model, sample, name, na_words_besides(spec.fill)))
            if _knows_any(model, sample, name, [""]):
                styles = model.conventions.styles | {(name, ""): "text"}
                model = replace(model, conventions=replace(model.conventions, styles=styles))
            has_numbers = pd.to_numeric(as_text(sample[name]), errors="coerce").notna().any()
            unseen = _with_value(model, sample, name, UNSEEN)
            ways = [
                replace(
                    model,
                    input_schema=model.input_schema.with_specs(
                        {name: replace(spec, number_format=number, truths=truths)}
                    ),
                )
                for number in (("{:.15g}", "{:}", None) if has_numbers else (None,))
                for truths in (False, True)
            ]
            model = max(ways, key=lambda way: (way.probabilities(sample) != unseen).any(axis=1).sum())
    return model


def _knows_any(model: ExternalModel, sample: pd.DataFrame, name: str, words: list[str]) -> bool:
    """Say whether the model tells any of these words, in this column, from an unseen value."""
    rows, values = sample[:PROBED_ROWS], [UNSEEN, *words]
    each = _with_value(model, pd.concat([rows] * len(values)), name, np.repeat(values, len(rows)))
    unseen, *others = np.split(each, len(values))
    return not all(np.array_equal(other, unseen) for other in others)


def _with_value(model: ExternalModel, sample: pd.DataFrame, name: str, value: str | np.ndarray) -> np.ndarray:
    return model.probabilities(sample.assign(**dict.fromkeys([name, raw_name(name)], value)))


def check_exact(model: ExternalModel, sample: pd.DataFrame) -> list[Finding]:
    """Refuse a model whose stored copy, on parts of the sample, differs from the estimator on all of it.

    Return notes on what could not be checked.
    """
    stored: ExternalModel = pickle.loads(pickle_portably(model)[0])
    cut = (len(sample) + 9) // 10
    parts = [stored.predict_with_probabilities(part) for part in (sample[:cut], sample[cut:]) if len(part)]
    table = _as_its_owner_would(model, model.read(sample))
    notes = near_misses(model, sample)
    if (own := model.own_predictions(table)) is None:
        return [*notes, note("sample-not-compared")]
    differ = np.zeros(len(sample), bool)
    if not model.imposed and model.output != "scores":
        labels = list(model.input_schema.labels.values()) or list(model.classes) or list(pd.unique(own.ravel()))
        ours = class_codes(
            np.concatenate([predicted for predicted, _ in parts]), model.classes if len(model.classes) else labels
        )
        differ |= ours != class_codes(own.ravel(), labels)
    if model.has_probabilities:
        probabilities = getattr(model.estimator, "predict_proba", model.estimator.predict)(
            model.input_schema.assemble(list(table.values()))
        )
        probabilities = np.asarray(probabilities, float).reshape(len(sample), -1)
        mine = np.vstack([each for _, each in parts if each is not None])[:, -probabilities.shape[1] :]
        differ |= ~np.isclose(mine, probabilities, rtol=0, atol=1e-5).all(axis=1)
    if differ.any():
        raise InputError(
            f"dechurn's predictions differ from the model's own on {differ.sum():,} of {len(differ):,} sample rows, "
            f"first on row {differ.argmax() + 1:,}.",
            "Give --data as the model gets it, and say how a column is read with --text, --number or --date. "
            "A model that is random, or whose prediction for a row depends on other rows, cannot be adopted: "
            "train from its stored scores with --anchor-scores FILE --id COLUMN.",
        )
    return notes


def _as_its_owner_would(model: ExternalModel, columns: Columns) -> dict[str, Array]:
    """Give the file as pandas reads it, with `astype("category")` where the model has one, and no respelling."""
    arrays = model.converted(columns)
    for name, spec in model.input_schema.specs.items():
        if isinstance(spec, KnownValues) and spec.is_text and is_text(raw := series_of(columns[name].raw)):
            converted = series_of(arrays[name])
            values = converted.astype(object).mask(raw.notna(), raw)  # "None" may be a value to it, and not missing
            as_category = values.astype(TEXT).astype(USUAL_TEXT).astype("category")
            arrays[name] = array_of(as_category if isinstance(spec, Categories) else values.astype(converted.dtype))
    return arrays


def check_expected(model: Classifier, sample: pd.DataFrame, expected: pd.Series, other_version: str) -> Finding:
    """Refuse a model that does not give the `expected` classes or probabilities. Return a note that it does.

    `other_version` names any library that the model was saved with in another version.
    """
    rows = expected.notna().to_numpy()
    if rows.sum() < FEWEST_EXPECTED:
        raise InputError(
            f'"{expected.name}" has {rows.sum()} values among the first {len(rows):,} rows of --data.',
            f"Give the model's predictions for at least {FEWEST_EXPECTED} rows.",
        )
    words, (labels, probabilities) = as_text(expected[rows]), model.predict_with_probabilities(sample[rows])
    classes = model.classes if len(model.classes) else pd.unique(labels)
    if probabilities is None or (class_codes(words, classes) >= 0).all():
        kind, differ = "class", class_codes(words, classes) != class_codes(labels, classes)
    else:
        numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
        errors = ~(np.abs(probabilities - numbers[:, None]) <= EXPECTED_WITHIN)
        kind, differ = "probability", errors[:, errors.sum(axis=0).argmin()]
    if differ.any():
        other_rows = (
            "The likely cause is that your code changes the rows before it predicts. Save them as it passes them to "
            "the model, in Parquet, and give that file as --data."
        )
        cause = f"{other_version} {OTHER_VERSION}" if other_version else other_rows
        raise InputError(
            f'The model does not give the {kind} in "{expected.name}" on {differ.sum():,} of {len(differ):,} rows, '
            f"first on row {np.flatnonzero(rows)[differ.argmax()] + 1:,}.",
            f"It must hold the predicted class, or the probability of one class to within {EXPECTED_WITHIN:g}. "
            f"If it does, the model does not run here as it does for you. {cause}",
        )
    return note("gives-expected", rows=len(differ), kind=kind, column=expected.name)
