"""Store and load trials, in which a candidate waits for labels on the rows where it differs from the champion.

The diffs are among the records of the run that began the trial, and each review's records hold all labels so far. A
trial's state is derived from the decisions that came after it, so there is no flag to fall out of step.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import pandas as pd

from churn_core.errors import DechurnError, InputError
from churn_core.evidence.trial import Trial, TrialSettings
from churn_core.legacy.reasons import with_findings
from churn_core.models.formats import TRIAL_FORMAT, check_format
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import require_reachable
from churn_core.registry.records import DIFFS_FILE, LABELS_FILE, TERMS_FILE, Records
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import RegistryTransaction, begin_transaction

T = TypeVar("T")


@dataclass(frozen=True)
class TrialRecord:
    state: Literal["pending", "decided", "void"]
    start: Entry
    last_review: Entry | None
    overtaken: bool = False  # whether a later decision changed the champion


def latest_trial(state: RegistryState) -> TrialRecord | None:
    start = next((entry.whole for entry in reversed(state.entries) if entry.trial == entry.id), None)
    if start is None:
        return None
    later = [entry for entry in state.entries if entry.number > start.number]
    review = next((entry.whole for entry in reversed(later) if entry.trial == start.id), None)
    if review and not _leaves_open(review):
        return TrialRecord("decided", start, review)
    overtaken = any(entry.version not in (None, start.anchor_version) for entry in later)
    void = overtaken or state.is_unclear or state.champion != start.anchor_version
    return TrialRecord("void" if void else "pending", start, review, overtaken)


@contextmanager
def trial_transaction(registry: Registry) -> Iterator[tuple[RegistryTransaction, TrialRecord]]:
    """Begin a registry transaction, and yield it with the latest trial.

    The lock ensures that new labels are added to all earlier ones.
    """
    if latest_trial(registry.state()) is None:
        require_pending(registry.name, None)
    with begin_transaction(registry) as transaction:
        transaction.state.require_clear()
        yield transaction, latest_trial(transaction.state) or require_pending(registry.name, None)


def _leaves_open(review: Entry) -> bool:
    """Return whether a review leaves its trial open.

    One-sided labels keep it open until others arrive, or the user accepts them.
    """
    return review.decision == "needs-labels" or (review.decision == "held" and bool(review.metrics.get("one_sided")))


def require_pending(model: str, record: TrialRecord | None) -> TrialRecord:
    if record and record.state == "pending":
        return record
    if record is None:
        cause = f"{model} has no trial that needs labels."
    elif record.state == "void":
        cause = f"The trial against version {record.start.anchor_version} is void: the champion has changed since."
    else:
        cause = f"The last trial of {model} is already decided."
    raise InputError(cause, "Start one with dechurn train --eval POOL, where POOL has unlabelled rows.")


def save_trial(records: Records, trial: Trial) -> None:
    terms = json.dumps({"format": TRIAL_FORMAT, **trial.terms.model_dump()})
    with records.writing() as folder:
        (folder / TERMS_FILE).write_text(terms, encoding="utf-8")
        trial.diffs.to_parquet(folder / DIFFS_FILE)


def save_answers(records: Records, trial: Trial) -> None:
    with records.writing() as folder:
        trial.answers.rename("label").rename_axis("id").reset_index().to_parquet(folder / LABELS_FILE)


def load_trial(registry: Registry, record: TrialRecord) -> Trial:
    def fetch(records: Records, name: str, load: Callable[[Path], T]) -> T:
        if (found := records.read(name, load)) is None:
            require_reachable(registry.store.uri, records.root, registry.name)
            raise DechurnError(
                f"The pending trial of {registry.name} has lost its {name}.",
                "Restore the artifacts from a backup, or start the trial again with dechurn train --force.",
            )
        return found

    start = registry.records(record.start.id)
    terms = json.loads(fetch(start, TERMS_FILE, Path.read_bytes))
    check_format(terms.pop("format"), "The pending trial", TRIAL_FORMAT)
    trial = Trial.begin(TrialSettings(**with_findings(terms)), fetch(start, DIFFS_FILE, pd.read_parquet))
    answers = trial.answers
    if record.last_review:
        answers = fetch(registry.records(record.last_review.id), LABELS_FILE, pd.read_parquet).set_index("id")["label"]
    return Trial(trial.terms, trial.diffs, answers, record.start.fixed_size)
