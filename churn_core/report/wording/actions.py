"""Sentences for decisions that no test makes: manual ones and skipped runs; and for notes on the registry."""

from shlex import quote

from churn_core.errors import listed
from churn_core.report.wording.phrases import Figures, Sentences


def _by_hand(action: str, f: Figures) -> str:
    account = f.user or "an unnamed user"
    who = f"{f.by} (account {account})" if "by" in f else account
    return f"{action} by {who}" + (f": {f.reason}" if f.reason else ".")


SENTENCES: Sentences = {
    "adopted": lambda f: _by_hand(f"Adopted from {f.source}", f),
    "rolled-back": lambda f: _by_hand(f"Rolled back from version {f.version}" if f.version else "Rolled back", f),
    "by-hand": lambda f: _by_hand("Made the champion again" if "restored" in f else "Promoted manually", f),
    "gate-had-rejected": lambda f: f"the gate had rejected it. {' '.join(f.details)}",
    "gate-had-said": lambda f: f"The earlier decision on it was {listed([f.decision])}. {' '.join(f.details)}",
    # Approval
    "approved": lambda f: _by_hand("Approved", f),
    "not-approved": lambda f: _by_hand("Rejected", f),
    "submitted-because": lambda f: f"It was submitted for approval on {f.time} UTC. {' '.join(f.details)}",
    "submitted-by-hand": lambda f: _by_hand("Submitted for approval manually", f),
    "validator-had-rejected": lambda f: f"It had been submitted before. {' '.join(f.details)}",
    "approval-lapses": lambda f: (
        f"The candidate of run {f.run} had waited for approval since {f.time} UTC, and can no longer be approved: "
        + ("this one replaces it." if f.replaced else "the champion has changed.")
    ),
    "approval-turned-off": lambda f: "This model required approval. From this run on it does not.",
    "approval-overridden": lambda f: "This model requires approval, and this version was put in use without it.",
    # Why a run is skipped
    "approval-pending": lambda f: (
        f"The candidate of run {f.run}{f' (version {f.version})' if f.version else ''} has waited for approval since "
        f"{f.time} UTC. Nothing is retrained until dechurn approve or dechurn reject decides, or --force replaces it."
    ),
    "rejected-before": lambda f: (
        f"This data and these settings made a candidate that was rejected on {f.time} UTC. --force trains anyway."
    ),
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
    # Notes on a deployment's run that has parameters of its own
    "overrides": lambda f: (
        f"This run overrides the config file with {', '.join(f'{k} = {v}' for k, v in f.settings.items())}."
    ),
    "overrides-inherited": lambda f: (
        f"If its model becomes the champion, later runs will inherit its {listed(f.settings)}, scheduled ones too."
    ),
    "overrides-kept": lambda f: (
        f"Whatever this run decides, later runs will inherit its {listed(f.settings)}, scheduled ones too."
    ),
    "overrides-undone": lambda f: (
        f"The next scheduled run goes back to the config file's {listed(f.settings)}. To keep a change, put it there."
    ),
    # Notes on the registry
    "finished-interrupted": lambda f: f"This finished the {f.kind} of {f.time} UTC, which had been interrupted.",
    "decision-pending": lambda f: (
        f"The decision of {f.time} UTC ({f.decision}) is not in force yet. If its command was interrupted, the next "
        "one that decides finishes it."
    ),
    "unclear-champion": lambda f: f"{f.error} {f.remedy}",
    "chosen-in-mlflow": lambda f: f"Somebody chose it in MLflow; the last decision below was for version {f.decided}.",
    "alias-removed": lambda f: (
        f"Somebody removed the alias {f.alias}, so nothing can load the model by it. "
        f"Restore it with dechurn promote --model {quote(f.model)} --version {f.version}."
    ),
    "logged-model-deleted": lambda f: (
        f"Somebody deleted the logged model of version {f.version} in MLflow, so mlflow gc destroys its files. Copy it "
        f"to a new version first: dechurn adopt models:/{quote(f.model)}/{f.version} --model {quote(f.model)}"
    ),
    "other-version-in-production": lambda f: (
        f"Version {f.other} is still in the stage Production, since dechurn moves only the alias {f.alias}. "
        f"If you serve by stage, move version {f.version} there."
    ),
    "location-unused": lambda f: (
        f"{f.setting} is not used for this model, whose files are in {f.location}. "
        + ("To move them, copy all of that folder there." if f.movable else "Its server chose that.")
    ),
    "pages-not-written": lambda f: (
        f"MLflow's pages may be behind until the next decision, since they could not be written: {f.error}"
    ),
    "report-not-stored": lambda f: f"The report could not be stored: {f.error}",
}
