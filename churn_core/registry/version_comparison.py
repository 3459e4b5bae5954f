"""Compare two versions on a table, or one with the candidate. It changes no alias and runs without Prefect."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from churn_core.config import CompareSettings, check_version
from churn_core.errors import InputError
from churn_core.evidence.comparison import Comparison, DecisionCriteria
from churn_core.evidence.metrics import metric_for
from churn_core.evidence.predictions import compare_streams
from churn_core.evidence.sources import LABELS, Source
from churn_core.findings import Finding, note
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.registry.connection import open_store
from churn_core.registry.loading import load_version, with_population
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.report.comparison_result import ComparisonResult
from churn_core.report.pages import comparison_page
from churn_core.run.live_rows import LiveRows
from churn_core.run.policy import grades_for
from churn_core.run.prediction import by_class, read_for
from churn_core.run.prediction_notes import PredictionNotes, notes_on_both
from churn_core.runtime.names import match_columns
from churn_core.tables.schema import require_columns
from churn_core.tables.text_values import as_id, as_text


def compare_versions(settings: CompareSettings) -> tuple[ComparisonResult, Path]:
    """Return the comparison and the path of its report, which is attached to an MLflow run of its own."""
    if not settings.model:
        raise InputError("With --data, OLD and NEW are versions of a model.", "Name the model with --model.")
    with open_store() as store:
        registry = Registry(store, settings.model)
        versions = (load_version(registry, check_version(name)) for name in (settings.old, settings.new))
        old, new = (with_population(registry, each) for each in versions)
        notes = [note("segments-need-two-classes")] if settings.segment and len(new.model.classes) > 2 else []
        segments = [match_columns([name], new.model.columns).get(name, name) for name in settings.segment]
        rows = LiveRows(old, new, list(dict.fromkeys(segments)))
        streams = {"the data": _predictions(old, new, settings, notes, rows)}
        if settings.labels:
            extra = {"group": settings.group, "weight": settings.weight}
            id, usual = settings.id or "id", new.card.target or old.card.target
            labels = Source(settings.labels, "label", id, settings.target, settings, notes, extra, usual_column=usual)
            notes += [] if settings.id else [note("joined-by-order")]
            streams[LABELS] = labels.stream(settings.id)
        standard = _default_standard(old, new, settings, notes)
        found = compare_streams(streams, settings.id, settings, notes, settings, standard, settings.accept_one_sided)
        assert found.comparison
        progress().stage("Finding who is affected, and why")
        impact = rows.impact(found.comparison, _cutoffs_differ(old, new, settings))
        comparison = replace(found.comparison, cutoffs=_cutoffs(found.comparison, {"old": old, "new": new}))
        verdict = ComparisonResult.of(replace(found, comparison=comparison), impact)
        with start_run(store, settings.model, "compare") as run:
            run.log(params=settings.model_dump(exclude_none=True))
            run.log_metrics(verdict.metrics)
            report = run.attach_report(comparison_page(verdict, str(old), str(new), settings).html())
            store.client.set_terminated(run.id)
    return verdict, report


def _cutoffs(comparison: Comparison, versions: dict[str, Champion]) -> dict[str, float | None]:
    """Return the cut-off at which each version was compared: the one that was asked for, or else its own."""
    positive, own = comparison.standard.positive, {role: each.model.cutoff for role, each in versions.items()}
    return {
        role: comparison.cutoffs[role] or (cutoff.on(positive).threshold if cutoff and positive else None)
        for role, cutoff in own.items()
    }


def _cutoffs_differ(old: Champion, new: Champion, settings: CompareSettings) -> bool:
    before, now = (each.model.cutoff for each in (old, new))
    same = before == now or (before and now and before.rate and before.rate == now.rate)
    return not (same or settings.threshold or settings.flag_rate)


def _default_standard(
    old: Champion, new: Champion, settings: CompareSettings, notes: list[Finding]
) -> DecisionCriteria:
    """Return the new version's metric, cut-off and grades, and add a note if the versions' cut-offs differ."""
    if _cutoffs_differ(old, new, settings):
        notes.append(note("cutoffs-differ"))
    now = new.model.cutoff
    now = now.on(settings.positive) if now and settings.positive else now
    positive, threshold = (str(now.positive), now.threshold) if now else (new.card.positive, None)
    positive = positive or (new.population.flagged if new.population else None)
    return DecisionCriteria(
        metric=metric_for(new.card.metric, now),
        positive=positive,
        threshold=threshold,
        grades=grades_for(settings, new.card),
        served_grades=tuple(old.card.grades),
    )


def _trained_on(version: Champion, frame: pd.DataFrame) -> np.ndarray:
    if (id := version.card.id) in frame and id not in version.model.columns:
        frame = frame.assign(**{str(id): as_id(frame[id])})
    return version.memory.recall(frame)[0] if version.memory else np.zeros(len(frame), bool)


def _predictions(
    old: Champion, new: Champion, settings: CompareSettings, notes: list[Finding], rows: LiveRows
) -> Iterator[pd.DataFrame]:
    """Yield batches of both versions' predictions, with the labels unless those come from another file."""
    roles = {"id": settings.id}
    if not settings.labels:
        roles |= {"label": settings.target or new.card.target, "group": settings.group}
        roles["weight"] = new.card.weight if settings.weight is None else settings.weight
    roles = {role: match_columns([name], new.model.columns).get(name, name) for role, name in roles.items() if name}
    required = [
        ("--id", settings.id),
        *(("--segment", name) for name in rows.segments),
        *([] if settings.labels else [("--target", settings.target), ("--group", settings.group)]),
    ]
    trained, of_old, of_new = 0, PredictionNotes(old.model), PredictionNotes(new.model)
    # Each version reads the table by its own conventions.
    batches = (
        read_for(
            each.model,
            str(settings.data),
            settings,
            roles.get("id"),
            filter(None, roles.values()),
            weight=roles.get("weight"),
            typed=rows.segments,
        )
        for each in (old, new)
    )
    for before, table in zip(*batches, strict=True):
        require_columns(table.frame, required, table.name)
        if roles.get("label") in table.frame and table.frame[roles["label"]].notna().any():
            flag = "--weight" if settings.weight else "the version's --weight"
            require_columns(table.frame, [(flag, roles.get("weight"))], table.name)
        frames = {"old": (old, before.view), "new": (new, table.view)}
        trained += int(np.any([_trained_on(*each) for each in frames.values()], axis=0).sum())
        predictions = {}
        for role, (version, frame) in frames.items():
            labels, probabilities = version.model.predict_with_probabilities(frame)
            predictions[role] = as_text(pd.Series(labels))
            if probabilities is not None:
                columns = by_class(version.model, probabilities, frame.index).add_prefix(f"{role}:")
                predictions |= {name: as_text(values) for name, values in columns.items()}
        by_role = {role: table.frame[name] for role, name in roles.items() if name in table.frame}
        as_strings = {role: (as_id if role in ("id", "group") else as_text)(values) for role, values in by_role.items()}
        rows.add(before, table, as_strings.get("id"))
        of_old.add(before)
        of_new.add(table)
        yield pd.DataFrame(predictions | as_strings)
    notes += notes_on_both(of_old, of_new)
    if trained:
        notes.append(note("compared-on-training-rows", rows=trained))
