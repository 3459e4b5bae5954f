"""MLflow runs: one for each decision, and a nested one for each chain."""

import math
import os
import shutil
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment, LoggedModelStatus, Metric, Param, RunTag

from churn_core.config import home
from churn_core.method.chain import Trace
from churn_core.models.formats import STORE_FORMAT
from churn_core.outcome import Outcome
from churn_core.processes import is_alive
from churn_core.registry.connection import Store, current_user, if_present, pages
from churn_core.registry.locations import PRUNED, is_out_of_reach, local_path, require_reachable, require_shared
from churn_core.report.page import MARKDOWN_FILE, REPORT_FILE, TRAINING_REPORT_FILE

PREFIX = "dechurn."
HIDDEN = "mlflow.dechurn."  # MLflow's UI neither shows nor edits the tags that start with its name
NOTE = "mlflow.note.content"  # the description of a run or of a logged model
# The tags of a run that mean something to a reader. The others are for dechurn alone.
_VISIBLE = {"decision", "reason", "version", "anchor_version", "metric", "operator", "anchor_conversion"}
_VISIBLE |= {"kind", "prefect_url", "format"}


def prefixed(**values: Any) -> dict[str, str]:
    return {PREFIX + name: str(value) for name, value in values.items() if value is not None}


def _run_tags(**values: Any) -> dict[str, str]:
    given = {name: str(value) for name, value in values.items() if value is not None}
    return {(PREFIX if name in _VISIBLE else HIDDEN) + name: value[:5000] for name, value in given.items()}


def _unprefixed(tags: Mapping[str, str]) -> dict[str, str]:
    return {name.rpartition(PREFIX)[2]: value for name, value in tags.items() if name.startswith((PREFIX, HIDDEN))}


def decision_name(outcome: Outcome) -> str:
    """Name a decision in a few words, for the lists of runs in MLflow and Prefect."""
    words = outcome.decision.replace("-", " ")
    if outcome.decision == "rolled-back":
        return f"{words}{f' from v{outcome.anchor_version}' if outcome.anchor_version else ''} to v{outcome.version}"
    return f"{words} v{outcome.version}" if outcome.version else words


def with_accuracy_gain(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Add the change in accuracy. Unlike accuracy itself, it can be estimated from a labelled sample of the diffs."""
    get, gain = metrics.get, None
    if get("labels") and get("wins") is not None and get("churn") is not None:
        gain = (metrics["wins"] - metrics["losses"]) / metrics["labels"] * metrics["churn"]
    elif get("accuracy") is not None and get("anchor_accuracy") is not None:
        gain = metrics["accuracy"] - metrics["anchor_accuracy"]
    return {**metrics, "accuracy_gain": gain}


def _report_copy(run: str) -> Path:
    return home() / "reports" / run / REPORT_FILE


def report_of(root: str, run: str) -> Path | None:
    """Return the local path of a run's report, or None if there is none.

    The artifact under the experiment's `root` is preferred to the copy in the home.
    """
    folder = local_path(root)
    stored = [folder / run / "artifacts" / name for name in (TRAINING_REPORT_FILE, REPORT_FILE)] if folder else []
    return next((path for path in (*stored, _report_copy(run)) if os.access(path, os.R_OK)), None)


def _metrics(values: Mapping[str, Any], step: int = 0, model: str | None = None) -> list[Metric]:
    now = int(time.time() * 1000)
    defined = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
    return [Metric(name, float(value), now, step, model_id=model) for name, value in defined.items()]


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    experiment: str
    tags: dict[str, Any] = field(default_factory=dict)  # those logged so far, which its ledger entry copies
    params: dict[str, str] = field(default_factory=dict)  # those logged so far, which its logged model copies

    def log(self, *, params: Mapping[str, Any] | None = None, **tags: Any) -> None:
        """Log parameters; other keywords become tags."""
        texts = {name: str(value)[:6000] for name, value in (params or {}).items()}
        self.params.update(texts)
        self.tags.update({name: value for name, value in tags.items() if value is not None})
        self.store.client.log_batch(
            self.id,
            params=[Param(name, value) for name, value in texts.items()],
            tags=[RunTag(name, value) for name, value in _run_tags(**tags).items()],
        )

    def log_metrics(self, metrics: Mapping[str, Any], *, final: bool = True) -> None:
        """Log metrics. They go to the run's logged model too if they are `final`, since it cannot replace a value."""
        model = self.tags.get("model_uri", "").removeprefix("models:/") if final else None
        self.store.client.log_batch(self.id, _metrics(with_accuracy_gain(metrics), model=model or None))

    def attach_report(self, html: str, markdown: str | None = None) -> Path:
        """Attach the page and its Markdown. Return a local path to the page: the artifact, or a copy in the home."""
        copy = _report_copy(self.id)
        copy.parent.mkdir(parents=True)
        copy.write_text(html, encoding="utf-8")
        if markdown:
            copy.with_name(MARKDOWN_FILE).write_text(markdown, encoding="utf-8")
        self.store.client.log_artifacts(self.id, str(copy.parent))
        path = report_of(self.store.client.get_experiment(self.experiment).artifact_location, self.id) or copy
        if path != copy:
            shutil.rmtree(copy.parent)
        self.log(report=path)
        return path

    def log_chains(self, traces: Sequence[Trace], seed: int) -> None:
        client = self.store.client
        nested = {"mlflow.parentRunId": self.id, **prefixed(kind="chain")}
        names = [f"chain-{number:02}" for number in range(1, len(traces) + 1)]
        children = [client.create_run(self.experiment, tags=nested, run_name=name).info.run_id for name in names]
        if children:
            self.store.await_run(children[-1])
        for number, (child, trace) in enumerate(zip(children, traces, strict=True), start=1):
            steps = enumerate(zip(trace.churn, trace.accuracy, strict=True), start=1)
            curves = [m for step, (c, a) in steps for m in _metrics({"churn": c, "accuracy": a}, step)]
            seeds = [Param("chain", str(number)), Param("seed", str(seed)), Param("spawn_key", str(number - 1))]
            client.log_batch(child, metrics=curves, params=seeds)
            client.set_terminated(child)

    def conclude(self, outcome: Outcome) -> None:
        """Show the decision on the run and end it, unless the run has been deleted."""
        stored = if_present(self.store.client.get_run, self.id)
        if stored is None or stored.info.lifecycle_stage != "active":
            return
        self.log(
            decision=outcome.decision,
            reason=outcome.reason,
            version=outcome.version,
            anchor_version=outcome.anchor_version,
        )
        self.store.client.update_run(self.id, name=decision_name(outcome))
        self.store.client.set_terminated(self.id)


def require_models_reachable(store: Store, experiment: Experiment, model: str) -> None:
    """Refuse an experiment's folder that this machine cannot read, if it should hold a complete model."""
    if not is_out_of_reach(store.uri, experiment.artifact_location):
        return
    logged = pages(store.client.search_logged_models, [experiment.experiment_id])
    if any(each.status == LoggedModelStatus.READY and PRUNED not in each.tags for each in logged):
        require_reachable(store.uri, experiment.artifact_location, model)


@contextmanager
def start_run(store: Store, model: str, kind: str, **tags: Any) -> Iterator[Run]:
    """Start a run, and mark it as failed or killed if the block does not finish."""
    found = store.experiment(model)
    experiment = found.experiment_id
    require_models_reachable(store, found, model)
    if kind in ("train", "adopt"):
        require_shared(store.uri, found.artifact_location)
    run_tags = _run_tags(format=STORE_FORMAT, kind=kind, host=socket.gethostname(), pid=os.getpid(), **tags)
    created = store.client.create_run(experiment, tags=run_tags | {"mlflow.user": current_user() or ""}, run_name=kind)
    run = Run(store, created.info.run_id, experiment, _unprefixed(run_tags))
    try:
        store.await_run(run.id)
        yield run
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            store.client.set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def close_dead_runs(store: Store, model: str) -> list[str]:
    """Mark as killed the runs whose process on this machine is gone, and return their Prefect flow run ids."""
    flow_runs: list[str] = []
    experiment, query = store.find_experiment(model), "attributes.status = 'RUNNING'"
    for run in list(pages(store.client.search_runs, [experiment.experiment_id], query)) if experiment else ():
        tags = _unprefixed(run.data.tags)
        if tags.get("host") == socket.gethostname() and not is_alive(int(tags["pid"])):
            store.client.set_terminated(run.info.run_id, "KILLED")
            flow_runs += filter(None, [tags.get("flow_run")])
    return flow_runs
