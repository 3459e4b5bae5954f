"""Trials in MLflow. The run that froze the pair holds the diffs; each review's run holds the labels so far.

A trial's state is read from the decisions that came after it, so there is no flag to fall out of step.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import pandas as pd

from churn_core.errors import InputError
from churn_core.evidence.trial import Terms, Trial
from churn_core.models.storage import FORMAT, TRIAL_FORMAT, check_format
from churn_core.outcome import HistoryEntry
from churn_core.tasks.store.history import tags_of
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run


@dataclass(frozen=True)
class TrialRecord:
    state: Literal["pending", "decided", "void"]
    start: HistoryEntry
    last_review: HistoryEntry | None
    fixed_size: int | None


def latest_trial(registry: Registry) -> TrialRecord | None:
    history = registry.history
    run = next(history.decided(kind="train", decision="needs-labels"), None)
    if run is None:
        return None
    start = history.entry(run)
    review = next(map(history.entry, history.decided(trial=run.info.run_id)), None)
    fixed = int(tags_of(run).get("fixed_size", 0)) or None
    if review and review.decision != "needs-labels":
        return TrialRecord("decided", start, review, fixed)
    moved = any(history.entry(later).version for later in history.decided_since(run))
    void = moved or registry.champion_version() != start.anchor_version
    return TrialRecord("void" if void else "pending", start, review, fixed)


def require_pending(registry: Registry, record: TrialRecord | None) -> TrialRecord:
    if record and record.state == "pending":
        return record
    if record is None:
        cause = f"{registry.name} has no trial that needs labels."
    elif record.state == "void":
        cause = f"The trial against version {record.start.anchor_version} is void: the champion has changed since."
    else:
        cause = f"The last trial of {registry.name} is already decided."
    raise InputError(cause, "Start one with dechurn train --eval POOL, where POOL has unlabelled rows.")


def save_trial(run: Run, trial: Trial) -> None:
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        terms, diffs = Path(scratch, "trial.json"), Path(scratch, "diffs.parquet")
        newer = trial.is_priced or trial.terms.gate.promote == "unless-worse"
        terms.write_text(
            json.dumps({"format": TRIAL_FORMAT if newer else FORMAT, **trial.terms.model_dump()}),
            encoding="utf-8",
        )
        trial.diffs.to_parquet(diffs)
        run.attach(terms)
        run.attach(diffs)


def save_answers(run: Run, trial: Trial) -> None:
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        trial.answers.rename("label").rename_axis("id").reset_index().to_parquet(Path(scratch, "labels.parquet"))
        run.attach(Path(scratch, "labels.parquet"))


def load_trial(registry: Registry, record: TrialRecord) -> Trial:
    with TemporaryDirectory(prefix="dechurn-") as scratch:

        def fetch(entry: HistoryEntry, name: str) -> Path:
            return Path(registry.store.client.download_artifacts(str(entry.run_id), name, scratch))

        terms = json.loads(fetch(record.start, "trial.json").read_text(encoding="utf-8"))
        check_format(terms.pop("format"), "The pending trial", TRIAL_FORMAT)
        trial = Trial.begin(Terms(**terms), pd.read_parquet(fetch(record.start, "diffs.parquet")))
        answers = trial.answers
        if record.last_review:
            answers = pd.read_parquet(fetch(record.last_review, "labels.parquet")).set_index("id")["label"]
        return Trial(trial.terms, trial.diffs, answers, record.fixed_size)
