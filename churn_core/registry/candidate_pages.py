"""Keep the pages of a candidate's training run and logged model in line with later decisions.

MLflow shows a version's metrics, parameters and files from the run that trained it. As with a version's own page, no
decision depends on any of this, and each step is idempotent.
"""

import json
import math
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Metric
from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from churn_core.registry.connection import Store, if_present
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import names_in
from churn_core.registry.runs import NOTE, Run, decision_name, with_accuracy_gain
from churn_core.report import markdown
from churn_core.report.figures import FIGURES, deciding_figure
from churn_core.report.page import REPORT_FILE, TRAINING_REPORT_FILE
from churn_core.report.summary import labels_mislead

_REGISTERED_AS = "mlflow.modelVersions"  # a logged model's tag, as `mlflow.register_model` sets it
_BY_COMMAND = {"adopt": "adoption", "promote": "hand", "approve": "approval", "review": "review"}


def active_run(store: Store, run: str | None) -> StoredRun | None:
    stored = if_present(store.client.get_run, run) if run else None
    return stored if stored and stored.info.lifecycle_stage == "active" else None


def promoted_by(entry: Entry) -> str:
    """Say in a word or two what made a candidate the champion."""
    if entry.kind in _BY_COMMAND:
        return _BY_COMMAND[entry.kind]
    return "launch" if entry.decision == "launched" else "promote always" if entry.ground == "always" else "gate"


def _deciding_metric(entry: Entry) -> str | None:
    """Give the metric with its values, since MLflow's comparison of versions hides a parameter that all share."""
    if entry.metric is None:
        return None
    name, get = deciding_figure(entry.metric), entry.metrics.get
    heading, spec = FIGURES[name]
    if get(name) is None:
        return f"{heading}, on {get('labels'):,} labelled changes" if get("labels") else f"{heading}, not measured"
    if labels_mislead(entry):
        return f"{heading}, with no fair test"
    before = "at" if get(f"anchor_{name}") is None else f"from {get(f'anchor_{name}'):{spec}} to"
    return f"{heading}, {before} {get(name):{spec}}"


def show_registration(store: Store, version: ModelVersion, entry: Entry, usage: str) -> None:
    """Show on the logged model and its run which version they became. `usage` says how to load that version."""
    if logged := if_present(store.client.get_logged_model, entry.model_id):
        known, own = json.loads(logged.tags.get(_REGISTERED_AS, "[]")), {"name": version.name, "version": entry.version}
        if not any((each["name"], str(each["version"])) == (version.name, str(version.version)) for each in known):
            known.append(own)  # a server adds it by itself, and a database does not
        text = f"Version {version.version} of {markdown.as_text(version.name)}.\n\n{usage}"
        store.client.set_logged_model_tags(logged.model_id, {_REGISTERED_AS: json.dumps(known), NOTE: text})
    if source := active_run(store, entry.candidate):
        add_parameters(store, source, {"promoted_by": promoted_by(entry)})
        show_decision(store, entry, source)


def show_decision(store: Store, entry: Entry, source: StoredRun) -> None:
    """Show a decision on the run that trained its candidate. A later one gives it its name, figures and tags."""
    if is_version := entry.version or entry.candidate_version:
        add_parameters(store, source, {"deciding_metric": _deciding_metric(entry)})
    if entry.id == entry.candidate:
        return
    run, then = _writable(store, source), source.data.metrics
    # Nobody labels a plain retrain's diffs.
    figures = {"plain_wins": None, "plain_losses": None, **with_accuracy_gain(entry.metrics)}
    undefined = {name: math.nan for name, value in figures.items() if value is None and name in then}
    defined = {name: value for name, value in figures.items() if value is not None}
    revise(store, source, defined | undefined, 1, entry.model_id if entry.version else None)
    result = f"made it version {entry.version}" if entry.version else f"left it as {decision_name(entry)}"
    note = (
        f"This run trained a candidate. On {entry.time:%Y-%m-%d}, dechurn {entry.kind} {result}. The tags and the "
        "latest metrics are those of that decision. Step 0 of each metric is from the training."
    )
    if figures["accuracy"] is None and figures["accuracy_gain"] is not None:
        note += (
            " Only changed predictions were labelled. So accuracy_gain is an estimate, and so is any accuracy, until "
            "a later retrain has tested this model."
        )
    if is_version and _take_report(store, source, entry):
        note += f" {REPORT_FILE} is that decision's report, and {TRAINING_REPORT_FILE} is the training's."
    store.client.set_tag(run.id, NOTE, note)
    run.log(decision=entry.decision, reason=entry.reason, version=entry.version)
    how = "approved" if entry.kind == "approve" else f"promoted by {promoted_by(entry)}"
    name = f"v{entry.version}, {how}" if entry.version else f"candidate, {decision_name(entry)}"
    store.client.update_run(run.id, name=name)


def _writable(store: Store, source: StoredRun) -> Run:
    return Run(store, source.info.run_id, source.info.experiment_id)


def revise(store: Store, source: StoredRun, metrics: Mapping[str, float], step: int, model_id: str | None) -> None:
    """Log newer values of metrics, which MLflow then shows as the run's. NaN withdraws a value.

    A logged model's page lists every value that it was given, so it gets only the metrics that it lacks.
    """
    logged = if_present(store.client.get_logged_model, model_id) if model_id else None
    lacking = metrics.keys() - {each.key for each in logged.metrics or ()} if logged else set()
    now = int(time.time() * 1000)
    values = [
        Metric(name, float(value), now, step, model_id=model_id if name in lacking and not math.isnan(value) else None)
        for name, value in metrics.items()
    ]
    store.client.log_batch(source.info.run_id, values)


def add_parameters(store: Store, source: StoredRun, parameters: Mapping[str, Any]) -> None:
    """MLflow refuses to change a parameter, so one that the run has already stays as it is."""
    if new := {name: value for name, value in parameters.items() if value and name not in source.data.params}:
        _writable(store, source).log(params=new)


def _take_report(store: Store, source: StoredRun, entry: Entry) -> bool:
    deciding, own = active_run(store, entry.id), names_in(source.info.artifact_uri)
    if deciding is None or REPORT_FILE not in names_in(deciding.info.artifact_uri):
        return False
    client, run = store.client, source.info.run_id
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        if REPORT_FILE in own and TRAINING_REPORT_FILE not in own:
            first = Path(client.download_artifacts(run, REPORT_FILE, scratch))
            client.log_artifact(run, str(first.rename(first.with_name(TRAINING_REPORT_FILE))))
        client.log_artifact(run, client.download_artifacts(entry.id, REPORT_FILE, scratch))
    return True
