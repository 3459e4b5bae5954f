"""Learn from sample rows how an adopted model takes its table, and check that dechurn predicts just what it does."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.models.adoption import FORMS
from churn_core.models.foreign import Foreign
from churn_core.models.intake import Categories, Column, Form, Number, Values, Words, form_of
from churn_core.models.libraries import library_of
from churn_core.models.libraries.native import Probable
from churn_core.models.model import Classifier
from churn_core.models.pickling import pickle_portably
from churn_core.models.sources import OTHER_VERSION
from churn_core.tables.cells import as_text
from churn_core.tables.compat import TEXT, as_usual, is_text
from churn_core.tables.labels import class_codes
from churn_core.tables.raw_columns import raw_name
from churn_core.tables.schema import Schema, match_columns

FEWEST_EXPECTED, EXPECTED_WITHIN = 20, 0.001


def with_kinds(model: Foreign, forced: Schema) -> Foreign:
    """With the columns that its owner says are read as numbers, dates or text."""
    assert model.intake
    kinds = {column: forced[name] for name, column in match_columns(forced, model.columns).items()}
    free = {name: kind for name, kind in kinds.items() if not isinstance(model.intake.forms[name], Values | Words)}
    forms = {name: Number(percents=True) if kind == "number" else FORMS[kind] for name, kind in free.items()}
    return replace(model, kinds=model.kinds | kinds, intake=model.intake.knowing(forms))


def with_sample(model: Foreign, sample: pd.DataFrame) -> Foreign:
    """Columns of no known form keep the one that they have here, whatever a later batch looks like."""
    assert model.intake
    table, intake = model.table(model.read(sample)), model.intake
    intake = intake.knowing({name: form_of(table[name]) for name, form in intake.forms.items() if type(form) is Form})
    model = replace(model, intake=intake)
    if (output := model.own_output(table)) is None and intake.shape == "frame":
        others = [replace(intake, shape="array"), *([replace(intake, shape="series")] if table.shape[1] == 1 else [])]
        ways = (replace(model, intake=each, takes_array=each.shape == "array") for each in others)
        return next((with_sample(way, sample) for way in ways if way.own_output(table) is not None), model)
    if output is not None and model.has_probabilities:
        return _with_spellings(model, sample)
    if output is None or model.output != "labels" or not len(model.classes) or hasattr(model.estimator, "classes_"):
        return model
    codes = np.arange(len(model.classes))
    numbered = replace(model, intake=replace(intake, labels=dict(zip(model.classes, codes, strict=True))))
    if output.shape[1:] == codes.shape and output.dtype.kind == "f" and np.allclose(output.sum(axis=1), 1, atol=1e-3):
        return replace(numbered, estimator=Probable(model.estimator, codes), output="probabilities")
    unnamed = (class_codes(output.ravel(), model.classes) < 0).any()
    return numbered if unnamed and np.isin(output, codes).all() else model


def without_sample(model: Foreign) -> Foreign:
    """Ask CatBoost, on invented rows, whether it knows a category's truth values as True or as 1."""
    assert model.intake
    forms = model.intake.forms
    if not (model.has_probabilities and library_of(model.estimator).is_booster) or Form in map(type, forms.values()):
        return model
    rows = {name: ["True", "False"] if isinstance(form, Words) else [0, 0] for name, form in forms.items()}
    return _with_spellings(model, pd.DataFrame(rows))


def _with_spellings(model: Foreign, sample: pd.DataFrame) -> Foreign:
    """CatBoost keeps only hashes of its categories: it knows the spelling that it tells from a stranger."""
    assert model.intake
    for name, form in model.intake.forms.items():
        if isinstance(form, Words) and form.gap:
            has_numbers = pd.to_numeric(as_text(sample[name]), errors="coerce").notna().any()
            stranger = model.probabilities(sample.assign(**dict.fromkeys([name, raw_name(name)], "\x1fstranger")))
            ways = [
                replace(model, intake=model.intake.knowing({name: replace(form, number=number, truths=truths)}))
                for number in (("{:.15g}", "{:}", None) if has_numbers else (None,))
                for truths in (False, True)
            ]
            model = max(ways, key=lambda way: (way.probabilities(sample) != stranger).any(axis=1).sum())
            assert model.intake
    return model


def check_exact(model: Foreign, sample: pd.DataFrame) -> list[str]:
    """Refuse a model whose stored copy, on parts of the sample, differs from the estimator on all of it. Else notes."""
    assert model.intake
    stored: Foreign = pickle.loads(pickle_portably(model)[0])
    cut = (len(sample) + 9) // 10
    parts = [stored.predict_with_probabilities(part) for part in (sample[:cut], sample[cut:]) if len(part)]
    table = _as_its_owner_would(model, model.read(sample))
    notes = model.near_misses(sample)
    if (own := model.own_output(table)) is None:
        return [*notes, "The model itself does not take --data as it is, so its predictions could not be compared."]
    differ = np.zeros(len(sample), bool)
    if not model.imposed and model.output != "scores":
        labels = list(model.intake.labels.values()) or list(model.classes) or list(pd.unique(own.ravel()))
        ours = class_codes(np.concatenate([said for said, _ in parts]), model.classes if len(model.classes) else labels)
        differ |= ours != class_codes(own.ravel(), labels)
    if model.has_probabilities:
        shares = getattr(model.estimator, "predict_proba", model.estimator.predict)(model.intake.learner_input(table))
        shares = np.asarray(shares, float).reshape(len(table), -1)
        mine = np.vstack([each for _, each in parts if each is not None])[:, -shares.shape[1] :]
        differ |= ~np.isclose(mine, shares, rtol=0, atol=1e-5).all(axis=1)
    if differ.any():
        raise InputError(
            f"dechurn's predictions differ from the model's own on {differ.sum():,} of {len(differ):,} sample rows, "
            f"first on row {differ.argmax() + 1:,}.",
            "Give --data as the model gets it, and say how a column is read with --text, --number or --date. "
            "A model that is random, or whose prediction for a row depends on other rows, cannot be adopted: "
            "train from its stored scores with --anchor-scores FILE --id COLUMN.",
        )
    return notes


def _as_its_owner_would(model: Foreign, frame: pd.DataFrame) -> pd.DataFrame:
    """The file as pandas reads it, with `astype("category")` where the model has one, and no respelling."""
    assert model.intake
    table = model.table(frame)
    for name, form in model.intake.forms.items():
        cells = Column.of(frame, name, model.conventions).cells
        if isinstance(form, Values) and form.is_text and is_text(cells):
            shaped = table[name]
            cells = shaped.astype(object).mask(cells.notna(), cells)  # a value such as "None" may be no gap to it
            table[name] = (
                as_usual(cells.astype(TEXT)).astype("category")
                if isinstance(form, Categories)
                else cells.astype(shaped.dtype)
            )
    return table


def check_expected(model: Classifier, sample: pd.DataFrame, expected: pd.Series) -> str:
    """Refuse a model that does not give the `expected` classes or probabilities. Else a note."""
    rows = expected.notna().to_numpy()
    if rows.sum() < FEWEST_EXPECTED:
        raise InputError(
            f'"{expected.name}" has {rows.sum()} values among the first {len(rows):,} rows of --data.',
            f"Give the model's predictions for at least {FEWEST_EXPECTED} rows.",
        )
    words, (labels, shares) = as_text(expected[rows]), model.predict_with_probabilities(sample[rows])
    classes = model.classes if len(model.classes) else pd.unique(labels)
    if shares is None or (class_codes(words, classes) >= 0).all():
        kind, differ = "class", class_codes(words, classes) != class_codes(labels, classes)
    else:
        numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
        errors = ~(np.abs(shares - numbers[:, None]) <= EXPECTED_WITHIN)
        kind, differ = "probability", errors[:, errors.sum(axis=0).argmin()]
    if differ.any():
        raise InputError(
            f'The model does not give the {kind} in "{expected.name}" on {differ.sum():,} of {len(differ):,} rows, '
            f"first on row {np.flatnonzero(rows)[differ.argmax()] + 1:,}.",
            f"It must hold the predicted class, or the probability of one class to within {EXPECTED_WITHIN:g}. "
            f"If it does, the model does not run here as it does for you. {OTHER_VERSION}",
        )
    return f'On {len(differ):,} rows, it gives the {kind} in "{expected.name}".'
