"""The forms in which a table is offered to a learner. It trains on the first one that it can be fitted to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from churn_core.errors import InputError, listed
from churn_core.models.features import Encoder, GivenEncoder
from churn_core.models.intake import Absent, Categories, Column, Form, Intake, Number, Read, Words, form_of
from churn_core.models.learners import is_sampler, is_vectorizer, names_columns, parts_of, seeded
from churn_core.models.libraries import library_of
from churn_core.models.positional import extended
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import Kind, Schema, match_columns

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


@dataclass(frozen=True, eq=False)
class Offer:
    """With no `intake`, the learner gets dechurn's encoded matrix. `departure` is how that differs from its own fit."""

    intake: Intake | None = None
    departure: str = ""

    def encode(self, learner: Any, dataset: Dataset, seed: int) -> tuple[Any, Encoder | GivenEncoder, Any]:
        """The learner that is left to fit, the fitted preprocessing, and the rows as it takes them."""
        if self.intake is None:
            matrix = Encoder.fit(dataset.frame, dataset.features, dataset.weights)
            matrix.require_memory(len(dataset))
            X = matrix.transform(dataset.frame)
            return extended(learner, X, matrix.sources, dataset.added), matrix, X
        library, forms = library_of(learner), self.intake.forms
        schema = {name: kind for name, kind in dataset.features.items() if name in forms}
        dates = tuple(name for name, form in forms.items() if _splits_dates(learner) and _is_read_as_date(form))
        encoder = GivenEncoder(schema, self.intake, dataset.conventions, dates, library.refused_in_names)
        X, (front, rest) = encoder.learner_input(dataset.view()), _split(learner)
        if front is None:
            return extended(rest, X, encoder.sources, dataset.added) if X.ndim == 2 else rest, encoder, X
        labels, front = self.labels(learner, dataset.classes), seeded(front, seed)
        X = front.fit_transform(X, dataset.codes if labels is None else labels[dataset.codes])
        encoder = replace(encoder, front=front, width=X.shape[1] if X.ndim == 2 else 1)
        if dataset.added and (sources := _sources_after_front(encoder, dataset.added)):
            rest = extended(rest, X, sources, dataset.added)
        return rest, encoder, X

    def labels(self, learner: Any, classes: np.ndarray) -> np.ndarray | None:
        """What the learner calls each class; None for its code, which is as good unless a parameter names it."""
        if self.intake and (own := self.intake.labels_for(classes)) is not None:
            return own
        params = learner.get_params().items()
        named = [name for _, value in params if isinstance(value, dict) for name in value]
        named += [value for key, value in params if key.endswith(("pos_label", "constant")) and value is not None]
        named += [name for key, value in params if key.endswith("class_names") for name in value or ()]
        return classes if any(name in list(classes) for name in named) and not _counts_codes(named, classes) else None


def _sources_after_front(encoder: GivenEncoder, added: Sequence[str]) -> list[str] | None:
    """For each of the front's outputs, the added feature that it comes from, or else any other name."""
    try:
        names = [str(name).rpartition("__")[2] for name in encoder.front.get_feature_names_out(None)]
    except (AttributeError, ValueError):  # a step does not name its outputs
        names = []
    if set(names) & set(encoder.sources):
        return [next((new for new in added if name == new or name.startswith(f"{new}_")), name) for name in names]
    return encoder.sources if encoder.width == len(encoder.sources) else None


def _counts_codes(named: list[Any], classes: np.ndarray) -> bool:
    """Whether {0: 1, 1: 5} is meant for the classes 1 and 2."""
    return 0 in named and class_codes([0], classes)[0] < 0


def offers(learner: Any, dataset: Dataset, habits: Intake | None) -> Iterator[Offer]:
    """`habits` are the champion's for this learner; None stands for a preset, or a champion that got the matrix."""
    if not _reads_table(learner) and not (habits and (habits.forms or is_classifier(learner) or _is_pipeline(learner))):
        yield Offer()
        return
    habits, features = habits or Intake(), dataset.features
    if is_vectorizer(learner) or habits.shape == "series":
        yield Offer(replace(habits, forms={_text_column(learner, features, habits): Words()}, shape="series"))
        return
    usual = [_for_trees] if library_of(learner).is_booster else [_as_given, _as_read]
    if _splits_dates(learner) and not library_of(learner).is_booster:
        usual.append(_for_trees)
    for fresh in usual:
        intake = _intake(learner, dataset, habits, fresh)
        yield Offer(intake, _READ if fresh is _as_read else "")
        if _has_infinities(dataset):
            numbers = {name: form for name, form in intake.forms.items() if isinstance(form, Number)}
            finite = intake.knowing({name: replace(form, finite=True) for name, form in numbers.items()})
            yield Offer(finite, "gets infinities as missing values")
    if not habits.forms and not library_of(learner).is_booster:
        yield Offer(replace(_intake(learner, dataset, habits, _as_given), shape="array"))
    if not habits.forms and _vectorizes_all(learner):  # after a step of the user's own
        yield Offer(Intake({_text_column(learner, features, habits): Words()}, "series"))
    if not names_columns(learner) and not (habits.forms and library_of(learner).is_booster):
        yield Offer(departure="gets dechurn's encoding: standardized numbers, with indicators for text")


def _has_infinities(dataset: Dataset) -> bool:
    return any(np.isinf(cells).any() for _, cells in dataset.view().select_dtypes("floating").items())


_READ = "gets the columns as dechurn reads them, with numbers and dates parsed and text trimmed"


def columns_wanted(learner: Any, schema: Schema) -> list[str]:
    """Those that it asks for by name or, if it reads nothing but text, the columns of text."""
    if _vectorizes_all(learner):
        return [name for name, kind in schema.items() if kind == "text"]
    chosen = [
        columns
        for part in parts_of(learner)
        if isinstance(part, ColumnTransformer)
        for *_, columns in part.transformers
    ]
    return [name for columns in chosen for name in np.atleast_1d(columns).tolist() if isinstance(name, str)]


def columns_passed_over(learner: Any, names: Sequence[str]) -> list[str]:
    """Those that a Pipeline cannot learn from, since its first step lists its columns and drops the others."""
    first = learner.steps[0][1] if _is_pipeline(learner) else None
    if not isinstance(first, ColumnTransformer) or first.remainder != "drop":
        return []
    selectors = [columns for *_, columns in first.transformers]
    by_name = all(isinstance(name, str) for columns in selectors for name in np.atleast_1d(columns).tolist())
    return [name for name in names if by_name and name not in columns_wanted(first, {})]


def _vectorizes_all(learner: Any) -> bool:
    parts = list(parts_of(learner))
    return any(map(is_vectorizer, parts)) and not any(isinstance(part, ColumnTransformer) for part in parts)


def _text_column(learner: Any, features: Schema, habits: Intake) -> str:
    texts = list(match_columns(habits.forms, features).values()) or columns_wanted(learner, features)
    if len(texts) != 1:
        raise InputError(
            f"Your Pipeline reads one column of text, and the table has {listed(texts) or 'none'}.",
            "Leave the others out with --drop, or choose the column in a ColumnTransformer.",
        )
    return texts[0]


def _intake(learner: Any, dataset: Dataset, habits: Intake, fresh: Callable[[Column, Kind], Form]) -> Intake:
    """The champion's columns keep their places and forms, and new ones follow."""
    frame, found = dataset.view(), match_columns(habits.forms, dataset.features)
    forms: dict[str, Form] = {}
    for name, form in habits.forms.items():
        form = form.form if isinstance(form, Absent) else form
        if name in found:
            forms[found[name]] = replace(form, gap=None) if isinstance(form, Number) else form
        elif names_columns(learner):
            forms[name] = Absent(form)
    for name, kind in dataset.features.items():
        column = Column.of(frame, name, dataset.conventions)
        if type(forms.get(name, Form())) is Form:
            forms[name] = fresh(column, kind)
        elif not isinstance(forms[name], Words):  # those learn below, once the library has chosen them
            forms[name] = forms[name].learned(column)
    forms = library_of(learner).training_forms(learner, forms)
    for name in (name for name in dataset.features if isinstance(forms[name], Words)):
        forms[name] = forms[name].learned(Column.of(frame, name, dataset.conventions))
    former = {new: old for new, old in (habits.former_names or {}).items() if _knows_as(learner, old, new)}
    if clashing := [new for new, old in former.items() if old in forms and old not in former]:
        raise InputError(
            f'Your learner still knows "{clashing[0]}" as "{former[clashing[0]]}", which is now another column.',
            "Give that column another name, or pass a learner that uses the new names with --learner.",
        )
    return replace(habits, forms=forms, former_names=former or None)


def _knows_as(learner: Any, old: str, new: str) -> bool:
    """Whether a renamed column must keep its old name: a parameter has it, or the user's own code may."""
    named = set(_words_in(list(learner.get_params().values())))
    return new not in named and (old in named or not library_of(learner).is_booster)


def _words_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict | pd.Index) or (isinstance(value, np.ndarray) and value.ndim):
        for item in value:
            yield from _words_in(item)


def _as_given(column: Column, _: Kind) -> Form:
    form = form_of(column.cells)
    return replace(form, percents=True) if isinstance(form, Number) else form


def _as_read(_: Column, kind: Kind) -> Form:
    return Number(percents=True) if kind == "number" else Read(kind)


def _for_trees(column: Column, kind: Kind) -> Form:
    """Numbers with their gaps, native categories, and the parts of dates."""
    form = _as_given(column, kind)
    if isinstance(form, Categories) or (isinstance(form, Number) and (kind == "number" or form.dtype.kind == "b")):
        return form
    if kind == "text" and pd.api.types.infer_dtype(column.cells) != "boolean":
        known = getattr(form, "known", Categories().known)
        return Categories(known.sort_values(), loose=True).learned(column)
    return Read("date") if kind == "date" else Number(percents=True)


def _is_pipeline(learner: Any) -> bool:
    return isinstance(learner, Pipeline)


def _reads_table(learner: Any) -> bool:
    """Whether dechurn's matrix is no form for it, even as a preset or as the learner of an older version."""
    encodes = any(isinstance(part, _ENCODERS) or is_vectorizer(part) for part in parts_of(learner))
    return encodes or library_of(learner).is_booster


def _splits_dates(learner: Any) -> bool:
    """Whether it takes native categories, with no step that could have wanted a date."""
    parts = list(parts_of(learner))
    native = any(library_of(part).is_booster or "categorical_features" in part.get_params() for part in parts)
    return native and not any(
        hasattr(part, "transform") and not _is_pipeline(part) for part in parts if not hasattr(part, "predict")
    )


def _is_read_as_date(form: Form) -> bool:
    form = form.form if isinstance(form, Absent) else form
    return isinstance(form, Read) and form.kind == "date"


def _split(learner: Any) -> tuple[Any, Any]:
    """A Pipeline's steps that are fitted once, if it has any, and the rest. A sampler belongs to each fit."""
    if not _is_pipeline(learner):
        return None, learner
    steps = [step for _, step in learner.steps]
    cut = next((n for n, step in enumerate(steps) if is_sampler(step)), len(steps) - 1)
    rest = learner[cut:] if cut < len(steps) - 1 else steps[-1]
    does_nothing = all(step is None or isinstance(step, str) for step in steps[:cut])
    return None if does_nothing else learner[:cut], rest


def with_gaps_filled(encoder: GivenEncoder, frame: pd.DataFrame) -> GivenEncoder:
    """For a learner that takes no gap in a number: a later one gets the mean of these rows."""
    table, forms = encoder.intake.table(frame, encoder.conventions), encoder.intake.forms.items()
    numbers = {name: form for name, form in forms if isinstance(form, Number) and table[name].notna().all()}
    filled = {name: replace(form, gap=float(table[name].mean())) for name, form in numbers.items()}
    return replace(encoder, intake=encoder.intake.knowing(filled))
