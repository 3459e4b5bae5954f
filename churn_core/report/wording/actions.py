"""Sentences for decisions that no test makes: manual ones, and runs that are skipped."""

from churn_core.report.wording.phrases import Figures, Sentences


def _by_hand(action: str, f: Figures) -> str:
    return f"{action} by {f.user or 'an unnamed user'}" + (f": {f.reason}" if f.reason else ".")


SENTENCES: Sentences = {
    "adopted": lambda f: _by_hand(f"Adopted from {f.source}", f),
    "rolled-back": lambda f: _by_hand(f"Rolled back from version {f.version}" if f.version else "Rolled back", f),
    "by-hand": lambda f: _by_hand("Promoted over the gate", f),
    "gate-had-rejected": lambda f: f"the gate had rejected it. {' '.join(f.details)}",
    "gate-had-said": lambda f: f"The gate had said {f.decision.replace('-', ' ')}: {' '.join(f.details)}",
    # Why a run is skipped
    "trial-pending": lambda f: (
        "A trial is waiting for labels: finish it with dechurn review, or replace it with --force."
    ),
    "trial-decided": lambda f: f"The trial is already decided ({f.decision}), so these labels change nothing.",
    "rolled-back-before": lambda f: (
        f"This data and these settings made version {f.version}, which was rolled back. --force trains anyway."
    ),
    "unchanged": lambda f: (
        f"The data and settings are unchanged since the run of {f.time} UTC ({f.decision}). --force trains anyway."
    ),
    "not-carried-out": lambda f: f"This decision ({f.decision}) could not be carried out, since {f.details[0]}.",
    # The details of "not-carried-out": what people did in MLflow meanwhile
    "registered-model-deleted": lambda f: "the registered model was deleted",
    "version-deleted": lambda f: f"version {f.version} was deleted",
    "version-archived": lambda f: f"version {f.version} was archived",
    "candidate-deleted": lambda f: "its model was deleted",
    "champion-gone": lambda f: f"version {f.version} is no longer the champion",
    "champion-changed": lambda f: f"somebody made version {f.version} the champion",
}
