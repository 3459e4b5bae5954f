"""Choose the form in which a learner gets the table, from what it declares that it accepts.

A single estimator's declaration is certain, so it decides before any fit. A Pipeline or a search may do more than its
parts declare, so it first gets the table as its owner would pass it. It gets another form only if that fit fails and
the table has something that it does not accept. The user's own code declares nothing, so its error must also be about
the type of its input.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from churn_core.errors import InputError, listed, told
from churn_core.findings import Finding, note
from churn_core.learners import adapter_for
from churn_core.learners.accepted import ENCODERS, TableCheck
from churn_core.learners.encoding import is_tree_model, table_encoder
from churn_core.learners.named_columns import columns_wanted, keeps_old_name, reads_only_text
from churn_core.learners.nesting import is_vectorizer, names_columns, parts_of
from churn_core.learners.specs import relearned, spec_of, words_read_as_missing
from churn_core.runtime.columns import Column, Columns
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import Kind, match_columns
from churn_core.runtime.specs import Categories, ColumnSpec, Dropped, KnownValues, Number, Parsed, Text
from churn_core.runtime.values import as_floats
from churn_core.tables.dataset import Dataset

# How NumPy, pandas and scikit-learn complain of the type of an input, and not of anything else.
_WANTS_NUMBERS = re.compile(r"[Cc](ould not|annot) convert|non-numeric|contains (NaN|inf)")
_WANTS_DATES = re.compile(r"\.dt accessor")
_WANTS_NO_TEXT = re.compile(r"no kernel matching input types")
_WANTS_NO_FRAME = re.compile(r"slice\(None|'DataFrame' object has no|None of \[\w*Index\(\[? *\d")
_GOT_COLUMN_NAMES = re.compile(r"inconsistent numbers of samples|empty vocabulary|After pruning")


@dataclass(frozen=True, eq=False)
class LearnerInput:
    """With no `schema`, the learner gets dechurn's encoded matrix."""

    schema: InputSchema | None = None
    form: Literal["parsed", "finite", "encoded"] | None = None  # how that differs from the table as it is
    why: dict[str, str] = field(default_factory=dict)  # the learner's error, or a column that it does not take

    def notes(self, learner: Any, dataset: Dataset) -> Iterator[Finding]:
        if self.form:
            yield note("input-changed", learner=type(learner).__name__, form=self.form, **self.why)
        specs = self.schema.specs.items() if self.schema else ()
        if not dataset.native:  # a text file, which may come from R
            yield from self._notes_on_na(dataset)
        texts = {name: spec for name, spec in specs if isinstance(spec, KnownValues) and spec.is_text}
        columns = Columns.of(dataset.view(), list(texts))
        if lost := {name: found for name in texts if (found := words_read_as_missing(texts[name], columns[name]))}:
            yield note("words-read-as-missing", columns=list(lost), words=sorted(set().union(*lost.values())))

    def _notes_on_na(self, dataset: Dataset) -> Iterator[Finding]:
        """Say how NA is learned in the columns that the learner does not get as pandas reads them."""
        names = [name for name, kind in dataset.features.items() if kind == "text"]
        if self.schema:
            specs = ((name, self.schema.specs.get(name)) for name in names)
            names = [n for n, spec in specs if isinstance(spec, Parsed) or (isinstance(spec, Text) and spec.na_words)]
        elif missing := [name for name in names if name in dataset.missing_na]:
            yield note("na-read-as-missing", columns=missing)
            names = [name for name in names if name not in missing]
        columns = ((name, dataset.frame[name]) for name in names)
        if kept := [name for name, words in columns if (words == "NA").any() and words.notna().all()]:
            yield note("na-read-as-category", columns=kept)


class InputChoice:
    """`inherited` is the champion's input schema; None stands for a preset, or a champion that got the matrix."""

    def __init__(self, learner: Any, dataset: Dataset, inherited: InputSchema | None) -> None:
        self.learner, self.dataset, self.adapter = learner, dataset, adapter_for(learner)
        self.inherited = inherited or InputSchema()
        parts = list(parts_of(learner))
        steps = (part for part in parts if not isinstance(part, Pipeline | FeatureUnion))
        self.own_code = [part for part in steps if adapter_for(part).accepts(part, False) is None]  # declares nothing
        self._is_certain = not self.own_code and len(parts) == 1
        encodes = any(isinstance(part, (ColumnTransformer, *ENCODERS)) or is_vectorizer(part) for part in parts)
        is_users = inherited and (inherited.specs or is_classifier(learner) or isinstance(learner, Pipeline))
        self.gets_table = bool(encodes or self.adapter.is_booster or is_users)

    def first(self) -> LearnerInput:
        """Choose without fitting."""
        if not self.gets_table:
            return LearnerInput()
        if is_vectorizer(self.learner) or self.inherited.container == "series":
            return self._one_text_column()
        return self._least_objectionable() if self._is_certain else self._usual

    def after(self, error: Exception) -> LearnerInput | None:
        """Choose again after a fit has failed; None if the table's form is not the cause."""
        if self._is_certain or self.inherited.container == "series" or is_vectorizer(self.learner):
            return None
        if self.own_code:
            return self._asked_for_by_own_code(error)
        return None if (chosen := self._least_objectionable()) is self._usual else chosen

    def after_failed(self, second: LearnerInput, error: Exception) -> LearnerInput | None:
        """Only a fit shows whether the user's own steps fill the missing values that infinities became."""
        third = self.after(error) if second.form == "finite" and self.own_code else None
        return third if third and third.form == "encoded" else None

    def _asked_for_by_own_code(self, error: Exception) -> LearnerInput | None:
        """Go by the error, and only if it is about the type of the input."""
        message, is_new = str(error), not self.inherited.specs
        wants_no_frame = is_new and _WANTS_NO_FRAME.search(message)
        if reads_only_text(self.learner) and is_new and (wants_no_frame or _GOT_COLUMN_NAMES.search(message)):
            return self._one_text_column()
        wants_dates = _WANTS_DATES.search(message)
        wrong_type = isinstance(error, TypeError) or wants_dates or _WANTS_NO_TEXT.search(message)
        has_own_step = any(hasattr(part, "transform") for part in self.own_code)
        if wrong_type and (wants_dates or has_own_step) and self._has_text_to_parse:
            return LearnerInput(self._schema(_as_parsed), "parsed", {"error": told(error)})
        if not (wrong_type or wants_no_frame or _WANTS_NUMBERS.search(message)):
            return None
        chosen = self._least_objectionable(own_steps_fill="NaN" not in message and not wants_no_frame)
        if chosen.schema and wants_no_frame:
            return replace(chosen, schema=_as_array(chosen.schema))
        return None if chosen is self._usual else chosen

    @property
    def _has_text_to_parse(self) -> bool:
        kinds = self.dataset.features.items()
        return any(kind != "text" and self._columns[name].raw.dtype.kind == "O" for name, kind in kinds)

    def _least_objectionable(self, own_steps_fill: bool = False) -> LearnerInput:
        """Return the first form that is accepted whole, or else the first with the fewest columns that are not."""
        checked: list[tuple[LearnerInput, list[dict[str, str]]]] = []
        for candidate in self._candidates():
            checked.append((candidate, self._objections(candidate.schema, own_steps_fill) if candidate.schema else []))
            if not checked[-1][1]:
                break
        chosen = min(checked, key=lambda pair: len(pair[1]))[0]
        return chosen if chosen is self._usual else replace(chosen, why=checked[0][1][0])

    def _objections(self, schema: InputSchema, own_steps_fill: bool) -> list[dict[str, str]]:
        encoder = table_encoder(self.learner, self.dataset, replace(schema, container="frame"))
        table = encoder.learner_input(self._columns, copy=False)
        return list(TableCheck(self.learner, table, own_steps_fill).objections())

    def _candidates(self) -> Iterator[LearnerInput]:
        """Yield the forms to choose from: first the table as its owner would pass it, and last dechurn's matrix."""
        yield from self._with_and_without_infinities(self._usual)
        if not self.adapter.is_booster:
            yield from self._with_and_without_infinities(LearnerInput(self._schema(_as_parsed), "parsed"))
            if is_tree_model(self.learner):
                yield from self._with_and_without_infinities(LearnerInput(self._schema(_for_trees)))
        if not names_columns(self.learner) and not (self.inherited.specs and self.adapter.is_booster):
            yield LearnerInput(None, "encoded")

    def _with_and_without_infinities(self, candidate: LearnerInput) -> Iterator[LearnerInput]:
        yield candidate
        if (schema := candidate.schema) and self._has_infinities:
            finite = {
                name: replace(each, finite=True) for name, each in schema.specs.items() if isinstance(each, Number)
            }
            yield LearnerInput(schema.with_specs(finite), candidate.form or "finite")

    @cached_property
    def _has_infinities(self) -> bool:
        floats = (column.raw for column in self._columns.by_name.values() if column.raw.dtype.kind == "f")
        return any(np.isinf(as_floats(each)).any() for each in floats)

    @cached_property
    def _usual(self) -> LearnerInput:
        return LearnerInput(self._schema(_for_trees if self.adapter.is_booster else _as_given))

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(self.dataset.view(), list(self.dataset.features))

    def _one_text_column(self) -> LearnerInput:
        features = self.dataset.features
        texts = list(match_columns(self.inherited.specs, features).values()) or columns_wanted(self.learner, features)
        if len(texts) != 1:
            raise InputError(
                f"Your Pipeline reads one column of text, and the table has {listed(texts) or 'none'}.",
                "Leave the others out with --drop, or choose the column in a ColumnTransformer.",
            )
        return LearnerInput(replace(self.inherited, specs={texts[0]: Text()}, container="series"))

    def _schema(self, new_spec: Callable[[Column, Kind, Dataset], ColumnSpec]) -> InputSchema:
        """Make an input schema in which the champion's columns keep their places and specs, and new ones follow."""
        dataset, inherited = self.dataset, self.inherited
        found, specs = match_columns(inherited.specs, dataset.features), dict[str, ColumnSpec]()
        for name, spec in inherited.specs.items():
            spec = spec.spec if isinstance(spec, Dropped) else spec
            if name in found:
                specs[found[name]] = replace(spec, fill=None) if isinstance(spec, Number) else spec
            elif names_columns(self.learner):
                specs[name] = Dropped(spec)
        for name, kind in dataset.features.items():
            if type(specs.get(name, ColumnSpec())) is ColumnSpec:
                specs[name] = new_spec(self._columns[name], kind, dataset)
            elif not isinstance(specs[name], Text):  # those learn below, once the adapter has chosen them
                specs[name] = relearned(specs[name], self._columns[name], kind, dataset.conventions)
        specs = self.adapter.training_specs(self.learner, specs)
        for name in (name for name in dataset.features if isinstance(specs[name], Text)):
            specs[name] = relearned(specs[name], self._columns[name], "text", dataset.conventions)
        return replace(inherited, specs=specs, former_names=self._former_names(specs))

    def _former_names(self, specs: dict[str, ColumnSpec]) -> dict[str, str] | None:
        renamed = (self.inherited.former_names or {}).items()
        former = {new: old for new, old in renamed if keeps_old_name(self.learner, old, new)}
        if clashing := [new for new, old in former.items() if old in specs and old not in former]:
            raise InputError(
                f'Your learner still knows "{clashing[0]}" as "{former[clashing[0]]}", which is now another column.',
                "Give that column another name, or pass a learner that uses the new names with --learner.",
            )
        return former or None


def _as_array(schema: InputSchema) -> InputSchema:
    """Give nullable numbers as floats, since they would make the whole array one of objects."""
    numbers = ((name, spec) for name, spec in schema.specs.items() if isinstance(spec, Number))
    floats = {
        name: replace(spec, dtype=np.dtype(float)) for name, spec in numbers if not isinstance(spec.dtype, np.dtype)
    }
    return replace(schema.with_specs(floats), container="array")


def _as_given(column: Column, kind: Kind, dataset: Dataset) -> ColumnSpec:
    spec = spec_of(column.raw)
    return replace(spec, percents=True) if isinstance(spec, Number) else spec


def _as_parsed(column: Column, kind: Kind, dataset: Dataset) -> ColumnSpec:
    return Number(percents=True) if kind == "number" else Parsed(kind)


def _for_trees(column: Column, kind: Kind, dataset: Dataset) -> ColumnSpec:
    """Give numbers with their missing values, text as native categories, and dates as their parts."""
    spec = _as_given(column, kind, dataset)
    if isinstance(spec, Number) and isinstance(spec.dtype, pd.ArrowDtype):
        return replace(spec, dtype=np.dtype(float))
    if isinstance(spec, Categories) or (isinstance(spec, Number) and (kind == "number" or spec.dtype.kind == "b")):
        return spec
    if kind == "text" and pd.api.types.infer_dtype(column.raw) != "boolean":
        known = getattr(spec, "known", Categories().known)
        return relearned(Categories(known.sort_values(), loose=True), column, kind, dataset.conventions)
    return Parsed("date") if kind == "date" else Number(percents=True)
