"""Load a model that is to be adopted."""

import pickle
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from churn_core.config import AdoptSettings
from churn_core.errors import DechurnError, InputError
from churn_core.estimator import StableClassifier
from churn_core.findings import Finding, note
from churn_core.learners import adapter_for
from churn_core.learners.model_files import load_estimator, require_same_versions
from churn_core.learners.nesting import adjusted
from churn_core.learners.passed_estimators import PASSED_ESTIMATORS
from churn_core.learners.pickling import pickle_portably
from churn_core.learners.secrets import read_secrets_into
from churn_core.legacy.estimators import decides_on_its_score
from churn_core.models.adoption import Hints, graded_class, with_cutoff, wrap
from churn_core.models.anchors import conversion_of, inherited_input_schema
from churn_core.models.card import Card
from churn_core.models.empty_text import with_empty_cells
from churn_core.models.renaming import renamed
from churn_core.models.verification import check_exact, check_expected, with_kinds, with_sample, without_sample
from churn_core.progress import progress
from churn_core.registry.connection import Store
from churn_core.registry.loading import load_version, read_folder, read_learner
from churn_core.registry.registered_model import Registry
from churn_core.run.learners import owners_estimator, unknown_settings
from churn_core.run.policy import card_with_policy, grades_for
from churn_core.run.prediction import read_for
from churn_core.run.trained_rows import check_trained_until, memory_from_filter, read_trained_rows
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.masking import without_secrets
from churn_core.tables.profiles import Profile
from churn_core.tables.raw_columns import raw_columns_in
from churn_core.tables.reading import BATCH_ROWS, Table, forced_kinds, read_batches
from churn_core.tables.schema import require_columns
from churn_core.tables.splits import RowMemory

SAMPLE_ROWS = 2_000
_PASSED_ON = {"learner", "param", "classifier", "target", "id", "group", "time", "holdout", "dropped", "refit"}
_PASSED_ON |= {"mature_after", "added", "segments", "kinds", "trained_until"}


@dataclass(frozen=True, eq=False)
class Adopted:
    model: Classifier
    card: Card = field(default_factory=Card)
    learner: bytes | None = None  # as in a Champion
    memory: RowMemory | None = None  # of its training rows
    profile: Profile | None = None
    sample: pd.DataFrame | None = None  # rows on which it was seen to run
    notes: list[Finding] = field(default_factory=list)
    other_version: str = ""  # a sentence on libraries that it was pickled with in other versions


def load_source(store: Store, settings: AdoptSettings) -> Adopted:
    check_trained_until(settings.trained_until)
    if settings.expected and not settings.data:
        raise InputError("--expected names a column of --data, which is missing.", "Pass those rows with --data.")
    if settings.source not in PASSED_ESTIMATORS:
        progress().say("Loading a saved model runs the code in it. Adopt only models that you trust.")
    given = _as_given(settings)
    hints = Hints(tuple(settings.columns), tuple(settings.classes), settings.threshold, positive=settings.positive)
    found = _load(store, settings.source, replace(hints, sample=given))
    model, source, memory, profile = found.model, found.card, found.memory, found.profile
    sample, notes = None, list[Finding]()
    if isinstance(model, ExternalModel) and inherited_input_schema(
        model
    ):  # a model of ours has the conventions of its own training rows
        model = replace(with_kinds(model, forced_kinds(settings)), conventions=settings.on_top_of(model.conventions))
    if settings.data:
        table = _sample_for(model, settings)
        sample = table.view
        if isinstance(model, ExternalModel) and inherited_input_schema(model):
            model = with_sample(replace(model, conventions=table.conventions), sample)
            if model.conventions is not table.conventions:  # the sample has shown how the model reads a file
                table = _sample_for(model, settings)
                sample = table.view
            model = with_empty_cells(model, sample)
            notes += check_exact(model, sample[:SAMPLE_ROWS])
        model.predict(sample)
        profile = profile or Profile.of_sample(table.frame, table.schema, model.columns)
    elif isinstance(model, ExternalModel) and inherited_input_schema(model):
        model = without_sample(model)
    model, positive = with_cutoff(model, settings, sample)
    if sample is not None and settings.expected:
        notes += [note("other-library-versions", error=found.other_version)] if found.other_version else []
        notes.append(check_expected(model, sample, sample[settings.expected], found.other_version))
    else:
        require_same_versions(found.other_version, "dechurn adopt SOURCE")

    named = settings.model_dump(include={"id", "time", "trained_until", "weight"}, exclude_none=True)
    inherited: dict[str, Any] = source.model_dump(include={*_PASSED_ON, "weight"}) | {
        name: value or None for name, value in named.items()
    }
    if settings.trained_on:
        trained = read_trained_rows(model, settings)
        memory, profile = trained.memory, profile or trained.profile
        inherited["kinds"] |= trained.kinds
        notes.append(note("training-rows-known", rows=trained.rows, id=settings.id))
    has_threshold = isinstance(model, ExternalModel) and bool(model.cutoff or model.threshold)
    card = Card(**inherited, adopted_with_threshold=has_threshold)
    positive, grades = source.positive if positive is None else positive, grades_for(settings, source)
    positive = graded_class(model, positive, grades, sample) if grades else positive
    card = card_with_policy(card, model, positive, settings.metric or source.metric, grades)
    learner = found.learner
    if isinstance(model, ExternalModel) and not card.learner:
        unknown = unknown_settings(fitted := owners_estimator(model, learner))
        learner = pickle_portably(fitted)[0] if adapter_for(fitted).is_booster else None
        notes += [note("settings-unknown", error=each.what, remedy=each.remedy) for each in unknown]
    return Adopted(model, card, learner, memory, profile, sample, notes)


def _sample_for(model: Classifier, settings: AdoptSettings) -> Table:
    rows, extra = BATCH_ROWS if settings.flag_rate else SAMPLE_ROWS, filter(None, [settings.expected])
    table = next(read_for(model, str(settings.data), settings, extra=extra, rows=rows))
    require_columns(table.frame, [("--expected", settings.expected)], table.name)
    return table


def _as_given(settings: AdoptSettings) -> pd.DataFrame | None:
    """Read all of the sample's columns. Any error is left to the later reading, which knows the model's columns."""
    if settings.data:
        with suppress(InputError):
            rows = next(read_batches(settings.data, settings, expect=settings.columns, given="all"))
            return rows.frame.assign(
                **{name: rows.given[raw] for name, raw in raw_columns_in(rows.given, rows.frame).items()}
            )
    return None


def _load(store: Store, source: str, hints: Hints) -> Adopted:
    path = Path(source).expanduser()
    if source in PASSED_ESTIMATORS or path.is_file():
        estimator, other_version = (
            (pickle.loads(PASSED_ESTIMATORS[source]), "") if source in PASSED_ESTIMATORS else load_estimator(path)
        )
        hints = replace(hints, other_version=other_version)
        read_secrets_into(estimator)
        if not isinstance(estimator, StableClassifier):
            return Adopted(wrap(estimator, hints), other_version=other_version)
        learner, model = estimator.unfitted_learner(), estimator.model_
        card = Card(learner=f"your {type(learner).__name__}", param=[], metric=estimator.metric)
        if hints.threshold is not None and decides_on_its_score(estimator):
            wrapped = wrap(estimator, replace(hints, threshold=None))
            model = replace(wrapped, output="margins", threshold=hints.threshold, imposed=True)
        elif not hasattr(estimator, "feature_names_in_"):
            model = renamed(model, dict(zip(estimator.column_names(), wrap(estimator, hints).columns, strict=True)))
        memory = memory_from_filter(estimator.rows_) if hasattr(estimator, "feature_names_in_") else None
        card = card.model_copy(update={"kinds": estimator.rows_.schema}) if memory else card
        return Adopted(model, card, pickle_portably(adjusted(learner))[0], memory, other_version=other_version)
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            folder = path if path.is_dir() else store.download(source, Path(scratch))
            model, card = read_folder(folder, hints)
            if not card.libraries:  # a model of ours has been checked against its reference rows
                return Adopted(model, card, other_version=getattr(model, "other_version", ""))
            found = Adopted(model, card, read_learner(folder))
            if registered := re.fullmatch(r"models:/([^/@]+)/(\d+)", source):
                version = load_version(Registry(store, registered[1]), int(registered[2]))
                return replace(found, memory=version.memory, profile=version.profile)
            return found
        except DechurnError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot load a model from {source}: {without_secrets(str(error))[:300]}",
                "Give a pickle, a skops or booster's file, an MLflow model's folder, or a URI such as models:/NAME/3 "
                "in the registry at MLFLOW_TRACKING_URI.",
            ) from error


def notes_on(source: Adopted, settings: AdoptSettings) -> list[Finding]:
    """Tell the owner how the adopted model will anchor its successors, and what is still unknown about it."""
    model, card, sample = source.model, source.card, source.sample
    notes = [*filter(None, [conversion_of(model)]), *source.notes]
    if not (source.memory or card.trained_until):
        notes.append(note("training-rows-unknown"))
    if cutoff := model.cutoff:
        notes.append(note("adopted-cutoff", label=cutoff.positive, threshold=cutoff.threshold))
        if settings.flag_rate:
            notes.append(note("threshold-from-sample"))
    elif not model.has_probabilities:
        notes.append(note("no-probabilities"))
    if card.grades:
        notes.append(note("adopted-grades", label=card.positive, edges=", ".join(f"{e:g}" for e in card.grades)))
    empty = [name for name in model.columns if model.conventions.styles.get((name, "")) == "text"]
    if empty and model.takes_raw:
        notes.append(note("empty-text-is-a-category", columns=empty))
    if sample is None:
        notes.append(note("no-sample"))
    return notes
